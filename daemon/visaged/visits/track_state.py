"""What one track has shown. Several tracks may feed one visit, as a face and its reflection do."""

import math
from collections import deque
from dataclasses import dataclass, field
from enum import Enum, auto

from visaged.detection.liveness import LivenessTest
from visaged.records import Face, Floats
from visaged.tracking.window import SIZE, Window
from visaged.visits.moment import Moment
from visaged.visits.verdict import UNCLEAR, Look, Verdict
from visaged.visits.visit import Sighting, Visit

_LONGEST_DOUBT = 3.0  # seconds for which a face that was lost and found may go unchecked
_REFLECTED_SHARE = 0.3  # of a track's sightings; a reflection is too faint to look like its source in all
_LESSON_VIEWS = 8
_UNMOVED = 0.85  # the overlap of a face's box with its first


class Trust(Enum):
    """Whether the track still shows the person whom its window holds."""

    SURE = auto()
    DOUBTED = auto()  # its face changed abruptly
    REFOUND = auto()  # it was also lost meanwhile, and its visit has a verdict


@dataclass(eq=False)
class TrackState:
    visit: Visit
    first: Sighting
    latest: Sighting
    trusted: Sighting  # the latest from before any doubt
    window: Window = field(default_factory=Window)
    verdict: Verdict = UNCLEAR  # on this window alone
    look: Look = field(default_factory=Look)  # that gave the verdict
    # The views that were surely of one person, and whether a window among them was surely its person's.
    undoubted: deque[tuple[Face, Floats]] = field(default_factory=lambda: deque(maxlen=_LESSON_VIEWS))
    is_sure: bool = False
    views: list[Face] = field(default_factory=list)  # those of its latest look, best first
    spare: list[Face] = field(default_factory=list)  # the best of those that were passed over, best first
    unbroken: deque[Face] = field(default_factory=lambda: deque(maxlen=SIZE))  # since its face last changed
    moment: Moment | None = None  # its best, of those in which it was not doubted
    liveness: LivenessTest | None = None  # from its first look
    nearest: float = math.inf  # the least distance at which it was given a name
    trust: Trust = Trust.SURE
    has_moved: bool = False
    is_worn: bool = False  # its face has been seen on someone's chest
    before_joining: Sighting | None = None  # where the visit that it joined had last been seen
    face_times: tuple[float, float] = (math.inf, -math.inf)  # its first and latest trusted face
    _refound_at: float = 0
    _sightings: int = 0
    _reflected: int = 0

    @property
    def is_named(self) -> bool:
        return self.visit.person is not None

    @property
    def gave_name(self) -> bool:
        """Whether its own window has earned a name, where another track may only resemble a named visit."""
        return self.nearest < math.inf

    @property
    def live(self) -> bool | None:
        return self.liveness.live if self.liveness else None

    @property
    def is_photo(self) -> bool:
        return self.live is False

    @property
    def awaits_liveness(self) -> bool:
        return self.liveness is not None and self.liveness.is_pending

    @property
    def is_settled(self) -> bool:
        """Whether all that is left to do is to check, now and then, that it shows the same face."""
        return self.is_named or self.is_photo

    @property
    def is_reflection(self) -> bool:
        return self._reflected > _REFLECTED_SHARE * self._sightings

    @property
    def is_no_one(self) -> bool:
        """Whether it is a reflection, or a print on clothes that poses as no one."""
        return self.is_reflection or (self.is_worn and self.is_photo and not self.verdict.person)

    @property
    def is_doubted(self) -> bool:
        return self.trust is not Trust.SURE

    @property
    def is_overdue(self) -> bool:
        """Whether it was found again and has long shown no view that could confirm who it is."""
        return self.trust is Trust.REFOUND and self.latest.time - self._refound_at > _LONGEST_DOUBT

    def was_beside(self, other: "TrackState") -> bool:
        """Whether the two faces were in view at once."""
        (start, end), (other_start, other_end) = self.face_times, other.face_times
        return other is not self and max(start, other_start) <= min(end, other_end)

    def see(self, sighting: Sighting, may_have_jumped: bool, was_lost: bool, reflected: bool) -> None:
        self.latest = self.visit.last = sighting
        self._sightings, self._reflected = self._sightings + 1, self._reflected + reflected
        self.has_moved |= sighting.box.overlap(self.first.box) < _UNMOVED
        if may_have_jumped:
            self.unbroken.clear()
            if self.is_settled:
                self.window.discard_waiting()  # views from before the doubt cannot settle it
            if self.trust is not Trust.REFOUND:
                self.trust = Trust.REFOUND if was_lost and self.visit.decided else Trust.DOUBTED
                self._refound_at = sighting.time
        if not self.is_doubted:
            self._trust(sighting)

    def add(self, face: Face, time: float) -> None:
        self.window.add(face, time)
        self.unbroken.append(face)

    def is_due(self) -> bool:
        return self.window.is_due(self.latest.time, self.is_settled, self.is_doubted)

    def take_views(self) -> list[Face]:
        """The waiting views, best first. In doubt they may be of two people, so only one is taken."""
        views = self.window.take(self.latest.time, checking=self.is_settled)
        return views[:1] if self.is_doubted else views

    def forget_lesson(self) -> None:
        self.undoubted.clear()
        self.is_sure = False

    def confirm(self, feature: Floats, views: list[Face]) -> None:
        """Adds a view that was found to be of the same person, which ends any doubt."""
        self.window.keep(feature, self.latest.time)
        self.undoubted.append((views[0], feature))
        spare = sorted([*self.spare, *views[1:]], key=lambda face: -face.quality)
        self.spare = spare[: SIZE - len(self.window)]
        self.trust, self.views = Trust.SURE, views
        self._trust(self.latest)

    def _trust(self, sighting: Sighting) -> None:
        self.trusted = sighting
        if sighting.is_of_face:
            self.face_times = min(self.face_times[0], sighting.time), sighting.time
