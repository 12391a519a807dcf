"""Task servers: the one on the drone, and those on the ground that it relays to."""

import itertools
import math
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path

from uav_agent.errors import InputError, option
from uav_agent.net import sockets
from uav_agent.net.keys import DRONE, may_speak_as
from uav_agent.net.wire import ServerSnapshot, encode
from uav_agent.offload.ledger import Job, Ledger, Reply
from uav_agent.offload.messages import (
    MAX_FRAME_BYTES,
    MAX_UPLOAD_BYTES,
    MBIT_PER_BYTE,
    Hello,
    Outcome,
    Receipt,
    TaskResult,
    Upload,
    decode,
)
from uav_agent.offload.pool import Pool
from uav_agent.offload.positions import Locator, locate
from uav_agent.offload.relay import TaskRelay
from uav_agent.offload.reporter import Reporter

_MESSAGES_A_TURN = 64  # so that a flood cannot keep the workers waiting
_HELLO_S = 0.5


class Server(ABC):
    """Takes tasks in, runs them in order of arrival, and reports its backlog to the agent."""

    _socket: sockets.Socket
    _wake_s = math.inf

    def __init__(
        self, name: str, agent: str, keys: Path | None, pool: Pool[Job] | None, ledger: Ledger
    ) -> None:
        self.name = name
        self.counts = Counter(done=0, failed=0, rejected_messages=0)
        self._pool, self._ledger = pool, ledger
        self._reporter = Reporter(name, agent, keys)
        self._resources = ExitStack()
        self._resources.callback(self._reporter.close)

    def serve(self, stop: Callable[[], bool]) -> None:
        with self._resources:
            while not stop():
                self._turn()

    def _turn(self) -> None:
        pool, reporter = self._pool, self._reporter
        pipes = pool.descriptors if pool else []
        timeout_s = min(reporter.due_s, self._wake_s) - time.monotonic()
        readable = sockets.wait([self._socket, reporter.socket, *pipes], timeout_s)
        now_s = time.monotonic()
        reporter.read(now_s)
        if reporter.refusal:
            raise InputError(reporter.refusal)
        for job, outcome in pool.collect(readable) if pool else []:
            self._finish(job, outcome)
        runnable = self._exchange(now_s)
        if pool:
            for job in list(itertools.takewhile(lambda j: pool.offer(j, j.payload), runnable)):
                del self._ledger.queue[job]
        if now_s >= reporter.due_s:
            self._ledger.expire(now_s)
            reporter.send(self._report(now_s, self._ledger.backlog_bytes * MBIT_PER_BYTE), now_s)

    def _finish(self, job: Job, outcome: Outcome) -> None:
        self.counts["done" if outcome.error is None else "failed"] += 1
        self._send(self._ledger.finish(job, outcome))

    @abstractmethod
    def _exchange(self, now_s: float) -> Iterable[Job]:
        """Answer the messages that are waiting. Gives the queued tasks that are to run here."""

    @abstractmethod
    def _send(self, replies: Iterable[Reply]) -> None: ...

    @abstractmethod
    def _report(self, now_s: float, backlog_mbit: float) -> ServerSnapshot | None: ...


class OnboardServer(Server):
    """In a relay mission it forwards each task; `pool` takes those whose server is out of reach."""

    def __init__(self, agent: str, tasks: str, keys: Path | None, pool: Pool[Job] | None) -> None:
        super().__init__(DRONE.name, agent, keys, pool, Ledger())
        listener = sockets.Listener(tasks, keys, ["device", "server"], MAX_FRAME_BYTES, queue=64)
        self._listener = self._resources.enter_context(listener)
        self._socket, self.endpoint = listener.socket, listener.endpoint
        self._relay = TaskRelay(self._ledger)

    def _exchange(self, now_s: float) -> Iterable[Job]:
        for _ in range(_MESSAGES_A_TURN):
            if (received := self._listener.receive()) is None:
                break
            self._take(received, now_s)
        grants = self._reporter.grants
        stranded = self._relay.forward(grants, now_s)
        self._wake_s = self._relay.due_s
        self._send(self._relay.uploads(now_s))
        if grants.matching is not None:
            return stranded
        if self._pool is None and grants.grant and grants.grant.user:
            for job in list(self._ledger.queue):
                self._finish(
                    job, Outcome(self.name, error=f"it was started with no {option('worker')}")
                )
        return self._ledger.queue

    def _take(self, received: sockets.Received, now_s: float) -> None:
        peer, identity, payload = received
        match decode(payload):
            case Upload() as upload if may_speak_as(identity, "device", upload.name):
                self._send(self._ledger.receive(upload, peer, now_s))
            case Hello(name) if may_speak_as(identity, "server", name):
                self._relay.greet(name, peer, now_s)
            case (Receipt() | TaskResult()) as answer if not identity or identity.role == "server":
                if ended := self._relay.receive(answer, peer, now_s):
                    self._finish(*ended)
            case _:
                self.counts["rejected_messages"] += 1

    def _send(self, replies: Iterable[Reply]) -> None:
        for peer, message in replies:
            self._listener.send(peer, message)

    def _report(self, now_s: float, backlog_mbit: float) -> ServerSnapshot:
        self._relay.expire(now_s)
        return ServerSnapshot(**self._reporter.stamp(), onboard=True, backlog_mbit=backlog_mbit)


class GroundServer(Server):
    def __init__(
        self,
        name: str,
        agent: str,
        tasks: str,
        keys: Path | None,
        pool: Pool[Job],
        position: Locator,
        capacity_mbit_s: float,
    ) -> None:
        super().__init__(name, agent, keys, pool, Ledger(share=1))
        self._socket = self._resources.enter_context(sockets.connect(tasks, keys, MAX_UPLOAD_BYTES))
        self._position, self._capacity_mbit_s = position, capacity_mbit_s
        self._hello_s = 0.0

    def _exchange(self, now_s: float) -> Iterable[Job]:
        if now_s >= self._hello_s and sockets.send(self._socket, encode(Hello(self.name))):
            self._hello_s = now_s + _HELLO_S
        for _ in range(_MESSAGES_A_TURN):
            if (payload := sockets.receive(self._socket)) is None:
                break
            if isinstance(upload := decode(payload), Upload):
                self._send(self._ledger.receive(upload, b"", now_s))
            else:
                self.counts["rejected_messages"] += 1
        return self._ledger.queue

    def _send(self, replies: Iterable[Reply]) -> None:
        for _, message in replies:
            sockets.send(self._socket, message)

    def _report(self, now_s: float, backlog_mbit: float) -> ServerSnapshot | None:
        # A server that cannot be given tasks must not be matched.
        if (position := locate(self._position)) is None or not sockets.writable(self._socket):
            return None
        return ServerSnapshot(
            **self._reporter.stamp(),
            **position,
            backlog_mbit=backlog_mbit,
            capacity_mbit_s=self._capacity_mbit_s,
        )
