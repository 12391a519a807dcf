"""Saves a board's parameters, compares the board with them, and puts them back."""

import re
from typing import NamedTuple

from uav_agent.autopilot.link import Link
from uav_agent.autopilot.parameter_file import SavedParameters, spelled
from uav_agent.errors import InputError, RunError, option

# Counters, and the order to reset everything at the next boot. They are no part of a set-up.
_NO_SETTING = re.compile(r"COM_FLIGHT_UUID|LND_FLIGHT_T_(HI|LO)|SYS_AUTOCONFIG|_HASH_CHECK")
# PX4 keeps adjusting these, so they are put back, but may differ.
_LEARNED = re.compile(r"CAL_(GYRO|BARO)\d_[XYZ]?OFF|EKF2_MAG_DECL")


class Difference(NamedTuple):
    name: str
    saved: int | float
    on_board: int | float | None  # None if its firmware has no such parameter


def read_board(link: Link) -> SavedParameters:
    """Those that are in use, which are all that PX4 lists."""
    values = {k: v for k, v in link.read_all_parameters().items() if not _NO_SETTING.fullmatch(k)}
    return SavedParameters(values, link.board_id())


def compare(link: Link, saved: SavedParameters) -> list[Difference]:
    return [each for each in _differences(link, saved) if not _LEARNED.fullmatch(each.name)]


def restore(link: Link, saved: SavedParameters, any_board: bool) -> list[Difference]:
    """Write each value that differs. Returns those that the board took."""
    if not any_board and saved.board not in (None, link.board_id()):
        raise InputError(
            f"these parameters are those of board {saved.board}, not of {link.board_id()}; "
            f"to copy them, sensor calibration included, use {option('force', True)}"
        )
    taken = []
    for each in _differences(link, saved):
        if link.is_armed():
            raise RunError("the drone is armed; disarm it, and restore again")
        if each.on_board is not None:
            link.write_parameter(each.name, each.saved)
            if _same(_read(link, each.name, each.saved), each.saved):
                taken.append(each)
    return [each for each in taken if not _LEARNED.fullmatch(each.name)]


def _differences(link: Link, saved: SavedParameters) -> list[Difference]:
    listed = link.read_all_parameters()
    wanted = {k: v for k, v in saved.values.items() if not _NO_SETTING.fullmatch(k)}
    if 2 * len(unlisted := wanted.keys() - listed.keys()) > len(wanted):
        raise InputError(
            f"the board lacks {len(unlisted):,} of these {len(wanted):,} parameters, such as "
            f"{min(unlisted)}; they must be from the same kind of firmware"
        )
    # A driver that is switched off does not list its parameters, but they can be asked for.
    found = listed | {name: _read(link, name, wanted[name]) for name in unlisted}
    return [Difference(k, v, found[k]) for k, v in sorted(wanted.items()) if not _same(found[k], v)]


def _read(link: Link, name: str, like: float) -> int | float | None:
    value = link.read_parameter(name, type(like))
    return int(value) if value is not None and isinstance(like, int) else value


def _same(on_board: float | None, saved: float) -> bool:
    return on_board is not None and spelled(on_board) == spelled(saved)
