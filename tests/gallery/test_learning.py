"""Learned pictures in the store, and on the command line."""

import zipfile

import numpy as np
import pytest

from tests.gallery.test_forgetting import everything_in, pieces
from visaged.errors import InputError
from visaged.gallery.archive import export_gallery, import_gallery
from visaged.gallery.fitting import feature_space, load_enrolled, load_gallery_index
from visaged.gallery.learning import learn
from visaged.gallery.photos import as_png
from visaged.gallery.records import LessonOrigin, NewPicture
from visaged.jobs import actions
from visaged.jobs.context import JobContext
from visaged.plugins import no_progress
from visaged.records import PORTRAIT_SIDE, Box, Face
from visaged.stills.twodpca_index import prepare
from visaged.visits.visit import Lesson


def portrait(seed):
    return np.random.default_rng(seed).integers(0, 256, (PORTRAIT_SIDE, PORTRAIT_SIDE, 3), np.uint8)


def vector(seed):
    """Those of different seeds have nothing in common."""
    return np.random.default_rng(seed).normal(size=128).astype(np.float32)


@pytest.fixture
def add(gallery, engine):
    def add(seed, name="Ann", impostor=False):
        details = {"impostor": impostor, "space": feature_space(engine), "vector": vector(seed).tobytes()}
        picture = NewPicture(as_png(portrait(seed)), engine.detector.name, "photo.jpg", **details)
        return gallery.add(name, [picture])[1][0]

    return add


@pytest.fixture
def ann(gallery, add):
    add(0)
    return gallery.named("Ann")


@pytest.fixture
def teach(gallery, engine, ann):
    def teach(*seeds, person=ann, visit="v1", camera="door", version=None):
        faces = tuple(Face(Box(0, 0, 9, 9), portrait(seed), 1, None) for seed in seeds)
        lesson = Lesson(person, faces, np.stack([vector(seed) for seed in seeds]))
        return learn(gallery, engine, lesson, LessonOrigin(visit, camera, version or gallery.version()))

    return teach


def test_a_view_is_stored_with_its_origin_and_apart_from_the_enrolled(gallery, engine, settings, ann, teach):
    before = gallery.version(), gallery.listings()
    assert teach(0, 1) == 1
    enrolled, learned = gallery.pictures(ann)
    assert (enrolled.learned, learned.learned, learned.visit, learned.camera) == (False, True, "v1", "door")
    assert (gallery.portrait(learned.id) == portrait(1)).all()
    assert (gallery.version(), gallery.listings()) == before
    (loaded,) = load_enrolled(gallery, engine, learned=True)
    np.testing.assert_array_equal([loaded.features, loaded.learned], [[vector(0)], [vector(1)]])
    assert list(load_gallery_index(gallery, engine, settings).anchors) == [0]
    assert [row.picture for row in prepare(gallery, engine.detector)] == [enrolled.id]


def test_a_visit_that_adds_nothing_writes_nothing(gallery, teach):
    teach(1, 2)
    log = gallery.path.with_name("gallery.db-wal")
    before = log.read_bytes()
    assert teach(0, 1, 2, visit="v2") == 0
    assert log.read_bytes() == before


def test_old_views_give_way_and_forget_leaves_no_trace_of_any(gallery, ann, add, teach):
    add(100, "Bystander")
    teach(1, camera="gate", visit="at the gate")
    for seed in range(2, 32):
        teach(seed, visit=f"visit-{seed:02}")
    assert [each.visit for each in gallery.learned()] == [
        "at the gate",
        *(f"visit-{n:02}" for n in range(9, 32)),
    ]
    blobs = [blob for seed in range(32) for blob in (vector(seed).tobytes(), as_png(portrait(seed))[:3000])]
    traces = [b"visit-", *(piece for blob in blobs for piece in pieces(blob))]
    gallery.forget(ann)
    gallery.close()
    left = everything_in(gallery.path.parent)
    assert [trace for trace in traces if trace in left] == []
    assert pieces(vector(100).tobytes())[0] in left


def test_an_enrolled_picture_takes_along_the_views_that_it_vouched_for(gallery, ann, add, teach):
    teach(1, visit="before")
    second = add(2)
    teach(3, 4, visit="after")
    assert gallery.remove_picture(second) == 2
    assert [each.visit for each in gallery.pictures(ann)] == [None, "before"]
    with pytest.raises(InputError, match="the only picture"):
        gallery.remove_picture(gallery.pictures(ann)[0].id)


@pytest.mark.parametrize(
    ("meanwhile", "kept"), [("forget", 0), ("disown", 0), ("remove", 0), ("rename", 1), ("others", 1)]
)
def test_a_lesson_that_a_correction_overtook_is_not_stored(gallery, ann, add, teach, meanwhile, kept):
    second, _, bobs = add(1), add(2, "Bob"), add(3, "Bob")
    version = gallery.version()
    {
        "forget": lambda: gallery.forget(ann),
        "disown": lambda: add(4, impostor=True),
        "remove": lambda: gallery.remove_picture(second),
        "rename": lambda: gallery.rename(ann, "Anne"),
        "others": lambda: gallery.remove_picture(bobs),
    }[meanwhile]()
    assert teach(5, version=version) == len(gallery.learned()) == kept
    assert teach(6) == (meanwhile != "forget")


def test_a_learned_portrait_can_be_enrolled(gallery, ann, add, teach):
    teach(1)
    assert add(1)
    assert [each.enrolled for each in gallery.pictures(ann)] == [True, True]


def test_an_export_leaves_them_out_and_still_matches_its_person(gallery, ann, teach, tmp_path):
    teach(1, 2, 3)
    export_gallery(gallery, tmp_path / "export.zip")
    with zipfile.ZipFile(tmp_path / "export.zip") as archive:
        assert archive.namelist() == ["portraits/1.png", "gallery.json"]
    renamed = gallery.rename(ann, "Anne")
    assert list(import_gallery(gallery, tmp_path / "export.zip")) == [("Ann", renamed, 0)]


def test_checks_take_what_was_learned_from_a_refit_and_cause_none(settings, ann, teach):
    context = JobContext(settings, no_progress, lambda: None)
    with context.gallery:
        before = context.checker.gallery_index
        teach(1)
        assert context.checker.gallery_index is before is context.gallery_index
        assert actions.refit(context).version == before.version
        actions.prepare_checks(context)
        assert list(context.checker.gallery_index.anchors) == [0]


def test_the_command_line_marks_and_removes_them(visaged, gallery, add, teach):
    add(9, "Bob")
    teach(1, 2, 3)
    teach(4, person=gallery.named("Bob"))
    marks = [(each["learned"], each["visit"], each["camera"]) for each in visaged.json("pictures", "Bob")]
    assert marks == [(False, None, None), (True, "v1", "door")]
    assert visaged("pictures", "Ann").stdout.count("(learned at door)") == 3
    version = gallery.version()
    visaged("remove-picture", "Ann", gallery.learned()[0].id)
    assert "either a name or --everyone" in visaged("remove-learned", succeeds=False).stderr
    assert visaged.json("remove-learned", "Ann") == [{"unlearned": 2}]
    assert visaged.json("remove-learned", "--everyone") == [{"unlearned": 1}]
    assert (gallery.version(), len(gallery.digests())) == (version + 3, 2)


def test_scan_learns_only_when_asked(visaged, gallery, enrol, faces, clips):
    enrol("Subject A", faces[0][1])
    visaged("scan", clips("passing"))
    assert gallery.learned() == []
    left = visaged.json("scan", "--learn", clips("passing"))[-1]
    origins = {(each.person, each.visit, each.camera, each.source) for each in gallery.learned()}
    assert origins == {(left["person"]["id"], left["visit"], "", "passing.mp4")}
