import io
import struct
import subprocess
import sys
import zlib
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given, strategies
from PIL import Image

from tests.gallery.photo_forms import COLOUR, GREY, REFRAMED
from visaged.detection.photo_faces import faces_in
from visaged.errors import InputError
from visaged.gallery.fitting import features_of, load_gallery_index
from visaged.gallery.photos import read_photo
from visaged.visits.verdict import judge

FORMS = COLOUR | GREY | REFRAMED


@pytest.fixture(scope="module")
def rgb():
    """NASA's portrait of an astronaut, which scikit-image carries."""
    photo = Path(find_spec("skimage").origin).parent / "data" / "astronaut.png"
    return np.asarray(Image.open(photo))[:280, :360].copy()


@pytest.fixture(scope="module")
def saved_as(rgb, tmp_path_factory):
    def saved_as(form):
        path = tmp_path_factory.getbasetemp() / form
        if not path.exists():
            FORMS[form](rgb, path)
        return path

    return saved_as


@pytest.mark.parametrize("form", COLOUR | GREY)
def test_each_form_reads_as_the_upright_original(form, rgb, saved_as):
    expected = rgb[..., ::-1] if form in COLOUR else cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)[..., None]
    pixels = read_photo(saved_as(form))
    assert pixels.shape == rgb.shape
    assert np.abs(pixels.astype(int) - expected).mean() < 5
    assert (read_photo(saved_as(form).read_bytes()) == pixels).all()


@pytest.mark.parametrize("form", FORMS)
def test_each_form_enrols_and_matches_as_the_plain_jpeg_does(
    form, saved_as, enrol, gallery, engine, settings, faces
):
    enrol("Other", faces[0][0])
    (result,) = enrol("Astronaut", saved_as(form))
    assert result.status == "enrolled", result.reason

    (face,) = faces_in(read_photo(saved_as("orientation-1.jpg")), engine.detector)
    plain = features_of(face.portrait, engine)
    own = features_of(gallery.portrait(result.pictures[0]), engine)
    assert plain @ own / np.linalg.norm(plain) / np.linalg.norm(own) > (0.9 if form in COLOUR else 0.8)
    assert judge(load_gallery_index(gallery, engine, settings), plain[None]).person == result.person


@pytest.mark.parametrize("form", ["orientation-6.jpg", "alpha.png", "turned.webp", "turned.heic"])
@given(data=strategies.data())
def test_damage_gives_a_picture_or_a_reason(form, saved_as, data):
    content = bytearray(saved_as(form).read_bytes())
    for place in data.draw(strategies.lists(strategies.integers(0, 600), max_size=3)):
        content[place] ^= 0x11
    end = data.draw(strategies.none() | strategies.integers(0, len(content)))
    try:
        assert read_photo(bytes(content[:end])).shape[2] == 3
    except InputError as error:
        assert str(error)


@pytest.mark.parametrize("form", ["JPEG", "PNG", "WEBP"])
def test_an_exif_tag_of_the_wrong_type_leaves_the_photo_upright(form, rgb):
    upright = cv2.resize(rgb, (48, 32), interpolation=cv2.INTER_AREA)
    # Resolution and its unit, software, date, and the pointers to the Exif and GPS tables.
    for tag in (282, 296, 305, 306, 0x8769, 0x8825):
        for kind in range(1, 13):
            for value in ((-1, 0), (1, 1)):
                tags = struct.pack(
                    "<IH" + "HHII" * 2 + "Iii", 8, 2, 274, 3, 1, 6, tag, kind, 1, 38, 0, *value
                )
                photo = io.BytesIO()
                Image.fromarray(np.rot90(upright)).save(photo, form, quality=95, exif=b"Exif\0\0II*\0" + tags)
                assert np.abs(read_photo(photo.getvalue())[..., ::-1].astype(int) - upright).mean() < 6


def test_half_a_photo_is_refused(saved_as):
    with pytest.raises(InputError, match="damaged"):
        read_photo(saved_as("orientation-1.jpg").read_bytes()[:9000])


def png_header(width, height):
    chunks = (b"IHDR" + struct.pack(">IIBBBBB", width, height, 1, 0, 0, 0, 0), b"IDAT")
    framed = (
        struct.pack(">I", len(each) - 4) + each + struct.pack(">I", zlib.crc32(each)) for each in chunks
    )
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


# Its frame is to be cleared afterwards, for which Pillow allocates while it opens the file.
HUGE_GIF = b"GIF89a\1\0\1\0\0\0\0!\xf9\4\x08\0\0\0\0,\0\0\0\0\xff\xff\xff\xff\0\2\0;"


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (png_header(11_000, 11_000), "11000x11000 is over the limit of 120 megapixels: scale it down"),
        (png_header(1, 10**8), "1x100000000 is over the limit of 65535 pixels a side"),
        (png_header(10**8, 1), "100000000x1 is over the limit of 65535 pixels a side"),
        (b"P5 1 100000000 255 ", "1x100000000 is over the limit of 65535 pixels a side"),
        (HUGE_GIF, "the picture is over the limit of 120 megapixels: scale it down"),
    ],
    ids=["square", "tall", "wide", "pgm", "gif"],
)
def test_too_many_pixels_are_refused_under_a_memory_cap(content, reason):
    capped = """
import resource, sys
from visaged.gallery.photos import read_photo
from visaged.processes.quiet import silence_pillow
silence_pillow()
in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (in_use + 100 * 2**20,) * 2)
read_photo(sys.stdin.buffer.read())
"""
    done = subprocess.run([sys.executable, "-c", capped], input=content, capture_output=True)
    assert done.stderr.decode().endswith(f"InputError: {reason}\n")
    assert b"Warning" not in done.stderr
