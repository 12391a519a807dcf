"""A relay mission in flight: hover where the policy says, and tell each user its server."""

import time
from functools import partial
from typing import NamedTuple

import numpy as np

from sim_bridge.missions.relay.contract import CONTRACT, RelayPolicy
from sim_bridge.missions.relay.delay import delays, seconds_per_mbit
from sim_bridge.missions.relay.scenario import RelayScenario
from uav_agent.flight.limiter import reachable
from uav_agent.flight.state import Guidance
from uav_agent.flight.vehicle import Vehicle
from uav_agent.policy.thread import PolicyThread
from uav_agent.records import Plan
from uav_agent.service import Allocation, Publish
from uav_agent.service.roster import Roster
from uav_agent.site import Vector

_PLAN_PERIOD_S = 1.0  # on the vehicle's clock
_PLAN_BUDGET_S = 15.0  # on the monotonic one


class Layout(NamedTuple):
    user_names: list[str]
    server_names: list[str]
    users: list[list[float]]
    servers: list[list[float]]


class HoverPlan(NamedTuple):
    layout: Layout
    position: Vector
    matching: list[int]


def place(policy: RelayPolicy, layout: Layout) -> HoverPlan:
    """Raises if the policy does, or if its answer is unusable."""
    users, servers = np.array([layout.users], np.float32), np.array([layout.servers], np.float32)
    position, scores = CONTRACT.call(policy, users, servers)
    return HoverPlan(layout, Vector(*position[0].tolist()), scores[0].argmax(axis=-1).tolist())


class RelayService:
    """Plans again each second if anything has changed. The tick never waits for a plan."""

    def __init__(self, scenario: RelayScenario, policy: RelayPolicy, seed: int = 0) -> None:
        self._scenario, self._policy = scenario, policy
        self._thread: PolicyThread[HoverPlan] = PolicyThread()
        self._asked: Layout | None = None
        self._placement: HoverPlan | None = None
        self._fault: str | None = None
        self._due_s = -np.inf
        self._news = False

    def guide(self, roster: Roster, vehicle: Vehicle, slot: int | None) -> Guidance:
        answer, submitted_s = self._thread.result(), self._thread.submitted_s
        if isinstance(answer, HoverPlan):
            self._placement, self._fault, self._news = answer, None, True
        elif answer:
            self._fault, self._asked = answer, None
        elif submitted_s is not None and time.monotonic() - submitted_s > _PLAN_BUDGET_S:
            self._fault = f"it took over {_PLAN_BUDGET_S:.0f} s"
        if self._placement is None:
            return Guidance(vehicle.position, has_devices=False, fault=self._fault)
        point = reachable(self._placement.position, self._scenario.site)
        return Guidance(point, has_devices=bool(roster.users and roster.servers), fault=self._fault)

    def allocate(
        self, roster: Roster, vehicle: Vehicle, slot: int | None, publish: Publish
    ) -> Allocation:
        due = vehicle.time_s >= self._due_s or slot == 0
        if due:
            self._due_s = vehicle.time_s + _PLAN_PERIOD_S
            self._ask(roster)
        if self._placement is None or not (due or self._news):
            return Allocation()
        self._news = False
        layout, position, matching = self._placement
        users, servers = (np.array(rows, np.float32) for rows in layout[2:])
        if due and (vehicle.armed or slot is not None):
            publish(
                Plan(
                    time_s=vehicle.time_s,
                    slot=slot,
                    **layout._asdict(),
                    position_m=list(position),
                    matching=matching,
                    delays_s=delays(
                        self._scenario, vehicle.position, users, servers, matching
                    ).tolist(),
                )
            )
        chosen = (layout.server_names[index] for index in matching)
        drone_m = np.array(vehicle.position)
        rates = (
            (1 / seconds_per_mbit(self._scenario, drone_m, ends)).tolist()
            for ends in (users, servers[matching])
        )
        return Allocation(
            matching=dict(zip(layout.user_names, chosen, strict=True)),
            hops_mbit_s=dict(zip(layout.user_names, zip(*rates, strict=True), strict=True)),
        )

    def _ask(self, roster: Roster) -> None:
        users, servers = roster.users, roster.servers
        layout = Layout(
            [user.name for user in users],
            [server.name for server in servers],
            [[*user.position, round(user.report.backlog_mbit, 6)] for user in users],
            [[*server.position, server.capacity_mbit_s] for server in servers],
        )
        if users and servers and layout != self._asked and self._thread.submitted_s is None:
            self._asked = layout
            self._thread.submit(partial(place, self._policy, layout))
