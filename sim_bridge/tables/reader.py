"""Reads a table as people and spreadsheets save it."""

import csv
import io
import itertools
import math
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
from ftfy import guess_bytes
from numpy.typing import NDArray

from sim_bridge.tables import cells
from uav_agent.errors import InputError

MAX_BYTES = 64_000_000
_HEADER_WITHIN_LINES = 50
_NO_VALUE = {"", "-", "–", "—", "na", "n/a", "#n/a", "nan", "null", "none"}
_UNITS = {"m", "s", "mbit", "deg", "w", "v", "a"}

# Each column's name, with the other headings under which it may appear.
Columns = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Table:
    """The columns that were asked for and found, as text. Every row is as long as the rest."""

    source: str
    lines: list[int]  # of each row, in the file
    columns: dict[str, list[str]]
    separator: str = ","

    def __contains__(self, column: str) -> bool:
        return column in self.columns

    def error(self, row: int, cause: str) -> InputError:
        return InputError(f"{self.source}, line {self.lines[row]}: {cause}")

    def texts(self, column: str) -> list[str]:
        return [unicodedata.normalize("NFC", cell) for cell in self.columns[column]]

    def numbers(self, column: str, *, blanks: bool = False) -> NDArray[np.float64]:
        """Finite numbers; with `blanks`, NaN where a cell has no value."""
        try:
            values = np.array(self.columns[column], dtype=np.float64)
        except ValueError:
            return self._spelled_numbers(column, blanks)
        if self.separator != "," and any(map(cells.might_be_thousands, self.columns[column])):
            return self._spelled_numbers(column, blanks)
        return values if np.isfinite(values).all() else self._spelled_numbers(column, blanks)

    def seconds(self, column: str) -> NDArray[np.float64]:
        """Seconds since the first row, from numbers, dates or times of day."""
        if ":" not in self.columns[column][0]:
            values = cells.seconds_of_numbers(self.numbers(column))
            return values - float(values[0])
        try:
            return cells.seconds_of_dates(self.columns[column])
        except cells.CellError as error:
            raise self._cell_error(error.row, column, error) from None

    def _spelled_numbers(self, column: str, blanks: bool) -> NDArray[np.float64]:
        marks = cells.decimal_marks(itertools.chain(*self.columns.values()))
        if not marks and self.separator != ";" and "," not in "".join(self.columns[column]):
            marks = {"."}
        values, unit = np.full(len(self.lines), np.nan), _unit(column)
        for row, cell in enumerate(self.columns[column]):
            if blanks and cell.lower() in _NO_VALUE:
                continue
            try:
                values[row] = cells.number(cell, unit, marks)
            except ValueError as error:
                raise self._cell_error(row, column, error) from None
            if not math.isfinite(values[row]):
                raise self._cell_error(row, column, "is too large")
        return values

    def _cell_error(self, row: int, column: str, cause: object) -> InputError:
        cell = self.columns[column][row]
        return self.error(row, f"{column} {cell[:40]!r} {cause}" if cell else f"{column} is empty")


def read_table(
    path: Path, required: Columns, optional: Columns | None = None, *, data: bytes | None = None
) -> Table:
    """Read the CSV file `path`, or `data` under that name. It has at least one row.

    Headings match whatever their case, spaces and punctuation. Other columns are ignored.
    """
    if data is None:
        with path.open("rb") as file:
            data = read_limited(file, path)
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError(f"{path} is a workbook or an archive; save the table as CSV")
    try:
        text = guess_bytes(data)[0].removeprefix("\ufeff")
    except UnicodeError:
        raise InputError(f"{path} is not text; save it in UTF-8") from None
    header_line, separator, width, places = _find_header(text, path, required, optional or {})
    lines = itertools.islice(io.StringIO(text, newline=None), header_line, None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=False)
    table = Table(str(path), [], {name: [] for name in places}, separator)
    try:
        for row in reader:
            line = header_line + reader.line_num
            if "".join(row[width:]).strip():
                raise InputError(
                    f"{path}, line {line}: {len(row)} cells under {width} headings; "
                    f"put quotes around a value that holds {separator!r}"
                )
            kept = [row[place].strip() if place < len(row) else "" for place in places.values()]
            if not any(kept) or _is_remark(row) or (not table.lines and _are_units(places, kept)):
                continue
            table.lines.append(line)
            for column, cell in zip(table.columns.values(), kept, strict=True):
                column.append(cell)
    except csv.Error as error:
        raise InputError(f"{path}, line {header_line + reader.line_num}: {error}") from None
    if not table.lines:
        raise InputError(f"{path} has no rows under its header")
    return table


def read_limited(file: IO[bytes], path: Path) -> bytes:
    data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB for one table")
    return data


def _find_header(
    text: str, path: Path, required: Columns, optional: Columns
) -> tuple[int, str, int, dict[str, int]]:
    """The line that names most columns: its number, separator, width and each column's place."""
    spellings = {
        name: [cells.keyword(heading) for heading in (name, *others)]
        for name, others in {**required, **optional}.items()
    }
    best: tuple[int, str, list[str], dict[str, str]] = (1, ",", [], {})
    top = itertools.islice(io.StringIO(text[:100_000], newline=None), _HEADER_WITHIN_LINES)
    for number, line in enumerate(top, 1):
        if len(best[3]) >= max(2, len(required)) and number > best[0] + 3:
            break  # these are the rows
        for separator in filter(line.__contains__, ",;\t|"):
            row = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            headings = [cells.keyword(cell) for cell in row]
            found = {
                name: heading
                for name, forms in spellings.items()
                for heading in reversed(forms)  # the first spelling wins
                if heading in headings
            }
            if len(found) > len(best[3]):
                best = number, separator, headings, found
    number, separator, headings, found = best
    if not found:
        raise InputError(f"{path} has no header line with the columns {', '.join(required)}")
    if missing := [name for name in required if name not in found]:
        raise InputError(f"{path}, line {number}: the header lacks {', '.join(missing)}")
    if twice := [name for name, heading in found.items() if headings.count(heading) > 1]:
        raise InputError(f"{path}, line {number}: the header has {twice[0]} twice")
    return number, separator, len(headings), {n: headings.index(h) for n, h in found.items()}


def _unit(column: str) -> str:
    """`cmd_east_m_s` gives `ms`."""
    return "".join(word for word in column.split("_")[1:] if word in _UNITS)


def _are_units(columns: Iterable[str], row: Sequence[str]) -> bool:
    return all(cells.keyword(cell) in ("", _unit(c)) for c, cell in zip(columns, row, strict=True))


def _is_remark(row: Sequence[str]) -> bool:
    return row[0].startswith(("#", "```")) and not any(row[1:])
