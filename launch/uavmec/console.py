"""What the user is told while something runs, on standard error."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from rich.console import Console

_LINE_EVERY_S = 5.0


def plain_console(**options: Any) -> Console:
    """Users' text stays text: no markup, and no colour guessed from its look."""
    return Console(markup=False, highlight=False, emoji=False, force_jupyter=False, **options)


messages = plain_console(stderr=True, soft_wrap=True)


def say(text: str) -> None:
    with suppress(OSError):  # a full disk under standard error must not end a flight
        messages.print(text)


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float, str], None]]:
    """Gives `show(share_done, detail)`. Off a terminal, it is a line every few seconds."""
    from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

    words = TextColumn("{task.percentage:3.0f}% {task.fields[detail]}", markup=False)
    columns = TextColumn(title, markup=False), BarColumn(), TimeRemainingColumn(), words
    bar = Progress(*columns, console=messages, transient=True, refresh_per_second=4)
    task = bar.add_task(title, total=1, detail="")
    said_s = time.monotonic()

    def show(share: float, detail: str) -> None:
        nonlocal said_s
        bar.update(task, completed=share, detail=detail)
        if not messages.is_terminal and time.monotonic() - said_s >= _LINE_EVERY_S:
            said_s = time.monotonic()
            say(f"{title}: {min(share, 1):.0%} {detail}")

    if messages.is_terminal:
        with bar:
            yield show
    else:
        yield show
