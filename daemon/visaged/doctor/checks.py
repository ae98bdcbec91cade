"""Checks of everything that the daemon will need, each with what to do about it."""

import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from statistics import median
from threading import Event

import zmq

from visaged.doctor.stream_probe import StreamProbe, face_advice, probe_stream, stream_advice
from visaged.engine import Engine, load_engine
from visaged.errors import VisagedError
from visaged.faults import EXPLANATIONS
from visaged.gallery.store import Gallery
from visaged.journal.store import Journal
from visaged.plugins import Progress, plugin_options
from visaged.publishing.sockets import guarded_context, listening
from visaged.settings.camera import CameraSettings
from visaged.settings.folders import make_runtime_dir
from visaged.settings.listener import listening_socket
from visaged.settings.password import PasswordSection
from visaged.settings.root import Settings
from visaged.settings.sinks import SinkSettings
from visaged.storage import require_writable
from visaged.supervisor.host import is_daemon_running
from visaged.supervisor.regions import DrawnRegions

_LOW_DISK = 500_000_000  # bytes


@dataclass
class Finding:
    subject: str
    summary: str = ""
    ok: bool = True
    advice: list[str] = field(default_factory=list)
    facts: dict[str, object] = field(default_factory=dict)


class Doctor:
    def __init__(self, settings: Settings, seconds: float, progress: Progress) -> None:
        self._settings, self._seconds, self._progress = settings, seconds, progress
        self._engine: Engine | None = None
        self._abandoned = Event()

    def findings(self) -> Iterator[Finding]:
        settings = self._settings
        yield Finding("settings", str(settings.origin.file or "no file, so the defaults apply"))
        yield _run_check("data", self._data)
        yield _run_check("models", self._models)
        yield _run_check("ports", self._ports)
        for sink in settings.sinks:
            yield _run_check(f"sink {sink.name}", partial(_sink, sink))
        if not settings.cameras:
            yield Finding("cameras", "none", advice=["give --source URL, or add [[cameras]] to the settings"])
        with ThreadPoolExecutor(8) as pool, ExitStack() as leaving:
            leaving.callback(self._abandoned.set)  # so that Ctrl-C need not wait for the cameras
            watched = [
                pool.submit(_run_check, f"camera {camera.id}", partial(self._camera, camera))
                for camera in settings.cameras
            ]
            for done, finding in enumerate(watched):
                self._progress("Watching the cameras", done, len(watched))
                yield finding.result()

    def _data(self, finding: Finding) -> None:
        data_dir = self._settings.data_dir
        for database in ("gallery.db", "journal.db"):
            require_writable(data_dir / database)
        with Gallery(data_dir) as gallery, Journal(data_dir):
            people, free = gallery.count(), shutil.disk_usage(data_dir).free
        finding.summary = f"{data_dir}: {people} enrolled, {free / 1e9:.1f} GB free"
        finding.facts = {"people": people, "free_bytes": free}
        if not people:
            finding.advice.append("enrol someone: visaged enroll NAME PHOTO")
        if free < _LOW_DISK:
            finding.advice.append("the disk is nearly full: free some, or lower events.keep_days")

    def _models(self, finding: Finding) -> None:
        self._engine = engine = load_engine(self._settings, self._progress)
        finding.summary = f"{engine.detector.name} and {engine.extractor.name}"
        finding.advice += engine.missing.values()
        finding.facts = {"missing_models": list(engine.missing)}
        if engine.calibration is None:
            finding.ok = False
            finding.advice.append("no one can be named until `visaged calibrate` has run")

    def _ports(self, finding: Finding) -> None:
        settings, events = self._settings, self._settings.events
        addresses = [address for address in (settings.http.listen, settings.http.metrics) if address]
        endpoints = (
            events.events_endpoint(settings.runtime_dir),
            events.requests_endpoint(settings.runtime_dir),
        )
        listed = ", ".join([*addresses, *endpoints])
        if is_daemon_running(settings.data_dir):
            finding.summary = f"not tried, since the daemon is running: {listed}"
            return
        for address in addresses:
            listening_socket(address).close()
        make_runtime_dir(settings.runtime_dir)
        with guarded_context(events) as context:
            for endpoint in endpoints:
                with listening(context, zmq.PUB, endpoint, events):
                    pass
        finding.summary = f"free: {listed}"

    def _camera(self, camera: CameraSettings, finding: Finding) -> None:
        recognition = self._settings.recognition
        camera = DrawnRegions(self._settings.data_dir).applied_to(camera)
        with ThreadPoolExecutor(1) as pool:
            second = camera.substream and pool.submit(
                probe_stream, camera, self._seconds, recognition, None, self._abandoned, True
            )
            main = probe_stream(camera, self._seconds, recognition, self._engine, self._abandoned)
        finding.summary, finding.facts = _described(main), _facts(main)
        small = None
        if second and (failure := second.exception()):
            finding.ok = False
            finding.summary += f"; its substream fails: {failure}"
        elif second:
            small = second.result()
            finding.summary += f"; substream {_described(small)}"
            finding.facts["substream"] = _facts(small)
            if main.shows_another_view(small):
                main.faults.append("substream_differs")
        finding.ok &= not main.faults
        finding.facts["faults"] = main.faults
        finding.advice = [EXPLANATIONS[fault] for fault in main.faults]
        finding.advice += stream_advice(main, small, recognition)
        if self._engine:
            finding.advice += face_advice(main, recognition)


def _sink(sink: SinkSettings, finding: Finding) -> None:
    options = plugin_options("sinks", sink.type, sink.options, sink.name)
    if isinstance(options, PasswordSection):
        options.read_password()
    finding.summary = "its settings can be read; it was not contacted"


def _run_check(subject: str, check: Callable[[Finding], None]) -> Finding:
    finding = Finding(subject)
    try:
        check(finding)
    except (VisagedError, OSError) as error:
        finding.ok, finding.summary = False, str(error)
    return finding


def _described(stream: StreamProbe) -> str:
    interval, sizes = stream.keyframe_interval, stream.face_sizes
    keyframes = f"every {interval:.1f} s" if interval else f"at most once in {stream.seconds:.0f} s"
    faces = f", faces of {min(sizes):.0f} to {max(sizes):.0f} px" if sizes else ""
    return (
        f"{stream.codec} {stream.width}x{stream.height}, {stream.rate:.0f} fps, a keyframe {keyframes}{faces}"
    )


def _facts(stream: StreamProbe) -> dict[str, object]:
    sizes = stream.face_sizes
    return {
        "codec": stream.codec,
        "size": [stream.width, stream.height],
        "fps": round(stream.rate, 1),
        "keyframe_interval": stream.keyframe_interval and round(stream.keyframe_interval, 2),
        "face_sizes": {pick.__name__: round(pick(sizes)) for pick in (min, median, max)} if sizes else None,
    }
