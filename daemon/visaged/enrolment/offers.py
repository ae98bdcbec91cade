"""A source on its way through enrolment."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Self

from visaged.engine import Engine
from visaged.enrolment.candidates import Candidate, candidates_in
from visaged.enrolment.inputs import Source
from visaged.enrolment.results import FaceChoice, Receipt, Status
from visaged.errors import InputError, SourceError
from visaged.events import Person
from visaged.gallery.photos import NotAPhotoError
from visaged.plugins import Progress
from visaged.settings.recognition import RecognitionSettings


@dataclass(eq=False)
class Offer:
    source: Source
    digest: str = ""
    candidates: list[Candidate] = field(default_factory=list)
    asked_for: Candidate | None = None  # by its number
    chosen: Candidate | None = None
    status: Status | None = None  # None while undecided
    reason: str | None = None
    pictures: list[int] = field(default_factory=list)

    def read(
        self,
        known_digests: Collection[str],
        engine: Engine,
        settings: RecognitionSettings,
        progress: Progress,
    ) -> Self:
        """Finds the candidates, or settles the offer if there is nothing to decide."""
        if self.status:
            return self
        if self.source.is_litter:
            return self.settle("ignored", "a file manager's own file")
        try:
            self.digest = self.source.digest()
            if self.digest and self.digest in known_digests:
                return self.settle("unchanged", "enrolled already")
            self.candidates = candidates_in(self.source, engine, settings, progress)
        except (InputError, SourceError, OSError) as error:
            if isinstance(error, NotAPhotoError) and not self.source.should_be_media:
                return self.settle("ignored", "neither a photo nor a clip")
            return self.settle("failed", getattr(error, "strerror", None) or str(error))
        return self if self.candidates else self.settle("failed", "no face was found that is clear enough")

    def settle(self, status: Status, reason: str | None) -> Self:
        self.status, self.reason = status, reason
        return self

    def receipt(self, person: Person | None) -> Receipt:
        assert self.status is not None
        numbered = list(enumerate(self.candidates, 1)) if len(self.candidates) > 1 else []
        return Receipt(
            file=self.source.label,
            status=self.status,
            reason=self.reason,
            person=person,
            pictures=self.pictures,
            face=next((number for number, each in numbered if each is self.chosen), None),
            faces=[
                FaceChoice(number, each.box.rounded(), each.flaw, each.pngs[0]) for number, each in numbered
            ],
        )
