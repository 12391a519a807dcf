"""A process's records on their way out: to its own log, and to the stations that ask for them.

The log and the stations all read one ring at their own pace, so none can hold up another or the
tick (rule 7), and whoever falls behind catches up by itself.
"""

import secrets
import threading
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Self

from uav_agent.errors import InputError
from uav_agent.log import feed_wire as wire
from uav_agent.log.entries import to_entry
from uav_agent.log.mcap_file import FLUSH_PERIOD_S, MAX_LOG_BYTES, LogWriter
from uav_agent.log.ring import Ring
from uav_agent.net.sockets import Listener
from uav_agent.records import TOPICS, Action, Event, Record

RING_BYTES = 16_000_000
_POLL_MS = 25
_FAREWELL_S = 3.0


class Feed:
    """`on_order` runs on the feed's thread, and gives the refusal, or None if it takes it."""

    def __init__(
        self,
        endpoint: str,
        keys: Path | None,
        log_path: Path | None = None,
        on_order: Callable[[Action], str | None] | None = None,
        *,
        ring_bytes: int = RING_BYTES,
        max_log_bytes: int = MAX_LOG_BYTES,
    ) -> None:
        self._listener = Listener(endpoint, keys, {"operator"}, wire.MAX_REQUEST_BYTES)
        self.endpoint = self._listener.endpoint
        self.log_error: str | None = None
        self._session = secrets.token_hex(8)
        self._on_order = on_order
        self._ring = Ring(ring_bytes)
        self._published: deque[Record] = deque()
        self._time_s = 0.0
        self._has_logged = False
        self._stations: dict[bytes, tuple[float, int]] = {}  # when each last asked, and for what
        self._closing = threading.Event()
        self._complete = threading.Event()  # the ring holds all that was published
        self._threads = [threading.Thread(target=self._serve, name="feed", daemon=True)]
        if log_path:
            try:
                work = LogWriter(log_path), max_log_bytes
            except OSError, InputError:
                self._listener.close()
                raise
            self._threads.append(
                threading.Thread(target=self._keep_log, args=work, name="log", daemon=True)
            )
        for thread in self._threads:
            thread.start()

    def publish(self, record: Record) -> None:
        """Never blocks. The record is encoded later, so its lists must not be changed."""
        self._published.append(record)

    def await_header(self) -> None:
        """Wait until the first record is encoded, and in the onboard log if that is still kept."""
        serving, *logging = self._threads
        while (not self._ring.end and serving.is_alive()) or (
            not self._has_logged and any(thread.is_alive() for thread in logging)
        ):
            time.sleep(_POLL_MS / 1000)

    def close(self) -> None:
        """Finish the log, and give the stations a few seconds to fetch the rest."""
        self._closing.set()
        for thread in self._threads:
            thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _serve(self) -> None:
        try:
            while not self._closing.is_set():
                self._serve_once()
            self._encode_published()
        finally:
            self._complete.set()
        deadline = time.monotonic() + _FAREWELL_S
        while time.monotonic() < deadline and self._a_station_lags():
            self._serve_once()
        self._listener.close()

    def _serve_once(self) -> None:
        asked = self._listener.socket.poll(_POLL_MS)
        self._encode_published()
        if not asked or not (received := self._listener.receive()):
            return
        if request := wire.decode_request(received.payload):
            self._listener.send(received.peer, wire.encode(self._reply(received.peer, request)))

    def _encode_published(self) -> None:
        for _ in range(len(self._published)):
            record = self._published.popleft()
            try:
                entry = to_entry(self._session, self._ring.end, record)
            except (TypeError, ValueError, AttributeError) as error:  # orders must outlive it
                text = f"a record on {TOPICS[type(record)]} could not be logged: {error!a}"[:200]
                notice = Event(time_s=self._time_s, level="error", text=text)
                entry = to_entry(self._session, self._ring.end, notice)
            self._ring.append(entry)
            self._time_s = entry.time_s
            time.sleep(0)  # hands the interpreter to a tick that waits for it

    def _reply(self, peer: bytes, request: wire.Request) -> wire.Reply:
        now = time.monotonic()
        if isinstance(request, wire.TicketRequest):
            return wire.Ticket(self._session, now)
        if isinstance(request, wire.Order):
            return wire.Answer(self._refusal(request, now))
        sequence = request.sequence if request.session == self._session else 0
        if peer not in self._stations:
            self._forget_silent_stations()
        self._stations[peer] = now, sequence
        return self._ring.batch(sequence)

    def _refusal(self, order: wire.Order, now: float) -> str | None:
        if self._on_order is None:
            return "this is not an agent's feed"
        if self._closing.is_set():
            return "the agent has ended"
        age_s = now - order.ticket.clock_s
        if order.ticket.session != self._session or not 0 <= age_s <= wire.ORDER_LIFETIME_S:
            return "the order arrived too late; give it again if it still stands"
        return self._on_order(order.action)

    def _forget_silent_stations(self) -> None:
        since = time.monotonic() - _FAREWELL_S
        self._stations = {peer: last for peer, last in self._stations.items() if last[0] > since}

    def _a_station_lags(self) -> bool:
        self._forget_silent_stations()
        return any(sequence < self._ring.end for _, sequence in self._stations.values())

    def _keep_log(self, writer: LogWriter, max_bytes: int) -> None:
        sequence, complete = 0, False
        try:
            while not complete and writer.size_bytes < max_bytes:
                time.sleep(FLUSH_PERIOD_S)  # an event's time-out may follow the date, which jumps
                complete = self._complete.is_set()
                end = self._ring.end
                while sequence < end and writer.size_bytes < max_bytes:
                    for entry in self._ring.batch(sequence).entries:
                        writer.write(entry)
                        sequence = entry.sequence + 1
                        time.sleep(0)
                writer.flush()
                self._has_logged = sequence > 0
            writer.close()
            if not complete or sequence < self._ring.end:
                self._give_up_log(f"it has reached its limit of {max_bytes / 1e6:g} MB")
        except OSError as error:
            writer.abandon()
            self._give_up_log(error.strerror or str(error))

    def _give_up_log(self, cause: str) -> None:
        self.log_error = f"the onboard log has stopped: {cause}"
        text = f"{self.log_error}. The flight goes on, and a station still records it"
        self.publish(Event(time_s=self._time_s, level="error", text=text))
