"""The relay mission: hover where the policy says, and tell each user its server."""

import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from uav_agent.flight.limiter import reachable
from uav_agent.flight.state import Guidance
from uav_agent.policy import Floats, RelayPolicy
from uav_agent.records import Plan
from uav_agent.roster import Roster
from uav_agent.service import Award, Publish
from uav_agent.service.thinker import Thinker, checked
from uav_agent.site import Site, Vector
from uav_agent.vehicle import Vehicle

_PLAN_PERIOD_S = 1.0  # on the vehicle's clock
_PLAN_BUDGET_S = 15.0  # on the monotonic one

# Each user's delay, from the drone's position, the users, the servers and the matching.
Delays = Callable[[Vector, Floats, Floats, list[int]], list[float]]
# The rate of the link between the drone and each of some users or servers.
Rates = Callable[[Vector, Floats], list[float]]


class Layout(NamedTuple):
    user_names: list[str]
    server_names: list[str]
    users: list[list[float]]
    servers: list[list[float]]


class Placement(NamedTuple):
    layout: Layout
    position: Vector
    matching: list[int]


def place(policy: RelayPolicy, layout: Layout) -> Placement:
    """Raises if the policy does, or if its answer is unusable."""
    users, servers = np.array([layout.users], np.float32), np.array([layout.servers], np.float32)
    position, scores = policy(users, servers)
    position = checked("the position", position, (1, 3))
    scores = checked("the scores", scores, (1, len(layout.users), len(layout.servers)))
    return Placement(layout, Vector(*position[0].tolist()), scores[0].argmax(axis=-1).tolist())


class Relay:
    """Plans again each second if anything has changed. The tick never waits for a plan."""

    def __init__(
        self, policy: RelayPolicy, site: Site, delays_s: Delays, rates_mbit_s: Rates
    ) -> None:
        self._rates_mbit_s = rates_mbit_s
        self._policy, self._site, self._delays_s = policy, site, delays_s
        self._thinker: Thinker[Placement] = Thinker()
        self._asked: Layout | None = None
        self._placement: Placement | None = None
        self._fault: str | None = None
        self._due_s = -np.inf
        self._news = False

    def guide(self, roster: Roster, vehicle: Vehicle, slot: int | None) -> Guidance:
        answer, asked_s = self._thinker.answer(), self._thinker.asked_s
        if isinstance(answer, Placement):
            self._placement, self._fault, self._news = answer, None, True
        elif answer:
            self._fault, self._asked = answer, None
        elif asked_s is not None and time.monotonic() - asked_s > _PLAN_BUDGET_S:
            self._fault = f"it took over {_PLAN_BUDGET_S:.0f} s"
        if self._placement is None:
            return Guidance(vehicle.position, has_devices=False, fault=self._fault)
        point = reachable(self._placement.position, self._site)
        return Guidance(point, has_devices=bool(roster.users and roster.servers), fault=self._fault)

    def award(self, roster: Roster, vehicle: Vehicle, slot: int | None, publish: Publish) -> Award:
        due = vehicle.time_s >= self._due_s or slot == 0
        if due:
            self._due_s = vehicle.time_s + _PLAN_PERIOD_S
            self._ask(roster)
        if self._placement is None or not (due or self._news):
            return Award()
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
                    delays_s=self._delays_s(vehicle.position, users, servers, matching),
                )
            )
        chosen = (layout.server_names[index] for index in matching)
        rates = (self._rates_mbit_s(vehicle.position, ends) for ends in (users, servers[matching]))
        return Award(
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
        if users and servers and layout != self._asked and self._thinker.asked_s is None:
            self._asked = layout
            self._thinker.ask(partial(place, self._policy, layout))
