from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import uavmec
from uavmec.cli.options import Force, Json
from uavmec.cli.terminal import show


def report(
    logs: Annotated[list[Path], Argument(metavar="LOG...", help="One or more flight logs.")],
    out: Annotated[
        Path | None,
        Option(metavar="F.html", help="The page to write.", show_default="beside the first log"),
    ] = None,
    csv: Annotated[
        Path | None, Option(metavar="DIR", help="Also write the figures and series as CSV.")
    ] = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Make one self-contained page of a flight, or of several side by side."""
    show(uavmec.report(logs, out=out, csv=csv, force=force), as_json)
