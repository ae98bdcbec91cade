"""The Prometheus metrics, gathered at each scrape. docs/monitoring.md lists them. None names a person."""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from importlib.metadata import version
from itertools import accumulate
from types import SimpleNamespace
from typing import get_args

from prometheus_client import ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric

from visaged.events import EventType, Outcome
from visaged.faults import CameraFault, OptionalModel
from visaged.publishing.publisher import PublisherStatistics
from visaged.supervisor.health import CameraHealth, Distribution
from visaged.supervisor.supervisor import Supervisor

Rows = Iterable[tuple[tuple[str, ...], float | None]]  # label values, and the value if there is one

_VERSION = version("visaged")


def exposition(supervisor: Supervisor) -> bytes:
    """In the text format, version 0.0.4."""
    cameras, stats = supervisor.health.cameras(), supervisor.publisher.statistics()
    families = [*_daemon(supervisor), *_processes(supervisor), *_cameras(cameras), *_publisher(stats)]
    families += _cluster(supervisor)
    return generate_latest(SimpleNamespace(collect=lambda: families))


def missing_models(supervisor: Supervisor) -> dict[OptionalModel, str]:
    """What the cameras cannot see, and why. Empty until the engine has loaded."""
    index = supervisor.gallery_index
    return index.missing if index else {}


def _family(name: str, meaning: str, rows: Rows, *labels: str) -> Metric:
    """A counter if its name says so, and otherwise a gauge."""
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    family = kind(f"visaged_{name}", meaning, labels=labels)
    for values, value in rows:
        if value is not None:
            family.add_metric(values, value)
    return family


def _single(name: str, meaning: str, value: float) -> Metric:
    return _family(name, meaning, [((), value)])


def _by(label: str, name: str, meaning: str, values: Mapping[str, float | None]) -> Metric:
    return _family(name, meaning, (((key,), value) for key, value in values.items()), label)


def _with_zeros(counts: Mapping[str, float], keys: Iterable[str]) -> dict[str, float]:
    """A series that appears only with its first count hides that count from `increase`."""
    return {**dict.fromkeys(keys, 0), **counts}


def _daemon(supervisor: Supervisor) -> Iterator[Metric]:
    build = _VERSION, supervisor.settings.engine
    yield _family("info", "The version and engine in use.", [(build, 1)], "version", "engine")
    yield _single("healthy", "1 while /healthz answers 200.", not supervisor.faults())
    yield _single("settings_current", "0 if the last reload was refused.", supervisor.settings_current)
    yield _single("gallery_people", "People enrolled.", len(supervisor.people))
    current = supervisor.workers_have(supervisor.gallery_version)
    yield _single("gallery_current", "0 while the cameras lack the latest gallery.", current)
    index = supervisor.gallery_index
    tightening = index.tightening if index else 0
    yield _single("gallery_tightening", "How much closer than usual the enrolled people are.", tightening)
    missing = {model: model in missing_models(supervisor) for model in get_args(OptionalModel)}
    yield _by(
        "model", "model_missing", "1 if the daemon runs without this model, for want of its file.", missing
    )


def _cluster(supervisor: Supervisor) -> Iterator[Metric]:
    """docs/cluster.md lists these."""
    if (cluster := supervisor.cluster) is None:
        return
    workers = cluster.summaries()
    yield _single("cluster_connected", "1 while the supervisor is connected to NATS.", cluster.is_connected)
    yield _single("cluster_rejected_total", "Messages that were malformed, and ignored.", cluster.rejected)
    for name, key, meaning in (
        ("worker_up", "up", "1 while it is joined."),
        ("worker_cores", "cores", "The cores that it may use."),
        ("worker_load_ratio", "load", "The share of them that its cameras take."),
        ("worker_gallery_current", "gallery_current", "0 while it lacks the latest gallery index."),
        ("worker_held_events", "held", "Events that it has yet to see journalled."),
        ("worker_dropped_events_total", "dropped", "Events for which it had no room."),
        ("worker_clock_skew_seconds", "skew", "By how much its clock is ahead of the supervisor's."),
    ):
        yield _by("worker", name, meaning, {each.name: getattr(each, key) for each in workers})
    rows = (((each.name, camera), 1) for each in workers for camera in each.cameras)
    yield _family("worker_camera", "1 for each camera of each worker.", rows, "worker", "camera")


def _processes(supervisor: Supervisor) -> Iterator[Metric]:
    restarts = {each.name: each.restarts for each in supervisor.processes}
    yield _by("process", "process_restarts_total", "Processes that died or hung.", restarts)
    children = {each.name: child.pid for each in supervisor.processes if (child := each.child)}
    pids = {"supervisor": os.getpid()} | children
    usage = {label: _usage(pid) for label, pid in pids.items()}
    for name, meaning in {
        "process_cpu_seconds_total": "CPU time of each process.",
        "process_resident_memory_bytes": "Resident memory of each process.",
        "process_open_fds": "Open files of each process.",
    }.items():
        yield _by("process", name, meaning, {label: each.get(name) for label, each in usage.items()})


def _usage(pid: int) -> dict[str, float]:
    collector = ProcessCollector(pid=lambda: pid, registry=None)
    return {sample.name: sample.value for family in collector.collect() for sample in family.samples}


def _cameras(cameras: list[CameraHealth]) -> Iterator[Metric]:
    def each(name: str, meaning: str, value: Callable[[CameraHealth], float | None]) -> Metric:
        return _by("camera", name, meaning, {camera.id: value(camera) for camera in cameras})

    def split(
        name: str, meaning: str, label: str, values: Callable[[CameraHealth], Mapping[str, float]]
    ) -> Metric:
        rows = (((camera.id, key), value) for camera in cameras for key, value in values(camera).items())
        return _family(name, meaning, rows, "camera", label)

    def histogram(name: str, meaning: str, of: Callable[[CameraHealth], Distribution]) -> Metric:
        family = HistogramMetricFamily(f"visaged_{name}", meaning, labels=["camera"])
        for camera in cameras:
            bounds = [*(str(float(bound)) for bound in of(camera).bounds), "+Inf"]
            buckets = list(zip(bounds, accumulate(of(camera).counts), strict=True))
            family.add_metric([camera.id], buckets, of(camera).total)
        return family

    now = time.time()
    yield each("camera_up", "1 while the camera sends packets.", lambda c: bool(c.up))
    yield each("camera_substream_up", "1 while its substream sends packets.", lambda c: c.substream_up)
    yield split(
        "camera_fault",
        "1 while this keeps a camera that is up from naming people.",
        "fault",
        lambda c: {fault: fault in c.faults for fault in get_args(CameraFault)},
    )
    yield each("camera_reconnects_total", "Reconnections after an outage.", lambda c: c.reconnects)
    yield each(
        "frame_age_seconds", "Time since the latest frame's capture.", lambda c: c.newest and now - c.newest
    )
    yield each("frames_received_total", "Frames that the main stream sent.", lambda c: c.counts["packets"])
    yield each("frames_decoded_total", "Frames that were decoded.", lambda c: c.counts["decoded"])
    yield each("frames_analysed_total", "Frames that were analysed.", lambda c: c.counts["analysed"])
    yield split(
        "frames_dropped_total",
        "Frames lost to overload or damage.",
        "reason",
        lambda c: {"overload": c.counts["shed_packets"], "damaged": c.counts["damaged"]},
    )
    yield each("analysis_rate_ratio", "The share of the set rate that load allows.", lambda c: 1 / c.pace)
    yield each("queue_delay_seconds", "The longest wait for the worker in the last second.", lambda c: c.lag)
    yield split("stage_seconds_total", "Time spent in each stage.", "stage", lambda c: c.stage_seconds)
    yield each(
        "faces_embedded_total", "Views of faces whose features were taken.", lambda c: c.counts["embedded"]
    )
    yield split(
        "faces_rejected_total",
        "Views of faces that were not used.",
        "reason",
        lambda c: {**c.rejected, "too_many": c.counts["shed_faces"]},
    )
    yield split(
        "visits_total", "Visits that ended.", "outcome", lambda c: _with_zeros(c.visits, get_args(Outcome))
    )
    yield each("visits_not_seen_total", "Visits that ended with no face seen.", lambda c: c.not_seen)
    yield each("camera_tightening", "How much closer than usual its visitors are.", lambda c: c.tightening)
    yield each("spoofs_total", "Visits that were of a photo or a screen.", lambda c: c.spoofs)
    yield histogram("face_size_pixels", "The side of each face found.", lambda c: c.face_sizes)
    yield histogram(
        "time_to_name_seconds", "From a visit's first view to its name.", lambda c: c.times_to_name
    )
    yield histogram(
        "event_delay_seconds", "From the deciding frame to publishing `identified`.", lambda c: c.delays
    )
    yield histogram("deciding_frames", "Frames in each window that gave a name.", lambda c: c.deciding_frames)


def _publisher(stats: PublisherStatistics) -> Iterator[Metric]:
    events = _with_zeros(stats.events, get_args(EventType))
    requests = _with_zeros(stats.requests, ("ok", "invalid", "busy", "failed"))
    yield _by("type", "events_total", "Events published.", events)
    yield _by("result", "requests_total", "Answers on the request socket.", requests)
    yield _single("journal_seq", "The latest event's number.", stats.seq)
    yield _single("journal_writable", "0 while the journal cannot be written.", stats.journal_writable)
    yield _single(
        "journal_damaged", "1 while a damaged journal is in use or set aside.", stats.journal_damaged
    )
    yield _single(
        "events_not_durable_total", "Events published before they were journalled.", stats.not_durable
    )
    for name, key, meaning in (
        ("sink_up", "up", "0 while the sink's deliveries fail."),
        ("sink_backlog_events", "backlog", "Events that wait for the sink."),
        ("sink_delivered_total", "delivered", "Events delivered."),
        ("sink_failures_total", "failures", "Failed deliveries, to be retried."),
        ("sink_dropped_total", "dropped", "Events that were refused, or expired undelivered."),
    ):
        yield _by("sink", name, meaning, {sink: getattr(each, key) for sink, each in stats.sinks.items()})
