"""A device's tasks, from `submit` to their one ending, and the counters that it reports. No I/O."""

import itertools
from collections import OrderedDict
from concurrent.futures import Future

from uav_agent.net.wire import Snapshot
from uav_agent.offload.delays import Delays
from uav_agent.offload.grants import Grants
from uav_agent.offload.messages import MAX_TASK_BYTES, MBIT_PER_BYTE, Outcome
from uav_agent.offload.positions import PositionFields
from uav_agent.offload.reporter import Stamp
from uav_agent.offload.sender import Sender

MAX_TASKS = 100_000


class TaskFailed(Exception):
    """The task ended with no result. The message gives the cause."""


class BufferFull(TaskFailed):
    """The task was refused at once. It may be submitted again later."""


class Task(Future[bytes]):
    """A task's result. It cannot be cancelled, and its callbacks run on the device's thread."""

    delay_s: float | None = None  # from `submit` to the result, on this machine's clock
    server: str | None = None  # "onboard", "local" or a ground server's name

    def __init__(self, submitted_s: float) -> None:
        super().__init__()
        self.submitted_s = submitted_s
        self.set_running_or_notify_cancel()


class Buffer:
    def __init__(self, sender: Sender, limit_mbit: float) -> None:
        self.sender = sender
        self._latest_bytes = 0
        self.offered_bytes = self.dropped_bytes = self.failed = 0
        self.held_byte_s = 0.0
        self.delays = Delays()
        self.ended: list[tuple[Task, bytes | TaskFailed]] = []  # for the caller to resolve
        self._limit_bytes = round(limit_mbit / MBIT_PER_BYTE)
        self._tasks: OrderedDict[int, Task] = OrderedDict()
        self._numbers = itertools.count()
        self._counted_s: float | None = None

    def advance(self, now_s: float) -> None:
        """Integrate the backlog. Call this before changing it."""
        if self._counted_s is not None:
            self.held_byte_s += self.sender.backlog_bytes * (now_s - self._counted_s)
        self._counted_s = now_s

    def add(self, task: Task, payload: bytes) -> TaskFailed | None:
        """Take a task in, or give the reason not to."""
        self.offered_bytes += len(payload)
        if refusal := self.refusal(len(payload)):
            self.dropped_bytes += len(payload)
            return refusal
        number, self._latest_bytes = next(self._numbers), len(payload)
        self._tasks[number] = task
        self.sender.add(number, payload)
        return None

    def finish(self, number: int, outcome: Outcome, now_s: float) -> None:
        """End a task, unless it has ended already."""
        if (task := self._tasks.pop(number, None)) is None:
            return
        self.sender.drop(number)
        task.server = outcome.server
        if outcome.error is not None:
            self.failed += 1
            self.ended.append((task, TaskFailed(f"{outcome.server}: {outcome.error}")))
            return
        task.delay_s = now_s - task.submitted_s
        self.delays.add(task.delay_s)
        self.ended.append((task, outcome.value))

    def abandon(self, submitted_before_s: float, cause: str) -> None:
        while self._tasks and next(iter(self._tasks.values())).submitted_s < submitted_before_s:
            number, task = self._tasks.popitem(last=False)
            self.dropped_bytes += self.sender.drop(number)
            self.failed += 1
            self.ended.append((task, TaskFailed(cause)))

    def snapshot(
        self, stamp: Stamp, position: PositionFields, grants: Grants, now_s: float
    ) -> Snapshot:
        slot = grants.next_slot(now_s)
        tasks_done, delays_s = self.delays.to_tell(in_contact=slot > 0 or grants.over(now_s))
        backlog_bytes = self.sender.backlog_bytes if grants.matching is None else self._latest_bytes
        return Snapshot(
            **stamp,
            **position,
            slot=slot,
            backlog_mbit=min(backlog_bytes * MBIT_PER_BYTE, 1e5),
            offered_mbit=self.offered_bytes * MBIT_PER_BYTE,
            dropped_mbit=self.dropped_bytes * MBIT_PER_BYTE,
            sent_mbit=self.sender.sent_bytes * MBIT_PER_BYTE,
            held_mbit_s=self.held_byte_s * MBIT_PER_BYTE,
            tasks_done=tasks_done,
            delays_s=delays_s,
            tasks_failed=self.failed,
        )

    def refusal(self, size_bytes: int) -> TaskFailed | None:
        if size_bytes > MAX_TASK_BYTES:
            return TaskFailed(f"{size_bytes:,} bytes is over a task's limit of {MAX_TASK_BYTES:,}")
        size = f"{self._limit_bytes * MBIT_PER_BYTE:g} Mbit"
        if size_bytes > self._limit_bytes:
            return TaskFailed(f"{size_bytes:,} bytes is more than the whole buffer of {size}")
        if self.sender.backlog_bytes + size_bytes > self._limit_bytes:
            return BufferFull(f"the buffer of {size} is full")
        if len(self._tasks) >= MAX_TASKS:
            return BufferFull(f"the buffer is full, with {MAX_TASKS:,} tasks")
        return None
