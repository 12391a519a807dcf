"""Runs the policy on a thread of its own, so that a slow or hung one cannot stop the ticks."""

import queue
import select
import socket
import threading
import time
from collections.abc import Callable


class PolicyThread[T]:
    """Runs one call at a time. Its result is its value, or the text of what went wrong."""

    def __init__(self) -> None:
        self.submitted_s: float | None = None  # when the open call was submitted, if there is one
        self._calls: queue.SimpleQueue[Callable[[], T]] = queue.SimpleQueue()
        self._results: queue.SimpleQueue[T | str] = queue.SimpleQueue()
        # In some builds of Python a queue's time-out follows the date. That of `poll` never does.
        self._bell, self._ringer = socket.socketpair()
        self._rung = select.poll()
        self._rung.register(self._bell, select.POLLIN)
        threading.Thread(target=self._work, name="policy", daemon=True).start()

    def submit(self, call: Callable[[], T]) -> None:
        assert self.submitted_s is None
        self.submitted_s = time.monotonic()
        self._calls.put(call)

    def result(self, timeout_s: float = 0.0) -> T | str | None:
        """None if there is none yet."""
        if not self._rung.poll(timeout_s * 1e3):
            return None
        self._bell.recv(1)
        self.submitted_s = None
        return self._results.get()

    def _work(self) -> None:
        while True:
            call = self._calls.get()
            try:
                self._results.put(call())
            except BaseException as error:  # even sys.exit() in a policy is only a fault
                self._results.put(f"{type(error).__name__}: {error}"[:200])
            self._ringer.send(b"!")
