"""Starts `uavmec` processes, and makes sure that none is left behind."""

import contextlib
import os
import random
import signal
import socket
import subprocess
import sys
import tempfile
from collections import deque
from collections.abc import Iterable
from typing import IO, Self

import msgspec

from uav_agent.errors import SPELLING, InputError, RunError
from uav_agent.system.guard import orphan_guard

# With this in its environment, a command leaves its result and its error to us to show.
SUPERVISED = "UAVMEC_SUPERVISED"

_PATIENCE_S = 5
_LAST_WORDS_BYTES = 65_536


# Below the ports that the system hands out by itself, and below PX4's.
_PORTS = range(10_000, 14_000)
_claims: deque[socket.socket] = deque()
_MOST_CLAIMS = 32


def free_ports(kind: socket.SocketKind, count: int) -> list[int]:
    """Ports for other processes to bind a moment later.

    Each is kept from other flights by holding its number in the other protocol, TCP or UDP.
    """
    other = socket.SOCK_DGRAM if kind == socket.SOCK_STREAM else socket.SOCK_STREAM
    ports: list[int] = []
    for port in random.SystemRandom().sample(_PORTS, len(_PORTS)):
        claim = socket.socket(socket.AF_INET, other)
        try:
            with socket.socket(socket.AF_INET, kind) as probe:
                claim.bind(("127.0.0.1", port))
                probe.bind(("127.0.0.1", port))
        except OSError:
            claim.close()
            continue
        _claims.append(claim)
        if len(_claims) > _MOST_CLAIMS:
            _claims.popleft().close()
        ports.append(port)
        if len(ports) == count:
            return ports
    raise RunError(f"no port from {_PORTS[0]} to {_PORTS[-1]} is free")


def options(**values: object) -> list[str]:
    """Command-line options. None and False give nothing, True a flag, and a list repeats."""
    words = []
    for name, value in values.items():
        option = "--" + name.replace("_", "-")
        for item in value if isinstance(value, list) else [value]:
            if item is not None and item is not False:
                words.append(option if item is True else f"{option}={item}")
    return words


class Child(subprocess.Popen[bytes]):
    """A command in a session of its own: Ctrl-C must not end the autopilot under a flying agent.

    Its output goes to a file. A pipe that nobody reads would stop a policy that prints.
    """

    def __init__(self, words: list[str], attended: bool, output: IO[bytes]) -> None:
        self.name, self._output = words[0], output
        super().__init__(
            [sys.executable, "-P", "-m", "uavmec", *words],
            stdin=None if attended else subprocess.DEVNULL,
            stdout=output,
            env={SPELLING: "arguments", **os.environ, SUPERVISED: "1"},
            start_new_session=True,
        )

    def error(self) -> InputError | RunError | None:
        """Once it has ended: the error that it gave as its result, if it did."""
        self._output.seek(max(0, self._output.seek(0, os.SEEK_END) - _LAST_WORDS_BYTES))
        _, start, rest = self._output.read().rpartition(b'{"error":')
        with contextlib.suppress(msgspec.DecodeError):
            message = msgspec.json.decode((start + rest).partition(b"\n")[0], type=dict[str, str])
            return (
                (InputError if self.returncode == 2 else RunError)(message["error"])
                if start
                else None
            )
        return None

    def stop(self) -> None:
        self.send_signal(signal.SIGINT)
        try:
            self.wait(_PATIENCE_S)
        except subprocess.TimeoutExpired:
            self.kill()
            self.wait()


class Supervisor:
    """On leaving it stops the children in the order of their start: SIGINT, then SIGKILL."""

    def __init__(self) -> None:
        self._children: list[Child] = []
        self._resources = contextlib.ExitStack()

    def start(self, words: Iterable[str], *, attended: bool = False) -> Child:
        """An `attended` child can read the terminal."""
        output = self._resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._children.append(child := Child(list(words), attended, output))
        self._resources.enter_context(orphan_guard(child.pid, signal.SIGTERM))
        return child

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._resources:
            for child in self._children:
                child.stop()
