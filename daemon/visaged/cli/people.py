"""`people`, and the other commands that list or change who is enrolled."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from visaged.access.entries import concerns
from visaged.cli.options import Json
from visaged.cli.output import counted, print_json, print_result, printable, progress_bars, remarks, results
from visaged.errors import InputError, NotFoundError
from visaged.events import Person
from visaged.gallery.store import Gallery

if TYPE_CHECKING:
    from visaged.settings.root import Settings


Name = Annotated[str, Argument(help="An enrolled person: their name, external id or id.")]
_PICTURE_KEYS = ("id", "source", "added", "impostor", "learned", "visit", "camera")


def people(
    settings: "Settings",
    search: Annotated[str, Argument(help="List only those whose name or external id has these words.")] = "",
    group: Annotated[str | None, Option(help="List only those in this group.")] = None,
    ended: Annotated[
        bool, Option("--ended", help="List only those past their end date, to be erased.")
    ] = False,
    json: Json = False,
) -> None:
    """List who is enrolled."""
    with Gallery(settings.data_dir) as gallery:
        listings = gallery.listings(printable(search), group=group, ended=ended)
        due = gallery.count(ended=True)
    for each in listings:
        if json:
            print_json({**each.person.as_record(), "pictures": each.pictures, "added": each.added})
        else:  # Rich would take a second over 10,000 lines
            print(f"{_day(each.added)}  {counted(each.pictures, 'picture'):>12}  {described(each.person)}")
    if not listings:
        nobody = f"No one is enrolled in {settings.data_dir}: visaged enroll NAME PHOTO"
        remarks.print("No one matches that." if search or group or ended else nobody)
    if due and not json:
        how = "`visaged forget NAME` erases one" if ended else "`visaged people --ended` lists them"
        remarks.print(f"Past their end date, and due for erasure: {due}. {how}.", style="yellow")


def described(person: Person) -> str:
    parts = [person.label, ", ".join(person.groups) and f"[{', '.join(person.groups)}]"]
    if person.end_date:
        parts.append(f"{'ended' if person.has_ended() else 'until'} {person.end_date}")
    return "  ".join(filter(None, parts))


def pictures(
    settings: "Settings",
    name: Name,
    save: Annotated[Path | None, Option(metavar="DIR", help="Also write each there, as ID.png.")] = None,
    json: Json = False,
) -> None:
    """List a person's pictures."""
    with Gallery(settings.data_dir) as gallery:
        for each in gallery.pictures(gallery.named(name)):
            if save:
                save.mkdir(mode=0o700, parents=True, exist_ok=True)
                (save / f"{each.id}.png").write_bytes(gallery.png(each.id))
            if json:
                print_json({key: getattr(each, key) for key in _PICTURE_KEYS})
            else:
                note = " (not them)" if each.impostor else ""
                if each.learned:
                    note = f" (learned at {each.camera})" if each.camera else " (learned)"
                results.print(printable(f"{each.id:>6}  {_day(each.added)}  {each.source}{note}"))


def remove_picture(
    settings: "Settings",
    name: Name,
    picture: Annotated[int, Argument(help="Its id, from `visaged pictures NAME`.")],
    json: Json = False,
) -> None:
    """Erase one of a person's pictures."""
    with Gallery(settings.data_dir) as gallery:
        person = gallery.named(name)
        if picture not in [each.id for each in gallery.pictures(person)]:
            raise NotFoundError(f"{person.name} has no picture {picture}: `visaged pictures` lists them")
        unlearned = gallery.remove_picture(picture)
    also = f", and {counted(unlearned, 'learned picture')} that it vouched for" if unlearned else ""
    record = {**person.as_field(), "picture": picture, "unlearned": unlearned}
    print_result(json, record, f"Removed picture {picture} of {person.name}{also}.")


def remove_learned(
    settings: "Settings",
    name: Annotated[str | None, Argument(help="An enrolled person.")] = None,
    everyone: Annotated[bool, Option("--everyone", help="In place of a name.")] = False,
    json: Json = False,
) -> None:
    """Erase the pictures that were learned from a person's visits. The enrolled ones stay."""
    if everyone == (name is not None):
        raise InputError("give either a name or --everyone")
    with Gallery(settings.data_dir) as gallery:
        learned = gallery.learned(None if name is None else gallery.named(name))
        gallery.discard([each.id for each in learned])
    concerns(*(each.person for each in learned))
    print_result(json, {"unlearned": len(learned)}, f"Removed {counted(len(learned), 'learned picture')}.")


def rename(settings: "Settings", name: Name, new_name: str, json: Json = False) -> None:
    """Change a person's name. Their id stays."""
    from visaged.supervisor.editing import edit

    with Gallery(settings.data_dir) as gallery:
        before = gallery.named(name)
    after = edit(settings.data_dir, before, name=new_name)
    print_result(json, {**after.as_field()}, f"Renamed {before.name} to {after.name}.")


def forget(settings: "Settings", name: Name, json: Json = False) -> None:
    """Erase a person: their name, in past events too, their pictures and features, and visits' faces."""
    from visaged.supervisor import forgetting

    with Gallery(settings.data_dir) as gallery:
        gallery.scrub()  # finishes an erasure that was cut short
        person = gallery.named(name)
    forgetting.forget(settings, person)
    print_result(json, {"id": person.id}, f"Forgot {person.name}.")


def export(
    settings: "Settings", file: Annotated[Path, Argument(help="The ZIP file to write.")], json: Json = False
) -> None:
    """Write the gallery to one file, for a backup or another machine."""
    from visaged.gallery.archive import export_gallery

    with Gallery(settings.data_dir) as gallery, progress_bars() as progress:
        count = export_gallery(gallery, file, progress)
        concerns(*(each.id for each in gallery.people()))
    print_result(json, {"file": str(file), "people": count}, f"Wrote {counted(count, 'name')} to {file}.")


def import_(
    settings: "Settings",
    file: Annotated[Path, Argument(help="What `export` wrote.")],
    restore_forgotten: Annotated[
        bool, Option("--restore-forgotten", help="Also add those who were forgotten here.")
    ] = False,
    json: Json = False,
) -> None:
    """Add an exported gallery to this one, merging people by their portraits, external id or name."""
    from visaged.gallery.archive import import_gallery
    from visaged.supervisor.editing import update_journal

    with Gallery(settings.data_dir) as gallery, progress_bars() as progress:
        before = {person.id: person for person in gallery.people()}
        for name, person, added in import_gallery(gallery, file, progress, restore_forgotten):
            if person is None:
                sentence = f"{name}: left out, having been forgotten here (--restore-forgotten adds them)"
                print_result(json, {"id": None, "name": name, "pictures": 0, "forgotten": True}, sentence)
            else:
                concerns(person.id)
                if before.get(person.id, person) != person:
                    update_journal(settings.data_dir, person)
                called = "" if person.name == name else f" ({name} in the archive)"
                sentence = f"{person.name}{called}: added {counted(added, 'picture')}"
                print_result(json, {**person.as_field(), "pictures": added}, sentence)


def _day(time: float) -> str:
    return datetime.fromtimestamp(time).date().isoformat()
