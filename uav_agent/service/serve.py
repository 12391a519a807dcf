"""The serving mission: in each slot the policy chooses a velocity and one user."""

from collections.abc import Callable
from functools import partial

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


class Serve:
    def __init__(
        self,
        policy: Policy,
        site: Site,
        slot_s: float,
        rate_mbit_s: Callable[[float], float],
        server_step: Callable[[float, float], float],
        pure: bool = False,
    ) -> None:
        """`rate_mbit_s` takes a horizontal distance. `server_step` takes the server's backlog and
        the Mbit sent to it in a slot, and gives its next backlog. A `pure` policy keeps no
        state of its own, so it may be called more often than it is heeded."""
        self._policy, self._slot_s = policy, slot_s
        self._rate_mbit_s, self._server_step = rate_mbit_s, server_step
        self._centre = Vector(site.size_m / 2, site.size_m / 2, site.altitude_m)
        self._thinker: Thinker[tuple[Decision, Memory]] = Thinker(slot_s if pure else None)
        self._memory = Memory.empty(policy)
        self._modelled_mbit = 0.0  # the server's backlog of simulated tasks
        self._observation: Observation | None = None
        self._decision: Decision | None = None

    def guide(self, roster: Roster, vehicle: Vehicle, slot: int | None) -> Guidance:
        self._observation = self._decision = None
        if slot is None:
            return Guidance(self._centre, has_devices=bool(roster.users))
        self._modelled_mbit = self._server_step(self._modelled_mbit, roster.take_modelled_mbit())
        server_mbit = self._modelled_mbit + roster.onboard_backlog_mbit
        roster.server_held_mbit_s += server_mbit * self._slot_s
        if not roster.users:
            return Guidance(self._centre, has_devices=False)

        uav = (*vehicle.position[:2], *vehicle.velocity[:2], server_mbit)
        self._observation = observation = Observation(
            time_s=vehicle.time_s,
            slot=slot,
            names=[user.name for user in roster.users],
            uav=[round(value, 4) for value in uav],
            users=[user.observe(slot) for user in roster.users],
            fresh=roster.take_fresh(),
            late=not roster.has_reported(slot),
        )
        self._memory = self._memory.aligned(observation)
        answer = self._ask(observation)
        if isinstance(answer, str):
            return Guidance(self._centre, fault=answer)
        self._decision, self._memory = answer
        return Guidance(self._centre, (self._decision.vx_m_s, self._decision.vy_m_s))

    def _ask(self, observation: Observation) -> tuple[Decision, Memory] | str:
        thinker, overrun = self._thinker, f"it took over {_POLICY_BUDGET_S * 1e3:.0f} ms"
        if thinker.asked_s is not None and thinker.answer() is None:  # a late answer is dropped
            return overrun
        thinker.ask(partial(decide, self._policy, observation, self._memory))
        return thinker.answer(_POLICY_BUDGET_S) or overrun

    def award(self, roster: Roster, vehicle: Vehicle, slot: int | None, publish: Publish) -> Award:
        for record in (self._observation, self._decision):
            if record:
                publish(record)
        if self._decision is None or slot is None:
            return Award()
        user = roster.user(self._decision.user)
        rate_mbit_s = self._rate_mbit_s(user.distance_m(vehicle.position))
        user.grants.append((slot, rate_mbit_s * self._slot_s))
        return Award(user.name, rate_mbit_s)
