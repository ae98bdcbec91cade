"""`scan`."""

import os
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from visaged.cli.event_table import style_of
from visaged.cli.options import Json
from visaged.cli.output import print_json, progress_bars, remarks, results
from visaged.errors import InputError, SettingsError, SourceError
from visaged.events import WIRE_VERSION, Event
from visaged.faults import EXPLANATIONS

if TYPE_CHECKING:
    from visaged.settings.root import Settings


def scan(
    settings: "Settings",
    videos: Annotated[list[str], Argument(help="Recordings. Each is a camera, named by its path.")],
    annotate: Annotated[
        Path | None, Option(metavar="OUT.mp4", help="Write a copy with boxes and names.")
    ] = None,
    camera: Annotated[
        str | None, Option(metavar="ID", help="Use this camera's zones, masks, rotate and aspect.")
    ] = None,
    json: Json = False,
) -> None:
    """Run recordings as fast as possible, and print their events."""
    from visaged.engine import load_engine
    from visaged.gallery.fitting import load_gallery_index
    from visaged.gallery.store import Gallery
    from visaged.parallel import abandonable, on_all_cores
    from visaged.pipeline.annotating import annotating
    from visaged.pipeline.camera import Pipeline
    from visaged.pipeline.recording import packets_of, played
    from visaged.supervisor.regions import DrawnRegions

    if annotate and len(videos) > 1:
        raise InputError("--annotate takes one recording at a time")
    if annotate and (annotate.is_dir() or not os.access(annotate.parent, os.W_OK)):
        raise InputError(f"--annotate: {annotate} is not a file in a folder that can be written to")
    if annotate and annotate.resolve() == Path(videos[0]).resolve():
        raise InputError(f"--annotate would overwrite {videos[0]}")
    if camera and camera not in [each.id for each in settings.cameras]:
        raise SettingsError(f"--camera: the settings have no camera {camera!r}")

    cameras = list(map(DrawnRegions(settings.data_dir).applied_to, settings.cameras))

    def outcomes(video: str) -> Iterator[Event | SourceError]:
        own = next(
            (each for each in cameras if each.id == camera or each.url.get_secret_value() == video), None
        )
        outlines = (own.zones, own.masks) if own else ((), ())
        pipeline = Pipeline(video, engine, gallery_index, settings.recognition, *outlines)
        try:
            if "://" in video:
                raise SourceError("scan takes files; `visaged run --source` takes cameras")
            packets = packets_of(video, progress, own)
            if annotate:
                # FFmpeg would read what comes before a colon in a relative path as a protocol.
                packets = annotating(packets, packets_of(video, like=own), pipeline, annotate.absolute())
            yield from (report.event for report in played(packets, pipeline))
        except SourceError as error:
            yield error
        for fault in pipeline.faults:
            remarks.print(f"visaged: {video}: {EXPLANATIONS[fault]}", style="yellow")

    with progress_bars() as bars, abandonable(bars) as progress:
        engine = load_engine(settings, progress)
        with Gallery(settings.data_dir) as gallery:
            gallery_index = load_gallery_index(gallery, engine, settings, progress)
        for warning in filter(None, [gallery_index.why_nameless, *engine.missing.values()]):
            remarks.print(warning, style="yellow")
        batches = map(outcomes, videos)
        succeeded = _print(on_all_cores(list, batches) if len(videos) > 1 else batches, json)
    if not succeeded:
        raise Exit(2)


def _print(batches: Iterable[Iterable[Event | SourceError]], json: bool) -> bool:
    numbers, succeeded = count(1), True
    for batch in batches:
        for outcome in batch:
            if isinstance(outcome, SourceError):
                remarks.print(f"visaged: {outcome}", style="red")
                succeeded = False
            elif json:
                print_json({"v": WIRE_VERSION, "seq": next(numbers), **outcome})
            else:
                person = outcome["person"]
                who = person["name"] if person else outcome.get("outcome", "")
                line = f"{outcome['camera']}  {outcome['stream_time']:8.2f} s  {outcome['type']:11}  {who}"
                results.print(line.rstrip(), style=style_of(outcome))
    return succeeded
