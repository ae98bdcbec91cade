"""A copy of a recording with boxes and names drawn in."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path

import av

from visaged.capture.decoder import Decoder
from visaged.capture.picture import VideoPicture
from visaged.pipeline.camera import Pipeline, Scene
from visaged.pipeline.drawing import annotated
from visaged.records import Packet
from visaged.stats import PipelineStats

_TICK = Fraction(1, 1000)


def annotating(
    packets: Iterable[Packet], twins: Iterable[Packet], pipeline: Pipeline, output: Path
) -> Iterator[Packet]:
    """Passes on the packets. The pipeline decodes few of them, so the copy is made from a second reading."""
    with av.open(output, "w", format="mp4") as container:
        film = container.add_stream("libx264", options={"preset": "veryfast"})
        film.time_base = film.codec_context.time_base = _TICK
        written = -1

        def write(pictures: list[VideoPicture]) -> None:
            nonlocal written
            for picture in pictures:
                pixels = annotated(Scene(picture, pipeline.marks(picture.time)))
                if written < 0:
                    film.height, film.width, _ = pixels.shape
                frame = av.VideoFrame.from_ndarray(pixels, "bgr24")
                frame.pts = written = max(written + 1, round(picture.time / _TICK))
                frame.time_base = _TICK
                container.mux(film.encode(frame))

        decoder = None
        for packet, twin in zip(packets, twins, strict=False):
            yield packet
            pipeline.scene()  # keeps the marks up to date, where the gate would have slept
            decoder = decoder or Decoder(twin.codec, PipelineStats())
            write(decoder.decode(twin))
        if decoder:
            write(decoder.drain())
            container.mux(film.encode())
