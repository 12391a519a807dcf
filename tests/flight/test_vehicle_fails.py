"""The link, the GPS, the estimator and the battery; and refusals before arming."""

import math
import shutil

import pytest

from sim_bridge.policies import SHIPPED
from tests.flight.observer import LAND, OFFBOARD, RETURN
from uav_agent.records import Decision, VehicleState


@pytest.mark.parametrize("uplink", [False, True], ids=["both ways", "telemetry only"])
def test_the_autopilots_link_is_lost_and_comes_back(rig, uplink):
    drone = rig.serve()
    rig.run_east()
    rig.tap.downlink, rig.tap.uplink = False, uplink
    cut_s = drone.time_s
    drone.until_mode(RETURN, within_s=2)
    rig.tap.downlink = rig.tap.uplink = True
    rig.assert_lets_go(cut_s + 0.5)
    assert rig.logged(Decision)[-1].time_s < cut_s + 0.5
    assert drone.modes_since(cut_s) == [OFFBOARD, RETURN]


def test_the_gps_is_lost_and_comes_back(rig):
    rig.change_site(altitude_m=15)
    drone = rig.serve(speed=2)
    start_s = drone.time_s
    drone.set(SIM_GPS_USED=0, MPC_LAND_SPEED=0.6)
    lost_s = drone.until_mode(LAND)
    drone.watch(3)  # over COM_OF_LOSS_T at this speed, for which PX4 still counts the last setpoint
    drone.set(SIM_GPS_USED=10)
    drone.until(lambda: drone.position_valid, "the position")
    drone.watch(3)
    assert not drone.landed
    assert drone.mode == RETURN
    assert rig.tap.silent_since(lost_s + 1)
    assert OFFBOARD not in drone.modes_since(start_s)[1:]


def test_the_estimators_origin_moves(rig):
    drone = rig.serve()
    drone.watch(1)
    start_s, before = drone.time_s, drone.place()
    drone.move_origin(north_m=30, up_m=5)
    drone.until(lambda: drone.latest("LOCAL_POSITION_NED").x < -25, "the new origin")
    drone.watch(4)
    track = drone.track_since(start_s)
    assert max(abs(up_m - before[2]) for _, _, up_m in track) < 1
    assert max(math.dist(place[:2], before[:2]) for place in track) < 3
    logged = [(s.x_m, s.y_m, s.z_m) for s in rig.logged(VehicleState) if s.time_s > start_s - 1]
    assert max(map(math.dist, logged, logged[1:], strict=False)) < 0.5
    assert drone.modes_since(start_s) == [OFFBOARD]


def test_a_low_battery_returns_in_time(rig):
    rig.change_site(size_m=200)
    drone = rig.start_autopilot(speed=2 if rig.px4 else 5)
    drone.set(SIM_BAT_DRAIN=150.0)  # and Return is at PX4's own pace
    rig.start_fleet()
    rig.start_agent()
    rig.until_serving()
    rig.steer("10 0")
    drone.until_mode(RETURN, within_s=120)
    assert drone.intended == RETURN  # the agent's decision, before PX4's failsafe
    assert drone.place()[0] > 100
    drone.until(lambda: drone.landed, "landing", 120)
    assert math.hypot(*drone.place()[:2]) < 3
    assert min(status.battery_remaining for status in drone.since("SYS_STATUS", 10)) > 15
    assert rig.outcome() == "battery low"


def test_unsafe_parameters_are_named_and_left_alone(rig):
    rig.change_site(latitude_deg=47.0, longitude_deg=8.0, ground_amsl_m=400.0, ceiling_m=20)
    drone = rig.start_autopilot()
    drone.set(COM_OF_LOSS_T=30.0, COM_LOW_BAT_ACT=0, NAV_RCL_ACT=1, GF_ACTION=0)
    said = rig.refusal(simulated=False)
    for name in [
        "OF_LOSS_T",
        "OBL_RC_ACT",
        "RC_OVERRIDE",
        "LOW_BAT_ACT",
        "RCL_ACT",
        "GF_ACTION",
        "RETURN_ALT",
    ]:
        assert name in said
    assert drone.get("COM_OBL_RC_ACT") == 0


def test_a_bad_model_or_a_far_site_is_refused_with_the_cause(rig):
    rig.start_autopilot()
    model = shutil.copy(SHIPPED / "field.onnx", rig.folder / "damaged.onnx")
    assert "slot" in rig.refusal("--policy", model, "--set", "slot_s=0.2")
    model.write_bytes(model.read_bytes()[:-999])
    assert "damaged.onnx" in rig.refusal("--policy", model)
    rig.change_site(latitude_deg=47.41, longitude_deg=8.5456, ground_amsl_m=489.0)
    assert "m from the site" in rig.refusal()
