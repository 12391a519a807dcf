"""`uavmec place`: the best hover point and matching for a user's own site."""

from pathlib import Path
from typing import Annotated

from typer import Argument

import uavmec
from uavmec.cli.options import Json, Overrides, ScenarioName
from uavmec.cli.table_options import ColumnChoices
from uavmec.cli.terminal import show


def place(
    scenario: ScenarioName,
    site_file: Annotated[
        Path,
        Argument(
            metavar="SITE.csv",
            help="Columns: name, kind (user or server), x_m, y_m, task_mbit, capacity_mbit_s.",
        ),
    ],
    columns: ColumnChoices = None,
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """Find where a relay should hover over your site, and which server each user should use."""
    show(uavmec.place(scenario, site_file, columns=columns, overrides=overrides), as_json)
