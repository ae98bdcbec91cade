"""A data directory of any size: LFW's people and copies of them, a month's events, and an audit log."""

import random
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import redirect_stdout
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import NamedTuple

from benchmarks.commands.stopwatch import Stopwatch, apart
from benchmarks.journal import MONTH, fill
from visaged.access.audit import AuditLog
from visaged.access.entries import Attempt, Entry, Subject
from visaged.events import Person
from visaged.gallery.records import LessonOrigin, NewPerson, NewPicture
from visaged.gallery.store import Gallery
from visaged.journal.store import Journal
from visaged.settings.root import Settings

MOST_ORIGINALS = 1000
REGULAR = "A regular"  # in a quarter of all visits


class Size(NamedTuple):
    people: int
    events: int

    @property
    def audit_entries(self) -> int:
        return self.events // 10

    @property
    def cameras(self) -> int:
        return min(200, max(2, self.people // 50))


def first_of(tree: Path, count: int, scratch: Path) -> Path:
    part = scratch / f"{tree.name}-{count}"
    if not part.exists():
        part.mkdir()
        for folder in sorted(tree.iterdir())[:count]:
            (part / folder.name).symlink_to(folder)
    return part


def working_copy(watch: Stopwatch, shared: Path, scratch: Path, size: Size, kept: Path | None) -> Path:
    """The commands change it, so one that is `kept` is built once and copied."""
    data_dir = scratch / f"{size.people}-people"
    if kept and kept.exists():
        with Gallery(shutil.copytree(kept, data_dir)) as gallery, Journal(data_dir) as journal:
            if (gallery.count(), journal.last_written() // 3) != (size.people, size.events // 3):
                sys.exit(f"{kept} is of another size: delete it, or name another folder")
        return data_dir
    tree = first_of(shared / "data" / "lfw", min(size.people // 2 - 1, MOST_ORIGINALS), scratch)
    watch.run("enroll --tree", data_dir, tree)
    watch.run("enroll", data_dir, REGULAR, shared / "data" / "orl" / "s1" / "10.pgm")
    apart(_grow, Settings(data_dir=data_dir, models=shared / "models"), size)
    if kept:
        shutil.copytree(data_dir, kept)
    return data_dir


def _grow(settings: Settings, size: Size) -> None:
    import numpy as np

    from visaged.engine import load_engine
    from visaged.gallery.fitting import feature_space
    from visaged.stills.twodpca_index import prepare

    engine, chance = load_engine(settings), np.random.default_rng(0)
    space = feature_space(engine)
    with Gallery(settings.data_dir) as gallery, Journal(settings.data_dir) as journal:
        originals, vectors = gallery.people(), {row.picture: row.vector for row in gallery.features(space)}
        for number in range(size.people - len(originals)):
            copies, order = [], None
            for picture in gallery.pictures(originals[number % len(originals)]):
                vector = np.frombuffer(vectors[picture.id] or b"", np.float32)
                order = chance.permutation(len(vector)) if order is None else order
                copy = NewPicture(gallery.png(picture.id), engine.detector.name, "")
                copies.append(replace(copy, space=space, vector=vector[order].tobytes()))
            end_date = date(2001 if number % 100 == 0 else 2099, 1, 1)
            record = NewPerson(f"Subject {number}", f"E{number:06}", (f"Team {number % 20}",), end_date)
            person, _ = gallery.add(record, copies)
            if number % 10 == 3:  # a byte after the PNG's end makes it another picture
                lesson = replace(copies[0], png=copies[0].png + b"\0")
                gallery.add_learned(person, [lesson], LessonOrigin(f"{number:032x}", "cam0", 0))
        prepare(gallery, engine.detector)
        people = sorted(gallery.people(), key=lambda each: each.name != REGULAR)
        with redirect_stdout(sys.stderr):  # its progress bar would break the table
            fill(journal, size.events, people)
    with AuditLog(settings.data_dir) as log:
        log.write(_audit_entries(size.audit_entries, people))


def _audit_entries(count: int, people: list[Person]) -> Iterator[Entry]:
    """Most concern one person, some a page of them, and a few, as an export does, everyone."""
    chance, start = random.Random(0), time.time() - MONTH
    subjects = [Subject("person", each.id) for each in people]
    for number in range(count):
        if (count - number) % 10_000 == 10:
            attempt, concerned = Attempt("backup", "command", "export", "export", "done", 0), subjects
        else:
            actor, address = f"Operator {number % 40}", f"192.0.2.{number % 251}"
            attempt = Attempt(actor, "console", "view", "get_person", "done", 200, address)
            concerned = chance.choices(subjects, k=50 if number % 50 == 0 else 1)
        yield Entry(attempt, set(concerned), start + number * MONTH / count)
