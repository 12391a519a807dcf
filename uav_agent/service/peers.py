"""What the agent keeps about one user or server, across its restarts and silences."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from uav_agent.net.wire import Report, ServerSnapshot, Snapshot
from uav_agent.policy.observation import after_grant, corrected_share, offered_per_slot
from uav_agent.site import Vector

SILENT_S = 2.0  # on the monotonic clock; after this a peer is dropped
_GRANTS_REMEMBERED = 25  # slots for which a late snapshot is corrected
_MOST_RATE_SHARE = 100.0
_FASTEST_MBIT_S = 1e4  # a counter that rises faster than this is absurd
_MOST_AT_FIRST_MBIT = 1e5  # as is a first report of more


class Counters(NamedTuple):
    offered_mbit: float = 0.0
    dropped_mbit: float = 0.0
    sent_mbit: float = 0.0
    held_mbit_s: float = 0.0


def _waiting_mbit(report: Snapshot) -> float:
    return max(0.0, min(report.backlog_mbit, report.offered_mbit - report.dropped_mbit))


def _at_first(report: Snapshot, counted_s: float) -> Counters:
    """What a session's first report adds: all but what belongs to the time before this service."""
    waiting_mbit = _waiting_mbit(report)
    if report.was_served or not report.dropped_mbit <= report.offered_mbit <= _MOST_AT_FIRST_MBIT:
        return Counters(offered_mbit=waiting_mbit)
    held_mbit_s = min(report.held_mbit_s, waiting_mbit * counted_s)
    return Counters(report.offered_mbit, report.dropped_mbit, 0.0, held_mbit_s)


class Peer[R: Report]:
    def __init__(self, report: R) -> None:
        self.name = report.name
        self.report = report
        self.position = (0.0, 0.0)
        self.address = b""
        self.heard_s = -math.inf
        self.alive = False
        self.old_sessions: deque[R] = deque(maxlen=4)  # the last report of each, newest first

    def last_of(self, session: str) -> R | None:
        """The last report that was taken from that session."""
        taken = (self.report, *self.old_sessions) if self.heard_s > -math.inf else ()
        return next((report for report in taken if report.session == session), None)

    def is_news(self, report: R) -> bool:
        """Not a repeat, and not overtaken. After a silence anything is."""
        if not self.alive:
            return True
        if report.session != self.report.session:
            return self.last_of(report.session) is None
        return report.sequence > self.report.sequence

    def distance_m(self, drone: Vector) -> float:
        return math.dist(self.position, drone[:2])


class ServerPeer(Peer[ServerSnapshot]):
    @property
    def capacity_mbit_s(self) -> float:
        return self.report.capacity_mbit_s or 0.0


class UserPeer(Peer[Snapshot]):
    def __init__(self, report: Snapshot) -> None:
        super().__init__(report)
        self.totals = Counters()  # over the service
        self.grants: deque[tuple[int, float]] = deque(maxlen=_GRANTS_REMEMBERED)  # slot, Mbit
        self.rate_share = 1.0  # of the granted rate, that it really sends
        self._unseen_mbit: float | None = None  # offered since the policy last saw news
        self._seen_slot: int | None = None
        self._offered_mbit = 0.0

    def growth(self, report: Snapshot, now_s: float, counted_s: float) -> Counters | None:
        """What the counters have gained, or None if that is absurd.

        The totals have been counted for `counted_s`.
        """
        if (last := self.last_of(report.session)) is None:
            return _at_first(report, counted_s)
        gained = Counters(
            report.offered_mbit - last.offered_mbit,
            report.dropped_mbit - last.dropped_mbit,
            report.sent_mbit - last.sent_mbit,
            report.held_mbit_s - last.held_mbit_s,
        )
        if min(gained) >= 0 and max(gained) <= _FASTEST_MBIT_S * (now_s - self.heard_s + 1):
            return gained
        return None if self.alive else Counters()  # after a silence, count from here

    def measure_rate(self, report: Snapshot) -> None:
        """Set what was sent since the last report beside the grants that were used meanwhile."""
        last = self.last_of(report.session)
        if last is None or last is not self.report:
            return
        granted_mbit = sum(mbit for slot, mbit in self.grants if last.slot <= slot < report.slot)
        if granted_mbit:
            sent_mbit = min(report.sent_mbit - last.sent_mbit, _MOST_RATE_SHARE * granted_mbit)
            figures = np.array([self.rate_share, granted_mbit, sent_mbit, last.backlog_mbit])
            self.rate_share = float(corrected_share(*figures))

    def add(self, gained: Counters) -> None:
        self.totals = Counters._make(map(float.__add__, self.totals, gained, strict=True))
        self._unseen_mbit = (self._unseen_mbit or 0.0) + gained.offered_mbit

    def start_counting(self) -> None:
        """What is waiting when the service begins counts as offered in its first slot."""
        waiting_mbit = _waiting_mbit(self.report)
        self.totals = Counters(offered_mbit=waiting_mbit)
        self._unseen_mbit, self._seen_slot = waiting_mbit or None, None

    def backlog_mbit(self, slot: int) -> float:
        """As reported, less the grants that a late report has not yet counted."""
        backlog_mbit = self.report.backlog_mbit
        if self.report.slot < slot:
            since = max(self.report.slot, slot - _GRANTS_REMEMBERED)
            granted_mbit = sum(mbit for granted, mbit in self.grants if granted >= since)
            return float(after_grant(np.float64(backlog_mbit), granted_mbit))
        return backlog_mbit

    def mark_seen(self, slot: int) -> None:
        if self._unseen_mbit is not None or self._seen_slot is None:
            self._offered_mbit = self.offered_mbit(slot)
            self._unseen_mbit, self._seen_slot = None, slot

    def offered_mbit(self, slot: int) -> float:
        """The mean for one slot since the last news that the policy saw; without news, as then."""
        if self._seen_slot is None:
            return self._unseen_mbit or 0.0
        if self._unseen_mbit is None:
            return self._offered_mbit
        return float(offered_per_slot(self._unseen_mbit, max(1, slot - self._seen_slot)))
