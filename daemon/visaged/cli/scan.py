"""`scan`."""

import os
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from visaged.cli.options import Cluster, Json
from visaged.cli.output import counted, printable, progress_bars, remarks
from visaged.errors import InputError, SettingsError

if TYPE_CHECKING:
    from visaged.settings.root import Settings


def scan(
    settings: "Settings",
    paths: Annotated[list[str], Argument(help="Recordings, and folders of them.")],
    photo: Annotated[
        Path | None, Option(metavar="FILE", help="Look for this face alone. No one is enrolled.")
    ] = None,
    face: Annotated[
        int | None, Option(min=1, metavar="N", help="Which of the photo's faces, counted from the left.")
    ] = None,
    evidence: Annotated[
        Path | None,
        Option(metavar="DIR", help="Write a picture and a clip of each visit, and an index page."),
    ] = None,
    start: Annotated[str | None, Option(metavar="TIME", help="When the earliest recording began.")] = None,
    prefer_name: Annotated[
        bool, Option("--prefer-name", help="Trust a time in a file's name over its creation time.")
    ] = False,
    annotate: Annotated[
        Path | None, Option(metavar="OUT.mp4", help="Write a copy with boxes and names.")
    ] = None,
    camera: Annotated[
        str | None, Option(metavar="ID", help="Use this camera's zones, masks, rotate and aspect.")
    ] = None,
    learn: Annotated[
        bool, Option("--learn", help="Keep views of sure visits in the gallery, as the daemon does.")
    ] = False,
    cluster: Cluster = None,
    json: Json = False,
) -> None:
    """Run recordings as fast as possible, and print their events, or where one face shows."""
    from visaged.cli.scan_output import ScanOutput
    from visaged.cli.times import parse_time
    from visaged.configuration import reconfigure
    from visaged.engine import load_engine
    from visaged.gallery import learning
    from visaged.gallery.fitting import load_gallery_index
    from visaged.gallery.records import LessonOrigin
    from visaged.gallery.store import Gallery
    from visaged.parallel import abandonable
    from visaged.recordings.evidence_folder import EvidenceWriter
    from visaged.recordings.findings import ScanEvent, ScanProblem
    from visaged.recordings.photo import PhotoSearch
    from visaged.recordings.scanner import Scanner, news_in, streams_in
    from visaged.recordings.tree import videos_in
    from visaged.storage import require_writable
    from visaged.supervisor.regions import DrawnRegions

    if cluster:
        settings = reconfigure(settings, cluster={"url": cluster})
        settings.cluster.require_client()
    if annotate and cluster:
        raise InputError("--annotate writes one copy in one place, so it cannot go with --cluster")
    if annotate:
        _check_annotate(annotate, paths)
    if camera and camera not in [each.id for each in settings.cameras]:
        raise SettingsError(f"--camera: the settings have no camera {camera!r}")
    if face and not photo:
        raise InputError("--face chooses among the faces of a --photo")
    if learn and photo:
        raise InputError("--photo stores nothing, so it cannot go with --learn")
    if learn:
        require_writable(settings.data_dir / "gallery.db")
    began = None if start is None else parse_time(start, datetime.now())
    recognition = settings.recognition.model_copy(update={"learn": learn})
    cameras = list(map(DrawnRegions(settings.data_dir).applied_to, settings.cameras))
    kept: list[int] = []

    with progress_bars() as bars, abandonable(bars) as progress, ExitStack() as cleanup:
        engine = load_engine(settings, progress)
        if search := PhotoSearch(photo, face, engine, recognition) if photo else None:
            index = search.index
        else:
            gallery = cleanup.enter_context(Gallery(settings.data_dir))
            index = load_gallery_index(gallery, engine, settings, progress)
        for warning in filter(None, [(search or index).warning, *engine.missing.values()]):
            remarks.print(printable(warning), style="yellow")
        folder = EvidenceWriter(evidence, search) if evidence else None
        output = ScanOutput(json, search, folder)

        files = []
        for found in videos_in(paths, without=evidence):
            if isinstance(found, str):
                files.append(found)
            else:
                output.add(ScanProblem(str(found)))
        streams = streams_in(files, recognition.visit_gap, began, prefer_name, progress)
        output.describe(streams)
        scanner = Scanner(engine, index, recognition, cameras, camera, folder, annotate, progress)
        if cluster:
            from visaged.scan_queue.submitter import ClusterScan

            spread = cleanup.enter_context(ClusterScan(settings.cluster, scanner, sends_index=bool(search)))
        for item in news_in(spread.steps(streams)) if cluster else scanner.scan(streams):
            output.add(item)
            if isinstance(item, ScanEvent) and item.lesson:
                origin = LessonOrigin(item.event["visit"], item.camera_id, index.version)
                source = printable(Path(str(item.event["camera"])).name)
                kept.append(learning.learn(gallery, engine, item.lesson, origin, source))
    output.finish()
    if learn:
        remarks.print(f"Learned {counted(sum(kept), 'view')} from {counted(len(kept), 'sure visit')}.")
    if output.failures:
        raise Exit(2)


def _check_annotate(annotate: Path, paths: list[str]) -> None:
    if len(paths) > 1 or Path(paths[0]).is_dir():
        raise InputError("--annotate takes one recording at a time")
    if annotate.is_dir() or not os.access(annotate.parent, os.W_OK):
        raise InputError(f"--annotate: {annotate} is not a file in a folder that can be written to")
    if annotate.resolve() == Path(paths[0]).resolve():
        raise InputError(f"--annotate would overwrite {paths[0]}")
