"""Lets a long-running process end in good order."""

import signal
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

Handler = Callable[[int, Any], object]

_STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def on_stop(handler: Handler) -> None:
    """Handle Ctrl-C, SIGTERM and, unless `nohup` started us, a closed terminal."""
    for number in _STOPS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, handler)


@contextmanager
def catching_stops(handler: Handler, ignored: Collection[int] = ()) -> Iterator[None]:
    """`on_stop` for one block, in a process that goes on. Only the main thread gets signals."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    with ExitStack() as restore:
        for number in (*_STOPS, *ignored):
            restore.callback(signal.signal, number, signal.getsignal(number) or signal.SIG_DFL)
        on_stop(handler)
        for number in ignored:
            signal.signal(number, signal.SIG_IGN)
        yield


def stop_on_signals() -> threading.Event:
    stop = threading.Event()
    on_stop(lambda *_: stop.set())
    return stop
