"""The bridge against scripted peers. tests/flight/test_hil.py flies it on real PX4."""

import contextlib
import math
import os
import random
import re
import select
import socket
import statistics
import struct
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import pytest

from sim_bridge.live.hil import board as serial_path
from sim_bridge.live.hil.aircraft import Aircraft
from sim_bridge.live.hil.bridge import Bridge
from sim_bridge.live.hil.sensors import earth_field_gauss
from sim_bridge.live.mavlink import MavLink, dialect
from sim_bridge.live.px4 import Home
from sim_bridge.physics.aircraft import Quadrotor
from sim_bridge.physics.power import RotaryWing
from sim_bridge.physics.quadrotor import RigidBody
from tests.flight.cable import Cable
from tests.flight.observer import sender_url
from tests.support import refusal, wait_for
from uav_agent.errors import InputError, RunError

HIL, ARMED = 32, 128


def motors(throttle, mode=ARMED):
    return dialect.MAVLink_hil_actuator_controls_message(0, [throttle] * 16, mode, 0)


def readings(aircraft, seconds):
    found = defaultdict(list)
    for _ in range(round(seconds * 250)):
        for message in aircraft.step():
            found[message.get_type()].append(message)
    return found


def test_sensors_at_rest_have_px4_s_rates_and_units():
    found = readings(Aircraft(Quadrotor(), Home(), seed=0), 4)
    imu, gps = found["HIL_SENSOR"], found["HIL_GPS"]
    assert [m.time_usec for m in imu] == list(range(4000, 4_000_001, 4000))
    assert statistics.fmean(m.zacc for m in imu) == pytest.approx(-9.81, abs=0.1)
    assert statistics.pstdev(m.xacc for m in imu) == pytest.approx(0.05, rel=0.2)
    slow = [m for m in imu if m.fields_updated == 0x1BFF]
    assert (len(slow), len(gps)) == (200, 40)
    assert statistics.fmean(m.abs_pressure for m in slow) == pytest.approx(955.8, abs=0.2)
    assert (slow[0].xmag, slow[0].ymag, slow[0].zmag) == pytest.approx((0.21, 0.01, 0.43), abs=0.02)
    assert (gps[-1].lat / 1e7, gps[-1].lon / 1e7) == pytest.approx(Home()[:2], abs=2e-5)
    assert gps[-1].alt / 1000 == pytest.approx(Home().amsl_m, abs=1)
    assert earth_field_gauss(Home(-33.9, 151.2, 0))[2] < -0.4  # it points up in Sydney


def test_sensors_follow_a_climb_and_the_gps_lags_as_on_a_board():
    aircraft = Aircraft(Quadrotor(), Home(), seed=0, gps_delay_s=0.11)
    aircraft.drive(motors(0.8))
    found = readings(aircraft, 3)
    height_m, climb_m_s = -aircraft.body.position_m[2], -aircraft.body.velocity_m_s[2]
    fall_hpa = found["HIL_SENSOR"][4].abs_pressure - found["HIL_SENSOR"][-1].abs_pressure
    assert fall_hpa == pytest.approx(height_m * 0.1145, rel=0.05)
    lag_m = height_m - (found["HIL_GPS"][-1].alt / 1000 - Home().amsl_m)
    assert lag_m == pytest.approx(0.11 * climb_m_s, abs=0.6)


@pytest.mark.parametrize("command", [motors(1, mode=0), motors(math.nan), motors(math.inf)])
def test_motors_stay_off_when_disarmed_or_stopped(command):
    aircraft = Aircraft(Quadrotor(), Home(), seed=0)
    aircraft.drive(command)
    readings(aircraft, 0.5)
    assert aircraft.body.energy_j == 0


def test_the_reported_drain_adds_up_and_an_empty_battery_stops_the_rotors():
    aircraft, reports = Aircraft(Quadrotor(battery_wh=0.1), Home(), seed=0), []
    aircraft.drive(motors(0.6))
    for _ in range(750):
        aircraft.step()
        reports += aircraft.drain()
    assert sum(m.value for m in reports if m.name == "HIL_POWER") / 10 == pytest.approx(360, abs=5)
    assert (reports[-1].name, reports[-1].value) == ("HIL_BATT", 0)
    assert aircraft.body.power_w == pytest.approx(0, abs=1e-6)


def test_its_rotors_meet_a_curve_in_a_hover_and_in_a_wind_and_draw_nothing_at_rest():
    curve = RotaryWing(blade_w=150, induced_w=320)
    for wind_m_s in 0, 8:
        quad = Quadrotor(wind_m_s=wind_m_s)
        aircraft = Aircraft(quad, Home(), seed=0, curve=curve)
        aircraft.step()
        assert aircraft.body.power_w == 0
        tilt = math.asin((0.2 * wind_m_s + 0.018 * wind_m_s**2) / quad.weight_n)
        thrust_n = quad.weight_n * math.cos(tilt) + 0.018 * wind_m_s**2 * math.sin(tilt)
        leaning = (math.cos(tilt / 2), -math.sin(tilt / 2), 0, 0)  # to the west
        aircraft.body = RigidBody((0, 0, -50), attitude=leaning, thrusts_n=(thrust_n / 4,) * 4)
        aircraft.drive(motors(thrust_n / quad.thrust_n))
        aircraft.step()
        assert aircraft.body.power_w == pytest.approx(curve.steady_w(wind_m_s), rel=0.03)


class Bench:
    """A bridge on a thread, with an agent and a ground station on its links."""

    def __init__(self, stack):
        self.agent, self.ground = (
            stack.enter_context(MavLink("udpin://127.0.0.1:0")) for _ in "ag"
        )
        self.said, self.stop = [], threading.Event()
        self.start = stack.enter_context(ThreadPoolExecutor()).submit
        stack.callback(self.stop.set)
        links = [sender_url(self.agent), sender_url(self.ground)]
        going = lambda: not self.stop.is_set()  # noqa: E731
        self.bridge = Bridge(Quadrotor(), Home(), 0, links, going, self.said.append)


@pytest.fixture
def bench():
    with contextlib.ExitStack() as stack:
        yield Bench(stack)


def heard(link, kind):
    """The kinds of message that come on a link, up to the first of `kind`."""
    kinds = set()
    wait_for(lambda: kinds.update(m.get_type() for m in link.receive(0.1)) or kind in kinds, kind)
    return kinds


def test_lockstep_runs_freely_until_px4_answers_and_then_waits_for_it(bench, monkeypatch):
    monkeypatch.setattr("sim_bridge.live.hil.lockstep._PATIENCE_S", 60)
    running = bench.start(bench.bridge.await_sitl, 0, 100)
    port = int(re.search(r"port (\d+)", wait_for(lambda: bench.said)[0])[1])
    codec = dialect.MAVLink(None, 1, 1)
    with socket.create_connection(("127.0.0.1", port)) as px4:

        def steps(wait_s):
            data = px4.recv(2**20) if select.select([px4], [], [], wait_s)[0] else b""
            return [m for m in codec.parse_buffer(data) or () if m.get_type() == "HIL_SENSOR"]

        wait_for(lambda: any(m.time_usec > 40_000 for m in steps(1)), "free running")
        px4.sendall(b"\x00junk" + motors(0.8).pack(codec))
        wait_for(lambda: not steps(0.5), "the bridge to wait")
        times = []
        for _ in range(100):
            px4.sendall(motors(0.8).pack(codec))
            times += [m.time_usec for m in wait_for(lambda: steps(1), "a step")]
        assert times == list(range(times[0], times[0] + 400_000, 4000))
    assert running.result()["energy_j"] > 50
    assert heard(bench.agent, "NAMED_VALUE_FLOAT") == {"NAMED_VALUE_FLOAT"}


class ScriptedBoard:
    def __init__(self, url, base_mode, sys_hitl):
        self.link = MavLink(url, system=7, component=1)
        self.base_mode, self.sys_hitl, self.driving = base_mode, sys_hitl, True
        self.heard = defaultdict(list)

    def serve(self):
        self.link.mav.heartbeat_send(2, dialect.MAV_AUTOPILOT_PX4, self.base_mode, 0, 3)
        for message in self.link.receive():
            self.heard[message.get_type()].append(message)
            if message.get_type() == "PARAM_REQUEST_READ":
                value = struct.unpack("<f", struct.pack("<i", self.sys_hitl))[0]
                self.link.mav.param_value_send(b"SYS_HITL", value, 6, 1, 0)
            elif message.get_type() == "HIL_SENSOR" and self.driving:
                self.link.mav.send(motors(0.6))

    def until(self, condition, what):
        return wait_for(lambda: self.serve() or condition(), what)


@pytest.fixture
def plug(bench):
    with Cable(921_600) as cable, contextlib.ExitStack() as stack:

        def start(base_mode=HIL, sys_hitl=1):
            board = ScriptedBoard(cable.urls[0], base_mode, sys_hitl)
            stack.enter_context(board.link)
            board.cable = cable
            return board, bench.start(bench.bridge.feed_board, cable.urls[1])

        yield start


@pytest.mark.parametrize(
    ("base_mode", "sys_hitl", "cure"),
    [
        (0, 0, "SYS_AUTOSTART to 1001.*SYS_HITL to 1"),
        (HIL, 0, "SYS_HITL is 0"),
        (0, 1, "lacks the HIL flag.*reboot"),
        (HIL, 2, "without the bridge"),
        (HIL | ARMED, 1, "is armed"),
    ],
)
def test_a_board_outside_hil_mode_gets_no_sensors_and_no_peers(
    bench, plug, base_mode, sys_hitl, cure
):
    board, running = plug(base_mode, sys_hitl)
    board.until(running.done, "the refusal")
    with pytest.raises(InputError, match=cure):
        running.result()
    board.serve()
    assert set(board.heard) == {"HEARTBEAT", "PARAM_REQUEST_READ"}
    assert bench.agent.receive() == []


def test_a_board_is_fed_and_shared_while_the_drain_goes_to_the_agent_alone(bench, plug):
    board, running = plug()
    board.until(lambda: len(board.heard["HIL_GPS"]) > 2, "sensors")
    for link in bench.agent, bench.ground:
        assert "HIL_ACTUATOR_CONTROLS" not in heard(link, "HEARTBEAT")
        link.write(random.Random(0).randbytes(500))
        link.mav.command_long_send(7, 1, 400, 0, *[0] * 7)
    board.until(lambda: len(board.heard["COMMAND_LONG"]) == 2, "the peers' commands")
    assert board.heard["COMMAND_LONG"][0].get_srcSystem() == 255
    os.write(board.link.fileno(), random.Random(1).randbytes(500))
    fed = len(board.heard["HIL_GPS"])
    board.until(lambda: len(board.heard["HIL_GPS"]) > fed + 2, "sensors after line noise")
    bench.stop.set()
    assert running.result()["energy_j"] > 0
    drain = [m for m in bench.agent.receive() if m.get_type() == "NAMED_VALUE_FLOAT"]
    assert {(m.name, m.get_srcSystem()) for m in drain} == {("HIL_POWER", 7), ("HIL_BATT", 7)}
    assert "NAMED_VALUE_FLOAT" not in {
        *board.heard,
        *(m.get_type() for m in bench.ground.receive()),
    }


@pytest.mark.parametrize("fault", ["left HIL mode", "stopped sending motor", "unplugged"])
def test_feeding_ends_when_the_board_is_lost(plug, fault, monkeypatch):
    board, running = plug()
    board.until(lambda: len(board.heard["HIL_GPS"]) > 2, "sensors")
    if fault == "unplugged":
        board.cable.unplug()
    else:
        board.base_mode, board.driving = (0, True) if fault == "left HIL mode" else (HIL, False)
        monkeypatch.setattr(serial_path, "_SILENCE_S", 60 if board.driving else 0.1)
        board.until(running.done, "the end")
    with pytest.raises(RunError, match=fault):
        running.result()


def test_a_link_too_slow_for_hil_is_refused():
    assert "921600" in refusal(
        "hil", "--board", "serial:///dev/null:57600", "--link", "udpin://127.0.0.1:0"
    )
