"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

ScenarioName = Annotated[
    str,
    Argument(metavar="SCENARIO", help="A preset (field, ppo-dc, pbjo, relay) or a TOML file."),
]
Overrides = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Override a key of the scenario. Repeatable."),
]
PolicyName = Annotated[
    str | None,
    Option(
        "--policy",
        metavar="POLICY",
        help="A baseline, a shipped model, an ONNX file or file.py:name.",
        show_default="the scenario's own",
    ),
]
Seed = Annotated[int, Option(min=0, max=2**32 - 1, help="Seed of every random choice.")]
Json = Annotated[bool, Option("--json", help="Print the result as one JSON object.")]
Force = Annotated[bool, Option("--force", help="Overwrite the output if it exists.")]
Keys = Annotated[
    Path | None,
    Option("--keys", help="This party's folder from `uavmec keys`. Needed off loopback."),
]
