"""Random serving scenarios: sites, towns, heights, radios, loads, buffers and airframes."""

import math

import numpy as np
from msgspec.structs import replace
from numpy.random import Generator

from sim_bridge.missions.scenario import FixedDevice, Users
from sim_bridge.missions.serve.links import expected_rates
from sim_bridge.missions.serve.objective import Waiting
from sim_bridge.missions.serve.scenario import ServeScenario
from sim_bridge.missions.trace import trace
from sim_bridge.physics.aircraft import Quadrotor
from sim_bridge.physics.airframe import VelocityLoop
from sim_bridge.physics.channel import AirToGround
from sim_bridge.physics.demand import Bursty
from sim_bridge.physics.draws import Draws
from sim_bridge.physics.mobility import GaussMarkov
from sim_bridge.physics.power import RotaryWing
from sim_bridge.physics.queues import Computing
from sim_bridge.physics.reports import Reports
from sim_bridge.physics.town import Town
from uav_agent.site import Ring, Site, SiteMap

# `los_a` and `los_b`, from suburban to high-rise (Al-Hourani and others, 2014).
_SURROUNDINGS = (4.88, 0.43), (9.61, 0.16), (9.61, 0.16), (12.08, 0.11), (27.23, 0.08)
_TRAINING_SPREAD = 1.15
_FIELD_SHARE = 0.1  # of training's sites are `field` itself
_TRAINING_SLOTS = 1500


class _Dice:
    def __init__(self, random: Generator, spread: float) -> None:
        self.random, self._spread = random, spread

    def within(self, low: float, high: float) -> float:
        return (low + high) / 2 + (high - low) * self._spread * (self.random.random() - 0.5)

    def scale(self, low: float, high: float) -> float:
        """Uniform in its logarithm."""
        return math.exp(self.within(math.log(low), math.log(high)))

    def chance(self, share: float) -> bool:
        return bool(self.random.random() < share)


def training_site(random: Generator) -> ServeScenario:
    """A random site has short episodes, so that training meets many."""
    if random.random() < _FIELD_SHARE:
        return ServeScenario()
    return replace(
        site := random_site(random, _TRAINING_SPREAD), duration_s=_TRAINING_SLOTS * site.slot_s
    )


def random_site(random: Generator, spread: float) -> ServeScenario:
    """`spread` stretches every range about its middle. It may be up to 1.3."""
    dice = _Dice(random, spread)
    site = _site(dice)
    scenario = ServeScenario(
        name="random site",
        slot_s=0.1 if dice.chance(0.8) else round(dice.scale(0.05, 0.5), 2),
        site=site,
        town=_town(dice, site) if dice.chance(0.5) else Town(),
        users=Users(max(1, round(dice.scale(3, 32)))),
        mobility=GaussMarkov(spread_m_s=0.0 if dice.chance(0.15) else dice.scale(0.3, 3)),
        channel=_channel(dice),
        airframe=_airframe(dice, site),
        power=_power(dice),
        reports=_reports(dice) if dice.chance(0.2) else Reports(),
        quadrotor=Quadrotor(battery_wh=1000),
    )
    return _with_load(dice, scenario)


def _site(dice: _Dice) -> Site:
    size_m = dice.scale(200, 1200)
    site = Site(size_m, dice.scale(25, 140), max_speed_m_s=dice.scale(6, 16), ceiling_m=400)
    if dice.chance(0.5):
        floor_m = dice.scale(20, 70)
        ceiling_m = floor_m + dice.scale(40, 120)
        start_m = min(ceiling_m, floor_m + 1.5 * dice.random.random() * (ceiling_m - floor_m))
        site = replace(
            site, altitude_m=start_m, free_altitude=True, floor_m=floor_m, ceiling_m=ceiling_m
        )
    return replace(site, map=_map(dice.random, size_m)) if dice.chance(0.25) else site


def _map(random: Generator, size_m: float) -> SiteMap:
    """A boundary with corners that point inwards, up to two zones, and a home near the middle."""

    def ring(centre: complex, radii_m: np.ndarray) -> Ring:
        turns = (np.arange(len(radii_m)) + 0.6 * random.random(len(radii_m))) / len(radii_m)
        corners = centre + radii_m * np.exp(2j * np.pi * turns)
        return tuple((corner.real, corner.imag) for corner in corners.tolist())

    def around(least: float, most: float) -> complex:
        away = random.uniform(least, most) * np.exp(2j * np.pi * random.random())
        return complex(size_m * (0.5 + 0.5j + away))

    boundary_m = ring(around(0, 0), size_m * random.uniform(0.3, 0.5, random.integers(6, 11)))
    zones_m = (
        ring(around(0.27, 0.4), size_m * random.uniform(0.04, 0.09, 4))
        for _ in range(random.integers(3))
    )
    home = around(0, 0.08)
    return SiteMap(boundary_m, tuple(zones_m), (home.real, home.imag))


def _town(dice: _Dice, site: Site) -> Town:
    tallest_m = max(3.0, site.service_heights_m[0] - site.building_clearance_m - 0.01)
    return Town(dice.scale(0.12, 0.5), dice.scale(200, 800), dice.scale(8, 30), tallest_m)


def _channel(dice: _Dice) -> AirToGround:
    los_a, los_b = _SURROUNDINGS[dice.random.integers(len(_SURROUNDINGS))]
    return AirToGround(
        bandwidth_mhz=dice.scale(0.3, 30),
        transmit_dbm=dice.within(0, 23),
        nlos_loss_db=dice.within(13, 30),
        los_a=los_a,
        los_b=los_b,
        shadowing_db=dice.scale(2, 7) if dice.chance(0.2) else 0.0,
        shadowing_s=dice.scale(3, 60),
        fading=dice.chance(0.15),
    )


def _airframe(dice: _Dice, site: Site) -> VelocityLoop:
    return VelocityLoop(
        max_speed_m_s=site.max_speed_m_s,
        gain_per_s=dice.scale(1.0, 1.9),
        max_acceleration_m_s2=dice.scale(5, 10),
        lag_s=dice.scale(0.17, 0.4),
        drag_per_s=dice.scale(0.2, 0.75),
    )


def _power(dice: _Dice) -> RotaryWing:
    size = dice.scale(0.6, 3)
    return RotaryWing(
        blade_w=80 * size * dice.scale(0.6, 1.5),
        induced_w=89 * size,
        induced_speed_m_s=dice.scale(3.3, 7),
        drag_ratio=size * dice.scale(0.3, 2),
        climb_n=20 * size,
        manoeuvres=dice.chance(0.7),
    )


def _reports(dice: _Dice) -> Reports:
    random = dice.random
    return Reports(int(random.integers(3)), random.uniform(0, 0.2), random.uniform(0, 4))


def _with_load(dice: _Dice, scenario: ServeScenario) -> ServeScenario:
    """Demand, buffers and processors, in proportion to what the links carry from the start."""
    first = next(trace(scenario, Draws.for_training(int(dice.random.integers(2**31)), 16)))
    start_m = np.tile(np.array(scenario.site.start_m, np.float32), (16, 1, 1))
    rate_mbit_s = float(np.median(expected_rates(scenario, start_m, first.users_m, first.roofs_m)))
    count, share = (
        scenario.users.count,
        dice.scale(0.3, 1.4) if dice.chance(0.8) else dice.scale(0.03, 0.3),
    )
    mean_mbit_s = max(share * rate_mbit_s / count, 1e-3)
    busy_s, rest, quiet = dice.scale(10, 90), dice.scale(1, 6), dice.scale(0.02, 0.4)
    busy_mbit_s = mean_mbit_s * (1 + rest) / (1 + rest * quiet)
    task_mbit = max(mean_mbit_s * dice.scale(0.01, 0.1 if dice.chance(0.7) else 3), 1e-4)
    users = scenario.users
    if dice.chance(0.15):  # fixed devices, each with a demand of its own
        means = mean_mbit_s * count * dice.random.dirichlet(np.full(count, 1.5))
        rows = enumerate(zip(first.users_m[0].tolist(), means.tolist(), strict=True))
        fixed = tuple(FixedDevice(f"device-{n}", x, y, mean) for n, ((x, y), mean) in rows)
        users = replace(users, fixed=fixed)
    return replace(
        scenario,
        users=users,
        demand=Bursty(task_mbit, busy_mbit_s, busy_mbit_s * quiet, busy_s, busy_s * rest),
        computing=Computing(
            local_ghz=mean_mbit_s * dice.scale(0.03, 0.4),
            server_ghz=mean_mbit_s * count * dice.scale(1.5, 10),
            buffer_mbit=max(mean_mbit_s * dice.scale(6, 150), 3 * task_mbit, 0.01),
        ),
        objective=Waiting(
            drop_penalty_s=dice.scale(20, 150),
            user_mbit_s=mean_mbit_s * dice.scale(0.4, 2.5),
            energy_weight_per_j=dice.scale(0.0005, 0.004),
        ),
    )
