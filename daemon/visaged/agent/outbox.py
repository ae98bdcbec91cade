"""What a worker has yet to see journalled by its supervisor. It is in memory alone, and does no I/O."""

from collections import deque
from collections.abc import Collection
from dataclasses import dataclass
from itertools import chain

from visaged.agent.erasing import Eraser
from visaged.cluster.parts import PART_BYTES
from visaged.cluster.protocol import WIRE, NumberedReport, ReportBatch
from visaged.events import Event
from visaged.media import Media
from visaged.processes.messages import OfferedLesson, Reported

MOST_REPORTS = 50_000  # beyond it, the oldest are lost
MOST_PICTURE_BYTES = 128_000_000  # beyond it, the oldest faces, scenes and lessons are; their events stay
MOST_CLIP_BYTES = 128_000_000


@dataclass(eq=False)
class _HeldReport:
    number: int
    produced: float
    message: object | None  # None once it is dropped


class Outbox:
    def __init__(self) -> None:
        self.dropped = 0  # events
        self._latest = self._confirmed = 0  # numbers of reports
        self._sent: deque[_HeldReport] = deque()
        self._unsent: deque[_HeldReport] = deque()
        self._pictured: deque[_HeldReport] = deque()  # those of the above that have pictures
        self._clips: deque[tuple[int, Media]] = deque()  # each waits until that report is confirmed
        self._picture_bytes = self._clip_bytes = 0
        self._eraser = Eraser()

    @property
    def has_clips(self) -> bool:
        return bool(self._clips)

    def events(self) -> list[Event]:
        held = chain(self._sent, self._unsent)
        return [each.message.event for each in held if isinstance(each.message, Reported)]

    def add(self, message: object, now: float) -> None:
        if (message := self._eraser.apply(message)) is None:
            return
        if isinstance(message, Media) and message.kind == "clip":
            self._add_clip(message)
            return
        self._latest += 1
        self._unsent.append(held := _HeldReport(self._latest, now, message))
        if size := _picture_bytes(message):
            self._pictured.append(held)
            self._picture_bytes += size
        while self._picture_bytes > MOST_PICTURE_BYTES:
            self._strip_oldest()
        if len(self._sent) + len(self._unsent) > MOST_REPORTS:
            oldest = (self._sent or self._unsent).popleft()
            self.dropped += isinstance(oldest.message, Reported)
            self._strip_through(oldest.number)

    def rewind(self, taken: int) -> None:
        """For a new session. An earlier run under this name may have used the numbers up to `taken`."""
        self._latest = max(self._latest, taken)
        self._sent, self._unsent = deque(), self._sent + self._unsent

    def confirm(self, number: int) -> None:
        self._confirmed = max(self._confirmed, number)
        for queue in (self._sent, self._unsent):
            while queue and queue[0].number <= number:
                queue.popleft()
        self._strip_through(number)

    def forget(self, people: Collection[str]) -> None:
        if self._eraser.forgotten.issuperset(people):
            return
        self._eraser.forgotten.update(people)
        # Any picture may show them, beside someone else or under no name, and can no longer be searched.
        self._strip_through(self._latest)
        self._clips, self._clip_bytes = deque(), 0
        for held in chain(self._sent, self._unsent):
            held.message = self._eraser.apply(held.message)

    def next_batch(self) -> ReportBatch | None:
        reports, size = [], 0
        while self._unsent and size < PART_BYTES:
            self._sent.append(held := self._unsent.popleft())
            if held.message is not None:
                reports.append(NumberedReport(held.number, held.produced, WIRE.dumps(held.message)))
                size += len(reports[-1].packed)
        return ReportBatch(reports) if reports else None

    def next_clip(self) -> Media | None:
        """It stays until `drop_clip`."""
        return self._clips[0][1] if self._clips and self._clips[0][0] <= self._confirmed else None

    def drop_clip(self, clip: Media) -> None:
        if self._clips and self._clips[0][1] is clip:
            self._clip_bytes -= len(self._clips.popleft()[1].content)

    def _add_clip(self, clip: Media) -> None:
        """It follows the events so far, which tell the supervisor whom it shows."""
        held = chain(reversed(self._unsent), reversed(self._sent))
        self._clips.append(
            (next((each.number for each in held if isinstance(each.message, Reported)), 0), clip)
        )
        self._clip_bytes += len(clip.content)
        while self._clip_bytes > MOST_CLIP_BYTES:
            self.drop_clip(self._clips[0][1])

    def _strip_through(self, number: int) -> None:
        while self._pictured and self._pictured[0].number <= number:
            self._strip_oldest()

    def _strip_oldest(self) -> None:
        held = self._pictured.popleft()
        self._picture_bytes -= _picture_bytes(held.message)
        held.message = Reported(held.message.event, ()) if isinstance(held.message, Reported) else None


def _picture_bytes(message: object) -> int:
    match message:
        case Reported(_, portraits):
            return sum(map(len, portraits))
        case Media(content=content) | OfferedLesson(packed=content):
            return len(content)
    return 0
