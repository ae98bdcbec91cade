"""One photo, saved in each of the ways that phones and editors save it."""

import cv2
import numpy as np
import pillow_heif
from PIL import Image

ORIENTATION = 0x0112
# What a camera did to the upright picture, for each value of the tag. From the EXIF standard's figure.
STORED_AS = {
    1: lambda pixels: pixels,
    2: np.fliplr,
    3: lambda pixels: np.rot90(pixels, 2),
    4: np.flipud,
    5: lambda pixels: pixels.swapaxes(0, 1),
    6: np.rot90,
    7: lambda pixels: np.rot90(pixels, 2).swapaxes(0, 1),
    8: lambda pixels: np.rot90(pixels, -1),
}


def oriented(orientation):
    def save(rgb, path):
        exif = Image.Exif()
        exif[ORIENTATION] = orientation
        stored = Image.fromarray(STORED_AS[orientation](rgb))
        if path.suffix == ".heic":
            pillow_heif.from_bytes("RGB", stored.size, stored.tobytes()).save(
                path, quality=90, exif=exif.tobytes(), enc_params={"preset": "ultrafast"}
            )
        else:
            stored.save(path, quality=95, exif=exif)

    return save


def saved(mode="RGB", kind=None, **options):
    return lambda rgb, path: Image.fromarray(rgb).convert(mode).save(path, kind, quality=95, **options)


def with_alpha(rgb, path):
    """A transparent corner, with noise hidden under it."""
    rgba = np.dstack([rgb, np.full(rgb.shape[:2], 255, np.uint8)])
    rgba[:20, :20] = np.random.default_rng(0).integers(0, [256, 256, 256, 1], (20, 20, 4))
    Image.fromarray(rgba).save(path)


def deep(conversion):
    return lambda rgb, path: cv2.imwrite(path, cv2.cvtColor(rgb, conversion).astype(np.uint16) * 257)


def close_up(rgb, path):
    Image.fromarray(cv2.resize(rgb[30:230, 150:300], (6000, 8000))).save(path)


def tight(rgb, path):
    Image.fromarray(rgb[70:175, 180:272]).save(path, quality=95)


COLOUR = {
    **{f"orientation-{value}.jpg": oriented(value) for value in STORED_AS},
    "upright.heic": oriented(1),
    "turned.heic": oriented(6),
    "turned.webp": oriented(8),
    "turned.tiff": oriented(6),
    "alpha.png": with_alpha,
    "16-bit.png": deep(cv2.COLOR_RGB2BGR),
    "cmyk.jpg": saved("CMYK"),
    "progressive.jpg": saved(progressive=True),
    "palette.gif": saved(),
    "modern.avif": saved(speed=10),
    "UPPER.JPG": saved(),
    "really-png.jpg": saved(kind="PNG"),
    "really-jpeg.mp4": saved(kind="JPEG"),
    "no-extension": saved(kind="JPEG"),
}
GREY = {
    "grey.jpg": saved("L"),
    "grey-alpha.png": saved("LA"),
    "grey-16-bit.png": deep(cv2.COLOR_RGB2GRAY),
    "grey-16-bit.pgm": deep(cv2.COLOR_RGB2GRAY),
}
REFRAMED = {"48-megapixels.jpg": close_up, "tight.jpg": tight}
