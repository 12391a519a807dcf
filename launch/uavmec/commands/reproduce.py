"""`uavmec reproduce`: run a paper's experiments, and set its claims beside the results."""

import importlib
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from uavmec.experiment_options import Address, Device, Workers, open_runner
from uavmec.options import Force, Json
from uavmec.terminal import finish, table


def reproduce(
    paper: Annotated[Literal["ppo-dc", "pbjo"], Argument(help="Whose experiments to run.")],
    out: Annotated[Path, Option(help="Folder for the results. Give it again to resume.")],
    budget: Annotated[
        Literal["smoke", "default", "full"],
        Option(help="default: under 20 minutes on 2 cores. full: to convergence. smoke: a check."),
    ] = "default",
    workers: Workers = None,
    address: Address = None,
    device: Device = "cpu",
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Run every experiment of a paper, and set each of its claims beside the result."""
    from sim_bridge.experiments.claims import publish

    runner = open_runner(
        out, f"reproduce {paper} --budget {budget}", workers, address, device, force
    )
    experiments = importlib.import_module(f"sim_bridge.experiments.{paper.replace('-', '_')}")
    findings = experiments.reproduce(runner, budget)
    page = publish(findings, out)
    finish(
        {"page": page, "figures": [f.name for f in findings.figures], "claims": findings.claims},
        table(
            ["figure", "verdict", "the paper claims"],
            ([claim.figure, claim.verdict, claim.paper] for claim in findings.claims),
        ),
        f"Figures and measurements: {page}",
        as_json=as_json,
    )
