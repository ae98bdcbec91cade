"""Checks of everything that the daemon will need, each with what to do about it."""

import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from threading import Event

import zmq

from visaged.doctor.camera_check import CameraCheck
from visaged.doctor.finding import Finding, run_check
from visaged.engine import Engine, load_engine
from visaged.gallery.store import Gallery
from visaged.journal.store import Journal
from visaged.plugins import Progress, plugin_options
from visaged.publishing.sockets import guarded_context, listening
from visaged.settings.camera import LOCAL, CameraSettings
from visaged.settings.folders import make_runtime_dir
from visaged.settings.http import listening_socket
from visaged.settings.password import PasswordSection
from visaged.settings.root import Settings
from visaged.settings.sinks import SinkSettings
from visaged.storage import require_writable
from visaged.supervisor.host import is_daemon_running

_LOW_DISK = 500_000_000  # bytes


class Doctor:
    def __init__(self, settings: Settings, seconds: float, progress: Progress) -> None:
        self._settings, self._seconds, self._progress = settings, seconds, progress
        self._engine: Engine | None = None
        self._abandoned = Event()

    def findings(self) -> Iterator[Finding]:
        settings = self._settings
        yield Finding("settings", str(settings.origin.file or "no file, so the defaults apply"))
        for warning in settings.stored.warnings():
            yield Finding(
                "setup", warning, ok=False, advice=["change or remove it on the console's Setup page"]
            )
        yield run_check("data", self._data)
        yield run_check("models", self._models)
        yield run_check("ports", self._ports)
        for sink in settings.sinks:
            yield run_check(f"sink {sink.name}", partial(_sink, sink))
        if not settings.cameras:
            yield Finding("cameras", "none", advice=["add one in the console, or give --source URL"])
        with ThreadPoolExecutor(8) as pool, ExitStack() as leaving:
            leaving.callback(self._abandoned.set)  # so that Ctrl-C need not wait for the cameras
            watched = [
                pool.submit(run_check, f"camera {camera.id}", partial(self._camera, camera))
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
        if camera.worker not in (None, LOCAL):
            finding.summary = f"not tried, since its video is to stay with worker {camera.worker}"
            return
        CameraCheck(camera, self._settings, self._seconds, self._engine, self._abandoned).run(finding)


def _sink(sink: SinkSettings, finding: Finding) -> None:
    options = plugin_options("sinks", sink.type, sink.options, sink.name)
    if isinstance(options, PasswordSection):
        options.read_password()
    finding.summary = "its settings can be read; it was not contacted"
