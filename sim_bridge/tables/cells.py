"""Numbers and times as people and spreadsheets write them in the cells of a table."""

import contextlib
import re
import unicodedata
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

import numpy as np
from dateutil import parser as dates
from numpy.typing import NDArray

_NO_LETTER = re.compile(r"[\W_]+")
_EITHER_MARK = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # 1,234: thousands, or decimals
_WITH_DECIMAL_MARK = {
    mark: re.compile(rf"[+-]?([1-9]\d{{0,2}}([{group} ']\d{{3}})+|\d*)([{mark}]\d*)?(e[+-]?\d+)?")
    for mark, group in (".,", ",.")
}
_HEMISPHERE = re.compile(r"([NSEW]?)\s*(.*?)\s*([NSEW]?)$", re.DOTALL)
_MINUTES = re.compile(
    r"""([+-]?)(\d+)[°o: ] *([\d.,]+)(?:['\u2032\u2019: ] *([\d.,]+)?(?:"|”|''|\u2032\u2032)?)?"""
)
_TWO_PARTS = re.compile(r"(\d+):([0-5]\d(?:[.,]\d+)?)")
_DAY_AND_MONTH = re.compile(r"(\d\d?)[./-](\d\d?)[./-]\d{2,4}")
_YEAR_FIRST = re.compile(r"^(\d{4})[/.:](\d\d)[/.:](\d\d)\b")
_NO_DATE = datetime(1971, 1, 1)  # the day of a time that names none
_DAY_S = 86_400


class CellError(ValueError):
    """Why the cell in `row` of a column cannot be read."""

    def __init__(self, row: int, cause: str) -> None:
        super().__init__(cause)
        self.row = row


def keyword(text: str) -> str:
    """Only the letters and digits, in one case: `Task (Mbit)` and `task_mbit` are the same."""
    return _NO_LETTER.sub("", unicodedata.normalize("NFKC", text).casefold())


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


def degrees(cell: str, sides: str) -> float:
    """An angle, perhaps in minutes and seconds, or with one of the letters `sides`: NS or EW."""
    text = unicodedata.normalize("NFKC", cell).replace("−", "-")
    if text[-1:] in "nsew" and not text[-2:-1].isalpha():
        text = text[:-1] + text[-1:].upper()
    before, text, after = _HEMISPHERE.findall(text)[0]
    if not any(map(str.isdigit, text)):
        raise ValueError("is not a number")
    if before + after not in ("", *sides):
        raise ValueError(f"must be {sides[0]} or {sides[1]}; are latitude and longitude swapped?")
    marks = {"," if "," in text else "."}  # no angle has thousands
    if parts := _MINUTES.fullmatch(text):
        sign, *spelled = parts.groups("0")
        whole, minutes, seconds = (number(part, "", marks) for part in spelled)
        if max(minutes, seconds) >= 60:
            raise ValueError("has more than 60 minutes or seconds")
        value = (whole + minutes / 60 + seconds / 3600) * (-1 if sign == "-" else 1)
    else:
        value = number(text, "deg", marks)
    return on_side(value, before + after)


def on_side(angle_deg: float, side: str) -> float:
    """South and west are negative."""
    if side in ("N", "E") and angle_deg < 0:
        raise ValueError(f"is negative, but marked {side}")
    return -abs(angle_deg) if side in ("S", "W") else angle_deg


def seconds_of_calendar(values: NDArray[np.float64]) -> NDArray[np.float64] | None:
    """Seconds, if the numbers' size shows a spreadsheet's days, or Unix time in any unit."""
    if 20_000 < values[0] < 80_000 and np.ptp(values) < 1:  # as seconds, no recording at all
        return np.round(values * _DAY_S, 3)
    while values[0] > 1e11:  # as seconds, past the year 5000
        values = values / 1000
    return values if 6e8 < values[0] < 4e9 else None  # from 1989 to 2096


def seconds_of_digits(values: NDArray[np.float64]) -> NDArray[np.float64] | None:
    """Seconds, if all are times of day written without colons: 103005 for 10:30:05."""
    hours, minutes, seconds = values // 10_000, values // 100 % 100, values % 100
    if values.min() < 0 or hours.max() > 23 or max(minutes.max(), seconds.max()) >= 60:
        return None
    return np.unwrap(hours * 3600 + minutes * 60 + seconds, period=_DAY_S)


def two_parts(cells: Sequence[str]) -> NDArray[np.float64] | None:
    """(N, 2), if all are like 10:30, which may be hours and minutes, or minutes and seconds."""
    parts = []
    for cell in cells:
        if not (found := _TWO_PARTS.fullmatch(cell)):
            return None
        parts.append((float(found[1]), float(found[2].replace(",", "."))))
    return np.array(parts)


def is_time_of_day(cell: str) -> bool:
    return re.match(r"\d\d?:\d\d", cell) is not None and not re.search(r"[/-].*[/-]", cell)


def seconds_of_dates(cells: Sequence[str]) -> NDArray[np.float64]:
    """Seconds since the first cell. The order of day and month matters only past midnight."""
    for spelled in (cells, (_YEAR_FIRST.sub(r"\1-\2-\3", cell) for cell in cells)):
        with contextlib.suppress(ValueError):
            return elapsed_s([datetime.fromisoformat(cell) for cell in spelled])
    pairs = [found.groups() for found in map(_DAY_AND_MONTH.match, cells) if found]
    orders = [
        day_first
        for day_first in (True, False)
        if all(int(pair[day_first]) <= 12 for pair in pairs)  # the month
    ]
    readings = [_spelled_dates(cells, order) for order in orders or (True, False)]
    differing = np.flatnonzero(readings[0] != readings[-1])
    if differing.size:
        raise CellError(differing[0], "could be day first or month first; write it as 2024-01-31")
    return readings[0]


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
        except ValueError, OverflowError:
            raise CellError(row, "is neither seconds nor a time of day") from None
    since_s = elapsed_s(moments)
    undated = moments[0].date() == _NO_DATE.date()
    return np.unwrap(since_s, period=_DAY_S) if undated else since_s


def elapsed_s(moments: Sequence[datetime]) -> NDArray[np.float64]:
    """Since the first. One without a zone is in UTC."""
    if any(moment.tzinfo for moment in moments):
        moments = [moment if moment.tzinfo else moment.replace(tzinfo=UTC) for moment in moments]
    return np.array([(moment - moments[0]).total_seconds() for moment in moments])
