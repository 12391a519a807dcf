"""The pilot and the operator: mode changes, signals, orders, the handover and shadow mode."""

import os
import signal

import psutil
import pytest

from tests.flight.observer import HOLD, LAND, OFFBOARD, POSITION, RETURN
from tests.flight.rig import QUICK
from tests.support import wait_for
from uav_agent.records import Decision, Ending, Gap, Header, Status, VehicleState

DISARM = 400, 0, 0, 0


@pytest.mark.parametrize("mode", [HOLD, RETURN, POSITION], ids=["hold", "return", "sticks"])
def test_someone_else_changes_the_mode(rig, mode):
    drone = rig.serve()
    rig.run_east()
    start_s = drone.time_s
    if mode == POSITION:
        drone.take_the_sticks()
    else:
        assert drone.select(mode) == 0
        drone.until_mode(mode)
    changed_s = next(
        m for m in drone.since("CURRENT_MODE", start_s) if m.custom_mode == mode
    ).seen_s
    drone.watch(1.5)
    rig.agent.send_signal(signal.SIGINT)
    assert "mode change" in rig.outcome()
    drone.watch(0.3)
    assert rig.tap.setpoints(changed_s + 0.3) == []
    assert rig.tap.commands(start_s) == []
    assert drone.modes_since(start_s) == [OFFBOARD, mode]


def assert_ends_with_a_whole_log(rig):
    assert rig.outcome() == "interrupted"
    assert rig.drone.landed
    rig.drone.until(lambda: not rig.drone.armed, "disarming", 2)
    assert [len(rig.logged(kind)) for kind in (Header, Ending, Gap)] == [1, 1, 0]


def test_sigterm_in_service_returns(rig):
    drone = rig.serve(speed=3)
    rig.run_east()
    start_s = drone.time_s
    rig.agent.terminate()
    drone.until_mode(RETURN)
    assert drone.intended == RETURN  # by command, not by failsafe
    assert_ends_with_a_whole_log(rig)
    assert set(rig.tap.commands(start_s)) == {(176, 1, 4, 5)}


def test_ctrl_c_while_climbing_lands(rig):
    rig.change_site(altitude_m=25)
    drone = rig.launch(speed=2)
    rig.until_agent(lambda: drone.height_m > 2, "lift-off")
    rig.agent.send_signal(signal.SIGINT)
    drone.until_mode(LAND)
    assert drone.intended == LAND
    assert_ends_with_a_whole_log(rig)


def test_ctrl_c_on_the_ground_disarms_without_force(rig):
    rig.start_autopilot().set(COM_SPOOLUP_TIME=20.0)  # so that it stays on the ground
    rig.start_fleet()
    rig.start_agent()
    rig.until_phase("climbing")
    start_s = rig.drone.time_s
    rig.agent.send_signal(signal.SIGINT)
    assert_ends_with_a_whole_log(rig)
    assert set(rig.tap.commands(start_s)) == {DISARM}


def test_ctrl_c_on_fly_lands_and_leaves_no_process(rig):
    drone = rig.start_autopilot(speed=2)
    drone.set(**QUICK)
    options = "--autopilot", rig.tap.agent_url, "--simulated", "--policy", rig.policy
    fly = rig.spawn("fly", *rig.scenario, *options, "--log", rig.log, start_new_session=True)
    rig.agent = fly
    rig.until_serving()
    children = psutil.Process(fly.pid).children(recursive=True)
    assert len(children) >= 3
    os.killpg(fly.pid, signal.SIGINT)  # as a terminal does
    drone.until_mode(RETURN)
    assert_ends_with_a_whole_log(rig)
    wait_for(lambda: not any(child.is_running() for child in children), "the last process", 5)


def test_the_operator_holds_resumes_and_lands(rig):
    drone = rig.serve(speed=2)
    start_s = drone.time_s
    assert rig.order("hold") is None
    rig.until_phase("holding")
    held_s = drone.time_s
    rig.steer("10 0")
    drone.watch(2)
    assert {(m.vx, m.vy) for m in rig.tap.setpoints(held_s)} == {(0, 0)}
    assert rig.order("resume") is None
    drone.until(lambda: drone.place()[0] > 5, "moving on")
    drone.set(MPC_LAND_SPEED=0.1, MPC_LAND_CRWL=0.1)  # still in the air for the last order
    assert rig.order("land") is None
    drone.until_mode(LAND)
    assert drone.modes_since(start_s) == [OFFBOARD, LAND]
    assert "given up control" in rig.order("resume")


def offer_to_a_flying_pilot(rig, speed):
    drone = rig.launch("--handover", speed=speed)
    rig.until_phase("waiting")
    assert "take off first" in rig.order("handover")
    drone.take_off(5)
    drone.watch(2)
    assert rig.tap.silent_since(0)
    assert drone.fence() == []
    assert rig.order("handover") is None
    drone.until(rig.tap.setpoints, "the offer")
    return drone


def test_handover_takes_the_operator_and_then_the_pilot(rig):
    drone = offer_to_a_flying_pilot(rig, speed=2)
    drone.watch(2)
    assert drone.mode == HOLD
    assert {(m.vx, m.vy) for m in rig.tap.setpoints()} == {(0, 0)}
    assert drone.select(OFFBOARD) == 0
    rig.until_serving()
    rig.run_east()
    assert rig.tap.commands() == []

    drone.take_the_sticks()
    rig.until_phase("reporting")
    assert "given up control" in rig.order("handover")


def test_an_offer_that_the_pilot_ignores_lapses(rig):
    drone = offer_to_a_flying_pilot(rig, speed=5)
    offered_s = rig.tap.setpoints()[0].seen_s
    drone.watch(40)
    assert rig.tap.setpoints()[-1].seen_s - offered_s < 31
    assert drone.is_refused(OFFBOARD)
    assert rig.tap.commands() == []

    assert len(drone.fence()) == 4
    drone.select(LAND)
    drone.until(lambda: not drone.armed, "disarming")
    drone.until(lambda: "MISSION_CLEAR_ALL" in {m.get_type() for m in rig.tap.sent[:]}, "tidying")
    drone.until(lambda: drone.fence() == [], "the fence's removal")
    assert rig.agent.poll() is None  # it waits for the next flight


def test_in_shadow_mode_it_decides_and_sends_nothing(rig):
    drone = rig.start_autopilot(speed=2)
    drone.take_off(5)
    rig.steer("10 0")
    rig.start_fleet()
    rig.start_agent("--shadow", "--seconds", 5)
    assert rig.outcome(status=0) == "completed"
    assert {decision.vx_m_s for decision in rig.logged(Decision)} == {10}
    assert rig.logged(VehicleState)[-1].armed
    assert "shadowing" in {status.phase for status in rig.logged(Status)}
    assert rig.tap.silent_since(0)
    assert not [m for m in rig.tap.sent if m.get_type() in ("PARAM_SET", "MISSION_COUNT")]
    assert drone.mode == HOLD
