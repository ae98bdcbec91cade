"""`enroll`: photos, clips and cameras into the gallery."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

from visaged.cli import people
from visaged.cli.options import Json, with_settings
from visaged.cli.output import print_json, progress_bars, remarks, results
from visaged.errors import SettingsError

if TYPE_CHECKING:
    from visaged.capture.stream import Stream
    from visaged.enrolment.inputs import Source
    from visaged.enrolment.results import Receipt
    from visaged.plugins import Progress
    from visaged.records import Packet
    from visaged.settings.root import Settings

    Opener = Callable[[], AbstractContextManager[Stream]]

commands = Typer()
commands.add_typer(people.commands)

_REMEDIES = {"ambiguous": "; choose one with --face N", "held": "; --force enrols it anyway"}


@commands.command()
@with_settings
def enroll(
    settings: "Settings",
    name: Annotated[
        str | None, Argument(metavar="NAME", help="A new name, or one to add pictures to.")
    ] = None,
    paths: Annotated[list[Path] | None, Argument(metavar="PATH", help="Photos, clips or folders.")] = None,
    tree: Annotated[Path | None, Option(metavar="DIR", help="Take one person from each subfolder.")] = None,
    camera: Annotated[
        str | None, Option(metavar="ID|URL", help="Enrol whoever stands before this camera.")
    ] = None,
    seconds: Annotated[float, Option(min=1, max=120, help="How long to watch the camera.")] = 8,
    face: Annotated[
        int | None, Option(min=1, metavar="N", help="Which of several faces, counted from the left.")
    ] = None,
    force: Annotated[bool, Option("--force", help="Also enrol what would be held back.")] = False,
    json: Json = False,
) -> None:
    """Enrol a person from photos, clips, folders or a camera."""
    one_person = name is not None and (paths or camera) and not tree
    whole_tree = tree and name is None and not (camera or face)
    if not (one_person or whole_tree):
        raise SettingsError("give a NAME with PATH... or --camera, or else --tree DIR alone")
    if name and Path(name).suffix and os.path.isfile(name):  # noqa: PTH113 - a name can be too long for Path
        raise SettingsError(f"{name} is a file. The person's name comes first: visaged enroll NAME PATH...")

    from visaged.engine import load_engine
    from visaged.enrolment.enrolment import Enrolment
    from visaged.enrolment.inputs import Source, people_in, sources_in, strays_in
    from visaged.gallery.names import tidy_name
    from visaged.gallery.store import Gallery
    from visaged.stills.twodpca_index import prepare

    batches = people_in(tree) if tree else [(tidy_name(name or ""), sources_in(paths or []))]
    for stray in strays_in(tree) if tree else ():
        remarks.print(people.printable(f"{stray.label}: ignored: it is in no person's folder"))
    if camera:
        batches[0][1].append(Source("camera", partial(_watch, _opener(settings, camera), seconds)))
    with Gallery(settings.data_dir) as gallery, progress_bars() as progress:
        engine = load_engine(settings, progress)
        enrolment = Enrolment(gallery, engine, settings, progress)
        statuses: Counter[str] = Counter()
        complete = True
        for (name, sources), receipts in zip(
            batches, enrolment.enrol_each(batches, face, force), strict=True
        ):
            statuses.update(receipt.status for receipt in receipts)
            complete &= _report(name, sources, receipts, json)
        prepare(gallery, engine.detector, progress)  # so that the next `check` does not wait for it
    if statuses.total() > 1:
        remarks.print(f"{statuses.total()} files: " + ", ".join(f"{n} {s}" for s, n in statuses.items()))
    raise Exit(0 if complete else 1)


def _opener(settings: "Settings", camera: str) -> "Opener":
    from pydantic import SecretStr

    from visaged.capture.stream import open_stream
    from visaged.configuration import ConfiguredCamera
    from visaged.settings.camera import CameraSettings

    configured = {each.id: each for each in settings.cameras}
    if camera in configured:
        return partial(open_stream, configured[camera])
    if re.fullmatch(r"[\w-]+", camera):
        known = ", ".join(configured) or "none"
        raise SettingsError(f"no camera has the id {camera!r} (the settings have {known}): give an id or URL")
    given = CameraSettings(id="source", url=SecretStr(camera))
    return partial(open_stream, ConfiguredCamera.of(given, settings.data_dir))


def _watch(opener: "Opener", seconds: float, progress: "Progress") -> "Iterator[Packet]":
    with opener() as stream:
        remarks.print(f"Watching for {seconds:g} s: face the camera, and turn your head a little.")
        for packet in stream.packets():
            progress("Watching", int(10 * min(packet.time, seconds)), int(10 * seconds))
            if packet.time >= seconds:
                return
            yield packet


def _report(name: str, sources: "list[Source]", receipts: "list[Receipt]", json: bool) -> bool:
    """Prints a line for each file. Returns whether all went well: a folder may hold some bad pictures."""
    for receipt in receipts:
        if json:
            print_json(receipt.as_record())
        if receipt.is_refusal or not json:
            (remarks if receipt.is_refusal else results).print(people.printable(_line(receipt)))
    if not any(receipt.status in ("enrolled", "unchanged") for receipt in receipts):
        remarks.print(people.printable(f"Nothing was enrolled for {name}."))
        return False
    return all(
        source.in_folder or not each.is_refusal for source, each in zip(sources, receipts, strict=True)
    )


def _line(receipt: "Receipt") -> str:
    if receipt.status == "enrolled" and receipt.person:
        line = f"enrolled {people.counted(len(receipt.pictures), 'picture')} of {receipt.person.name}"
        if receipt.face:
            line += f", from face {receipt.face} of {len(receipt.faces)}: {receipt.reason}"
    else:
        line = f"{'held back' if receipt.status == 'held' else receipt.status}: {receipt.reason}"
        line += _REMEDIES.get(receipt.status, "")
    if receipt.is_refusal:
        for each in receipt.faces:
            x, y, width, height = each.box
            line += f"\n  face {each.face}: {width}x{height} pixels at x={x}, y={y}"
            line += " (this one)" if each.face == receipt.face else ""
    return f"{receipt.file}: {line}"
