"""A gallery as one ZIP file: a manifest, and each portrait as a PNG. docs/gallery.md gives the format."""

import os
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, Field, ValidationError

from visaged.errors import InputError
from visaged.events import Person
from visaged.gallery.entries import NewPicture
from visaged.gallery.names import tidy_name
from visaged.gallery.parallel import on_all_cores
from visaged.gallery.photos import read_photo
from visaged.gallery.store import Gallery
from visaged.plugins import Progress, no_progress
from visaged.records import PORTRAIT_SIDE

VERSION = 1
_MANIFEST = "gallery.json"
_MAX_MANIFEST_BYTES = 256 * 2**20
_MAX_PORTRAIT_BYTES = 256 * 2**10  # three times a portrait with no compression at all

_Text = Annotated[str, Field(max_length=255)]


class _Picture(BaseModel):
    file: _Text
    detector: _Text
    source: _Text = ""
    source_digest: _Text = ""
    impostor: bool = False


class _Person(BaseModel):
    name: Annotated[str, AfterValidator(tidy_name)]
    pictures: list[_Picture]


class _Header(BaseModel):
    format: Literal["visaged-gallery"]
    version: int


class _Manifest(_Header):
    people: list[_Person]


def export_gallery(gallery: Gallery, path: Path, progress: Progress = no_progress) -> int:
    """Returns how many people it wrote. The file appears whole or not at all, and is private."""
    if path.exists() and not _is_export(path):
        raise InputError(f"{path} exists and is not an earlier export: choose another name")
    if not path.parent.is_dir():
        raise InputError(f"{path.parent} is not a folder")
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".export-") as folder:
        draft = Path(folder, path.name)
        draft.touch(0o600)
        with draft.open("wb") as file:
            with zipfile.ZipFile(file, "w") as archive, gallery.snapshot():
                people = list(_written(gallery, archive, progress))
                manifest = _Manifest(format="visaged-gallery", version=VERSION, people=people)
                archive.writestr(_MANIFEST, manifest.model_dump_json(), zipfile.ZIP_DEFLATED)
            file.flush()
            os.fsync(file)
        draft.replace(path)
    return len(people)


def import_gallery(
    gallery: Gallery, path: Path, progress: Progress = no_progress
) -> Iterator[tuple[Person, int]]:
    """Merges by name, and yields each person with how many pictures were new. A bad archive adds no one."""
    with _reading(path), zipfile.ZipFile(path) as archive:
        people = _manifest(archive).people
        files = [picture.file for person in people for picture in person.pictures]
        if len(set(files)) < len(files):
            raise InputError("it lists a portrait twice")
        if bare := [each.name for each in people if all(picture.impostor for picture in each.pictures)]:
            raise InputError(f"it has no picture of {bare[0]}")
        pngs = ((file, _member(archive, file, _MAX_PORTRAIT_BYTES)) for file in files)
        for done, _ in enumerate(on_all_cores(lambda pair: _check_portrait(*pair), pngs), 1):
            progress("Checking", done, len(files))
        for done, entry in enumerate(people, 1):
            pictures = [
                NewPicture(
                    _member(archive, each.file, _MAX_PORTRAIT_BYTES), **each.model_dump(exclude={"file"})
                )
                for each in entry.pictures
            ]
            person, ids = gallery.add(entry.name, pictures)
            progress("Importing", done, len(people))
            yield person, len(ids) - ids.count(None)


def _is_export(path: Path) -> bool:
    return zipfile.is_zipfile(path) and zipfile.Path(path, _MANIFEST).exists()


def _written(gallery: Gallery, archive: zipfile.ZipFile, progress: Progress) -> Iterator[_Person]:
    people = gallery.people()
    for done, person in enumerate(people, 1):
        pictures = []
        for stored in gallery.pictures(person):
            pictures.append(_Picture(file=f"portraits/{stored.id}.png", **stored._asdict()))
            archive.writestr(pictures[-1].file, gallery.png(stored.id))
        progress("Exporting", done, len(people))
        yield _Person(name=person.name, pictures=pictures)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, (_MANIFEST, *fault["loc"])))
        raise InputError(f"{path} cannot be imported: {where}: {fault['msg']}") from None
    except (InputError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise InputError(f"{path} cannot be imported: {error}") from None


def _manifest(archive: zipfile.ZipFile) -> _Manifest:
    text = _member(archive, _MANIFEST, _MAX_MANIFEST_BYTES)
    if (version := _Header.model_validate_json(text).version) > VERSION:
        raise InputError(f"a newer visaged wrote it (format {version}; this one reads {VERSION})")
    return _Manifest.model_validate_json(text)


def _member(archive: zipfile.ZipFile, name: str, limit: int) -> bytes:
    """Members are only ever read into memory, so their names cannot lead outside the archive."""
    try:
        member = archive.getinfo(name)
    except KeyError:
        raise InputError(f"it holds no {name!r}") from None
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError(f"{name!r} is packed by a method other than deflate")
    if member.file_size > limit:
        raise InputError(f"{name!r} is over the limit of {limit} bytes")
    with archive.open(member) as file:
        return file.read(limit)


def _check_portrait(name: str, png: bytes) -> None:
    header = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + 2 * PORTRAIT_SIDE.to_bytes(4)
    if not png.startswith(header):
        raise InputError(f"{name!r} is not a PNG of {PORTRAIT_SIDE}x{PORTRAIT_SIDE} pixels")
    try:
        read_photo(png)
    except InputError as error:
        raise InputError(f"{name!r}: {error}") from None
