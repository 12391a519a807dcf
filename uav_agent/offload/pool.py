"""Workers in processes of their own, so that one that crashes or hangs costs only its task."""

import os
import signal
import socket
import struct
import subprocess
import sys
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from multiprocessing.connection import Connection

import msgspec

from uav_agent.errors import InputError
from uav_agent.offload.messages import Outcome

_START_S = 120.0  # time to import a large model
_RETRY_S = 1.0
_STUCK_TIMEVAL = struct.pack("ll", 5, 0)  # 5 s: a worker that stops inside a message has crashed
# A lone worker is given small tasks ahead, to save two process switches on each. They all fit in
# the socket's buffer, so that handing one over never blocks.
_AHEAD_TASKS, _AHEAD_BYTES = 32, 2**16
_MAIN = "from uav_agent.offload.worker import main; main()"


class _Worker[Key]:
    def __init__(self, spec: str, timeout_s: float) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-c", _MAIN, spec, str(theirs.fileno()), str(timeout_s)],
                stdin=subprocess.DEVNULL,
                stdout=2,  # what it prints must not mix with a command's JSON
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        for direction in (socket.SO_RCVTIMEO, socket.SO_SNDTIMEO):
            ours.setsockopt(socket.SOL_SOCKET, direction, _STUCK_TIMEVAL)
        self.channel = Connection(ours.detach())
        self.ready = False
        self.tasks: deque[tuple[Key, bytes | bytearray]] = deque()  # the first is running
        self.deadline_s = time.monotonic() + _START_S

    def has_room(self, size_bytes: int) -> bool:
        ahead_bytes = size_bytes + sum(len(payload) for _, payload in self.tasks)
        return len(self.tasks) < _AHEAD_TASKS and ahead_bytes <= _AHEAD_BYTES

    def stop(self) -> str:
        """End it and its children. Gives the way that it ended."""
        with suppress(subprocess.TimeoutExpired):  # its own exit status says more than our signal
            self._process.wait(0.02)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self.channel.close()
        status = self._process.wait()
        return str(signal.strsignal(-status)) if status < 0 else f"exit status {status}"


class Pool[Key]:
    """`count` processes that run the function `spec`. Outcomes are signed with `name`."""

    def __init__(self, name: str, spec: str, count: int = 1, timeout_s: float = 30.0) -> None:
        self._name, self._spec, self._count, self._timeout_s = name, spec, count, timeout_s
        self._workers = [_Worker[Key](spec, timeout_s) for _ in range(count)]
        self._retry_s = 0.0
        self._orphans: deque[tuple[Key, bytes | bytearray]] = deque()  # queued behind a crash
        try:
            for worker in self._workers:
                worker.channel.poll(_START_S)
                if error := self._hear(worker).error:
                    raise InputError(f"the worker cannot start: {error}")
        except BaseException:
            self.close()
            raise

    @property
    def descriptors(self) -> list[int]:
        """To wait on."""
        return [worker.channel.fileno() for worker in self._workers]

    @property
    def idle(self) -> bool:
        return any(worker.ready and not worker.tasks for worker in self._workers)

    def offer(self, key: Key, payload: bytes | bytearray) -> bool:
        """Take a task, if there is room for it."""
        return not self._orphans and self._place(key, payload)

    def collect(self, readable: set[object]) -> list[tuple[Key, Outcome]]:
        """The tasks that have ended. Workers that died or overran are replaced."""
        now_s = time.monotonic()
        ended = [e for worker in list(self._workers) for e in self._check(worker, readable, now_s)]
        while len(self._workers) < self._count and now_s >= self._retry_s:
            self._workers.append(_Worker(self._spec, self._timeout_s))
        while self._orphans and self._place(*self._orphans[0]):
            self._orphans.popleft()
        return ended

    def close(self) -> None:
        while self._workers:
            self._workers.pop().stop()

    def _place(self, key: Key, payload: bytes | bytearray) -> bool:
        for worker in self._workers:
            ahead = self._count == 1 and worker.has_room(len(payload))
            if worker.ready and (ahead or not worker.tasks):
                worker.deadline_s = min(worker.deadline_s, time.monotonic() + self._timeout_s)
                worker.tasks.append((key, payload))
                with suppress(OSError):  # `collect` finds that it has died
                    worker.channel.send_bytes(payload)
                return True
        return False

    def _check(
        self, worker: _Worker[Key], readable: set[object], now_s: float
    ) -> Iterator[tuple[Key, Outcome]]:
        has_news = worker.channel.fileno() in readable
        while has_news or now_s > worker.deadline_s:
            if has_news:
                outcome = self._hear(worker)
            else:
                self._remove(worker)
                outcome = Outcome(self._name, error=f"the worker took over {self._timeout_s:g} s")
            if worker.tasks:
                yield worker.tasks.popleft()[0], outcome
            if worker not in self._workers:
                self._orphans.extendleft(reversed(worker.tasks))
                return
            if worker.tasks:
                worker.deadline_s = now_s + self._timeout_s
            has_news = worker.channel.poll()

    def _hear(self, worker: _Worker[Key]) -> Outcome:
        try:
            answer: bytes | str = msgspec.msgpack.decode(worker.channel.recv_bytes())
        except EOFError, OSError:
            return Outcome(self._name, error=f"the worker crashed ({self._remove(worker)})")
        worker.deadline_s = float("inf")
        if isinstance(answer, str):
            return Outcome(self._name, error=answer)
        worker.ready = True
        return Outcome(self._name, answer)

    def _remove(self, worker: _Worker[Key]) -> str:
        self._workers.remove(worker)
        if not worker.ready:
            self._retry_s = time.monotonic() + _RETRY_S
        return worker.stop()
