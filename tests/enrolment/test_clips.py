import os
import tempfile

import av
import numpy as np
import pytest

from visaged.demo.sample import FPS, empty_room, film, walk
from visaged.detection.photo_faces import faces_in
from visaged.enrolment import inputs
from visaged.enrolment.candidates import KEPT_VIEWS
from visaged.enrolment.clips import tracks_in_clip
from visaged.enrolment.enrolment import Enrolment
from visaged.enrolment.inputs import FileInput
from visaged.gallery.fitting import load_enrolled
from visaged.gallery.photos import read_photo
from visaged.recognition.vectors import direction


@pytest.fixture(scope="module")
def clip(faces, tmp_path_factory):
    return film(tmp_path_factory.mktemp("clips") / "walk.mp4", walk(faces[0][:6], seconds=3))


def test_a_clip_gives_a_few_varied_pictures_once(enrol, gallery, engine, clip, faces):
    (result,) = enrol("A", clip)
    assert result.status == "enrolled"
    assert 4 <= len(result.pictures) <= KEPT_VIEWS
    units = np.stack([direction(row[None]) for row in load_enrolled(gallery, engine)[0].features])
    assert np.triu(units @ units.T, 1).max() < 0.99
    assert [each.status for each in enrol("A", clip, faces[0][6])] == ["unchanged", "enrolled"]


def test_an_uploaded_clip_enrols_as_its_file_does(enrol, gallery, engine, settings, clip, monkeypatch):
    monkeypatch.delattr(os, "memfd_create", raising=False)  # as in conda-forge's Python
    monkeypatch.setattr(tempfile, "tempdir", "/nonexistent")
    (uploaded,) = Enrolment(gallery, engine, settings).enrol("A", [FileInput("blob", clip.read_bytes())])
    (filed,) = enrol("B", clip, force=True)
    assert uploaded.pictures
    assert list(map(gallery.png, uploaded.pictures)) == list(map(gallery.png, filed.pictures))


@pytest.mark.parametrize("quarter_turns", [1, 2, 3])
def test_a_phones_video_is_turned_upright(enrol, faces, tmp_path, quarter_turns):
    frames = (
        np.ascontiguousarray(np.rot90(frame, -quarter_turns)) for frame in walk(faces[0][:2], seconds=1)
    )
    with (
        av.open(film(tmp_path / "sensor.mp4", frames)) as source,
        av.open(tmp_path / "IMG.MOV", "w") as phone,
    ):
        stream = phone.add_stream_from_template(source.streams.video[0])
        stream.set_display_rotation(90 * quarter_turns)
        for packet in source.demux():
            packet.stream = stream
            if packet.size:
                phone.mux(packet)
    enrol("A", faces[0][3])
    assert enrol("A", tmp_path / "IMG.MOV")[0].status == "enrolled"


def test_a_bystander_in_a_clip_is_one_of_several_faces(enrol, faces, tmp_path):
    halves = [walk(faces[subject][:2], seconds=1.5, size=(480, 360)) for subject in (0, 1)]
    pair = film(tmp_path / "pair.mp4", map(np.hstack, zip(*halves, strict=True)))
    (result,) = enrol("B", pair)
    assert (result.status, len(result.faces)) == ("ambiguous", 2)
    enrol("B", faces[1][3])
    (result,) = enrol("B", pair)
    assert (result.status, result.face) == ("enrolled", 2)


def test_two_people_who_pass_the_same_spot_stay_two(enrol, faces, tmp_path):
    frames = [*walk(faces[0][:2], seconds=1), *empty_room(0.5), *walk(faces[1][:2], seconds=1)]
    (result,) = enrol("A", film(tmp_path / "queue.mp4", frames))
    assert (result.status, len(result.faces)) == ("ambiguous", 2)


@pytest.mark.parametrize(
    ("first", "second", "seconds"),
    [(0, 1, (2, 0.6)), (2, 3, (0.6, 2)), (4, 5, (6, 0.8)), (6, 7, (1, 1)), (8, 9, (2, 0.4, 2))],
)
def test_one_who_takes_anothers_place_is_a_second_face(enrol, faces, tmp_path, first, second, seconds):
    walks = [list(walk(faces[subject][:1], sum(seconds))) for subject in (first, second)]
    turns = np.searchsorted(np.cumsum(seconds) * FPS, range(len(walks[0])), "right")
    clip = film(tmp_path / "turns.mp4", (walks[turn % 2][frame] for frame, turn in enumerate(turns)))
    (result,) = enrol("B", clip)
    assert (result.status, len(result.faces)) == ("ambiguous", 2)
    enrol("B", faces[second][3])
    (result,) = enrol("B", clip)
    assert (result.status, result.reason) == ("enrolled", "it agrees with their other pictures")


def test_a_track_that_holds_two_people_is_split(enrol, faces, engine, clip, monkeypatch):
    views = [faces_in(read_photo(photo), engine.detector)[0] for photo in (*faces[0][:7], *faces[1][:2])]
    monkeypatch.setattr(inputs, "tracks_in_clip", lambda *_: [views])
    (result,) = enrol("A", clip)
    assert (result.status, len(result.faces)) == ("ambiguous", 2)


def test_a_track_that_broke_in_two_is_one_person(enrol, clip, monkeypatch):
    def broken(*arguments):
        (track,) = tracks_in_clip(*arguments)
        return [track[::2], track[1::2]]

    monkeypatch.setattr(inputs, "tracks_in_clip", broken)
    (result,) = enrol("A", clip)
    assert (result.status, result.faces) == ("enrolled", [])


def test_a_clip_too_short_to_follow_a_face_still_enrols(enrol, faces, tmp_path):
    (result,) = enrol("A", film(tmp_path / "blink.mp4", walk(faces[0][:1], seconds=1 / FPS)))
    assert (result.status, len(result.pictures)) == ("enrolled", 1)


def test_a_clip_of_no_one_enrols_no_one(enrol, gallery, tmp_path):
    (result,) = enrol("A", film(tmp_path / "empty.mp4", empty_room(1)))
    assert (result.status, gallery.people()) == ("failed", [])


def test_a_playlist_is_not_followed(enrol, clip):
    playlist = clip.with_name("playlist.mp4")
    playlist.write_text(f"ffconcat version 1.0\nfile {clip.name}\n")
    assert enrol("A", playlist)[0].reason == "damaged, or neither a photo nor a clip"
