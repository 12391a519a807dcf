"""A serving mission in flight: in each slot the policy chooses a velocity and one user."""

from functools import partial

from sim_bridge.missions.serve.contract import Policy
from sim_bridge.missions.serve.decision import Memory, Surveyed, as_modelled, decide, last_survey
from sim_bridge.missions.serve.rate_map import RateMap
from sim_bridge.missions.serve.scenario import ServeScenario
from uav_agent.flight.state import Guidance
from uav_agent.flight.vehicle import Vehicle
from uav_agent.policy.thread import PolicyThread
from uav_agent.records import Decision, Observation
from uav_agent.service import Allocation, Publish
from uav_agent.service.peers import UserPeer
from uav_agent.service.roster import Roster

_POLICY_BUDGET_S = 0.08  # on the monotonic clock


class ServeService:
    def __init__(self, scenario: ServeScenario, policy: Policy, seed: int = 0) -> None:
        self._scenario, self._policy, self._start = scenario, policy, scenario.site.start_m
        self._rates = RateMap(scenario, seed)
        self._modelled_mbit_s: dict[str, float] = {}  # each user's rate in this tick, uncorrected
        self._surveyed: Surveyed | None = None
        # A simulated device's link is the model's own, but for the channel's randomness.
        self._is_random = scenario.has_random_channel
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
            return Guidance(self._start, has_devices=bool(roster.users))
        self._observation = observation = self._observe(roster, vehicle, slot)
        self._surveyed = last_survey(observation, self._surveyed)
        self._memory = self._memory.aligned(observation)
        answer = self._ask(observation, self._memory)
        if isinstance(answer, str):
            return Guidance(self._start, fault=answer)
        self._decision, self._memory = decision, _ = answer
        climb_m_s = decision.vz_m_s if self._scenario.site.free_altitude else None
        return Guidance(self._start, (decision.vx_m_s, decision.vy_m_s), climb_m_s=climb_m_s)

    def _observe(self, roster: Roster, vehicle: Vehicle, slot: int) -> Observation:
        position, velocity = as_modelled(self._scenario.site, vehicle.position, vehicle.velocity)
        server_mbit = self._modelled_mbit + roster.onboard_backlog_mbit
        charge = 1.0 if vehicle.battery_fraction is None else vehicle.battery_fraction
        observation = Observation(
            time_s=vehicle.time_s,
            slot=slot,
            names=[user.name for user in roster.users],
            uav=[round(value, 4) for value in (*position[:2], *velocity[:2], server_mbit)],
            users=roster.observe(slot),
            fresh=sorted(roster.fresh),
            late=not roster.has_reported(slot),
            z_m=round(position.z, 4),
            vz_m_s=round(velocity.z, 4),
            battery_fraction=round(charge, 4),
        )
        shares = [self._rate_share(user) for user in roster.users]
        observation, modelled_mbit_s = self._rates.with_rates(observation, shares)
        self._modelled_mbit_s = dict(zip(observation.names, modelled_mbit_s, strict=True))
        return observation

    def _rate_share(self, user: UserPeer) -> float:
        measured = self._is_random or not user.report.simulated
        return user.rate_share if measured and self._scenario.reports.correct_rates else 1.0

    def _ask(self, observation: Observation, memory: Memory) -> tuple[Decision, Memory] | str:
        thread, overrun = self._thread, f"it took over {_POLICY_BUDGET_S * 1e3:.0f} ms"
        if thread.submitted_s is not None and thread.result() is None:  # a late answer is dropped
            return overrun
        assert self._surveyed is not None
        thread.submit(partial(decide, self._policy, observation, self._surveyed, memory))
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
        rate_mbit_s = self._modelled_mbit_s[user.name]  # uncorrected, so that a link can recover
        user.grants.append((slot, rate_mbit_s * scenario.slot_s))
        return Allocation(user.name, rate_mbit_s)
