"""Rule 9, from the agent's side: numbering the slots, and sending each one's grant."""

import math

from uav_agent.log.journal import Journal
from uav_agent.net import wire
from uav_agent.net.sockets import Listener
from uav_agent.service import Allocation
from uav_agent.service.roster import Roster
from uav_agent.site import Anchor

DEADLINE = 0.4  # of a slot: how long a tick waits for the snapshots
_FAREWELLS = 10  # times that the end of the service is announced


def tick_at(time_s: float, slot_s: float) -> int:
    """Ticks fall on the multiples of a slot on the vehicle's clock."""
    return math.floor(time_s / slot_s + 1e-6)


class Slots:
    def __init__(
        self,
        planned: int,
        slot_s: float,
        anchor: Anchor,
        listener: Listener,
        roster: Roster,
        journal: Journal,
    ) -> None:
        self.planned, self.slot_s = planned, slot_s
        self.done = self.late = 0
        self._anchor, self._listener = anchor, listener
        self._roster, self._journal = roster, journal
        self._first_tick: int | None = None
        self._start_j = 0.0
        self._farewells = 0
        self._totalled = -1  # the number of the last second that has its totals

    def number(self, tick: int) -> int:
        """The slot of a tick in service. The first such tick is slot 0."""
        if self._first_tick is None:
            self._first_tick = tick
            self._roster.start_counting()
        self.done = max(self.done, min(tick - self._first_tick, self.planned))
        return self.done

    def is_awaited(self, tick: int) -> bool:
        """Whether a snapshot for this tick's slot is still missing."""
        first = self._first_tick
        return first is not None and not self._roster.has_reported(tick - first)

    def grant(self, allocation: Allocation) -> None:
        self._send(self.planned - self.done, allocation)
        self._refuse_rivals()

    def account(self, time_s: float) -> None:
        """Call it in each slot, after the journal has the tick's energy."""
        if self.done == 0:
            self._start_j = self._energy_j(time_s)
        self.late += not self._roster.has_reported(self.done)
        # On the same slots as the simulated devices' accounts, so that the two can be set together.
        if (second := self.done // math.ceil(0.999 / self.slot_s)) != self._totalled:
            self._totalled = second
            self._publish_totals(time_s)
        if self.done and self.done % max(self.planned // 10, round(5 / self.slot_s)) == 0:
            served_s, planned_s = self.done * self.slot_s, self.planned * self.slot_s
            self._journal.say(f"served for {served_s:.0f} of {planned_s:g} s")

    def end(self, time_s: float) -> None:
        """Call it in each tick out of service."""
        self._refuse_rivals()
        if self._first_tick is None or self._farewells >= _FAREWELLS:
            return
        if not self._farewells:
            self._publish_totals(time_s)
        self._farewells += 1
        self._send(0, Allocation())

    def _send(self, slots_left: int, allocation: Allocation) -> None:
        assert self._first_tick is not None
        grant = wire.Grant(
            slot=self.done,
            slot_s=self.slot_s,
            time_s=(self._first_tick + self.done) * self.slot_s,
            slots_left=slots_left,
            anchor=self._anchor,
            **allocation._asdict(),
        )
        payload = wire.encode(grant)
        for address in self._roster.addresses:
            self._listener.send(address, payload)

    def _refuse_rivals(self) -> None:
        while self._roster.rivals.refusals:
            address, refusal = self._roster.rivals.refusals.popitem()
            self._listener.send(address, wire.encode(refusal))

    def _energy_j(self, time_s: float) -> float:
        """At the slot's start. Its tick may be late, and the energy must cover whole slots."""
        assert self._first_tick is not None
        return self._journal.energy_before_j(time_s - (self._first_tick + self.done) * self.slot_s)

    def _publish_totals(self, time_s: float) -> None:
        energy_j = self._energy_j(time_s) - self._start_j
        self._journal.publish(self._roster.totals(time_s, self.done, energy_j))
