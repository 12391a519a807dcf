"""The receiving end of the task protocol, with no I/O: tasks in parts, in the queue and done."""

from collections import OrderedDict
from dataclasses import dataclass, field

from uav_agent.net.wire import MAX_DEVICES, NAME_KEPT_S, encode
from uav_agent.offload.messages import Chunk, Outcome, Receipt, TaskResult, Upload

MEMORY_BYTES = 256 * 2**20
_SILENCE_S = 60.0  # a sender that comes back later than this uploads its tasks again
_OVERHEAD_BYTES = 1024  # charged for each task; enough for a result that only names a cause

Reply = tuple[bytes, bytes]  # the peer, and the message for it


@dataclass(eq=False, slots=True)
class Job:
    account: _Account
    task: int
    size: int
    payload: bytearray = field(default_factory=bytearray)
    received: int = 0
    whole_s: float = 0.0  # when its last byte came
    charged_bytes: int = 0
    result: bytes | None = None  # encoded once, for every time that it is sent

    @property
    def wanted(self) -> bool:
        """Its sender still waits for it to be worked on."""
        return self.result is None and self.account.jobs.get(self.task) is self


@dataclass(eq=False, slots=True)
class _Account:
    name: str
    session: str
    peer: bytes = b""
    sequence: int = -1
    heard_s: float = 0.0
    limit_rate: bool = False
    charged_bytes: int = 0
    jobs: dict[int, Job] = field(default_factory=dict)


class Ledger:
    """Holds tasks and results within `memory_bytes`, of which one sender may take `share`."""

    def __init__(self, memory_bytes: int = MEMORY_BYTES, share: float = 0.25) -> None:
        self.queue: OrderedDict[Job, None] = OrderedDict()  # whole, and not yet taken
        self.backlog_bytes = 0  # whole, and not yet finished
        self.charged_bytes = 0
        self._memory_bytes, self._share_bytes = memory_bytes, memory_bytes * share
        self._accounts: dict[str, _Account] = {}

    def receive(self, upload: Upload, peer: bytes, now_s: float) -> list[Reply]:
        account = self._account(upload, peer, now_s)
        if account is None or upload.sequence <= account.sequence:
            return []
        account.peer, account.sequence, account.heard_s = peer, upload.sequence, now_s
        account.limit_rate = upload.limit_rate
        sent, jobs = dict(upload.open), account.jobs
        for task in jobs.keys() - sent.keys():
            self._forget(jobs[task])
        for chunk in upload.chunks:
            if chunk.task in sent:
                self._store(account, chunk)
        receipt = Receipt(session=account.session, sequence=upload.sequence)
        for task, sent_bytes in sent.items():
            job = jobs.get(task)
            if job and job.result:
                receipt.finished.append(task)
            elif job is None or job.received < sent_bytes:
                receipt.missing.append((task, job.received if job else 0))
        again = [jobs[task].result for task in dict.fromkeys(upload.resend) if task in jobs]
        return [(peer, message) for message in [*again, encode(receipt)] if message]

    def finish(self, job: Job, outcome: Outcome) -> list[Reply]:
        if not job.wanted:
            return []
        self._release(job)
        if not self._charge(job, len(outcome.value) + _OVERHEAD_BYTES):
            self._charge(job, _OVERHEAD_BYTES)
            outcome = Outcome(outcome.server, error="the server had no room for the result")
        job.payload = bytearray()
        job.result = encode(TaskResult(session=job.account.session, task=job.task, outcome=outcome))
        return [(job.account.peer, job.result)]

    def expire(self, now_s: float) -> None:
        for account in [a for a in self._accounts.values() if now_s - a.heard_s > _SILENCE_S]:
            self._close(account)

    def _account(self, upload: Upload, peer: bytes, now_s: float) -> _Account | None:
        account = self._accounts.get(upload.name)
        if account and account.session != upload.session:
            # A second sender of the name has no grants, and so sends no chunks.
            if (
                not upload.chunks
                and peer != account.peer
                and now_s - account.heard_s <= NAME_KEPT_S
            ):
                return None
            self._close(account)
        if upload.name not in self._accounts and len(self._accounts) < 2 * MAX_DEVICES:
            self._accounts[upload.name] = _Account(upload.name, upload.session)
        return self._accounts.get(upload.name)

    def _store(self, account: _Account, chunk: Chunk) -> None:
        job = account.jobs.get(chunk.task)
        if job and job.received == job.size:
            return
        job = job or Job(account, chunk.task, chunk.size)
        if not chunk.offset <= job.received <= chunk.offset + len(chunk.data) <= job.size:
            return
        # Room for all of a task is taken at its start, so that one that is begun can be finished.
        if not job.charged_bytes and not self._charge(job, job.size + _OVERHEAD_BYTES):
            return
        account.jobs[job.task] = job
        job.payload += chunk.data[job.received - chunk.offset :]
        job.received = len(job.payload)
        if job.received == job.size:
            self.queue[job], job.whole_s = None, account.heard_s
            self.backlog_bytes += job.size

    def _charge(self, job: Job, size_bytes: int) -> bool:
        if (
            self.charged_bytes + size_bytes > self._memory_bytes
            or job.account.charged_bytes + size_bytes > self._share_bytes
        ):
            return False
        job.charged_bytes = size_bytes
        job.account.charged_bytes += size_bytes
        self.charged_bytes += size_bytes
        return True

    def _release(self, job: Job) -> None:
        if job.result is None and job.received == job.size:
            self.backlog_bytes -= job.size
        self.queue.pop(job, None)
        job.account.charged_bytes -= job.charged_bytes
        self.charged_bytes -= job.charged_bytes

    def _forget(self, job: Job) -> None:
        self._release(job)
        del job.account.jobs[job.task]

    def _close(self, account: _Account) -> None:
        for job in list(account.jobs.values()):
            self._forget(job)
        del self._accounts[account.name]
