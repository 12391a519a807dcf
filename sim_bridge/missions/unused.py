"""What a scenario is being used for, and so which of its keys cannot act."""

from collections.abc import Iterator
from typing import NamedTuple

from sim_bridge.missions.scenario import Scenario
from sim_bridge.physics.aircraft import POWER_KEYS, is_given, power_curve
from sim_bridge.physics.channel import AirToGround
from sim_bridge.physics.power import RotaryWing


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
    yield from _of_the_aircraft(scenario, use)
    yield from _of_the_surroundings(scenario)
    if not use.flies and not scenario.site.free_altitude:
        yield Unused(("airframe.climb_lag_s",), "site.free_altitude is false")
    if not use.simulates_devices:
        simulated = "mobility", "users.tracks", "users.table", "users.columns"
        faults = "reports.delay_slots", "reports.loss_fraction", "reports.position_noise_m"
        yield Unused(simulated + faults, "no device is simulated")
    if scenario.users.tracks is not None:
        yield Unused(("mobility",), "users follow users.tracks")
    elif scenario.users.fixed:
        yield Unused(("mobility",), "the devices of users.table stand still")
    else:
        yield Unused(("users.columns",), "users.tracks and users.table name no file")
    if scenario.site.map.boundary_m:
        yield Unused(("site.margin_m",), "a drawn boundary has no margin")
    if not scenario.site.buildings:
        yield Unused(("site.building_height_m",), "site.buildings names no file")


def _of_the_surroundings(scenario: Scenario) -> Iterator[Unused]:
    channel = scenario.channel
    if scenario.site.buildings:
        yield Unused(("town",), "site.buildings gives the buildings")
    elif not scenario.generated_town:
        yield Unused(("town",), "town.built_share is 0")
    if not scenario.has_buildings:
        yield Unused(("site.building_clearance_m",), "the site has no buildings")
    if isinstance(channel, AirToGround):
        if scenario.has_buildings:
            yield Unused(
                ("channel.los_a", "channel.los_b"), "the buildings decide the line of sight"
            )
        if not channel.shadowing_db:
            yield Unused(("channel.shadowing_s",), "channel.shadowing_db is 0")
        if not channel.fading:
            yield Unused(("channel.rician_k_db",), "channel.fading is false")


def _of_the_aircraft(scenario: Scenario, use: Use) -> Iterator[Unused]:
    def keys(*names: str) -> tuple[str, ...]:
        return tuple(f"quadrotor.{name}" for name in names)

    quad, power = scenario.quadrotor, scenario.power
    curve = power_curve(power, quad)
    if not quad.wind_m_s:
        yield Unused(keys("wind_from_deg"), "quadrotor.wind_m_s is 0")
    if type(curve) is RotaryWing:
        if not curve.manoeuvres:
            yield Unused(("power.manoeuvre_w",), "power.manoeuvres is false")
        if quad.described and not is_given(power):
            yield Unused(("power.mass_kg",), "the curve follows from [quadrotor]")
        if not (quad.described or quad.payload_kg):
            yield Unused(("power.mass_kg",), "[quadrotor] gives no mass or payload")
        if not use.flies and not scenario.site.free_altitude:
            yield Unused(("power.climb_n", "power.descent_n"), "site.free_altitude is false")
    if use.on_hil_bridge:
        return
    of_motion = keys("thrust_n", "arm_m", "motor_lag_s", "gust_m_s", "gust_s")
    yield Unused(of_motion, "only the HIL bridge flies a rigid body in gusts")
    if use.flies and not use.simulates_battery:
        yield Unused(keys("battery_wh"), "only a simulated flight has that battery")
    if type(power) is not RotaryWing:
        yield Unused(keys(*POWER_KEYS, "payload_kg"), "power.kind is not rotary-wing")
    elif is_given(power) or not quad.described:
        scaled = quad.payload_kg or power.mass_kg is not None
        names = (name for name in POWER_KEYS if not (name == "mass_kg" and scaled))
        yield Unused(keys(*names), "the curve in [power] stands in their place")
