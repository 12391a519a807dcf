"""When to run a tick dry, so that the real one finds its code and data in the processor's caches.

After a slot of idleness a tick takes twice as long as one that closely follows another.
"""

import math
import time
from collections.abc import Callable

from uav_agent.one_core import OneCore

_LEAD_S = 0.005  # the first dry runs are slow, and a wait can end a millisecond late
_CLEAR_S = 0.0003  # a position can come this early


class Rehearsal:
    """Dry runs follow one another until the next would be in the tick's way, so a slow tick gets
    none. All times are on the monotonic clock."""

    def __init__(self, pure_thread: int | None) -> None:
        """Without the thread of a pure policy there are no dry runs."""
        self._one_core = OneCore(pure_thread) if pure_thread else None
        self._position_s = -math.inf
        self._takes_s = math.inf

    def expect(self, heard_s: float, period_s: float) -> None:
        """The position after the one heard at `heard_s` may start a tick."""
        if self._one_core and period_s > 2 * _LEAD_S:  # a sped-up flight has no time to spare
            self._position_s = heard_s + period_s

    def run(self, dry_run: Callable[[], None]) -> None:
        assert self._one_core
        self._one_core.hold()
        began_s = time.monotonic()
        dry_run()
        self._takes_s = time.monotonic() - began_s

    def ticked(self, took_s: float) -> None:
        self._position_s, self._takes_s = -math.inf, took_s
        if self._one_core:
            self._one_core.release()

    def wait_s(self, now_s: float) -> float:
        """Until the next dry run: zero if it is due, and infinite if there is none."""
        next_s = max(now_s, self._position_s - _LEAD_S)
        fits = next_s + self._takes_s + _CLEAR_S < self._position_s
        return next_s - now_s if fits else math.inf
