"""A record as it is stored and sent: JSON, numbered within the run of the process that made it."""

import math
import secrets
from collections.abc import Iterable, Iterator
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from uav_agent.records import TOPICS, Gap, Record

MAX_TIME_S = 1e9
KINDS = {topic: kind for kind, topic in TOPICS.items()}

Session = Annotated[str, Meta(max_length=64)]
Sequence = Annotated[int, Meta(ge=0, lt=2**32)]

_encode = msgspec.json.Encoder(enc_hook=lambda array: array.tolist()).encode
_decoders = {topic: msgspec.json.Decoder(kind).decode for topic, kind in KINDS.items()}


class Entry(msgspec.Struct, frozen=True, array_like=True, gc=False):
    session: Session  # new whenever an agent or a fleet starts
    sequence: Sequence  # 0, 1, 2... within the session, so a hole shows what is missing
    topic: str
    time_s: Annotated[float, Meta(ge=0, le=MAX_TIME_S)]
    data: bytes


def to_entry(session: str, sequence: int, record: Record) -> Entry:
    time_s = float(record.time_s) if 0 <= record.time_s <= MAX_TIME_S else 0.0
    return Entry(session, sequence, TOPICS[type(record)], time_s, _encode(record))


def as_session(records: Iterable[Record]) -> Iterator[Entry]:
    """Records that are all at hand, as a session of their own."""
    session = secrets.token_hex(8)
    return (to_entry(session, sequence, record) for sequence, record in enumerate(records))


def to_record(entry: Entry) -> Record | None:
    """None for a topic that a later release added, and for a message that breaks its schema."""
    if entry.topic not in KINDS:
        return None
    try:
        try:
            return _decoders[entry.topic](entry.data)
        except msgspec.ValidationError:
            return _decode_with_nans(KINDS[entry.topic], entry.data)
    except msgspec.DecodeError, ValueError, RecursionError:
        return None


def _decode_with_nans(kind: type[Record], data: bytes) -> Record:
    """JSON has no NaN, so one is written as null. Put it back where a number must stand."""
    values = msgspec.json.decode(data, type=dict[str, Any])
    for field in msgspec.structs.fields(kind):
        if field.name in values:
            try:
                msgspec.convert(values[field.name], field.type)
            except msgspec.ValidationError:
                values[field.name] = _nan_for_null(values[field.name])
    return msgspec.convert(values, kind)


def _nan_for_null(value: object) -> object:
    if isinstance(value, list):
        return [_nan_for_null(item) for item in value]
    if isinstance(value, dict):
        return {key: _nan_for_null(item) for key, item in value.items()}
    return math.nan if value is None else value


class GapFinder:
    """Follows each session's numbers, and finds the holes in them."""

    def __init__(self) -> None:
        self._last: dict[str, tuple[int, float]] = {}

    def before(self, entry: Entry) -> Entry | None:
        """The `Gap` that stands for what is missing just before `entry`, if anything is."""
        sequence, time_s = self._last.get(entry.session, (-1, entry.time_s))
        self._last[entry.session] = entry.sequence, entry.time_s
        missing = entry.sequence - sequence - 1
        if missing <= 0:
            return None
        gap = Gap(time_s=time_s, until_s=entry.time_s, records=missing)
        return to_entry(entry.session, sequence + 1, gap)
