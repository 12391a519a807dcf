import math

import numpy as np
import pytest
from scipy import stats

from sim_bridge.physics.airframe import VelocityLoop, at_rest
from sim_bridge.physics.channel import AirToGround
from sim_bridge.physics.demand import Bursty, poisson
from sim_bridge.physics.draws import Draws, World
from sim_bridge.physics.mobility import GaussMarkov
from sim_bridge.physics.power import RotaryWing
from sim_bridge.physics.reports import Reports, UserReports

WORLD = World(users=8, size_m=400.0, slot_s=0.1)


@pytest.mark.parametrize("distance_m", [0, 10, 100, 560])
def test_the_rate_follows_the_link_budget(distance_m):
    elevation_deg = math.degrees(math.atan2(30, distance_m))
    seen = 1 / (1 + 9.61 * math.exp(-0.16 * (elevation_deg - 9.61)))
    free_db = 20 * math.log10(4 * math.pi * math.hypot(30, distance_m) * 2e9 / 299_792_458)
    snr_db = 10 + 105 - free_db - seen - 20 * (1 - seen)
    rate = AirToGround().rate_mbit_s(np.float32([distance_m]), 30.0)
    assert rate == pytest.approx(math.log2(1 + 10 ** (snr_db / 10)), rel=1e-5)


def test_power_is_168_w_in_hover_and_least_at_10_m_s():
    speeds = np.arange(0, 30, 0.1)
    watts = [RotaryWing().steady_w(speed) for speed in speeds]
    assert watts[0] == pytest.approx(168.49)
    assert (min(watts), speeds[np.argmin(watts)]) == pytest.approx((126.0, 10.2), abs=0.05)


@pytest.mark.parametrize("step_s", [0.02, 0.1, 2.0])
def test_the_velocity_loop_settles_on_the_command_at_any_step(step_s):
    drone, command = at_rest(np.zeros((1, 3))), np.array([[6.0, -8.0, 1.0]])
    for _ in range(round(60 / step_s)):
        drone = VelocityLoop().move(drone, command, step_s)
    assert drone.velocity_m_s == pytest.approx(command, abs=0.01)


@pytest.mark.parametrize("mean", [0.01, 1, 17, 5000])
def test_poisson_is_the_exact_inverse(mean):
    uniform = Draws.for_training(0, 50).uniform(20, 7)
    assert (poisson(mean, uniform) == stats.poisson.ppf(uniform.astype(float), mean)).all()


def test_bursty_users_are_busy_a_quarter_of_the_time_in_spells_of_30_s():
    blocks = Bursty().offered_mbit(WORLD, Draws.for_training(1, 400))
    offered = np.concatenate([next(blocks) for _ in range(10)])
    assert offered.mean() / 0.1 == pytest.approx(0.5, rel=0.05)
    busy = offered.reshape(100, 10, -1).sum(axis=1) > 0.7  # in each second
    assert (busy[:-1] & ~busy[1:]).sum() / busy[:-1].sum() == pytest.approx(1 / 30, rel=0.1)


def test_users_keep_their_speed_and_stay_on_the_site():
    blocks = GaussMarkov().positions_m(WORLD._replace(size_m=50.0), Draws.for_training(2, 100))
    positions = np.concatenate([next(blocks) for _ in range(10)])
    assert (positions.min(), positions.max()) == (0, 50)
    assert np.diff(positions, axis=0).std() / 0.1 == pytest.approx(0.8, rel=0.03)


def snapshot(backlog, offered):
    return UserReports(np.full((1, 1, 2), backlog), np.array([[backlog]]), np.array([[offered]]))


def test_a_late_report_is_corrected_for_the_grants_made_since():
    reports = Reports(delay_slots=2)
    view, seen = reports.start(snapshot(0.0, 0.0)), []
    for granted, backlog in [(0, 5.0), (1, 4.5), (0.5, 4.2), (9, 0.0)]:
        view = reports.step(view, 1, np.array([[granted]]), snapshot(backlog, 0.0), None)
        seen.append(view.newest.backlog_mbit.item())
    assert seen == [0, 0, 5 - 1 - 0.5, 0]


def test_after_lost_reports_the_offered_figure_is_the_mean_for_a_slot():
    reports = Reports(loss_fraction=0.5)
    view, seen = reports.start(snapshot(0.0, 0.0)), []
    for lost, backlog, offered in [(0, 3.0, 1.0), (1, 7.0, 2.0), (1, 8.0, 3.0), (0, 9.0, 7.0)]:
        taken = snapshot(backlog, offered)
        view = reports.step(view, 1, np.array([[0.5]]), taken, np.array([[lost]], bool))
        seen.append(tuple(array.flat[0] for array in view.newest))
    assert seen == [(3, 3, 1), (3, 2.5, 1), (3, 2, 1), (9, 9, 4)]
