"""Times in paths and metadata, and which files make one camera."""

from datetime import datetime

import pytest

from visaged.recordings.names import counter_in, time_in
from visaged.recordings.segment import dating_of

pytestmark = pytest.mark.usefixtures("berlin")


def seconds(text):
    return datetime.fromisoformat(text).timestamp()


# Each with a later file of the same camera, and one of another.
RECORDERS = {
    "Hikvision": ("ch01_20251203143005.mp4", "ch01_20251204090000.mp4", "ch02_20251203143005.mp4"),
    "Hikvision export": (
        "Door_NVR_20251203143005_20251203144005_1234567.mp4",
        "Door_NVR_20251203144005_20251203145005_7654321.mp4",
        "Yard_NVR_20251203143005_20251203144005_1234567.mp4",
    ),
    "Hikvision client": (
        "2025-12-03/192.0.2.64_01_20251203143005000.mp4",
        "2025-12-04/192.0.2.64_01_20251204000005123.mp4",
        "2025-12-03/192.0.2.65_01_20251203143005000.mp4",
    ),
    "Dahua recorder": (
        "NVR_ch1_main_20251203143005_20251203150000.dav",
        "NVR_ch1_main_20251203150000_20251203160000.dav",
        "NVR_ch2_main_20251203143005_20251203150000.dav",
    ),
    "Dahua camera": (
        "2025-12-03/001/dav/14/14.30.05-15.00.00[M][0@0][0].dav",
        "2025-12-04/001/dav/00/00.00.00-01.00.00[R][0@0][0].dav",
        "2025-12-03/002/dav/14/14.30.05-15.00.00[M][0@0][0].dav",
    ),
    "Reolink": (
        "2025-12-03/RecM02_20251203_143005_143105_6D28808_1A468F9.mp4",
        "2026-08-27/RecM02_DST20260827_090302_090334_0_800_800_033C820000_61B6F0.mp4",
        "2025-12-03/RecS02_20251203_143005_143105_6D28808_1A468F9.mp4",
    ),
    "Frigate": (
        "2025-12-03/13/door/30.05.mp4",
        "2025-12-04/00/door/00.01.mp4",
        "2025-12-03/13/yard/30.05.mp4",
    ),
    "Synology": (
        "Door/20251203PM/Door-20251203-143005-1764768605.mp4",
        "Door/20251204AM/Door-20251204-000005-1764802805.mp4",
        "Yard/20251203PM/Yard-20251203-143005-1764768605.mp4",
    ),
    "Blue Iris": ("door.20251203_133005Z.mp4", "door.20251204_010000Z.mp4", "yard.20251203_133005Z.mp4"),
    "UniFi": (
        "Door - 12-3-2025, 2.30.05pm.mp4",
        "Door - 12-14-2025, 11.00.00am.mp4",
        "Yard - 12-3-2025, 2.30.05pm.mp4",
    ),
    "ZoneMinder": (
        "1/25/12/03/14/30/05/77-video.mp4",
        "1/25/12/04/00/00/05/78-video.mp4",
        "2/25/12/03/14/30/05/79-video.mp4",
    ),
    "motion": ("1-07-20251203143005.mkv", "1-07-20251203143205.mkv", "2-07-20251203143005.mkv"),
    "mediamtx": (
        "door/2025-12-03_14-30-05-000000.mp4",
        "door/2025-12-03_15-30-05-123456.mp4",
        "yard/2025-12-03_14-30-05-000000.mp4",
    ),
    "FFmpeg": ("2025/12/03/143005.mp4", "2025/12/04/000005.mp4", "2025/12/03/yard-143005.mp4"),
    "camera last": ("20251203_143005_01.mp4", "20251203_143105_01.mp4", "20251203_143005_02.mp4"),
    "Unix": ("door-1764768605.mp4", "door-1764768665.mp4", "yard-1764768605.mp4"),
}


@pytest.mark.parametrize("recorder", RECORDERS)
def test_each_recorders_time_and_camera(recorder):
    first, later, other = (time_in(f"/srv/{path}") for path in RECORDERS[recorder])
    assert first.start == seconds("2025-12-03T14:30:05+01") < later.start
    assert first.series == later.series != other.series


@pytest.mark.parametrize(
    ("path", "meant"),
    [
        ("VID_20250703_143005.mp4", "2025-07-03T14:30:05+02"),
        ("PXL_20250711_154426209.mp4", "2025-07-11T15:44:26.209Z"),
        ("WhatsApp Video 2025-12-03 at 2.30.05 PM.mp4", "2025-12-03T14:30:05+01"),
        ("Roof_2020-11-09T10_30_54-0800.mp4", "2020-11-09T10:30:54-08"),
        ("Door 1a2b - 2025-12-03 - 14.30.05+0530.mp4", "2025-12-03T14:30:05+05:30"),
        ("Door 12-3-2025, 14.30.05 GMT-5 - 12-3-2025, 14.31.05 GMT-5.mp4", "2025-12-03T14:30:05-05"),
        ("20251203-143005-0100.mp4", "2025-12-03T14:30:05+01"),
        ("2025-12-03_14-30-05-250000.mp4", "2025-12-03T14:30:05.25+01"),
        ("2025-12-03_14-30.mp4", "2025-12-03T14:30+01"),
        ("25.12.2025 14.30.05.mp4", "2025-12-25T14:30:05+01"),
        ("1764768605250.mp4", "2025-12-03T13:30:05.25Z"),
        ("2025-12-03_14-30-05/front.mp4", "2025-12-03T14:30:05+01"),
        ("2025-12-03/77/123456-video.mp4", None),
        ("2025-12-03_0001.mp4", None),
        ("01-02-2025 14.30.05.mp4", None),
        ("20251399_143005.mp4", None),
        ("P1E/0001/S1_C1.mp4", None),
        ("af1764768605be.mp4", None),
    ],
)
def test_other_names(path, meant):
    named = time_in(f"/srv/{path}")
    assert (named and named.start) == (meant and pytest.approx(seconds(meant), abs=1e-3))


def test_a_cameras_number_is_no_counter():
    assert [counter_in(name) for name in ("S1_C2.mp4", "cam 2.mp4", "a2/door.mp4")] == [None] * 3
    assert counter_in("cam2_017.mp4")[1:] == (17, True)


NOON, LATER = "2025-12-03T12:00:00Z", "2025-12-03T12:01:00Z"


@pytest.mark.parametrize(
    ("tags", "named", "source"),
    [
        ({"creation_time": NOON}, None, "metadata"),
        ({"creation_time": "2025-12-03 13:00:00"}, None, "metadata"),
        ({"creation_time": NOON}, "2024-01-01T00:00Z", "metadata"),
        ({"creation_time": LATER, "com.android.version": "12"}, None, "metadata"),
        ({"creation_time": LATER}, NOON, "metadata"),
        (
            {"creation_time": LATER, "com.apple.quicktime.creationdate": "2025-12-03T06:00:00-0600"},
            None,
            "metadata",
        ),
        *[
            ({"creation_time": f"{year}-01-01T00:00:09Z"}, NOON, "name")
            for year in (1904, 1970, 2000, 2106, "x")
        ],
    ],
)
def test_a_minute_from_noon_is_dated_noon(tags, named, source):
    assert dating_of(tags, 60, named and seconds(named), False)[:2] == (seconds(NOON), source)


def test_a_name_that_disagrees_is_reported_or_preferred():
    tags, named = {"creation_time": NOON}, seconds("2025-11-01T00:00Z")
    assert dating_of(tags, 60, named, False).by_name == named
    assert dating_of(tags, 60, named, True)[:2] == (named, "name")
