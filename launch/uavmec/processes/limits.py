"""What every process of a flight must agree on: the scenario as flown, and for how long."""

from numbers import Real

from msgspec.structs import replace

from sim_bridge.missions import find_mission
from sim_bridge.missions.scenario import Scenario
from uav_agent.errors import InputError, option
from uav_agent.flight.airspace import airspace_of

MAX_FLIGHT_S = 6 * 3600
PATTERN_S = 120

_FASTEST_M_S = 20
_LONGEST_SLOT_S = 0.2  # two ticks must fit in the half second after which Offboard counts as lost


def for_flight(scenario: Scenario) -> tuple[Scenario, list[str]]:
    """The scenario within its site's limits, and a remark for each place where they won."""
    if scenario.slot_s > _LONGEST_SLOT_S:
        raise InputError(
            f"slot_s is {scenario.slot_s:g}; a flight needs {_LONGEST_SLOT_S} s or less"
        )
    site, airframe = scenario.site, scenario.airframe
    if site.max_speed_m_s > _FASTEST_M_S:
        raise InputError(
            f"site.max_speed_m_s is {site.max_speed_m_s:g}; a flight needs {_FASTEST_M_S} or less"
        )
    if airframe.max_speed_m_s < site.max_speed_m_s:  # the limiter knows only the site
        scenario = replace(scenario, site=replace(site, max_speed_m_s=airframe.max_speed_m_s))
    scenario, remarks = find_mission(scenario.mission).within_limits(scenario)
    airspace_of(scenario.site)  # it refuses a site that leaves no room
    return scenario, remarks


def planned_slots(scenario: Scenario, seconds: object) -> int:
    seconds = scenario.duration_s if seconds is None else seconds
    if not (isinstance(seconds, Real) and 0 < float(seconds) <= MAX_FLIGHT_S):
        raise InputError(
            f"{option('seconds')} must be above 0 and at most {MAX_FLIGHT_S}, not {seconds!r:.60}"
        )
    return max(1, round(float(seconds) / scenario.slot_s))
