"""The recorder: fetches the agent's and the fleet's records, and writes them to one log."""

import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import zmq

from uav_agent.log import feed_wire as wire
from uav_agent.log.entries import Entry
from uav_agent.log.mcap_file import FLUSH_PERIOD_S, LogWriter, read_entries
from uav_agent.net.sockets import connect, send
from uav_agent.records import TOPICS, Ending
from uav_agent.system.files import naming, replacing

_MAX_REPLY_BYTES = 2**26  # a header holds the site's map twice, and that may be a city
_PULL_PERIOD_S = 0.1
_RETRY_S = 1.0
_LAST_FETCH_S = 2.0
_SILENT_S = 3.0


class Follower:
    """Keeps up with one feed, through lost links and restarts of either end."""

    def __init__(self, endpoint: str, keys: Path | None, wanted: dict[str, int]) -> None:
        self.socket = connect(endpoint, keys, max_bytes=_MAX_REPLY_BYTES)
        self.heard_at = -float("inf")
        self.current_at = -float("inf")  # when it last held all that the feed had
        self._wanted = wanted  # each session's next number
        self._session = ""
        self._ask_at = 0.0

    def ask(self) -> None:
        """Send a request if one is due."""
        if time.monotonic() >= self._ask_at:
            pull = wire.Pull(self._session, self._wanted.get(self._session, 0))
            if send(self.socket, wire.encode(pull)):
                self._ask_at = time.monotonic() + _RETRY_S

    def hurry(self) -> None:
        self._ask_at = 0.0

    def take(self) -> list[Entry]:
        """The new entries in the replies that are waiting."""
        fresh = []
        while self.socket.poll(0):
            if not isinstance(batch := wire.decode_reply(self.socket.recv()), wire.EntryBatch):
                continue
            self.heard_at = time.monotonic()
            self._ask_at = self.heard_at + (0 if batch.more else _PULL_PERIOD_S)
            if not batch.more:
                self.current_at = self.heard_at
            for entry in batch.entries:
                self._session = entry.session
                if entry.sequence >= self._wanted.get(entry.session, 0):
                    self._wanted[entry.session] = entry.sequence + 1
                    fresh.append(entry)
        return fresh


class Recorder:
    """`on_entry` sees each entry once. `warn` tells the operator of trouble here on the ground."""

    def __init__(
        self,
        agent: str,
        fleet: str | None,
        keys: Path | None,
        on_entry: Callable[[Entry], None],
        warn: Callable[[str], None],
    ) -> None:
        self.entries = 0
        self.ended = False
        self.log_error: str | None = None
        self._wanted: dict[str, int] = {}
        self.agent = Follower(agent, keys, self._wanted)
        self._followers = [self.agent, *([Follower(fleet, keys, self._wanted)] if fleet else [])]
        self._on_entry = on_entry
        self._warn = warn
        self._writer: LogWriter | None = None
        self._flush_at = 0.0
        self._silent = False

    def open_log(self, path: Path) -> None:
        try:
            with naming(path):
                self._writer = LogWriter(path)
                self._writer.flush()
        except OSError:
            if self._writer:
                self._writer.abandon()
            if path.is_file() and not path.stat().st_size:
                path.unlink()
            raise

    def carry_on_in(self, path: Path) -> None:
        """The file is replaced only once the new one holds all that it held."""
        for entry in read_entries(path):
            self._wanted[entry.session] = entry.sequence + 1
            self._note(entry)
        try:
            with replacing(path) as draft:
                self._writer = LogWriter(draft)
                for entry in read_entries(path):
                    self._writer.write(entry)
                self._writer.flush()
        except OSError as error:
            self._give_up_log(error)

    def run(self, stop: threading.Event) -> None:
        """Record until the agent has ended or `stop` is set, then fetch what is left."""
        try:
            while not (self.ended or stop.is_set()):
                self._fetch()
                self._watch_link()
            self._fetch_the_rest()
        finally:
            self._with_log(LogWriter.close)
            for follower in self._followers:
                follower.socket.close(linger=100)  # the last request tells the feed it may go

    def _fetch_the_rest(self) -> None:
        began = time.monotonic()
        alive = [f for f in self._followers if began - f.heard_at < _SILENT_S]
        if self.ended:
            alive = [follower for follower in alive if follower is not self.agent]
        while time.monotonic() < began + _LAST_FETCH_S and any(f.current_at < began for f in alive):
            self._fetch()
        for follower in self._followers:
            follower.hurry()
            follower.ask()

    def _fetch(self) -> None:
        for follower in self._followers:
            follower.ask()
        zmq.select([follower.socket for follower in self._followers], [], [], _PULL_PERIOD_S / 2)
        for follower in self._followers:
            self._keep(follower.take())
        if time.monotonic() >= self._flush_at:
            self._flush_at = time.monotonic() + FLUSH_PERIOD_S
            self._with_log(LogWriter.flush)

    def _keep(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            self._with_log(lambda writer: writer.write(entry))  # noqa: B023 (called at once)
            self._note(entry)

    def _note(self, entry: Entry) -> None:
        self.entries += 1
        self.ended |= entry.topic == TOPICS[Ending]
        self._on_entry(entry)

    def _with_log(self, act: Callable[[LogWriter], None]) -> None:
        if self._writer:
            try:
                act(self._writer)
            except OSError as error:
                self._give_up_log(error)

    def _give_up_log(self, error: OSError) -> None:
        """A full disk ends the log, but not the station: the operator still needs the page."""
        if self._writer:
            self._writer.abandon()
        self._writer = None
        self.log_error = f"the station's log has stopped: {error.strerror}"
        self._warn(f"{self.log_error}. The flight goes on")

    def _watch_link(self) -> None:
        silent = _SILENT_S < time.monotonic() - self.agent.heard_at < float("inf")
        if silent != self._silent:
            self._silent = silent
            self._warn(
                "contact with the agent is lost" if silent else "contact with the agent is back"
            )
