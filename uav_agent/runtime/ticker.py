"""The agent's loop: wait for a tick, step the state machine, and send what it says."""

import math
import time
from collections import deque
from collections.abc import Callable

import zmq

from uav_agent.autopilot.link import Link
from uav_agent.autopilot.telemetry import Fix
from uav_agent.flight import authority, state_machine
from uav_agent.flight.state import IN_OFFBOARD, IN_SERVICE, FlightConfig, FlightState, Inputs, Phase
from uav_agent.flight.vehicle import Vehicle
from uav_agent.log.journal import Journal
from uav_agent.net.sockets import Listener
from uav_agent.records import Action, Status
from uav_agent.service import Service
from uav_agent.service.roster import Roster
from uav_agent.service.slots import DEADLINE, Slots, tick_at
from uav_agent.site import Anchor

_MESSAGES_AT_ONCE = 32  # between two looks at the clock, so that a flood delays no tick
_POLL_MS = 20
_STATUS_PERIOD_S = 0.5
_LONGEST_WAIT_S = 0.1  # for snapshots, on the monotonic clock


class Ticker:
    """Other threads and signal handlers may read `state`, and add to `orders` and `stops`."""

    def __init__(
        self,
        link: Link,
        anchor: Anchor,
        config: FlightConfig,
        listener: Listener,
        service: Service,
        journal: Journal,
        planned_slots: int,
        slot_s: float,
    ) -> None:
        self.state, self.config = FlightState(), config
        self.orders: deque[Action] = deque(maxlen=8)
        self.stops: deque[int] = deque(maxlen=8)
        self._link, self._anchor, self._listener = link, anchor, listener
        self._service, self._journal = service, journal
        self._roster = Roster(config.site, anchor)
        self._slots = Slots(planned_slots, slot_s, anchor, listener, self._roster, journal)
        self._tick: int | None = None
        self._missed_ticks = 0
        self._status_s = -math.inf

    def vehicle(self) -> Vehicle:
        return self._link.telemetry.vehicle(self._anchor)

    def run(self, alive: Callable[[], None]) -> None:
        """Until the mission is done. `alive` is called after each tick."""
        poller = zmq.Poller()
        poller.register(self._listener.socket, zmq.POLLIN)
        poller.register(bell := self._link.bell.fileno(), zmq.POLLIN)
        fix = None
        while self.state.phase is not Phase.DONE:
            ready = dict(poller.poll(_POLL_MS))
            woken_s = time.monotonic()
            if bell in ready:
                self._link.bell.recv(4096)
            if self._listener.socket in ready:
                self._take_messages(woken_s)
            last, fix = fix, self._link.telemetry.fix
            assert fix is not None
            if (tick := self._due_tick(fix, woken_s)) is not None:
                self._step(tick, woken_s if fix is last else min(woken_s, fix.heard_s))
                alive()

    def _take_messages(self, now_s: float) -> None:
        for _ in range(_MESSAGES_AT_ONCE):
            if (received := self._listener.receive()) is None:
                return
            self._roster.take(received, now_s)

    def _due_tick(self, fix: Fix, now_s: float) -> int | None:
        slot_s = self._slots.slot_s
        tick, idle_s = tick_at(fix.time_s, slot_s), now_s - self.state.tick_now_s
        if tick == self._tick:  # if the vehicle's clock has stopped, rule 2 must still be checked
            return tick if idle_s >= authority.STALE_S else None
        overdue = (
            self._tick is None
            or tick != self._tick + 1
            or fix.time_s >= (tick + DEADLINE) * slot_s
            or idle_s >= slot_s + _LONGEST_WAIT_S
        )
        waiting = self.state.phase in IN_SERVICE and self._slots.is_awaited(tick)
        return tick if overdue or not waiting else None

    def _step(self, tick: int, ready_s: float) -> None:
        """`ready_s` is when the last of the tick's inputs came."""
        before, roster, slots, journal = self.state, self._roster, self._slots, self._journal
        roster.refresh(ready_s)
        vehicle = self.vehicle()
        slot = slots.number(tick) if before.phase in IN_SERVICE else None
        finished = slot == slots.planned
        if finished or tick == self._tick:
            slot = None
        guidance = self._service.guide(roster, vehicle, slot)._replace(finished=finished)

        # Rule 2 is judged on the state of this very moment, however long the policy took.
        order = self.orders.popleft() if self.orders else None
        stop = bool(self.stops and self.stops.popleft())
        inputs = Inputs(self.vehicle(), guidance, time.monotonic(), order, stop)
        self.state, target, command = state_machine.step(before, inputs, self.config)
        if target:
            self._link.send_target(target, self._anchor)
        took_s = time.monotonic() - ready_s
        if command:
            self._link.send_command(command)
        if target:
            journal.setpoint(vehicle.time_s, target, took_s)

        allocation = self._service.allocate(roster, vehicle, slot, journal.publish)
        serving = self.state.phase in IN_SERVICE
        if serving and slot is not None:
            slots.grant(allocation)
        journal.vehicle(vehicle)
        if not serving:
            slots.end(vehicle.time_s)
        elif slot is not None:
            slots.account(vehicle.time_s)
        if before.phase in IN_OFFBOARD and self._tick is not None:
            self._missed_ticks += max(0, tick - self._tick - 1)
        self._tick = tick
        journal.changes(vehicle.time_s, before, self.state, guidance.fault)
        self._report(inputs, (before.phase, before.held) != (self.state.phase, self.state.held))
        if slot is not None:
            journal.tick_ms.append((time.monotonic() - ready_s) * 1e3)

    def _report(self, inputs: Inputs, changed: bool) -> None:
        vehicle, roster, journal = inputs.vehicle, self._roster, self._journal
        age_s = inputs.now_s - vehicle.position_heard_s
        fresh = 0 <= vehicle.time_s - self._status_s < _STATUS_PERIOD_S
        if fresh and not changed and age_s < authority.STALE_S:
            return
        self._status_s = vehicle.time_s
        remarks = self._link.telemetry.remarks.unread
        while remarks:
            journal.event(vehicle.time_s, remarks.popleft(), "warning")
        if roster.news:
            journal.event(vehicle.time_s, "; ".join(roster.news))
            roster.news.clear()
        for record in roster.take_delays(vehicle.time_s):
            journal.publish(record)
        held = self.state.held and self.state.outcome is None
        journal.publish(
            Status(
                time_s=vehicle.time_s,
                phase="holding" if held else self.state.phase.value,
                refusals=authority.refusals(self.state, vehicle, self.config),
                devices=len(roster.users),
                rejected_messages=roster.rejected,
                slots=self._slots.done,
                late_slots=self._slots.late,
                missed_ticks=self._missed_ticks,
                telemetry_age_s=round(age_s, 3),
            )
        )
