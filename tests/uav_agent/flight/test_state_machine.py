import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.uav_agent.flight.vehicles import CENTRE, PARKED, SITE
from uav_agent.flight import state_machine
from uav_agent.flight.battery import ReturnProfile
from uav_agent.flight.state import FlightConfig, FlightState, Guidance, Inputs, Phase
from uav_agent.flight.vehicle import Command
from uav_agent.site import Vector

MODES = {Command.OFFBOARD: "offboard", Command.RETURN: "return", Command.LAND: "land"}


class World:
    """An obedient vehicle that jumps to where it is wanted, and faults to do to it."""

    def __init__(self, start="takeoff", **vehicle):
        self.config = FlightConfig(SITE, start, 1.0, ReturnProfile(height_m=12))
        self.state, self.vehicle, self.now_s = FlightState(), PARKED._replace(**vehicle), 0.0
        self.guidance, self.deaf = Guidance(CENTRE), False
        self.sent = []

    def set(self, **changes):
        self.vehicle = self.vehicle._replace(**changes)

    def select(self, mode):
        self.set(mode=mode, intended_mode=mode)

    def tick(self, gap_s=0.1, vehicle_gap_s=0.1, age_s=0.0, **inputs):
        self.now_s += gap_s
        heard_s = self.now_s - age_s
        self.set(time_s=self.vehicle.time_s + vehicle_gap_s, position_heard_s=heard_s)
        self.set(mode_heard_s=heard_s, heartbeat_heard_s=heard_s)
        given = Inputs(self.vehicle, self.guidance, self.now_s, **inputs)
        step = state_machine.step(self.state, given, self.config)
        self.state = step.state
        self.sent += [step.command] * (step.command is not None)
        if step.command in MODES and not self.deaf:
            self.select(MODES[step.command])
        elif step.command and not self.deaf:
            self.set(armed=step.command is Command.ARM or not self.vehicle.landed)
        if step.target and self.vehicle.armed:
            self.set(position=Vector(50, 50, step.target.z_m), landed=step.target.z_m < 0.5)
        return step

    def until(self, phase):
        for _ in range(1000):
            if self.state.phase is phase:
                return self
            self.tick()
        raise AssertionError(f"stuck in {self.state}")

    def pilot_takes_off(self):
        self.select("position")
        self.set(armed=True, landed=False, position=CENTRE)


EVENTS = st.one_of(
    st.tuples(st.just("ticks"), st.integers(1, 15)),
    st.tuples(st.just("pilot"), st.sampled_from(["position", "hold", "return", "offboard"])),
    st.tuples(st.just("failsafe"), st.sampled_from(["return", "land", "hold", "offboard"])),
    st.tuples(st.just("order"), st.sampled_from(["hold", "resume", "return", "land", "handover"])),
    st.tuples(st.sampled_from(["gap_s", "vehicle_gap_s", "age_s"]), st.floats(0, 1.2)),
    st.tuples(
        st.sampled_from(["stop", "deaf", "armed", "position_valid", "has_radio"]), st.booleans()
    ),
    st.tuples(st.just("battery_fraction"), st.floats(0, 1)),
    st.tuples(st.just("velocity"), st.tuples(st.floats(), st.floats())),
    st.tuples(st.just("fault"), st.sampled_from([None, "it broke"])),
    st.tuples(st.sampled_from(["has_devices", "finished"]), st.booleans()),
)


def ticks_of(world, kind, value):
    """Apply an event, and give the arguments of the ticks that follow it."""
    if kind == "ticks":
        return [{}] * value
    if kind in ("order", "stop", "gap_s", "vehicle_gap_s", "age_s"):
        return [{kind: value}]
    if kind == "pilot":
        world.select(value)
    elif kind == "failsafe":
        world.set(mode=value)
    elif kind == "deaf":
        world.deaf = value
    elif kind in Guidance._fields:
        world.guidance = world.guidance._replace(**{kind: value})
    else:
        world.set(**{kind: value})
    return [{}]


def prepared(opening):
    start, phase = opening
    world = World(start)
    if start == "handover":
        world.tick()
        world.pilot_takes_off()
        if phase is not Phase.WAITING:
            world.tick(order="handover")
    return world.until(phase)


OPENINGS = [
    *(("takeoff", p) for p in (Phase.STARTING, Phase.ARMING, Phase.CLIMBING, Phase.SERVING)),
    ("handover", Phase.WAITING),
    ("handover", Phase.OFFERING),
    ("shadow", Phase.STARTING),
]


@settings(max_examples=700)
@given(st.sampled_from(OPENINGS), st.lists(EVENTS, max_size=25))
def test_the_rules_hold_over_any_order_of_events(opening, events):
    world = prepared(opening)
    had_offboard = world.vehicle.mode == "offboard"
    lost = left = False
    for event in events:
        for tick in ticks_of(world, *event):
            before = world.vehicle
            late = max(tick.get(key, 0) for key in ("gap_s", "vehicle_gap_s", "age_s")) > 0.501
            in_offboard = before.mode == before.intended_mode == "offboard"
            lost |= had_offboard and (late or not in_offboard or not before.position_valid)
            _, target, command = world.tick(**tick)

            if lost or late or opening[0] == "shadow":
                assert (target, command) == (None, None)
            if target:
                assert not left
                assert math.hypot(*target.velocity[:2]) <= SITE.max_speed_m_s + 1e-9
                had_offboard |= in_offboard and before.armed
            if command in (Command.OFFBOARD, Command.ARM):
                assert opening[0] == "takeoff"
                assert not before.armed
                assert not left
            elif command:
                assert in_offboard
                assert target is None
                assert command is not Command.DISARM or before.landed
                left = True


def test_a_whole_mission():
    world = World().until(Phase.SERVING)
    world.guidance = Guidance(CENTRE, velocity=(3, 4))
    assert world.tick().target == ((3, 4, 0), 12, False)
    world.guidance = Guidance(CENTRE, finished=True)
    world.until(Phase.REPORTING).set(armed=False)
    assert world.tick().state.phase is Phase.DONE
    assert world.state.outcome == "completed"
    assert world.sent == [Command.OFFBOARD, Command.ARM, Command.RETURN]


@pytest.mark.parametrize(
    ("phase", "height_m", "command"),
    [
        (Phase.ARMING, 0, Command.DISARM),
        (Phase.CLIMBING, 5, Command.LAND),
        (Phase.SERVING, 12, Command.RETURN),
    ],
)
def test_a_signal_ends_each_phase_in_its_own_way(phase, height_m, command):
    world = World().until(phase)
    world.set(position=Vector(50, 50, height_m), landed=not height_m)
    assert world.tick(stop=True)[1:] == (None, command)


def test_return_is_retried_only_while_offboard_lasts():
    world = World().until(Phase.SERVING)
    world.deaf, world.sent = True, []
    for tick in range(10):
        world.tick(order="return" if tick == 0 else None)
    assert world.sent.count(Command.RETURN) > 1
    world.set(mode="land")
    assert all(world.tick().command is None for _ in range(10))


def test_hold_is_zero_velocity_and_resume_undoes_it():
    world = World().until(Phase.SERVING)
    world.guidance = Guidance(CENTRE, velocity=(5, 0))
    assert world.tick(order="hold").target.velocity == (0, 0, 0)
    assert world.tick().target.velocity == (0, 0, 0)
    assert world.tick(order="resume").target.velocity == (5, 0, 0)


def test_a_flickering_policy_fault_also_ends_in_return():
    world = World().until(Phase.SERVING)
    for tick in range(100):
        world.guidance = Guidance(CENTRE, (5, 0), fault="it broke" if tick % 2 else None)
        world.tick()
    assert world.state.outcome == "the policy failed: it broke"
    assert world.sent[-1] is Command.RETURN


def test_it_stays_on_the_ground_until_a_device_reports():
    world = World()
    world.guidance = Guidance(CENTRE, has_devices=False)
    assert world.until(Phase.DONE).state.outcome == "no device reported"
    assert world.sent == []


@pytest.mark.parametrize("start", ["takeoff", "handover"])
def test_an_agent_that_finds_the_drone_armed_only_reports(start):
    world = World(start)
    world.pilot_takes_off()
    assert all(world.tick(order="handover")[1:] == (None, None) for _ in range(50))


def test_an_offer_lapses_after_30_s_and_the_pilot_can_take_the_next():
    world = prepared(("handover", Phase.OFFERING))
    assert 295 <= sum(world.tick().target is not None for _ in range(400)) <= 300
    world.tick(order="handover")
    world.tick()
    world.select("offboard")
    assert world.until(Phase.SERVING).sent == []


@pytest.mark.parametrize(("endurance_s", "distance_m"), [(300, 280), (900, 280), (1800, 3000)])
def test_it_turns_home_while_the_charge_covers_the_way(endurance_s, distance_m):
    world = World().until(Phase.SERVING)
    world.set(home=Vector(50 + distance_m, 50, 0))
    charge = 1.0
    while world.state.outcome is None:
        charge -= 0.1 / endurance_s
        world.set(battery_fraction=round(charge, 2))
        world.tick()
    left_on_landing = charge - (distance_m / 5 + 12) / endurance_s
    assert world.state.outcome == "battery low"
    assert 0.15 <= left_on_landing <= 0.35


@pytest.mark.parametrize("phase", [Phase.WAITING, Phase.SELECTING, Phase.ARMING])
def test_a_radio_that_goes_off_after_the_checks_keeps_it_on_the_ground(phase):
    world = World()
    world.guidance = Guidance(CENTRE, has_devices=phase is not Phase.WAITING)
    world.until(phase).set(has_radio=False)
    world.guidance = Guidance(CENTRE)
    assert world.until(Phase.DONE).state.outcome == "the radio is off"
    assert Command.ARM not in world.sent


def test_it_never_climbs_into_px4s_limit_on_height():
    world = World().until(Phase.SERVING)
    world.config = world.config._replace(highest_m=40)
    world.guidance = Guidance(Vector(50, 50, 60))
    assert world.tick()[1:] == (None, Command.RETURN)
    assert "GF_MAX_VER_DIST" in world.state.outcome


@pytest.mark.parametrize(
    ("silent", "outcome"), [(20, "completed"), (80, "all devices fell silent")]
)
def test_a_service_with_nobody_for_most_of_it_is_not_completed(silent, outcome):
    world = World().until(Phase.SERVING)
    for tick in range(101):
        world.guidance = Guidance(CENTRE, has_devices=tick < 100 - silent, finished=tick == 100)
        world.tick()
    assert world.state.outcome == outcome


@pytest.mark.parametrize(
    ("mode", "outcome"), [("return", "Return landed 250 m from home"), ("position", "completed")]
)
def test_only_a_pilot_may_land_a_completed_flight_elsewhere(mode, outcome):
    world = World().until(Phase.SERVING)
    world.guidance = Guidance(CENTRE, finished=True)
    world.until(Phase.REPORTING).select(mode)
    world.tick()
    there = Vector(300, 50, 0)
    world.set(position=there, home=there, landed=True, armed=False)
    assert world.tick().state.outcome == outcome


def test_a_drone_that_was_found_armed_is_not_taken_up_again_when_it_disarms():
    assert World("found armed").until(Phase.DONE).sent == []


@pytest.mark.parametrize("phase", [Phase.CLIMBING, Phase.SERVING])
def test_a_hold_keeps_the_height_at_which_it_began(phase):
    world = World().until(phase)
    world.set(position=Vector(50, 50, 11), landed=False)
    world.tick(order="hold")
    world.guidance = Guidance(Vector(50, 50, 60))
    world.set(position=Vector(50, 50, 10.5))
    assert world.tick().target == ((0, 0, 0), 11, False)


def test_a_reboot_ends_the_wait_for_a_handover():
    world = prepared(("handover", Phase.WAITING))
    assert world.tick(vehicle_gap_s=-90).state.outcome == "the autopilot restarted"
