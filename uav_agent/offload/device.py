"""The device client: an application submits payloads, and gets each one's result as a future."""

import atexit
import math
import socket
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from msgspec.structs import replace

from uav_agent.errors import InputError
from uav_agent.net import sockets
from uav_agent.net.keys import own_name
from uav_agent.net.wire import encode
from uav_agent.offload.buffer import Buffer, Task, TaskFailed
from uav_agent.offload.messages import MAX_FRAME_BYTES, Receipt, TaskResult, decode
from uav_agent.offload.pool import Pool
from uav_agent.offload.positions import Locator, locate
from uav_agent.offload.reporter import Reporter
from uav_agent.offload.sender import Sender

_CATCH_UP_S = 0.02  # between reports, while a burst's delays are still to be told
_FAREWELL_S = 2.0


class Device:
    """Buffers tasks, reports to the agent, and uploads in the slots that it is granted.

    Each task ends exactly once: with its result, with `BufferFull`, or with `TaskFailed`, at the
    latest after `timeout_s`. `tasks` defaults to the agent's host. `local_worker` (`file.py:name`)
    computes here between grants. `limit_rate` holds uploads to the channel model's rate.
    """

    def __init__(
        self,
        name: str | None = None,
        *,
        position: Locator,
        agent: str = sockets.DEVICES_ENDPOINT,
        tasks: str | None = None,
        keys: Path | str | None = None,
        buffer_mbit: float = 20.0,
        timeout_s: float = 300.0,
        local_worker: str | None = None,
        limit_rate: bool = False,
    ) -> None:
        for label, value in [("buffer_mbit", buffer_mbit), ("timeout_s", timeout_s)]:
            if not 0 < value <= 1e5:
                raise InputError(f"{label} must be above 0 and at most 100,000, not {value}")
        folder = Path(keys) if keys else None
        self.name = own_name(name, folder, "device")
        self.position = position
        self.state = "starting"  # in words, for people
        self._timeout_s, self._limit_rate = timeout_s, limit_rate
        self._buffer = Buffer(Sender(self.name, limit_rate), buffer_mbit)
        self._lock = threading.Lock()
        self._closed: str | None = None  # the cause
        self._spent_bytes = 0.0  # of this slot's allowance
        with ExitStack() as stack:
            self._reporter = Reporter(self.name, agent, folder)
            stack.callback(self._reporter.close)
            link = sockets.connect(tasks or sockets.tasks_beside(agent), folder, MAX_FRAME_BYTES)
            self._link = stack.enter_context(link)
            self._alarm, self._button = map(stack.enter_context, socket.socketpair())
            self._button.setblocking(False)
            self._local = Pool[int]("local", local_worker, 1, timeout_s) if local_worker else None
            if self._local:
                stack.callback(self._local.close)
            self._resources = stack.pop_all()
        self._thread = threading.Thread(target=self._run, name="device", daemon=True)
        self._thread.start()
        atexit.register(self.close)  # or the last tasks would be missing from the flight's log

    def submit(self, payload: bytes | bytearray | memoryview) -> Task:
        """Offer a task. This never blocks, and any thread may call it."""
        data = payload if isinstance(payload, bytes) else memoryview(payload).tobytes()
        with self._lock:
            task = Task(time.monotonic())
            self._buffer.advance(task.submitted_s)
            refusal = TaskFailed(self._closed) if self._closed else self._buffer.add(task, data)
        if refusal:
            task.set_exception(refusal)
        else:
            self._wake()
        return task

    @property
    def position(self) -> Locator:
        """A position, or a function that gives one. The application may set it at any time."""
        return self._position

    @position.setter
    def position(self, position: Locator) -> None:
        self._located = locate(position)
        self._position = position

    def fits(self, size_bytes: int) -> bool:
        """The buffer has room for a task of this size now."""
        return self._buffer.refusal(size_bytes) is None

    @property
    def in_service(self) -> bool:
        """Grants are arriving, whoever they are for."""
        return self._reporter.grants.next_slot(time.monotonic()) > 0 and not self.service_over

    @property
    def service_over(self) -> bool:
        """Tasks that are left wait for another flight, or their timeout."""
        return self._reporter.grants.over(time.monotonic())

    @property
    def refusal(self) -> str | None:
        """Why the agent will not serve this device. While it is set, every task fails at once."""
        return self._reporter.refusal

    def close(self) -> None:
        """Stop, fail the tasks that have not ended, and give the agent a last report."""
        atexit.unregister(self.close)
        with self._lock:
            self._closed = self._closed or f"the device was closed ({self.state})"
        self._wake()
        if threading.current_thread() is not self._thread:
            self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _wake(self) -> None:
        with suppress(OSError):  # it is awake already, or has stopped
            self._button.send(b"!")

    def _run(self) -> None:
        try:
            while not self._closed:
                self._turn()
        finally:
            with self._lock:
                self._closed = self._closed or "the device's thread failed"
                self._buffer.advance(time.monotonic())
                self._buffer.abandon(math.inf, self._closed)
            with self._resources:
                self._resolve()
                self._say_farewell()

    def _say_farewell(self) -> None:
        deadline_s, delays = time.monotonic() + _FAREWELL_S, self._buffer.delays
        while delays.untold_s and time.monotonic() < deadline_s and self._report(time.monotonic()):
            time.sleep(_CATCH_UP_S if delays.untold_s else 0)
        self._report(time.monotonic(), leaving=True)

    def _turn(self) -> None:
        grants, now_s = self._reporter.grants, time.monotonic()
        until_s = self._reporter.due_s
        if 0 < grants.allowance_bytes(self.name, now_s, self._limit_rate) < math.inf:
            until_s = min(until_s, grants.next_step_s(now_s))
        pipes = [self._alarm.fileno(), *(self._local.descriptors if self._local else [])]
        readable = sockets.wait([self._reporter.socket, self._link, *pipes], until_s - now_s)
        if self._alarm.fileno() in readable:
            self._alarm.recv(65_536)
        computed = self._local.collect(readable) if self._local else []
        with self._lock:
            now_s = time.monotonic()
            self._buffer.advance(now_s)
            for number, outcome in computed:
                self._buffer.finish(number, outcome, now_s)
            self._listen(now_s)
            self.state = self._diagnose()
            late = f"no result within {self._timeout_s:g} s ({self.state})"
            self._buffer.abandon(now_s - self._timeout_s, late)
            if self.refusal:
                self._buffer.abandon(math.inf, self.refusal)
            self._offload(now_s)
        if now_s >= self._reporter.due_s:
            self._locate()
            self._report(now_s)
        self._resolve()

    def _listen(self, now_s: float) -> None:
        sender = self._buffer.sender
        if self._reporter.read(now_s):
            self._spent_bytes = 0
            self._buffer.delays.begin_slot()
        while (payload := sockets.receive(self._link)) is not None:
            match decode(payload):
                case Receipt() as receipt:
                    sender.acknowledge(receipt, now_s)
                case TaskResult() as result if result.session == sender.session:
                    self._buffer.finish(result.task, result.outcome, now_s)

    def _offload(self, now_s: float) -> None:
        sender = self._buffer.sender
        allowed_bytes = self._reporter.grants.allowance_bytes(self.name, now_s, self._limit_rate)
        while sockets.writable(self._link) and (
            upload := sender.upload(now_s, allowed_bytes - self._spent_bytes)
        ):
            sockets.send(self._link, encode(upload))
            self._spent_bytes += sum(len(chunk.data) for chunk in upload.chunks)
        if not sender.backlog_bytes and allowed_bytes < math.inf:
            self._spent_bytes = max(self._spent_bytes, allowed_bytes)  # idle air is not saved up
        # The task stays in the buffer too: a grant may still bring its result sooner.
        uploading = allowed_bytes and sockets.writable(self._link)
        if self._local and self._local.idle and not uploading and (task := sender.oldest_unsent()):
            self._local.offer(*task)

    def _diagnose(self) -> str:
        unreached = "is out of reach, or does not know this key"
        if self.refusal:
            return self.refusal
        if self.service_over:
            return "the service is over"
        if not sockets.writable(self._reporter.socket):
            return f"the agent {unreached}"
        if not sockets.writable(self._link):
            return f"the task server {unreached}"
        if not self._located:
            return "waiting for a position"
        return "in service" if self.in_service else "waiting for the service to start"

    def _locate(self) -> None:
        self._located = locate(self.position)

    def _report(self, now_s: float, leaving: bool = False) -> bool:
        """Whether a report was sent."""
        reporter, delays, snapshot = self._reporter, self._buffer.delays, None
        if position := self._located:
            with self._lock:
                snapshot = self._buffer.snapshot(reporter.stamp(), position, reporter.grants, now_s)
        if not (reporter.send(snapshot and replace(snapshot, leaving=leaving), now_s) and snapshot):
            return False
        delays.mark_told(snapshot.tasks_done)
        if delays.untold_s:
            reporter.due_s = now_s + _CATCH_UP_S
        return True

    def _resolve(self) -> None:
        """Outside the lock, since a callback may submit."""
        ended, self._buffer.ended = self._buffer.ended, []
        for task, ending in ended:
            if isinstance(ending, TaskFailed):
                task.set_exception(ending)
            else:
                task.set_result(ending)
