"""Lets a long-running process end in good order."""

import signal
import threading
from collections.abc import Callable
from typing import Any


def on_stop(handler: Callable[[int, Any], object]) -> None:
    """Handle Ctrl-C, SIGTERM and, unless `nohup` started us, a closed terminal."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, handler)


def stop_on_signals() -> threading.Event:
    stop = threading.Event()
    on_stop(lambda *_: stop.set())
    return stop
