"""A table's columns as text, and their values in each column's own unit."""

import itertools
import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim_bridge.tables import cells
from sim_bridge.tables.headings import CLOCK_DIGITS, Choices, Meaning, own_unit
from uav_agent.errors import InputError

NO_VALUE = {"", "-", "–", "—", "na", "n/a", "#n/a", "nan", "null", "none"}


class Clock(NamedTuple):
    time_s: NDArray[np.float64]  # since the first row
    # The unit that was taken, unless the cells or the user settle it: "s", or "min" for 10:30.
    assumed: str | None = None


@dataclass(frozen=True)
class Table:
    """The columns that were asked for and found. Every row is as long as the rest."""

    source: str
    lines: list[int]  # of each row, in the file
    columns: dict[str, list[str]]
    meanings: dict[str, Meaning]
    headings: list[str]  # all of the file's, as written
    separator: str
    choices: Choices

    def __contains__(self, column: str) -> bool:
        return column in self.columns

    def error(self, row: int, cause: str) -> InputError:
        return InputError(f"{self.source}, line {self.lines[row]}: {cause}")

    def heading(self, column: str) -> str:
        """As the file writes it."""
        wanted = self.meanings[column].heading
        return next(heading for heading in self.headings if cells.keyword(heading) == wanted)

    def cure(self, name: str, column: str) -> str:
        """How the user says that `column` is to be read as `name`, such as `current_ma`."""
        heading = self.heading(column).replace(",", " ")
        return f"name the column {name}, or {self.choices.cure(name, heading)}"

    def only(self, rows: Sequence[int]) -> Table:
        columns = {name: [texts[row] for row in rows] for name, texts in self.columns.items()}
        return replace(self, lines=[self.lines[row] for row in rows], columns=columns)

    def blanks(self, column: str) -> NDArray[np.bool_]:
        texts = self.columns[column]
        if NO_VALUE.isdisjoint(map(str.lower, texts)):
            return np.zeros(len(texts), np.bool_)
        return np.array([cell.lower() in NO_VALUE for cell in texts])

    def texts(self, column: str) -> list[str]:
        return [unicodedata.normalize("NFC", cell) for cell in self.columns[column]]

    def numbers(self, column: str, *, blanks: bool = False) -> NDArray[np.float64]:
        """Finite numbers; with `blanks`, NaN where a cell has no value."""
        return self._as_written(column, blanks) * (self.meanings[column].worth or 1)

    def degrees(self, column: str, sides: str) -> NDArray[np.float64]:
        """Angles whose cells may hold one of the letters `sides`: NS or EW."""
        values = self._plain(column)
        if values is None:
            values = self._each(column, lambda cell: cells.degrees(cell, sides), blanks=False)
        return values * (self.meanings[column].worth or 1)

    def clock(self, column: str, date: str | None = None) -> Clock:
        """From numbers, dates or times of day, whose days may be in the column `date`."""
        texts, worth = self.columns[column], self.meanings[column].worth
        if re.fullmatch(r"\d+([./-])\d\d?\1\d+", texts[0]):
            raise self.error(0, f"{self.heading(column)} {texts[0]} is a date with no time of day")
        if ":" not in texts[0]:
            return self._with_days(self._counted(column), date)
        if (parts := cells.two_parts(texts)) is not None:
            if worth is None and (parts[:, 0].max() > 24 or (parts[:, 1] % 1).any()):
                worth = 1
            if worth == 1:
                time_s = parts @ (60, 1)
                time_s = np.unwrap(time_s, period=3600) if time_s.max() < 3600 else time_s
                return Clock(time_s - time_s[0])
        if date in self.columns and cells.is_time_of_day(texts[0]):
            days = (day.partition(" 00:00")[0] for day in self.columns[date])
            if ":" not in self.columns[date][0].partition(" 00:00")[0]:
                texts = [f"{day} {time}" for day, time in zip(days, texts, strict=True)]
            else:
                column, texts, worth = date, self.columns[date], 60
        try:
            assumed = "min" if parts is not None and worth is None else None
            return Clock(cells.seconds_of_dates(texts), assumed)
        except cells.CellError as error:
            raise self._cell_error(error.row, column, texts[error.row], error) from None

    def _with_days(self, clock: Clock, date: str | None) -> Clock:
        """For a count that starts again on another date: the seconds of the day."""
        days = self.columns.get(date or "", [])
        back = np.flatnonzero(np.diff(clock.time_s[: len(days)]) < 0)
        if not any(days[row] != days[row + 1] for row in back) or np.ptp(clock.time_s) > 86_400:
            return clock
        try:
            midnights_s = cells.seconds_of_dates([f"{day} 00:00" for day in days])
        except cells.CellError as error:
            raise self._cell_error(error.row, str(date), days[error.row], error) from None
        return clock._replace(time_s=clock.time_s + midnights_s)

    def _counted(self, column: str) -> Clock:
        values, meaning = self._as_written(column, blanks=False), self.meanings[column]
        if meaning.worth == CLOCK_DIGITS:
            if (time_s := cells.seconds_of_digits(values)) is None:
                raise self.error(0, f"{self.heading(column)} is not all hhmmss")
        elif meaning.worth not in (None, 1) or (meaning.told and meaning.worth):
            time_s = (values - values[0]) * (meaning.worth or 1)
        elif (time_s := cells.seconds_of_calendar(values)) is None:
            if meaning.worth is None:
                self._refuse_digits(column, values)
            return Clock(values - values[0], "s")
        return Clock(time_s - time_s[0])

    def _refuse_digits(self, column: str, values: NDArray[np.float64]) -> None:
        """As a count, 103059 and 103100 are 41 s apart. As a time of day they are more regular."""
        padded = all(len(cell.partition(".")[0]) == 6 for cell in self.columns[column])
        if len(values) < 3 or not (padded or values.min() >= 10_000):
            return
        digits_s = cells.seconds_of_digits(values)
        if digits_s is not None and np.diff(digits_s).std() < np.diff(values).std() / 2:
            raise self.error(
                0,
                f"{self.heading(column)} {self.columns[column][0]} looks like hhmmss. If it is, "
                f"{self.cure('time_hhmmss', column)}; for seconds, say time_s",
            )

    def _plain(self, column: str) -> NDArray[np.float64] | None:
        try:
            values = np.fromiter(map(float, self.columns[column]), np.float64)
        except ValueError:
            return None
        return values if np.isfinite(values).all() else None

    def _as_written(self, column: str, blanks: bool) -> NDArray[np.float64]:
        texts, values = self.columns[column], self._plain(column)
        if values is not None and (
            self.separator == "," or not any(map(cells.might_be_thousands, texts))
        ):
            return values
        marks = cells.decimal_marks(itertools.chain(*self.columns.values()))
        if not marks and self.separator != ";" and "," not in "".join(texts):
            marks = {"."}
        unit = cells.keyword(own_unit(column)) if self.meanings[column].worth in (None, 1) else ""
        return self._each(column, lambda cell: cells.number(cell, unit, marks), blanks)

    def _each(self, column: str, read: Callable[[str], float], blanks: bool) -> NDArray[np.float64]:
        values = np.full(len(self.lines), np.nan)
        for row, cell in enumerate(self.columns[column]):
            if blanks and cell.lower() in NO_VALUE:
                continue
            try:
                values[row] = read(cell)
            except ValueError as error:
                raise self._cell_error(row, column, cell, error) from None
            if not math.isfinite(values[row]):
                raise self._cell_error(row, column, cell, "is too large")
        return values

    def _cell_error(self, row: int, column: str, cell: str, cause: object) -> InputError:
        return self.error(row, f"{column} {cell[:40]!r} {cause}" if cell else f"{column} is empty")
