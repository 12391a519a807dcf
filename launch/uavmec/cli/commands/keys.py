from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import uavmec
from uavmec.cli.options import Json
from uavmec.cli.terminal import show


def keys(
    folder: Annotated[Path, Argument(help="Gets one folder for each party.")] = Path("keys"),
    device: Annotated[
        list[str] | None, Option(metavar="NAME", help="Add a device. Repeatable.")
    ] = None,
    server: Annotated[
        list[str] | None, Option(metavar="NAME", help="Add a ground server. Repeatable.")
    ] = None,
    revoke: Annotated[
        list[str] | None, Option(metavar="NAME", help="Withdraw a key, and delete it. Repeatable.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Make the keys that endpoints off loopback need. Keys that exist are kept."""
    show(uavmec.keys(folder, device=device, server=server, revoke=revoke), as_json)
