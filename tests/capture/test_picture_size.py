"""Pictures over the limit are refused before they are decoded."""

from fractions import Fraction

import av
import numpy as np
import pytest

from tests.capture.cameras import first_pictures, web_camera
from visaged.capture import size
from visaged.errors import SourceError
from visaged.pipeline.recording import packets_of

OPTIONS = {"libx264": {"preset": "ultrafast"}, "libx265": {"x265-params": "log-level=none"}}


def keyframe(codec, width, height):
    encoder = av.CodecContext.create(codec, "w")
    encoder.width, encoder.height, encoder.time_base = width, height, Fraction(1, 25)
    encoder.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
    encoder.thread_count = 1
    encoder.options = OPTIONS.get(codec, {})
    frame = av.VideoFrame.from_ndarray(np.zeros((height * 3 // 2, width), np.uint8), "yuv420p")
    return bytes((encoder.encode(frame) + encoder.encode(None))[0])


def recording(path, codec, keyframes):
    with av.open(path, "w") as output:
        stream = output.add_mux_stream(av.Codec(codec, "w").canonical_name, 25, width=128, height=96)
        for index, data in enumerate(keyframes):
            packet = av.Packet(data)
            packet.stream, packet.time_base, packet.is_keyframe = stream, Fraction(1, 25), True
            packet.pts = packet.dts = index
            output.mux(packet)
    return str(path)


@pytest.mark.parametrize("codec", ["libx264", "libx265", "mjpeg", "mpeg4", "libvpx", "libvpx-vp9"])
@pytest.mark.parametrize("sound", [0, 30], ids=["from the start", "midway"])
def test_a_picture_over_the_limit_ends_the_stream(tmp_path, monkeypatch, codec, sound):
    monkeypatch.setattr(size, "MAX_PIXELS", 100_000)
    keyframes = [keyframe(codec, 128, 96)] * sound + [keyframe(codec, 640, 480)]
    path, packets = recording(tmp_path / "clip.nut", codec, keyframes), []
    with pytest.raises(SourceError, match=r"clip\.nut: its pictures of 640x480 are over the limit"):
        packets.extend(packets_of(path))
    assert len(packets) == sound


def test_8k_is_taken(tmp_path):
    path = recording(tmp_path / "8k.ts", "libx264", [keyframe("libx264", 8192, 4320)])
    assert first_pictures(tmp_path, path)[0].luma.shape == (4320, 8192)


def test_a_camera_that_turns_to_huge_jpegs_is_refused(tmp_path):
    jpeg, huge = keyframe("mjpeg", 128, 96), keyframe("mjpeg", 8000, 5400)
    with (
        web_camera(lambda request: request.reply(200, {}, [jpeg, huge, jpeg, jpeg])) as server,
        pytest.raises(SourceError, match="over the limit of 40 megapixels"),
    ):
        first_pictures(tmp_path, f"http://127.0.0.1:{server.server_port}/")
