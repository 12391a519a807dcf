"""The options that `sweep` and `reproduce` share."""

from typing import Annotated

from typer import Option

Workers = Annotated[
    int | None,
    Option(
        help="Processes on this machine; 0 runs the jobs in this one.",
        show_default="one for each core",
    ),
]
Address = Annotated[
    str | None, Option(help="Run on this Ray cluster (HOST:PORT, or auto for this machine's).")
]
Device = Annotated[str, Option(help="Where networks train: cpu, or cuda.")]
