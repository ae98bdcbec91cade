"""Decodes photos of any common format, and callers' arrays, into upright pixels."""

import io
import os
from pathlib import Path
from typing import Any, cast

import cv2
import numpy as np
import pi_heif
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

from visaged.errors import InputError
from visaged.records import Pixels

MAX_PIXELS = 120_000_000
MAX_SIDE = 65_535  # as in JPEG; each row costs memory and time, however narrow it is
_TOO_LARGE = f"over the limit of {MAX_PIXELS // 10**6} megapixels: scale it down"
# Recognised by content, never by extension. Pillow knows more formats, but hands some to outside programs.
_FORMATS = ("JPEG", "PNG", "PPM", "BMP", "GIF", "WEBP", "TIFF", "AVIF", "HEIF", "JPEG2000")
_STRIP = 256  # rows
_BACKDROP = (128, 128, 128)

pi_heif.register_heif_opener()

# As a program gives one: an array in OpenCV's order, a file's path, or a file's content.
Photo = NDArray[Any] | str | os.PathLike[str] | bytes | bytearray | memoryview


class NotAPhotoError(InputError):
    """The file is of no known picture format. It may yet be a clip."""


def read_photo(file: Path | bytes) -> Pixels:
    """The photo as a viewer would show it. Errors give the cause, and leave naming the file to the caller."""
    try:
        with Image.open(io.BytesIO(file) if isinstance(file, bytes) else file, formats=_FORMATS) as photo:
            _refuse_oversized(*photo.size)
            photo.load()
            return _upright(photo, _orientation(photo))
    except InputError:
        raise
    except UnidentifiedImageError:
        raise NotAPhotoError("not a picture of any known format") from None
    except Image.DecompressionBombError:  # Pillow's own limit, which covers what a GIF allocates as it opens
        raise InputError(f"the picture is {_TOO_LARGE}") from None
    except MemoryError:
        raise InputError("there is not enough memory to decode it: scale it down") from None
    except Exception as error:  # noqa: BLE001 - Pillow's decoders raise all kinds on a malformed file
        raise InputError(getattr(error, "strerror", None) or f"the picture is damaged: {error}") from None


def pixels_of(photo: Photo) -> Pixels:
    """It may be the caller's own array, so it must be neither changed nor kept."""
    if isinstance(photo, np.ndarray):
        return _as_bgr(photo)
    file = as_file(photo)
    try:
        return read_photo(file)
    except InputError as error:
        raise InputError(f"{file}: {error}" if isinstance(file, Path) else str(error)) from None


def as_file(photo: Photo) -> Path | bytes:
    """An array becomes a PNG, so that nothing of it is lost."""
    if isinstance(photo, np.ndarray):
        return as_png(_as_bgr(photo))
    if isinstance(photo, str | os.PathLike):
        return Path(photo)
    if isinstance(photo, bytes | bytearray | memoryview):
        return bytes(photo)
    raise InputError(f"a picture is a BGR NumPy array, a path or a file's bytes, not {type(photo).__name__}")


def _as_bgr(array: NDArray[Any]) -> Pixels:
    if array.ndim < 2 or array.shape[2:] not in ((), (1,), (3,), (4,)):
        raise InputError(
            f"the array's shape is {array.shape}: it must be (height, width, 3) for BGR,"
            " (height, width, 4) for BGRA, or (height, width) for grey"
        )
    if not array.size:
        raise InputError(f"the array is empty: its shape is {array.shape}")
    if array.dtype != np.uint8:  # white might be 1, 255, 4095 or 65535
        raise InputError(f"the array holds {array.dtype}: scale it to 0 to 255, and convert it to uint8")
    height, width = array.shape[:2]
    _refuse_oversized(width, height)
    pixels = np.ascontiguousarray(array).reshape(height, width, -1)
    if pixels.shape[2] == 1:
        return cast(Pixels, cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR))
    if pixels.shape[2] == 3:
        return pixels
    if pixels[..., 3].min() == pixels[..., 3].max():  # opaque, or the padding of a screen capture
        return cast(Pixels, cv2.cvtColor(pixels, cv2.COLOR_BGRA2BGR))
    return np.asarray(_as_rgb(Image.fromarray(pixels)))  # the backdrop is grey, so any order will do


def _refuse_oversized(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(f"{width}x{height} is {_TOO_LARGE}")
    if max(width, height) > MAX_SIDE:
        raise InputError(f"{width}x{height} is over the limit of {MAX_SIDE} pixels a side")


def _orientation(photo: Image.Image) -> int:
    """Reads that tag alone. `ImageOps.exif_transpose` rewrites all the others, and fails on an odd one."""
    try:
        return int(photo.getexif()[ExifTags.Base.Orientation])
    except Exception:  # noqa: BLE001 - no damage to the metadata makes the pixels unusable
        return 1


def _upright(photo: Image.Image, orientation: int) -> Pixels:
    """Converts a strip at a time, since each step would otherwise copy hundreds of megabytes."""
    transposed = orientation in (5, 6, 7, 8)
    upright = np.empty((*(photo.size if transposed else photo.size[::-1]), 3), np.uint8)
    stored = upright.swapaxes(0, 1) if transposed else upright  # a view, laid out as the file is
    stored = stored[:: -1 if orientation in (3, 4, 6, 7) else 1, :: -1 if orientation in (2, 3, 7, 8) else 1]
    for top in range(0, photo.height, _STRIP):
        strip = photo.crop((0, top, photo.width, min(top + _STRIP, photo.height)))
        stored[top : top + _STRIP] = cv2.cvtColor(np.asarray(_as_rgb(strip)), cv2.COLOR_RGB2BGR)
    return upright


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
