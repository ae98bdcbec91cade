"""Stands in for many workers, in one process. benchmarks/cluster.py starts it.

Each has a real connection, lease, session and outbox. Only the cameras are simulated: nothing is decoded or
recognised. Each visit is `appeared`, `identified` and `left`, as one of 10,000 people, and each event carries
one portrait of 6 kB. There are no scenes, clips or lessons. Each camera's counts are sent once a second.

It reads "RATE SECONDS" on standard input, produces that many events a second, and prints how many it did.
"""

import asyncio
import gc
import json
import logging
import os
import random
import sys
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future
from pathlib import Path
from uuid import uuid4

from nats.aio.client import Client

from visaged.agent.uplink import Uplink
from visaged.cluster.connection import Connector, together
from visaged.events import Event
from visaged.processes.messages import (
    Assignment,
    CameraProgress,
    ConnectionChange,
    Heartbeat,
    PackedIndex,
    Reported,
    SentStats,
)
from visaged.processes.questions import BusyError
from visaged.settings.cluster import ClusterSettings

PEOPLE = 10_000
PORTRAIT = os.urandom(6000)
OPEN_VISITS = 2000


class SimulatedWorker:
    def __init__(self, name: str, settings: ClusterSettings, models: dict[str, str]) -> None:
        self.cores, self.models, self.visits = 16, models, {}
        self.index: PackedIndex | None = None
        self.cameras: list[str] = []
        self.uplink, self._connector = Uplink(name), Connector(settings, name, name)

    def watched(self) -> list[str]:
        return self.cameras

    def assign(self, assignment: Assignment, term: int) -> None:
        self.cameras = [camera.id for camera in assignment.cameras]
        self.repeat_states()

    def adopt(self, index: PackedIndex) -> None:
        self.index = index

    def ask(self, request: object) -> Future[bytes]:
        raise BusyError("a simulated camera has no picture")

    def repeat_states(self) -> None:
        for camera in self.cameras:
            self.uplink.report(ConnectionChange(camera, None))

    async def run(self) -> None:
        await together(self._connector.keep_serving(self._serve, patient=False), self._beat())

    async def _serve(self, nats: Client) -> None:
        await together(self.uplink.keep_lease(nats), self.uplink.keep_joined(nats, self))

    async def _beat(self) -> None:
        stages = dict.fromkeys(("decode", "motion", "detect", "embed"), 0.02)
        stats = SentStats({"packets": 15, "decoded": 8, "analysed": 5}, stages, {}, [64.0], [], [])
        while True:
            await asyncio.sleep(1)
            progress = CameraProgress(stats, time.time(), [], 0)
            self.uplink.report(Heartbeat(dict.fromkeys(self.cameras, progress), 1, 0))


def events(workers: list[SimulatedWorker]) -> Iterator[tuple[SimulatedWorker, Event]]:
    chance, under_way = random.Random(0), deque()
    while True:
        worker, number = chance.choice(workers), chance.randrange(PEOPLE)
        event = {"camera": chance.choice(worker.cameras), "visit": uuid4().hex, "stream_time": 1.0}
        event |= {"box": [10, 10, 64, 64], "person": None, "distance": None, "similarity": None, "live": True}
        yield worker, event | {"type": "appeared", "face_seen": True}
        person = {"id": f"{number:032x}", "name": f"Resident {number}"}
        event |= {"person": person, "distance": 0.7, "similarity": 0.75, "frames": 3}
        yield worker, event | {"type": "identified"}
        under_way.append((worker, event | {"type": "left", "outcome": "known", "face_seen": True}))
        if len(under_way) > OPEN_VISITS:
            yield under_way.popleft()


async def produce(workers: list[SimulatedWorker]) -> None:
    """Each event bears the time at which it was due, so that a slow simulation counts as delay."""
    rate, seconds = map(int, (await asyncio.to_thread(sys.stdin.readline)).split())
    began = time.time()
    for number, (worker, event) in zip(range(rate * seconds), events(workers), strict=False):
        if (due := began + number / rate) > time.time():
            await asyncio.sleep(due - time.time())
        worker.uplink.report(Reported(event | {"time": due}, (PORTRAIT,)))
    print(rate * seconds, flush=True)
    await asyncio.Event().wait()


async def main(cluster: dict[str, str], names: list[str], models: dict[str, str]) -> None:
    passwords = Path(cluster["password_file"]).parents[1] / "nats"
    logins = {name: cluster | {"password_file": passwords / f"{name}.password"} for name in names}
    workers = [SimulatedWorker(name, ClusterSettings(**login), models) for name, login in logins.items()]
    await together(produce(workers), *(worker.run() for worker in workers))


if __name__ == "__main__":
    logging.disable(logging.WARNING)  # each would say that it waits for the supervisor to start
    gc.set_threshold(50_000)
    asyncio.run(main(**json.loads(sys.argv[1])))
