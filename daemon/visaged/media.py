"""A visit's scene or clip, as it passes from the pipeline to whatever holds it."""

from typing import Literal, NamedTuple

MediaKind = Literal["scene", "clip"]
SUFFIXES: dict[MediaKind, str] = {"scene": "jpg", "clip": "mp4"}


class Span(NamedTuple):
    """A stretch of one camera's time, in Unix seconds."""

    camera: str
    start: float
    end: float

    def overlaps(self, other: "Span") -> bool:
        return self.camera == other.camera and self.start <= other.end and other.start <= self.end


class Media(NamedTuple):
    visit: str
    kind: MediaKind
    span: Span  # that it shows
    content: bytes  # a JPEG or an MP4 file
