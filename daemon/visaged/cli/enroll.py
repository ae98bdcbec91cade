"""`enroll`: photos, clips and cameras into the gallery."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from visaged.access.entries import concerns
from visaged.cli.options import Json
from visaged.cli.output import counted, print_json, printable, progress_bars, remarks, results
from visaged.errors import SettingsError
from visaged.gallery.names import tidy_name

if TYPE_CHECKING:
    from visaged.enrolment.inputs import EnrolmentInput
    from visaged.enrolment.results import EnrolmentResult
    from visaged.plugins import Progress
    from visaged.records import Packet
    from visaged.settings.camera import CameraSettings
    from visaged.settings.root import Settings


_REMEDIES = {"ambiguous": "; choose one with --face N", "held": "; --force enrols it anyway"}


def enroll(
    settings: "Settings",
    name: Annotated[
        str | None, Argument(metavar="NAME", help="A new name, or the name, external id or id to add to.")
    ] = None,
    paths: Annotated[list[Path] | None, Argument(metavar="PATH", help="Photos, clips or folders.")] = None,
    tree: Annotated[Path | None, Option(metavar="DIR", help="Take one person from each subfolder.")] = None,
    csv: Annotated[
        Path | None, Option(metavar="FILE", help="Take one person from each row of a sheet.")
    ] = None,
    photos: Annotated[Path | None, Option(metavar="DIR", help="The folder of the sheet's photos.")] = None,
    date_order: Annotated[
        str | None, Option(metavar="dmy|mdy", help="How the sheet's 01/02/2031 is meant.")
    ] = None,
    encoding: Annotated[str | None, Option(help="The sheet's, if it is not Unicode or Windows-1252.")] = None,
    external_id: Annotated[
        str | None, Option(metavar="ID", help="Their id in another system. It tells namesakes apart.")
    ] = None,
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
    """Enrol a person from photos, clips, folders or a camera, or many from a sheet."""
    if csv or photos or date_order or encoding:
        if not (csv and photos) or name is not None or tree or camera or face or external_id:
            raise SettingsError("give --csv FILE and --photos DIR together, and no NAME, --tree or --camera")
        from visaged.cli.enroll_sheet import enroll_sheet

        raise Exit(0 if enroll_sheet(settings, csv, photos, date_order, encoding, force, json) else 1)
    one_person = name is not None and (paths or camera) and not tree
    whole_tree = tree and name is None and not (camera or face or external_id)
    if not (one_person or whole_tree):
        raise SettingsError(
            "give a NAME with PATH... or --camera, or else --tree DIR alone, or --csv and --photos"
        )
    if name and Path(name).suffix and os.path.isfile(name):  # noqa: PTH113 - a name can be too long for Path
        raise SettingsError(f"{name} is a file. The person's name comes first: visaged enroll NAME PATH...")

    from visaged.engine import load_engine
    from visaged.enrolment.enrolment import Enrolment
    from visaged.enrolment.inputs import CameraInput, files_in, people_in, strays_in
    from visaged.gallery.store import Gallery
    from visaged.stills.twodpca_index import prepare

    inputs: list[EnrolmentInput] = [*files_in(paths or [])]
    batches: Sequence[tuple[str, Sequence[EnrolmentInput]]] = (
        people_in(tree) if tree else [(tidy_name(name or ""), inputs)]
    )
    for stray in strays_in(tree) if tree else ():
        remarks.print(printable(f"{stray.label}: ignored: it is in no person's folder"))
    if camera:
        inputs.append(CameraInput("camera", partial(_watch, _camera_named(settings, camera), seconds)))
    with Gallery(settings.data_dir) as gallery, progress_bars() as progress:
        who = [(gallery.identity(each, external_id), own) for each, own in batches]
        engine = load_engine(settings, progress, optional=())
        enrolment = Enrolment(gallery, engine, settings, progress)
        statuses: Counter[str] = Counter()
        complete = True
        for batch, outcomes in zip(batches, enrolment.enrol_each(who, face, force), strict=True):
            statuses.update(result.status for result in outcomes)
            complete &= _report(*batch, outcomes, json)
        prepare(gallery, engine.detector, progress)  # so that the next `check` does not wait for it
    if statuses.total() > 1:
        remarks.print(f"{statuses.total()} files: " + ", ".join(f"{n} {s}" for s, n in statuses.items()))
    raise Exit(0 if complete else 1)


def _camera_named(settings: "Settings", camera: str) -> "CameraSettings":
    from pydantic import SecretStr

    from visaged.configuration import ConfiguredCamera
    from visaged.settings.camera import CameraSettings

    configured = {each.id: each for each in settings.cameras}
    if camera in configured:
        return configured[camera]
    if re.fullmatch(r"[\w-]+", camera):
        known = ", ".join(configured) or "none"
        raise SettingsError(f"no camera has the id {camera!r} (the settings have {known}): give an id or URL")
    given = CameraSettings(id="source", url=SecretStr(camera))
    return ConfiguredCamera.of(given, settings.data_dir)


def _watch(camera: "CameraSettings", seconds: float, progress: "Progress") -> "Iterator[Packet]":
    from visaged.capture.stream import open_stream

    with open_stream(camera) as stream:
        remarks.print(f"Watching for {seconds:g} s: face the camera, and turn your head a little.")
        for packet in stream.packets():
            progress("Watching", int(10 * min(packet.time, seconds)), int(10 * seconds))
            if packet.time >= seconds:
                return
            yield packet


def _report(
    name: str, inputs: "Sequence[EnrolmentInput]", outcomes: "list[EnrolmentResult]", json: bool
) -> bool:
    """Prints a line for each file. Returns whether all went well: a folder may hold some bad pictures."""
    from visaged.enrolment.many_people import MANY_PEOPLE

    concerns(*(each.person.id for each in outcomes if each.person and not each.is_refusal))
    for result in outcomes:
        if json:
            print_json(result.as_record())
        if result.reason != MANY_PEOPLE and (result.is_refusal or not json):
            (remarks if result.is_refusal else results).print(printable(_line(result)))
    if any(result.reason == MANY_PEOPLE for result in outcomes):
        advice = "Use --tree DIR for a subfolder a person, or --csv FILE --photos DIR for a photo a person"
        remarks.print(printable(f"Nothing was enrolled for {name}: {MANY_PEOPLE}. {advice}."))
        return False
    if not any(result.status in ("enrolled", "unchanged") for result in outcomes):
        remarks.print(printable(f"Nothing was enrolled for {name}."))
        return False
    return all(given.in_folder or not each.is_refusal for given, each in zip(inputs, outcomes, strict=True))


def _line(result: "EnrolmentResult") -> str:
    if result.status == "enrolled" and result.person:
        line = f"enrolled {counted(len(result.pictures), 'picture')} of {result.person.name}"
        if result.face:
            line += f", from face {result.face} of {len(result.faces)}: {result.reason}"
    else:
        line = f"{'held back' if result.status == 'held' else result.status}: {result.reason}"
        line += _REMEDIES.get(result.status, "")
    if result.is_refusal:
        for each in result.faces:
            x, y, width, height = each.box
            line += f"\n  face {each.face}: {width}x{height} pixels at x={x}, y={y}"
            line += " (this one)" if each.face == result.face else ""
    return f"{result.file}: {line}"
