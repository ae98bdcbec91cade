"""Photos as people have them, turned into upright pixels."""

import io
import struct
from pathlib import Path

import cv2
import numpy as np
import pi_heif
from PIL import Image, ImageOps, UnidentifiedImageError

from visaged.errors import InputError
from visaged.records import Pixels

MAX_PIXELS = 120_000_000
# Told by content, never by extension. Pillow knows more formats, but hands some to outside programs.
_FORMATS = ("JPEG", "PNG", "PPM", "BMP", "GIF", "WEBP", "TIFF", "AVIF", "HEIF", "JPEG2000")
_DECODING_ERRORS = (OSError, ValueError, SyntaxError, EOFError, RuntimeError, TypeError, struct.error)
_STRIP = 256  # rows
_BACKDROP = (128, 128, 128)

pi_heif.register_heif_opener()
Image.MAX_IMAGE_PIXELS = None  # our own limit says what to do, where Pillow's warns of an attack


class NotAPhotoError(InputError):
    """The file is of no known picture format. It may yet be a clip."""


def read_photo(source: Path | bytes) -> Pixels:
    """The photo as a viewer would show it. Errors give the cause, and leave naming the file to the caller."""
    try:
        with Image.open(
            io.BytesIO(source) if isinstance(source, bytes) else source, formats=_FORMATS
        ) as photo:
            if photo.width * photo.height > MAX_PIXELS:
                raise InputError(
                    f"{photo.width}x{photo.height} is over the limit of {MAX_PIXELS // 10**6} megapixels:"
                    " scale it down"
                )
            ImageOps.exif_transpose(photo, in_place=True)
            return _pixels_of(photo)
    except UnidentifiedImageError:
        raise NotAPhotoError("not a picture of any known format") from None
    except _DECODING_ERRORS as error:
        raise InputError(getattr(error, "strerror", None) or f"the picture is damaged: {error}") from None


def _pixels_of(photo: Image.Image) -> Pixels:
    """Converts a strip at a time, since each step would otherwise copy hundreds of megabytes."""
    pixels = np.empty((photo.height, photo.width, 3), np.uint8)
    for top in range(0, photo.height, _STRIP):
        strip = photo.crop((0, top, photo.width, min(top + _STRIP, photo.height)))
        pixels[top : top + _STRIP] = cv2.cvtColor(np.asarray(_as_rgb(strip)), cv2.COLOR_RGB2BGR)
    return pixels


def _as_rgb(photo: Image.Image) -> Image.Image:
    if photo.mode.startswith("I"):  # 16-bit grey, which Pillow would clip instead of scaling
        return Image.fromarray((np.asarray(photo) >> 8).astype(np.uint8)).convert("RGB")
    if photo.has_transparency_data:
        layer, flat = photo.convert("RGBA"), Image.new("RGB", photo.size, _BACKDROP)
        flat.paste(layer, mask=layer)
        return flat
    return photo if photo.mode == "RGB" else photo.convert("RGB")


def as_png(pixels: Pixels) -> bytes:
    return cv2.imencode(".png", pixels)[1].tobytes()
