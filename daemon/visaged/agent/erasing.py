"""Takes forgotten people out of the reports of capture workers that had not heard of it yet."""

from visaged.events import Event, PersonField, people_in
from visaged.media import Media
from visaged.processes.messages import OfferedLesson, Reported


class Eraser:
    def __init__(self) -> None:
        self.forgotten: set[str] = set()
        self._withheld: set[str] = set()  # visits whose name was never reported

    def apply(self, message: object) -> object | None:
        """Returns what may be sent of it. Their visits stay, as `unclear` ones with no pictures."""
        if isinstance(message, Media | OfferedLesson) and message.visit in self._withheld:
            return None
        if not isinstance(message, Reported):
            return message
        event, visit = message.event.copy(), message.event["visit"]
        was_withheld = visit in self._withheld
        if self.forgotten.isdisjoint(people_in(event)):
            return Reported(event, ()) if was_withheld else message
        if self._is_forgotten(event.get("resembles")):
            event["resembles"] = None
            self._withheld.add(visit)
        if (previous := event.get("previous")) and self._is_forgotten(previous):
            # Subscribers who were told the name are told that it is withdrawn, as on one machine.
            event["previous"] = None if was_withheld else {"id": previous["id"], "name": None}
        if self._is_forgotten(event["person"]):
            self._withheld.add(visit)
            event.update({"person": None, "distance": None, "similarity": None})
            if "outcome" in event:
                event["outcome"] = "unclear"
        return None if _says_nothing(event) else Reported(event, ())

    def _is_forgotten(self, person: PersonField | None) -> bool:
        return person is not None and person["id"] in self.forgotten


def _says_nothing(event: Event) -> bool:
    is_empty = event["type"] == "corrected" and event["outcome"] == "unclear" and not event["previous"]
    return is_empty or event["type"] == "identified"
