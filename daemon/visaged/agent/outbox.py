"""What a worker has yet to see confirmed by its supervisor. It is held in memory alone, and does no I/O."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain

from visaged.cluster.protocol import WIRE, Erasures, Letter, Letters
from visaged.cluster.streams import PART_BYTES
from visaged.events import Event, PersonField, people_in
from visaged.media import Media
from visaged.processes.messages import OfferedLesson, Reported

MOST_LETTERS = 50_000  # beyond it, the oldest are lost
MOST_PICTURE_BYTES = 128_000_000  # beyond it, the oldest faces, scenes and lessons are, and their events stay
MOST_CLIP_BYTES = 128_000_000


@dataclass(eq=False)
class _Held:
    number: int
    produced: float
    message: object | None  # None once it is dropped


class Outbox:
    def __init__(self) -> None:
        self.last = 0  # the number of the latest letter
        self.confirmed = 0
        self.dropped = 0  # events
        self._sent: deque[_Held] = deque()
        self._unsent: deque[_Held] = deque()
        self._pictured: deque[_Held] = deque()
        self._clips: deque[tuple[int, Media]] = deque()  # each waits until that letter is confirmed
        self._picture_bytes = self._clip_bytes = 0
        self._erasures = 0
        self._forgotten: set[str] = set()
        self._withheld: set[str] = set()  # open visits that were of someone who is forgotten

    @property
    def has_clips(self) -> bool:
        return bool(self._clips)

    def events(self) -> list[Event]:
        held = chain(self._sent, self._unsent)
        return [each.message.event for each in held if isinstance(each.message, Reported)]

    def add(self, message: object, now: float) -> None:
        if (message := self._censored(message)) is None:
            return
        if isinstance(message, Media) and message.kind == "clip":
            self._add_clip(message)
            return
        self.last += 1
        self._unsent.append(held := _Held(self.last, now, message))
        if size := _picture_bytes(message):
            self._pictured.append(held)
            self._picture_bytes += size
        while self._picture_bytes > MOST_PICTURE_BYTES:
            self._strip_oldest()
        if len(self._sent) + len(self._unsent) > MOST_LETTERS:
            oldest = (self._sent or self._unsent).popleft()
            self.dropped += isinstance(oldest.message, Reported)
            self._release(oldest.number)

    def resume(self, taken: int) -> None:
        """An earlier run under this name may have used the numbers up to `taken`."""
        self.last = max(self.last, taken)

    def confirm(self, number: int) -> None:
        self.confirmed = max(self.confirmed, number)
        for queue in (self._sent, self._unsent):
            while queue and queue[0].number <= number:
                queue.popleft()
        self._release(number)

    def erase(self, erasures: Erasures) -> None:
        """Takes out all that is of those people, and starts again from the first letter that is not confirmed."""
        self.confirm(erasures.confirmed)
        self._sent, self._unsent = deque(), self._sent + self._unsent
        self._erasures = erasures.revision
        if not self._forgotten.issuperset(erasures.people):
            self._forgotten.update(erasures.people)
            # Any picture may show them, beside someone else or under no name, and can no longer be searched.
            while self._pictured:
                self._strip_oldest()
            self._clips, self._clip_bytes = deque(), 0
            for held in self._unsent:
                held.message = self._censored(held.message)
            self._unsent = deque(held for held in self._unsent if held.message is not None)

    def next_letters(self) -> Letters | None:
        letters, size = [], 0
        while self._unsent and size < PART_BYTES:
            self._sent.append(held := self._unsent.popleft())
            if held.message is not None:
                letters.append(Letter(held.number, held.produced, WIRE.dumps(held.message)))
                size += len(letters[-1].packed)
        return Letters(self._erasures, letters) if letters else None

    def next_clip(self) -> Media | None:
        """It stays until `clip_was_sent`."""
        return self._clips[0][1] if self._clips and self._clips[0][0] <= self.confirmed else None

    def clip_was_sent(self, clip: Media) -> None:
        if self._clips and self._clips[0][1] is clip:
            self._clip_bytes -= len(self._clips.popleft()[1].content)

    def _add_clip(self, clip: Media) -> None:
        """It follows the events so far, which tell the supervisor whom it shows."""
        waiting = self._unsent or self._sent
        self._clips.append((waiting[-1].number if waiting else 0, clip))
        self._clip_bytes += len(clip.content)
        while self._clip_bytes > MOST_CLIP_BYTES:
            self.clip_was_sent(self._clips[0][1])

    def _release(self, number: int) -> None:
        while self._pictured and self._pictured[0].number <= number:
            self._strip_oldest()

    def _strip_oldest(self) -> None:
        held = self._pictured.popleft()
        self._picture_bytes -= _picture_bytes(held.message)
        held.message = Reported(held.message.event, ()) if isinstance(held.message, Reported) else None

    def _censored(self, message: object) -> object | None:
        if isinstance(message, Media | OfferedLesson) and message.visit in self._withheld:
            return None
        if not isinstance(message, Reported):
            return message
        event, visit = message.event, message.event["visit"]
        was_withheld = visit in self._withheld
        if event["type"] == "left":
            self._withheld.discard(visit)
        if self._forgotten.isdisjoint(people_in(event)):
            return Reported(event, ()) if was_withheld else message
        is_theirs = self._is_forgotten([event["person"], event.get("resembles")])
        if is_theirs and event["type"] != "left":
            self._withheld.add(visit)
        event = self._without_them(event, was_withheld)
        says_nothing = event["type"] == "corrected" and event["outcome"] == "unclear" and not event["previous"]
        return None if event["type"] == "identified" or says_nothing else Reported(event, ())

    def _without_them(self, event: Event, was_withheld: bool) -> Event:
        event = event.copy()
        if self._is_forgotten([event["person"]]):
            event.update({"person": None, "distance": None, "similarity": None})
            if "outcome" in event:
                event["outcome"] = "unclear"
        if self._is_forgotten([event.get("resembles")]):
            event["resembles"] = None
        if (previous := event.get("previous")) and self._is_forgotten([previous]):
            # Subscribers who were told the name are told that it is withdrawn.
            event["previous"] = None if was_withheld else {"id": previous["id"], "name": None}
        return event

    def _is_forgotten(self, people: Iterable[PersonField | None]) -> bool:
        return any(person["id"] in self._forgotten for person in people if person)


def _picture_bytes(message: object) -> int:
    match message:
        case Reported(_, portraits):
            return sum(map(len, portraits))
        case Media(content=content) | OfferedLesson(packed=content):
            return len(content)
    return 0
