"""What the journal knows of visits, counting the events that it has yet to take."""

from collections.abc import Iterator

from visaged.events import Event
from visaged.journal.sequencer import Sequencer

_LONGEST_VISIT = 86400  # seconds; it bounds the search for those who came earlier and stayed


class VisitHistory:
    def __init__(self, sequencer: Sequencer) -> None:
        self._sequencer, self._journal = sequencer, sequencer.journal

    def of(self, visit: str) -> list[Event]:
        """Its events, in order."""
        # These are read first, so that one which is written meanwhile is found twice rather than never.
        unwritten = [each for each in self._sequencer.unwritten() if each.get("visit") == visit]
        return list({each["seq"]: each for each in self._journal.events_of(visit) + unwritten}.values())

    def around(self, event: Event, start: float, end: float) -> Iterator[list[Event]]:
        """The events of each visit at its camera that began by `end`, and may have lasted until `start`."""
        camera = event["camera"] or ""
        visits = {
            each["visit"]
            for each in self._sequencer.unwritten()
            if "visit" in each and each["camera"] == camera and start <= each["time"] <= end
        }
        visits.update(
            self._journal.visits_lasting(camera, (start - _LONGEST_VISIT, end), start, event["seq"])
        )
        return filter(None, map(self.of, visits))
