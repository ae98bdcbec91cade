"""Decodes photos of any common format into upright pixels."""

import io
import warnings
from pathlib import Path

import cv2
import numpy as np
import pi_heif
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
# Pillow refuses twice this. It covers what is allocated before the size is known to us, as in a GIF.
Image.MAX_IMAGE_PIXELS = MAX_PIXELS
warnings.filterwarnings("ignore", module=r"PIL\.")  # of a size that we refuse, or metadata that we pass over


class NotAPhotoError(InputError):
    """The file is of no known picture format. It may yet be a clip."""


def read_photo(file: Path | bytes) -> Pixels:
    """The photo as a viewer would show it. Errors give the cause, and leave naming the file to the caller."""
    try:
        with Image.open(io.BytesIO(file) if isinstance(file, bytes) else file, formats=_FORMATS) as photo:
            size = f"{photo.width}x{photo.height}"
            if photo.width * photo.height > MAX_PIXELS:
                raise InputError(f"{size} is {_TOO_LARGE}")
            if max(photo.size) > MAX_SIDE:
                raise InputError(f"{size} is over the limit of {MAX_SIDE} pixels a side")
            photo.load()
            return _pixels_of(photo, _orientation(photo))
    except InputError:
        raise
    except UnidentifiedImageError:
        raise NotAPhotoError("not a picture of any known format") from None
    except Image.DecompressionBombError:
        raise InputError(f"the picture is {_TOO_LARGE}") from None
    except MemoryError:
        raise InputError("there is not enough memory to decode it: scale it down") from None
    except Exception as error:  # noqa: BLE001 - Pillow's decoders raise all kinds on a malformed file
        raise InputError(getattr(error, "strerror", None) or f"the picture is damaged: {error}") from None


def _orientation(photo: Image.Image) -> int:
    """Reads that tag alone. `ImageOps.exif_transpose` rewrites all the others, and fails on an odd one."""
    try:
        return int(photo.getexif()[ExifTags.Base.Orientation])
    except Exception:  # noqa: BLE001 - no damage to the metadata makes the pixels unusable
        return 1


def _pixels_of(photo: Image.Image, orientation: int) -> Pixels:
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
