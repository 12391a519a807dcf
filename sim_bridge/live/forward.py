"""Shares one autopilot's link among the processes of a flight (rule 10)."""

import contextlib
import select
import time
from collections.abc import Iterator, Sequence

from sim_bridge.live.link_thread import STALL_S, LinkThread
from sim_bridge.live.mavlink import MavLink, Udp, dialect

_COMPANION = 1, dialect.MAV_COMP_ID_ONBOARD_COMPUTER
_MOST_PEERS = 32


class _SharedLink(MavLink):
    """A link that answers all who have spoken on it: the last may not be our vehicle."""

    _peers: tuple[tuple[str, int] | None, ...] = ()

    def read(self) -> Iterator[bytes]:
        for data in super().read():
            others = (peer for peer in self._peers[-_MOST_PEERS:] if peer != self._peer)
            self._peers = (*others, self._peer)
            yield data

    def write(self, data: bytes) -> None:
        if not (isinstance(self.address, Udp) and self.address.listens):
            super().write(data)
            return
        for self._peer in self._peers:  # noqa: B020
            super().write(data)


class Forwarder(LinkThread):
    """Copies an autopilot's bytes to local links, on a thread, while it is entered.

    What the peers of `both_ways` send goes back to the autopilot; what those of `read_only` send
    is dropped. If the port is lost, all traffic stops, as it would without a forwarder, and
    `error` says why.
    """

    def __init__(self, url: str, both_ways: Sequence[str], read_only: Sequence[str] = ()) -> None:
        with contextlib.ExitStack() as opened:
            self._autopilot = opened.enter_context(_SharedLink(url, *_COMPANION))
            self._speakers = [opened.enter_context(MavLink(local)) for local in both_ways]
            self._listeners = [opened.enter_context(MavLink(local)) for local in read_only]
            super().__init__("forwarder", opened.pop_all())
        self.url = self._autopilot.url
        self._knock_s = 0.0
        self.error: OSError | None = None

    def _run(self) -> None:
        routes: dict[MavLink, list[MavLink]] = {self._autopilot: self._speakers + self._listeners}
        routes |= {link: [self._autopilot] for link in self._speakers}
        routes |= {link: [] for link in self._listeners}
        passed_s = time.monotonic()
        try:
            while not self._stop.is_set():
                sources = select.select(list(routes), [], [], 0.1)[0]
                self._knock(heard=self._autopilot in sources)
                stalled, passed_s = time.monotonic() - passed_s > STALL_S, time.monotonic()
                for source in routes if stalled else sources:
                    for data in source.whole_messages():
                        if stalled or time.monotonic() - passed_s > STALL_S:
                            continue
                        for sink in routes[source]:
                            sink.write(data)
        except OSError as error:
            self.error = error

    def _knock(self, heard: bool) -> None:
        """An autopilot that listens, or is on USB, says nothing until it is spoken to."""
        now_s = time.monotonic()
        if not heard and now_s >= self._knock_s:
            kind = dialect.MAV_TYPE_ONBOARD_CONTROLLER, dialect.MAV_AUTOPILOT_INVALID
            self._autopilot.mav.heartbeat_send(*kind, 0, 0, dialect.MAV_STATE_ACTIVE)
        if heard or now_s >= self._knock_s:
            self._knock_s = now_s + 1
