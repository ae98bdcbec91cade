"""`check`: who is in a still picture."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from visaged.access.entries import concerns
from visaged.cli.options import Json
from visaged.cli.output import print_json, printable, progress_bars, remarks, results
from visaged.errors import InputError

if TYPE_CHECKING:
    from visaged.settings.root import Settings
    from visaged.stills.checker import Checker

Answer = dict[str, Any]  # a `CheckedFace`, or what stands for one in an image that has none

_REASONS = {
    "no_match": "matches no one",
    "unclear": "unclear",
    "no_face": "no face found",
    "empty_gallery": "no one is enrolled yet: see `visaged enroll`",
    "small": "too small to judge",
    "cut_off": "cut off by the picture's edge",
    "turned": "turned too far to judge",
    "blurred": "too blurred to judge",
    "doubtful": "may not be a face",
    "distorted": "too squeezed or turned to judge",
}


def check(
    settings: "Settings",
    images: Annotated[list[str], Argument(metavar="IMAGE...", help="Photos or single frames.")],
    person: Annotated[
        str | None, Option(metavar="NAME", help="Exit with 0 only if every image shows this person, else 1.")
    ] = None,
    method: Annotated[
        str | None,
        Option(
            help="What decides: embedding (the neural engine's default), or 2dpca, which needs no network."
        ),
    ] = None,
    json: Json = False,
) -> None:
    """Say who each face in a still picture is."""
    from visaged.gallery.store import Gallery
    from visaged.stills.checker import Checker

    status = 0
    with Gallery(settings.data_dir) as gallery, progress_bars() as progress:
        if person is not None:
            gallery.named(person)
        checker = Checker(gallery, None, settings, progress)
        checker.prepare(method)
        for done, image in enumerate(images, 1):
            answers = _answers(checker, image, method, person)
            concerns(*(answer["person"]["id"] for answer in answers if answer["person"]))
            for answer in answers:
                if json:
                    print_json({"image": image} | answer)
                else:
                    (remarks if "error" in answer else results).print(printable(f"{image}: {_line(answer)}"))
            if "error" in answers[0]:
                status = 2
            elif person is not None and not any(answer["verified"] for answer in answers):
                status = max(status, 1)
                remarks.print(printable(f"{image}: not verified as {person}"))
            progress("Checking", done, len(images))
    raise Exit(status)


def _answers(checker: "Checker", image: str, method: str | None, person: str | None) -> list[Answer]:
    """At least one: an image that is unreadable, or has no face, still gets a line."""
    from visaged.gallery.photos import read_photo

    blank: Answer = dict.fromkeys(
        ("box", "person", "candidate", "method", "distance", "reason", "2dpca", "live")
    )
    if person is not None:
        blank["verified"] = False
    try:
        pixels = read_photo(Path(image))
    except InputError as error:
        return [blank | {"reason": "unreadable", "error": str(error)}]
    return [dict(face) for face in checker.check(pixels, method, person)] or [blank | {"reason": "no_face"}]


def _line(answer: Answer) -> str:
    named, reason, twodpca = answer["person"], answer["reason"], answer["2dpca"]
    line: str = named["name"] if named else answer.get("error") or _REASONS.get(reason) or reason
    if answer["box"]:
        line += " (face {2}x{3} at x={0}, y={1}".format(*answer["box"])
        if answer["candidate"] and not named:
            line += f"; nearest: {answer['candidate']['name']}"
        if answer["method"] == "embedding" and answer["distance"] is not None:
            line += f"; embedding distance {answer['distance']:.2f}"
        if twodpca["distance"] is not None:
            line += f"; 2D-PCA: {twodpca['candidate']['name'] if twodpca['candidate'] else 'no one'}"
            line += f" at {twodpca['distance']:.0f}, threshold {twodpca['threshold']:.0f}"
        if answer["live"] is not None:
            line += "; live" if answer["live"] else "; not live: it looks like a print or a screen"
        line += ")"
    return line
