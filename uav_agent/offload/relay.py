"""The drone as a relay, with no I/O: it is to each ground server what a device is to the drone."""

import itertools
import math
from collections.abc import Iterator

from uav_agent.net.wire import MAX_DEVICES, NAME_KEPT_S, encode
from uav_agent.offload.grants import Grants
from uav_agent.offload.ledger import Job, Ledger, Reply
from uav_agent.offload.messages import Outcome, Receipt, TaskResult
from uav_agent.offload.sender import Sender

_SILENCE_S = 5.0


class _Ground:
    def __init__(self, peer: bytes, heard_s: float) -> None:
        self.peer, self.heard_s = peer, heard_s
        self.sender = Sender("onboard")
        self.jobs: dict[int, Job] = {}


class TaskRelay:
    def __init__(self, ledger: Ledger) -> None:
        self.due_s = math.inf  # when a task that is held back may go
        self._ledger = ledger
        self._grounds: dict[str, _Ground] = {}
        self._by_peer: dict[bytes, _Ground] = {}
        self._numbers = itertools.count()

    def greet(self, name: str, peer: bytes, now_s: float) -> None:
        if name in self._grounds or len(self._grounds) < MAX_DEVICES:
            ground = self._grounds.setdefault(name, _Ground(peer, now_s))
            if peer != ground.peer and now_s - ground.heard_s <= NAME_KEPT_S:
                return
            ground.peer, ground.heard_s = peer, now_s
            self._by_peer = {ground.peer: ground for ground in self._grounds.values()}

    def forward(self, grants: Grants, now_s: float) -> list[Job]:
        """Pass on the queue's tasks that are due. Gives those whose server is out of reach."""
        self.due_s, stranded = math.inf, []
        if grants.matching is None:
            return []
        for job in list(self._ledger.queue):
            user = job.account
            due_s = job.whole_s + (
                grants.forwarding_s(user.name, job.size) if user.limit_rate else 0
            )
            if not (ground := self._grounds.get(grants.matching.get(user.name, ""))):
                stranded.append(job)
            elif due_s > now_s:
                self.due_s = min(self.due_s, due_s)
            else:
                del self._ledger.queue[job]
                number = next(self._numbers)
                ground.jobs[number] = job
                ground.sender.add(number, job.payload)
        return stranded

    def receive(
        self, message: Receipt | TaskResult, peer: bytes, now_s: float
    ) -> tuple[Job, Outcome] | None:
        """Take a ground server's answer. Gives the task that it ends, if any."""
        ground = self._by_peer.get(peer)
        if ground is None or message.session != ground.sender.session:
            return None
        ground.heard_s = now_s
        if isinstance(message, Receipt):
            ground.sender.acknowledge(message, now_s)
        elif job := ground.jobs.pop(message.task, None):
            ground.sender.drop(message.task)
            return job, message.outcome
        return None

    def uploads(self, now_s: float) -> Iterator[Reply]:
        for ground in self._grounds.values():
            while upload := ground.sender.upload(now_s, math.inf):
                yield ground.peer, encode(upload)

    def expire(self, now_s: float) -> None:
        """Drop the tasks that nobody waits for, and queue again those of a silent server."""
        for name, ground in list(self._grounds.items()):
            for number in [number for number, job in ground.jobs.items() if not job.wanted]:
                del ground.jobs[number]
                ground.sender.drop(number)
            if now_s - ground.heard_s > _SILENCE_S:
                self._ledger.queue.update(dict.fromkeys(ground.jobs.values()))
                del self._grounds[name]
                self._by_peer.pop(ground.peer, None)
