"""From a logged observation to a decision. Flight and replay both go through here."""

from typing import NamedTuple

import numpy as np

from sim_bridge.missions.serve.contract import CONTRACT, Policy, ask
from uav_agent.policy.contract import Checked, Floats
from uav_agent.policy.observation import Sight, Survey
from uav_agent.records import Decision, Observation
from uav_agent.site import Site, Vector


def as_modelled(site: Site, position_m: Vector, velocity_m_s: Vector) -> tuple[Vector, Vector]:
    """A drone that is to hold the site's altitude counts as being there."""
    if site.free_altitude:
        return position_m, velocity_m_s
    return position_m._replace(z=site.altitude_m), velocity_m_s._replace(z=0.0)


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


def sight_of(now: Observation, surveyed: Observation) -> Sight:
    """`surveyed` is the last observation that had a survey."""
    assert surveyed.survey is not None

    def batch(values: object) -> Floats:
        return np.array([values], np.float32)

    x, y, vx, vy, server_mbit = now.uav
    users, points = batch(now.users), batch([surveyed.survey.points])
    age_s = (now.slot - surveyed.slot) * surveyed.survey.settings["slot_s"]
    return Sight(
        batch([[x, y, now.z_m]]),
        batch([[vx, vy, now.vz_m_s]]),
        batch([server_mbit]),
        batch([now.battery_fraction]),
        users[..., :2],
        users[..., 2],
        users[..., 3],
        batch([now.rates_mbit_s]),
        Survey(points[..., :3], points[..., 3], batch([surveyed.survey.rates_mbit_s]), age_s),
        surveyed.survey.settings,
    )


def decide(
    policy: Policy, observation: Observation, surveyed: Observation, memory: Memory
) -> tuple[Decision, Memory]:
    """`memory` is aligned already. Raises if the policy does, or if its answer is unusable."""
    sight = sight_of(observation, surveyed)
    velocity, scores, rows = ask(Checked(policy, CONTRACT), sight, memory.rows[None].copy())
    vx, vy, vz = velocity[0, 0].tolist()
    decision = Decision(
        time_s=observation.time_s,
        slot=observation.slot,
        vx_m_s=vx,
        vy_m_s=vy,
        vz_m_s=vz,
        user=observation.names[scores[0, 0].argmax()],
    )
    return decision, Memory(memory.names, rows[0])
