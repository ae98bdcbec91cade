"""Which worker a free camera goes to, by what each camera has been measured to cost. It does no I/O."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from statistics import fmean

_UNMEASURED = 0.05  # cores, while no camera has been measured
_LEAST = 0.01  # cores; reading a stream is not timed, and is not free
_MEMORY = 60.0  # seconds over which a cost is averaged
_REST = 300.0  # seconds for which a camera stays where balancing has put it
_STRAINED = 0.7  # of a worker's cores
_UNEVEN = 1.3  # the ratio of two workers' loads from which cameras move


class Placement:
    def __init__(self) -> None:
        self.owners: dict[str, str] = {}  # by camera
        self._spent: dict[str, tuple[float, float, float]] = {}  # fading sums of work and of time, and when
        self._moved: dict[str, float] = {}

    def measure(self, camera: str, seconds: float, now: float) -> None:
        """Takes the time that its analysis took since the last call."""
        work, elapsed, then = self._spent.get(camera, (0, 0, now - 1))
        fade = math.exp((then - now) / _MEMORY)
        self._spent[camera] = work * fade + seconds, elapsed * fade + now - then, now

    def keep(self, cameras: Mapping[str, object]) -> None:
        for known in (self.owners, self._spent, self._moved):
            for camera in known.keys() - cameras.keys():
                del known[camera]

    def loads(self, cores: Mapping[str, int]) -> dict[str, float]:
        """The share of each worker's cores that its cameras take."""
        loads, cost = dict.fromkeys(cores, 0.0), self._costs()
        for camera, worker in self.owners.copy().items():
            if worker in cores:
                loads[worker] += cost(camera) / cores[worker]
        return loads

    def place(self, cameras: Iterable[str], cores: Mapping[str, int]) -> None:
        """The costliest first, each where it leaves the lowest load."""
        loads, cost = self.loads(cores), self._costs()
        for camera in sorted(cameras, key=cost, reverse=True):
            worker = self.owners[camera] = _roomiest(loads, cores, cost(camera))
            loads[worker] += cost(camera) / cores[worker]

    def moves(
        self, free: Iterable[str], in_use: set[str], cores: Mapping[str, int], now: float
    ) -> Iterator[tuple[str, str]]:
        """Cameras, each with the worker that would bear it better.

        A move ends a camera's visits, so one that is `in_use` moves only from a worker that is strained, or
        to one that has nothing to do.
        """
        loads, cost = self.loads(cores), self._costs()
        if max(loads.values()) <= _UNEVEN * min(loads.values()):
            return
        idle = {worker for worker, load in loads.items() if not load}
        for camera in sorted(free, key=lambda each: (each in in_use, -cost(each))):
            source = self.owners.get(camera, "")
            if source not in cores or now - self._moved.get(camera, -math.inf) < _REST:
                continue
            target = _roomiest(loads, cores, cost(camera))
            after = loads[target] + cost(camera) / cores[target]
            helps = loads[source] > max(_UNEVEN * loads[target], after + cost(camera) / cores[source] / 4)
            if helps and (camera not in in_use or loads[source] > _STRAINED or target in idle):
                loads[source] -= cost(camera) / cores[source]
                loads[target], self._moved[camera] = after, now
                yield camera, target

    def _costs(self) -> Callable[[str], float]:
        """In cores. A camera that has not been measured counts as the average one."""
        spent = self._spent.copy()
        costs = {camera: _LEAST + work / elapsed for camera, (work, elapsed, _) in spent.items()}
        usual = fmean(costs.values()) if costs else _UNMEASURED
        return lambda camera: costs.get(camera, usual)


def _roomiest(loads: Mapping[str, float], cores: Mapping[str, int], cost: float) -> str:
    return min(loads, key=lambda worker: loads[worker] + cost / cores[worker])
