"""The sending end of the task protocol, with no I/O: what to send, and what to send again."""

import math
import secrets
from collections import OrderedDict, deque

from uav_agent.offload.messages import MAX_OPEN_TASKS, Chunk, Receipt, Upload

_POLL_S = 0.25
_PAUSE_S = 0.1  # after a loss, which may mean that the receiver is full
_BURST_BYTES = 2**15


class Window:
    """Bounds the bytes on their way, so that TCP's buffer does not upload in others' slots."""

    _LEAST_BYTES, _MOST_BYTES = 2**14, 2**20
    _QUEUE_S = 0.02  # the wait that a full window may add to the round trip

    def __init__(self) -> None:
        self._size_bytes = float(self._LEAST_BYTES)
        self._quickest_s = math.inf
        self._flying: deque[tuple[int, int, float]] = deque()  # sequence, bytes, when

    @property
    def room_bytes(self) -> int:
        return int(self._size_bytes) - sum(size for _, size, _ in self._flying)

    def sent(self, sequence: int, size_bytes: int, now_s: float) -> None:
        self._flying.append((sequence, size_bytes, now_s))

    def acknowledged(self, sequence: int, now_s: float) -> None:
        full = self.room_bytes < self._size_bytes / 2
        while self._flying and self._flying[0][0] <= sequence:
            _, size_bytes, sent_s = self._flying.popleft()
            self._quickest_s = min(self._quickest_s, now_s - sent_s)
            if now_s - sent_s > self._quickest_s + self._QUEUE_S:
                self._size_bytes = max(self._size_bytes - size_bytes / 2, self._LEAST_BYTES)
            elif full:
                self._size_bytes = min(self._size_bytes + size_bytes / 2, self._MOST_BYTES)


class Sender:
    """Keeps each task until it is dropped, so that a receiver may lose anything at any time."""

    def __init__(self, name: str, limit_rate: bool = False) -> None:
        self.name, self.limit_rate = name, limit_rate
        self.session = secrets.token_hex(8)
        self.backlog_bytes = 0  # not yet sent
        self.sent_bytes = 0  # repeats included
        self._payloads: dict[int, bytes | bytearray] = {}
        self._unsent: OrderedDict[int, None] = OrderedDict()
        self._open: dict[int, int] = {}  # bytes sent of each task that was begun
        self._resend: list[int] = []
        self._window = Window()
        self._sequence = 0
        self._trusted_from = 0  # earlier receipts tell of losses that have been dealt with
        self._untold = False  # the receiver may still hold a task that has ended
        self._poll_s = self._paused_until_s = -math.inf

    def add(self, task: int, payload: bytes | bytearray) -> None:
        self._payloads[task] = payload
        self._unsent[task] = None
        self.backlog_bytes += len(payload)

    def drop(self, task: int) -> int:
        """End a task, for whatever reason. Gives the bytes of it that were never sent."""
        self._untold |= task in self._open
        unsent_bytes = len(self._payloads.pop(task)) - self._open.pop(task, 0)
        self._unsent.pop(task, None)
        self.backlog_bytes -= unsent_bytes
        return unsent_bytes

    def oldest_unsent(self) -> tuple[int, bytes | bytearray] | None:
        return next(((task, self._payloads[task]) for task in self._unsent), None)

    def upload(self, now_s: float, allowance_bytes: float) -> Upload | None:
        """The next message, with at most `allowance_bytes` of tasks, if there is cause for one."""
        chunks = []
        if now_s >= self._paused_until_s:
            chunks = self._cut(int(min(allowance_bytes, self._window.room_bytes, _BURST_BYTES)))
        waiting = self._open or self._untold or self._window.room_bytes <= 0
        if not (chunks or self._resend or (waiting and now_s >= self._poll_s)):
            return None
        self._sequence += 1
        if size_bytes := sum(len(chunk.data) for chunk in chunks):
            self._window.sent(self._sequence, size_bytes, now_s)
            self.sent_bytes += size_bytes
            self.backlog_bytes -= size_bytes
        resend, self._resend = self._resend, []
        self._poll_s, self._untold = now_s + _POLL_S, False
        return Upload(
            name=self.name,
            session=self.session,
            sequence=self._sequence,
            open=list(self._open.items()),
            chunks=chunks,
            resend=resend,
            limit_rate=self.limit_rate,
        )

    def acknowledge(self, receipt: Receipt, now_s: float) -> None:
        if receipt.session != self.session:
            return
        self._window.acknowledged(receipt.sequence, now_s)
        if receipt.sequence < self._trusted_from:
            return
        missing = {task: offset for task, offset in receipt.missing if task in self._open}
        for task in sorted(missing, reverse=True):
            self._rewind(task, min(missing[task], self._open[task]))
            self._paused_until_s = now_s + _PAUSE_S
        self._resend = [task for task in receipt.finished if task in self._open]
        if missing or self._resend:
            self._trusted_from = self._sequence + 1

    def _rewind(self, task: int, offset: int) -> None:
        self.backlog_bytes += self._open.pop(task) - offset
        if offset:
            self._open[task] = offset
        self._unsent[task] = None
        self._unsent.move_to_end(task, last=False)

    def _cut(self, room_bytes: int) -> list[Chunk]:
        chunks: list[Chunk] = []
        # Every upload lists the open tasks, so near their limit new ones are begun in batches.
        most_open = MAX_OPEN_TASKS if len(self._open) <= MAX_OPEN_TASKS * 3 // 4 else 0
        while self._unsent and room_bytes > 0:
            task = next(iter(self._unsent))
            if task not in self._open and len(self._open) >= most_open:
                break
            payload, offset = self._payloads[task], self._open.get(task, 0)
            data = bytes(payload[offset : offset + room_bytes])
            chunks.append(Chunk(task, len(payload), offset, data))
            room_bytes -= len(data)
            self._open[task] = offset + len(data)
            if self._open[task] == len(payload):
                del self._unsent[task]
        return chunks
