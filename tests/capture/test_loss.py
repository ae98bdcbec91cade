"""A lost frame, against plain decoding of the whole file: no picture may be wrong and pass for sound."""

from dataclasses import replace

import numpy as np
import pytest

from visaged.capture.decoder import all_pictures
from visaged.demo.sample import FPS, encode
from visaged.pipeline.recording import packets_of

TEXTURE = np.random.default_rng(0).integers(0, 255, (48, 64, 3), np.uint8)
FORMS = {
    "baseline.mp4": ("libx264", "yuv420p", "bframes=0:cabac=0:8x8dct=0"),
    "stream.ts": ("libx264", "yuv420p", "bframes=0"),
    "slices.ts": ("libx264", "yuv420p", "bframes=0:slices=2"),
    "reordered.mp4": ("libx264", "yuv420p", "bframes=2:b-adapt=0:b-pyramid=none"),
    "matrices.mkv": ("libx264", "yuv444p", "bframes=0:cqm=jvt"),
    "hevc.mp4": ("libx265", "yuv420p", "bframes=0:open-gop=0:log-level=none"),
}


@pytest.fixture(params=FORMS)
def packets(request, tmp_path):
    codec, pixel_format, parameters = FORMS[request.param]
    options = {f"{codec[3:]}-params": f"keyint=20:min-keyint=20:scenecut=0:{parameters}"}
    frames = (np.roll(TEXTURE, index**2 // 3, axis=1) for index in range(60))
    path = encode(tmp_path / request.param, frames, codec, pixel_format, **options)
    return lambda: packets_of(str(path))


@pytest.mark.parametrize("lost", [20, 21, 24, 36])
def test_pictures_are_damaged_from_a_lost_frame_to_the_next_keyframe(packets, lost):
    truth = {round(each.time * FPS): each.luma.copy() for each in all_pictures(packets())}
    pictures = all_pictures(packet for index, packet in enumerate(packets()) if index != lost)
    sound = {round(each.time * FPS): each.luma.copy() for each in pictures if not each.damaged}
    assert [index for index in sound if not np.array_equal(sound[index], truth[index])] == []
    assert sound.keys() >= {*range(17), *range(40, 60)}


def test_an_uneven_frame_rate_is_no_loss(packets):
    uneven = (replace(each, time=each.time + (each.time * FPS + 0.5) // 7 / 5) for each in packets())
    assert [picture.damaged for picture in all_pictures(uneven)] == [False] * 60
