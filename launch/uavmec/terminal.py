"""What commands say: results on standard output, all else on standard error."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import NoReturn

import msgspec
from rich.console import Console
from rich.table import Table

# Users' text stays text: no markup, and no colour guessed from its look.
messages = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
_results = Console(markup=False, highlight=False, emoji=False)


def say(text: str) -> None:
    """Tell the user what is going on."""
    messages.print(text)


def fail(message: str, status: int) -> NoReturn:
    if "--json" in sys.argv:
        finish({"error": message}, as_json=True)
    say(f"error: {message}")
    sys.exit(status)


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], title: str = "") -> Table:
    made = Table(title=title or None, title_justify="left", box=None, pad_edge=False)
    for heading in headings:
        made.add_column(heading, overflow="fold")
    for row in rows:
        made.add_row(*row)
    return made


def finish(result: Mapping[str, object], *shown: Table | str, as_json: bool) -> None:
    """Print a command's result: `shown` for people, and with `--json`, one object."""
    console = messages if as_json else _results
    if not console.is_terminal:
        console.width = 200  # a file or a pipe has no edge to fold a figure at
    for item in shown:
        console.print(item, soft_wrap=isinstance(item, str))
    if as_json:
        print(msgspec.json.encode(result, enc_hook=str).decode(), flush=True)
