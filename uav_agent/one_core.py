"""Keeps the tick and the policy on one core for a moment, since each core has its own caches."""

import ctypes
import os
import sys
from contextlib import suppress


class OneCore:
    """Holds the calling thread, and the one with the native id `other`. Only Linux can."""

    def __init__(self, other: int) -> None:
        self._threads = (0, other)
        self._allowed: set[int] | None = None  # the cores to go back to
        self._core = ctypes.PyDLL(None).sched_getcpu if sys.platform == "linux" else None

    def hold(self) -> None:
        """On the core that the scheduler has just found for the caller, so never a blocked one."""
        # At real-time priority a hung policy would not let the tick back onto a shared core.
        if self._core and not self._allowed and os.sched_getscheduler(0) == os.SCHED_OTHER:
            self._allowed = os.sched_getaffinity(0)
            self._allow({self._core()})

    def release(self) -> None:
        if self._allowed:
            self._allow(self._allowed)
            self._allowed = None

    def _allow(self, cores: set[int]) -> None:
        for thread in self._threads:
            with suppress(OSError, ValueError):  # a sandbox's refusal must not end a flight
                os.sched_setaffinity(thread, cores)
