"""Each page of the console in Chromium, with a large gallery and journal, against a small one.

python -m benchmarks.console [--people 10000] [--events 1000000] [--models DIR] [--large DIR] [--only PAGE...]

`open` is from following a link in the console until the page and the faces in sight are there. `load` is the
same from a blank tab. `api` is the slowest of the page's requests for data.
Each is the median of three, in milliseconds, while a camera runs. Features and events are synthetic.
`--large` takes a copy of the directory that `benchmarks.commands` has kept, in place of making one.
"""

import argparse
import os
import shutil
import statistics
import tempfile
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path

from playwright.sync_api import Browser, Page

from benchmarks.commands.data_dir import REGULAR
from benchmarks.journal import fill
from benchmarks.search import Population
from benchmarks.targets import Result, report, with_bar
from tests.commands import Visaged
from tests.daemon import Daemon
from tests.web.browsing import launched_browser, watched_page
from tests.web.support import Console
from visaged.demo.sample import empty_room, film, sample_faces
from visaged.detection.photo_faces import faces_in
from visaged.engine import load_engine
from visaged.events import Person
from visaged.gallery.fitting import feature_space
from visaged.gallery.photos import as_png, read_photo
from visaged.gallery.records import NewPicture
from visaged.gallery.store import Gallery
from visaged.journal.store import Journal
from visaged.settings.root import Settings

TARGET = 300  # milliseconds, for `open` and for `load`
REPEATS = 3
PHOTO = next(iter(sample_faces().values()))[0]

# Sets `timing` to a promise of the next page's figures, counted from `began`.
STOPWATCH = """window.time = (began) => window.timing = new Promise((resolve) => {
    const before = document.querySelector("h1");
    new MutationObserver(async (_, observer) => {
        if ([before, null].includes(document.querySelector("h1"))) return;
        observer.disconnect();
        const inSight = [...document.images].filter((each) => each.getBoundingClientRect().top < innerHeight);
        await Promise.all(inSight.map((each) => each.decode()));
        const data = performance.getEntriesByType("resource").filter(
            (each) => each.startTime >= began && /api.(?!.*(picture|snapshot|live))/.test(each.name));
        performance.clearResourceTimings();
        resolve([performance.now() - began, Math.max(0, ...data.map((each) => each.duration))]);
    }).observe(document, {childList: true, subtree: true});
});
time(0);"""

Figures = dict[str, float]


def populate(settings: Settings, people: int, events: int) -> list[Person]:
    engine, population = load_engine(settings), Population()
    png = as_png(faces_in(read_photo(PHOTO), engine.detector)[0].portrait)
    enrolled = []
    with Gallery(settings.data_dir) as gallery, Journal(settings.data_dir) as journal:
        for identity in with_bar(population.identities(people), "Enrolling"):
            vector = population.views(identity, 1).tobytes()
            picture = NewPicture(png, engine.detector.name, "", space=feature_space(engine), vector=vector)
            enrolled.append(gallery.add(f"Subject {len(enrolled)}", [picture])[0])
        fill(journal, events, enrolled)
    return enrolled


def copied(kept: Path, data_dir: Path) -> list[Person]:
    with Gallery(shutil.copytree(kept, data_dir)) as gallery:
        return sorted(gallery.people(), key=lambda each: each.name != REGULAR)


def pages(people: list[Person], events: int) -> dict[str, str]:
    regular = people[0].id
    return {
        "cameras": "cameras",
        "one camera": "cameras/cam0",
        "visits": "visits",
        "visits, halfway down": f"visits?after={events // 6 * 3 + 1}",
        "visits, filtered": f"visits?camera=cam3&outcome=stranger&to={date.today() - timedelta(15)}",
        "visits, no match": f"visits?person={regular}&outcome=unclear",
        "people": "people",
        "people, last page": f"people?offset={len(people) - 60}",
        "people, searched": "people?search=ject+9",
        "the busiest person": f"people/{regular}",
        "check": "check",
    }


def timed(page: Page, address: str, path: str) -> Figures:
    def once() -> tuple[float, float, float]:
        page.goto("about:blank")
        page.goto(f"{address}/#/{path}")
        loaded, _ = page.evaluate("timing")
        follow = "path => { location.hash = `#/${path}`; return time(performance.now()); }"
        page.evaluate(follow, "check?elsewhere")
        return loaded, *page.evaluate(follow, path)

    samples = zip(*(once() for _ in range(REPEATS)), strict=True)
    return {
        key: round(statistics.median(each))
        for key, each in zip(("load", "open", "api"), samples, strict=True)
    }


def measured(
    browser: Browser, models: Path, only: list[str], people: int, events: int, kept: Path | None = None
) -> dict[str, Figures]:
    with tempfile.TemporaryDirectory() as folder:
        settings = Settings(data_dir=Path(folder, "data"), models=models)
        enrolled = copied(kept, settings.data_dir) if kept else populate(settings, people, events)
        camera = {"id": "cam0", "url": film(Path(folder, "room.mp4"), empty_room(30)), "loop": True}
        visaged = Visaged(settings.data_dir, models)
        # Pages follow each other far faster than a person could turn them.
        unhindered = {"events": {"keep_days": 3650}, "http": {"request_rate": 10_000}}
        with (
            Daemon(visaged, cameras=[camera], **unhindered) as daemon,
            Console(daemon) as console,
            watched_page(browser, daemon.url) as page,
        ):
            console.post("/api/check", files={"image": PHOTO.read_bytes()}, timeout=None)  # start-up is over
            page.goto(console.link)
            page.get_by_role("heading", name="Cameras").wait_for()
            page.add_init_script(STOPWATCH)
            paths = pages(enrolled, events)
            return {name: timed(page, daemon.url, paths[name]) for name in only or paths}


def results(arguments: argparse.Namespace) -> Iterator[Result]:
    with launched_browser() as browser:
        small = measured(browser, arguments.models, arguments.only, 100, 1000)
        large = measured(
            browser, arguments.models, arguments.only, arguments.people, arguments.events, arguments.large
        )
    for name, figures in large.items():
        ratio = round(figures["open"] / small[name]["open"], 2)
        yield (
            name,
            max(figures["open"], figures["load"]) < TARGET,
            {**figures, "small": small[name], "open_to_small": ratio},
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--people", type=int, default=10_000)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--large", type=Path, metavar="DIR")
    parser.add_argument("--only", nargs="+", metavar="PAGE", choices=pages([Person("", "")], 0))
    models = os.environ.get("VISAGED_MODELS")
    parser.add_argument("--models", type=Path, default=models, required=not models)
    report(results(parser.parse_args()))


if __name__ == "__main__":
    main()
