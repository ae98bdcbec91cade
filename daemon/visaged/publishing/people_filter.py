"""The people and groups that a sink is limited to."""

import logging
from collections.abc import Callable, Iterable, Sequence

from visaged.events import PERSON_KEYS, Event, Person, PersonField
from visaged.gallery.names import name_key
from visaged.settings.sinks import SinkSettings

log = logging.getLogger(__name__)

Label = tuple[str, str]  # "person" or "group", and a name or an id in the form of `name_key`


class PeopleFilter:
    def __init__(self, settings: SinkSettings, enrolled: Callable[[], Sequence[Person]]) -> None:
        self._sink, self._enrolled = settings.name, enrolled
        self._wanted = _labels("person", settings.only_people) | _labels("group", settings.groups)
        self._reviewed: Sequence[Person] | None = None
        self._unknown: set[Label] = set()

    def admits(self, event: Event) -> bool:
        people = (person for key in PERSON_KEYS if (person := event.get(key)))
        return not self._wanted or any(self._wanted.keys() & _labels_of(person) for person in people)

    def warn_of_unknown(self) -> None:
        """Once for each, and again if a rename or the like makes it unknown later."""
        if not self._wanted or (people := self._enrolled()) == self._reviewed:
            return
        known = {label for person in people for label in _labels_of(person.as_field())}
        warned, self._unknown, self._reviewed = self._unknown, self._wanted.keys() - known, people
        for label in sorted(self._unknown - warned):
            kind, typed = label[0], self._wanted[label]
            log.warning("sink %s lists the %s %r, but the gallery has no such one", self._sink, kind, typed)


def _labels(kind: str, names: Iterable[str | None]) -> dict[Label, str]:
    return {(kind, name_key(name)): name for name in names if name is not None}


def _labels_of(person: PersonField) -> set[Label]:
    names = person["id"], person.get("name"), person.get("external_id")
    return {*_labels("person", names), *_labels("group", person.get("groups", ()))}
