"""Enrolment, for the command line and the web console alike: read each source, vet its faces, keep them."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from itertools import islice

import numpy as np

from visaged.engine import Engine
from visaged.enrolment.candidates import Candidate
from visaged.enrolment.inputs import Source
from visaged.enrolment.likeness import Likeness
from visaged.enrolment.offers import Offer
from visaged.enrolment.portraits import Portrait
from visaged.enrolment.results import Receipt
from visaged.enrolment.validation import FLAWS, Vetting
from visaged.errors import InputError
from visaged.events import Person
from visaged.gallery.entries import NewPicture
from visaged.gallery.fitting import feature_space, load_enrolled
from visaged.gallery.store import Gallery
from visaged.parallel import abandonable, on_all_cores
from visaged.plugins import Progress, no_progress
from visaged.settings.root import Settings

Who = str | Person  # a name, new or not, or someone who is enrolled
Batch = tuple[Who, Sequence[Source]]


class Enrolment:
    """One sitting of enrolment. Make a new one for the next, since it remembers who was in the gallery."""

    def __init__(
        self, gallery: Gallery, engine: Engine, settings: Settings, progress: Progress = no_progress
    ) -> None:
        self._gallery = gallery
        self._engine = engine
        self._settings = settings.recognition
        self._progress = progress
        self._likeness = Likeness(load_enrolled(gallery, engine, progress), engine.calibration)

    def enrol(
        self, who: Who, sources: Sequence[Source], face: int | None = None, force: bool = False
    ) -> list[Receipt]:
        """One receipt a source, in order. `face` counts from 1, in each source that shows several."""
        self._find(who)  # refuses a bad name before any work is done
        (receipts,) = self.enrol_each([(who, sources)], face, force)
        return receipts

    def enrol_each(
        self, batches: Sequence[Batch], face: int | None = None, force: bool = False
    ) -> Iterator[list[Receipt]]:
        """Each person's receipts, as soon as their pictures are safely on the disk."""
        # With `face`, a file that was enrolled before may be meant for another of its faces.
        with closing(self._read(batches, skip_known=face is None)) as all_offers:
            for who, sources in batches:
                offers, person = list(islice(all_offers, len(sources))), None
                if any(offer.status != "failed" for offer in offers):
                    Vetting(self._find(who), self._likeness, force).settle(offers, face)
                    person = self._keep(who, [offer for offer in offers if offer.status == "enrolled"])
                yield [offer.receipt(person) for offer in offers]

    def disown(self, person: Person, portraits: Sequence[Portrait]) -> None:
        """Stops the face in a visit's portraits from taking that person's name: "this is not them"."""
        offer = Offer(Source("visit", tuple(portraits))).read((), self._engine, self._settings, no_progress)
        if not offer.candidates:
            raise InputError(offer.reason)
        (candidate,) = offer.candidates
        if candidate.flaw == "distorted":
            raise InputError(FLAWS["distorted"])
        self._gallery.add(person, self._pictures(offer, candidate, impostor=True))

    def _find(self, who: Who) -> Person | None:
        return who if isinstance(who, Person) else self._gallery.find(who)

    def _read(self, batches: Sequence[Batch], skip_known: bool) -> Generator[Offer, None, None]:
        def read(job: tuple[Offer, set[str]]) -> Offer:
            offer, known_digests = job
            return offer.read(known_digests if skip_known else (), self._engine, self._settings, progress)

        jobs = (job for who, sources in batches for job in self._jobs(who, sources))
        total = sum(len(sources) for _, sources in batches)
        with abandonable(self._progress) as progress:
            for done, offer in enumerate(on_all_cores(read, jobs), 1):
                self._progress("Enrolling", done, total)
                yield offer

    def _jobs(self, who: Who, sources: Sequence[Source]) -> list[tuple[Offer, set[str]]]:
        try:
            person = self._find(who)
        except InputError as bad_name:
            return [(Offer(source).settle("failed", str(bad_name)), set()) for source in sources]
        digests = {picture.source_digest for picture in self._gallery.pictures(person)} if person else set()
        return [(Offer(source), digests) for source in sources]

    def _keep(self, who: Who, offers: Sequence[Offer]) -> Person | None:
        """Stores the chosen faces, all in one transaction."""
        chosen = [(offer, offer.chosen) for offer in offers if offer.chosen]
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

    def _pictures(self, offer: Offer, candidate: Candidate, impostor: bool = False) -> list[NewPicture]:
        detector, space = self._engine.detector.name, feature_space(self._engine)
        return [
            NewPicture(png, detector, offer.source.name, offer.digest, impostor, space, vector.tobytes())
            for png, vector in zip(candidate.pngs, candidate.features, strict=True)
        ]
