"""The serving mission, one slot at a time. Every function is pure, on NumPy or torch."""

from typing import NamedTuple

import numpy as np

from sim_bridge.missions.serve.scenario import ServeScenario
from sim_bridge.missions.trace import Slot
from sim_bridge.physics.airframe import Drone, at_rest
from sim_bridge.physics.arrays import Array, length, namespace
from sim_bridge.physics.objective import SlotTotals, Transition
from sim_bridge.physics.reports import UserReports, View
from uav_agent.policy.observation import uav_input, users_input


class State(NamedTuple):
    drone: Drone  # (B, 2) each
    users_m: Array  # (B, K, 2)
    backlog_mbit: Array  # (B, K)
    offered_mbit: Array  # (B, K) in the last slot
    server_backlog_mbit: Array  # (B,)
    view: View | None  # what the agent knows, if its reports are not perfect


def start(scenario: ServeScenario, first: Slot) -> State:
    """At rest over the centre, with empty queues, and the users where `first` has them."""
    xp = namespace(first.users_m)
    drone = at_rest(xp.full_like(first.users_m[:, 0], scenario.site.size_m / 2))
    empty = xp.zeros_like(first.offered_mbit)
    reports = scenario.reports
    view = None if reports.perfect else reports.start(_snapshot(first, empty, empty))
    return State(drone, first.users_m, empty, empty, xp.zeros_like(first.chance), view)


def known(state: State) -> UserReports:
    """What the agent knows of the users."""
    if state.view is None:
        return UserReports(state.users_m, state.backlog_mbit, state.offered_mbit)
    return state.view.newest


def observe(state: State) -> tuple[Array, Array]:
    """The policy's inputs `uav` (B, 5) and `users` (B, K, 4)."""
    drone = state.drone
    uav = uav_input(drone.position_m, drone.velocity_m_s, state.server_backlog_mbit)
    users = users_input(*known(state))
    if isinstance(uav, np.ndarray):  # a user's own part may work in float64
        return uav.astype(np.float32, copy=False), users.astype(np.float32, copy=False)
    return uav, users


def link_rates(scenario: ServeScenario, drone_m: Array, users_m: Array) -> Array:
    """Each user's rate (B, K) in Mbit/s."""
    distance_m = length(users_m - drone_m[..., None, :])
    return scenario.channel.rate_mbit_s(distance_m, scenario.site.altitude_m)


def step(
    scenario: ServeScenario, state: State, velocity_m_s: Array, weights: Array, slot: Slot
) -> tuple[State, SlotTotals]:
    """Play one slot. `weights` (B, K) are one-hot for the user served, or zeros for nobody."""
    slot_s, computing, airframe = scenario.slot_s, scenario.computing, scenario.limited_airframe
    effort = 1.0 if slot.effort is None else slot.effort

    rate_mbit_s = link_rates(scenario, state.drone.position_m, state.users_m)
    link_mbit = rate_mbit_s * slot_s
    flow = computing.users_step(
        state.backlog_mbit, weights, link_mbit, slot.offered_mbit, effort, slot_s
    )
    work_mbit = flow.sent_mbit if slot.effort is None else flow.sent_mbit * effort
    server_mbit = computing.server_step(state.server_backlog_mbit, work_mbit.sum(axis=-1), slot_s)
    asked_m_s = airframe.limit(velocity_m_s)
    allowed_m_s = airframe.confine(asked_m_s, state.drone.position_m, scenario.site.size_m)
    drone = airframe.move(state.drone, allowed_m_s, slot_s, slot.chance)
    level = (d.velocity_m_s for d in (drone, state.drone))
    now, before = (namespace(v).concat([v, 0 * v[..., :1]], axis=-1) for v in level)
    energy_j = scenario.power_w(now, before, slot_s) * slot_s

    view = state.view
    if view is not None:
        taken = _snapshot(slot, flow.backlog_mbit, slot.offered_mbit)
        view = scenario.reports.step(view, weights, link_mbit, taken, slot.lost)

    transition = Transition(
        weights,
        rate_mbit_s,
        state.backlog_mbit,
        effort,
        flow,
        drone,
        energy_j,
        asked_m_s,
        allowed_m_s,
    )
    sums = SlotTotals(
        seconds=namespace(energy_j).full_like(energy_j, slot_s),
        offered_mbit=slot.offered_mbit,
        dropped_mbit=flow.dropped_mbit,
        sent_mbit=flow.sent_mbit,
        held_mbit_s=flow.backlog_mbit * slot_s,
        server_held_mbit_s=server_mbit * slot_s,
        energy_j=energy_j,
        own=scenario.objective.terms(scenario, transition),
    )
    return State(drone, slot.users_m, flow.backlog_mbit, slot.offered_mbit, server_mbit, view), sums


def _snapshot(slot: Slot, backlog_mbit: Array, offered_mbit: Array) -> UserReports:
    position_m = slot.users_m if slot.noise_m is None else slot.users_m + slot.noise_m
    return UserReports(position_m, backlog_mbit, offered_mbit)
