"""Enrolment, for the command line and the console alike: read each input, validate its faces, store them."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import islice

import numpy as np

from visaged.engine import Engine
from visaged.enrolment.candidates import Candidate, Reading, read_input
from visaged.enrolment.inputs import EnrolmentInput, Portrait, VisitInput
from visaged.enrolment.likeness import Likeness
from visaged.enrolment.many_people import unless_many_people
from visaged.enrolment.results import DisownResult, EnrolmentResult, Force, NumberedFace
from visaged.enrolment.validation import FLAWS, NEVER_ENROLLED, Decision, Validator, accepted_faces
from visaged.errors import InputError
from visaged.events import Person
from visaged.gallery.fitting import feature_space, load_enrolled, vectors_of
from visaged.gallery.records import FeatureRow, NewPerson, NewPicture
from visaged.gallery.store import Gallery
from visaged.gallery.view_choice import MOST_LEARNED
from visaged.parallel import abandonable, on_all_cores
from visaged.plugins import Progress, no_progress
from visaged.records import Floats
from visaged.settings.root import Settings

Who = str | Person | NewPerson  # text is a new name, or an enrolled person's name, external id or id
Batch = tuple[Who, Sequence[EnrolmentInput]]


class Enrolment:
    """Loads the gallery once, when it is made, so make a new one for each command or request."""

    def __init__(
        self, gallery: Gallery, engine: Engine, settings: Settings, progress: Progress = no_progress
    ) -> None:
        self._gallery = gallery
        self._engine = engine
        self._settings = settings.recognition
        self._progress = progress
        self._likeness = Likeness(load_enrolled(gallery, engine, progress), engine.calibration)

    def enrol(
        self, who: Who, inputs: Sequence[EnrolmentInput], face: int | None = None, force: Force = False
    ) -> list[EnrolmentResult]:
        """One result an input, in order. `face` counts from 1, in each input that shows several."""
        self._find(who)  # refuses a bad name before any work is done
        (results,) = self.enrol_each([(who, inputs)], face, force)
        return results

    def enrol_each(
        self, batches: Sequence[Batch], face: int | None = None, force: Force = False
    ) -> Iterator[list[EnrolmentResult]]:
        """Each person's results, as soon as their pictures are safely on the disk."""
        # With `face`, a file that was enrolled before may be meant for another of its faces.
        with closing(self._read(batches, skip_known=face is None)) as all_readings:
            for who, inputs in batches:
                readings = list(islice(all_readings, len(inputs)))
                all_failed = all(each.skipped and each.skipped[0] == "failed" for each in readings)
                person = None if all_failed else self._find(who)  # a bad name fails them all
                validator = Validator(person, self._likeness, force)
                decisions = validator.decide(readings, face)
                if validator.applies("misfit"):
                    decisions = unless_many_people(decisions, self._likeness)
                added: dict[Reading, list[int]] = {}
                if accepted := accepted_faces(decisions):
                    person, added = self._store(who, accepted)
                yield [_result(each, decisions[each], person, added.get(each, [])) for each in readings]

    def disown(self, person: Person, portraits: Sequence[Portrait], visit: str | None = None) -> DisownResult:
        """Stops the face in a visit's portraits from taking that person's name: "this is not them".

        What was learned from that visit goes, and so does any learned view that the face matches.
        """
        reading = read_input(VisitInput("visit", portraits), (), self._engine, self._settings, no_progress)
        if reading.skipped:
            raise InputError(reading.skipped[1])
        (candidate,) = reading.candidates
        if candidate.flaw in NEVER_ENROLLED:
            raise InputError(FLAWS[candidate.flaw])
        # First, since from then on no lesson that is under way can be stored.
        self._gallery.add(person, self._pictures(reading, candidate, impostor=True))
        face = candidate.features
        wrong = {each.id for each in self._gallery.pictures(person) if each.learned and each.visit == visit}
        wrong |= {
            row.picture
            for row in self._rows_of(person)
            if row.learned and self._likeness.surely_is(face, vectors_of([row]), MOST_LEARNED)
        }
        self._gallery.discard(sorted(wrong))
        own = self._likeness.features_of(person)
        is_theirs = own is not None and self._likeness.is_same_face(face, own)
        warning = f"the face looks like the pictures of {person.name}, who may now be missed"
        return DisownResult(warning if is_theirs else None, len(wrong))

    def _undo_disowning(self, person: Person, face: Floats) -> None:
        """Erases the person's "this is not them" portraits of a face that has been added to them."""
        disowned = {row.picture: vectors_of([row]) for row in self._rows_of(person) if row.impostor}
        self._gallery.discard(
            [
                picture
                for picture, view in disowned.items()
                # A poor view may be far from the mean of its own visit.
                if self._likeness.is_same_face(view, face) or np.isclose(face, view).all(axis=1).any()
            ]
        )

    def _rows_of(self, person: Person) -> list[FeatureRow]:
        return self._gallery.features_of(person, feature_space(self._engine))

    def _find(self, who: Who) -> Person | None:
        return who if isinstance(who, Person) else self._gallery.find(who)

    def _read(self, batches: Sequence[Batch], skip_known: bool) -> Generator[Reading, None, None]:
        """Reads on all cores, ahead of the person who is being stored."""

        def jobs(progress: Progress) -> Iterator[Callable[[], Reading]]:
            for who, inputs in batches:
                try:
                    person = self._find(who)
                except InputError as bad_name:
                    yield from (partial(Reading, each, skipped=("failed", str(bad_name))) for each in inputs)
                    continue
                stored = self._gallery.pictures(person) if person and skip_known else []
                known = {picture.source_digest for picture in stored}
                for each in inputs:
                    yield partial(read_input, each, known, self._engine, self._settings, progress)

        total = sum(len(inputs) for _, inputs in batches)
        with abandonable(self._progress) as progress:
            for done, reading in enumerate(on_all_cores(lambda job: job(), jobs(progress)), 1):
                self._progress("Enrolling", done, total)
                yield reading

    def _store(self, who: Who, faces: dict[Reading, Candidate]) -> tuple[Person, dict[Reading, list[int]]]:
        """In one transaction. Returns the ids of the pictures that each input added."""
        person, ids = self._gallery.add(who, [new for pair in faces.items() for new in self._pictures(*pair)])
        self._likeness.add(person, np.vstack([candidate.features for candidate in faces.values()]))
        for candidate in faces.values():
            self._undo_disowning(person, candidate.features)
        remaining = iter(ids)
        return person, {
            reading: [each for each in islice(remaining, len(candidate.pngs)) if each is not None]
            for reading, candidate in faces.items()
        }

    def _pictures(self, reading: Reading, candidate: Candidate, impostor: bool = False) -> list[NewPicture]:
        detector, space = self._engine.detector.name, feature_space(self._engine)
        return [
            NewPicture(png, detector, reading.given.name, reading.digest, impostor, space, vector.tobytes())
            for png, vector in zip(candidate.pngs, candidate.features, strict=True)
        ]


def _result(reading: Reading, decision: Decision, person: Person | None, added: list[int]) -> EnrolmentResult:
    status, reason, chosen, hold = decision
    if status == "enrolled" and not added:
        status, reason = "unchanged", "enrolled already"
    numbered = list(enumerate(reading.candidates, 1)) if len(reading.candidates) > 1 else []
    face = next((number for number, each in numbered if each is chosen), None)
    faces = [NumberedFace(number, each.box.rounded(), each.flaw, each.pngs[0]) for number, each in numbered]
    portrait = chosen.pngs[0] if chosen else None
    return EnrolmentResult(reading.given.label, status, reason, person, added, face, faces, hold, portrait)
