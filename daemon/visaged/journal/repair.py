"""Replaces a damaged journal with a new one that holds all that could be read of it."""

import json
import logging
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from itertools import islice
from pathlib import Path
from typing import Any

import msgpack

from visaged.events import Event
from visaged.files import sync_folder
from visaged.journal.database import DRAFT_FOLDER, SET_ASIDE_PREFIX
from visaged.journal.highwater import HighWater
from visaged.journal.pages import Pages
from visaged.journal.people import person_columns
from visaged.journal.schema import MIGRATIONS
from visaged.journal.store import Journal
from visaged.storage import connect, storage_errors, transaction

log = logging.getLogger(__name__)

_POSITIONS = ("written", "expired", "sink", "worker")
_BATCH = 5000  # events
_INSPECTION_SECONDS = 86400  # how long a file that is set aside may outlast its oldest event


def repair(data_dir: Path, swapping: Callable[[], AbstractContextManager[None]] = nullcontext) -> None:
    """Only whoever holds the data directory's lock may call it. The files are swapped inside `swapping`."""
    path, folder = data_dir / "journal.db", data_dir / DRAFT_FOLDER
    shutil.rmtree(folder, ignore_errors=True)
    try:
        with storage_errors(path):
            with path.open("rb") as file, Journal(folder) as draft:
                positions, count, oldest = _salvage(Pages(file, Path(f"{path}-wal")), draft)
                written = draft.last_written()
            high_water = HighWater(data_dir / "journal.seq")
            if "written" in positions:
                high_water.record(max(written, high_water.read()))
            else:  # the latest events may be among the lost
                high_water.discard()
            with swapping():
                aside = _swap(path, draft.path, min(time.time(), oldest + _INSPECTION_SECONDS))
    finally:
        shutil.rmtree(folder, ignore_errors=True)
    log.error("the journal was damaged: %d events were saved, and the file is set aside as %s", count, aside)
    if not positions:
        log.error("the sinks' positions in the journal were lost, so their backlogs may not be sent")


def _salvage(pages: Pages, draft: Journal) -> tuple[dict[str, int], int, float]:
    """Returns the positions that were found, the number of events, and the time of the oldest."""
    event_pages, people, forgotten, positions = [], [], [], {}
    for number in pages.numbers:
        # A page holds rows of one table or index, and each of these tables has rows of its own shape.
        for row in pages.rows(number):
            match row:
                case [str(), str() | None, 0 | 1]:
                    people.append([*row, None, None])  # last written in format 1
                case [str(), str() | None, 0 | 1, str() | None as details, str() | None as survivor]:
                    people.append([*row[:3], _if_json(details), survivor])
                case [str()]:
                    forgotten.append(row)
                case [str(name), int(seq)] if name.partition(":")[0] in _POSITIONS:
                    positions[name] = seq
                case [int(seq), _, _, _, _, _, bytes()]:
                    event_pages.append((seq, number))
                    break
                case _:
                    break
    with closing(connect(draft.path, MIGRATIONS)) as database, transaction(database):
        database.executemany("INSERT OR IGNORE INTO announced VALUES (?)", forgotten)
        database.execute("INSERT INTO people (id, forgotten) SELECT person, true FROM announced")
        database.executemany("INSERT OR IGNORE INTO people VALUES (?, ?, ?, ?, ?)", people)
        database.executemany("INSERT INTO marks VALUES (?, ?)", positions.items())
    events = _events(row for _, number in sorted(event_pages) for row in pages.rows(number))
    count, oldest = 0, time.time()
    while batch := list(islice(events, _BATCH)):
        draft.write(batch)
        count, oldest = count + len(batch), min(oldest, *(event["time"] for event in batch))
    return positions, count, oldest


def _if_json(details: str | None) -> str | None:
    """What is damaged here comes back from the gallery."""
    with suppress(ValueError):
        if isinstance(json.loads(details or ""), dict):
            return details
    return None


def _events(rows: Iterator[list[Any]]) -> Iterator[Event]:
    """The events whose body agrees with the rest of their row."""
    latest = 0
    for *columns, body in rows:
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            event = msgpack.unpackb(body)
            ids = person_columns(event).values()
            stated = [event["seq"], event["time"], event["type"], event["camera"], *ids]
            if columns == stated and event["seq"] > latest:
                latest = event["seq"]
                yield event


def _swap(path: Path, draft: Path, dated: float) -> Path:
    """Never leaves the path without a journal, since numbering would then start again from 1."""
    aside = path.with_name(f"{SET_ASIDE_PREFIX}{time.time_ns() // 1_000_000}")
    if os.geteuid() == 0:  # the service must be able to open it
        os.chown(draft, path.stat().st_uid, path.stat().st_gid)
    aside.hardlink_to(path)
    with suppress(FileNotFoundError):
        os.utime(Path(f"{path}-wal").rename(f"{aside}-wal"), (dated, dated))
    Path(f"{path}-shm").unlink(missing_ok=True)
    draft.replace(path)
    os.utime(aside, (dated, dated))  # expiry uses the modification time
    sync_folder(path.parent)
    return aside
