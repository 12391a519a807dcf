"""The optimum of a small site, by trying every matching: the yardstick for every other method."""

import itertools

import numpy as np
from scipy.ndimage import minimum_filter
from scipy.optimize import minimize

from sim_bridge.missions.relay.delay import seconds_per_mbit
from sim_bridge.missions.relay.hover_space import HoverSpace
from sim_bridge.missions.relay.scenario import RelayScenario
from sim_bridge.missions.relay.search import Placement, enclose
from sim_bridge.physics.arrays import Array
from uav_agent.errors import InputError

MAX_MATCHINGS = 200_000
_GRID, _GRID_AMONG_BUILDINGS = (21, 21, 3), (81, 81, 5)
_BASINS = 4
_CELLS_AT_ONCE = 2_000_000


def optimum(scenario: RelayScenario, users: Array, servers: Array) -> Placement:
    """Every matching at every point of a grid; then the deepest basins, followed to the bottom."""
    if len(servers) ** len(users) > MAX_MATCHINGS or len(users) > 17:
        raise InputError(
            f"{len(users)} users and {len(servers)} servers are too many for `optimum`, which "
            f"tries each of up to {MAX_MATCHINGS:,} matchings of 17 users at most; use `search`"
        )
    every = EveryMatching(scenario, users, servers)
    box_m = enclose(scenario, users, servers, every.space)
    shape = _GRID_AMONG_BUILDINGS if scenario.site.map.buildings else _GRID
    axes_m = map(np.linspace, box_m[0], box_m[1], shape, strict=True)
    grid_m = np.array(list(itertools.product(*axes_m)))
    pieces = np.array_split(grid_m, 1 + len(grid_m) * len(every.matchings) // _CELLS_AT_ONCE)
    best_s = np.concatenate([every.delays_s(piece).min(axis=0) for piece in pieces])
    lowest = minimum_filter(best_s.reshape(shape), 3, mode="nearest").ravel() == best_s
    basins = sorted(np.flatnonzero(lowest), key=best_s.__getitem__)[:_BASINS]
    origins = {*basins, *np.argsort(best_s)[:_BASINS]}
    _, position_m = min(_descend(every, grid_m[origin], box_m) for origin in sorted(origins))
    best = every.delays_s(np.array([position_m])).argmin()
    return Placement(every.space.nearest(np.array(position_m)), every.matchings[best])


def _descend(every: EveryMatching, origin_m: Array, box_m: Array) -> tuple[float, list[float]]:
    """The least delay near `origin_m`, and where it is."""
    inward_m = np.diag(np.copysign((box_m[1] - box_m[0]) / _GRID, box_m.mean(axis=0) - origin_m))
    end = minimize(
        lambda point_m: every.delays_s(point_m.clip(*box_m)[None]).min(),
        origin_m,
        method="Nelder-Mead",
        options={"initial_simplex": [origin_m, *origin_m + inward_m], "xatol": 0.1, "fatol": 1e-7},
    )
    return end.fun, end.x.clip(*box_m).tolist()


class EveryMatching:
    """All S^K matchings. A server's share of the delay depends only on its set of users."""

    def __init__(self, scenario: RelayScenario, users: Array, servers: Array) -> None:
        self._scenario, self.space = scenario, HoverSpace(scenario)
        self._users, self._servers = users.astype(np.float64), servers.astype(np.float64)
        self._by_size = np.argsort(users[:, 2], kind="stable")
        self.matchings = np.indices([len(servers)] * len(users)).reshape(len(users), -1).T
        bits = 2 ** self._by_size.argsort()
        self._sets = [(self.matchings == server) @ bits for server in range(len(servers))]

    def delays_s(self, points_m: Array) -> Array:
        """The mean delay (matchings, P) at `points_m` (P, 3), by eq. 11 task after task."""
        points_m = self.space.nearest(points_m)
        upload = seconds_per_mbit(self._scenario, points_m, self._users).T
        forward = seconds_per_mbit(self._scenario, points_m, self._servers).T[:, None]
        capacity_mbit_s = self._servers[:, 2, None, None]
        free_s = sum_s = np.zeros_like(forward)  # (S, sets of the users so far, P)
        for user in self._by_size:
            task_mbit = self._users[user, 2]
            arrival_s = task_mbit * (upload[user] + forward)
            done_s = np.maximum(free_s, arrival_s) + task_mbit / capacity_mbit_s
            free_s, sum_s = np.hstack([free_s, done_s]), np.hstack([sum_s, sum_s + done_s])
        shares_s = (own[sets] for own, sets in zip(sum_s / len(upload), self._sets, strict=True))
        return sum(shares_s)
