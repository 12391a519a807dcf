"""The serving mission: in each slot the policy chooses a velocity and one user."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from uav_agent.flight.state import Guidance
from uav_agent.policy import Policy
from uav_agent.records import Decision, Observation
from uav_agent.roster import Roster
from uav_agent.service import Award, Publish
from uav_agent.service.deciding import Memory, decide
from uav_agent.service.thinker import Thinker
from uav_agent.site import Site, Vector
from uav_agent.vehicle import Vehicle

_POLICY_BUDGET_S = 0.08  # on the monotonic clock


class _Draft(NamedTuple):
    """What `guide` worked out. It counts only once `award` takes it up."""

    modelled_mbit: float
    memory: Memory
    observation: Observation | None = None
    decision: Decision | None = None


class Serve:
    def __init__(
        self,
        policy: Policy,
        site: Site,
        slot_s: float,
        rate_mbit_s: Callable[[float], float],
        server_step: Callable[[float, float], float],
    ) -> None:
        """`rate_mbit_s` takes a horizontal distance. `server_step` takes the server's backlog and
        the Mbit sent to it in a slot, and gives its next backlog."""
        self._policy, self._slot_s = policy, slot_s
        self._rate_mbit_s, self._server_step = rate_mbit_s, server_step
        self._centre = Vector(site.size_m / 2, site.size_m / 2, site.altitude_m)
        self._thinker: Thinker[tuple[Decision, Memory]] = Thinker()
        self._memory = Memory.empty(policy)
        self._modelled_mbit = 0.0  # the server's backlog of simulated tasks
        self._draft = _Draft(self._modelled_mbit, self._memory)

    def guide(self, roster: Roster, vehicle: Vehicle, slot: int | None) -> Guidance:
        if slot is None:
            return Guidance(self._centre, has_devices=bool(roster.users))
        modelled_mbit = self._server_step(self._modelled_mbit, roster.modelled_mbit)
        if not roster.users:
            self._draft = _Draft(modelled_mbit, self._memory)
            return Guidance(self._centre, has_devices=False)

        server_mbit = modelled_mbit + roster.onboard_backlog_mbit
        uav = (*vehicle.position[:2], *vehicle.velocity[:2], server_mbit)
        observation = Observation(
            time_s=vehicle.time_s,
            slot=slot,
            names=[user.name for user in roster.users],
            uav=[round(value, 4) for value in uav],
            users=[user.observe(slot) for user in roster.users],
            fresh=sorted(roster.fresh),
            late=not roster.has_reported(slot),
        )
        memory = self._memory.aligned(observation)
        answer = self._ask(observation, memory)
        if isinstance(answer, str):
            self._draft = _Draft(modelled_mbit, memory, observation)
            return Guidance(self._centre, fault=answer)
        decision, memory = answer
        self._draft = _Draft(modelled_mbit, memory, observation, decision)
        return Guidance(self._centre, (decision.vx_m_s, decision.vy_m_s))

    def _ask(self, observation: Observation, memory: Memory) -> tuple[Decision, Memory] | str:
        thinker, overrun = self._thinker, f"it took over {_POLICY_BUDGET_S * 1e3:.0f} ms"
        if thinker.asked_s is not None and thinker.answer() is None:  # a late answer is dropped
            return overrun
        thinker.ask(partial(decide, self._policy, observation, memory))
        return thinker.answer(_POLICY_BUDGET_S) or overrun

    def award(self, roster: Roster, vehicle: Vehicle, slot: int | None, publish: Publish) -> Award:
        if slot is None:
            return Award()
        self._modelled_mbit, self._memory, observation, decision = self._draft
        server_mbit = self._modelled_mbit + roster.onboard_backlog_mbit
        roster.server_held_mbit_s += server_mbit * self._slot_s
        roster.mark_seen(slot)
        if observation:
            publish(observation)
        if decision is None:
            return Award()
        publish(decision)
        user = roster.user(decision.user)
        rate_mbit_s = self._rate_mbit_s(user.distance_m(vehicle.position))
        user.grants.append((slot, rate_mbit_s * self._slot_s))
        return Award(user.name, rate_mbit_s)
