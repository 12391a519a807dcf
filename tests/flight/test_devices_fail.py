"""Devices that come and go, and devices that talk nonsense."""

import contextlib
import itertools
import math
import random
import subprocess
import sys
import threading

import msgspec
import pytest

from tests.flight.observer import OFFBOARD, RETURN
from uav_agent.net import sockets, wire
from uav_agent.records import Observation, Status, Totals

# Each user's memory holds its x. The setpoints then show the agent's bookkeeping: eastwards if a
# user was handed another's memory, and northwards by 0.1 m/s for each user.
KEEPER = """
import numpy as np


def keeper(uav, users, memory):
    x = users[..., :1]
    foreign = ((memory != 0) & (memory != x)).any()
    return np.float32([[foreign, users.shape[1] / 10]]), users[..., 2], x
"""
FLOOD = """
import sys, time, zmq
socket = zmq.Context().socket(zmq.DEALER)
socket.sndtimeo = 10_000
socket.connect(sys.argv[1])
end_s = time.monotonic() + 3
while time.monotonic() < end_s:
    socket.send(bytes.fromhex(sys.argv[2]))
socket.close(0)
"""


def snapshot(name, x_m, sequence, slot=0):
    counters = {"offered_mbit": sequence / 10, "backlog_mbit": 1.0, "slot": slot}
    place = {"x_m": x_m, "y_m": 30.0}
    return wire.Snapshot(name=name, session=str(x_m), sequence=sequence, **place, **counters)


class Devices:
    """Reports 20 times a second for each name in `present`. A new x starts a new session."""

    def __init__(self, endpoint):
        self.present = {}
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, args=[endpoint], daemon=True)
        self._thread.start()

    def close(self):
        self._stop.set()
        self._thread.join()

    def _run(self, endpoint):
        sequences, slot = {}, 0
        with sockets.connect(endpoint, None) as socket:
            while not self._stop.wait(0.05):
                while payload := sockets.receive(socket):
                    slot = wire.decode_grant(payload).slot + 1
                for device in self.present.items():
                    sequences[device] = sequences.get(device, 0) + 1
                    sockets.send(socket, wire.encode(snapshot(*device, sequences[device], slot)))


@pytest.fixture
def devices(rig):
    (rig.folder / "keeper.py").write_text(KEEPER)
    rig.policy = f"{rig.folder / 'keeper.py'}:keeper"
    with contextlib.closing(Devices(rig.devices)) as devices:
        devices.present = {"b": 10.0, "d": 20.0}
        yield devices


def until_users(rig, count):
    rig.drone.until(lambda: round(rig.tap.setpoints()[-1].vx * 10) == count, f"{count} users", 25)
    rig.drone.watch(1)


def assert_books_are_straight(rig, since_s):
    assert {setpoint.vy for setpoint in rig.tap.setpoints(since_s)} == {0}
    rig.drone.watch(2)
    totals = rig.logged(Totals)
    offered = [dict(zip(total.names, total.offered_mbit, strict=True)) for total in totals]
    assert offered[-1]["d"] > 1
    for before, after in itertools.pairwise(offered):
        assert all(0 <= after[name] - before.get(name, 0) < 10 for name in after)
    assert rig.drone.modes_since(since_s) == [OFFBOARD]


def test_devices_join_restart_leave_and_come_back(rig, devices):
    drone = rig.serve(fleet=False)
    until_users(rig, 2)
    start_s = drone.time_s
    for present in (
        {"a": 30.0, "b": 10.0, "c": 40.0, "d": 20.0},
        {"a": 30.0, "b": 11.0, "c": 40.0, "d": 20.0},
        {"b": 11.0, "d": 20.0},
        {"a": 30.0, "b": 11.0, "d": 20.0},
    ):
        devices.present = present
        until_users(rig, len(present))
    assert_books_are_straight(rig, start_s)
    assert [o.fresh for o in rig.logged(Observation) if "b" in o.fresh][1:] == [["b"]]


def test_when_all_fall_silent_it_holds_resumes_and_at_last_returns(rig, devices):
    drone = rig.serve(fleet=False, speed=5)
    start_s, present = drone.time_s, devices.present
    devices.present = {}
    until_users(rig, 0)
    devices.present = present
    until_users(rig, 2)
    devices.present = {}
    until_users(rig, 0)
    held_s = drone.time_s
    assert drone.until_mode(RETURN, within_s=40) > held_s + 10
    assert {(m.vx, m.vy) for m in rig.tap.setpoints(held_s)} == {(0, 0)}
    assert drone.modes_since(start_s) == [OFFBOARD, RETURN]
    assert drone.intended == RETURN


def test_garbage_and_a_flood_are_counted_and_delay_no_tick(rig, devices):
    drone = rig.serve(fleet=False)
    until_users(rig, 2)
    start_s, chance = drone.time_s, random.Random(0)
    sound = msgspec.to_builtins(snapshot("d", 20.0, 10**9))
    absurd = [
        {"x_m": math.nan},
        {"x_m": 9e4},
        {"backlog_mbit": -1},
        {"backlog_mbit": math.inf},
        {"offered_mbit": 1e11},
        {"offered_mbit": 0},
        {"name": "x" * 999},
        {"type": "snapshot/2"},
    ]
    repeated = wire.encode(snapshot("d", 20.0, 1))
    garbage = [wire.encode(sound | change) for change in absurd]
    garbage += [b"", b"\x91" * 9000, repeated, repeated[:-5], wire.encode(snapshot("d", 20.0, 0))]
    garbage += [chance.randbytes(size) for size in range(1, 40)]

    def rejected():
        drone.watch(0.3)
        return rig.logged(Status)[-1].rejected_messages

    with sockets.connect(rig.devices, None) as socket:
        for payload in garbage:
            socket.send(payload)
        drone.until(lambda: rejected() == len(garbage), "the count of bad messages", 10)
        socket.send(bytes(8_000_000))
        flood_s = drone.time_s
        subprocess.run([sys.executable, "-c", FLOOD, rig.devices, repeated.hex()], check=True)

    assert len(rig.tap.setpoints(flood_s)) > 0.9 * (drone.time_s - flood_s) * 10
    assert rejected() > 1000
    assert {round(setpoint.vx * 10) for setpoint in rig.tap.setpoints(start_s)} - {0} == {2}
    assert_books_are_straight(rig, start_s)
