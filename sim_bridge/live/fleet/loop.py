"""Rule 9, from the devices' side: use each slot's grant, then report for the next slot."""

import itertools
import math
import secrets
import threading
import time
from collections.abc import Callable

import zmq

from sim_bridge.live.fleet.watch import Watch
from sim_bridge.live.mavlink import MavLink
from sim_bridge.missions.devices import SimulatedDevices
from uav_agent.net import sockets, wire
from uav_agent.records import FleetState, Record

_IDLE_REPORT_S = 0.25  # on the monotonic clock, while no slot ends
_GRANT_GRACE_S = 0.1  # likewise: a fast simulator's clock can overtake a grant on its way


class Fleet:
    def __init__(
        self,
        devices: SimulatedDevices,
        seed: int,
        link: MavLink,
        socket: sockets.Socket,
        publish: Callable[[Record], None],
        system_id: int | None = None,
    ) -> None:
        self.slots = 0  # played so far
        self._devices, self._seed, self._publish = devices, seed, publish
        self._link, self._socket, self._watch = link, socket, Watch(link, system_id)
        self._session, self._sequence = secrets.token_hex(8), itertools.count()
        self._last: wire.Grant | None = None
        self._served: dict[int, str | None] = {}
        self._reported_s = -math.inf
        self._accounted = 0

    def run(self, stop: threading.Event) -> None:
        """Until `stop`, or until the drone has landed after a service."""
        poller = zmq.Poller()
        poller.register(self._socket, zmq.POLLIN)
        poller.register(self._link.fileno(), zmq.POLLIN)
        while not stop.is_set() and not (self._last and self._watch.has_landed):
            poller.poll(50)
            self._watch.listen()
            self._take_grants()
            played = False
            while self._play_slot():
                played = True
                self._account(final=False)
            if played or time.monotonic() - self._reported_s > _IDLE_REPORT_S:
                self._report()
            if self._last and self._is_over(self._last):
                self._account(final=True)
        self._account(final=True)

    def _take_grants(self) -> None:
        while (payload := sockets.receive(self._socket)) is not None:
            grant, last = wire.decode_grant(payload), self._last
            # A second service, from a restarted agent, is not this episode.
            if grant and (last is None or (grant.slot >= last.slot and last.slots_left)):
                self._last = grant
                self._served[grant.slot] = grant.user

    def _is_over(self, last: wire.Grant) -> bool:
        return self.slots >= last.slot + last.slots_left

    def _play_slot(self) -> bool:
        last, watch = self._last, self._watch
        if last is None or self._is_over(last) or not watch.has_fix:
            return False
        start_s = last.time_s + (self.slots - last.slot) * last.slot_s
        if watch.time_s < start_s + last.slot_s - 1e-6:
            return False
        if self.slots == last.slot + 1 and self._socket.poll(round(_GRANT_GRACE_S * 1e3)):
            self._take_grants()
            return True
        start, end = (watch.motion(t, last.anchor) for t in (start_s, start_s + last.slot_s))
        self._devices.play(self._served.pop(self.slots, None), start, end)
        self.slots += 1
        return True

    def _report(self) -> None:
        self._reported_s, sequence = time.monotonic(), next(self._sequence)
        for kind, fields in self._devices.drafts(self.slots):
            report = kind(session=self._session, sequence=sequence, simulated=True, **fields)
            sockets.send(self._socket, wire.encode(report))

    def _account(self, final: bool) -> None:
        """At each whole second of the service, where the agent's totals are logged too."""
        if (last := self._last) is None or self.slots == self._accounted:
            return
        if not final and self.slots % math.ceil(0.999 / last.slot_s):
            return
        self._accounted = self.slots
        backlog_mbit, figures = self._devices.account()
        self._publish(
            FleetState(
                time_s=last.time_s + (self.slots - last.slot) * last.slot_s,
                seed=self._seed,
                slots=self.slots,
                names=self._devices.names,
                backlog_mbit=backlog_mbit,
                metrics=figures,
            )
        )
