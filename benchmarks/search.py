"""The gallery search against a loop of `ot.emd2`, and the cost of one more person in a large gallery.

The features are synthetic, with the statistics of SFace's: see `Population`.

    python -m benchmarks.search
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from visaged.engine import Engine, load_engine
from visaged.events import Person
from visaged.gallery.fitting import feature_space, load_gallery_index
from visaged.gallery.records import NewPicture
from visaged.gallery.store import Gallery
from visaged.recognition.emd import emd
from visaged.recognition.gallery_index import Enrolled, GalleryIndex
from visaged.recognition.vectors import unit
from visaged.records import Floats
from visaged.settings.root import Settings
from visaged.visits.verdict import judge

AXES = 128
PICTURES = 8  # a person, as from one clip
FRAMES = 9  # a window; enough for three clusters, which is the dearest search
PROBES = 40


class Population:
    """Strangers' cosines scatter by 0.1 around 0.09. A person's views agree to 0.75; 0.67 across days."""

    def __init__(self) -> None:
        self._chance = np.random.default_rng(0)
        self._spectrum = np.linspace(1.3, 0.5, AXES, dtype=np.float32)
        self._common = self._noise(1)

    def identities(self, count: int) -> Floats:
        return unit(self._noise(count) + 0.39 * self._common)

    def views(self, identity: Floats, count: int) -> Floats:
        """From one day, in a few poses. Some views are faint, so that their clusters are dropped."""
        poses = self._noise(3)[self._chance.integers(3, size=count)]
        directions = unit(identity + 0.25 * self._noise(1) + 0.48 * poses + 0.48 * self._noise(count))
        return directions * self._chance.uniform(8, 13, (count, 1)).astype(np.float32)

    def _noise(self, count: int) -> Floats:
        return unit(self._chance.standard_normal((count, AXES), np.float32) * self._spectrum)


def timed(work: Callable[..., Any], *arguments: Any) -> float:
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


def loop_of_emd2(gallery_index: GalleryIndex, features: Floats) -> float:
    """Seconds in `ot.emd2` alone. It cannot match partially, so it is given equal masses."""
    import ot

    window, seconds = gallery_index.projection.signature(features), 0.0
    supply = window.weights.astype(float) / window.weights.astype(float).sum()
    for place in range(len(gallery_index.people)):
        theirs = gallery_index.index[place]
        demand = theirs.weights.astype(float) / theirs.weights.astype(float).sum()
        seconds += timed(ot.emd2, supply, demand, cdist(window.centres, theirs.centres))
    return seconds


def searches(size: int, engine: Engine, settings: Settings, with_loop: bool) -> None:
    population = Population()
    identities = population.identities(size + PROBES)
    enrolled = [
        Enrolled(Person(str(number), str(number)), population.views(identity, PICTURES))
        for number, identity in enumerate(identities[:size])
    ]
    gallery_index = GalleryIndex.fit(enrolled, engine.calibration, settings.recognition.false_name_rate)
    for kind, visitors in (("enrolled", identities[:PROBES]), ("strangers", identities[size:])):
        windows = [population.views(identity, FRAMES) for identity in visitors]
        named = sum(judge(gallery_index, window).outcome == "known" for window in windows)
        times = [timed(judge, gallery_index, window) for window in windows]
        line = f"{size:>7,} people, {kind:<9}  median {1e3 * statistics.median(times):5.2f} ms"
        line += f"  worst {1e3 * max(times):5.2f} ms  named {named}/{PROBES}"
        if with_loop:
            window, verdict = gallery_index.projection.signature(windows[0]), judge(gallery_index, windows[0])
            if verdict.distance != min(emd(window, gallery_index.index[place]) for place in range(size)):
                sys.exit("the search disagrees with the exhaustive one")
            loop = loop_of_emd2(gallery_index, windows[0])
            line += f"  loop of ot.emd2 {loop:.2f} s: {loop / statistics.median(times):.0f}x the median"
        print(line, flush=True)


def one_more(size: int, engine: Engine, settings: Settings) -> None:
    population = Population()

    def add(gallery: Gallery, number: int, portrait_bytes: int) -> None:
        vectors = population.views(population.identities(1)[0], PICTURES)
        space, detector = feature_space(engine), engine.detector.name
        pictures = [
            NewPicture(os.urandom(portrait_bytes), detector, "", space=space, vector=vector.tobytes())
            for vector in vectors
        ]
        gallery.add(f"person {number}", pictures)

    with tempfile.TemporaryDirectory() as folder, Gallery(Path(folder)) as gallery:
        for number in range(size):
            add(gallery, number, 16)  # portraits are in a table of their own, which a refit does not read
        stored = timed(add, gallery, size, 40_000)
        refitted = timed(load_gallery_index, gallery, engine, settings)
    print(f"{size:>7,} people, adding one: stored in {stored:.3f} s, and refitted in {refitted:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--people", type=int, default=10_000, help="ten times as many are searched too")
    parser.add_argument("--models", type=Path, default=os.environ.get("VISAGED_MODELS"))
    arguments = parser.parse_args()
    settings = Settings(models=arguments.models)
    engine = load_engine(settings)
    print(f"Synthetic features: {PICTURES} pictures a person, {FRAMES} frames a window, one thread.")
    print("A search is a whole verdict: projection, signature, the nearest person and the runner-up.")
    searches(arguments.people, engine, settings, with_loop=True)
    searches(10 * arguments.people, engine, settings, with_loop=False)
    one_more(arguments.people, engine, settings)


if __name__ == "__main__":
    main()
