"""An autopilot as its last user left it: parameters, fences, rally points, and its kind."""

import math
import signal

import psutil
import pytest

from tests.flight.observer import OFFBOARD, RETURN
from tests.flight.stored import circle, items_of, polygon, rally_point, square
from uav_agent.records import Event

ANCHOR = {"latitude_deg": 47.0, "longitude_deg": 8.0, "ground_amsl_m": 400.0}
FENCE, RALLY = 1, 2
# Each passed the checks once, and each breaks a promise of the manual's safety page.
UNSAFE = {
    "RTL_TYPE": 1,
    "RTL_LAND_DELAY": -1.0,
    "RTL_PLD_MD": 2,
    "COM_HOME_EN": 0,
    "COM_RC_IN_MODE": 4,
    "COM_RC_LOSS_T": 30.0,
    "COM_RC_STICK_OV": 80.0,
    "COM_FAIL_ACT_T": 0.0,
    "COM_POS_FS_EPH": -1.0,
    "COM_WIND_MAX_ACT": 4,
    "COM_THROW_EN": 1,
    "NAV_TRAFF_AVOID": 4,
    "GF_PREDICT": 1,
    "MAV_FWDEXTSP": 0,
    "BAT_CRIT_THR": 0.0,
    "CBRK_SUPPLY_CHK": 894281,
    "SIM_BAT_MIN_PCT": 50.0,
}
TOO_TIGHT = {
    "GF_MAX_VER_DIST": 10.0,
    "GF_MAX_HOR_DIST": 40.0,
    "COM_FLT_TIME_MAX": 100,
    "MPC_TILTMAX_AIR": 10.0,
}


def test_unsafe_parameters_are_mended_when_asked_and_the_operators_limits_never(rig):
    rig.change_site(**ANCHOR, altitude_m=15)
    drone = rig.start_autopilot(radio=False)
    drone.set(**UNSAFE, **TOO_TIGHT, SIM_BAT_DRAIN=60.0, RC_MAP_FLTMODE=0)
    failed = rig.preflight()
    assert failed.keys() >= {*UNSAFE, *TOO_TIGHT, "radio", "mode switch"}
    assert "climb to 30 m" in failed["GF_MAX_VER_DIST"]  # Return's height, above the site's
    assert not [m for m in rig.tap.sent if m.get_type() == "PARAM_SET"]

    failed = rig.preflight("--set-parameters")
    assert failed.keys() == {*TOO_TIGHT, "radio", "mode switch"}
    assert {name: drone.get(name) for name in TOO_TIGHT} == TOO_TIGHT


def test_it_flies_only_with_a_radio_and_returns_when_that_is_lost(rig):
    rig.change_site(**ANCHOR)
    drone = rig.start_autopilot(radio=False)
    drone.set(COM_RC_LOSS_T=2.0)
    assert "radio: PX4 has no stick input" in rig.refusal("--set-parameters", simulated=False)

    drone.sticks = 0, 0, 500
    drone.until(lambda: drone.has_radio, "the radio")
    rig.start_fleet()
    rig.start_agent(simulated=False)
    rig.until_serving()
    drone.sticks = None
    drone.until_mode(RETURN, within_s=15)


def test_rally_points_and_zones_in_the_way_are_refused_with_their_place(rig):
    drone = rig.start_autopilot()
    drone.store(RALLY, rally_point(60, 0))
    drone.store(FENCE, circle(20, 0, 5, includes=False))
    said = rig.refusal()
    assert "Return can go to the one 60 m east" in said
    assert "an exclusion zone 20 m east" in said

    drone.store(RALLY, rally_point(400, 0))
    drone.store(FENCE, polygon(square(8), includes=False))
    failed = rig.preflight("--simulated")
    assert "home is inside an exclusion zone" in failed["no-fly zones"]
    assert "rally points" not in failed


def test_return_goes_home_past_a_rally_point_and_the_operators_fence_is_kept(rig):
    drone = rig.start_autopilot(speed=2)
    drone.store(RALLY, rally_point(250, 0))
    drone.store(FENCE, [*polygon(square(70)), *circle(0, 150, 20, includes=False)])
    theirs = items_of(drone)
    drone.set(RTL_TYPE=1, RTL_LAND_DELAY=-1.0)
    rig.quicken()
    rig.start_fleet()
    rig.start_agent("--seconds", 2)
    rig.until_agent(lambda: drone.armed, "arming")
    in_flight = items_of(drone)
    assert (in_flight[:5], len(in_flight)) == (theirs, 9)
    assert rig.outcome(status=0) == "completed"
    assert math.hypot(*drone.place()[:2]) < 3
    assert items_of(drone) == theirs


def test_a_return_that_lands_elsewhere_is_not_a_completed_flight(rig):
    drone = rig.serve("--seconds", 6, speed=3)
    drone.store(RALLY, rally_point(25, 0))  # someone uploads a plan during the flight
    drone.set(RTL_TYPE=1)
    assert rig.outcome().startswith("Return landed 2")
    assert drone.place()[0] == pytest.approx(25, abs=3)
    assert "is on the ground 2" in rig.logged(Event)[-1].text


def test_a_smaller_fence_is_set_aside_only_when_asked_and_outlives_a_killed_agent(rig):
    drone = rig.start_autopilot(speed=2)
    drone.store(FENCE, [*polygon(square(40)), *circle(0, 0, 35.5)])
    theirs = items_of(drone)
    assert "leaves out part of the site" in rig.refusal()
    assert items_of(drone) == theirs

    rig.quicken()
    rig.start_fleet()
    rig.start_agent("--set-parameters")
    rig.until_serving()
    assert "smaller fence is set aside" in rig.agent.said()
    start_s = drone.time_s
    rig.steer("10 0")
    drone.until(lambda: drone.place()[0] > 41, "flight beyond the operator's fence")
    drone.watch(0.5)
    assert drone.modes_since(start_s) == [OFFBOARD]
    rig.agent.send_signal(signal.SIGKILL)
    drone.until(lambda: not drone.armed, "disarming")
    assert items_of(drone) != theirs
    rig.preflight("--simulated")
    assert items_of(drone) == theirs


def test_fly_takes_the_fence_away_after_a_killed_agent(rig):
    drone = rig.start_autopilot(speed=2)
    rig.quicken()
    options = "--autopilot", rig.agent_url, "--system-id", 1, "--simulated", "--no-page"
    rig.agent = rig.spawn("fly", *rig.scenario, *options, "--policy", rig.policy, "--log", rig.log)
    rig.until_agent(lambda: drone.height_m > 2, "lift-off")
    assert len(drone.fence()) == 4
    children = psutil.Process(rig.agent.pid).children(recursive=True)
    next(child for child in children if "agent" in child.cmdline()).kill()
    assert rig.agent.wait(120) == 1
    assert drone.fence() == []


def test_px4s_reason_for_not_arming_reaches_the_operator(rig):
    """It needs a ground station, so the agent cannot be posing as one."""
    drone = rig.start_autopilot()
    rig.start_agent()
    rig.until_phase("waiting")
    drone.set(NAV_DLL_ACT=2)
    drone.until(lambda: not drone.may_arm, "PX4's objection")
    rig.start_fleet()
    assert "ground control station" in rig.outcome()
    assert rig.agent.said().count("the autopilot says: Arming denied") in (1, 2)
    assert not drone.armed
    assert drone.fence() == []
