"""The `uavmec` command: finds the subcommand, and turns errors into messages and statuses."""

import errno
import importlib
import io
import os
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from uav_agent.errors import SPELLING, InputError, RunError
from uavmec.cli.terminal import fail

COMMANDS = {
    "Simulate and learn": ["show", "train", "export", "evaluate", "place", "sweep", "reproduce"],
    "Fly": ["fly", "preflight", "order"],
    "After a flight": ["report", "replay", "calibrate"],
    "One process at a time": ["agent", "station", "fleet", "autopilot", "hil"],
    "Real devices and aircraft": ["device", "server", "keys", "deploy", "doctor", "parameters"],
}
_TRAINING_MODULES = {"torch", "onnx", "onnxscript", "tensorboard"}
_DISK_FAULTS = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO}  # the input was not at fault


def _print_version(asked: bool) -> None:
    if asked:
        print(f"uavmec {version('uav-mec')}")
        raise typer.Exit


def _root(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Take a learned edge-computing policy from simulation to a flying drone.

    Start with: uavmec fly field --speed 5
    """


def build(wanted: str | None = None) -> typer.Typer:
    """The application, with only the command `wanted` if that names one."""
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, no_args_is_help=True)
    app.callback()(_root)
    panels = {name: panel for panel, names in COMMANDS.items() for name in names}
    for name in [wanted] if wanted in panels else panels:
        module = importlib.import_module(f"uavmec.cli.commands.{name}")
        app.command(name, rich_help_panel=panels[name])(getattr(module, name))
    return app


def main() -> None:
    os.environ.setdefault(SPELLING, "flags")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name may not fit the locale
    try:
        build(sys.argv[1] if len(sys.argv) > 1 else None)(prog_name="uavmec")
    except InputError as error:
        fail(str(error), 2)
    except RunError as error:
        fail(str(error), 1)
    except OSError as error:
        if error.filename is None:
            fail(str(error), 1)
        fail(f"{error.filename}: {error.strerror}", 1 if error.errno in _DISK_FAULTS else 2)
    except ModuleNotFoundError as error:
        extra = "[train]" if str(error.name).partition(".")[0] in _TRAINING_MODULES else ""
        fail(f"this needs {error.name}; in the checkout, run: pip install '.{extra}'", 2)
