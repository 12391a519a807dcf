"""How a command ends: its result on standard output, or its error on standard error."""

import os
import sys
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import NoReturn, TextIO

from uav_agent.system.files import naming
from uavmec.console import messages, plain_console, say
from uavmec.library.result import Block, Result, print_blocks, to_json
from uavmec.processes.supervisor import SUPERVISED


def fail(message: str, status: int) -> NoReturn:
    """A full disk may be the cause, and then either stream may fail too."""
    told = False
    with suppress(OSError):
        finish({"error": message}, as_json="--json" in sys.argv)
        told = SUPERVISED in os.environ
    if not told:
        with suppress(OSError):
            say(f"error: {message}")
    for stream in (sys.stdout, sys.stderr):
        _flush_or_drop(stream)
    sys.exit(status)


def _flush_or_drop(stream: TextIO) -> None:
    """Python would try again as it exits, and then print an exception and change the status."""
    try:
        stream.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def finish(figures: Mapping[str, object], *shown: Block, as_json: bool) -> None:
    """Print `shown` for people, and with `--json`, the figures as one object."""
    supervised = SUPERVISED in os.environ
    with naming(Path("standard output")):
        if not supervised:
            with suppress(OSError) if as_json else nullcontext():  # then it is only a courtesy
                print_blocks(messages if as_json else plain_console(), shown)
        if as_json or supervised:
            print(to_json(figures).decode(), flush=True)


def show(result: Result, as_json: bool) -> NoReturn:
    """Print a library function's result, and exit with its status."""
    finish(result.to_dict(), *result.blocks(), as_json=as_json)
    sys.exit(0 if result.succeeded else 1)
