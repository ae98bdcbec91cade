"""What is timed, and on which input."""

import shutil
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from benchmarks.commands.data_dir import MOST_ORIGINALS, REGULAR, Size, first_of, working_copy
from benchmarks.commands.stopwatch import Stopwatch, apart
from visaged.gallery.store import Gallery
from visaged.journal.store import Journal

SMALL, LARGE = Size(10, 1000), Size(10_000, 1_000_000)
TARGETS = {"history --csv": 6, "import": 10, "check --method 2dpca": 30}  # seconds, at the large size
# Those that need a daemon.
SERVED = (
    *("GET /api/visits/ID/scene", "GET /api/visits/ID/clip", "GET /evidence", "GET /api/people"),
    *("GET /api/audit", "events --json", "GET /api/setup", "POST /api/setup/cameras"),
)


class Site:
    """The cases on one data directory, which is made when the first of them needs it."""

    def __init__(self, watch: Stopwatch, shared: Path, scratch: Path, size: Size, kept: Path | None) -> None:
        self._watch, self._shared, self._scratch, self._size = watch, shared, scratch, size
        self._data_dir = cache(partial(working_copy, watch, shared, scratch, size, kept))
        self._people, self._events = f"{size.people:,} people", f"{size.events:,} events"
        self._clip = min(shared.glob("data/webcam/*/*"))
        self._targets = TARGETS if size == LARGE else {}

    def time_all(self) -> None:
        for cases in (self._listings, self._pictures, self._archive, self._served, self._changes):
            cases()

    def _time(self, command: str, size: str, *arguments: object | Callable[[], object]) -> None:
        """An argument may be a function, which is called only if the case is wanted."""
        if self._watch.wants(command):
            given = [each() if callable(each) else each for each in arguments]
            self._watch.time(command, size, self._data_dir(), *given, target=self._targets.get(command))

    def _listings(self) -> None:
        for command in ("people", "people --json", "people --ended"):
            self._time(command, self._people)
        self._time("people", f"a search of {self._people}", "subject 3")
        self._time("people --group", self._people, "Team 3")
        self._time("pictures", self._people, REGULAR)
        tenth = self._size.events // 10
        for command in ("history", "history --visits", "history --daily"):
            self._time(command, f"the newest of {self._events}")
            self._time(f"{command} --limit", f"a table of {tenth:,}", tenth)
            self._time(f"{command} --csv", f"all {self._events}")
        self._time("history --json", f"{tenth:,} of {self._events}", "--limit", tenth)
        entries = f"{self._size.audit_entries:,} entries"
        self._time("audit", f"the newest of {entries}")
        self._time("audit --person", entries, REGULAR)
        for command in ("audit --limit 0", "audit --json"):
            self._time(command, f"all {entries}")
        self._time("access-request", f"one of {self._people}", "Subject 2", self._scratch / "answer.zip")
        self._time("access-request", f"a quarter of {self._events}", REGULAR, self._scratch / "answer.zip")

    def _pictures(self) -> None:
        data, photos = self._shared / "data", self._shared / "data" / "orl" / "s1"
        if self._watch.wants("enroll --tree"):
            tree = first_of(data / "lfw", min(self._size.people, MOST_ORIGINALS), self._scratch)
            for size in (f"{len(list(tree.glob('*/*'))):,} photos", "the same again"):
                self._watch.time("enroll --tree", size, self._scratch / f"{self._size.people}-tree", tree)
        large_photo = partial(apart, _enlarged, photos / "2.pgm", self._scratch)
        self._time("enroll", f"a photo, {self._people}", REGULAR, photos / "1.pgm")
        self._time("enroll", f"48 megapixels, {self._people}", REGULAR, large_photo)
        self._time("enroll", f"a 640x480 clip, {self._people}", "signer", self._clip)
        self._time("check", f"a photo, {self._people}", photos / "3.pgm")
        for when in ("the first time", "after that"):
            self._time("check --method 2dpca", f"a photo, {self._people}, {when}", photos / "3.pgm")
        self._time("doctor --seconds 1", self._people, "--source", self._clip)

    def _archive(self) -> None:
        archive, imported = self._scratch / "gallery.zip", self._scratch / "imported"
        self._time("export", self._people, archive)
        if self._watch.wants("import"):
            if not archive.exists():
                self._watch.run("export", self._data_dir(), archive)
            self._watch.time("import", self._people, imported, archive, target=self._targets.get("import"))
            shutil.rmtree(imported)
        archive.unlink(missing_ok=True)

    def _served(self) -> None:
        if self._watch.wants(*SERVED):
            for case, size, seconds in apart(_served, self._data_dir(), self._shared, self._size):
                if self._watch.wants(case):
                    self._watch.print_row(case, size, seconds)

    def _changes(self) -> None:
        both = f"{self._people}, {self._events}"
        self._time("token add", self._people, "Reception")
        self._time("rename", self._people, "Subject 1", "Subject A")
        self._time("edit", self._people, "Subject 2", "--groups", "Night shift", "--end-date", "2098-01-01")
        self._time("correct", both, self._latest_visit, "Subject 2")
        self._time("remove-picture", self._people, REGULAR, self._spare_picture)
        self._time("remove-learned", f"one of {self._people}", "Subject 3")
        self._time("remove-learned --everyone", self._people)
        self._time("merge", both, "Subject 2", "--into", "Subject 3")
        self._time("merge", f"a quarter of {self._events}", REGULAR, "--into", "Subject 3")
        self._time("forget", both, "Subject 4")

    def _latest_visit(self) -> str:
        with Journal(self._data_dir()) as journal:
            return journal.visits(limit=1)[0]["visit"]

    def _spare_picture(self) -> int:
        self._watch.run("enroll", self._data_dir(), REGULAR, self._shared / "data" / "orl" / "s1" / "4.pgm")
        with Gallery(self._data_dir()) as gallery:
            return gallery.pictures(gallery.named(REGULAR))[-1].id


def _enlarged(photo: Path, scratch: Path) -> Path:
    import cv2

    path = scratch / "48-megapixels.jpg"
    cv2.imwrite(path, cv2.resize(cv2.imread(photo), (6000, 8000)))
    return path


def _served(data_dir: Path, shared: Path, size: Size) -> list[tuple[str, str, float]]:
    from benchmarks.commands.api import timings

    return timings(data_dir, shared, size)


def on_folders(watch: Stopwatch, data: Path, scratch: Path) -> None:
    data_dir = scratch / "empty"
    watch.time("--help", "", data_dir)
    watch.time("keygen", "", data_dir, "--folder", scratch)
    watch.time("demo", "", data_dir)
    for people in (4, 40):
        watch.time(
            "evaluate stills", f"{people * 10} photos", data_dir, first_of(data / "orl", people, scratch)
        )
    for people in (5, 25):
        tree = first_of(data / "chokepoint" / "P1E", people, scratch)
        for command in ("evaluate sets", "evaluate visits"):
            watch.time(command, f"{people * 6} clips", data_dir, tree)
    for people in (120, 1200):
        tree = first_of(data / "lfw", people, scratch)
        watch.time(
            "calibrate", f"{len(list(tree.glob('*/*'))):,} photos", scratch / f"calibrated-{people}", tree
        )
