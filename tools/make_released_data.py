"""Has commit c086add write a data directory and an export, from flat colours and invented events.

    mkdir OLD && git archive c086add | tar -x -C OLD
    PYTHONPATH=OLD/daemon:OLD/plugins python tools/make_released_data.py tests/gallery/c086add.zip

tests/gallery/test_released_data.py states what the result must hold.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
from visaged.gallery.entries import NewPicture
from visaged.journal.ledger import Ledger
from visaged.service import forgetting
from visaged.service.regions import DrawnRegions
from visaged.service.snapshots import Snapshots

from visaged.gallery.archive import export_gallery
from visaged.gallery.photos import as_png
from visaged.gallery.store import Gallery
from visaged.journal.store import Journal
from visaged.recognition.calibration import Calibration, Tail
from visaged.records import Pixels
from visaged.settings.camera import Regions
from visaged.settings.service import SnapshotSettings
from visaged.web.access import Token

START = 1_700_000_000.0


def flat(shade: int) -> Pixels:
    return np.full((160, 160, 3), shade, np.uint8)


def picture(shade: int, impostor: bool = False) -> NewPicture:
    vector = np.float32([shade, 1]).tobytes()
    return NewPicture(as_png(flat(shade)), "yunet", f"{shade}.jpg", f"sha-{shade}", impostor, "test", vector)


def write(folder: Path) -> None:
    data_dir = folder / "data"
    with Gallery(data_dir) as gallery:
        ann, _ = gallery.add("Ann", [picture(10), picture(20), picture(30, impostor=True)])
        kim, _ = gallery.add("김민수", [picture(40)])
        gone, _ = gallery.add("Gone", [picture(0)])
        export_gallery(gallery, folder / "export.zip")
    snapshots = Snapshots(data_dir, SnapshotSettings(keep=True))
    with Journal(data_dir) as journal:
        ledger = Ledger(journal)
        ledger.record({"type": "camera_up", "time": START, "camera": "door"})
        for number, person in enumerate((ann, kim, None, gone), 1):
            visit = {"time": START + number, "camera": "door", "visit": f"v{number}", "box": [1, 2, 3, 4]}
            named = visit | {"person": person and person.as_field(), "distance": 0.5}
            ledger.record({"type": "identified" if person else "stranger"} | named)
            left = ledger.record({"type": "left", "outcome": "known" if person else "stranger"} | named)
            snapshots.add(left, (cv2.imencode(".jpg", flat(50 * number))[1].tobytes(),))
        journal.raise_mark("sink:webhook", 7)
        ledger.close()
    forgetting.rename(data_dir, ann, "Ann Renamed")
    forgetting.forget(data_dir, gone)
    regions = Regions(zones=[((0, 0), (1, 0), (1, 1))], masks=[((0, 0), (0.5, 0), (0, 0.5))])
    DrawnRegions(data_dir).replace("door", regions)
    (folder / "token").write_text(Token(data_dir).read())
    calibration = Calibration(
        tails=(Tail(centre=1.4, spread=0.09),), margin=0.05, stranger=1.1, faint=6, clear=9
    )
    calibration.write(data_dir / "calibration-sface-1-int8.json")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write(Path(scratch))
        shutil.make_archive(sys.argv[1].removesuffix(".zip"), "zip", scratch)
