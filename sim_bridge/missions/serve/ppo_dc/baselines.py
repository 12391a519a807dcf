"""The two baselines of PPO-DC that visit users in turn: `around` and `aco`.

Each flies at the user whose turn it is. Under the paper's objective it serves only that user. Under
any other, that would lose by its scheduling and not its route, so it serves as `hover` does.

The paper gives no rule for leaving.
Ours: the drone has come within REACH_M, and the user's backlog is gone or has stopped
falling. All state is in `memory`, so users may join and leave in flight.
"""

import zlib

import numpy as np
from numpy.typing import NDArray

from sim_bridge.missions.serve.baselines import Hover
from sim_bridge.missions.serve.contract import Answer
from sim_bridge.missions.serve.ppo_dc.objective import Processing
from sim_bridge.physics.arrays import length, limit_length, one_hot
from uav_agent.policy.contract import Floats

REACH_M = 10.0
_APPROACH_PER_S = 1.0  # slows the drone near a user, so that it does not circle it

_ANTS = 16
_ROUNDS = 12
_EVAPORATION = 0.3
_NEARNESS_POWER = 2


class Around(Hover):
    """Around Flight: next comes the nearest user not yet visited in this round.

    Memory: the user's place in the plan (0 for none), the last backlog, and whether visited.
    """

    memory_size = 3

    def __call__(self, *inputs: Floats) -> Answer:
        drones, users, links, memory = inputs
        place, last_mbit, visited = np.moveaxis(memory.copy(), -1, 0)
        way_m, backlog_mbit = users[..., :2] - drones[:, :1, :2], users[..., 2]
        drained = (backlog_mbit <= users[..., 3] + 1e-6) | (backlog_mbit >= last_mbit)
        done = (_first(place) > 0) & (place > 0) & (length(way_m) < REACH_M) & drained
        place[done], visited[done] = 0, 1
        visited[visited.all(axis=-1)] = 0
        for row in np.flatnonzero(~place.any(axis=-1)):
            place[row] = self.plan(way_m[row], backlog_mbit[row], visited[row] > 0)
        turn = _first(place)
        to_user_m = (turn[..., None] * way_m).sum(axis=1)
        velocity_m_s = limit_length(_APPROACH_PER_S * to_user_m, self._airframe.max_speed_m_s)
        # A user's backlog can have stopped falling only once it has been served.
        last_mbit = np.where(turn > 0, backlog_mbit, np.float32(1e30))
        as_in_the_paper = isinstance(self._scenario.objective, Processing)
        scores = turn[:, None] if as_in_the_paper else self._max_weight(users, links)
        return (
            self._level(velocity_m_s[:, None]),
            scores,
            np.stack([place, last_mbit, visited], axis=-1),
        )

    def plan(self, way_m: Floats, backlog_mbit: Floats, visited: NDArray[np.bool_]) -> Floats:
        """Places (K,) from 1 up for the users to visit next, and 0 for the others."""
        place = np.zeros_like(backlog_mbit)
        place[np.where(visited, np.inf, length(way_m)).argmin()] = 1
        return place


class AntColony(Around):
    """A tour of all users found by ant colony optimisation, planned anew when it ends."""

    def plan(self, way_m: Floats, backlog_mbit: Floats, visited: NDArray[np.bool_]) -> Floats:
        place = np.zeros_like(backlog_mbit)
        place[ant_tour(way_m, backlog_mbit)] = np.arange(1, len(place) + 1)
        return place


def _first(place: Floats) -> Floats:
    turn: Floats = one_hot(-np.where(place > 0, place, np.float32(np.inf)))
    return turn


def ant_tour(way_m: Floats, backlog_mbit: Floats) -> NDArray[np.intp]:
    """The order in which to visit the users at `way_m` from the drone.

    A tour costs its length, plus the mean distance flown before each waiting Mbit is reached.
    """
    # Seeded by its input, so that an episode does not depend on the others in its batch.
    random = np.random.default_rng(zlib.crc32(np.round(way_m).astype(np.int32).tobytes()))
    count, ants = len(way_m), np.arange(_ANTS)
    stops_m = np.vstack([way_m, [0, 0]])  # the last is the start
    distance_m = length(stops_m[:, None] - way_m) + 0.1
    share = backlog_mbit / max(float(backlog_mbit.sum()), 1e-9)
    appeal = (1 + count * share) / distance_m**_NEARNESS_POWER
    pheromone = np.ones_like(distance_m)
    best, best_cost = np.zeros(count + 1, np.intp), np.inf
    for _ in range(_ROUNDS):
        tours = np.full((_ANTS, count + 1), count)
        # The greatest weight over an exponential number is a draw in proportion to the weights.
        luck = 1 / random.exponential(size=(count, _ANTS, count))
        weight, open_stops = pheromone * appeal, np.ones((_ANTS, count))
        for step in range(count):
            tours[:, step + 1] = (weight[tours[:, step]] * luck[step] * open_stops).argmax(axis=-1)
            open_stops[ants, tours[:, step + 1]] = 0
        flown_m = distance_m[tours[:, :-1], tours[:, 1:]].cumsum(axis=-1)
        cost = flown_m[:, -1] + (flown_m * share[tours[:, 1:]]).sum(axis=-1)
        if cost.min() < best_cost:
            best, best_cost = tours[cost.argmin()], cost.min()
        pheromone *= 1 - _EVAPORATION
        np.add.at(pheromone, (tours[:, :-1], tours[:, 1:]), best_cost / cost[:, None] / _ANTS)
        pheromone[best[:-1], best[1:]] += _EVAPORATION
    return best[1:]
