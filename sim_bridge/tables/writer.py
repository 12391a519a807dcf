"""Writes CSV for spreadsheets."""

import csv
import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path

from uav_agent.system.files import replacing


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Write a table that a spreadsheet opens with its accents intact and no text as a formula."""
    with replacing(path) as draft, draft.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows(map(_inert, row) for row in itertools.chain([header], rows))


def _inert(cell: object) -> object:
    runs = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if runs else cell
