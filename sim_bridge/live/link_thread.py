"""A thread that carries MAVLink traffic while it is entered."""

import contextlib
import threading
from abc import ABC, abstractmethod
from typing import Self

STALL_S = 0.4  # after such a stall, one old setpoint would take the drone back out of its failsafe


class LinkThread(ABC):
    def __init__(self, name: str, links: contextlib.ExitStack) -> None:
        self._links, self._stop = links, threading.Event()
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()
        self._links.close()

    @abstractmethod
    def _run(self) -> None:
        """Until `_stop` is set."""
