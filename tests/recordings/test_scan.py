"""Trees of recordings. What segments give is held against what the uncut recording gives."""

import json
import os
import shutil
from datetime import datetime
from html.parser import HTMLParser
from itertools import chain, pairwise
from pathlib import Path
from urllib.parse import unquote

import av
import cv2
import numpy as np
import pytest

from tests.clips import SMALL
from visaged.cli.scan import scan
from visaged.demo.sample import FPS, empty_room, film, walk
from visaged.detection.mounting import Mounting
from visaged.errors import InputError
from visaged.events import Person
from visaged.plugins import no_progress
from visaged.recognition.gallery_index import GalleryIndex
from visaged.recordings import parts
from visaged.recordings.evidence_folder import EvidenceWriter
from visaged.recordings.findings import FoundVisit
from visaged.recordings.photo import PhotoSearch, ranked
from visaged.recordings.scanner import Scanner, streams_in
from visaged.recordings.tree import videos_in
from visaged.settings.recognition import RecognitionSettings

NOON = datetime(2025, 12, 3, 12).timestamp()
QUICK = RecognitionSettings(visit_gap=1)


def cut(whole, folder, names, seconds, **tags):
    """Copies the packets into files that each begin at time zero, at a keyframe or not."""
    folder.mkdir(parents=True, exist_ok=True)
    with av.open(whole) as source:
        packets = [each for each in source.demux(video=0) if each.size]
        for name, (start, end) in zip(names, pairwise([0, *seconds, 99]), strict=True):
            with av.open(folder / name, "w") as output:
                output.metadata.update(tags)
                stream = output.add_stream_from_template(source.streams.video[0])
                own = packets[round(start * FPS) : round(end * FPS)]
                origin = own[0].dts
                for packet in own:
                    packet.stream, packet.pts, packet.dts = stream, packet.pts - origin, packet.dts - origin
                    output.mux(packet)
    return [str(folder / name) for name in names]


@pytest.fixture(scope="module")
def whole(tmp_path_factory, faces):
    """The first person passes from 1 to 3 s, and the second from 10 to 12 s."""
    scenes = (
        empty_room(1, SMALL),
        walk(faces[0][4:6], 2, SMALL),
        empty_room(7, SMALL),
        walk(faces[1][:2], 2, SMALL),
    )
    return film(tmp_path_factory.mktemp("whole") / "whole.mp4", chain(*scenes))


@pytest.fixture(scope="module")
def visits_in(engine):
    nobody = GalleryIndex.fit([], engine.calibration, 0.003)

    def visits_in(files, start=None, evidence=None):
        scanner = Scanner(engine, nobody, QUICK, evidence=evidence)
        return [each.visit for each in scanner.scan(streams_in(files, QUICK.visit_gap, start)) if each.visit]

    return visits_in


def spans(visits, origin=0):
    return [event["time"] - origin for visit in visits for event in (visit.appeared, visit.left)]


@pytest.fixture(scope="module")
def uncut(whole, visits_in):
    visits = visits_in([str(whole)])
    assert spans(visits) == pytest.approx([1, 3, 10, 12], abs=0.35)  # undated, so not of today
    return pytest.approx(spans(visits), abs=0.25)


def test_a_visit_across_dated_segments_is_one_and_tells_its_files(whole, tmp_path, visits_in, uncut):
    files = cut(whole, tmp_path, ["a_20251203_120000.mp4", "a_20251203_120002.mp4"], [2])
    visits = visits_in(files[::-1])
    assert spans(visits, NOON) == uncut
    appeared, left = visits[0].appeared, visits[0].left
    assert [appeared["camera"], left["camera"]] == files
    assert left["stream_time"] == pytest.approx(left["time"] - NOON - 2, abs=0.002)


def test_undated_segments_need_no_keyframe(whole, tmp_path, visits_in, uncut):
    files = cut(whole, tmp_path, [f"{n}.ts" for n in range(8, 13)], [1.2, 1.8, 2.4, 11])
    assert spans(visits_in(files, start=NOON), NOON) == uncut


def test_cores_share_a_stream_and_no_visit_is_lost_or_doubled(whole, tmp_path, visits_in, uncut, monkeypatch):
    monkeypatch.setattr(parts, "PART_SECONDS", 1)
    files = cut(whole, tmp_path, [f"{n:03}.mp4" for n in range(4)], [2, 5, 11])
    visits = visits_in(files, evidence=EvidenceWriter(tmp_path / "evidence"))
    assert spans(visits) == uncut
    kept = sorted(file for visit in visits for file in visit.files.values())
    assert len(kept) == 4 and kept == sorted((tmp_path / "evidence").iterdir())


@pytest.fixture
def short_parts(monkeypatch):
    """They begin near 2, 4, 6, 8 and 10 s: in the first visit, between the two, and with the second."""
    monkeypatch.setattr(parts, "PART_SECONDS", 2)


def starts_of(file):
    return [part.start.place.offset for part in parts.parts_of(*streams_in([file], 1), no_progress)]


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_cores_share_one_file(whole, tmp_path, engine, uncut, short_parts, monkeypatch, name):
    (file,) = cut(whole, tmp_path, [name], [])
    assert starts_of(file) == pytest.approx([0, 2, 4, 6, 8, 10], abs=1.01)
    nobody, found = GalleryIndex.fit([], engine.calibration, 0.003), []
    for cores in (1, 3):
        monkeypatch.setattr(os, "sched_getaffinity", lambda _, cores=cores: range(cores))
        folder, bar = tmp_path / str(cores), []
        scanner = Scanner(
            engine,
            nobody,
            QUICK,
            evidence=EvidenceWriter(folder),
            progress=lambda *each, bar=bar: bar.append(each),
        )
        visits = [each.visit for each in scanner.scan(streams_in([file], 1)) if each.visit]
        found.append([event["stream_time"] for visit in visits for event in (visit.appeared, visit.left)])
        assert sorted(file for visit in visits for file in visit.files.values()) == sorted(folder.iterdir())
        assert bar == sorted(bar) and bar[-2:] == [(file, 11, 12), (file, 12, 12)]
    assert found[0] == found[1] == uncut


def test_a_part_takes_over_only_if_its_keyframe_comes_at_the_same_time(
    whole, tmp_path, visits_in, uncut, short_parts, monkeypatch
):
    """Two transport streams in one file. The timestamps of the second go back by 3 s."""
    first, second = map(Path, cut(whole, tmp_path, ["a.ts", "b.ts"], [3]))
    first.write_bytes(first.read_bytes() + second.read_bytes())
    assert len(starts_of(str(first))) > 2
    assert spans(visits_in([str(first)])) == uncut


def test_a_file_that_cannot_seek_is_not_shared(whole, tmp_path, short_parts):
    bare, matroska = (Path(*cut(whole, tmp_path, [name], [])) for name in ("a.h264", "a.mkv"))
    matroska.write_bytes(matroska.read_bytes()[:-1000])  # its index is at its end
    assert starts_of(str(bare)) == [0]
    assert max(starts_of(str(matroska))) < 6  # opening it may index its first seconds


def test_a_shared_file_that_is_cut_short_says_so_once(whole, tmp_path, engine, short_parts):
    file = tmp_path / "a.mp4"
    with av.open(whole) as source, av.open(file, "w", options={"movflags": "faststart"}) as output:
        stream = output.add_stream_from_template(source.streams.video[0])
        for packet in filter(lambda each: each.size, source.demux(video=0)):
            packet.stream = stream
            output.mux(packet)
    with av.open(file) as copy:
        os.truncate(file, [packet.pos for packet in copy.demux(video=0)][9 * FPS])
    assert starts_of(str(file)) == pytest.approx([0, 2, 4, 6, 8])
    scanner = Scanner(engine, GalleryIndex.fit([], engine.calibration, 0.003), QUICK)
    *findings, problem = scanner.scan(streams_in([str(file)], 1))
    assert problem.message.endswith("it is cut short, at 9.0 of 12.0 s")
    assert spans([each.visit for each in findings if each.visit]) == pytest.approx([1, 3], abs=0.35)


def test_a_stretch_with_no_face_is_no_fault_of_a_camera_that_has_shown_one():
    shown, faceless, whole = Mounting(), Mounting(), Mounting()
    shown.has_seen_a_face = True
    faceless.note_faces([], movement=400)
    assert faceless.faults == ["no_usable_face"]
    for part, faults in [(shown, []), (faceless, []), (faceless, ["no_usable_face"]), (shown, [])]:
        whole.extend(part.signs)
        assert whole.faults == faults


@pytest.mark.parametrize(
    ("names", "at", "tags", "streams"),
    [
        (["1.mp4", "2.mp4"], 2, {}, 1),
        (["1.mp4", "3.mp4"], 2, {}, 2),
        (["take1.mp4", "take2.mp4"], 5, {}, 2),  # an empty room proves nothing
        (["out000.mp4", "out001.mp4"], 5, {}, 1),
        (["out000.mkv", "out001.mkv"], 5, {"creation_time": "2025-12-03T12:00:00Z"}, 1),
        (["out001.mp4", "out000.mp4"], 2, {}, 2),  # the pictures do not go on
        (["S1_C1.mp4", "S1_C2.mp4"], 2, {}, 2),
        (["door_20251203_120000.mp4", "yard_20251203_120002.mp4"], 2, {}, 2),
        (["door_20251203_120000.mp4", "door_20251203_120100.mp4"], 2, {}, 2),
    ],
)
def test_which_files_are_one_stream(whole, tmp_path, names, at, tags, streams):
    found = streams_in(cut(whole, tmp_path, names, [at], **tags), gap=10)
    assert len(found) == streams
    assert streams == 2 or found[0][1].start - found[0][0].start == pytest.approx(at, abs=0.1)


def test_start_moves_a_wrong_clock_and_keeps_distances(whole, tmp_path):
    files = cut(whole, tmp_path, ["a_20200101_000000.mp4", "a_20200101_010000.mp4"], [2])
    assert [first.dating[:2] for (first,) in streams_in(files, 10, NOON)] == [
        (NOON, "start"),
        (NOON + 3600, "start"),
    ]


def test_only_videos_are_taken_from_a_folder_and_each_once(tmp_path):
    for name in ("a.MP4", "b/c.dav", "notes.txt", "._a.mp4", ".trash/d.mp4", "@eaDir/e.mp4", "out/f.mp4"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    os.mkfifo(tmp_path / "pipe.mp4")
    for name, target in {"b/up": "..", "again.mp4": "a.MP4", "gone.mp4": "absent", "self": "self"}.items():
        (tmp_path / name).symlink_to(target)
    found = [str(each).removeprefix(f"{tmp_path}/") for each in videos_in([str(tmp_path)], tmp_path / "out")]
    assert found == ["a.MP4", "b/c.dav", "gone.mp4: no such file or directory"]
    (tmp_path / "empty").mkdir()
    assert "no video files" in str(*videos_in([str(tmp_path / "empty")]))


class Page(HTMLParser):
    def __init__(self, file):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(file.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [unquote(value) for name, value in attributes if name == "src"]

    def handle_data(self, text):
        self.text += text


def test_one_photo_finds_its_person_in_a_tree_and_nothing_is_stored(visaged, whole, faces, tmp_path):
    tree, evidence = tmp_path / "tree", tmp_path / "evidence"
    files = cut(whole, tree / "<script>", ["a_20251203_120000.mp4", "a_20251203_120002.mp4"], [2])
    (tree / "<marquee>.mp4").write_bytes(b"not a video")
    evidence.mkdir()
    (evidence / "index.html").write_text("mine")

    done = visaged("scan", tree, "--photo", faces[0][3], "--evidence", evidence, "--json", succeeds=False)
    (hit,) = map(json.loads, done.stdout.splitlines())
    assert (hit["rank"], hit["match"], hit["camera"], hit["time_source"]) == (1, True, files[0], "name")
    assert (hit["time"] - NOON, hit["duration"]) == pytest.approx((1, 2), abs=0.6)
    assert "<marquee>.mp4: it is damaged" in done.stderr and "dated by its name" in done.stderr
    assert not visaged.data_dir.exists()

    page = Page(evidence / "index-2.html")
    assert (evidence / "index.html").read_text() == "mine"
    assert not page.tags & {"script", "marquee"} and files[1] in page.text and "<marquee>" in page.text
    scene, clip = (evidence / name for name in page.sources)
    assert hit["evidence"] == {"scene": str(scene), "clip": str(clip)}
    assert cv2.imread(scene).shape[1::-1] == SMALL
    with av.open(clip) as copy, av.open(whole) as original:  # it runs across the two files
        copied = [frame.to_ndarray() for frame in copy.decode(video=0)]
        assert len(copied) > 3 * FPS
        assert all(map(np.array_equal, copied, (frame.to_ndarray() for frame in original.decode(video=0))))


def test_events_say_where_their_time_comes_from(settings, clips, tmp_path, capsys):
    dated = cut(clips("passing"), tmp_path, ["a.mp4"], [], creation_time="2025-12-03T12:00:00Z")
    scan(settings, [*dated, str(shutil.copy(clips("passing"), tmp_path / "b.mp4"))], json=True)
    events = list(map(json.loads, capsys.readouterr().out.splitlines()))
    starts = {(each["time_source"], round(each["time"] - each["stream_time"])) for each in events}
    assert starts == {("metadata", 1764763200), (None, 0)}


def test_no_one_is_named_after_their_end_date(with_resident, clips):
    def outcomes():
        printed = command.in_process("scan", clips("passing"), "--json").stdout
        return [each["outcome"] for each in map(json.loads, printed.splitlines()) if each["type"] == "left"]

    command = with_resident()
    assert outcomes() == ["known"]
    command.in_process("edit", "Subject A", "--end-date", "2001-02-03")
    assert outcomes() == ["stranger"]


def test_a_photo_needs_one_face(engine, faces, tmp_path):
    pair = np.hstack(
        [cv2.copyMakeBorder(cv2.imread(each[0]), *[40] * 4, cv2.BORDER_CONSTANT) for each in faces[:2]]
    )
    cv2.imwrite(tmp_path / "pair.png", pair)
    cv2.imwrite(tmp_path / "none.png", pair * 0)
    for name, number, message in [
        ("none.png", None, "none.png: no face"),
        ("pair.png", None, "2 faces: choose one with --face"),
        ("pair.png", 3, "only 2"),
        ("absent.png", None, "No such file"),
    ]:
        with pytest.raises(InputError, match=message):
            PhotoSearch(tmp_path / name, number, engine, QUICK)
    second = PhotoSearch(faces[1][0], None, engine, QUICK).index.index[0].centres
    ((distance, _),) = PhotoSearch(tmp_path / "pair.png", 2, engine, QUICK).index.candidates(second * 10)
    assert distance < 0.6


def found(distance, name=None):
    event = {"time": NOON, "visit": "ab" * 16, "distance": distance, "outcome": "unclear", "live": None}
    return FoundVisit(event, event | {"person": name and Person("a", name).as_field()}, "name")


def test_near_misses_follow_the_matches_and_strangers_are_left_out(engine, faces):
    search = PhotoSearch(faces[0][0], None, engine, QUICK)
    visits = [found(1.3), found(1.1), found(None), found(0.95, "it"), found(0.9), found(0.5, "it")]
    assert [each.left["distance"] for each in ranked(filter(search.is_hit, visits))] == [0.5, 0.95, 0.9, 1.1]


def test_a_name_cannot_lead_out_of_the_folder_or_overwrite(tmp_path):
    folder = EvidenceWriter(tmp_path)
    files = [folder.save(found(0.5, "../Zoë/" + "김" * 200), {"scene": b"x"})["scene"] for _ in range(2)]
    assert sorted(files) == sorted(tmp_path.iterdir())
    assert files[0].name.startswith("2025-12-03_12-00-00_Zoë-김")
