"""`uavmec reproduce`: run a paper's experiments, and set its claims beside the results."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import uavmec
from uavmec.cli.experiment_options import Address, Device, Workers
from uavmec.cli.options import Force, Json
from uavmec.cli.terminal import show
from uavmec.library.experiments import BudgetName, Paper


def reproduce(
    paper: Annotated[Paper, Argument(help="Whose experiments to run.")],
    out: Annotated[Path, Option(help="Folder for the results. Give it again to resume.")],
    budget: Annotated[
        BudgetName,
        Option(help="default: under 20 minutes on 2 cores. full: to convergence. smoke: a check."),
    ] = "default",
    workers: Workers = None,
    address: Address = None,
    device: Device = "cpu",
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Run every experiment of a paper, and set each of its claims beside the result."""
    show(
        uavmec.reproduce(
            paper, out, budget=budget, workers=workers, address=address, device=device, force=force
        ),
        as_json,
    )
