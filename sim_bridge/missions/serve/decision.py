"""From a logged observation to a decision. Flight and replay both go through here."""

from typing import NamedTuple

import numpy as np

from sim_bridge.missions.serve.contract import CONTRACT, Policy
from uav_agent.policy.contract import Floats
from uav_agent.records import Decision, Observation


class Memory(NamedTuple):
    """The policy's own state, a row for each user."""

    names: list[str]
    rows: Floats  # (K, M)

    @classmethod
    def empty(cls, policy: Policy) -> "Memory":
        return cls([], np.zeros((0, policy.memory_size), np.float32))

    def aligned(self, observation: Observation) -> "Memory":
        """Each user keeps its own row, whoever joins or leaves; a fresh one has zeros."""
        if observation.names == self.names and not observation.fresh:
            return self
        kept = dict(zip(self.names, self.rows, strict=True))
        for name in observation.fresh:
            kept.pop(name, None)
        zeros = np.zeros(self.rows.shape[1], np.float32)
        names = observation.names
        return Memory(names, np.stack([kept.get(name, zeros) for name in names]))


def decide(policy: Policy, observation: Observation, memory: Memory) -> tuple[Decision, Memory]:
    """`memory` is aligned already. Raises if the policy does, or if its answer is unusable."""
    uav = np.array([observation.uav], np.float32)
    users = np.array([observation.users], np.float32)
    velocity, scores, rows = CONTRACT.call(policy, uav, users, memory.rows[None].copy())
    vx, vy = velocity[0].tolist()
    decision = Decision(
        time_s=observation.time_s,
        slot=observation.slot,
        vx_m_s=vx,
        vy_m_s=vy,
        user=observation.names[scores[0].argmax()],
    )
    return decision, Memory(memory.names, rows[0])
