from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import uavmec
from uavmec.cli.options import Json
from uavmec.cli.terminal import show


def replay(
    log: Annotated[Path, Argument(metavar="LOG", help="A flight's log.")],
    policy: Annotated[
        str | None,
        Option(help="A baseline, a model or file.py:name.", show_default="the one that flew"),
    ] = None,
    scenario: Annotated[
        str | None, Option(help="The scenario's file, if it has parts of your own.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Run a policy over a log's observations, and show where its decisions differ."""
    show(uavmec.replay(log, policy=policy, scenario=scenario), as_json)
