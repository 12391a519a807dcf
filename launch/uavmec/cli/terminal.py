"""How a command ends: its result on standard output, or its error on standard error."""

import os
import sys
from collections.abc import Mapping
from typing import NoReturn

from uavmec.console import messages, plain_console, say
from uavmec.library.result import Block, Result, print_blocks, to_json
from uavmec.processes.supervisor import SUPERVISED


def fail(message: str, status: int) -> NoReturn:
    finish({"error": message}, as_json="--json" in sys.argv)
    if SUPERVISED not in os.environ:
        say(f"error: {message}")
    sys.exit(status)


def finish(figures: Mapping[str, object], *shown: Block, as_json: bool) -> None:
    """Print `shown` for people, and with `--json`, the figures as one object."""
    supervised = SUPERVISED in os.environ
    if not supervised:
        print_blocks(messages if as_json else plain_console(), shown)
    if as_json or supervised:
        print(to_json(figures).decode(), flush=True)


def show(result: Result, as_json: bool) -> NoReturn:
    """Print a library function's result, and exit with its status."""
    finish(result.to_dict(), *result.blocks(), as_json=as_json)
    sys.exit(0 if result.succeeded else 1)
