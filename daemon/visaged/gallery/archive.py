"""A gallery as one ZIP file: a manifest, and each portrait as a PNG. docs/gallery.md gives the format."""

import hashlib
import io
import struct
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import date
from itertools import starmap
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from pydantic import AfterValidator, BaseModel, FailFast, Field, ValidationError

from visaged.errors import InputError
from visaged.events import Person
from visaged.files import atomic_write
from visaged.gallery.identities import ArchivedPortrait, Identities, Identity, portrait_file
from visaged.gallery.names import (
    ERASED_SOURCE,
    MAX_GROUPS,
    mentions,
    mentions_id,
    tidy_external_id,
    tidy_groups,
    tidy_name,
)
from visaged.gallery.photos import read_photo
from visaged.gallery.records import NewPerson, NewPicture
from visaged.gallery.store import Gallery
from visaged.parallel import on_all_cores, read_ahead
from visaged.plugins import Progress, no_progress
from visaged.records import PORTRAIT_SIDE
from visaged.storage import require_writable

VERSION = 2
_MANIFEST = "gallery.json"
# A small file can unpack to gigabytes, so each of these is checked before what it bounds is parsed.
_MAX_PORTRAITS = 200_000
_MAX_DIRECTORY_BYTES = 80 * _MAX_PORTRAITS
_MAX_MANIFEST_BYTES = 64 * 2**20
_MAX_VALUES_A_FILE = 16 + MAX_GROUPS  # in the manifest, for each file in the archive
_MAX_VALUES = 12 * _MAX_PORTRAITS
_MAX_PERSON_BYTES = 512 * 2**20  # since a person's portraits are added at once
_MAX_PACKING_RATIO = 10  # beyond the first 64 MB; a PNG is packed already
_MAX_PORTRAIT_BYTES = 256 * 2**10  # three times a portrait with no compression at all
_CHECKED_AT_ONCE = 25  # portraits; handing each to a thread would add a fifth to its time
_ADDED_AT_ONCE = 300  # pictures; each transaction waits for the disk, and keeps other writers waiting
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, struct.error, EOFError, RuntimeError, ValueError)

_Text = Annotated[str, Field(max_length=255)]
_UNLESS_EMPTY = Field(exclude_if=lambda value: not value)


class Imported(NamedTuple):
    name: str  # in the archive
    person: Person | None  # None if they were left out, having been forgotten here
    added: int  # how many pictures were new


class _Picture(BaseModel):
    file: _Text
    detector: _Text
    source: _Text = ""
    source_digest: _Text = ""
    impostor: bool = False


class _Person(BaseModel):
    name: Annotated[str, Field(max_length=10_000), AfterValidator(tidy_name)]
    external_id: Annotated[_Text | None, AfterValidator(tidy_external_id), _UNLESS_EMPTY] = None
    groups: Annotated[tuple[_Text, ...], FailFast(), AfterValidator(tidy_groups), _UNLESS_EMPTY] = ()
    end_date: Annotated[date | None, _UNLESS_EMPTY] = None
    pictures: Annotated[list[_Picture], FailFast()]

    @property
    def record(self) -> NewPerson:
        return NewPerson(self.name, self.external_id, self.groups, self.end_date)


class _Unpacked(NamedTuple):
    entry: _Person
    identity: Identity
    pictures: list[NewPicture] | None  # None if they are left out


class _Header(BaseModel):
    format: Literal["visaged-gallery"]
    version: int


class _Manifest(_Header):
    people: Annotated[list[_Person], FailFast()]


class _BoundedFile(io.BufferedReader):
    """`ZipFile` reads the directory in one call, and makes an object of each entry. It has no limit."""

    limit = _MAX_DIRECTORY_BYTES

    def read(self, size: int | None = -1, /) -> bytes:
        if size and size > self.limit:
            raise InputError(f"it holds more than {_MAX_PORTRAITS:,} files")
        return super().read(size)


def export_gallery(gallery: Gallery, path: Path, progress: Progress = no_progress) -> int:
    """Returns how many people it wrote. The file appears whole or not at all, and is private."""
    if path.exists() and not _is_export(path):
        raise InputError(f"{path} exists and is not an earlier export: choose another name")
    if not path.parent.is_dir():
        raise InputError(f"{path.parent} is not a folder")
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        people = list(_written(gallery, archive, progress))
        # A reader of format 1 would join namesakes and drop end dates, so it must refuse any that has them.
        version = 1 if all(each.record == NewPerson(each.name) for each in people) else VERSION
        manifest = _Manifest(format="visaged-gallery", version=version, people=people)
        archive.writestr(_MANIFEST, manifest.model_dump_json(), zipfile.ZIP_DEFLATED)
    return len(people)


def import_gallery(
    gallery: Gallery, path: Path, progress: Progress = no_progress, restore_forgotten: bool = False
) -> Iterator[Imported]:
    """Merges each person with their match in this gallery, if any. A bad archive adds no one."""
    require_writable(gallery.path)
    with _opened(path) as archive:
        people = _manifest(archive).people
        portraits = _checked(archive, people, path.stat().st_size, progress)
        identities = Identities(gallery, portraits.values(), [entry.name for entry in people])
        found = [
            identities.of(
                entry.name,
                entry.external_id,
                [portraits[each.file] for each in entry.pictures if not each.impostor],
            )
            for entry in people
        ]
        left_out = [entry for entry, each in zip(people, found, strict=True) if each.forgotten]
        names = [entry.name for entry in left_out]
        external_ids = [entry.external_id for entry in left_out if entry.external_id]

        def without_forgotten(entry: _Person) -> Iterator[_Picture]:
            for each in entry.pictures:
                if mentions(each.source, names, entry.name) or mentions_id(each.source, external_ids):
                    each.source = ERASED_SOURCE
                if not (each.impostor and identities.shows_forgotten(portraits[each.file])):
                    yield each

        def unpacked(entry: _Person, identity: Identity) -> _Unpacked:
            if identity.forgotten and not restore_forgotten:
                return _Unpacked(entry, identity, None)
            pictures = [
                NewPicture(
                    _member(archive, each.file, _MAX_PORTRAIT_BYTES), **each.model_dump(exclude={"file"})
                )
                for each in (entry.pictures if restore_forgotten else without_forgotten(entry))
            ]
            return _Unpacked(entry, identity, pictures)

        done = 0
        for batch in read_ahead(_batches(map(unpacked, people, found))):
            with gallery.write_transaction():
                imported = [_add(gallery, *each) for each in batch]
            done += len(batch)
            progress("Importing", done, len(people))
            yield from imported


def _batches(people: Iterable[_Unpacked]) -> Iterator[list[_Unpacked]]:
    batch, pictures = [], 0
    for each in people:
        batch.append(each)
        pictures += len(each.entry.pictures)
        if pictures >= _ADDED_AT_ONCE:
            yield batch
            batch, pictures = [], 0
    if batch:
        yield batch


def _add(gallery: Gallery, entry: _Person, identity: Identity, pictures: list[NewPicture] | None) -> Imported:
    if pictures is None:
        return Imported(entry.name, None, 0)
    person, ids = gallery.add(identity.person or entry.record, pictures)
    if entry.external_id and not (person.external_id or gallery.find(entry.record)):
        groups, end_date = person.groups or entry.groups, person.end_date or entry.end_date
        person = gallery.edit(person, external_id=entry.external_id, groups=groups, end_date=end_date)
    return Imported(entry.name, person, len(ids) - ids.count(None))


def _checked(
    archive: zipfile.ZipFile, people: list[_Person], size: int, progress: Progress
) -> dict[str, ArchivedPortrait]:
    """Validates the portraits, and returns them by file. Sizes are checked before anything is unpacked."""
    files = [picture.file for person in people for picture in person.pictures]
    if len(set(files)) < len(files):
        raise InputError("it lists a portrait twice")
    unpacked = 0
    for person in people:
        if all(picture.impostor for picture in person.pictures):
            raise InputError(f"it has no picture of {person.name}")
        own = sum(_entry(archive, each.file, _MAX_PORTRAIT_BYTES).file_size for each in person.pictures)
        if own > _MAX_PERSON_BYTES:
            raise InputError(f"the pictures of {person.name} are over the limit of {_MAX_PERSON_BYTES} bytes")
        unpacked += own
    if unpacked > _MAX_MANIFEST_BYTES + _MAX_PACKING_RATIO * size:
        raise InputError(f"it unpacks to over {_MAX_PACKING_RATIO} times its size, which portraits do not")
    portraits: dict[str, ArchivedPortrait] = {}
    jobs = (
        [
            (file, _member(archive, file, _MAX_PORTRAIT_BYTES))
            for file in files[start : start + _CHECKED_AT_ONCE]
        ]
        for start in range(0, len(files), _CHECKED_AT_ONCE)
    )
    for checked in on_all_cores(lambda pngs: list(starmap(_check_portrait, pngs)), jobs):
        portraits |= {each.file: each for each in checked}
        progress("Checking", len(portraits), len(files))
    return portraits


def _is_export(path: Path) -> bool:
    with suppress(InputError, OSError), _opened(path) as archive:
        return _MANIFEST in archive.namelist()
    return False


def _written(gallery: Gallery, archive: zipfile.ZipFile, progress: Progress) -> Iterator[_Person]:
    """Reads one person at a time, since nothing can be erased for good while a read is under way."""
    people = gallery.people()
    for done, person in enumerate(people, 1):
        with gallery.read_transaction():
            # Format 1 cannot mark a picture as learned, so a reader would take it for an enrolled one.
            pngs = {each: gallery.png(each.id) for each in gallery.pictures(person) if not each.learned}
        pictures = [_Picture(file=portrait_file(stored.id), **stored._asdict()) for stored in pngs]
        for picture, png in zip(pictures, pngs.values(), strict=True):
            archive.writestr(picture.file, png)
        progress("Exporting", done, len(people))
        if pictures:  # or else they were forgotten meanwhile
            yield _Person(**vars(person), pictures=pictures)


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    """Any damage that is met inside the block becomes an `InputError` that names the file."""
    try:
        with _BoundedFile(io.FileIO(path)) as file, zipfile.ZipFile(file) as archive:
            file.limit = _MAX_MANIFEST_BYTES
            yield archive
    except ValidationError as error:
        fault = error.errors(include_input=False)[0]
        where = ".".join(map(str, (_MANIFEST, *fault["loc"])))
        raise InputError(f"{path} cannot be imported: {where}: {fault['msg']}") from None
    except (InputError, *_ZIP_ERRORS) as error:
        raise InputError(f"{path} cannot be imported: {error}") from None


def _manifest(archive: zipfile.ZipFile) -> _Manifest:
    text = _member(archive, _MANIFEST, _MAX_MANIFEST_BYTES)
    # Each value follows one of these characters, and takes far more memory than text once it is parsed.
    values = sum(map(text.count, (b",", b"[", b"{")))
    if values > min(_MAX_VALUES, 10_000 + _MAX_VALUES_A_FILE * len(archive.infolist())):
        raise InputError(f"{_MANIFEST} lists far more than the archive holds")
    if (version := _Header.model_validate_json(text).version) > VERSION:
        raise InputError(f"a newer visaged wrote it (format {version}; this one reads {VERSION})")
    return _Manifest.model_validate_json(text)


def _member(archive: zipfile.ZipFile, name: str, limit: int) -> bytes:
    """Members are only ever read into memory, so their names cannot lead outside the archive."""
    with archive.open(_entry(archive, name, limit)) as file:
        return file.read(limit)


def _entry(archive: zipfile.ZipFile, name: str, limit: int) -> zipfile.ZipInfo:
    try:
        member = archive.getinfo(name)
    except KeyError:
        raise InputError(f"it holds no {name!r}") from None
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError(f"{name!r} is packed by a method other than deflate")
    if member.file_size > limit:
        raise InputError(f"{name!r} is over the limit of {limit} bytes")
    return member


def _check_portrait(name: str, png: bytes) -> ArchivedPortrait:
    header = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + 2 * PORTRAIT_SIDE.to_bytes(4)
    if not png.startswith(header):
        raise InputError(f"{name!r} is not a PNG of {PORTRAIT_SIDE}x{PORTRAIT_SIDE} pixels")
    try:
        read_photo(png)
    except InputError as error:
        raise InputError(f"{name!r}: {error}") from None
    return ArchivedPortrait(name, hashlib.sha256(png).hexdigest())
