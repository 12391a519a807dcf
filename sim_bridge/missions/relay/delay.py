"""How long each task takes. Equation numbers are those of Liu, Zhang and Su (2023).

Leading axes broadcast, so one call can weigh many sites, positions or matchings.
"""

import numpy as np
from numpy.typing import ArrayLike

from sim_bridge.missions.relay.scenario import RelayScenario
from sim_bridge.physics.arrays import Array
from sim_bridge.physics.channel import Channel

_SLOWEST_MBIT_S = 1e-9  # a link with no signal at all still gives a finite delay


def seconds_per_mbit(channel: Channel, position_m: Array, ground: Array) -> Array:
    """Eqs. 1 to 7, inverted: (..., N) for the drone (..., 3) and the points (..., N, 2 or more)."""
    east_m = ground[..., 0] - position_m[..., 0, None]
    north_m = ground[..., 1] - position_m[..., 1, None]
    distance_m = np.sqrt(east_m * east_m + north_m * north_m)
    return 1 / np.maximum(
        channel.rate_mbit_s(distance_m, position_m[..., 2, None]), _SLOWEST_MBIT_S
    )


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
    upload = seconds_per_mbit(scenario.channel, position, users)
    forward = np.take_along_axis(
        seconds_per_mbit(scenario.channel, position, servers), matching, -1
    )
    arrival_s = task_mbit * (upload + forward)  # eq. 9
    work_s = task_mbit / np.take_along_axis(servers[..., 2], matching, -1)  # eq. 10
    order = np.lexsort(np.broadcast_arrays(task_mbit, matching))
    queued = (np.take_along_axis(x, order, -1) for x in (arrival_s, work_s, matching))
    return np.take_along_axis(finish_times_s(*queued), order.argsort(axis=-1), -1)
