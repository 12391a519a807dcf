"""From a scenario to what the agent needs: the flight's limits, its service and its models."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
from msgspec.structs import replace

from sim_bridge.missions.relay.delay import delays, seconds_per_mbit
from sim_bridge.missions.relay.layouts import layouts
from sim_bridge.policies import LoadedPolicy
from sim_bridge.scenario import Scenario, ServeScenario, load_scenario
from sim_bridge.scenario.relay import RelayScenario
from uav_agent.errors import InputError
from uav_agent.service import Service
from uav_agent.service.relay import Relay
from uav_agent.service.serve import Serve
from uav_agent.site import Vector

MAX_FLIGHT_S = 6 * 3600
PATTERN_S = 120
_LONGEST_SLOT_S = 0.2  # two ticks must fit in the half second after which Offboard counts as lost


def load_for_flight(name: str, overrides: Iterable[str] | None) -> tuple[Scenario, list[str]]:
    """The scenario within its site's limits, and a remark for each place where they won."""
    asked = load_scenario(name, overrides)
    site, remarks = asked.site, []
    if asked.slot_s > _LONGEST_SLOT_S:
        raise InputError(f"slot_s is {asked.slot_s:g}; a flight needs {_LONGEST_SLOT_S} s or less")
    altitude_m = min(max(site.altitude_m, site.floor_m), site.ceiling_m)
    scenario = replace(asked, site=replace(site, altitude_m=altitude_m))
    limits = f"site.floor_m and site.ceiling_m allow {site.floor_m:g} to {site.ceiling_m:g} m"
    if isinstance(scenario, RelayScenario):
        hover, scenario = scenario.hover, scenario.within_flight_limits()
        if hover != scenario.hover:
            remarks.append(
                f"the scenario hovers at {hover.lowest_m:g} to {hover.highest_m:g} m, but {limits}"
            )
        return scenario, remarks
    if altitude_m != site.altitude_m:
        remarks.append(f"the scenario flies at {site.altitude_m:g} m, but {limits}")
    top_m_s = asked.airframe.top_speed_m_s
    if top_m_s > site.max_speed_m_s + 0.01:
        remarks.append(
            f"the scenario allows {top_m_s:.3g} m/s, "
            f"but site.max_speed_m_s is {site.max_speed_m_s:g}"
        )
    return scenario, remarks


def planned_slots(scenario: Scenario, seconds: float | None) -> int:
    seconds = scenario.duration_s if seconds is None else seconds
    if not 0 < seconds <= MAX_FLIGHT_S:
        raise InputError(f"--seconds must be above 0 and at most {MAX_FLIGHT_S}, not {seconds:g}")
    return max(1, round(seconds / scenario.slot_s))


def check_layout(scenario: Scenario, policy: Any, seed: int) -> None:
    """Refuse a relay model that was trained for other devices than the fleet will simulate."""
    if isinstance(scenario, RelayScenario) and hasattr(policy, "check_layout"):
        policy.check_layout(*layouts(scenario, seed))


def modelled_power_w(scenario: Scenario, velocity: Vector, previous: Vector) -> float:
    now, before = np.array([[velocity[:2]], [previous[:2]]])
    return float(scenario.power.power_w(now, before, scenario.slot_s)[0])


def service_for(scenario: Scenario, loaded: LoadedPolicy) -> Service:
    if not isinstance(scenario, ServeScenario):
        return Relay(
            loaded.policy,
            scenario.site,
            lambda *plan: delays(scenario, *plan).tolist(),
            lambda at, ends: (1 / seconds_per_mbit(scenario.channel, np.array(at), ends)).tolist(),
        )
    site, slot_s, computing = scenario.site, scenario.slot_s, scenario.computing

    def rate_mbit_s(distance_m: float) -> float:
        return float(scenario.channel.rate_mbit_s(np.array([distance_m]), site.altitude_m)[0])

    server_step = partial(computing.server_step, slot_s=slot_s)
    return Serve(loaded.policy, site, slot_s, rate_mbit_s, server_step)
