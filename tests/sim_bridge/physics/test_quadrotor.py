import math
import random
import statistics

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sim_bridge.physics import quadrotor
from sim_bridge.physics.aircraft import GRAVITY_M_S2, Quadrotor
from sim_bridge.physics.quadrotor import RigidBody

QUAD = Quadrotor()
HOVER = QUAD.mass_kg * GRAVITY_M_S2 / QUAD.full_thrust_n
CALM = (0.0, 0.0, 0.0)
HOVERING = RigidBody(position_m=(0, 0, -1000), thrusts_n=(QUAD.mass_kg * GRAVITY_M_S2 / 4,) * 4)
FALLING = RigidBody(position_m=(0, 0, -1000))


def run(body, throttles, seconds, quad=QUAD, wind=CALM):
    for _ in range(round(seconds / 0.004)):
        body = quadrotor.step(quad, body, throttles, wind, 0.004)
    return body


def test_it_stands_still_in_a_wind_and_feels_gravity():
    body = run(RigidBody(), [0] * 4, 5, wind=(5, 0, 0))
    assert body.position_m == pytest.approx(RigidBody().position_m, abs=0.05)
    assert body.felt_m_s2 == pytest.approx((0, 0, -GRAVITY_M_S2), abs=1e-3)
    assert body.energy_j == 0


def test_it_falls_freely_until_drag_equals_its_weight():
    body = run(FALLING, [0] * 4, 1, Quadrotor(drag_area_m2=0))
    assert body.position_m[2] + 1000 == pytest.approx(GRAVITY_M_S2 / 2)
    assert body.felt_m_s2 == CALM
    terminal_m_s = math.sqrt(2 * QUAD.mass_kg * GRAVITY_M_S2 / (1.225 * QUAD.drag_area_m2))
    assert run(FALLING, [0] * 4, 15).velocity_m_s[2] == pytest.approx(terminal_m_s, rel=1e-3)


def test_hover_takes_the_power_of_momentum_theory():
    body = run(HOVERING, [HOVER] * 4, 2)
    assert body.position_m == pytest.approx(HOVERING.position_m)
    ideal_w = (QUAD.mass_kg * GRAVITY_M_S2) ** 1.5 / math.sqrt(8 * 1.225 * math.pi * 0.12**2)
    assert body.power_w == pytest.approx(1.5 * ideal_w / QUAD.efficiency)
    assert body.energy_j == pytest.approx(2 * body.power_w)
    assert run(HOVERING, [HOVER] * 4, 0.004, wind=(8, 0, 0)).power_w < 0.8 * body.power_w


def test_mass_and_thrust_decide_whether_it_lifts_off():
    assert run(RigidBody(), [0.6] * 4, 2).position_m[2] < -3
    assert run(RigidBody(), [0.6] * 4, 2, Quadrotor(mass_kg=2)).position_m[2] > 0
    with pytest.raises(ValueError, match=r"from 61\.3"):
        Quadrotor(mass_kg=5, thrust_n=40)
    assert run(RigidBody(), [0.6] * 4, 2, Quadrotor(mass_kg=5)).position_m[2] < -3


@pytest.mark.parametrize(
    ("motor", "signs"),  # PX4's quad X: roll to the right, nose up, nose to the right
    [(0, [-1, 1, 1]), (1, [1, -1, 1]), (2, [1, 1, -1]), (3, [-1, -1, -1])],
)
def test_each_motor_turns_it_as_px4_expects(motor, signs):
    body = run(HOVERING, [HOVER + 0.05 * (n == motor) for n in range(4)], 0.2)
    assert [math.copysign(1, rate) for rate in body.rates_rad_s] == signs
    # Rolled to the right it slides east; with its nose up, south.
    assert body.velocity_m_s[1] * signs[0] > 0 > body.velocity_m_s[0] * signs[1]


def test_a_tumbling_body_keeps_the_direction_of_its_angular_momentum():
    def direction(body):
        p, q, r = body.rates_rad_s
        momentum = quadrotor.to_world(body.attitude, (p, q, 2 * r))
        return [part / math.hypot(*momentum) for part in momentum]

    start = FALLING._replace(rates_rad_s=(1.0, 0.5, 1.5))
    assert direction(run(start, [0] * 4, 2)) == pytest.approx(direction(start), abs=0.02)


def test_a_west_wind_carries_it_east():
    quad = Quadrotor(wind_m_s=5, wind_from_deg=270)
    body = run(HOVERING, [HOVER] * 4, 30, quad, quadrotor.wind(quad, CALM))
    assert body.velocity_m_s == pytest.approx((0, 5, 0), abs=0.1)


def test_gusts_have_their_stated_size_and_memory():
    quad, rng, gusts = Quadrotor(gust_m_s=2, gust_s=4), random.Random(0), [CALM]
    for _ in range(20_000):
        gusts.append(quadrotor.gusts(quad, gusts[-1], [rng.gauss() for _ in range(3)], 1.0))
    north, east, down = zip(*gusts, strict=True)
    assert list(map(statistics.pstdev, (north, east, down))) == pytest.approx([2, 2, 1], rel=0.05)
    assert statistics.correlation(north[:-4], north[4:]) == pytest.approx(1 / math.e, abs=0.04)


def test_a_landing_ends_level_and_at_rest_within_the_accelerometer_s_range():
    body = RigidBody((0, 0, -0.05), (0.5, 0, 1), (math.cos(0.1), math.sin(0.1), 0, 0))
    for _ in range(500):
        body = run(body, [0] * 4, 0.004)
        assert math.hypot(*body.felt_m_s2) < 16 * GRAVITY_M_S2
    assert (*body.velocity_m_s, *body.attitude) == pytest.approx((0, 0, 0, 1, 0, 0, 0), abs=1e-3)


@settings(max_examples=30)
@given(
    st.lists(st.floats(), min_size=4, max_size=4),
    st.sampled_from([QUAD, Quadrotor(0.1, 9.8, 0.05, drag_n_s_m=20), Quadrotor(50, 700, 2)]),
)
def test_no_throttle_or_airframe_makes_it_diverge(throttles, quad):
    body = run(RigidBody(), throttles, 2, quad)
    assert math.hypot(*body.velocity_m_s) < 300
    assert math.hypot(*body.attitude) == pytest.approx(1)
    assert body.energy_j >= 0
