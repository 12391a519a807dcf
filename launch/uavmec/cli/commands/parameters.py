from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import uavmec
from uavmec.cli.flight_options import SystemId
from uavmec.cli.options import Json
from uavmec.cli.terminal import show
from uavmec.library.backups import Task


def parameters(
    task: Annotated[Task, Argument(help="What to do.")],
    url: Annotated[str, Argument(metavar="URL", help="The autopilot's link.")],
    file: Annotated[Path, Argument(metavar="FILE", help="A .params file, as in QGroundControl.")],
    system_id: SystemId = None,
    force: Annotated[
        bool, Option("--force", help="Overwrite the file, or restore another board's parameters.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Save a flight controller's parameters before bench work; restore and verify them after."""
    show(uavmec.parameters(task, url, file, system_id=system_id, force=force), as_json)
