"""Scenarios near a given one, so that a policy trained on them holds up away from it."""

import math

from msgspec.structs import replace
from numpy.random import Generator

from sim_bridge.missions.serve.scenario import ServeScenario
from sim_bridge.physics.airframe import VelocityLoop
from sim_bridge.physics.demand import Bursty
from sim_bridge.physics.mobility import GaussMarkov
from sim_bridge.physics.reports import Reports


def variant(scenario: ServeScenario, random: Generator) -> ServeScenario:
    """Another user count and, each half of the time, other loads, walks, airframe and reports."""

    def times(least: float, most: float) -> float:
        return math.exp(random.uniform(math.log(least), math.log(most)))

    # Often fewer users: a light load leaves less to gain, so it takes longer to learn.
    crowding = times(0.35, 0.7) if random.random() < 0.4 else times(0.7, 4.5)
    users = replace(scenario.users, count=max(1, round(scenario.users.count * crowding)))
    demand, mobility, airframe = scenario.demand, scenario.mobility, scenario.airframe
    reports = scenario.reports
    if isinstance(demand, Bursty) and random.random() < 0.5:
        demand = replace(
            demand,
            task_mbit=demand.task_mbit * times(1, 10),
            busy_mbit_s=demand.busy_mbit_s * times(0.4, 1.8),
            idle_mbit_s=demand.idle_mbit_s * times(0.5, 2),
            busy_s=demand.busy_s * times(0.5, 2),
        )
    if isinstance(mobility, GaussMarkov) and random.random() < 0.5:
        spread_m_s = mobility.spread_m_s * times(0.3, 5)
        mobility = replace(mobility, spread_m_s=spread_m_s, start_share=times(0.15, 1))
    if isinstance(airframe, VelocityLoop) and random.random() < 0.5:
        airframe = replace(
            airframe,
            max_speed_m_s=airframe.max_speed_m_s * times(0.6, 1),
            gain_per_s=airframe.gain_per_s * times(0.7, 1.4),
            max_acceleration_m_s2=airframe.max_acceleration_m_s2 * times(0.5, 1.2),
            lag_s=airframe.lag_s * times(0.6, 1.6),
            drag_per_s=airframe.drag_per_s * times(0.3, 1.2),
        )
    if random.random() < 0.5:
        reports = Reports(int(random.integers(3)), random.uniform(0, 0.2), random.uniform(0, 6))
    return replace(
        scenario, users=users, demand=demand, mobility=mobility, airframe=airframe, reports=reports
    )
