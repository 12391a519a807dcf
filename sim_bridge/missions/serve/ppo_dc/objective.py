"""The objective of the PPO-DC paper (Wang et al., 2025), its penalties and its stop rules."""

from typing import TYPE_CHECKING, Annotated

from sim_bridge.physics.arrays import Array
from sim_bridge.physics.objective import Objective, SlotTotals, Transition
from sim_bridge.physics.part import key

if TYPE_CHECKING:
    from sim_bridge.missions.serve.scenario import ServeScenario

_TABLE_1_TRANSMIT_DBM = 20.0  # for a channel of one's own that names no power


class Processing(Objective, frozen=True, tag="processing"):
    """Time spent sending and computing, plus weighted energy (eqs. 21 to 23, and 26).

    It counts no waiting. The cost is an episode's total, in seconds.
    """

    energy_weight_s_j: Annotated[float, key(0, 100, "ρ: seconds that a joule is worth")] = 0.1
    flight_weight: Annotated[float, key(0, 100, "ζ: scales the energy of flight")] = 0.1
    user_capacitance: Annotated[float, key(0, 1e-20, "η: a user's W for each Hz³")] = 1e-28
    server_capacitance: Annotated[float, key(0, 1e-20, "ψ: the server's W for each Hz³")] = 1e-28
    overflow_penalty_s: Annotated[float, key(0, 1e5, "For each Mbit dropped")] = 10.0
    boundary_penalty_s: Annotated[
        float, key(0, 1e5, "In a slot, for each m/s of the command that the edge refuses")
    ] = 0.3
    stop_user_mbit: (
        Annotated[float, key(0.01, 1e9, "End once every user has had this much processed")] | None
    ) = None
    stop_total_mbit: (
        Annotated[float, key(0.01, 1e9, "End once this much is processed in all")] | None
    ) = None

    def terms(self, scenario: ServeScenario, slot: Transition) -> dict[str, Array]:
        """Eqs. 6 to 13, over all users. The flow has already applied the caps of eqs. 6 and 10."""
        computing, flow = scenario.computing, slot.flow
        sending_s = (flow.sent_mbit / slot.rate_mbit_s.clip(min=1e-9)).sum(axis=-1)
        server_s = (flow.sent_mbit * slot.effort).sum(axis=-1) / computing.server_mbit_s
        local_s = (flow.local_mbit * slot.effort).sum(axis=-1) / (computing.local_mbit_s or 1.0)
        transmit_dbm = getattr(scenario.channel, "transmit_dbm", _TABLE_1_TRANSMIT_DBM)
        return {
            "delay_s": sending_s + server_s + local_s,
            "computing_j": 10 ** (transmit_dbm / 10 - 3) * sending_s
            + self.server_capacitance * (computing.server_ghz * 1e9) ** 3 * server_s
            + self.user_capacitance * (computing.local_ghz * 1e9) ** 3 * local_s,
            "server_s": server_s,
            "processed_mbit": (flow.sent_mbit + flow.local_mbit).sum(axis=-1),
            "refused_m_s": abs(slot.asked_m_s - slot.allowed_m_s).sum(axis=-1),
        }

    def cost(self, scenario: ServeScenario, sums: SlotTotals) -> Array:
        """Eq. 23 plus the penalties: the reward of eq. 26, negated."""
        return self._weighted_s(sums) + self._penalty_s(sums)

    def metrics(self, scenario: ServeScenario, sums: SlotTotals) -> dict[str, Array]:
        return {
            "cost": self.cost(scenario, sums),
            "total_delay_s": sums.own["delay_s"],  # eq. 22
            "total_energy_j": self._energy_j(sums),
            "weighted_total_s": self._weighted_s(sums),
            "computing_energy_j": sums.own["computing_j"],
            "flight_energy_j": sums.energy_j,
            "penalty_s": self._penalty_s(sums),
            "processed_mbit": sums.own["processed_mbit"],
            "server_load": sums.own["server_s"] / sums.seconds,
            "duration_s": sums.seconds,
        }

    def finished(self, sums: SlotTotals, backlog_mbit: Array) -> Array | None:
        if self.stop_user_mbit is None and self.stop_total_mbit is None:
            return None
        done_mbit = sums.offered_mbit - sums.dropped_mbit - backlog_mbit
        every_user = done_mbit.min(axis=-1) >= (self.stop_user_mbit or float("inf"))
        return every_user | (done_mbit.sum(axis=-1) >= (self.stop_total_mbit or float("inf")))

    def _energy_j(self, sums: SlotTotals) -> Array:
        """Eq. 21."""
        return self.flight_weight * sums.energy_j + sums.own["computing_j"]

    def _weighted_s(self, sums: SlotTotals) -> Array:
        """Eq. 23."""
        return sums.own["delay_s"] + self.energy_weight_s_j * self._energy_j(sums)

    def _penalty_s(self, sums: SlotTotals) -> Array:
        overflow_s = self.overflow_penalty_s * sums.dropped_mbit.sum(axis=-1)
        return overflow_s + self.boundary_penalty_s * sums.own["refused_m_s"]
