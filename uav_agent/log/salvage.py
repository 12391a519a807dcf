"""Reading an MCAP file so that damage costs only the chunk that it is in."""

import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import IO

import msgspec
from mcap import records as mcap
from mcap.stream_reader import StreamReader, breakup_chunk
from mcap.writer import MCAP0_MAGIC

from uav_agent.log.entries import Entry

SPARE_NAME, SPARE_TYPE = "uavmec-spare", "application/zlib"

_MAX_RECORD_BYTES = 64_000_000
_BLOCK_BYTES, _OVERLAP_BYTES = 8192, 128
# Each from its opcode: a chunk up to the magic of its zstd frame, and an attachment up to its name.
_CHUNK = re.compile(rb"\x06.{36}\x04\0\0\0zstd.{8}\x28\xb5\x2f\xfd", re.DOTALL)
_SPARE = re.compile(rb"\x09.{28}" + SPARE_NAME.encode(), re.DOTALL)


class Spare(msgspec.Struct):
    """A copy of what a log says only once, and without which the rest cannot be read."""

    channels: dict[int, tuple[str, str]] = {}  # each one's session and topic
    headers: dict[str, Entry] = {}  # by session

    def packed(self) -> bytes:
        return zlib.compress(msgspec.json.encode(self))  # which adds a checksum


def is_mcap(file: IO[bytes]) -> bool:
    """The magic is at both ends of a finished file."""
    size = len(MCAP0_MAGIC)
    first = file.read(size)
    file.seek(max(0, file.seek(0, 2) - size))
    return MCAP0_MAGIC in (first, file.read(size))


def sound_records(file: IO[bytes]) -> Iterator[mcap.McapRecord]:
    """The contents of each chunk that passes its checksum.

    Chunks are found by their first bytes, since the lengths that lead from one to the next have no
    checksum. A file that another tool has stored in another way is read up to its first fault.
    """
    found = False
    for chunk in _records_at(_CHUNK, file):
        found = True
        if isinstance(chunk, mcap.Chunk) and chunk.uncompressed_size <= _MAX_RECORD_BYTES:
            with suppress(Exception):
                yield from breakup_chunk(chunk, validate_crc=True)
    if not found:
        with suppress(Exception):
            yield from _records_from(len(MCAP0_MAGIC), file, emit_chunks=False)


def last_spare(file: IO[bytes]) -> Spare:
    spare = Spare()
    for attachment in _records_at(_SPARE, file):
        with suppress(zlib.error, msgspec.DecodeError):
            if isinstance(attachment, mcap.Attachment):
                data = zlib.decompressobj().decompress(attachment.data, _MAX_RECORD_BYTES)
                spare = msgspec.json.decode(data, type=Spare)
    return spare


def _records_at(start: re.Pattern[bytes], file: IO[bytes]) -> Iterator[mcap.McapRecord]:
    offset = 0
    while True:
        file.seek(offset)
        block = file.read(_BLOCK_BYTES)
        if match := start.search(block):
            offset += match.start()
            # Damaged bytes make the library raise anything from struct.error to MemoryError.
            with suppress(Exception):
                yield next(_records_from(offset, file, emit_chunks=True))
            offset += 1
        elif len(block) == _BLOCK_BYTES:
            offset += _BLOCK_BYTES - _OVERLAP_BYTES
        else:
            return


def _records_from(offset: int, file: IO[bytes], emit_chunks: bool) -> Iterator[mcap.McapRecord]:
    file.seek(offset)
    return StreamReader(
        file,
        skip_magic=True,
        emit_chunks=emit_chunks,
        validate_crcs=True,
        record_size_limit=_MAX_RECORD_BYTES,
    ).records
