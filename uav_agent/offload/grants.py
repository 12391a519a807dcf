"""What the agent's grants allow a peer, and when. No I/O."""

import itertools
import math
import statistics
from collections import deque

from uav_agent.net.wire import Grant
from uav_agent.offload.messages import MBIT_PER_BYTE

FREE_PERIOD_S = 0.1  # between reports, while no grant sets the pace
_GRANT_LASTS = 1.2  # slots, unless the next comes first: room for its jitter
_STEPS = 5  # a limited upload is released in so many steps, the last before the report
_MATCHING_LASTS_S = 3.0
_UNLIMITED = (math.inf, math.inf)


class Grants:
    """It follows the pace of the grants, so a flight may outrun real time."""

    def __init__(self) -> None:
        self.grant: Grant | None = None
        self.matching: dict[str, str] | None = None  # None outside a relay mission
        self.hops_mbit_s: dict[str, tuple[float, float]] = {}
        self.count = 0
        self.period_s = FREE_PERIOD_S
        self.began_s = -math.inf
        self._matched_at_s = 0.0
        self._arrivals: deque[tuple[float, int]] = deque(maxlen=10)  # when, and which slot

    def take(self, grant: Grant, now_s: float) -> None:
        self.period_s = min(grant.slot_s, max(self._pace_s(grant.slot, now_s), grant.slot_s / 100))
        if grant.matching is not None:
            self.matching, self._matched_at_s = grant.matching, grant.time_s
            self.hops_mbit_s = grant.hops_mbit_s or {}
        elif not 0 <= grant.time_s - self._matched_at_s < _MATCHING_LASTS_S + grant.slot_s:
            self.matching = None
        self.grant, self.began_s = grant, now_s
        self.count += 1

    def _pace_s(self, slot: int, now_s: float) -> float:
        """The usual real time between grants. Of those that come together, the last one counts."""
        arrivals = self._arrivals
        if arrivals and slot <= arrivals[-1][1]:  # another agent, or the end of the service
            arrivals.clear()
        elif arrivals and now_s == arrivals[-1][0]:
            arrivals.pop()
        arrivals.append((now_s, slot))
        paces_s = [(b_s - a_s) / (b - a) for (a_s, a), (b_s, b) in itertools.pairwise(arrivals)]
        return statistics.median(paces_s) if len(paces_s) > 2 else math.inf

    def over(self, now_s: float) -> bool:
        """The agent has said so, or its last word was lost and the planned end is well past."""
        if self.grant is None:
            return False
        left_s = self.grant.slots_left * self.grant.slot_s
        return left_s <= 0 or now_s > self.began_s + left_s + 5

    def next_slot(self, now_s: float) -> int:
        """The slot to report for. After a silence the agent may be a new one, starting from 0."""
        recent = now_s - self.began_s < 1 + self.period_s
        return self.grant.slot + 1 if self.grant and recent else 0

    def allowance_bytes(self, name: str, now_s: float, limit_rate: bool) -> float:
        """All that `name` may have sent since this slot began."""
        elapsed = (now_s - self.began_s) / self.period_s
        if self.grant is None or self.over(now_s) or elapsed > _GRANT_LASTS:
            return 0
        if not (self.grant.user == name if self.matching is None else name in self.matching):
            return 0
        rate_mbit_s = self.grant.rate_mbit_s
        if self.matching is not None:
            rate_mbit_s, _ = self.hops_mbit_s.get(name, _UNLIMITED)
        if not limit_rate:
            return math.inf
        share = min(1, (int(elapsed * _STEPS) + 1) / _STEPS)
        return rate_mbit_s * self.grant.slot_s * share / MBIT_PER_BYTE

    def forwarding_s(self, name: str, size_bytes: int) -> float:
        """The real time that the channel model gives the second hop of a task of `name`."""
        _, rate_mbit_s = self.hops_mbit_s.get(name, _UNLIMITED)
        pace = self.period_s / self.grant.slot_s if self.grant else 1
        return size_bytes * MBIT_PER_BYTE / max(rate_mbit_s, 1e-9) * pace

    def next_step_s(self, now_s: float) -> float:
        """When a limited allowance next grows."""
        step_s = self.period_s / _STEPS
        return now_s + step_s - (now_s - self.began_s) % step_s
