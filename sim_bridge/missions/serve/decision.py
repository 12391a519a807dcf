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
    def empty(cls, policy: Policy) -> Memory:
        return cls([], np.zeros((0, policy.memory_size), np.float32))

    def aligned(self, observation: Observation) -> Memory:
        """Each user keeps its own row, whoever joins or leaves; a fresh one has zeros."""
        if observation.names == self.names and not observation.fresh:
            return self
        kept = dict(zip(self.names, self.rows, strict=True))
        for name in observation.fresh:
            kept.pop(name, None)
        zeros = np.zeros(self.rows.shape[1], np.float32)
        names = observation.names
        return Memory(names, np.stack([kept.get(name, zeros) for name in names]))


class Surveyed(NamedTuple):
    """The last observation that had a survey, and that survey as arrays."""

    observation: Observation
    survey: Survey
    settings: dict[str, float]


def last_survey(observation: Observation, earlier: Surveyed | None) -> Surveyed:
    if (logged := observation.survey) is None:
        assert earlier is not None
        return earlier
    points = _batch([logged.points])
    survey = Survey(points[..., :3], points[..., 3], _batch([logged.rates_mbit_s]))
    return Surveyed(observation, survey, logged.settings)


def _batch(values: object) -> Floats:
    return np.array([values], np.float32)


def _sight(now: Observation, surveyed: Surveyed) -> Sight:
    x, y, vx, vy, server_mbit = now.uav
    users = _batch(now.users)
    age_s = (now.slot - surveyed.observation.slot) * surveyed.settings["slot_s"]
    return Sight(
        _batch([[x, y, now.z_m]]),
        _batch([[vx, vy, now.vz_m_s]]),
        _batch([server_mbit]),
        _batch([now.battery_fraction]),
        users[..., :2],
        users[..., 2],
        users[..., 3],
        _batch([now.rates_mbit_s]),
        surveyed.survey._replace(age_s=age_s),
        surveyed.settings,
    )


def decide(
    policy: Policy, observation: Observation, surveyed: Surveyed, memory: Memory
) -> tuple[Decision, Memory]:
    """`memory` is aligned already. Raises if the policy does, or if its answer is unusable."""
    sight = _sight(observation, surveyed)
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
