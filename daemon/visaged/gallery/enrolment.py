"""Enrolment, for the command line and the web console alike."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np

from visaged.engine import Engine
from visaged.errors import InputError, SourceError
from visaged.events import Person
from visaged.gallery.candidates import Candidate, candidates_in
from visaged.gallery.choosing import Choice, choose, consensus
from visaged.gallery.entries import NewPicture
from visaged.gallery.fitting import feature_space, load_enrolled
from visaged.gallery.likeness import Likeness
from visaged.gallery.parallel import on_all_cores
from visaged.gallery.photos import NotAPhotoError
from visaged.gallery.receipts import FaceChoice, Receipt, Status
from visaged.gallery.sources import Source
from visaged.gallery.store import Gallery
from visaged.plugins import Progress, no_progress
from visaged.records import Flaw, Floats, Pixels
from visaged.settings.root import Settings

Who = str | Person  # a name, new or not, or someone who is enrolled

_FLAWS: dict[Flaw, str] = {
    "small": "the face is too small",
    "cut_off": "the face is cut off by the picture's edge",
    "turned": "the face is turned too far aside",
    "blurred": "the face is too blurred",
    "damaged": "the face is damaged",
    "doubtful": "it may not be a face",
}


@dataclass(eq=False)
class _Offer:
    """One source on its way to a receipt."""

    source: Source
    digest: str = ""
    candidates: list[Candidate] = field(default_factory=list)
    choice: Choice | None = None
    status: Status | None = None  # None while undecided
    reason: str | None = None
    pictures: list[int] = field(default_factory=list)

    def settle(self, status: Status, reason: str | None) -> "_Offer":
        self.status, self.reason = status, reason
        return self

    def receipt(self, person: Person | None) -> Receipt:
        several = self.candidates if len(self.candidates) > 1 else []
        taken = several.index(self.choice.candidate) + 1 if several and self.choice else None
        faces = [
            FaceChoice(n, each.box.rounded(), each.flaw, each.pngs[0]) for n, each in enumerate(several, 1)
        ]
        return Receipt(
            self.source.label, self.status or "failed", self.reason, person, self.pictures, taken, faces
        )


class Enrolment:
    """One sitting of enrolment. Make a new one for the next, since it remembers who was in the gallery."""

    def __init__(
        self, gallery: Gallery, engine: Engine, settings: Settings, progress: Progress = no_progress
    ) -> None:
        self._gallery = gallery
        self._engine = engine
        self._settings = settings
        self._progress = progress
        self._likeness = Likeness(load_enrolled(gallery, engine, progress), engine.calibration)

    def enrol(
        self, who: Who, sources: Sequence[Source], face: int | None = None, force: bool = False
    ) -> list[Receipt]:
        """One receipt a source, in order. `face` counts from 1, in each source that shows several."""
        self._find(who)  # refuses a bad name before any work is done
        return next(self.enrol_each([(who, sources)], face, force))

    def enrol_each(
        self, people: Sequence[tuple[Who, Sequence[Source]]], face: int | None = None, force: bool = False
    ) -> Iterator[list[Receipt]]:
        """Each person's receipts, as soon as their pictures are safely on the disk."""
        offers = self._read_all(people, again=face is not None)
        for who, sources in people:
            own = list(islice(offers, len(sources)))
            person = None
            if any(offer.status != "failed" for offer in own):
                self._decide(self._find(who), [offer for offer in own if not offer.status], face, force)
                person = self._keep(who, [offer for offer in own if offer.status == "enrolled"])
            yield [offer.receipt(person) for offer in own]

    def disown(self, person: Person, portraits: Sequence[Pixels]) -> None:
        """ "This is not them": stops the face in these portraits from taking that person's name."""
        offer = self._read(Source("visit", tuple(portraits)), set())
        pictures = [picture for each in offer.candidates for picture in self._pictures(offer, each)]
        self._gallery.add(person, [replace(picture, impostor=True) for picture in pictures])

    def _find(self, who: Who) -> Person | None:
        return who if isinstance(who, Person) else self._gallery.find(who)

    def _read_all(self, people: Sequence[tuple[Who, Sequence[Source]]], again: bool) -> Iterator[_Offer]:
        def jobs() -> Iterator[tuple[Source, set[str] | InputError]]:
            for who, sources in people:
                known: set[str] | InputError
                try:
                    person = self._find(who)
                    stored = self._gallery.pictures(person) if person and not again else []
                    known = {picture.source_digest for picture in stored} - {""}
                except InputError as bad_name:
                    known = bad_name
                yield from ((source, known) for source in sources)

        total = sum(len(sources) for _, sources in people)
        for done, offer in enumerate(on_all_cores(lambda job: self._read(*job), jobs()), 1):
            self._progress("Enrolling", done, total)
            yield offer

    def _read(self, source: Source, known: set[str] | InputError) -> _Offer:
        offer = _Offer(source)
        if isinstance(known, InputError):
            return offer.settle("failed", str(known))
        if source.is_litter:
            return offer.settle("ignored", "a file manager's own file")
        try:
            offer.digest = source.digest()
            if offer.digest in known:
                return offer.settle("unchanged", "enrolled already")
            offer.candidates = candidates_in(source, self._engine, self._settings.recognition)
        except (InputError, SourceError, OSError) as error:
            if isinstance(error, NotAPhotoError) and not source.should_be_media:
                return offer.settle("ignored", "neither a photo nor a clip")
            return offer.settle("failed", getattr(error, "strerror", None) or str(error))
        return offer if offer.candidates else offer.settle("failed", "no face was found that is clear enough")

    def _decide(self, person: Person | None, offers: list[_Offer], face: int | None, force: bool) -> None:
        if face is not None:
            _take_numbered(offers, face)
        groups = [
            [each.choice.candidate] if each.choice else each.candidates for each in offers if not each.status
        ]
        reference = self._likeness.features_of(person)
        if reference is None:
            sound = [
                group for group in groups if force or len(group) > 1 or not self._objection(group[0], person)
            ]
            reference = consensus(sound, self._likeness)
        # A picture that fits none of the old ones may yet fit one that has just been taken.
        waiting = [offer for offer in offers if not offer.status]
        while taken := [
            each.features for offer in waiting if (each := self._judge(offer, person, reference, force))
        ]:
            waiting = [offer for offer in waiting if offer.status != "enrolled"]
            reference = np.vstack(taken if reference is None else [reference, *taken])

    def _judge(
        self, offer: _Offer, person: Person | None, reference: Floats | None, force: bool
    ) -> Candidate | None:
        """Settles the offer, and returns its face if that is to be enrolled."""
        if not (offer.choice and offer.choice.reason == _AS_ASKED):
            offer.choice = choose(offer.candidates, reference, self._likeness)
        if offer.choice is None:
            offer.settle("ambiguous", f"it shows {len(offer.candidates)} faces")
            return None
        chosen = offer.choice.candidate
        if objection := not force and (self._objection(chosen, person) or self._misfit(chosen, reference)):
            offer.settle("held", objection)
            return None
        offer.settle("enrolled", offer.choice.reason)
        return chosen

    def _objection(self, candidate: Candidate, person: Person | None) -> str | None:
        if candidate.flaw:
            return _FLAWS[candidate.flaw]
        other = self._likeness.someone_else(candidate.features, person)
        return other and f"the face matches {other.name}, who is enrolled already"

    def _misfit(self, candidate: Candidate, reference: Floats | None) -> str | None:
        if reference is None:
            return "the pictures seem to be of different people, and no one is in most of them"
        fits = self._likeness.may_be(candidate.features, reference)
        return None if fits else "the face does not fit their other pictures"

    def _keep(self, who: Who, offers: list[_Offer]) -> Person | None:
        """Stores the chosen faces, all in one transaction."""
        chosen = [(offer, offer.choice.candidate) for offer in offers if offer.choice]
        if not chosen:
            return self._find(who)
        person, ids = self._gallery.add(who, [new for pair in chosen for new in self._pictures(*pair)])
        remaining = iter(ids)
        for offer, candidate in chosen:
            offer.pictures = [each for each in islice(remaining, len(candidate.pngs)) if each is not None]
            if not offer.pictures:
                offer.settle("unchanged", "enrolled already")
        self._likeness.add(person, np.vstack([candidate.features for _, candidate in chosen]))
        return person

    def _pictures(self, offer: _Offer, candidate: Candidate) -> list[NewPicture]:
        detector, space = self._engine.detector.name, feature_space(self._engine)
        return [
            NewPicture(png, detector, offer.source.name, offer.digest, space=space, vector=vector.tobytes())
            for png, vector in zip(candidate.pngs, candidate.features, strict=True)
        ]


_AS_ASKED = "as asked"


def _take_numbered(offers: list[_Offer], face: int) -> None:
    """The number is meant for the sources that show several faces, if there are any."""
    for offer in [offer for offer in offers if len(offer.candidates) > 1] or offers:
        if 1 <= face <= len(offer.candidates):
            offer.choice = Choice(offer.candidates[face - 1], _AS_ASKED)
        else:
            offer.settle("failed", f"it has no face {face}: it shows {len(offer.candidates)}")
