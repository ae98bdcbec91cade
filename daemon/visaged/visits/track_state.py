"""What one track has shown. Several tracks may feed one visit, as a face and its reflection do."""

from dataclasses import dataclass, field
from enum import Enum, auto

from visaged.records import Face, Floats
from visaged.tracking.window import Window
from visaged.visits.verdict import UNCLEAR, Verdict
from visaged.visits.visit import Sighting, Visit

_LONGEST_DOUBT = 3.0  # seconds for which a face that was lost and found may go unchecked


class Trust(Enum):
    """Whether the track still shows the person whom its window holds."""

    SURE = auto()
    DOUBTED = auto()  # its face changed abruptly
    REFOUND = auto()  # it was also lost meanwhile, and its visit has a verdict


@dataclass(eq=False)
class TrackState:
    visit: Visit
    latest: Sighting
    trusted: Sighting  # the latest from before any doubt
    window: Window = field(default_factory=Window)
    verdict: Verdict = UNCLEAR  # on this window alone
    gave_name: bool = False  # its own window named the visit, where another track may only resemble it
    trust: Trust = Trust.SURE
    _refound_at: float = 0

    @property
    def is_named(self) -> bool:
        return self.visit.person is not None

    @property
    def is_doubted(self) -> bool:
        return self.trust is not Trust.SURE

    @property
    def is_overdue(self) -> bool:
        """Whether it was found again and has long shown no view that could confirm who it is."""
        return self.trust is Trust.REFOUND and self.latest.time - self._refound_at > _LONGEST_DOUBT

    def see(self, sighting: Sighting, may_have_jumped: bool, was_lost: bool) -> None:
        self.latest = self.visit.last = sighting
        if may_have_jumped:
            if self.is_named:
                self.window.discard_waiting()  # views from before the doubt cannot settle it
            if self.trust is not Trust.REFOUND:
                self.trust = Trust.REFOUND if was_lost and self.visit.decided else Trust.DOUBTED
                self._refound_at = sighting.time
        if not self.is_doubted:
            self.trusted = sighting

    def is_due(self) -> bool:
        return self.window.is_due(self.latest.time, self.is_named, self.is_doubted)

    def take_views(self) -> list[Face]:
        """The waiting views, best first. In doubt they may be of two people, so only one is taken."""
        views = self.window.take(self.latest.time, checking=self.is_named)
        return views[:1] if self.is_doubted else views

    def confirm(self, feature: Floats) -> None:
        """Adds a view that was found to be of the same person, which ends any doubt."""
        self.window.keep(feature, self.latest.time)
        self.trust, self.trusted = Trust.SURE, self.latest
