"""Flight logs: MCAP files of JSON messages, which open up to wherever they were cut."""

import heapq
import os
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import chain
from pathlib import Path
from typing import IO, Self

import msgspec
from mcap import records as mcap
from mcap.stream_reader import StreamReader, breakup_chunk
from mcap.writer import MCAP0_MAGIC, Writer

from uav_agent.errors import InputError
from uav_agent.log.entries import KINDS, MAX_TIME_S, Entry, GapFinder, as_session, to_record
from uav_agent.records import FORMAT_VERSION, TOPICS, Gap, Record
from uav_agent.system.files import replacing

FLUSH_PERIOD_S = 0.5
MAX_LOG_BYTES = 2_000_000_000
_MAX_CHUNK_BYTES = 64_000_000


@cache
def _schema(topic: str) -> bytes:
    """The topic's JSON schema, without references, which Foxglove does not follow."""
    (root,), parts = msgspec.json.schema_components([KINDS[topic]], ref_template="{name}")

    def inline(node: object) -> object:
        if not isinstance(node, dict):
            return node
        return {key: inline(item) for key, item in parts.get(node.get("$ref", ""), node).items()}

    return msgspec.json.encode(inline(root))


class LogWriter:
    """Writes entries, marking the holes between them. Call `flush` every `FLUSH_PERIOD_S`."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("wb")
        self._writer = Writer(self._file)
        self._writer.start()
        self._channels: dict[tuple[str, str], int] = {}
        self._gaps = GapFinder()
        # Made now, since making one later would hold up a tick.
        self._schemas = {topic: _schema(topic) for topic in KINDS}
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)  # or a power cut could take the file's name
        finally:
            os.close(folder)

    @property
    def size_bytes(self) -> int:
        return self._file.tell()

    def write(self, entry: Entry) -> None:
        if gap := self._gaps.before(entry):
            self._add(gap)
        if entry.topic in KINDS:
            self._add(entry)

    def flush(self) -> None:
        self._writer.flush()  # type: ignore[no-untyped-call]
        os.fsync(self._file.fileno())

    def close(self) -> None:
        with self._file:
            self._writer.finish()  # type: ignore[no-untyped-call]
            self.flush()

    def abandon(self) -> None:
        """Let go of the file after a failed write. What was flushed before can be read."""
        with suppress(OSError):
            self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _add(self, entry: Entry) -> None:
        key = entry.session, entry.topic
        if key not in self._channels:
            name = f"uavmec.{KINDS[entry.topic].__name__}"
            schema = self._writer.register_schema(name, "jsonschema", self._schemas[entry.topic])
            metadata = {"session": entry.session, "format_version": str(FORMAT_VERSION)}
            self._channels[key] = self._writer.register_channel(
                entry.topic, "json", schema, metadata
            )
        time_ns = round(entry.time_s * 1e9)
        self._writer.add_message(self._channels[key], time_ns, entry.data, time_ns, entry.sequence)


def _mcap_records(file: IO[bytes]) -> Iterator[mcap.McapRecord]:
    """All that can be trusted: it ends at a cut, and skips a chunk that fails its checksum."""
    reader = StreamReader(
        file, skip_magic=True, emit_chunks=True, record_size_limit=_MAX_CHUNK_BYTES
    )
    # Damaged bytes make the library raise anything from struct.error to MemoryError.
    with suppress(Exception):
        for record in reader.records:
            if isinstance(record, mcap.DataEnd):
                return
            if not isinstance(record, mcap.Chunk):
                yield record
            elif record.uncompressed_size <= _MAX_CHUNK_BYTES:
                with suppress(Exception):
                    yield from breakup_chunk(record, validate_crc=True)


def read_entries(path: Path) -> Iterator[Entry]:
    """The log's entries in the order written, without the marks of its gaps."""
    if path.stat().st_size > 2 * MAX_LOG_BYTES:
        raise InputError(f"{path} is larger than a log may be ({2 * MAX_LOG_BYTES / 1e9:g} GB)")
    with path.open("rb") as file:
        if file.read(len(MCAP0_MAGIC)) != MCAP0_MAGIC:
            raise InputError(f"{path} is not a flight log: it is empty, or not an MCAP file")
        channels: dict[int, tuple[str, str]] = {}
        for record in _mcap_records(file):
            if isinstance(record, mcap.Message) and record.channel_id in channels:
                session, topic = channels[record.channel_id]
                time_s = min(record.log_time / 1e9, MAX_TIME_S)
                yield Entry(session, record.sequence, topic, time_s, record.data)
            elif isinstance(record, mcap.Channel) and "session" in record.metadata:
                if (version := record.metadata.get("format_version")) != str(FORMAT_VERSION):
                    raise InputError(
                        f"{path} has format version {version}, and this release reads "
                        f"{FORMAT_VERSION}; upgrade uav-mec"
                    )
                if record.topic != TOPICS[Gap]:
                    channels[record.id] = record.metadata["session"], record.topic


def read_log(path: Path) -> Iterator[Record]:
    """The log's records, with a `Gap` wherever some were never received or are damaged."""
    gaps = GapFinder()
    for entry in read_entries(path):
        for item in (gaps.before(entry), entry):
            if item and (record := to_record(item)):
                yield record


def _union(paths: list[Path]) -> Iterator[Entry]:
    """Each entry of the logs once, in its session's order. Two passes keep the memory small."""
    numbers: dict[str, set[int]] = defaultdict(set)
    for path in paths:
        for entry in read_entries(path):
            numbers[entry.session].add(entry.sequence)
    due = {session: deque(sorted(found)) for session, found in numbers.items()}
    early: dict[tuple[str, int], Entry] = {}
    for entry in heapq.merge(*map(read_entries, paths), key=lambda entry: entry.time_s):
        queue = due.get(entry.session)
        if queue and entry.sequence >= queue[0]:
            early[entry.session, entry.sequence] = entry
            while queue and (entry.session, queue[0]) in early:
                yield early.pop((entry.session, queue.popleft()))


def merge_logs(paths: Iterable[Path], out: Path, extra_records: Iterable[Record] = ()) -> None:
    """Replace `out`, which may be one of `paths`, by their union and then `extra_records`."""
    with replacing(out) as draft, LogWriter(draft) as writer:
        for entry in chain(_union(list(paths)), as_session(extra_records)):
            writer.write(entry)
