"""Flight logs: MCAP files of JSON messages, of which a cut or damage costs about a second."""

import heapq
import os
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Self

import msgspec
from mcap import records as mcap
from mcap.writer import Writer

from uav_agent.errors import InputError
from uav_agent.log import salvage
from uav_agent.log.entries import KINDS, MAX_TIME_S, Entry, GapFinder, as_session, to_record
from uav_agent.log.foxglove import MAP_TOPICS, MapMessages, json_schema
from uav_agent.records import FORMAT_VERSION, TOPICS, Gap, Header, Record
from uav_agent.system.files import naming, open_exclusively, refuse_if_in_use, replacing

FLUSH_PERIOD_S = 0.5
MAX_LOG_BYTES = 2_000_000_000
_CHUNK_S = 1.0  # on the vehicle's clock, however quickly the entries come
_SPARE_AFTER_S = 5.0  # so that it lies well away from what it is a copy of


@cache
def _schemas() -> dict[str, tuple[str, bytes]]:
    """The name and the text of each topic's schema."""
    return {
        topic: (f"{owner}.{kind.__name__}", json_schema(kind))
        for owner, topics in (("uavmec", TOPICS.items()), ("foxglove", MAP_TOPICS.items()))
        for kind, topic in topics
    }


class LogWriter:
    """Writes entries, marking the holes between them. Call `flush` every `FLUSH_PERIOD_S`.

    Until it is closed, no other writer can have the file.
    """

    def __init__(self, path: Path) -> None:
        _schemas()  # made now, since making them later would hold up a tick
        self._file = open_exclusively(path)
        self._writer = Writer(self._file)
        self._channels: dict[tuple[str | None, str], int] = {}
        self._gaps, self._map, self._spare = GapFinder(), MapMessages(), salvage.Spare()
        self._chunk_s: float | None = None  # when the open chunk began
        self._unspared_s: float | None = None  # when the last spare became outdated
        try:
            with naming(path):
                self._writer.start()
                _sync_folder(path.parent)  # or a power cut could take the file's name
        except OSError:
            self.abandon()
            raise

    @property
    def size_bytes(self) -> int:
        return self._file.tell()

    def write(self, entry: Entry) -> None:
        if self._chunk_s is None or abs(entry.time_s - self._chunk_s) >= _CHUNK_S:
            self._begin_chunk(entry.time_s)
        if gap := self._gaps.before(entry):
            self._add(gap)
        if entry.topic in KINDS:
            self._add(entry)
        for message in self._map.after(entry):
            channel = self._channel(None, MAP_TOPICS[type(message)])
            self._add_message(channel, entry.time_s, msgspec.json.encode(message), 0)

    def flush(self) -> None:
        self._writer.flush()  # type: ignore[no-untyped-call]
        self._chunk_s = None
        os.fsync(self._file.fileno())

    def close(self) -> None:
        with self._file:
            self._add_spare()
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

    def _begin_chunk(self, time_s: float) -> None:
        self._writer.flush()  # type: ignore[no-untyped-call]
        self._chunk_s = time_s
        if self._unspared_s is not None and abs(time_s - self._unspared_s) >= _SPARE_AFTER_S:
            self._add_spare()

    def _add_spare(self) -> None:
        self._unspared_s = None
        self._writer.flush()  # type: ignore[no-untyped-call]
        if self._spare.channels:
            data = self._spare.packed()
            self._writer.add_attachment(0, 0, salvage.SPARE_NAME, salvage.SPARE_TYPE, data)

    def _add(self, entry: Entry) -> None:
        channel = self._channel(entry.session, entry.topic)
        if channel not in self._spare.channels:
            self._spare.channels[channel] = entry.session, entry.topic
            self._unspared_s = self._unspared_s or entry.time_s
        if entry.topic == TOPICS[Header]:
            self._spare.headers[entry.session] = entry
        self._add_message(channel, entry.time_s, entry.data, entry.sequence)

    def _channel(self, session: str | None, topic: str) -> int:
        """A channel of no session is only for other tools."""
        if (session, topic) not in self._channels:
            name, text = _schemas()[topic]
            schema = self._writer.register_schema(name, "jsonschema", text)
            own = {"session": session or "", "format_version": str(FORMAT_VERSION)}
            self._channels[session, topic] = self._writer.register_channel(
                topic, "json", schema, {} if session is None else own
            )
        return self._channels[session, topic]

    def _add_message(self, channel: int, time_s: float, data: bytes, sequence: int) -> None:
        time_ns = round(time_s * 1e9)
        self._writer.add_message(channel, time_ns, data, time_ns, sequence)


def _sync_folder(path: Path) -> None:
    folder = os.open(path, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def read_entries(path: Path) -> Iterator[Entry]:
    """The log's entries in the order written, without the marks of its gaps."""
    if path.stat().st_size > 2 * MAX_LOG_BYTES:
        raise InputError(f"{path} is larger than a log may be ({2 * MAX_LOG_BYTES / 1e9:g} GB)")
    with path.open("rb") as file:
        if not (file.seekable() and salvage.is_mcap(file)):
            raise InputError(f"{path} is not a flight log: it is empty, or not an MCAP file")
        spare = cache(lambda: salvage.last_spare(file))  # looked for only once it is needed
        channels: dict[int, tuple[str, str] | None] = {}
        begun: set[str] = set()
        for record in salvage.sound_records(file):
            if isinstance(record, mcap.Channel):
                channels[record.id] = _session_and_topic(record, path)
            elif isinstance(record, mcap.Message):
                if record.channel_id not in channels:
                    channels[record.channel_id] = spare().channels.get(record.channel_id)
                if (channel := channels[record.channel_id]) is None or channel[1] == TOPICS[Gap]:
                    continue
                session, topic = channel
                if session not in begun:
                    begun.add(session)
                    header = spare().headers.get(session) if record.sequence else None
                    if header and header.sequence < record.sequence:
                        yield header
                time_s = min(record.log_time / 1e9, MAX_TIME_S)
                yield Entry(session, record.sequence, topic, time_s, record.data)


def _session_and_topic(channel: mcap.Channel, path: Path) -> tuple[str, str] | None:
    if "session" not in channel.metadata:
        return None
    version = channel.metadata.get("format_version", "none")
    if version not in map(str, range(1, FORMAT_VERSION + 1)):  # later formats only add fields
        raise InputError(
            f"{path} has format version {version}, and this release reads "
            f"1 to {FORMAT_VERSION}; upgrade uav-mec"
        )
    return channel.metadata["session"], channel.topic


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
    refuse_if_in_use(out)
    with replacing(out) as draft, LogWriter(draft) as writer:
        for entry in chain(_union(list(paths)), as_session(extra_records)):
            writer.write(entry)
