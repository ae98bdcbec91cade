"""The supervisor's end, with a real journal, invented workers and no NATS."""

import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from itertools import count
from types import SimpleNamespace

import pytest

from tests.events.support import ONE, TWO, event, publisher_in, settings_in
from visaged.cluster import scheduler
from visaged.cluster.coordinator import Coordinator
from visaged.cluster.gateway import LeaseSnapshot
from visaged.cluster.ingest import Host
from visaged.cluster.placement import Placement
from visaged.cluster.protocol import (
    RELEASE,
    WIRE,
    AssignmentUpdate,
    ForgottenPeople,
    Hello,
    NoSession,
    NumberedReport,
    ReportBatch,
    WorkerStatus,
)
from visaged.cluster.session import WorkerSession
from visaged.evidence.store import EvidenceStore
from visaged.gallery.store import Gallery
from visaged.media import Media, Span
from visaged.processes.assigned import AssignedCamera
from visaged.processes.messages import (
    REMOVED,
    Assignment,
    ConnectionChange,
    FittedIndex,
    PackedIndex,
    Reported,
    Stop,
)
from visaged.settings.recognition import RecognitionSettings
from visaged.supervisor.corrections import Corrector
from visaged.supervisor.health import Health

CLUSTER = {"url": "nats://127.0.0.1:1"}  # never opened
PINS = {"gate": "north", "door": None}
ATTEMPTS = count()


class Site:
    def __init__(self, stack, data_dir, monkeypatch, pins, local_cores):
        self.heard, self.local, self._ahead = [], [], 0
        monkeypatch.setattr(scheduler, "time", SimpleNamespace(monotonic=self._now))
        settings, health = settings_in(data_dir, cluster=CLUSTER), Health()
        publisher = stack.enter_context(publisher_in(data_dir, cluster=CLUSTER))
        publisher.listen(self.heard.append)
        gallery, evidence = stack.enter_context(Gallery(data_dir)), EvidenceStore(settings)
        self.corrector = Corrector(publisher.journal, gallery, evidence, publisher.emit)
        self.corrector.recall(publisher.open_visits())
        health.keep(pins)
        calls = (
            self.corrector.relay_all,
            lambda _: None,
            health.connected,
            self.local.append,
            lambda task: task(),
        )
        self.cluster = Coordinator(settings, Host(publisher, evidence, *calls))
        self.cluster.adopt(FittedIndex(1, PackedIndex("digest", b"", {}), None, {}, {}, 0))
        self.configure(pins, local_cores)
        self.wait(0)

    def _now(self):
        return time.monotonic() + self._ahead

    def configure(self, pins, local_cores=0):
        cameras = [
            AssignedCamera(id=name, url=f"rtsp://u:{name}-pw@h/", worker=pin) for name, pin in pins.items()
        ]
        self.cluster.assign(Assignment(RecognitionSettings(), tuple(cameras), False), local_cores)

    def wait(self, seconds, holders=(), heard=()):
        """`holders` have leases, unless it is None: then NATS is out of reach."""
        self._ahead += seconds
        for worker in heard:
            worker.session.heard = self._now()
        self.cluster._gateway.leases = (
            None if holders is None else LeaseSnapshot(0, self._now(), set(holders))
        )
        self.cluster.tick()

    def join(self, name, cameras=(), visits=(), attempt=None):
        hello = Hello(
            "0" * 32,
            next(ATTEMPTS) if attempt is None else attempt,
            RELEASE,
            {},
            1,
            None,
            [*cameras],
            [*visits],
        )
        worker = Worker(self.cluster, name, hello)
        worker.session.heard = self._now()
        return worker

    def told(self):
        return [(each["type"], each["visit"], each.get("reason")) for each in self.heard if "visit" in each]


class Worker:
    def __init__(self, cluster, name, hello):
        self._cluster, self.orders = cluster, []
        self.session = WorkerSession(
            name, hello, lambda packed: packed and self.orders.append(WIRE.loads(packed))
        )
        self.reply = cluster.greet(self.session).result()

    @property
    def update(self):
        return [order for order in self.orders if isinstance(order, AssignmentUpdate)][-1]

    @property
    def cameras(self):
        return [camera.id for camera in self.update.assignment.cameras]

    def report(self, first, *messages, age=0):
        packed = (WIRE.dumps(Reported(each, ()) if isinstance(each, dict) else each) for each in messages)
        reports = [NumberedReport(n, time.time() - age, each) for n, each in enumerate(packed, first)]
        self._cluster.receive(self.session, WIRE.dumps(ReportBatch(reports)))

    def acknowledge(self):
        self.session.status = WorkerStatus("", self.update.revision, None, 0, 0, 0, [])


@pytest.fixture
def running(tmp_path, monkeypatch):
    @contextmanager
    def running(pins=PINS, local_cores=0):
        with ExitStack() as stack:
            yield Site(stack, tmp_path, monkeypatch, pins, local_cores)

    return running


def visit(name="v1", camera="door"):
    kinds = ("appeared", None, {}), ("identified", ONE, {}), ("left", ONE, {"outcome": "known"})
    return [event(kind, person, camera, name, **more) for kind, person, more in kinds]


def test_a_worker_hears_first_of_the_forgotten_and_gets_only_its_own_passwords(running):
    with running({"gate": "north", "yard": "south"}) as site:
        site.cluster.forget([ONE.id])
        north = site.join("north")
    assert north.orders[0] == ForgottenPeople([ONE.id])
    packed = b"".join(map(WIRE.dumps, north.orders))
    assert b"gate-pw" in packed and b"yard-pw" not in packed


def test_what_is_sent_again_after_a_restart_is_journalled_once_and_marked(running):
    events = visit(camera="gate")
    with running() as site:
        site.join("north").report(1, *events[:2])
    with running() as site:
        north = site.join("north", ["gate", "door"], ["v1"])
        north.report(1, *events, age=60)
        assert (north.reply.taken, north.session.confirmed, north.cameras) == (2, 3, ["gate", "door"])
    assert site.told() == [("left", "v1", None)] and site.heard[-1]["replayed"]


def test_a_correction_outlasts_a_restart_while_its_visit_goes_on(running):
    with running() as site:
        site.join("north").report(1, *visit()[:2])
        site.corrector.correct("v1", TWO)
    with running() as site:
        site.join("north", ["door"], ["v1"]).report(3, visit()[2])
    assert site.heard[-1]["person"] == TWO.as_field()


def test_a_free_camera_moves_only_once_the_lease_is_known_to_have_ended(running):
    with running() as site:
        site.join("north").report(1, *visit()[:2], *visit("v2", "gate")[:2])
        south = site.join("south")
        for holders in (None, ["north"]):
            site.wait(8, holders, heard=[south])
            assert (south.cameras, len(site.told())) == ([], 4)
        site.wait(1, heard=[south])
        assert (south.cameras, site.told()[4:]) == (["door"], [("left", "v1", "interrupted")])
        site.wait(scheduler.ABANDON_SECONDS, heard=[south])
        assert site.told()[5:] == [("left", "v2", "interrupted")]


def test_a_new_supervisor_waits_for_the_workers_of_the_last(running):
    with running() as site:
        site.join("north").report(1, *visit()[:2])
    with running(local_cores=1) as site:
        site.wait(60, ["north"])
        assert (site.local[-1].cameras, site.told()) == ((), [])
        site.wait(1)
        assert [camera.id for camera in site.local[-1].cameras] == ["door"]
        assert site.told() == [("left", "v1", "interrupted")]


def test_a_verdict_for_a_visit_that_was_closed_is_a_correction_and_no_second_left(running):
    appeared, *rest = visit()
    with running() as site:
        site.join("north").report(1, appeared)
        site.wait(8)
        site.join("north", visits=["v1"]).report(2, *rest, age=8)
    assert site.told() == [("appeared", "v1", None), ("left", "v1", "interrupted"), ("corrected", "v1", None)]
    assert {"person": ONE.as_field(), "past": True, "replayed": True}.items() <= site.heard[-1].items()


def test_visits_are_closed_when_their_process_dies_or_their_worker_starts_afresh(running):
    with running() as site:
        died = ConnectionChange("door", "its capture worker was killed")
        site.join("north").report(1, visit()[0], visit("v2", "gate")[0], died)
        assert site.told()[2:] == [("left", "v1", "interrupted")]
        assert site.join("north", attempt=0).reply == NoSession()  # an old one, that was long on its way
        assert len(site.told()) == 3
        site.join("north")
        assert site.told()[3:] == [("left", "v2", "interrupted")]


def test_a_camera_that_is_pinned_elsewhere_waits_until_it_is_let_go(running):
    with running({"door": "local"}) as site:
        north, south = site.join("north"), site.join("south")
        site.configure({"door": "north"})
        assert (site.local[-1].cameras, north.cameras) == ((), [])
        site.cluster.take_local(ConnectionChange("door", REMOVED))
        site.wait(0)
        assert north.cameras == ["door"]
        site.configure({"door": "south"})
        site.wait(6, heard=[north, south])
        assert (north.cameras, south.cameras) == ([], [])
        north.acknowledge()
        site.wait(0, heard=[north, south])
        assert south.cameras == ["door"]
    assert not site.heard  # a move is no outage


@pytest.mark.parametrize(
    "message",
    [
        event("forgotten"),
        event(person=None),
        event(time=float("nan")),
        event(seq=1),
        event(visit="../../name"),
        event(box=[1]),
        event("left"),
        Media("a/b", "scene", Span("door", time.time(), time.time()), b""),
        ConnectionChange("door", ""),
        Stop(),
    ],
)
def test_a_malformed_report_is_skipped_and_the_next_is_taken(running, message):
    with running() as site:
        north = site.join("north")
        north.report(1, message, visit()[0])
    assert (site.cluster.rejected, north.session.confirmed, site.told()) == (1, 2, [("appeared", "v1", None)])


def test_cameras_are_spread_by_measured_load_and_by_cores():
    placement, costs = Placement(), {"busy": 0.6, **{f"quiet{n}": 0.1 for n in range(6)}}
    for camera, cost in costs.items():
        placement.measure(camera, cost, now=1)
    placement.place(costs, {"north": 1, "south": 1})
    assert sorted(Counter(placement.owners.values()).values()) == [1, 6]
    assert not list(placement.moves(costs, set(), {"north": 1, "south": 1}, now=2))

    cores = {"north": 1, "south": 1, "west": 4}
    placement.owners |= dict(list(placement.moves(costs, set(), cores, now=2)))
    assert placement.owners["busy"] == "west" and max(placement.loads(cores).values()) < 0.35
