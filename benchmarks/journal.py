"""Times the journal's searches on a large journal, against the same search with no index.

python -m benchmarks.journal [--events 1000000] [--people 10000]
"""

import argparse
import functools
import itertools
import random
import sqlite3
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

from rich.progress import track

from visaged.events import Event, Person, Query
from visaged.journal.sequencer import numbered
from visaged.journal.store import Journal

MONTH = 30 * 86400


def visit(number: int, when: float, people: list[Person], chance: random.Random) -> Iterator[Event]:
    """Lopsided, as real journals are: one camera and one person have far more than their share."""
    camera = "cam0" if chance.random() < 0.5 else f"cam{chance.randrange(1, 8)}"
    known = camera == "cam0" or chance.random() < 0.7
    person = (people[0] if chance.random() < 0.3 else chance.choice(people)).as_field() if known else None
    first: Event = {
        "type": "appeared",
        "time": when,
        "camera": camera,
        "visit": f"{chance.getrandbits(128):032x}",
        "stream_time": float(number),
        "box": [640, 360, 120, 150],
        "person": None,
        "distance": 0.4,
        "similarity": 0.7,
    }
    yield first
    yield {**first, "type": "identified" if known else "stranger", "time": when + 1, "person": person}
    yield {
        **first,
        "type": "left",
        "time": when + 9,
        "person": person,
        "outcome": "known" if known else "stranger",
    }


def write(journal: Journal, events: Iterator[Event]) -> None:
    journal.write([numbered(each, seq) for seq, each in enumerate(events, journal.last_written() + 1)])


def fill(journal: Journal, events: int, people: list[Person]) -> None:
    chance, visits, start = random.Random(0), events // 3, time.time() - MONTH
    for first in track(range(0, visits, 10_000), "Filling the journal", transient=True):
        numbers = range(first, min(first + 10_000, visits))
        write(
            journal, (each for n in numbers for each in visit(n, start + n * MONTH / visits, people, chance))
        )


def milliseconds(work: Callable[[], object]) -> float:
    def once() -> float:
        started = time.perf_counter()
        work()
        return 1000 * (time.perf_counter() - started)

    return statistics.median(once() for _ in range(5))


def report(journal: Journal, people: list[Person]) -> None:
    regular, rare, midway = people[0].id, people[-1].id, time.time() - MONTH / 2
    seqs = itertools.count(journal.last_written() + 1)
    deep = journal.visits(Query(until=midway), 1)[0]["seq"]
    queries = {
        "newest": Query(),
        "a person": Query(person=rare),
        "a camera, two weeks ago": Query(camera="cam3", until=midway),
        "two types, or an outcome": Query(types=("stranger", "left"), outcome="stranger"),
        "busiest person, no match": Query(person=regular, camera="absent"),
        "busiest camera, no match": Query(camera="cam0", types=("stranger",), outcome="stranger"),
    }
    forgettable = iter(people[1:])
    jobs: dict[str, Callable[[], object]] = {
        **{f"events: {name}": functools.partial(journal.search, each) for name, each in queries.items()},
        **{f"visits: {name}": functools.partial(journal.visits, each) for name, each in queries.items()},
        "events: a page halfway down": lambda: journal.search(after=deep),
        "visits: a page halfway down": lambda: journal.visits(after=deep),
        "last seen: 100 people": lambda: journal.last_seen([each.id for each in people[:100]]),
        "last seen: everyone": journal.last_seen,
        "open visits": journal.open_visits,
        "write one event": lambda: journal.write(
            [numbered({"type": "camera_up", "time": time.time(), "camera": "cam0"}, next(seqs))]
        ),
        "forget one person": lambda: journal.redact(next(forgettable).id),
        "expire one batch": lambda: journal.expire(midway),
    }
    with closing(sqlite3.connect(journal.path)) as plain:
        scan = "SELECT body FROM events NOT INDEXED WHERE person = ? ORDER BY time DESC LIMIT 100"
        baseline = milliseconds(lambda: plain.execute(scan, [rare]).fetchall())
    print(f"{'baseline: a person, with no index':40}{baseline:8.1f} ms")
    for name, job in jobs.items():
        taken = milliseconds(job)
        print(f"{name:40}{taken:8.1f} ms{taken / baseline:8.3f} x baseline")
    print(f"{'size':40}{journal.path.stat().st_size / 1e6:8.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--people", type=int, default=10_000)
    arguments = parser.parse_args()
    people = [Person(f"{n:016x}", f"Subject {n}") for n in range(arguments.people)]
    with tempfile.TemporaryDirectory() as folder, Journal(Path(folder)) as journal:
        fill(journal, arguments.events, people)
        report(journal, people)


if __name__ == "__main__":
    main()
