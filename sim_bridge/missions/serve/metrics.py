"""The figures of a serving mission, for simulation and flight alike."""

import numpy as np
from msgspec.structs import replace

from sim_bridge.estimates import Estimate, Least, ratio
from sim_bridge.missions.buildings import site_skyline
from sim_bridge.missions.serve.objective import Waiting
from sim_bridge.missions.serve.scenario import ServeScenario
from sim_bridge.physics.arrays import Array, map_arrays
from sim_bridge.physics.objective import SlotTotals
from uav_agent.records import Totals

_TINY = 1e-9


def tally(
    scenario: ServeScenario,
    total: SlotTotals | None,
    sums: SlotTotals,
    drones_m: Array,
    roofs_m: Array,
) -> SlotTotals:
    """`total` with one more slot, in float64. None is the total of no slots."""
    least_m = scenario.airspace.clearance_m(drones_m).min(axis=1)
    if total is not None:
        least_m = np.minimum(least_m, total.clearance_m)
    if city := site_skyline(scenario):
        least_m = city.distance_m(drones_m, roofs_m, least_m)
    added = (
        map_arrays(lambda array: array.astype(np.float64), sums)
        if total is None
        else map_arrays(np.add, sums, total)
    )
    return added._replace(clearance_m=least_m)


def user_delays_s(total: SlotTotals) -> Array:
    """(B, K): by Little's law. Users share the wait at the server by what they sent to it."""
    admitted_mbit = total.offered_mbit - total.dropped_mbit
    share = total.sent_mbit / total.sent_mbit.sum(axis=-1, keepdims=True).clip(min=_TINY)
    held_mbit_s = total.held_mbit_s + share * total.server_held_mbit_s[..., None]
    return np.where(admitted_mbit > _TINY, held_mbit_s / admitted_mbit.clip(min=_TINY), 0)


def estimates(scenario: ServeScenario, total: SlotTotals) -> dict[str, Estimate]:
    """The metrics, from each episode's sums."""
    admitted_mbit = total.offered_mbit - total.dropped_mbit
    held_mbit_s = total.held_mbit_s.sum(axis=-1) + total.server_held_mbit_s
    own = {k: Estimate(v) for k, v in scenario.objective.metrics(scenario, total).items()}
    figures = {
        "cost": own.pop("cost"),
        "delay_s": ratio(held_mbit_s, admitted_mbit.sum(axis=-1)),  # Little's law
        "worst_user_delay_s": Estimate(user_delays_s(total).max(axis=-1)),
        "drop_fraction": ratio(total.dropped_mbit.sum(axis=-1), total.offered_mbit.sum(axis=-1)),
        "power_w": ratio(total.energy_j, total.seconds),
    }
    if total.limited_s is not None:
        figures["limited_fraction"] = ratio(total.limited_s, total.seconds)
    if total.clearance_m is not None:
        figures |= {
            "clearance_m": Least.of(total.clearance_m),
            "service_s": Estimate(total.seconds),
        }
    return figures | own


def metrics(scenario: ServeScenario, total: SlotTotals) -> dict[str, float]:
    """Of one flight or episode, whose length is known."""
    figures = estimates(scenario, total)
    return {name: estimate.value for name, estimate in figures.items() if name != "service_s"}


def flown_metrics(scenario: ServeScenario, totals: Totals) -> dict[str, float]:
    """The metrics from a flight's sums.

    Devices do not report an objective's own terms, so `cost` is always that of `waiting`.
    """
    if not isinstance(scenario.objective, Waiting):
        scenario = replace(scenario, objective=Waiting())
    return metrics(scenario, flown_totals(totals, scenario.slot_s))


def flown_totals(totals: Totals, slot_s: float) -> SlotTotals:
    """A flight's sums, as those of one simulated episode."""
    users = (totals.offered_mbit, totals.dropped_mbit, totals.sent_mbit, totals.held_mbit_s)
    offered, dropped, sent, held = (np.array([column or [0.0]]) for column in users)
    seconds, server_held, energy = np.array(
        [[max(totals.slots, 1) * slot_s], [totals.server_held_mbit_s], [totals.energy_j]]
    )
    return SlotTotals(seconds, offered, dropped, sent, held, server_held, energy, {})
