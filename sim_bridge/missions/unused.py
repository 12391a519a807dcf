"""What a scenario is being used for, and so which of its keys cannot act."""

from collections.abc import Iterator
from typing import NamedTuple

from sim_bridge.missions.scenario import Scenario


class Use(NamedTuple):
    trains: bool = False
    flies: bool = False
    simulates_devices: bool = True
    simulates_battery: bool = False
    on_hil_bridge: bool = False


class Unused(NamedTuple):
    keys: tuple[str, ...]  # each a key, or a whole table
    reason: str


def unused_in_any_mission(scenario: Scenario, use: Use) -> Iterator[Unused]:
    if not use.on_hil_bridge:
        keys = (key for key in scenario.quadrotor.__struct_fields__ if key != "battery_wh")
        aircraft = tuple(f"quadrotor.{key}" for key in keys)
        yield Unused(aircraft, "only the HIL bridge flies that aircraft")
        if not use.simulates_battery:
            yield Unused(("quadrotor.battery_wh",), "only a simulated flight has that battery")
    if not use.flies:
        limits = "site.margin_m", "site.braking_m_s2", "site.floor_m", "site.ceiling_m"
        yield Unused(limits, "only a flight has the limiter")
    if not use.simulates_devices:
        simulated = "mobility", "reports", "users.tracks", "users.table", "users.columns"
        yield Unused(simulated, "no device is simulated")
    if scenario.users.tracks is not None:
        yield Unused(("mobility",), "users follow users.tracks")
    elif scenario.users.fixed:
        yield Unused(("mobility",), "the devices of users.table stand still")
    else:
        yield Unused(("users.columns",), "users.tracks and users.table name no file")
    if not scenario.site.buildings:
        yield Unused(("site.building_height_m",), "site.buildings names no file")
