"""A serving mission in flight: in each slot the policy chooses a velocity and one user."""

from functools import partial

import numpy as np

from sim_bridge.missions.serve.contract import Policy
from sim_bridge.missions.serve.decision import Memory, decide
from sim_bridge.missions.serve.scenario import ServeScenario
from uav_agent.flight.state import Guidance
from uav_agent.flight.vehicle import Vehicle
from uav_agent.policy.observation import uav_input
from uav_agent.policy.thread import PolicyThread
from uav_agent.records import Decision, Observation
from uav_agent.service import Allocation, Publish
from uav_agent.service.roster import Roster
from uav_agent.site import Vector

_POLICY_BUDGET_S = 0.08  # on the monotonic clock


class ServeService:
    def __init__(self, scenario: ServeScenario, policy: Policy) -> None:
        self._scenario, self._policy, site = scenario, policy, scenario.site
        self._centre = Vector(site.size_m / 2, site.size_m / 2, site.altitude_m)
        self._thread: PolicyThread[tuple[Decision, Memory]] = PolicyThread()
        self._memory = Memory.empty(policy)
        self._modelled_mbit = 0.0  # the server's backlog of simulated tasks
        self._observation: Observation | None = None  # of this tick, like the decision
        self._decision: Decision | None = None

    def guide(self, roster: Roster, vehicle: Vehicle, slot: int | None) -> Guidance:
        self._observation = self._decision = None
        if slot is not None:
            self._modelled_mbit = self._scenario.computing.server_step(
                self._modelled_mbit, roster.modelled_mbit, self._scenario.slot_s
            )
        if slot is None or not roster.users:
            return Guidance(self._centre, has_devices=bool(roster.users))
        server_mbit = np.array(self._modelled_mbit + roster.onboard_backlog_mbit)
        uav = uav_input(np.array(vehicle.position[:2]), np.array(vehicle.velocity[:2]), server_mbit)
        self._observation = Observation(
            time_s=vehicle.time_s,
            slot=slot,
            names=[user.name for user in roster.users],
            uav=uav.round(4).tolist(),
            users=roster.observe(slot),
            fresh=sorted(roster.fresh),
            late=not roster.has_reported(slot),
        )
        self._memory = self._memory.aligned(self._observation)
        answer = self._ask(self._observation, self._memory)
        if isinstance(answer, str):
            return Guidance(self._centre, fault=answer)
        self._decision, self._memory = answer
        return Guidance(self._centre, (self._decision.vx_m_s, self._decision.vy_m_s))

    def _ask(self, observation: Observation, memory: Memory) -> tuple[Decision, Memory] | str:
        thread, overrun = self._thread, f"it took over {_POLICY_BUDGET_S * 1e3:.0f} ms"
        if thread.submitted_s is not None and thread.result() is None:  # a late answer is dropped
            return overrun
        thread.submit(partial(decide, self._policy, observation, memory))
        return thread.result(_POLICY_BUDGET_S) or overrun

    def allocate(
        self, roster: Roster, vehicle: Vehicle, slot: int | None, publish: Publish
    ) -> Allocation:
        if slot is None:
            return Allocation()
        scenario, observation, decision = self._scenario, self._observation, self._decision
        server_mbit = self._modelled_mbit + roster.onboard_backlog_mbit
        roster.server_held_mbit_s += server_mbit * scenario.slot_s
        roster.mark_seen(slot)
        if observation:
            publish(observation)
        if decision is None:
            return Allocation()
        publish(decision)
        user = roster.user(decision.user)
        distance_m = np.array([user.distance_m(vehicle.position)])
        rate_mbit_s = float(scenario.channel.rate_mbit_s(distance_m, scenario.site.altitude_m)[0])
        user.grants.append((slot, rate_mbit_s * scenario.slot_s))
        return Allocation(user.name, rate_mbit_s)
