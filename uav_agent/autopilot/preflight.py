"""Rule 4: the checks before the agent takes the drone, each with its cure."""

import math
from typing import NamedTuple

import shapely

from uav_agent.autopilot import fence, identity, parameters, stored, way_home
from uav_agent.autopilot.check import Check, Permissions
from uav_agent.autopilot.link import Link
from uav_agent.autopilot.zones import Box
from uav_agent.errors import InputError, option
from uav_agent.flight.airspace import airspace_of
from uav_agent.flight.battery import ReturnProfile
from uav_agent.flight.vehicle import HOLD, POSITION, Vehicle
from uav_agent.site import Anchor, Site

MIN_POSITION_HZ = 15.0
_MIN_BATTERY = 0.4
_MAX_HOME_DISTANCE_M = 100.0
_MAX_HOME_HEIGHT_M = 10.0
_MAX_HOME_ERROR_M = 10.0
_JOYSTICK_ONLY = 1  # COM_RC_IN_MODE


class Preflight(NamedTuple):
    checks: list[Check]
    changed: list[Check]  # of those, the parameters that were set
    fence: Box
    offboard_loss_s: float
    way_home: ReturnProfile
    highest_m: float  # in the site's frame

    @property
    def failures(self) -> list[str]:
        return [f"{c.name}: {c.found}; {c.cure}" for c in self.checks if not c.passed]


def anchor_cure() -> str:
    return (
        "give the site's south-west corner as site.latitude_deg, site.longitude_deg and "
        f"site.ground_amsl_m, or pass {option('simulated', True)} if this is a simulator"
    )


def anchor_around_home(link: Link, site: Site) -> Anchor:
    """The anchor that puts the site's home at the point of take-off."""
    assert link.telemetry.home is not None
    home = Anchor(*link.telemetry.home)
    return Anchor(*home.to_earth(-site.start_m.x, -site.start_m.y), home.ground_amsl_m)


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


def check_px4_agrees(link: Link) -> list[Check]:
    """PX4's own checks, where they say something about a flight in Offboard."""
    telemetry = link.telemetry
    if telemetry.armed or telemetry.modes[0] not in (HOLD, POSITION):
        return []
    link.await_readiness(3.0)
    found = "; ".join(telemetry.remarks.objections or ()) or "it gave no reason"
    passed, cure = telemetry.ready_to_arm, "mend that; QGroundControl has the details"
    return [Check("PX4's own checks", passed, "passed" if passed else found, cure)]


def _identity_checks(link: Link, clock_setbacks: int) -> list[Check]:
    """If one of these fails, nothing on the autopilot may be changed."""
    vehicle, vehicles = link.identity, link.vehicles
    one = Check(
        "autopilot",
        link.was_chosen or len(vehicles) == 1,
        str(vehicle) if link.was_chosen else identity.listed(vehicles),
        identity.choice_cure(),
    )
    if clock_setbacks > 2 or len(link.telemetry.uids) > 1:
        found = f"several vehicles call themselves system {vehicle.system_id}"
        one = Check("autopilot", False, found, "give each its own MAV_SYS_ID, and reboot them")
    cure = "fly a multirotor: the agent takes off straight up, hovers and stops in the air"
    return [one, Check("airframe", vehicle.is_multirotor, vehicle.airframe, cure)]


def _radio_checks(link: Link, input_mode: float) -> list[Check]:
    heard = link.telemetry.has_radio
    cure = "switch the pilot's radio on, and bind and calibrate it: nothing else can take over"
    checks = [Check("radio", heard, "working" if heard else "PX4 has no stick input", cure)]
    if input_mode != _JOYSTICK_ONLY:  # a joystick's buttons are known only to its ground station
        names = "RC_MAP_FLTMODE", "RC_MAP_FLTM_BTN"
        mapped = any(link.read_parameter(name, int) for name in names)
        cure = (
            "assign one under Flight Modes in QGroundControl, since a failsafe can lock the sticks "
            f"out; with only a joystick, set COM_RC_IN_MODE to {_JOYSTICK_ONLY}"
        )
        checks.append(Check("mode switch", mapped, "assigned" if mapped else "none", cure))
    return checks


def _vehicle_checks(link: Link, vehicle: Vehicle, site: Site) -> list[Check]:
    home, charge = vehicle.home, vehicle.battery_fraction
    outside_m = max(
        math.hypot(*(max(-v, 0, v - site.size_m) for v in place[:2]))
        for place in (home, vehicle.position)
    )
    home_error_m = math.dist(home[:2], vehicle.position[:2]) * vehicle.landed
    no_battery = "none, as in any HIL mode" if link.identity.in_hil else "not reported"
    return [
        Check(
            "position",
            vehicle.position_valid,
            "valid" if vehicle.position_valid else "not valid",
            "wait for a GPS fix under open sky",
        ),
        Check(
            "battery",
            link.identity.in_hil if charge is None else charge >= _MIN_BATTERY,
            no_battery if charge is None else f"{charge:.0%}",
            f"fit a battery with at least {_MIN_BATTERY:.0%}, and calibrate the power module",
        ),
        Check(
            "home",
            vehicle.armed or home_error_m <= _MAX_HOME_ERROR_M,
            f"{home_error_m:,.0f} m from where the drone takes off",
            "reboot the autopilot: it keeps a home that was set by hand, and Return flies there",
        ),
        Check(
            "site near home",
            outside_m <= _MAX_HOME_DISTANCE_M,
            f"the drone or its home is {outside_m:,.0f} m from the site",
            f"take off within {_MAX_HOME_DISTANCE_M:.0f} m, or correct {site.anchored_by} "
            "(are latitude and longitude swapped?)",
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
    if value is None and rule.optional:
        return Check(rule.name, True, "not in this PX4", ""), rule.value, False
    if value is None:
        cure = "use a PX4 that has it; 1.16 is the one that was tested"
        return Check(rule.name, False, "the autopilot did not give it", cure), rule.value, False
    found, written = f"{value:g}", None
    # PX4's default is safe, but a simulated flight would spend a minute on it.
    slow_return = may.simulated and rule.name == "RTL_RETURN_ALT" and value > rule.value
    if slow_return or ((may.simulated or may.set_parameters) and not rule.allows(value)):
        link.write_parameter(rule.name, rule.value)
        if (written := link.read_parameter(rule.name, kind)) is not None:
            value, found = written, f"{written:g} (was {found})"
    cure = f"set it to {rule.value:g} ({rule.purpose}), or pass {option('set_parameters', True)}"
    return Check(rule.name, rule.allows(value), found, cure), value, written is not None


def _limit_check(link: Link, limit: parameters.Limit) -> tuple[Check, float]:
    value = link.read_parameter(limit.name, limit.kind)
    if value is None:
        return Check(limit.name, False, "the autopilot did not give it", "check the link"), 0.0
    passed = limit.allows(value)
    found = "off" if value <= 0 else f"{value:g}" + f", but {limit.needed_for}" * (not passed)
    cure = f"{limit.cure}, or raise the limit to {math.ceil(limit.least)} yourself"
    return Check(limit.name, passed, found, cure), value


def _battery_rules(link: Link) -> list[parameters.Rule]:
    telemetry = link.telemetry
    if link.identity.in_hil or telemetry.bridge:
        return []
    simulates = link.is_sitl and telemetry.battery_fraction is not None
    drain_s = link.read_parameter("SIM_BAT_DRAIN", float) if simulates else None
    as_shipped = drain_s == parameters.DEFAULT_SIMULATED_DRAIN_S
    return [parameters.BATTERY_WATCHED, *[parameters.STEADY_SIMULATED_BATTERY] * as_shipped]


def run_checks(
    link: Link, site: Site, anchor: Anchor, may: Permissions, service_s: float
) -> Preflight:
    """Check the vehicle, and change what `may` allows. It blocks: never call it from a tick."""
    simulated, setbacks = may.simulated, link.telemetry.clock_setbacks
    rate_hz, pace = link.measure()
    vehicle = link.telemetry.vehicle(anchor)
    home = vehicle.home
    checks = _identity_checks(link, link.telemetry.clock_setbacks - setbacks)
    if not all(check.passed for check in checks):
        may = Permissions()
    checks += [*_vehicle_checks(link, vehicle, site), check_position_rate(rate_hz)]
    checks += way_home.checks(vehicle, site, anchor)
    values, changed = {}, []
    home_z_m = home.z if all(check.passed for check in checks) else 0.0
    if simulated:
        # A busy simulator runs slower now than it may later. It booted with 10 s times its speed.
        pace = max(pace, (link.read_parameter("COM_DL_LOSS_T", int) or 0) / 10)
    rules = parameters.rules(site, home_z_m, pace if simulated else 1.0) + _battery_rules(link)
    rules += way_home.rules(site, home._replace(z=home_z_m))
    for rule in {rule.name: rule for rule in rules}.values():
        check, values[rule.name], was_set = _parameter_check(link, rule, may)
        checks.append(check)
        changed += [check] * was_set
    if not simulated:
        checks += _radio_checks(link, values["COM_RC_IN_MODE"])

    profile = parameters.read_return_profile(
        link, values["RTL_RETURN_ALT"], values["RTL_LAND_DELAY"]
    )
    area = fence.flown_area(site, home, vehicle.position)
    highest_m = max(site.service_heights_m[1] - home_z_m, profile.height_m)
    farthest_m = max(math.dist(corner, home[:2]) for corner in area.exterior.coords)
    for limit in parameters.limits(site, highest_m, farthest_m, service_s):
        check, values[limit.name] = _limit_check(link, limit)
        checks.append(check)

    box = fence.fence_for(site, home, values["COM_OF_LOSS_T"], profile.acceleration_m_s2)
    reached = area if airspace_of(site).is_hard else shapely.box(*box)
    # PX4 would discard a fence that leaves the drone out, and not say so.
    if not (vehicle.landed or shapely.contains_xy(reached, *vehicle.position[:2])):
        checks.append(Check("drone in the fence", False, "it is outside", "fly nearer to the site"))
    checks.append(stored.check_rally_points(link, reached, home, anchor))
    upload = may.upload_fence and all(check.passed for check in checks)
    may = may._replace(upload_fence=upload)
    checks += stored.check_fence(link, site, area, box, home, anchor, may)

    roof_m = values["GF_MAX_VER_DIST"] if values["GF_MAX_VER_DIST"] > 0 else math.inf
    roof_m += home_z_m - parameters.HEIGHT_SLACK_M
    return Preflight(checks, changed, box, values["COM_OF_LOSS_T"], profile, roof_m)
