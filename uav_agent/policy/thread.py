"""Runs the policy on a thread of its own, so that a slow or hung one cannot stop the ticks."""

import queue
import threading
import time
from collections.abc import Callable


class PolicyThread[T]:
    """Runs one call at a time. Its result is its value, or the text of what went wrong."""

    def __init__(self) -> None:
        self.submitted_s: float | None = None  # when the open call was submitted, if there is one
        self._calls: queue.SimpleQueue[Callable[[], T]] = queue.SimpleQueue()
        self._results: queue.SimpleQueue[T | str] = queue.SimpleQueue()
        threading.Thread(target=self._work, name="policy", daemon=True).start()

    def submit(self, call: Callable[[], T]) -> None:
        assert self.submitted_s is None
        self.submitted_s = time.monotonic()
        self._calls.put(call)

    def result(self, timeout_s: float = 0.0) -> T | str | None:
        """None if there is none yet."""
        try:
            result = self._results.get(timeout=timeout_s)
        except queue.Empty:
            return None
        self.submitted_s = None
        return result

    def _work(self) -> None:
        while True:
            call = self._calls.get()
            try:
                self._results.put(call())
            except BaseException as error:  # even sys.exit() in a policy is only a fault
                self._results.put(f"{type(error).__name__}: {error}"[:200])
