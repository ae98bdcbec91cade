"""What "not them" does to learned pictures, when it warns, and how it is undone."""

import numpy as np
import pytest

from tests.enrolment.test_enrolment import portrait_in
from tests.events.support import TWO, append, event
from visaged.enrolment.enrolment import Enrolment
from visaged.enrolment.inputs import VisitInput
from visaged.evidence.store import EvidenceStore
from visaged.gallery.fitting import features_of
from visaged.gallery.learning import learn
from visaged.gallery.records import LessonOrigin
from visaged.journal.store import Journal
from visaged.records import Box, Face
from visaged.supervisor.corrections import Corrector
from visaged.visits.visit import Lesson


@pytest.fixture
def ann(enrol, faces):
    return enrol("Ann", *faces[0][:3])[0].person


@pytest.fixture
def enrolment(gallery, engine, settings, ann):
    return lambda: Enrolment(gallery, engine, settings)


@pytest.fixture
def teach(gallery, engine, ann):
    """Whoever the photo shows, it is learned as Ann."""

    def teach(photo, visit):
        face = Face(Box(0, 0, 9, 9), portrait_in(photo, engine), 1, None)
        lesson = Lesson(ann, (face,), np.stack([features_of(face.portrait, engine)]))
        assert learn(gallery, engine, lesson, LessonOrigin(visit, visit, gallery.version())) == 1

    return teach


def test_it_takes_along_the_visits_views_and_those_of_the_same_face(
    gallery, engine, enrolment, ann, teach, faces
):
    for number, visit in enumerate(["same face", "this visit", "another"], 1):
        teach(faces[number][0], visit)
    result = enrolment().disown(ann, [portrait_in(faces[1][1], engine)], "this visit")
    assert (result.unlearned, result.warning) == (2, None)
    assert [each.visit for each in gallery.learned()] == ["another"]


def test_it_warns_of_their_own_face_and_is_done(gallery, engine, enrolment, ann, faces):
    result = enrolment().disown(ann, [portrait_in(faces[0][4], engine)])
    assert result.warning == "the face looks like the pictures of Ann, who may now be missed"
    assert gallery.pictures(ann)[-1].impostor


@pytest.mark.parametrize("added", [4, 5])
def test_adding_the_face_undoes_it_for_that_face_alone(gallery, engine, enrolment, ann, faces, added):
    for photo in (faces[1][0], faces[0][4]):
        enrolment().disown(ann, [portrait_in(photo, engine)])
    *_, other, _ = gallery.pictures(ann)
    (result,) = enrolment().enrol(ann, [VisitInput("visit", [portrait_in(faces[0][added], engine)])])
    assert result.status == "enrolled"
    assert [each for each in gallery.pictures(ann) if each.impostor] == [other]


def test_a_learned_view_vouches_for_no_enrolment(enrol, teach, faces):
    teach(faces[1][0], "v1")
    assert enrol("Ann", faces[1][0])[0].reason == "the face does not fit their other pictures"
    assert enrol("Bob", faces[1][0])[0].status == "enrolled"


def test_a_visit_that_is_given_another_name_is_unlearned(gallery, settings, teach, faces):
    teach(faces[1][0], "v1")
    teach(faces[2][0], "v2")
    with Journal(settings.data_dir) as journal:
        append(journal, event("left", visit="v1"))
        Corrector(journal, gallery, EvidenceStore(settings), lambda _: None).correct("v1", TWO)
    assert [each.visit for each in gallery.learned()] == ["v2"]
