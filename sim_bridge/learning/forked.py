"""An object that lives on in a forked process, so that its methods run on another core."""

import io
import os
import signal
from multiprocessing.connection import Connection, Pipe
from typing import Any

import torch

from uav_agent.errors import InputError, RunError, option


class Forked:
    """Arguments and results are tensors, numbers and text, in lists, tuples and dictionaries."""

    def __init__(self, served: object) -> None:
        self._pipe, theirs = Pipe()
        if (pid := os.fork()) == 0:
            try:
                _serve(served, theirs)
            finally:
                os._exit(0)
        self._pid = pid
        theirs.close()

    def begin(self, method: str, *arguments: Any) -> None:
        _send(self._pipe, (method, arguments))

    def result(self) -> Any:
        try:
            failure, result = _receive(self._pipe)
        except EOFError, ConnectionError:
            raise RunError(
                f"a worker died, perhaps for lack of memory; try {option('workers', 1)}"
            ) from None
        if failure:
            raise (
                InputError(result) if failure == "InputError" else RunError(f"{failure}: {result}")
            )
        return result

    def close(self) -> None:
        os.kill(self._pid, signal.SIGKILL)
        os.waitpid(self._pid, 0)
        self._pipe.close()


def _serve(served: object, pipe: Connection) -> None:
    """Until the parent has gone."""
    os.setsid()  # Ctrl-C, or a closed terminal, is the parent's to answer
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a job scheduler sends it to every process
    os.closerange(3, pipe.fileno())  # the parent's end of this pipe, and its lock on the run
    os.closerange(pipe.fileno() + 1, 4096)
    while True:
        method, arguments = _receive(pipe)
        try:
            answer = "", getattr(served, method)(*arguments)
        except Exception as error:  # a user's own part may raise anything
            answer = type(error).__name__, str(error)
        _send(pipe, answer)


def _send(pipe: Connection, value: object) -> None:
    torch.save(value, data := io.BytesIO())
    pipe.send_bytes(data.getbuffer())


def _receive(pipe: Connection) -> Any:
    return torch.load(io.BytesIO(pipe.recv_bytes()), weights_only=True)
