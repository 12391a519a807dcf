"""The keys of a serving scenario that cannot act in some use of it."""

from collections.abc import Iterator

from sim_bridge.missions.serve.objective import Waiting
from sim_bridge.missions.serve.scenario import ServeScenario
from sim_bridge.missions.unused import Unused, Use


def unused(scenario: ServeScenario, use: Use) -> Iterator[Unused]:
    airframe, allowed_m_s = scenario.airframe, scenario.site.max_speed_m_s
    if airframe.idealised and not use.flies:
        yield Unused(("site.max_speed_m_s",), "the paper's airframe keeps its own limits")
    elif airframe.max_speed_m_s > allowed_m_s:
        yield Unused(("airframe.max_speed_m_s",), f"site.max_speed_m_s allows {allowed_m_s:g}")
    elif airframe.max_speed_m_s < allowed_m_s:
        reason = f"airframe.max_speed_m_s is {airframe.max_speed_m_s:g}"
        yield Unused(("site.max_speed_m_s",), reason)
    if not use.flies:
        yield from _in_the_simulator(scenario, use)
    if use.simulates_devices and not scenario.has_random_channel:
        yield Unused(("reports.correct_rates",), "the channel has no randomness to correct")
    if use.trains or use.flies:
        stop_rules = "objective.stop_user_mbit", "objective.stop_total_mbit"
        yield Unused(stop_rules, "only time ends a training episode or a flight")
    if not scenario.computing.server_queue and isinstance(scenario.objective, Waiting):
        yield Unused(("computing.server_ghz",), "computing.server_queue is false")
    if not use.simulates_devices:
        own = "demand", "computing.local_ghz", "computing.cycles_spread"
        yield Unused(own, "no device is simulated")
        if not isinstance(scenario.objective, Waiting):
            yield Unused(("objective",), "real devices do not report its terms")


def _in_the_simulator(scenario: ServeScenario, use: Use) -> Iterator[Unused]:
    if not scenario.site.free_altitude:
        yield Unused(("site.floor_m", "site.ceiling_m"), "site.free_altitude is false")
    if scenario.airframe.idealised:
        yield Unused(("site.braking_m_s2",), "the paper's airframe keeps its own limits")
    if use.trains:
        yield Unused(("quadrotor.battery_wh",), "only time ends a training episode")
    elif not scenario.runs_on_battery:
        yield Unused(("quadrotor.battery_wh",), "the paper's aircraft has no battery")
