"""The records that a feed keeps for whoever has yet to fetch them."""

import threading

from uav_agent.log import feed_wire as wire
from uav_agent.log.entries import Entry
from uav_agent.records import TOPICS, Header

_ENTRY_OVERHEAD_BYTES = 200
_BATCH_BYTES = 64_000  # small, so that no reply keeps the interpreter from the tick for long


class Ring:
    """The newest entries that fit in `max_bytes`, and always the header."""

    def __init__(self, max_bytes: int) -> None:
        self.end = 0  # the next entry's number
        self._start = 0
        self._free_bytes = max_bytes
        self._entries: dict[int, Entry] = {}
        self._header: Entry | None = None
        self._lock = threading.Lock()

    def append(self, entry: Entry) -> None:
        with self._lock:
            self._entries[self.end] = entry
            self.end += 1
            self._free_bytes -= len(entry.data) + _ENTRY_OVERHEAD_BYTES
            while self._free_bytes < 0 and len(self._entries) > 1:
                oldest = self._entries.pop(self._start)
                self._start += 1
                self._free_bytes += len(oldest.data) + _ENTRY_OVERHEAD_BYTES
                if oldest.topic == TOPICS[Header]:
                    self._header = oldest

    def batch(self, sequence: int) -> wire.EntryBatch:
        """The first entries that it still has from `sequence` on."""
        with self._lock:
            found = [self._header] if self._header and self._header.sequence >= sequence else []
            sequence, room_bytes = max(sequence, self._start), _BATCH_BYTES
            while sequence < self.end and room_bytes > 0:
                found.append(self._entries[sequence])
                room_bytes -= len(found[-1].data) + _ENTRY_OVERHEAD_BYTES
                sequence += 1
            return wire.EntryBatch(found, more=sequence < self.end)
