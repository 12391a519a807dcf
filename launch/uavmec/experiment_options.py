"""What `sweep` and `reproduce` share: their options, and the folder in which they resume."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from uav_agent.errors import InputError
from uavmec.terminal import say

if TYPE_CHECKING:
    from sim_bridge.experiments.jobs import Runner

Workers = Annotated[
    int | None,
    Option(
        min=0,
        max=1024,
        help="Processes on this machine; 0 runs the jobs in this one.",
        show_default="one for each core",
    ),
]
Address = Annotated[
    str | None, Option(help="Run on this Ray cluster (HOST:PORT, or auto for this machine's).")
]
Device = Annotated[str, Option(help="Where networks train: cpu, or cuda.")]


def open_runner(
    out: Path, purpose: str, workers: int | None, address: str | None, device: str, force: bool
) -> "Runner":
    """A runner in `out`, which must be new, empty, or left by a command of the same `purpose`."""
    from sim_bridge.evaluation import usable_cores
    from sim_bridge.experiments.jobs import Runner

    marker = out / "experiment.txt"
    if out.exists() and any(out.iterdir()) and not force:
        earlier = marker.read_text("utf-8").strip() if marker.exists() else None
        if earlier != purpose:
            held = f"the results of `{earlier}`" if earlier else "other files"
            raise InputError(
                f"{out} holds {held}; choose another folder, or use --force, "
                "which keeps finished jobs and overwrites the figures and tables"
            )
    out.mkdir(parents=True, exist_ok=True)
    marker.write_text(f"{purpose}\n", "utf-8")
    return Runner(out, usable_cores() if workers is None else workers, address, device, say)
