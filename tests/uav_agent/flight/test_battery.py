import math
import random
from typing import NamedTuple

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.uav_agent.flight.vehicles import PARKED
from uav_agent.flight import battery
from uav_agent.flight.battery import Drain, ReturnProfile
from uav_agent.site import Vector

HEIGHT_M, RESERVE, STEP_S = 30, 0.15, 0.2
PROFILE = ReturnProfile(height_m=HEIGHT_M)


class Case(NamedTuple):
    """It climbs, flies straight out at 10 m/s, and stays there."""

    endurance_s: float
    distance_m: float
    charge: float = 1.0
    sag: float = 0.0  # under the load of flight
    surge: float = 0.0  # more sag, which comes and goes with manoeuvres
    noise: float = 0.0
    cruise_m_s: float = 5.0
    seed: int = 0
    described: bool = False


CASES = st.builds(
    Case,
    st.floats(300, 2400),
    st.floats(0, 3000),
    st.floats(0.6, 1),
    st.floats(0, 0.08),
    st.floats(0, 0.03),
    st.floats(0, 0.01),
    st.floats(5, 12),
    st.integers(0, 1000),
)


def at(time_s, out_m, reading, speed_m_s=0.0, height_m=HEIGHT_M):
    return PARKED._replace(
        time_s=time_s,
        position=Vector(50 + out_m, 50, height_m),
        velocity=Vector(speed_m_s, 0, 0),
        landed=time_s == 0,
        battery_fraction=reading,
    )


def turn_home(case):
    """The true charge when it turns home, and what the way home then takes of it."""
    chance, drain, profile = random.Random(case.seed), Drain(), PROFILE
    profile = profile._replace(
        cruise_m_s=case.cruise_m_s, expected_per_s=case.described / case.endurance_s
    )
    sag, surging = 0.0, False
    for step in range(100_000):
        time_s = step * STEP_S
        out_m = min(max(0, time_s - 12) * 10, case.distance_m)
        speed_m_s, height_m = 10.0 * (0 < out_m < case.distance_m), min(HEIGHT_M, 2.5 * time_s)
        surging ^= chance.random() < STEP_S / 15
        sag += (case.sag + case.surge * surging - sag) * STEP_S / 1.5
        charge = case.charge - time_s / case.endurance_s
        reading = math.ceil(100 * min(1, charge - sag + chance.gauss(0, case.noise))) / 100
        vehicle = at(time_s, out_m, reading, speed_m_s, height_m)
        if battery.reason_to_return(drain, vehicle, profile):
            # PX4 brakes, climbs, cruises, and takes 32 s to land from 30 m.
            way_s = speed_m_s / 2.5 + (HEIGHT_M - height_m) / 3 + 32
            way_s += (out_m + speed_m_s**2 / 5) / case.cruise_m_s
            return charge, way_s / case.endurance_s
        drain = battery.follow(drain, vehicle, profile)
    raise AssertionError("it never turned home")


@settings(max_examples=60)
@given(CASES)
@example(Case(endurance_s=300, distance_m=600))
@example(Case(endurance_s=150, distance_m=120))
def test_it_lands_above_the_reserve_and_never_turns_with_twice_the_charge_it_needs(case):
    charge, way = turn_home(case)
    assert charge - way > RESERVE
    assert charge < 2 * (RESERVE + way)


@pytest.mark.parametrize("described", [False, True])
def test_a_small_pack_half_empty_turns_home_before_its_drain_is_well_known(described):
    u = random.Random(0).uniform
    for seed in range(150):
        readings = u(0.4, 0.6), u(0, 0.08), u(0, 0.03), u(0, 0.01)
        charge, way = turn_home(Case(u(300, 450), 3000, *readings, u(3, 6), seed, described))
        assert charge - way > RESERVE


def test_a_large_pack_half_empty_flies_on_if_it_is_described():
    charge, _ = turn_home(Case(1500, 400, charge=0.42, sag=0.04, described=True))
    assert charge < 0.35


def test_it_stays_on_the_ground_if_the_climb_and_return_take_all_there_is():
    small = PROFILE._replace(expected_per_s=1 / 300)
    assert "has 60%, and the climb to 120 m" in battery.reason_to_stay(at(0, 0, 0.6), small, 120)
    assert battery.reason_to_stay(at(0, 0, 0.6), small, 30) is None
    assert battery.reason_to_stay(at(0, 0, 0.6), PROFILE, 120) is None


@pytest.mark.parametrize("flown_s", [8, 20, 60, 400])
def test_a_sag_from_49_to_46_per_cent_in_5_s_does_not_end_the_mission(flown_s):
    drain = Drain()
    for step in range(round((flown_s + 30) / STEP_S)):
        since_s = step * STEP_S - flown_s
        reading = 0.49 - since_s / 1500 - 0.03 * min(max(since_s / 5, 0), 1)
        vehicle = at(step * STEP_S, 100, round(reading, 2))
        assert battery.reason_to_return(drain, vehicle, PROFILE) is None
        drain = battery.follow(drain, vehicle, PROFILE)


def test_a_battery_that_vanishes_ends_the_mission_and_one_that_never_was_does_not():
    assert battery.reason_to_return(Drain(), at(500, 0, None), PROFILE) is None
    drain = battery.follow(Drain(), at(500, 0, 0.9), PROFILE)
    assert battery.reason_to_return(drain, at(501, 0, None), PROFILE) is None
    assert "no longer reported" in battery.reason_to_return(drain, at(506, 0, None), PROFILE)


def test_the_reserve_is_the_autopilots():
    assert battery.reason_to_return(Drain(), at(9, 0, 0.3), PROFILE) is None
    assert battery.reason_to_return(Drain(), at(9, 0, 0.3), PROFILE._replace(reserve=0.3))
