"""`uavmec calibrate`: fit the simulator to recorded flights."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import uavmec
from uavmec.cli.options import Force, Json, Overrides
from uavmec.cli.table_options import ColumnChoices
from uavmec.cli.terminal import show


def calibrate(
    flights: Annotated[
        list[Path],
        Argument(
            metavar="FLIGHT...", help="PX4 ULogs, uavmec logs, CSV tables, or folders of them."
        ),
    ],
    out: Annotated[
        Path,
        Option(
            metavar="AIRFRAME.toml", help="A file for scenarios to extend. Its plot goes beside."
        ),
    ],
    check: Annotated[
        list[Path] | None,
        Option(
            metavar="FLIGHT", help="Another flight or a folder, to judge the fit on. May repeat."
        ),
    ] = None,
    scenario: Annotated[
        str, Option(help="The scenario whose parts are fitted, and whose slot they run at.")
    ] = "field",
    columns: ColumnChoices = None,
    overrides: Overrides = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Fit what the flights show, of the airframe, the power curve and the channel."""
    show(
        uavmec.calibrate(
            flights,
            out=out,
            check=check,
            scenario=scenario,
            columns=columns,
            overrides=overrides,
            force=force,
        ),
        as_json,
    )
