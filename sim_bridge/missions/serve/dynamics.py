"""The serving mission, one slot at a time. Every function is pure, on NumPy or torch.

B is the batch, D the drones and K the users. So far D is 1.
"""

from typing import NamedTuple

import numpy as np

from sim_bridge.missions.serve.links import expected_rates, link_ends
from sim_bridge.missions.serve.scenario import ServeScenario
from sim_bridge.missions.trace import Slot
from sim_bridge.physics import battery
from sim_bridge.physics.airframe import Drone, at_rest
from sim_bridge.physics.arrays import Array, namespace, through_numpy
from sim_bridge.physics.channel import LinkEnds
from sim_bridge.physics.objective import SlotTotals, Transition
from sim_bridge.physics.reports import UserReports, View
from uav_agent.policy.observation import Sight, corrected_share, simple_inputs


class Radio(NamedTuple):
    """Each link (B, D, K) at a slot's start."""

    clear: Array | None  # 1 with a line of sight; None on open ground
    rate_mbit_s: Array  # as the channel model expects it
    known_mbit_s: Array  # as the agent does: from the reported positions, and corrected


class State(NamedTuple):
    drones: Drone  # (B, D, 3) each
    battery_fraction: Array  # (B, D)
    server_backlog_mbit: Array  # (B, D)
    users_m: Array  # (B, K, 2)
    backlog_mbit: Array  # (B, K)
    offered_mbit: Array  # (B, K) in the last slot
    view: View | None  # what the agent knows, if its reports are not perfect
    rate_share: (
        Array | None
    )  # (B, K): its correction of the model's rates, if the channel is random
    radio: Radio


class FlightStep(NamedTuple):
    """The drones' part of a slot."""

    drones: Drone  # at its end
    asked_m_s: Array  # (B, D, 3): the command, within the airframe's limit
    allowed_m_s: Array  # and within the site
    energy_j: Array  # (B, D)


def start(scenario: ServeScenario, first: Slot) -> State:
    """At rest over the site's start, with empty queues, and the users where `first` has them."""
    xp, empty = namespace(first.users_m), namespace(first.users_m).zeros_like(first.offered_mbit)
    idle = xp.zeros_like(empty[:, :1])
    start_m = xp.stack([idle + metres for metres in scenario.site.start_m], axis=-1)
    reports = scenario.reports
    state = State(
        at_rest(start_m),
        battery.charge_left(scenario, idle),
        idle,
        first.users_m,
        empty,
        empty,
        None if reports.perfect else reports.start(_snapshot(first, empty, empty)),
        empty + 1 if first.radio is not None and reports.correct_rates else None,
        Radio(None, None, None),
    )
    return linked(scenario, state, first.roofs_m)


def known(state: State) -> UserReports:
    """What the agent knows of the users."""
    if state.view is None:
        return UserReports(state.users_m, state.backlog_mbit, state.offered_mbit)
    return state.view.newest


def sight(state: State) -> Sight:
    """What a policy may know, so far without a survey or the settings."""
    drones = state.drones
    own = drones.position_m, drones.velocity_m_s, state.server_backlog_mbit, state.battery_fraction
    return Sight(*own, *known(state), state.radio.known_mbit_s, None, {})


def observe(state: State) -> tuple[Array, Array]:
    """A simple policy's inputs `uav` (B, 5) and `users` (B, K, 4)."""
    uav, users = simple_inputs(sight(state))
    if isinstance(uav, np.ndarray):  # a user's own part may work in float64
        return uav.astype(np.float32, copy=False), users.astype(np.float32, copy=False)
    return uav, users


def step(
    scenario: ServeScenario, state: State, velocity_m_s: Array, weights: Array, slot: Slot
) -> tuple[State, SlotTotals]:
    """Play one slot with a command (B, D, 3).

    `weights` (B, D, K) are one-hot for the user that each drone serves, or zeros for nobody.
    """
    asked_m_s = within_airframe(scenario, velocity_m_s)
    drones, allowed_m_s = fly(scenario, state.drones, asked_m_s, slot.chance)
    flown = FlightStep(
        drones, asked_m_s, allowed_m_s, flight_energy_j(scenario, drones, state.drones)
    )
    state, sums = serve_users(scenario, state, flown, weights, slot)
    changed = flown.asked_m_s != flown.allowed_m_s
    limited_s = sums.seconds * (changed[..., 0] | changed[..., 1]).any(axis=1)
    return linked(scenario, state, slot.roofs_m), sums._replace(limited_s=limited_s)


def within_airframe(scenario: ServeScenario, velocity_m_s: Array) -> Array:
    level_m_s = scenario.limited_airframe.limit(velocity_m_s[..., :2])
    return namespace(level_m_s).concat([level_m_s, velocity_m_s[..., 2:]], axis=-1)


def fly(
    scenario: ServeScenario, drones: Drone, asked_m_s: Array, chance: Array
) -> tuple[Drone, Array]:
    """The drones after a slot, and the limiter's command, through which a gradient passes."""
    airframe, position_m = scenario.airframe, drones.position_m
    if airframe.idealised:
        level_m_s = airframe.confine(asked_m_s[..., :2], position_m[..., :2], scenario.site.size_m)
        climb_m_s = through_numpy(
            scenario.airspace.limit_climb, asked_m_s[..., 2:], position_m[..., 2:]
        )
        allowed_m_s = namespace(level_m_s).concat([level_m_s, climb_m_s], axis=-1)
    else:
        allowed_m_s = asked_m_s + through_numpy(
            lambda asked, *drone: scenario.airspace.limit(asked, *drone) - asked,
            asked_m_s,
            position_m,
            drones.velocity_m_s,
        )
    return airframe.fly(drones, allowed_m_s, scenario.slot_s, chance), allowed_m_s


def flight_energy_j(scenario: ServeScenario, after: Drone, before: Drone) -> Array:
    """(...): of a slot between two states, whose vectors are (..., 3)."""
    slot_s = scenario.slot_s
    now_m_s, then_m_s = (drones.velocity_m_s.reshape(-1, 3) for drones in (after, before))
    power_w = scenario.power_w(now_m_s, then_m_s, slot_s).reshape(after.velocity_m_s.shape[:-1])
    if scenario.power.counts_jerk:
        power_w = power_w + scenario.rocking_w(
            after.acceleration_m_s2, before.acceleration_m_s2, slot_s
        )
    return power_w * slot_s


def serve_users(
    scenario: ServeScenario, state: State, flown: FlightStep, weights: Array, slot: Slot
) -> tuple[State, SlotTotals]:
    """The queues, the battery and the slot's sums. The new state has yet to be `linked`."""
    slot_s, computing, radio = scenario.slot_s, scenario.computing, state.radio
    effort = 1.0 if slot.effort is None else slot.effort

    rate_mbit_s = radio.rate_mbit_s
    if slot.radio is not None:
        rate_mbit_s = rate_mbit_s * through_numpy(
            lambda rate, *ends: _faded_share(scenario, rate, *ends),
            rate_mbit_s,
            state.drones.position_m,
            state.users_m,
            radio.clear,
            slot.radio,
        )
    flow = computing.users_step(
        state.backlog_mbit, weights, rate_mbit_s * slot_s, slot.offered_mbit, effort, slot_s
    )
    work_mbit = (
        flow.received_mbit if slot.effort is None else flow.received_mbit * slot.effort[:, None]
    )
    server_mbit = computing.server_step(state.server_backlog_mbit, work_mbit.sum(axis=-1), slot_s)
    energy_j = flown.energy_j.mean(axis=1)

    view, rate_share = state.view, state.rate_share
    if view is not None:
        taken = _snapshot(slot, flow.backlog_mbit, slot.offered_mbit)
        link_mbit = radio.rate_mbit_s[:, 0] * slot_s
        view = scenario.reports.step(view, weights[:, 0], link_mbit, taken, slot.lost)
    if rate_share is not None:
        rate_share = through_numpy(
            _corrected,
            rate_share,
            weights,
            radio.rate_mbit_s * slot_s,
            flow.sent_mbit,
            state.backlog_mbit,
        )

    sums = SlotTotals(
        seconds=namespace(energy_j).full_like(energy_j, slot_s),
        offered_mbit=slot.offered_mbit,
        dropped_mbit=flow.dropped_mbit,
        sent_mbit=flow.sent_mbit,
        held_mbit_s=flow.backlog_mbit * slot_s,
        server_held_mbit_s=server_mbit.sum(axis=1) * slot_s,
        energy_j=energy_j,
        own={},
    )
    if scenario.objective.has_terms:
        drone = Drone._make(vectors[:, 0, :2] for vectors in flown.drones)
        commands = flown.asked_m_s[:, 0, :2], flown.allowed_m_s[:, 0, :2]
        transition = Transition(
            weights[:, 0],
            rate_mbit_s[:, 0],
            state.backlog_mbit,
            effort,
            flow,
            drone,
            energy_j,
            *commands,
        )
        sums = sums._replace(own=scenario.objective.terms(scenario, transition))
    charge = state.battery_fraction - flown.energy_j / battery.capacity_j(scenario)
    users = slot.users_m, flow.backlog_mbit, slot.offered_mbit
    return State(flown.drones, charge, server_mbit, *users, view, rate_share, radio), sums


def linked(scenario: ServeScenario, state: State, roofs_m: Array) -> State:
    """The state, with the links between its drones and its users."""
    reported_m = None if state.view is None else state.view.newest.position_m
    places = state.drones.position_m, state.users_m, reported_m
    return state._replace(radio=radio_between(scenario, *places, state.rate_share, roofs_m))


def radio_between(
    scenario: ServeScenario,
    drones_m: Array,
    users_m: Array,
    reported_m: Array | None,
    rate_share: Array | None,
    roofs_m: Array | None,
) -> Radio:
    ends = link_ends(scenario, drones_m, users_m, roofs_m)
    known_mbit_s = rate_mbit_s = scenario.channel.link_mbit_s(ends)
    if reported_m is not None:
        known_mbit_s = expected_rates(scenario, drones_m, reported_m, roofs_m)
    if rate_share is not None:
        known_mbit_s = known_mbit_s * rate_share[:, None]
    return Radio(ends.clear, rate_mbit_s, known_mbit_s)


def _faded_share(
    scenario: ServeScenario,
    expected: Array,
    drones_m: Array,
    users_m: Array,
    clear: Array,
    random: Array,
) -> Array:
    """This slot's rate over the expected one."""
    ends = LinkEnds(drones_m[:, :, None], users_m[:, None], clear, random[:, None])
    return (scenario.channel.link_mbit_s(ends) / expected.clip(min=1e-12)).astype(expected.dtype)


def _corrected(share: Array, weights: Array, link: Array, sent: Array, waiting: Array) -> Array:
    measured = corrected_share(share, (weights * link).sum(axis=1), sent, waiting)
    return np.where(weights.sum(axis=1) > 0.5, measured, share)


def _snapshot(slot: Slot, backlog_mbit: Array, offered_mbit: Array) -> UserReports:
    position_m = slot.users_m if slot.noise_m is None else slot.users_m + slot.noise_m
    return UserReports(position_m, backlog_mbit, offered_mbit)
