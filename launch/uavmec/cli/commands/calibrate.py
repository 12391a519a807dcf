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
        list[Path], Argument(metavar="FLIGHT...", help="PX4 ULogs, uavmec logs or CSV tables.")
    ],
    out: Annotated[
        Path,
        Option(
            metavar="AIRFRAME.toml", help="A file for scenarios to extend. Its plot goes beside."
        ),
    ],
    check: Annotated[
        Path | None, Option(metavar="FLIGHT", help="Another flight, to judge the fit on.")
    ] = None,
    scenario: Annotated[
        str, Option(help="The scenario whose parts are fitted, and whose slot they run at.")
    ] = "field",
    columns: ColumnChoices = None,
    overrides: Overrides = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Fit the airframe, and where a flight shows them the power curve and the channel."""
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
