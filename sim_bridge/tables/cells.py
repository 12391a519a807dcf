"""Numbers and times as people and spreadsheets write them in the cells of a table."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

import numpy as np
from dateutil import parser as dates
from numpy.typing import NDArray

_EITHER_MARK = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # 1,234: thousands, or decimals
_WITH_DECIMAL_MARK = {
    mark: re.compile(rf"[+-]?([1-9]\d{{0,2}}([{group} ']\d{{3}})+|\d*)([{mark}]\d*)?(e[+-]?\d+)?")
    for mark, group in (".,", ",.")
}
_NO_DATE = datetime(1971, 1, 1)  # the day of a time that names none
_DAY_S = 86_400


class CellError(ValueError):
    """Why the cell in `row` of a column cannot be read."""

    def __init__(self, row: int, cause: str) -> None:
        super().__init__(cause)
        self.row = row


def keyword(text: str) -> str:
    """Only the letters and digits, in one case: `Task (Mbit)` and `task_mbit` are the same."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text).casefold()))


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The marks that some cell can only be using for decimals."""
    marks = set()
    for cell in cells:
        fitting = [mark for mark, form in _WITH_DECIMAL_MARK.items() if form.fullmatch(cell)]
        if len(fitting) == 1:
            marks.add(fitting[0])
    return marks


def might_be_thousands(cell: str) -> bool:
    return _EITHER_MARK.fullmatch(cell) is not None


def number(cell: str, unit: str, marks: set[str]) -> float:
    """The value of `cell`, which may end in `unit`, in a table with the decimal `marks`."""
    text = unicodedata.normalize("NFKC", cell).lower().replace("−", "-")
    bare = text.rstrip("abcdefghijklmnopqrstuvwxyz/° ")
    if keyword(text[len(bare) :]) in ("", unit):
        text = bare
    fitting = {mark for mark, form in _WITH_DECIMAL_MARK.items() if form.fullmatch(text)}
    if not fitting or not any(map(str.isdigit, text.partition("e")[0])):
        raise ValueError("is not a number")
    if might_be_thousands(text):
        if len(marks) != 1:
            raise ValueError("could hold thousands or decimals; write it as 1234 or as 1.2340")
        fitting = marks
    mark = min(fitting)
    return float(re.sub(rf"[^\de+\-{mark}]", "", text).replace(mark, "."))


def seconds_of_numbers(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Seconds, from a clock that may count a spreadsheet's days or small parts of Unix time."""
    if 20_000 < values[0] < 80_000 and np.ptp(values) < 1:  # as seconds, no recording at all
        return np.round(values * _DAY_S, 3)
    while values[0] > 1e11:  # as seconds, past the year 5000
        values = values / 1000
    return values


def seconds_of_dates(cells: Sequence[str]) -> NDArray[np.float64]:
    """Seconds since the first cell. The order of day and month matters only past midnight."""
    try:
        return _elapsed_s([datetime.fromisoformat(cell) for cell in cells])
    except ValueError:
        day_first, month_first = (_spelled_dates(cells, order) for order in (True, False))
    differing = np.flatnonzero(day_first != month_first)
    if differing.size:
        raise CellError(differing[0], "could be day first or month first; write it as 2024-01-31")
    return day_first


def _spelled_dates(cells: Sequence[str], day_first: bool) -> NDArray[np.float64]:
    moments = []
    for row, cell in enumerate(cells):
        try:
            if ":" not in cell:  # dateutil would take a lone number for a day of the month
                raise ValueError
            year_first = cell[:4].isdigit()
            moments.append(
                dates.parse(cell, default=_NO_DATE, dayfirst=day_first and not year_first)
            )
        except (ValueError, OverflowError):
            raise CellError(row, "is neither seconds nor a time of day") from None
    elapsed_s = _elapsed_s(moments)
    undated = moments[0].date() == _NO_DATE.date()
    return np.unwrap(elapsed_s, period=_DAY_S) if undated else elapsed_s


def _elapsed_s(moments: Sequence[datetime]) -> NDArray[np.float64]:
    aware = [moment if moment.tzinfo else moment.replace(tzinfo=UTC) for moment in moments]
    return np.array([(moment - aware[0]).total_seconds() for moment in aware])
