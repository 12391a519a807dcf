"""Rule 4: the checks before the agent takes the drone, each with its cure."""

import math
from typing import NamedTuple

from uav_agent.autopilot import fence, parameters
from uav_agent.autopilot.link import Link
from uav_agent.errors import InputError, option
from uav_agent.flight.vehicle import Vehicle
from uav_agent.site import Anchor, Site

MIN_POSITION_HZ = 15.0
_MIN_BATTERY = 0.4
_MAX_HOME_DISTANCE_M = 100.0
_MAX_HOME_HEIGHT_M = 10.0


class Check(NamedTuple):
    name: str
    passed: bool
    found: str
    cure: str


class Permissions(NamedTuple):
    """What the launcher allows. Each defaults to the careful answer."""

    simulated: bool = False  # then the parameters are ours to set
    set_parameters: bool = False
    upload_fence: bool = False


class Preflight(NamedTuple):
    checks: list[Check]
    changed: list[Check]  # of those, the parameters that were set
    fence: fence.Box
    offboard_loss_s: float
    return_height_m: float

    @property
    def failures(self) -> list[str]:
        return [f"{c.name}: {c.found}; {c.cure}" for c in self.checks if not c.passed]


def anchor_cure() -> str:
    return (
        "give the site's south-west corner as site.latitude_deg, site.longitude_deg and "
        f"site.ground_amsl_m, or pass {option('simulated', True)} if this is a simulator"
    )


def anchor_around_home(link: Link, site: Site) -> Anchor:
    """The anchor that puts the site's centre at the point of take-off."""
    assert link.telemetry.home is not None
    home = Anchor(*link.telemetry.home)
    return Anchor(*home.to_earth(-site.size_m / 2, -site.size_m / 2), home.ground_amsl_m)


def find_anchor(link: Link, site: Site, simulated: bool) -> Anchor:
    """Rule 5: only a simulation may anchor the site where the drone happens to stand."""
    if site.anchor is None and not simulated:
        raise InputError(f"the site has no anchor: {anchor_cure()}")
    return site.anchor or anchor_around_home(link, site)


def check_position_rate(rate_hz: float) -> Check:
    return Check(
        "position rate",
        rate_hz >= MIN_POSITION_HZ,
        f"{rate_hz:.0f} Hz",
        f"it needs {MIN_POSITION_HZ:.0f} Hz: use a faster link, or at 57,600 baud set MAV_n_MODE "
        "to 7 and MAV_n_RATE to 4600",
    )


def _vehicle_checks(link: Link, vehicle: Vehicle, site: Site) -> list[Check]:
    home, charge = vehicle.home, vehicle.battery_fraction
    outside_m = max(
        math.hypot(*(max(-v, 0, v - site.size_m) for v in place[:2]))
        for place in (home, vehicle.position)
    )
    return [
        Check(
            "autopilot",
            link.telemetry.is_px4,
            "speaks as PX4" if link.telemetry.is_px4 else "not PX4",
            "flash PX4 1.15 or later",
        ),
        Check(
            "position",
            vehicle.position_valid,
            "valid" if vehicle.position_valid else "not valid",
            "wait for a GPS fix under open sky",
        ),
        Check(
            "battery",
            charge is not None and charge >= _MIN_BATTERY,
            "not reported" if charge is None else f"{charge:.0%}",
            f"fit a battery with at least {_MIN_BATTERY:.0%}, and calibrate the power module",
        ),
        Check(
            "site near home",
            outside_m <= _MAX_HOME_DISTANCE_M,
            f"the drone or its home is {outside_m:,.0f} m from the site",
            f"take off within {_MAX_HOME_DISTANCE_M:.0f} m, or correct site.latitude_deg and "
            "site.longitude_deg (are they swapped?)",
        ),
        Check(
            "site level with home",
            abs(home.z) <= min(_MAX_HOME_HEIGHT_M, site.floor_m / 2),
            f"home is {home.z:+.1f} m from the site's ground",
            f"correct site.ground_amsl_m; the autopilot puts home at "
            f"{link.telemetry.home[2] if link.telemetry.home else 0:.1f} m",
        ),
    ]


def _parameter_check(
    link: Link, rule: parameters.Rule, may: Permissions
) -> tuple[Check, float, bool]:
    """The check, the parameter's value, and whether it was set."""
    kind = type(rule.value)
    value = link.read_parameter(rule.name, kind)
    if value is None and rule.successor:
        return _parameter_check(link, rule.successor, may)
    if value is None:
        cure = "use a PX4 that has it; 1.16 is the one that was tested"
        return Check(rule.name, False, "the autopilot did not give it", cure), rule.value, False
    found, stored = f"{value:g}", None
    # PX4's default is safe, but a simulated flight would spend a minute on it.
    slow_return = may.simulated and rule.name == "RTL_RETURN_ALT" and value > rule.value
    if slow_return or ((may.simulated or may.set_parameters) and not rule.allows(value)):
        link.write_parameter(rule.name, rule.value)
        if (stored := link.read_parameter(rule.name, kind)) is not None:
            value, found = stored, f"{stored:g} (was {found})"
    cure = f"set it to {rule.value:g} ({rule.purpose}), or pass {option('set_parameters', True)}"
    return Check(rule.name, rule.allows(value), found, cure), value, stored is not None


def run_checks(link: Link, site: Site, anchor: Anchor, may: Permissions) -> Preflight:
    """Check the vehicle, and change what `may` allows. It blocks: never call it from a tick."""
    rate_hz, pace = link.measure()
    vehicle = link.telemetry.vehicle(anchor)
    checks = [*_vehicle_checks(link, vehicle, site), check_position_rate(rate_hz)]
    values, changed = {}, []
    home_z_m = vehicle.home.z if all(check.passed for check in checks) else 0.0
    if may.simulated:
        # A busy simulator runs slower now than it may later. It booted with 10 s times its speed.
        pace = max(pace, (link.read_parameter("COM_DL_LOSS_T", int) or 0) / 10)
    for rule in parameters.rules(site, home_z_m, pace if may.simulated else 1.0):
        check, values[rule.name], was_set = _parameter_check(link, rule, may)
        checks.append(check)
        changed += [check] * was_set

    box = fence.fence_for(site, vehicle.home, values["COM_OF_LOSS_T"])
    if not (vehicle.landed or box.holds(vehicle.position)):  # PX4 would discard it, and not say so
        checks.append(Check("drone in the fence", False, "it is outside", "fly nearer to the site"))
    upload = may.upload_fence and all(check.passed for check in checks)
    replace = may.simulated or may.set_parameters
    problem = fence.install(link, box, anchor, replace=replace, upload=upload)
    size = f"{box.east_m - box.west_m:.0f} by {box.north_m - box.south_m:.0f} m"
    found = problem or (f"{size}, uploaded" if upload else "the agent uploads it before it flies")
    cure = f"clear it in QGroundControl, or pass {option('set_parameters', True)} to replace it"
    checks.append(Check("fence", problem is None, found, cure))
    return Preflight(checks, changed, box, values["COM_OF_LOSS_T"], values["RTL_RETURN_ALT"])
