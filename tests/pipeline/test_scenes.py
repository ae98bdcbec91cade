"""Real faces through the whole pipeline."""

import heapq
from dataclasses import replace
from itertools import chain

import av
import cv2
import numpy as np
import pytest

from visaged.demo.sample import FPS, empty_room, film, walk
from visaged.detection import face_finder
from visaged.errors import SourceError
from visaged.pipeline.camera import Pipeline
from visaged.pipeline.recording import packets_of, played
from visaged.settings.recognition import RecognitionSettings

SETTINGS = RecognitionSettings()
LEFT, RIGHT = ((0, 0), (0.15, 0), (0.15, 1), (0, 1)), ((0.15, 0), (1, 0), (1, 1), (0.15, 1))


@pytest.fixture
def pipeline(engine, gallery_index):
    return lambda **outlines: Pipeline("door", engine, gallery_index, SETTINGS, **outlines)


@pytest.fixture
def watch(tmp_path, pipeline):
    def verdicts(frames, keyframe_seconds=1, **outlines):
        clip = film(tmp_path / "clip.mp4", frames, keyframe_seconds)
        verdicts.pipeline = pipeline(**outlines)
        return told(played(packets_of(str(clip)), verdicts.pipeline))

    return verdicts


def told(reports):
    events = [report.event for report in reports if report.event["type"] not in ("appeared", "left")]
    return [event["person"]["name"] if event["person"] else event["type"] for event in events]


def test_people_who_follow_on_each_others_heels_get_their_own_verdicts(watch, faces):
    assert watch(chain(*(walk(faces[number][3:7]) for number in (0, 5, 1)))) == ["s0", "stranger", "s1"]


def test_a_cut_from_one_face_to_another_in_the_same_place_is_two_visits(watch, faces):
    there, back = list(walk(faces[0][3:5])), list(walk(faces[1][3:5]))[::-1]
    assert watch(there + back) == ["s0", "s1"]


@pytest.mark.parametrize("keyframe_seconds", [1, 4])
def test_a_brief_visit_between_keyframes_is_named(watch, faces, keyframe_seconds):
    assert watch(chain(empty_room(5.2), walk(faces[2][3:5], 1.2), empty_room(3)), keyframe_seconds) == ["s2"]


@pytest.mark.parametrize(
    ("outlines", "names"),
    [
        ({"zones": [RIGHT]}, ["s0"]),
        ({"zones": [LEFT]}, []),
        ({"masks": [RIGHT]}, []),
        ({"masks": [LEFT]}, ["s0"]),
    ],
)
def test_zones_and_masks(watch, faces, outlines, names):
    assert watch(walk(faces[0][3:5]), **outlines) == names


SPOILERS = {
    "blurred": lambda frame: cv2.GaussianBlur(frame, (0, 0), 9),
    "tiny": lambda frame: cv2.resize(frame, (112, 64), interpolation=cv2.INTER_AREA),
    "cut off": lambda frame: np.ascontiguousarray(frame[:196]),
    "noise": lambda frame: np.random.default_rng(int(frame.sum())).integers(0, 255, frame.shape, np.uint8),
}


@pytest.mark.parametrize("spoil", SPOILERS.values(), ids=SPOILERS)
def test_poor_views_name_no_one_and_make_no_stranger(watch, faces, spoil):
    assert watch(map(spoil, chain(walk(faces[0][3:7]), walk(faces[5][:4])))) == []


def test_a_face_that_fills_the_picture_is_named(watch, faces):
    picture = cv2.resize(cv2.imread(faces[0][4]), (1196, 1456), interpolation=cv2.INTER_CUBIC)
    assert watch([picture] * 3) == ["s0"]


def test_exposure_and_a_drawn_clock_do_not_wake_the_decoder(watch):
    def frames():
        for index, room in enumerate(empty_room(20)):
            lit = cv2.convertScaleAbs(room, alpha=2.5 + 0.3 * np.sin(index / 20))
            yield cv2.putText(lit, f"12:00:{index // FPS:02}", (10, 30), 0, 0.9, (255, 255, 255), 2)

    assert watch(frames()) == []
    assert watch.pipeline.stats.counts["decoded"] <= 20 + FPS


def test_someone_who_stands_still_is_not_a_still_scene(watch, faces):
    arrival = list(walk(faces[0][3:4], 1))
    assert watch(chain(empty_room(1), arrival, arrival[-1:] * 14 * FPS)) == ["s0"]
    assert watch.pipeline.stats.counts["analysed"] >= 14 * 4


def test_a_poster_costs_only_keyframes_and_leaves_when_it_is_taken_down(tmp_path, pipeline, faces):
    poster = next(walk(faces[0][3:4]))
    clip = film(tmp_path / "poster.mp4", chain([poster] * (20 * FPS + 1), empty_room(2)))
    camera = pipeline()
    events = [report.event for report in played(packets_of(str(clip)), camera)]
    assert [event["type"] for event in events] == ["appeared", "identified", "left"]
    assert events[-1]["stream_time"] == 20
    assert camera.stats.counts["decoded"] < 10 * FPS


def test_a_pause_in_a_recording_ends_its_visits(tmp_path, pipeline, faces):
    packets = packets_of(str(film(tmp_path / "clip.mp4", list(walk(faces[0][3:5])) * 2)))
    paused = (replace(each, time=each.time + 300) if each.time >= 2 else each for each in packets)
    assert told(played(paused, pipeline())) == ["s0", "s0"]


def remuxed(clip, path, first=0, **options):
    with av.open(clip) as source, av.open(path, "w", options=options) as copy:
        stream = copy.add_stream_from_template(source.streams.video[0])
        for packet in list(source.demux(video=0))[first:-1]:
            packet.stream = stream
            copy.mux(packet)
    return path


def test_a_recording_with_no_keyframe_is_an_error(tmp_path, faces):
    headless = remuxed(film(tmp_path / "whole.mp4", walk(faces[0][3:4], 0.8)), tmp_path / "part.mkv", first=1)
    with pytest.raises(SourceError, match="no keyframe"):
        list(packets_of(str(headless)))


@pytest.mark.parametrize("name", ["cut.mp4", "cut.mkv"])
def test_a_recording_that_is_cut_short_ends_its_visits_and_says_so(tmp_path, pipeline, faces, name):
    clip = remuxed(
        film(tmp_path / "whole.mp4", walk(faces[0][3:5], 4)), tmp_path / name, movflags="faststart"
    )
    clip.write_bytes(clip.read_bytes()[: clip.stat().st_size // 2])
    reports = []
    with pytest.raises(SourceError, match=r"cut short, at \d.\d of 4.0 s"):
        reports.extend(played(packets_of(str(clip)), pipeline()))
    assert [report.event["type"] for report in reports] == ["appeared", "identified", "left"]


def test_faces_past_the_limit_are_shed(watch, faces, monkeypatch):
    monkeypatch.setattr(face_finder, "MAX_FACES", 3)
    watch([np.tile(cv2.imread(faces[0][3]), (2, 4, 1))] * 8)
    assert len(watch.pipeline.marks(0)) == 3
    assert watch.pipeline.stats.counts["shed_faces"] >= 5


@pytest.mark.parametrize(("substream_lasts", "most_decoded"), [(30, 0.4), (10, 1)])
def test_a_substream_spares_the_main_stream_and_its_loss_loses_no_one(
    tmp_path, pipeline, faces, substream_lasts, most_decoded
):
    frames = list(chain(empty_room(17.2), walk(faces[1][3:5], 1.2), empty_room(11.6)))
    main = film(tmp_path / "main.mp4", frames, 4)
    small = film(
        tmp_path / "small.mp4", (cv2.resize(each, (320, 180)) for each in frames[: substream_lasts * FPS])
    )
    camera = pipeline()
    streams = [
        [(packet, feed) for packet in packets_of(str(path))]
        for path, feed in ((main, camera.feed), (small, camera.feed_substream))
    ]
    arrivals = heapq.merge(*streams, key=lambda pair: pair[0].time)
    assert told(report for packet, feed in arrivals for report in feed(packet)) == ["s1"]
    assert camera.stats.counts["decoded"] <= most_decoded * len(frames)


def test_scan_prints_events_goes_on_past_bad_files_and_annotates(visaged, faces, tmp_path):
    visaged("enroll", "김민수", *faces[0][:3])
    clip = film(tmp_path / "door way.mp4", chain(empty_room(2), walk(faces[0][3:6])))
    (tmp_path / "junk.mp4").write_bytes(b"not a video")

    done = visaged("scan", tmp_path / "junk.mp4", tmp_path / "absent.mp4", clip, succeeds=False)
    assert "junk.mp4: it is damaged" in done.stderr
    assert "absent.mp4: no such file" in done.stderr
    assert "identified   김민수" in done.stdout

    events = visaged.json("scan", clip, "--annotate", tmp_path / "out.mp4")
    assert [(event["seq"], event["type"]) for event in events] == [
        (1, "appeared"),
        (2, "identified"),
        (3, "left"),
    ]
    named = events[1]
    assert (named["v"], named["camera"], named["person"]["name"]) == (1, str(clip), "김민수")
    assert 2 <= named["stream_time"] <= 2.5
    assert named["similarity"] == pytest.approx(np.exp(-named["distance"]))
    with av.open(tmp_path / "out.mp4") as container:
        drawn = [frame.to_ndarray(format="bgr24").astype(int) for frame in container.decode(video=0)]
    green = [(frame[..., 1] - frame[..., 2] > 80).sum() for frame in drawn]
    assert len(drawn) == 4 * FPS
    assert max(green[: 2 * FPS]) == 0 < min(green[-FPS:])


def test_someone_who_passes_while_frames_are_lost_is_a_visit_with_no_verdict(tmp_path, pipeline, faces):
    clip = film(tmp_path / "clip.mp4", chain(empty_room(1), walk(faces[0][3:7])), keyframe_seconds=4)
    lossy = (packet for index, packet in enumerate(packets_of(str(clip))) if index != 5)
    events = [report.event for report in played(lossy, pipeline())]
    assert [(each["type"], each.get("outcome")) for each in events] == [
        ("appeared", None),
        ("left", "unclear"),
    ]
