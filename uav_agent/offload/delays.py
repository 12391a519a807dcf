"""The delays of a device's finished tasks, on their way into its reports. No I/O."""

from collections import deque
from itertools import islice

from uav_agent.net.wire import MAX_DELAYS

_MOST_UNTOLD = 1_000_000
_NEW_AT_ONCE = MAX_DELAYS // 2  # the rest of a report has room for repeats
# A delay is reported for so many slots; and when the link is down, from further back, since the
# last reports before that may have been lost.
_REPEATS, _SILENT_REPEATS = 5, 60


class Delays:
    """A burst is spread over several reports, and `told` counts a task only with its delay."""

    def __init__(self) -> None:
        self.told = 0
        self.untold_s: deque[float] = deque()
        self._told_s: deque[float] = deque(maxlen=MAX_DELAYS)
        self._told_by_slot = deque([0], maxlen=_SILENT_REPEATS)

    def add(self, delay_s: float) -> None:
        if len(self.untold_s) >= _MOST_UNTOLD:
            self.mark_told(self.told + 1)
        self.untold_s.append(delay_s)

    def begin_slot(self) -> None:
        self._told_by_slot.append(self.told)

    def to_tell(self, in_contact: bool) -> tuple[int, tuple[float, ...]]:
        """The next report's `tasks_done` and `delays_s`."""
        history, new_s = self._told_by_slot, tuple(islice(self.untold_s, _NEW_AT_ONCE))
        repeats = self.told - history[-min(_REPEATS, len(history)) if in_contact else 0]
        repeats_s = tuple(self._told_s)[-repeats:] if repeats else ()
        return self.told + len(new_s), (repeats_s + new_s)[-MAX_DELAYS:]

    def mark_told(self, tasks_done: int) -> None:
        """A report with this count has been sent."""
        while self.told < tasks_done:
            self._told_s.append(self.untold_s.popleft())
            self.told += 1
