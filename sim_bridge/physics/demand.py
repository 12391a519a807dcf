"""The tasks that users' applications offer."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from sim_bridge.physics.draws import BLOCK_SLOTS, Draws, World
from sim_bridge.physics.part import Part, key
from uav_agent.errors import InputError
from uav_agent.policy.contract import Floats

_CELLS = 4096
_MOST_TASKS_PER_S = 1e5
_SAMPLES, _MOST_SAMPLED_BLOCKS = 50_000_000, 120
_sampled: dict[tuple[object, ...], Floats] = {}


class Demand(Part, frozen=True):
    def offered_mbit(self, world: World, draws: Draws) -> Iterator[Floats]:
        """Endless blocks (BLOCK_SLOTS, B, K) of what each user is offered in each slot."""
        raise NotImplementedError


@lru_cache(maxsize=64)
def _poisson_tables(mean: float) -> tuple[NDArray[np.float64], Floats]:
    """The distribution function, and the count in each cell of [0, 1): −1 where it has two."""
    counts = np.arange(1, mean + 8 * math.sqrt(mean) + 16)
    log_chances = np.cumsum(np.r_[-mean, np.log(max(mean, 1e-30) / counts)])
    cumulative = np.cumsum(np.exp(log_chances))
    edges = np.searchsorted(cumulative, np.arange(_CELLS + 1) / _CELLS, side="right")
    return cumulative, np.where(edges[:-1] == edges[1:], edges[:-1], -1).astype(np.float32)


def poisson(mean: float, uniform: Floats) -> Floats:
    """Poisson counts from uniform numbers, by inversion: far quicker than NumPy's own draw."""
    cumulative, cells = _poisson_tables(mean)
    flat = uniform.ravel("K")
    counts = cells.take((flat * _CELLS).astype(np.intp))
    unsure = np.flatnonzero(counts < 0)
    counts[unsure] = np.searchsorted(cumulative, flat[unsure], side="right")
    result = np.empty_like(uniform)
    result.ravel("K")[:] = counts
    return result


class Bursty(Demand, frozen=True, tag="bursty"):
    """Poisson tasks, from users who switch unseen between busy and idle."""

    task_mbit: Annotated[float, key(1e-4, 1000, "Size of one task")] = 0.01
    busy_mbit_s: Annotated[float, key(0, 1e4, "Mean offered by a busy user")] = 1.7
    idle_mbit_s: Annotated[float, key(0, 1e4, "Mean offered by an idle user")] = 0.1
    busy_s: Annotated[float, key(0.1, 1e6, "Mean length of a busy spell")] = 30.0
    idle_s: Annotated[float, key(0.1, 1e6, "Mean length of an idle spell")] = 90.0

    def __post_init__(self) -> None:
        if max(self.busy_mbit_s, self.idle_mbit_s) / self.task_mbit > _MOST_TASKS_PER_S:
            raise ValueError(f"over {_MOST_TASKS_PER_S:,.0f} tasks a second; raise task_mbit")

    def offered_mbit(self, world: World, draws: Draws) -> Iterator[Floats]:
        tasks_for_1_mbit_s = world.slot_s / self.task_mbit
        busy = draws.uniform(1, world.users)[0] < self.busy_s / (self.busy_s + self.idle_s)
        while True:
            switch = draws.uniform(BLOCK_SLOTS, world.users)
            stays, starts = (
                switch >= world.slot_s / self.busy_s,
                switch < world.slot_s / self.idle_s,
            )
            was_busy = np.empty_like(stays)
            for slot in range(BLOCK_SLOTS):
                was_busy[slot] = busy
                busy = (busy & stays[slot]) | (~busy & starts[slot])
            chance = draws.uniform(BLOCK_SLOTS, world.users)
            when_busy = poisson(self.busy_mbit_s * tasks_for_1_mbit_s, chance)
            when_idle = poisson(self.idle_mbit_s * tasks_for_1_mbit_s, chance)
            yield np.where(was_busy, when_busy, when_idle) * np.float32(self.task_mbit)


def scale_factors(
    demand: Demand, world: World, slots: int, wanted_mbit_s: Sequence[float | None]
) -> Floats:
    """(K,): what makes each user's mean the wanted one. Its bursts keep their times and shape."""
    wanted, usual = np.array(wanted_mbit_s, np.float32), mean_mbit_s(demand, world, slots)
    if ((wanted > 0) & (usual == 0)).any():
        raise InputError("[demand] offers nothing, so it cannot be scaled to a device's mbit_s")
    return np.where(np.isnan(wanted), 1, wanted / np.maximum(usual, 1e-30)).astype(np.float32)


def mean_mbit_s(demand: Demand, world: World, slots: int) -> Floats:
    """(K,), over an episode of `slots`. That of a user's own part is found by sampling it."""
    if type(demand) is Bursty:
        offered_mbit = demand.busy_mbit_s * demand.busy_s + demand.idle_mbit_s * demand.idle_s
        return np.full(world.users, offered_mbit / (demand.busy_s + demand.idle_s), np.float32)
    count = min(-(-slots // BLOCK_SLOTS), _MOST_SAMPLED_BLOCKS)
    if (known := (type(demand), repr(demand), world, count)) not in _sampled:
        batch = min(max(_SAMPLES // (count * BLOCK_SLOTS * world.users), 8), 2048)
        blocks = demand.offered_mbit(world, Draws.for_training(0, batch).apart("mean demand"))
        means = [block.mean(axis=(0, 1), dtype=np.float64) for block in islice(blocks, count)]
        _sampled[known] = (np.mean(means, axis=0) / world.slot_s).astype(np.float32)
    return _sampled[known]
