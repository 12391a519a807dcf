"""The two ways a command ends badly, each with one message that names the cause."""

import difflib
import os
from collections.abc import Iterable

# The command line sets this to "flags". It is in the environment so that child processes word
# their messages as their caller would.
SPELLING = "UAVMEC_SPELLING"

_FLAGS = {"from_": "from", "overrides": "set", "policies": "policy"}


class InputError(ValueError):
    """What the user gave cannot be used. Exit status 2."""


class RunError(RuntimeError):
    """The input was good and the run failed. Exit status 1."""


def option(name: str, value: object = None) -> str:
    """An option as the user gives it: `--force` to a command, `force=True` to a function."""
    if os.environ.get(SPELLING) != "flags":
        return name if value is None else f"{name}={value!r}"
    flag = "--" + "no-" * (value is False) + _FLAGS.get(name, name).replace("_", "-")
    return flag if value is None or isinstance(value, bool) else f"{flag} {value}"


def command(name: str) -> str:
    """A command as the user calls it: `uavmec train`, or the function `uavmec.train`."""
    return f"`uavmec {name}`" if os.environ.get(SPELLING) == "flags" else f"uavmec.{name}()"


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name outside `known`, suggesting the nearest one."""
    choices = sorted(known)
    nearest = difflib.get_close_matches(name.lower(), choices, n=1)
    hint = f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(choices)}"
    return InputError(f"unknown {kind} {name!r}; {hint}")
