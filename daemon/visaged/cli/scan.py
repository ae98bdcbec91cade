"""`scan`."""

import os
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

from typer import Argument, Exit, Option

from visaged.cli.event_table import style_of
from visaged.cli.options import Json
from visaged.cli.output import counted, print_json, printable, progress_bars, remarks, results
from visaged.errors import InputError, SettingsError, SourceError
from visaged.events import WIRE_VERSION, Event
from visaged.faults import EXPLANATIONS

if TYPE_CHECKING:
    from visaged.gallery.records import LessonOrigin
    from visaged.settings.root import Settings
    from visaged.visits.visit import Lesson


class _Offer(NamedTuple):
    lesson: "Lesson"
    origin: "LessonOrigin"
    source: str


def scan(
    settings: "Settings",
    videos: Annotated[list[str], Argument(help="Recordings. Each is a camera, named by its path.")],
    annotate: Annotated[
        Path | None, Option(metavar="OUT.mp4", help="Write a copy with boxes and names.")
    ] = None,
    camera: Annotated[
        str | None, Option(metavar="ID", help="Use this camera's zones, masks, rotate and aspect.")
    ] = None,
    learn: Annotated[
        bool, Option("--learn", help="Keep views of sure visits in the gallery, as the daemon does.")
    ] = False,
    json: Json = False,
) -> None:
    """Run recordings as fast as possible, and print their events."""
    from visaged.engine import load_engine
    from visaged.gallery import learning
    from visaged.gallery.fitting import load_gallery_index
    from visaged.gallery.records import LessonOrigin
    from visaged.gallery.store import Gallery
    from visaged.parallel import abandonable, on_all_cores
    from visaged.pipeline.annotating import annotating
    from visaged.pipeline.camera import Pipeline
    from visaged.pipeline.recording import packets_of, played
    from visaged.storage import require_writable
    from visaged.supervisor.regions import DrawnRegions

    if annotate and len(videos) > 1:
        raise InputError("--annotate takes one recording at a time")
    if annotate and (annotate.is_dir() or not os.access(annotate.parent, os.W_OK)):
        raise InputError(f"--annotate: {annotate} is not a file in a folder that can be written to")
    if annotate and annotate.resolve() == Path(videos[0]).resolve():
        raise InputError(f"--annotate would overwrite {videos[0]}")
    if camera and camera not in [each.id for each in settings.cameras]:
        raise SettingsError(f"--camera: the settings have no camera {camera!r}")
    if learn:
        require_writable(settings.data_dir / "gallery.db")

    recognition = settings.recognition.model_copy(update={"learn": learn})
    kept: list[int] = []
    cameras = list(map(DrawnRegions(settings.data_dir).applied_to, settings.cameras))

    def outcomes(video: str) -> Iterator[Event | SourceError | _Offer]:
        own = next(
            (each for each in cameras if each.id == camera or each.url.get_secret_value() == video), None
        )
        outlines = (own.zones, own.masks) if own else ((), ())
        pipeline = Pipeline(video, engine, gallery_index, recognition, *outlines)
        try:
            if "://" in video:
                raise SourceError("scan takes files; `visaged run --source` takes cameras")
            packets = packets_of(video, progress, own)
            if annotate:
                # FFmpeg would read what comes before a colon in a relative path as a protocol.
                packets = annotating(packets, packets_of(video, like=own), pipeline, annotate.absolute())
            for report in played(packets, pipeline):
                yield report.event
                if learn and report.lesson:
                    origin = LessonOrigin(report.event["visit"], own.id if own else "", gallery_index.version)
                    yield _Offer(report.lesson, origin, printable(Path(video).name))
        except SourceError as error:
            yield error
        for fault in pipeline.faults:
            remarks.print(f"visaged: {video}: {EXPLANATIONS[fault]}", style="yellow")

    def after_learning(batch: Iterable[Event | SourceError | _Offer]) -> Iterator[Event | SourceError]:
        """In the order of the recordings, so that what is learned does not depend on which ends first."""
        for outcome in batch:
            if isinstance(outcome, _Offer):
                kept.append(learning.learn(gallery, engine, *outcome))
            else:
                yield outcome

    with progress_bars() as bars, abandonable(bars) as progress, Gallery(settings.data_dir) as gallery:
        engine = load_engine(settings, progress)
        gallery_index = load_gallery_index(gallery, engine, settings, progress)
        for warning in filter(None, [gallery_index.warning, *engine.missing.values()]):
            remarks.print(warning, style="yellow")
        lazy = map(outcomes, videos)
        batches = on_all_cores(list, lazy) if len(videos) > 1 else lazy
        succeeded = _print(map(after_learning, batches), json)
    if learn:
        remarks.print(f"Learned {counted(sum(kept), 'view')} from {counted(len(kept), 'sure visit')}.")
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
