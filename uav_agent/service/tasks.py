"""The real tasks that devices report as ended, each counted once, until they are logged."""

from dataclasses import dataclass, field

from uav_agent.net.wire import Snapshot
from uav_agent.records import TaskDelays

_DELAYS_KEPT = 20_000  # between two status reports; past it, each user keeps only its share


@dataclass
class _Ended:
    delays_s: list[float] = field(default_factory=list)
    untimed: int = 0
    failed: int = 0


class EndedTasks:
    def __init__(self) -> None:
        self._ended: dict[str, _Ended] = {}
        self._kept = 0

    def note(self, report: Snapshot, last: Snapshot | None, users: int) -> None:
        """`last` is the session's report before this one."""
        if last is None and report.was_served:  # those tasks belong to another flight
            return
        done = max(0, report.tasks_done - (last.tasks_done if last else 0))
        failed = max(0, report.tasks_failed - (last.tasks_failed if last else 0))
        if not (done or failed):
            return
        ended = self._ended.setdefault(report.name, _Ended())
        has_room = self._kept < _DELAYS_KEPT or len(ended.delays_s) < _DELAYS_KEPT // max(1, users)
        delays_s = report.delays_s[-done:] if done and has_room else ()
        self._kept += len(delays_s)
        ended.delays_s += delays_s
        ended.untimed += done - len(delays_s)
        ended.failed += failed

    def take(self, time_s: float) -> list[TaskDelays]:
        taken, self._ended, self._kept = self._ended, {}, 0
        return [TaskDelays(time_s=time_s, name=k, **vars(ended)) for k, ended in taken.items()]
