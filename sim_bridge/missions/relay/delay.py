"""How long each task takes. Equation numbers are those of Liu, Zhang and Su (2023).

Leading axes broadcast, so one call can weigh many sites, positions or matchings.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from sim_bridge.missions.buildings import site_skyline
from sim_bridge.missions.relay.scenario import RelayScenario
from sim_bridge.physics.arrays import Array
from sim_bridge.physics.channel import LinkEnds
from uav_agent.site import SiteMap

_SLOWEST_MBIT_S = 1e-9  # a link with no signal at all still gives a finite delay


def seconds_per_mbit(scenario: RelayScenario, position_m: Array, ground: Array) -> Array:
    """Eqs. 1 to 7, inverted: (..., N) for the drone (..., 3) and the points (..., N, 2 or more)."""
    drone_m, ground_m = position_m[..., None, :], ground[..., :2]
    link = LinkEnds(drone_m, ground_m, _in_sight(scenario, position_m, ground_m))
    return 1 / np.maximum(scenario.channel.link_mbit_s(link), _SLOWEST_MBIT_S)


def _in_sight(scenario: RelayScenario, position_m: Array, ground_m: Array) -> Array | None:
    if (skyline := site_skyline(scenario)) is None:
        return None
    roofs_m, count = _roofs_m(scenario.site.map), ground_m.shape[-2]
    leading = np.broadcast_shapes(position_m.shape[:-1], ground_m.shape[:-2])
    drones_m = np.broadcast_to(position_m, (*leading, 3)).reshape(-1, 1, 3)
    points_m = np.broadcast_to(ground_m, (*leading, count, 2)).reshape(-1, count, 2)
    return skyline.clear(drones_m, points_m, roofs_m).reshape(*leading, count)


@lru_cache(maxsize=8)
def _roofs_m(site_map: SiteMap) -> Array:
    return np.array([[building.height_m for building in site_map.buildings]], np.float32)


def finish_times_s(arrival_s: Array, work_s: Array, matching: Array) -> Array:
    """Eqs. 11 and 12 for (..., K) tasks that are ordered by server, and on each by size.

    A task ends at max(its arrival, the end of the one before) + its work. Unrolled, that is the
    work so far plus a running maximum. Each server's terms are lifted above the last one's, which
    restarts that maximum without a loop.
    """
    worked_s = work_s.cumsum(axis=-1)
    lift_s = matching * (arrival_s.max(axis=-1, keepdims=True) + worked_s[..., -1:])
    idle_s = np.maximum.accumulate(arrival_s - worked_s + work_s + lift_s, axis=-1)
    return worked_s + (idle_s - lift_s)


def delays(
    scenario: RelayScenario,
    position: ArrayLike,
    users: ArrayLike,
    servers: ArrayLike,
    matching: ArrayLike,
) -> Array:
    """Eq. 12: each user's delay in seconds, (..., K).

    Takes the drone's `position` (..., 3), `users` (..., K, 3: x, y, Mbit), `servers` (..., S, 3:
    x, y, Mbit/s) and each user's server (..., K). All have the same number of leading axes.
    """
    position, users, servers = (np.asarray(x, np.float64) for x in (position, users, servers))
    matching, task_mbit = np.asarray(matching), users[..., 2]
    upload = seconds_per_mbit(scenario, position, users)
    forward = np.take_along_axis(seconds_per_mbit(scenario, position, servers), matching, -1)
    arrival_s = task_mbit * (upload + forward)  # eq. 9
    work_s = task_mbit / np.take_along_axis(servers[..., 2], matching, -1)  # eq. 10
    order = np.lexsort(np.broadcast_arrays(task_mbit, matching))
    queued = (np.take_along_axis(x, order, -1) for x in (arrival_s, work_s, matching))
    return np.take_along_axis(finish_times_s(*queued), order.argsort(axis=-1), -1)
