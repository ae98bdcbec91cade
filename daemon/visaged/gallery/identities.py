"""Matches an archive's people to this gallery's, even if they were renamed or forgotten since."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from visaged.events import Person
from visaged.gallery.names import name_key
from visaged.gallery.schema import fingerprint
from visaged.gallery.store import Gallery


class ArchivedPortrait(NamedTuple):
    file: str  # in the archive
    digest: str  # the SHA-256 of the PNG


class Identity(NamedTuple):
    person: Person | None = None  # None for someone new
    forgotten: bool = False


def portrait_file(picture_id: int) -> str:
    return f"portraits/{picture_id}.png"


class Identities:
    """Holds the gallery as it was before the import. It matches by portraits, external id, then name."""

    def __init__(
        self, gallery: Gallery, archived: Collection[ArchivedPortrait], names: Iterable[str]
    ) -> None:
        with gallery.read_transaction():
            self._people = {person.id: person for person in gallery.people()}
            self._former_names = {(person, name_key(name)) for person, name in gallery.former_names()}
            digests, erased = gallery.digests(), gallery.erased()
            unrecorded = set(gallery.forgotten()) - {person for _, person in erased} - gallery.merged().keys()
            last_id = gallery.last_picture_id()
        self._by_external_id = {
            each.external_id.lower(): each for each in self._people.values() if each.external_id
        }
        self._by_name: dict[str, list[Person]] = defaultdict(list)
        for enrolled in self._people.values():
            self._by_name[name_key(enrolled.name)].append(enrolled)
        self._archived_names = Counter(map(name_key, names))
        self._owners, self._former_owners = defaultdict(set), defaultdict(set)
        self._sizes: Counter[str] = Counter()
        for _, person, impostor, digest in digests:
            if not impostor:
                self._owners[fingerprint(digest)].add(person)
                self._sizes[person] += 1
        for each, person in erased:
            self._former_owners[each].add(person)
            self._sizes[person] += person not in self._people
        # Format 1 of the gallery kept no fingerprints. But an archive that this gallery wrote has its
        # pictures' ids, and someone whose pictures are all gone was most likely forgotten.
        present = {portrait_file(picture_id): digest for picture_id, _, _, digest in digests}
        self._gone: set[str] = set()
        if unrecorded and any(present.get(each.file) == each.digest for each in archived):
            self._gone = set(map(portrait_file, range(1, last_id + 1))) - present.keys()

    def of(self, name: str, external_id: str | None, portraits: Sequence[ArchivedPortrait]) -> Identity:
        """`portraits` are their own, without the "this is not them" ones."""
        key = name_key(name)
        namesake = self._namesake(key, external_id)
        shared: Counter[str] = Counter()
        for each in {fingerprint(portrait.digest) for portrait in portraits}:
            shared.update(self._owners[each])
            # A removed picture may have shown someone else, so it counts only if the name matches too.
            shared.update(
                person
                for person in self._former_owners[each] - self._owners[each]
                if person not in self._people or (person, key) in self._former_names
            )
        if namesake and shared[namesake.id]:
            return Identity(namesake)
        # One picture that was filed under the wrong person must not merge two people.
        likely = [
            each for each, count in shared.items() if 2 * count > min(len(portraits), self._sizes[each])
        ]
        if likely:
            person = max(likely, key=lambda each: (shared[each], each in self._people, each))
            return Identity(self._people.get(person), person not in self._people)
        return Identity(namesake, not namesake and all(each.file in self._gone for each in portraits))

    def _namesake(self, key: str, external_id: str | None) -> Person | None:
        """A name counts only where it leaves no doubt, and no external id speaks against it."""
        if external_id and (holder := self._by_external_id.get(external_id.lower())):
            return holder
        namesakes = [each for each in self._by_name[key] if not (external_id and each.external_id)]
        return namesakes[0] if len(namesakes) == self._archived_names[key] == 1 else None

    def shows_forgotten(self, portrait: ArchivedPortrait) -> bool:
        return not self._former_owners[fingerprint(portrait.digest)] <= self._people.keys()
