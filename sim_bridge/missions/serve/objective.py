"""What a serving policy is asked to keep low, by default."""

from typing import Annotated, Any

from sim_bridge.physics.arrays import Array
from sim_bridge.physics.objective import Objective, SlotTotals
from sim_bridge.physics.part import key


class Waiting(Objective, frozen=True, tag="waiting"):
    """Time spent in queues, a penalty for drops, and flight energy, for each second."""

    drop_penalty_s: Annotated[float, key(0, 1e5, "A dropped Mbit counts as waiting this long")] = (
        60.0
    )
    user_mbit_s: Annotated[
        float, key(1e-4, 1e4, "A user's nominal load, which turns backlog into delay")
    ] = 0.5
    energy_weight_per_j: Annotated[float, key(0, 100, "Cost of one joule")] = 0.002

    def cost(self, scenario: Any, sums: SlotTotals) -> Array:
        waiting = sums.held_mbit_s + self.drop_penalty_s * sums.dropped_mbit
        load_mbit_s = self.user_mbit_s * waiting.shape[-1]
        queues = (waiting.sum(axis=-1) + sums.server_held_mbit_s) / load_mbit_s
        return queues + self.energy_weight_per_j * sums.energy_j
