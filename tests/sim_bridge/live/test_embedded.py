"""The stand-in's decisions, without a clock. tests/flight/test_habits.py compares it with PX4."""

import math
import random

import numpy as np
import pytest

from sim_bridge.live.embedded.commander import Mode
from sim_bridge.live.embedded.guidance import NOWHERE, OffboardSetpoint
from sim_bridge.live.embedded.loop import waits
from sim_bridge.live.embedded.protocol import MavlinkChannel
from sim_bridge.live.embedded.vehicle import EmbeddedVehicle
from sim_bridge.live.mavlink import dialect
from sim_bridge.physics.airframe import at_rest
from sim_bridge.scenario import load_scenario
from uav_agent.site import Vector


def fly(vehicle, seconds, velocity=None, height_m=10.0):
    for _ in range(round(seconds / vehicle.body.tick_s)):
        if velocity:
            vehicle.take_setpoint(
                OffboardSetpoint(NOWHERE._replace(z=height_m), Vector(*velocity, 0.0))
            )
        vehicle.tick()


def hovering(*overrides):
    vehicle = EmbeddedVehicle(load_scenario("field", overrides))
    fly(vehicle, 1, (0, 0))
    assert vehicle.select(Mode.OFFBOARD)
    assert vehicle.arm()
    fly(vehicle, 15, (0, 0))
    return vehicle


@pytest.mark.parametrize("late_ticks", [0, 2])
def test_it_flies_as_the_simulator_does(late_ticks):
    airframe = load_scenario("field", ["airframe.lag_s=0.5"]).airframe
    vehicle, drone = hovering("airframe.lag_s=0.5"), at_rest(np.zeros((1, 2)))
    for command in np.random.default_rng(0).uniform(-7, 7, (20, 2)).repeat(10, axis=0):
        fly(vehicle, 0.02 * late_ticks)
        fly(vehicle, 0.1 - 0.02 * late_ticks, tuple(command))
        drone = airframe.move(drone, command[None], 0.1)
        assert vehicle.body.position_m[:2] == pytest.approx(drone.position_m[0])


def test_a_vertical_velocity_of_zero_holds_no_height():
    vehicle = hovering()
    fly(vehicle, 240, (0, 0), math.nan)
    assert vehicle.body.position_m.z == pytest.approx(25, abs=1)


def test_return_climbs_flies_home_lands_and_disarms():
    vehicle = hovering()
    fly(vehicle, 10, (6, -6))
    vehicle.select(Mode.RETURN)
    heights_m = []
    while vehicle.commander.armed and vehicle.time_s < 200:
        vehicle.tick()
        heights_m.append(vehicle.body.position_m.z)
    assert max(heights_m) == pytest.approx(30, abs=0.5)
    assert math.hypot(*vehicle.body.position_m) < 0.5
    assert not vehicle.commander.armed


@pytest.mark.parametrize("speed_m_s", [0, 10])
def test_its_battery_drains_by_the_power_model(speed_m_s):
    vehicle = hovering("quadrotor.battery_wh=20")
    fly(vehicle, 10, (speed_m_s, 0))
    before = vehicle.battery.fraction
    fly(vehicle, 20, (speed_m_s, 0))
    used_j = (before - vehicle.battery.fraction) * 20 * 3600
    assert used_j == pytest.approx(20 * load_scenario("field").power.steady_w(speed_m_s), rel=0.02)


def test_left_on_the_ground_it_disarms():
    vehicle = EmbeddedVehicle(load_scenario("field"))
    assert not vehicle.arm()  # no position yet
    fly(vehicle, 1)
    assert vehicle.arm()
    fly(vehicle, 10)
    assert vehicle.commander.armed
    fly(vehicle, 2)
    assert not vehicle.commander.armed


def test_the_clock_waits_for_each_slots_setpoint_but_not_for_a_dead_agent():
    assert waits(EmbeddedVehicle(load_scenario("field")), 0.1)
    vehicle = hovering()
    vehicle.parameters["COM_OF_LOSS_T"] = 20.0
    assert waits(vehicle, 0.1)
    fly(vehicle, 0.02, (0, 0))
    assert not waits(vehicle, 0.1)
    fly(vehicle, 0.08)
    assert waits(vehicle, 0.1)
    fly(vehicle, 1.2)
    assert not waits(vehicle, 0.1)


def test_it_starts_at_the_centre_of_an_anchored_site():
    anchor = "site.latitude_deg=-33.9", "site.longitude_deg=151.2", "site.ground_amsl_m=40"
    scenario = load_scenario("field", anchor)
    channel = MavlinkChannel(EmbeddedVehicle(scenario))
    channel.stream()
    position = channel.drain()[-1]
    place = scenario.site.anchor.to_site(position.lat / 1e7, position.lon / 1e7, position.alt / 1e3)
    assert place == pytest.approx((200, 200, 0), abs=0.02)


@pytest.mark.parametrize(("budget_bytes_s", "least", "most"), [(math.inf, 50, 50), (1200, 5, 20)])
def test_a_slow_link_accepts_a_rate_and_silently_gives_less(budget_bytes_s, least, most):
    vehicle = EmbeddedVehicle(load_scenario("field"))
    channel = MavlinkChannel(vehicle, budget_bytes_s)
    channel.handle(dialect.MAVLink_command_long_message(1, 1, 511, 0, 33, 1000, 0, 0, 0, 0, 0))
    assert channel.drain()[0].result == 0
    for _ in range(500):
        vehicle.tick()
        channel.stream()
    assert least <= sum(message.get_msgId() == 33 for message in channel.drain()) / 10 <= most


def test_no_message_breaks_it():
    chance, codec = random.Random(0), dialect.MAVLink(None)
    floats = [0, 1, 2, 3, 4, 5, 6, 33, -1, 1e-38, 3e38, -3e38, math.nan, math.inf, -math.inf]
    commands = [20, 21, 22, 176, 400, 511, 512, 5001, 5002, 5003, 5004]

    def field(name, kind):
        if name == "param_id":
            return chance.choice([*vehicle.parameters, "NONE"]).encode()
        special = {"command": commands, "param_type": [6, 9], "type_mask": [0, 3523, 3527]}
        wide = [0, 1, 2**31 - 1, -(2**31)] if kind == "int32_t" else [0, 1, 1, 3]
        return chance.choice(special.get(name, floats if kind == "float" else wide))

    for _ in range(20):
        vehicle = hovering()
        channel = MavlinkChannel(vehicle)
        for _ in range(1000):
            key = chance.choice([0, 11, 20, 23, 23, 43, 44, 45, 48, 51, 69, 73, 73, 76, 76, 84])
            kind = dialect.mavlink_map[key]
            channel.handle(kind(*map(field, kind.fieldnames, kind.fieldtypes, strict=True)))
            vehicle.tick()
            channel.stream()
            for answer in channel.drain():
                answer.pack(codec)
        assert all(map(math.isfinite, vehicle.body.position_m))
