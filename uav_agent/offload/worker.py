"""A worker's process: runs one function on each payload that comes down a socket."""

import os
import signal
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

import msgspec

from uav_agent.errors import InputError
from uav_agent.offload.messages import MAX_CAUSE_CHARACTERS, MAX_RESULT_BYTES
from uav_agent.system.plugins import load_plugin


def _as_bytes(value: object) -> bytes:
    if isinstance(value, str):
        value = value.encode()
    data = bytes(value) if isinstance(value, bytes | bytearray | memoryview) else _as_json(value)
    if len(data) > MAX_RESULT_BYTES:
        raise ValueError(
            f"a result of {len(data):,} bytes is over the {MAX_RESULT_BYTES:,} allowed"
        )
    return data


def _as_json(value: object) -> bytes:
    def plain(array: object) -> object:
        if not hasattr(array, "tolist"):
            raise TypeError(
                f"a worker gives bytes, text or JSON values, not {type(array).__name__}"
            )
        return array.tolist()

    return msgspec.json.encode(value, enc_hook=plain)


def _answer(channel: Connection, answer: bytes | str) -> None:
    """A result, or the text of a failure's cause."""
    channel.send_bytes(msgspec.msgpack.encode(answer))


def _fail(channel: Connection, cause: str) -> None:
    _answer(channel, cause[:MAX_CAUSE_CHARACTERS].encode(errors="replace").decode())


def _work(channel: Connection, function: Callable[[bytes], object], timeout_s: float) -> None:
    _answer(channel, b"")  # ready
    traced = False
    while True:
        payload = channel.recv_bytes()
        # The server ends a task that overruns. This ends it if the server has died meanwhile.
        signal.setitimer(signal.ITIMER_REAL, timeout_s + 5)
        try:
            _answer(channel, _as_bytes(function(payload)))
        except Exception as error:
            _fail(channel, f"{type(error).__name__}: {error}")
            if not traced:  # once, so that bad payloads cannot fill the operator's log
                traceback.print_exc()
                traced = True
        signal.setitimer(signal.ITIMER_REAL, 0)


def main() -> None:
    spec, descriptor, timeout_s = sys.argv[1:]
    os.nice(5)  # the agent's tick comes first
    with suppress(OSError):  # and if memory runs out, Linux is to kill this and not the agent
        Path("/proc/self/oom_score_adj").write_text("1000")
    channel = Connection(int(descriptor))
    os.set_inheritable(channel.fileno(), False)
    try:
        function = load_plugin(spec)
        if not callable(function):
            raise InputError(f"{spec} is not a function")
        _work(channel, function, float(timeout_s))
    except InputError as error:
        _fail(channel, str(error))
    except EOFError, ConnectionError:
        pass  # the server has gone
