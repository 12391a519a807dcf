"""What the parts give in a slot, and the base of the objectives that make a cost of it."""

from typing import Any, NamedTuple

from sim_bridge.physics.airframe import Drone
from sim_bridge.physics.arrays import Array
from sim_bridge.physics.part import Part
from sim_bridge.physics.queues import Flow


class SlotTotals(NamedTuple):
    """What happened in one slot, or in many added up. Users' figures are (B, K), others (B,)."""

    seconds: Array
    offered_mbit: Array
    dropped_mbit: Array
    sent_mbit: Array
    held_mbit_s: Array
    server_held_mbit_s: Array
    energy_j: Array
    own: dict[str, Array]  # the objective's own terms
    limited_s: Array = None  # in which the limiter changed the command sideways
    clearance_m: Array = None  # the least so far. Only a total has it


class Transition(NamedTuple):
    """One slot in full, for an objective that needs more than the sums. Vectors are (B, 2)."""

    weights: Array
    rate_mbit_s: Array
    backlog_mbit: Array  # at the slot's start
    effort: Array | float  # cycles for each bit, as a multiple of the mean
    flow: Flow
    drone: Drone  # at its end
    energy_j: Array
    asked_m_s: Array  # the command, within the airframe's limit
    allowed_m_s: Array  # and within the site


class Objective(Part, frozen=True):
    @property
    def has_terms(self) -> bool:
        return type(self).terms is not Objective.terms

    def terms(self, scenario: Any, slot: Transition) -> dict[str, Array]:
        """Further figures (B,) of one slot, to be added up in `SlotTotals.own`."""
        return {}

    def cost(self, scenario: Any, sums: SlotTotals) -> Array:
        """The cost (B,) of those slots. It is linear, so slots' costs add up to the episode's."""
        raise NotImplementedError

    def metrics(self, scenario: Any, sums: SlotTotals) -> dict[str, Array]:
        """Each episode's `cost` (B,), and whatever else this objective reports."""
        return {"cost": self.cost(scenario, sums) / sums.seconds}

    def finished(self, sums: SlotTotals, backlog_mbit: Array) -> Array | None:
        """Which episodes (B,) have met a stop rule; None if only time ends them."""
        return None
