"""`demo`."""

import logging
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from visaged.cli.event_table import print_events
from visaged.cli.options import Json
from visaged.cli.output import progress_bars, remarks
from visaged.cli.run import Http, daemon
from visaged.errors import ModelError, SourceError
from visaged.events import Event

if TYPE_CHECKING:
    from visaged.settings.root import Settings
    from visaged.supervisor.supervisor import Supervisor


def demo(
    settings: "Settings",
    serve: Annotated[bool, Option("--serve", help="Keep it running, to be seen in the web console.")] = False,
    http: Http = None,
    json: Json = False,
) -> None:
    """Run the real daemon on sample faces, in a gallery of its own, and show what a subscriber receives."""
    with _demo_settings(settings, serve, http) as temporary, daemon(temporary) as (supervisor, link):
        logging.getLogger("visaged").setLevel(logging.ERROR)
        with ThreadPoolExecutor(1) as pool:
            shown = pool.submit(_show_events, supervisor, serve, json)
            try:
                if supervisor.start() and serve:
                    remarks.print(f"Open the console, and press Ctrl-C here to end: {link}", style="bold")
                supervisor.run()
            finally:
                supervisor.stop()
        shown.result()
    remarks.print(
        "Next: visaged enroll NAME PHOTO, then visaged run --source rtsp://USER:PASSWORD@CAMERA/PATH"
    )


@contextmanager
def _demo_settings(own: "Settings", serve: bool, http: str | None) -> Iterator["Settings"]:
    """Settings for a gallery and a camera that are thrown away. Of the user's, only the models are taken."""
    from visaged.demo.scene import DemoScene
    from visaged.engine import load_engine
    from visaged.settings.root import Settings
    from visaged.settings.section import validated

    scene = DemoScene()  # if its faces are missing, say so before any download
    with tempfile.TemporaryDirectory(prefix="visaged-demo-", dir="/tmp") as folder:
        values = own.model_dump(include={"cache_dir", "models", "engine", "provider"}) | {
            # The scene is grey and shows only heads, so these models are not worth their download.
            "bodies": False,
            "liveness": False,
            "data_dir": Path(folder),
            "runtime_dir": Path(folder, "run"),
            "http": {"listen": http or "127.0.0.1:0"},
            "recognition": {"visit_gap": 2},
        }
        with progress_bars() as progress, ThreadPoolExecutor(1) as pool:
            clip = pool.submit(scene.film, Path(folder, "demo.mp4"))
            try:
                engine = load_engine(validated(Settings, values), progress)
            except ModelError as error:
                remarks.print(
                    f"The models are not available: {error}.\n"
                    "The demo goes on with the classic engine, which is far weaker.",
                    style="yellow",
                )
                values["engine"] = "classic"
                engine = load_engine(validated(Settings, values), progress)
            enrolled = scene.enrol(validated(Settings, values), engine, progress)
        remarks.print(
            f"Enrolled {', '.join(enrolled)} (faces: Olivetti Research Laboratory). Now other "
            f"pictures of them, and of {len(scene.visitors) - len(enrolled)} strangers, pass a camera."
        )
        yield validated(
            Settings, values | {"cameras": [{"id": "door", "url": str(clip.result()), "loop": serve}]}
        )


def _show_events(supervisor: "Supervisor", serve: bool, json: bool) -> None:
    """Stops the daemon at the clip's end."""
    from visaged.capture.reader import RECORDING_ENDED
    from visaged.client.subscriber import Subscriber

    def received(subscriber: Subscriber) -> Iterator[Event]:
        while not supervisor.stopping:
            if event := subscriber.receive(timeout=0.5):
                yield event
                if event["type"] == "camera_down" and not serve:
                    if event["reason"] != RECORDING_ENDED:
                        raise SourceError(f"the demo's camera failed: {event['reason']}")
                    return

    try:
        with Subscriber(since=0, settings=supervisor.settings) as subscriber:
            print_events(received(subscriber), json)
    finally:
        supervisor.stop()
