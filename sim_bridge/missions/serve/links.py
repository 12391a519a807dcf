"""The rates that the channel model expects: from where each drone is, and from points around."""

import numpy as np

from sim_bridge.missions.buildings import site_skyline
from sim_bridge.missions.serve.scenario import ServeScenario
from sim_bridge.physics.arrays import Array, through_numpy
from sim_bridge.physics.channel import LinkEnds
from uav_agent.policy.observation import Survey

SURVEY_EVERY_S = 1.0
# A survey's points: the drone's own place, a ring after a ring, and then above and below.
RINGS_M = 20.0, 50.0, 110.0, 220.0
BEARINGS = 12  # anticlockwise from east
HEIGHT_STEP_M = 20.0
LEVEL_POINTS = 1 + len(RINGS_M) * BEARINGS

_ANGLES = np.arange(BEARINGS) * (2 * np.pi / BEARINGS)
DIRECTIONS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]).round(7).astype(np.float32)
_RADII_M = np.array(RINGS_M, np.float32)[:, None]


def survey_slots(slot_s: float) -> int:
    return max(1, round(SURVEY_EVERY_S / slot_s))


def link_ends(scenario: ServeScenario, drones_m: Array, users_m: Array, roofs_m: Array) -> LinkEnds:
    """The links (B, D, K) between places in the air (B, D, 3) and users (B, K, 2)."""
    city = site_skyline(scenario) if scenario.channel.sees_buildings else None
    clear = city and through_numpy(city.clear, drones_m, users_m, roofs_m)
    return LinkEnds(drones_m[:, :, None], users_m[:, None], clear)


def expected_rates(
    scenario: ServeScenario, drones_m: Array, users_m: Array, roofs_m: Array
) -> Array:
    """(B, D, K) in Mbit/s."""
    return scenario.channel.link_mbit_s(link_ends(scenario, drones_m, users_m, roofs_m))


def survey(
    scenario: ServeScenario, drones_m: Array, users_m: Array, roofs_m: Array, rate_share: Array
) -> Survey:
    """Of NumPy arrays. `rate_share` (B, K) corrects the model's rates, unless it is None."""
    (batch, drones, _), site = drones_m.shape, scenario.site
    # Made with the batch innermost: (axis, point, drone, B).
    own_m = drones_m.T[:, None].astype(np.float32)
    points_m = np.repeat(own_m, LEVEL_POINTS + 2, axis=1)
    is_open = np.ones(points_m.shape[1:], np.float32)

    way_m = (_RADII_M * DIRECTIONS.T[:, None]).reshape(2, -1, 1, 1)
    ringed_m = own_m[:2] + way_m
    reach_m = scenario.airspace.reach_m(drones_m, DIRECTIONS).T
    reached = (_RADII_M[..., None, None] <= reach_m).reshape(ringed_m.shape[1:])
    is_open[1:LEVEL_POINTS] = reached & ((ringed_m >= 0) & (ringed_m <= site.size_m)).all(axis=0)
    points_m[:2, 1:LEVEL_POINTS] += way_m * is_open[1:LEVEL_POINTS]

    steps_m = np.array([HEIGHT_STEP_M, -HEIGHT_STEP_M], np.float32)[:, None, None]
    points_m[2, LEVEL_POINTS:] = (own_m[2] + steps_m).clip(*site.service_heights_m)
    is_open[LEVEL_POINTS:] = (points_m[2, LEVEL_POINTS:] - own_m[2]) * steps_m > HEIGHT_STEP_M

    places_m = points_m.swapaxes(1, 2).reshape(3, -1, batch).T
    rate_mbit_s = expected_rates(scenario, places_m, users_m, roofs_m)
    if rate_share is not None:
        rate_mbit_s = rate_mbit_s * rate_share[:, None]
    rate_mbit_s = rate_mbit_s.reshape(batch, drones, -1, users_m.shape[1])
    return Survey(points_m.T, is_open.T, rate_mbit_s.astype(np.float32, copy=False))
