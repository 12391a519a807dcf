from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import uavmec
from uavmec.cli.options import Force, Json
from uavmec.cli.terminal import show


def export(
    run: Annotated[Path, Argument(metavar="DIR", help="A run's folder, from `uavmec train`.")],
    out: Annotated[Path, Option(metavar="MODEL.onnx", help="The model to write.")],
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Turn a training run into one ONNX file, checked against torch."""
    show(uavmec.export(run, out, force=force), as_json)
