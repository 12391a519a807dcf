"""Reads a table as people and spreadsheets save it."""

import csv
import io
import itertools
import operator
from collections.abc import Sequence
from pathlib import Path
from typing import IO, NamedTuple

from ftfy import guess_bytes

from sim_bridge.tables import headings
from sim_bridge.tables.cells import keyword
from sim_bridge.tables.formats import other_format
from sim_bridge.tables.headings import Choices, Columns, Meaning
from sim_bridge.tables.table import Table
from uav_agent.errors import InputError

MAX_BYTES = 64_000_000
BESIDE = "beside "  # before the name of a column of degrees: the next one, which may hold N or S
_HEADER_WITHIN_LINES = 50
_NO_CHOICES = Choices()


class _Header(NamedTuple):
    line: int
    separator: str
    headings: list[str]
    meanings: dict[str, Meaning]


def read_table(
    path: Path,
    required: Columns,
    optional: Columns | None = None,
    *,
    data: bytes | None = None,
    choices: Choices = _NO_CHOICES,
) -> Table:
    """Read the CSV file `path`, or `data` under that name. It has at least one row.

    Headings match whatever their case, spaces and punctuation. Other columns are ignored.
    """
    if data is None:
        with path.open("rb") as file:
            data = read_limited(file, path)
    if message := other_format(path, data):
        raise InputError(message)
    text = decode(data, path)
    header = _find_header(text, required, optional or {}, choices)
    told = choices.meanings({**required, **(optional or {})})
    places = _places(header, path, required, choices, told)
    lines, rows = _rows(text, path, header, list(places.values()))
    columns = {name: [row[n].strip() for row in rows] for n, name in enumerate(places)}
    table = Table(
        str(path), lines, columns, header.meanings, header.headings, header.separator, choices
    )
    if all("" in texts for texts in columns.values()):
        rows = list(zip(*columns.values(), strict=True))
        table = table.only([number for number, row in enumerate(rows) if any(row)])
    if table.lines and _take_units(table):
        table = table.only(range(1, len(table.lines)))
    if not table.lines:
        raise InputError(f"{path} has no rows under its header")
    return table


def read_limited(file: IO[bytes], path: Path) -> bytes:
    data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        with_name = other_format(path, data) if path.suffix.lower() not in (".gpx", ".kml") else ""
        limit = f"{path} is over the limit of {MAX_BYTES // 10**6} MB for one file"
        raise InputError(with_name or limit)
    return data


def decode(data: bytes, path: Path) -> str:
    try:
        return guess_bytes(data)[0].removeprefix("\ufeff").replace("\0", "")  # loggers' padding
    except UnicodeError:
        raise InputError(f"{path} is not text; save it in UTF-8") from None


def _rows(
    text: str, path: Path, header: _Header, places: list[int]
) -> tuple[list[int], list[tuple[str, ...]]]:
    """The line on which each row under the header starts, and its cells at `places`."""
    numbers, rows, pick = [], [], operator.itemgetter(*places, 0)
    lines = itertools.islice(io.StringIO(text, newline=None), header.line, None)
    separator, width = header.separator, len(header.headings)
    padding = [""] * (width + 1)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=False)
    line, unclosed = header.line + 1, 'a quote (") opens here and swallows the next rows; remove it'
    try:
        for row in reader:
            following = header.line + reader.line_num + 1
            if following > line + 1 and _holds_rows(row, header):
                raise InputError(f"{path}, line {line}: {unclosed}")
            if len(row) > width and "".join(row[width:]).strip():
                raise InputError(
                    f"{path}, line {line}: {len(row)} cells under {width} headings; "
                    f"put quotes around a value that holds {separator!r}"
                )
            if row and not (row[0].startswith(("#", "```")) and not any(row[1:])):  # a remark
                numbers.append(line)
                rows.append(pick(row + padding))
            line = following
    except csv.Error as error:
        cause = unclosed if header.line + reader.line_num > line else error
        raise InputError(f"{path}, line {line}: {cause}") from None
    return numbers, rows


def _holds_rows(row: Sequence[str], header: _Header) -> bool:
    """Whether a cell of several lines has taken in what looks like a row."""
    least = max(1, min(len(header.meanings), len(header.headings)) - 1)
    later = (line for cell in row for line in cell.split("\n")[1:])
    return any(
        line.count(header.separator) >= least and any(map(str.isdigit, line)) for line in later
    )


def _find_header(text: str, required: Columns, optional: Columns, choices: Choices) -> _Header:
    """The line that names most columns."""
    columns = {**required, **optional}
    told = choices.meanings(columns)
    spellings = {c: headings.spellings(c, *more) for c, more in columns.items() if c not in told}
    taken = {meaning.heading for meaning in told.values()}
    best = _Header(1, ",", [], {})
    top = itertools.islice(io.StringIO(text[:100_000], newline=None), _HEADER_WITHIN_LINES)
    for number, line in enumerate(top, 1):
        complete = len(best.meanings) >= max(2, len(required))
        if complete and (number > best.line + 3 or line[:1].isdigit()):
            break  # these are the rows
        for separator in filter(line.__contains__, ",;\t|"):
            row = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            keywords = set(map(keyword, row)) - {""}
            free = {word for word in keywords - taken if not word[0].isdigit()}
            found = {name: meaning for name, meaning in told.items() if meaning.heading in keywords}
            for name, forms in spellings.items():
                if free and (fitting := forms.keys() & free):
                    heading = min(fitting, key=forms.__getitem__)
                    found[name] = Meaning(heading, forms[heading].worth)
            if len(found) > len(best.meanings) or not best.headings:
                best = _Header(number, separator, [cell.strip() for cell in row], found)
    return best


def _places(
    header: _Header, path: Path, required: Columns, choices: Choices, told: dict[str, Meaning]
) -> dict[str, int]:
    """Where each column is in a row."""
    at, keywords = f"{path}, line {header.line}", [keyword(text) for text in header.headings]
    has = ", ".join(filter(None, header.headings))
    for name, meaning in told.items():
        if meaning.heading and name not in header.meanings:
            raise InputError(
                f"{at}: {choices.option} names {meaning.heading!r}, but the header has {has:.200}"
            )
    if missing := [name for name in required if name not in header.meanings]:
        cure = f"If one is under another heading, {choices.cure(missing[0], 'HEADING')}"
        if not header.meanings:
            raise InputError(
                f"{path} is no CSV table, or has no header line with {', '.join(required)}. {cure}"
            )
        raise InputError(f"{at}: the header lacks {', '.join(missing)}; it has {has:.200}. {cure}")
    places = {}
    for name, meaning in header.meanings.items():
        if keywords.count(meaning.heading) > 1:
            raise InputError(f"{at}: the header has {name} twice; rename one")
        places[name] = keywords.index(meaning.heading)
        if name.endswith("_deg"):
            places[BESIDE + name] = places[name] + 1
    return places


def _take_units(table: Table) -> bool:
    """Whether the first row is one of units. If so, they become the columns' own."""
    given = {
        name: headings.units(name).get(unit)
        for name in table.meanings
        if headings.own_unit(name) and (unit := keyword(table.columns[name][0]))
    }
    if not any(given.values()) or any(table.columns[name][0][:1].isdigit() for name in given):
        return False
    for name, worth in given.items():
        if worth is None:
            raise table.error(0, f"{table.columns[name][0]!r:.20} is no unit of {name}")
        if table.meanings[name].worth is None:
            table.meanings[name] = table.meanings[name]._replace(worth=worth)
        elif table.meanings[name].worth != worth and not table.meanings[name].told:
            raise InputError(f"{table.source}: {table.heading(name)} has another unit under it")
    return True
