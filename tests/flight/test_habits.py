"""PX4's dangerous habits, with no agent. Passing on both autopilots shows that they agree."""

import math

import pytest

from tests.flight.observer import HOLD, LAND, OFFBOARD, POSITION, RETURN, TAKEOFF


@pytest.fixture
def drone(rig):
    return rig.start_autopilot(speed=3, radio=False)


def climb_in_offboard(drone, height_m=10):
    drone.setpoint = 0, 0, height_m
    assert drone.select(OFFBOARD) == 0
    drone.arm()
    drone.until(lambda: drone.height_m > height_m - 1.5, "climb")


def test_it_starts_with_unsafe_parameters_and_stretches_time_outs(rig):
    drone = rig.start_autopilot(speed=3)
    names = "COM_OBL_RC_ACT", "COM_RC_OVERRIDE", "COM_RCL_EXCEPT", "COM_LOW_BAT_ACT", "GF_ACTION"
    assert [drone.get(name) for name in names] == [0, 1, 0, 3, 2]
    assert (drone.get("COM_OF_LOSS_T"), drone.get("COM_DL_LOSS_T")) == (3, 30)
    assert drone.fence() == []
    assert drone.latest("SYS_STATUS").current_battery == -100

    assert drone.select(OFFBOARD) == 0  # on the ground, even without setpoints
    assert drone.command(400, 1) != 0
    drone.select(HOLD)
    drone.set(NAV_DLL_ACT=2)
    drone.until(lambda: not drone.may_arm, "refusal to arm without a ground station")
    drone.send("heartbeat", 6, 8, 0, 0, 4)
    drone.arm()


def test_offboard_loss_sinks_by_default_and_one_setpoint_ends_a_return(rig):
    drone = rig.start_autopilot(radio=False)
    climb_in_offboard(drone)
    drone.setpoint = None
    drone.until_mode(POSITION)
    drone.until(lambda: drone.height_m < 7, "sinking", 10)
    assert drone.is_refused(OFFBOARD)

    drone.set(COM_OBL_RC_ACT=3)
    drone.setpoint = 9, 0, 10
    drone.until(lambda: drone.speed_m_s > 8.5, "full speed")
    drone.setpoint = None
    left_m = drone.place()[0]
    start_s = drone.until_mode(RETURN)
    assert drone.intended == OFFBOARD
    drone.until(lambda: drone.speed_m_s < 1.5, "braking")
    assert 24 < max(x for x, _, _ in drone.track_since(start_s)) - left_m < 34

    stray_s = drone.time_s
    drone.send_setpoint(0, 0, 10)
    drone.until(lambda: drone.modes_since(stray_s)[-2:] == [OFFBOARD, RETURN], "re-entry", 5)

    assert drone.select(HOLD) == 0  # a companion's command overrides the failsafe
    held_s = drone.until_mode(HOLD)
    drone.setpoint = 0, 0, 10
    drone.watch(2)
    assert drone.modes_since(held_s + 0.1) == [HOLD]


def test_bad_setpoints_raise_no_failsafe_and_a_moved_origin_moves_the_drone(drone):
    climb_in_offboard(drone)
    start_s = drone.time_s
    drone.move_origin(north_m=20, up_m=5)
    drone.until(lambda: drone.height_m > 14, "climb after the origin")
    assert drone.latest("LOCAL_POSITION_NED").x == pytest.approx(-20, abs=3)
    assert drone.latest("HOME_POSITION").x == pytest.approx(0, abs=3)

    drone.setpoint = math.nan, math.nan, 10
    drone.watch(3)
    assert drone.speed_m_s < 1
    drone.setpoint = 1e6, 0, 10
    drone.until(lambda: drone.speed_m_s > 8, "flying away")
    assert drone.speed_m_s < 13
    assert drone.command(400, 0) != 0
    assert drone.modes_since(start_s) == [OFFBOARD]


def test_offboard_comes_back_with_the_gps(drone):
    drone.set(COM_OBL_RC_ACT=3)
    climb_in_offboard(drone)
    drone.set(SIM_GPS_USED=0)
    lost_s = drone.time_s
    assert 4 < drone.until_mode(LAND) - lost_s < 7
    drone.until(lambda: not drone.position_valid, "an invalid position", 1)
    drone.watch(0.5)  # positions go on arriving, or this clock would stand still
    drone.set(SIM_GPS_USED=10)
    drone.until_mode(OFFBOARD)


def test_sticks_do_nothing_by_default_and_a_lost_radio_returns(drone):
    climb_in_offboard(drone)
    start_s = drone.time_s
    for sticks in (0, 0, 500), (800, 0, 500), (0, 0, 500):
        drone.sticks = sticks
        drone.watch(1)
    assert drone.modes_since(start_s) == [OFFBOARD]
    drone.sticks = None
    held_s = drone.until_mode(HOLD)
    assert drone.until_mode(RETURN) - held_s == pytest.approx(5, abs=1)

    drone.set(COM_RCL_EXCEPT=4, COM_RC_OVERRIDE=3)
    assert drone.select(OFFBOARD) == 0
    drone.until_mode(OFFBOARD)
    drone.take_the_sticks()
    assert drone.intended == POSITION


def test_a_fence_acts_after_the_crossing_and_only_if_it_holds_home(drone):
    far = [(100, 100), (150, 100), (150, 150), (100, 150)]
    drone.upload_fence(far)
    assert drone.fence() == [pytest.approx(corner, abs=0.1) for corner in far]
    climb_in_offboard(drone)

    drone.upload_fence([(-20, -20), (20, -20), (20, 20), (-20, 20)])
    drone.setpoint = 5, 0, 10
    drone.until_mode(HOLD)
    assert drone.place()[0] > 19
    assert drone.intended == OFFBOARD


def test_takeoff_ends_in_hold_and_a_bare_arm_repeats_an_aborted_one(drone):
    drone.set(MIS_TAKEOFF_ALT=6.0)
    drone.arm()
    drone.command(22, *[math.nan] * 7)
    drone.until(lambda: drone.height_m > 1.5, "lift-off")
    assert drone.command(21, *[math.nan] * 7) == 0
    drone.until_mode(LAND)
    drone.until(lambda: drone.landed, "landing")
    drone.until(lambda: not drone.armed, "disarming")
    drone.until_mode(TAKEOFF)
    drone.arm()
    drone.until_mode(HOLD, 30)
    assert drone.height_m > 4

    drone.set(SIM_BAT_MIN_PCT=0.0, SIM_BAT_DRAIN=5.0)
    drone.until_mode(LAND, 30)
    assert drone.intended == HOLD
