"""Other parties on the agent's link, and an autopilot that is not what the user takes it for."""

import contextlib

import pytest

from tests.flight.neighbours import Neighbour

PX4, ARDUPILOT, NO_AUTOPILOT = 12, 3, 8
FIXED_WING, QUADROTOR, TRACKER, ADS_B = 1, 2, 5, 27


def changed_nothing(rig):
    return not [m for m in rig.tap.sent if m.get_type() in ("PARAM_SET", "MISSION_COUNT")]


def test_the_wrong_kind_of_autopilot_is_named_and_left_alone(rig):
    """The tap rewrites what the autopilot says about itself."""
    rig.start_autopilot()
    cases = [
        ("AUTOPILOT_VERSION", {"uid": 0x3437_5119_0032_0041}, "not in HIL mode"),
        ("AUTOPILOT_VERSION", {"flight_sw_version": 0x010F04FF}, "PX4 1.15.4"),
        ("HEARTBEAT", {"autopilot": ARDUPILOT}, "this is ArduPilot"),
        ("HEARTBEAT", {"type": FIXED_WING}, "airframe: fixed wing; fly a multirotor"),
    ]
    for kind, fields, cause in cases:
        rig.tap.rewrites = {kind: fields}
        assert cause in rig.refusal()
    assert changed_nothing(rig)


def test_equipment_is_skipped_and_two_vehicles_are_named_until_one_is_chosen(rig):
    drone = rig.start_autopilot(speed=2)
    rig.quicken()
    url = rig.tap.send_to_a_port()
    words = *rig.scenario, "--autopilot", url, "--simulated", "--no-page", "--log", rig.log
    words += "--policy", "centroid", "--seconds", 5
    with contextlib.ExitStack() as parties:
        for kind in (3, ARDUPILOT, TRACKER), (4, NO_AUTOPILOT, ADS_B), (2, PX4, QUADROTOR):
            parties.enter_context(Neighbour(url.replace("udpin", "udpout"), *kind))
        fly = rig.spawn("fly", *words)
        assert fly.wait(120) == 2
        both = "several vehicles: system 1 (PX4 quadrotor) and system 2 (PX4 quadrotor); choose"
        assert f"{both} one with --system-id" in fly.said()
        assert changed_nothing(rig)

        rig.agent = rig.spawn("fly", *words, "--system-id", 1)
        assert rig.outcome(status=0) == "completed"
    result = rig.agent.result()
    assert result["flown"]["delay_s"] == pytest.approx(result["predicted"]["delay_s"], rel=0.15)
    assert drone.landed


def test_two_vehicles_with_one_id_are_refused(rig):
    rig.start_autopilot()
    url = rig.tap.send_to_a_port()
    with Neighbour(url.replace("udpin", "udpout"), 1, PX4, QUADROTOR):
        rig.agent_url = url
        assert "its own MAV_SYS_ID" in rig.refusal()
    assert changed_nothing(rig)
