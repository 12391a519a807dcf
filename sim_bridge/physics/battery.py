"""The battery as a flight uses it: full on the ground at home, then the climb, service and Return.

These are pure functions of a scenario. The first two take batches, in NumPy or torch.

- `charge_left(scenario, energy_j)`: the charge after the climb and so much energy in service.
- `must_return(scenario, position_m, charge)`: whether the agent would now turn for home.
- `endurance(scenario)`: how long the battery lasts.
"""

from typing import NamedTuple, Protocol

import numpy as np

from sim_bridge.physics.aircraft import Quadrotor, is_given
from sim_bridge.physics.arrays import Array, length
from sim_bridge.physics.power import Power
from uav_agent.flight.battery import ReturnProfile, climb_s
from uav_agent.site import Site

_RETURN_HEIGHT_M = 30.0  # RTL_RETURN_ALT in PX4 SITL and on the embedded autopilot
_SPEEDS = 101


class Powered(Protocol):
    """What the battery needs of a scenario."""

    @property
    def site(self) -> Site: ...

    @property
    def quadrotor(self) -> Quadrotor: ...

    @property
    def power(self) -> Power: ...

    def power_w(self, velocity_m_s: Array, previous_m_s: Array, step_s: float) -> Array: ...


class Endurance(NamedTuple):
    hover_w: float  # over one spot, in the scenario's wind
    hover_s: float  # from full to empty
    best_speed_m_s: float  # over the ground, within the site's limit, on all bearings in turn
    best_w: float
    best_s: float  # from full to empty
    service_s: float  # hovering at the start, from the end of the climb until the agent turns home


def capacity_j(scenario: Powered) -> float:
    return scenario.quadrotor.battery_wh * 3600


def steady_w(scenario: Powered, climb_m_s: float = 0.0) -> float:
    """The power over one spot."""
    velocity_m_s = np.array([[0.0, 0.0, climb_m_s]])
    return float(scenario.power_w(velocity_m_s, velocity_m_s, 1.0)[0])


def expected_drain_per_s(scenario: Powered) -> float:
    """In a hover, or 0 if the scenario leaves the battery or the power at a default."""
    quad, power = scenario.quadrotor, scenario.power
    known = quad.battery_wh != Quadrotor().battery_wh and (quad.described or is_given(power))
    return steady_w(scenario) / capacity_j(scenario) if known and power.hovers else 0.0


def climb_j(scenario: Powered) -> float:
    """From arming until the service begins."""
    height_m = scenario.site.altitude_m
    return steady_w(scenario, height_m / climb_s(height_m)) * climb_s(height_m)


def charge_left(scenario: Powered, energy_j: Array) -> Array:
    """From 1, which is full, down. `energy_j` counts from the start of the service."""
    return (capacity_j(scenario) - climb_j(scenario) - energy_j) / capacity_j(scenario)


def turning_charge(
    scenario: Powered, position_m: Array, speed_m_s: Array = 0.0, power_w: Array = None
) -> Array:
    """The charge (...) at which the agent turns home from `position_m` (..., 3).

    The agent goes by the drain that it has seen: give the recent mean `power_w`, or a hover's is
    taken. `speed_m_s` is horizontal.
    """
    site = scenario.site
    profile = ReturnProfile(height_m=min(_RETURN_HEIGHT_M, site.ceiling_m))
    east_m, north_m = position_m[..., 0] - site.start_m.x, position_m[..., 1] - site.start_m.y
    way_s = profile.way_s((east_m**2 + north_m**2) ** 0.5, position_m[..., 2], speed_m_s)
    drain_w = steady_w(scenario) if power_w is None else power_w
    return profile.turning_charge(drain_w / capacity_j(scenario), way_s)


def must_return(
    scenario: Powered,
    position_m: Array,
    charge: Array,
    velocity_m_s: Array = None,
    power_w: Array = None,
) -> Array:
    """Whether a drone at `position_m` (..., 3) with `charge` (...) must now turn for home."""
    speed_m_s = 0.0 if velocity_m_s is None else length(velocity_m_s[..., :2])
    return charge <= turning_charge(scenario, position_m, speed_m_s, power_w)


def endurance(scenario: Powered) -> Endurance:
    speeds_m_s = np.linspace(0, scenario.site.max_speed_m_s, _SPEEDS)
    bearings = np.radians(np.arange(0, 360, 30))
    ways = np.column_stack([np.sin(bearings), np.cos(bearings), 0 * bearings])
    velocity_m_s = (speeds_m_s[:, None, None] * ways).reshape(-1, 3)
    watts = scenario.power_w(velocity_m_s, velocity_m_s, 1.0).reshape(_SPEEDS, -1).mean(axis=1)
    watts, best, full_j = watts.clip(min=1e-3), int(watts.argmin()), capacity_j(scenario)
    hover_w, best_w = float(watts[0]), float(watts[best])
    spare = charge_left(scenario, 0.0) - turning_charge(scenario, np.array(scenario.site.start_m))
    service_s = max(0.0, float(spare)) * full_j / hover_w
    return Endurance(
        hover_w, full_j / hover_w, float(speeds_m_s[best]), best_w, full_j / best_w, service_s
    )
