"""The daemon's first process. It owns the journal and the sockets, and keeps the other processes running."""

import logging
import signal
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, Any, Self

from visaged.configuration import with_stored
from visaged.errors import InputError, StorageError, VisagedError
from visaged.events import Event, Person
from visaged.evidence.keeping import Keeping
from visaged.evidence.store import EvidenceStore
from visaged.gallery.store import Gallery
from visaged.jobs import actions
from visaged.media import Media
from visaged.plugins import Progress, no_progress
from visaged.processes.assigned import AssignedCameras
from visaged.processes.child import Ended
from visaged.processes.messages import (
    Advance,
    Assignment,
    ConnectionChange,
    FirstCertificate,
    FittedIndex,
    FrameRequest,
    Heartbeat,
    LiveView,
    ModelSettings,
    OfferedLesson,
    Reported,
    ViewRequest,
)
from visaged.processes.questions import BusyError
from visaged.processes.supervised import SupervisedProcess
from visaged.processes.tasks import Tasks
from visaged.publishing.publisher import Publisher
from visaged.settings.camera import LOCAL, CameraSettings, Regions
from visaged.settings.folders import make_runtime_dir
from visaged.settings.root import Settings
from visaged.storage import require_writable
from visaged.supervisor.access_request import gather_for_command
from visaged.supervisor.corrections import Corrector
from visaged.supervisor.forgetting import Forgetter
from visaged.supervisor.handover import HandoverServer
from visaged.supervisor.health import Health
from visaged.supervisor.host import forbid_core_dumps, notify, sole_daemon
from visaged.supervisor.job_client import JobClient, chained
from visaged.supervisor.regions import DrawnRegions
from visaged.supervisor.reloading import check_cameras, reloaded, start_sinks
from visaged.supervisor.worker_pool import WorkerPool, most_workers

if TYPE_CHECKING:
    from visaged.cluster.coordinator import Coordinator

log = logging.getLogger(__name__)

TICK = 0.5  # seconds between polls of the gallery and the processes


class Supervisor:
    """A context manager. One thread calls `start` and then `run`; any thread may use the rest."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.settings_current = True  # False while the file holds settings that were refused
        self.health = Health()
        self.people: list[Person] = []  # those enrolled, at most a tick ago
        self._tasks = Tasks()
        self.job_client = JobClient(settings, self._enqueue, wake=lambda: self._tasks.put(self._tick))
        self.workers = WorkerPool(self._enqueue)
        self.cluster: Coordinator | None = None
        self.gallery_index: FittedIndex | None = None  # the latest that the workers were sent
        self._cameras = AssignedCameras(settings.data_dir)
        self._progress: Progress = no_progress
        self.gallery_version: int | None = None
        self._gallery_error: str | None = None
        self._ticked = 0.0
        self.stopping = False

    def __enter__(self) -> Self:
        settings = self.settings
        check_cameras(settings)
        forbid_core_dumps()
        with ExitStack() as stack:
            stack.enter_context(sole_daemon(settings.data_dir))
            for database in ("gallery.db", "journal.db"):
                require_writable(settings.data_dir / database)
            make_runtime_dir(settings.runtime_dir)
            self.gallery = stack.enter_context(Gallery(settings.data_dir))
            # The loop has a connection of its own, since a request may wait for long on the other.
            self._loop_gallery = stack.enter_context(Gallery(settings.data_dir))
            self.people = self.gallery.people()
            self.regions = DrawnRegions(settings.data_dir)
            self.keeping = Keeping(settings.data_dir, settings.snapshots.keep)
            self.evidence = stack.enter_context(EvidenceStore(settings, self.keeping.is_on))
            self.evidence.expire()
            scene = partial(self.evidence.read, kind="scene")
            # The stored sinks follow, each only if it can start.
            first = settings.model_copy(update={"sinks": settings.without_stored().sinks})
            self.publisher = Publisher(first, self.check, self.evidence.best, scene, lambda: self.people)
            stack.enter_context(self.publisher).listen(self.health.published)
            self.settings = start_sinks(self.publisher, settings)
            stack.callback(self._stop_processes)
            self.corrector = Corrector(
                self.publisher.journal, self.gallery, self.evidence, self.publisher.emit
            )
            self.forgetter = Forgetter(
                self.gallery, self.evidence, self._run_search, self.publisher.repair_journal
            )
            stack.enter_context(self._handover_server())
            if settings.cluster.url:
                self.cluster = stack.enter_context(self._coordinator())
            self._assign()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        notify("STOPPING=1")
        self._stack.close()

    def obey_signals(self) -> None:
        signal.signal(signal.SIGHUP, lambda *_: self._tasks.put(self._reload))
        for ending in (signal.SIGTERM, signal.SIGINT):
            signal.signal(ending, lambda *_: self.stop())

    def start(self, progress: Progress = no_progress) -> bool:
        """Returns True once every process works, or False if it was stopped first."""
        self._progress = progress
        while not self.stopping and self.faults():
            self._step()
            if self.gallery_index is None and (failure := self.job_client.refit_failure):
                raise failure
            if crashing := [process.name for process in self.processes if process.restarts > 2]:
                raise BusyError(f"process {crashing[0]} cannot start: the log says why")
        self._progress = no_progress
        if not self.stopping:
            notify("READY=1")
        return not self.stopping

    def run(self) -> None:
        while not self.stopping:
            self._step()

    def stop(self) -> None:
        self.stopping = True
        self._tasks.put(lambda: None)

    @property
    def processes(self) -> tuple[SupervisedProcess, ...]:
        return self.job_client.process, *self.workers.processes

    def faults(self) -> list[str]:
        """Why the daemon is unhealthy, if it is. A camera that is down does not count."""
        faults = [f"process {each.name} is not working" for each in self.processes if not each.working]
        faults += self.job_client.faults()
        if self.gallery_index is None:
            faults.append("the gallery is not loaded yet")
        if time.monotonic() - self._ticked > self.settings.service.hang_timeout:
            faults.append("the supervisor is not working")
        return faults

    def workers_have(self, version: int | None) -> bool:
        """Whether they were sent the index of that version of the gallery."""
        return self.gallery_index is not None and self.gallery_index.version == version

    def camera(self, name: str) -> CameraSettings:
        """Its settings, with any zones and masks that were drawn in the console."""
        for camera in self.settings.cameras:
            if camera.id == name:
                return self.regions.applied_to(camera)
        raise InputError(f"there is no camera {name!r}")

    def set_regions(self, camera: str, regions: Regions | None, version: str | None = None) -> None:
        """None restores the zones and masks from the settings file."""
        self.regions.replace(self.camera(camera).id, regions, version)
        self._tasks.put(self._assign)

    def take_stored(self) -> Future[None]:
        """Puts in force what the console has stored. The settings file, maybe half edited, is not read."""
        return self._tasks.call(lambda: self._adopt(with_stored(self.settings)))

    def set_keeping(self, keep: bool) -> None:
        """Returns once what is held has been saved."""
        self.keeping.choose(keep)
        self.evidence.configure(self.settings, keep)
        self._tasks.put(self._assign)
        self.evidence.save()

    def frame(
        self, camera: str, annotated: bool = False, max_width: int | None = None, quality: int = 80
    ) -> Future[bytes]:
        """What a camera sees now, as JPEG."""
        return self._ask(FrameRequest(self.camera(camera).id, annotated, max_width, quality))

    def view(self, camera: str, max_width: int | None) -> Future[LiveView]:
        return self._ask(ViewRequest(self.camera(camera).id, max_width))

    def check(self, request: dict[str, Any]) -> Future[list[dict[str, Any]]]:
        """Who is in the request's `image`, or in its `camera`'s frame. `method` and `person` are optional."""

        def check_image(image: bytes) -> Future[list[dict[str, Any]]]:
            job = partial(actions.checked_faces, image, request.get("method"), request.get("person"))
            return self.job_client.submit(job, "checks")

        if request.get("camera") is None:
            return check_image(request["image"])
        return chained(self.frame(request["camera"], quality=95), check_image)

    def _ask(self, request: FrameRequest | ViewRequest) -> Future[Any]:
        if self.cluster and self.cluster.worker_of(request.camera) != LOCAL:
            return self.cluster.ask(request)
        return self.workers.ask(request)

    def _coordinator(self) -> "Coordinator":
        self.settings.cluster.require_client()
        from visaged.cluster.coordinator import Coordinator
        from visaged.cluster.ingest import Host

        self.corrector.recall(self.publisher.open_visits())
        host = Host(
            self.publisher,
            self.evidence,
            self.corrector.relay_all,
            self._take,
            self._note_connection,
            self._assign_here,
            self._tasks.put,
        )
        return Coordinator(self.settings, host)

    def _run_search(self, search: Callable[..., list[str]]) -> list[str]:
        """Not in the uploads lane, where it could wait for minutes."""
        return self.job_client.submit(search, "refits").result()

    def _handover_server(self) -> HandoverServer:
        def forget(person_id: str) -> None:
            self.forgetter.forget(self.gallery.person(person_id))

        verbs: dict[str, Callable[..., None]] = {"forget": forget, "correct": self.corrector.correct_by_id}
        verbs["gather"] = partial(gather_for_command, self.gallery, self.publisher.journal, self.evidence)
        return HandoverServer(self.settings.data_dir, verbs, self.gallery.scrub_if_due)

    def _step(self) -> None:
        if time.monotonic() - self._ticked >= TICK:
            self._tick()
        self._tasks.run_next(timeout=max(0, self._ticked + TICK - time.monotonic()))

    def _tick(self) -> None:
        if self.stopping:
            return
        self._ticked = time.monotonic()
        self.job_client.process.keep_running(self.settings.service.hang_timeout)
        for process in self.workers.processes:
            # A worker is silent until it has a gallery index, and the first index may wait for a download.
            if self.gallery_index or process.child is None:
                process.keep_running(self.settings.service.hang_timeout)
        try:
            self._follow_gallery()
            failure = self.job_client.refit_failure
        except StorageError as error:
            failure = error
        if failure and self.gallery_index and str(failure) != self._gallery_error:
            log.error("the cameras go on with the previous gallery: %s", failure)
        self._gallery_error = str(failure) if failure else None
        self.evidence.expire()
        if self._cameras.refresh():
            self._distribute()
        if self.cluster:
            self.cluster.tick()
        if not self.faults():
            notify("WATCHDOG=1")

    def _follow_gallery(self) -> None:
        if (version := self._loop_gallery.version()) != self.gallery_version:
            self.people, forgotten = self._loop_gallery.people(), self._loop_gallery.forgotten()
            merged = self._loop_gallery.merged()
            self.evidence.follow_merges(merged)
            self.evidence.forget(set(forgotten))
            for person_id, survivor in merged.items():
                self.publisher.forget(person_id, survivor)
            for person_id in forgotten:
                self.publisher.forget(person_id)
            if self.cluster:
                self.cluster.forget(forgotten)
            self.gallery_version = version
        last_learned = self._loop_gallery.last_learned()
        if gallery_index := self.job_client.fresh_gallery_index(version, last_learned, len(self.people)):
            if self.gallery_index is None:  # no worker tries again for a model that the job runner lacks
                self.workers.load(ModelSettings.of(self.settings, without=gallery_index.missing))
            self.gallery_index = gallery_index
            self.workers.adopt(gallery_index.packed)
            if self.cluster:
                self.cluster.adopt(gallery_index)

    def _enqueue(self, process: SupervisedProcess, message: object) -> None:
        self._tasks.put(lambda: self._receive(process, message))

    def _receive(self, process: SupervisedProcess, message: object) -> None:
        if not self.stopping:
            process.note_message(message)
        if isinstance(message, Ended):
            for camera in () if self.stopping else self.workers.cameras_of(process):
                self._receive_own(ConnectionChange(camera, f"its capture worker {message.how}"))
        else:
            self._receive_own(message)

    def _receive_own(self, message: object) -> None:
        (self.cluster.take_local if self.cluster else self._take)(message)

    def _take(self, message: object) -> None:
        match message:
            case Reported(event, portraits):
                self.evidence.add(event, portraits)
                self.corrector.relay(event)
            case Media():
                self.evidence.add_media(message)
            case OfferedLesson() if not self.corrector.has_settled(message.visit):
                self.job_client.learn(message)
            case ConnectionChange() if event_due := self._note_connection(message):
                if message.failure:
                    self.publisher.close_visits(message.camera)
                self.publisher.emit(event_due)
            case FirstCertificate(camera, server, certificate):
                if self._cameras.pin(camera, server, certificate):
                    self._distribute()
            case Heartbeat():
                self.health.beat(message)
            case Advance(task, done, total):
                self._progress(task, done, total)

    def _note_connection(self, change: ConnectionChange) -> Event | None:
        """Returns the event that is due, if one is."""
        self._cameras.note_connection(change.camera, change.substream, change.failure is not None)
        return self.health.connected(change)

    def _assign(self) -> None:
        cameras = [self.regions.applied_to(camera) for camera in self.settings.cameras]
        self.health.keep(camera.id for camera in cameras)
        self._cameras.configure(cameras)
        self._distribute()

    def _distribute(self) -> None:
        whole = Assignment(self.settings.recognition, tuple(self._cameras.by_id.values()), self.keeping.is_on)
        if self.cluster:
            self.cluster.assign(whole, most_workers(self.settings))
        else:
            self._assign_here(whole)

    def _assign_here(self, assignment: Assignment) -> None:
        self.workers.assign(assignment, most_workers(self.settings))

    def _reload(self) -> None:
        try:
            self._adopt(reloaded(self.settings))
        except Exception as error:
            foreseen = isinstance(error, VisagedError)
            log.error("the old settings stay in force: %s", error, exc_info=not foreseen)
            self.settings_current = False
            return
        self.settings_current = True
        log.info("the settings were reloaded")

    def _adopt(self, settings: Settings) -> None:
        self.settings = settings = start_sinks(self.publisher, settings)
        self.keeping.follow_settings(settings.snapshots.keep)
        self.evidence.configure(settings, self.keeping.is_on)
        self.job_client.configure(settings)
        self._assign()

    def _stop_processes(self) -> None:
        self.stopping = True
        self.workers.stop(others=[self.job_client.process])
        self._tasks.drain()
        # Joined workers go on with theirs.
        self.publisher.close_visits(visits=self.cluster.local_visits() if self.cluster else None)
