"""The best hover point and matching for one site (eq. 14), by local search from many starts.

The delay has a basin near each group of users and each server, and the matching decides which is
deepest. So a quick matching ranks many points, and the best few are improved side by side: each
round deals some tasks again, then moves the point.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from sim_bridge.missions.relay.delay import finish_times_s, seconds_per_mbit
from sim_bridge.missions.relay.hover_space import HoverSpace
from sim_bridge.missions.relay.scenario import RelayScenario
from sim_bridge.physics.arrays import Array

_GRID_SIDE = 9
_LINKS_AMONG_BUILDINGS = 60_000  # in the first grid, which must be fine enough for their shadows
_FINEST_SIDE = 45
_NODE_STARTS = 40  # at most this many users and servers offer the point above them as a start
_TASKS_AT_ONCE = 200  # over all starts: a small site gets many starts, and a large one few
_WINDOW = 5  # consecutive tasks of two servers that are dealt again in every way
# Each deal says which tasks change server: none before the window, any in it, all or none after.
_DEALS = np.array([(0, *bits) for bits in itertools.product((0, 1), repeat=_WINDOW + 1)], bool)
_MOVES = np.array(list(itertools.product((0, -1, 1), repeat=3)), float)  # the first is to stay
_SETTLED_M = 0.01


class Placement(NamedTuple):
    position_m: Array  # (3,)
    matching: Array  # (K,): each user's server


class _Site(NamedTuple):
    """Users are in order of task size, which is the order in which any server takes them."""

    scenario: RelayScenario
    space: HoverSpace
    grid_side: int
    users: Array
    servers: Array
    low_m: Array
    high_m: Array

    def allowed(self, points_m: Array) -> Array:
        points_m = points_m.clip(self.low_m, self.high_m)
        return self.space.nearest(points_m) if self.scenario.is_mapped else points_m

    def hops(self, position_m: Array) -> tuple[Array, Array]:
        """Seconds for each Mbit on the first hop (..., K) and on the second (..., S)."""
        both = seconds_per_mbit(self.scenario, position_m, np.vstack([self.users, self.servers]))
        return both[..., : len(self.users)], both[..., len(self.users) :]


def search(scenario: RelayScenario, users: Array, servers: Array, space: HoverSpace) -> Placement:
    """Plan for `users` (K, 3) and `servers` (S, 3).

    The same input always gives the same plan.
    """
    by_size = np.argsort(users[:, 2], kind="stable")
    users, servers = users[by_size].astype(np.float64), servers.astype(np.float64)
    side = _GRID_SIDE
    if scenario.site.map.buildings:
        points = _LINKS_AMONG_BUILDINGS // (3 * (len(users) + len(servers)))
        side = min(max(math.isqrt(points), _GRID_SIDE), _FINEST_SIDE)
    site = _Site(scenario, space, side, users, servers, *enclose(scenario, users, servers, space))
    random = np.random.default_rng(0)
    position_m, matching = _starts(site, random)
    step_m = np.tile((site.high_m - site.low_m) / (2 * side), (len(position_m), 1))
    deals = min(1 + len(users) * len(servers) // 16, 12)  # in each round
    for _ in range(3):
        for _ in range(4):
            hops = site.hops(position_m)
            for _ in range(deals):
                matching = _deal_again(site, hops, matching, random)
            position_m, step_m, delay_s = _move(site, position_m, step_m, matching)
        better = np.argsort(delay_s)[: -(-len(delay_s) // 2)]
        position_m, step_m, matching = position_m[better], step_m[better], matching[better]
    for _ in range(40):
        position_m, step_m, delay_s = _move(site, position_m, step_m, matching)
        if step_m.max() < _SETTLED_M:
            break
    best = delay_s.argmin()
    return Placement(position_m[best], matching[best, by_size.argsort()].astype(np.int64))


def enclose(scenario: RelayScenario, users: Array, servers: Array, space: HoverSpace) -> Array:
    """The corners (2, 3) of the search. With no map, links only lengthen beyond the nodes' box."""
    ground_m, box_m = np.vstack([users, servers])[:, :2], space.bounds_m.copy()
    if not scenario.is_mapped:
        box_m[:, :2] = np.clip([ground_m.min(axis=0), ground_m.max(axis=0)], *box_m[:, :2])
    return box_m


def _starts(site: _Site, random: np.random.Generator) -> tuple[Array, Array]:
    """The most promising points (N, 3), and a matching (N, K) for each."""
    east_m, north_m = (np.linspace(site.low_m[n], site.high_m[n], site.grid_side) for n in (0, 1))
    heights_m = np.linspace(site.low_m[2], site.high_m[2], 3)
    nodes_m = random.permutation(np.vstack([site.users, site.servers]))[:_NODE_STARTS, :2]
    ground_m = np.vstack([list(itertools.product(east_m, north_m)), nodes_m])
    points_m = np.stack([np.insert(ground_m, 2, height, axis=1) for height in heights_m])
    points_m = site.allowed(points_m.reshape(-1, 3))
    matching, total_s = _earliest_finish(site, points_m)
    best_height = total_s.reshape(-1, len(ground_m)).argmin(axis=0)
    rows = best_height * len(ground_m) + np.arange(len(ground_m))
    rows = rows[np.argsort(total_s[rows])[: np.clip(_TASKS_AT_ONCE // len(site.users), 2, 16)]]
    return points_m[rows], matching[rows]


def _earliest_finish(site: _Site, points_m: Array) -> tuple[Array, Array]:
    """For each point, give each task in turn to the server that would finish it first."""
    upload, forward = site.hops(points_m)
    rows, free_s, total_s = np.arange(len(points_m)), np.zeros_like(forward), 0
    matching = np.empty(upload.shape, np.int16)
    for user, task_mbit in enumerate(site.users[:, 2]):
        arrival_s = task_mbit * (upload[:, user, None] + forward)
        done_s = np.maximum(free_s, arrival_s) + task_mbit / site.servers[:, 2]
        matching[:, user] = chosen = done_s.argmin(axis=1)
        free_s[rows, chosen] = done_s[rows, chosen]
        total_s += free_s[rows, chosen]
    return matching, total_s


def _deal_again(
    site: _Site, hops: tuple[Array, Array], matching: Array, random: np.random.Generator
) -> Array:
    """Pair the servers at random, and give each pair the best of `_DEALS`.

    Pairs do not affect each other, so one array of trials serves them all.
    """
    starts, servers = np.arange(len(matching))[:, None], len(site.servers)
    seated = random.random((len(matching), servers)).argsort(axis=1).astype(np.int16)
    seat = seated.argsort(axis=1)
    own_seat = seat[starts, matching]
    partner = seated[starts, np.minimum(own_seat ^ 1, servers - 1)]  # an odd one out sits alone
    pair, pairs = own_seat // 2, (servers + 1) // 2
    counted = (pair[..., None] == np.arange(pairs)).cumsum(axis=1, dtype=np.int16)
    rank = np.take_along_axis(counted, pair[..., None], 2)[..., 0]
    first = random.integers(np.maximum(counted[:, -1] - _WINDOW, 0) + 1)
    changed = _DEALS[:, (rank - first[starts, pair]).clip(0, _WINDOW + 1)]
    trials = np.where(changed, partner, matching)  # (deals, N, K)

    order = trials.argsort(axis=-1, kind="stable")
    server, task_mbit = np.take_along_axis(trials, order, -1), site.users[:, 2][order]
    arrival_s = task_mbit * (hops[0][starts, order] + hops[1][starts, server])
    done_s = finish_times_s(arrival_s, task_mbit / site.servers[:, 2][server], server)
    cells = np.arange(len(_DEALS) * len(matching)).reshape(len(_DEALS), -1, 1) * pairs
    sums_s = np.bincount((cells + pair[starts, order]).ravel(), done_s.ravel(), cells.size * pairs)
    best = sums_s.reshape(len(_DEALS), -1, pairs).argmin(axis=0)
    return np.take_along_axis(trials, best[starts, pair][None], 0)[0]


def _move(
    site: _Site, position_m: Array, step_m: Array, matching: Array
) -> tuple[Array, Array, Array]:
    """One step of pattern search: the new points, their next steps, and their mean delays."""
    starts = np.arange(len(matching))
    trials_m = site.allowed(position_m + _MOVES[:, None] * step_m)
    upload, forward = site.hops(trials_m)
    order = matching.argsort(axis=-1, kind="stable")
    rows = starts[:, None]
    server, task_mbit = matching[rows, order], site.users[:, 2][order]
    arrival_s = task_mbit * (upload[:, rows, order] + forward[:, rows, server])
    work_s = task_mbit / site.servers[:, 2][server]
    delay_s = finish_times_s(arrival_s, work_s, server).mean(axis=-1)
    best = delay_s.argmin(axis=0)
    step_m = np.where(best[:, None] == 0, step_m / 2.5, step_m)
    return trials_m[best, starts], step_m, delay_s[best, starts]
