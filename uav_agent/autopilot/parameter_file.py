"""A board's parameters as a file, in the format that QGroundControl saves and loads."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from ftfy import guess_bytes

from uav_agent.errors import InputError
from uav_agent.system.files import replacing

MAX_FILE_BYTES = 1_000_000
_INT32, _REAL32 = 6, 9  # MAV_PARAM_TYPE; PX4 has no others
_AUTOPILOT = 1
_ROW = re.compile(r"\d+\s+(\d+)\s+(\w{1,16})\s+(\S+)\s+(\d+)")
_BOARD = re.compile(r"#\s*Board:\s*(\w+)", re.IGNORECASE)


class SavedParameters(NamedTuple):
    values: Mapping[str, int | float]
    board: str | None  # its processor's serial number; QGroundControl saves none


def write_parameters(path: Path, saved: SavedParameters) -> None:
    lines = [
        "# PX4 parameters, saved by uavmec",
        f"# Board: {saved.board}",
        "#",
        "# Vehicle-Id\tComponent-Id\tName\tValue\tType",
    ]
    system_id = saved.values.get("MAV_SYS_ID", 1)
    for name, value in sorted(saved.values.items()):
        kind = _INT32 if isinstance(value, int) else _REAL32
        lines.append(f"{system_id}\t{_AUTOPILOT}\t{name}\t{spelled(value)}\t{kind}")
    with replacing(path) as draft:
        draft.write_text("\n".join([*lines, ""]), "utf-8")


def spelled(value: float) -> str:
    """In the fewest digits that give the board's value back."""
    return str(value if isinstance(value, int) else np.float32(value))


def read_parameters(path: Path) -> SavedParameters:
    """The autopilot's own; a gimbal's or a camera's are left out."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is too large for parameters (over {MAX_FILE_BYTES:,} bytes)")
    try:
        text = guess_bytes(path.read_bytes())[0].removeprefix("\ufeff")
    except UnicodeError:
        raise InputError(f"{path} is not text; save it in UTF-8") from None
    values: dict[str, int | float] = {}
    for number, line in enumerate(text.splitlines(), 1):
        if not (row := line.partition("#")[0].strip()):
            continue
        try:
            component, name, value = _row(row)
        except ValueError as error:
            raise InputError(f"{path}, line {number}: {error}") from None
        if component == _AUTOPILOT and spelled(values.setdefault(name, value)) != spelled(value):
            raise InputError(f"{path}, line {number}: {name} has a second value")
    if not values:
        raise InputError(f"{path} holds no parameters of an autopilot")
    board = _BOARD.search(text)
    return SavedParameters(values, board[1].lower() if board else None)


def _row(row: str) -> tuple[int, str, int | float]:
    if not (cells := _ROW.fullmatch(row)):
        raise ValueError(
            "it must give the vehicle, component, name, value and type, between tabs or spaces, "
            f"as QGroundControl saves them, not {row!r:.60}"
        )
    component, name, kind = int(cells[1]), cells[2].upper(), int(cells[4])
    try:
        value = float(cells[3])
    except ValueError:
        raise ValueError(f"{name} must be a number like 1.5, not {cells[3]!r:.60}") from None
    if kind == _REAL32:
        return component, name, value
    if component == _AUTOPILOT and kind != _INT32:
        raise ValueError(f"{name} has type {kind}, but PX4 has only {_INT32} and {_REAL32}")
    if not (value.is_integer() and -(2**31) <= value < 2**31):
        raise ValueError(f"{name} must be a whole number of 32 bits, not {cells[3]!r:.60}")
    return component, name, int(value)
