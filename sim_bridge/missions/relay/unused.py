"""The keys of a relay scenario that cannot act in some use of it."""

from collections.abc import Iterator

from sim_bridge.missions.relay.scenario import RelayScenario
from sim_bridge.missions.unused import Unused, Use


def unused(scenario: RelayScenario, use: Use) -> Iterator[Unused]:
    yield Unused(("reports",), "a relay's reports are always perfect")
    yield Unused(("site.free_altitude",), "a relay always chooses its height, within [hover]")
    yield Unused(("town",), "a relay takes buildings only from site.buildings")
    of_chance = ("shadowing_db", "shadowing_s", "fading", "rician_k_db")
    yield Unused(tuple(f"channel.{key}" for key in of_chance), "a relay has the expected rates")
    if not use.flies:
        limits = "site.margin_m", "site.braking_m_s2", "site.floor_m", "site.ceiling_m"
        yield Unused(limits, "only a flight has the limiter")
        of_time = "slot_s", "duration_s", "mobility", "crowd.moves"
        of_flight = "airframe", "power", "quadrotor", "site.altitude_m", "site.max_speed_m_s"
        yield Unused(of_time + of_flight, "a simulated relay is one plan, from its hover point")
    elif not scenario.crowd.moves:
        yield Unused(("mobility",), "crowd.moves is false")
    if scenario.users.tracks is not None:
        yield Unused(("crowd",), "users follow users.tracks")
    elif scenario.users.fixed:
        yield Unused(("crowd",), "the devices of users.table stand still")
    elif scenario.crowd.clustered_fraction == 0:
        yield Unused(("crowd.spread_m",), "crowd.clustered_fraction is 0")
    if not use.simulates_devices:
        yield Unused(("users.count", "tasks", "servers", "crowd"), "no device is simulated")
