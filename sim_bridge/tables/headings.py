"""Which heading is which column, and in which unit."""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sim_bridge.tables.cells import keyword
from uav_agent.errors import InputError, unknown

# Each column's name, which ends in its unit, with other headings for it, which do not.
Columns = Mapping[str, Sequence[str]]

CLOCK_DIGITS = math.inf  # the worth of a time such as 103005, for 10:30:05

# For the end of a column's name: the units that a heading may give, and what one of each is worth.
_UNITS = {
    "_mbit_s": {"mbit/s mbps": 1, "kbit/s kbps": 1e-3, "bit/s bps": 1e-6, "gbit/s gbps": 1e3},
    "_m_s": {"m/s mps": 1, "cm/s": 0.01, "km/h kph": 1 / 3.6, "mph": 0.44704, "ft/s": 0.3048}
    | {"kt kn knots": 1852 / 3600},
    "_s": {"s sec secs second seconds mm:ss": 1, "ms msec millis millisecond milliseconds": 1e-3}
    | {"us µs usec micros microsecond microseconds": 1e-6, "ns nanos nanoseconds": 1e-9}
    | {"min mins minute minutes hh:mm": 60, "h hr hour hours": 3600, "day days": 86_400}
    | {"hhmmss": CLOCK_DIGITS},
    "_m": {"m metres meters": 1, "km": 1e3, "cm": 0.01, "mm": 1e-3, "ft feet": 0.3048},
    "_deg": {"deg degree degrees n e s w": 1, "e7 dege7": 1e-7, "rad radians": 180 / math.pi}
    | {"semicircles": 180 / 2**31},
    "_mbit": {"mbit mbits": 1, "kbit kbits": 1e-3, "bit bits": 1e-6, "gbit": 1e3, "bytes": 8e-6},
    "_w": {"w watt watts": 1, "kw": 1e3, "mw": 1e-3},
    "_v": {"v volt volts": 1, "mv": 1e-3},
    "_a": {"a amp amps amperes": 1, "ma": 1e-3, "ca": 0.01},
}


class Spelling(NamedTuple):
    rank: int  # of several in one header, the lowest is taken
    worth: float | None


class Meaning(NamedTuple):
    """What a heading says of its column."""

    heading: str  # as a keyword
    worth: float | None  # of one of its unit, in the column's own; None if it gives no unit
    told: bool = False  # the user chose it


class Choices(NamedTuple):
    """The user's word on the columns, such as `time_ms=Zeit, track=id`."""

    text: str | None = None
    option: str = "columns"  # where the user gives it, for messages

    def cure(self, name: str, heading: str) -> str:
        return f"give {self.option} the value '{name}={heading}'"

    def meanings(self, columns: Columns) -> dict[str, Meaning]:
        """By column. An empty heading says that the file has no such column."""
        meanings = {}
        for choice in filter(str.strip, (self.text or "").split(",")):
            name, equals, heading = choice.partition("=")
            if not equals:
                raise InputError(f"{self.option}: write {choice.strip()!r} as COLUMN=HEADING")
            named = [
                (column, forms[keyword(name)].worth)
                for column, others in columns.items()
                if keyword(name) in (forms := spellings(column, *others))
            ]
            if not named:
                raise InputError(f"{self.option}: {unknown('column', name.strip(), columns)}")
            column, worth = named[-1]
            if worth is None:  # then the heading may give it
                worth = _unit_after(heading, column)
            meanings[column] = Meaning(keyword(heading), worth, told=True)
        return meanings


@functools.cache
def own_unit(column: str) -> str:
    """The end of its name: `_m_s` for `cmd_east_m_s`."""
    return next((end for end in _UNITS if column.endswith(end)), "")


@functools.cache
def units(column: str) -> dict[str, float]:
    """The worth of each unit that it may come in, by keyword."""
    worths = _UNITS.get(own_unit(column), {})
    return {keyword(unit): worth for names, worth in worths.items() for unit in names.split()}


@functools.cache
def spellings(column: str, *others: str) -> dict[str, Spelling]:
    """The headings that it may have, as keywords."""
    stem, worths = column.removesuffix(own_unit(column)), units(column)
    stems = [keyword(text) for text in ([] if stem in others else [stem]) + list(others)]
    found: dict[str, float | None] = {keyword(column): 1.0 if worths else None}
    found |= {stem + keyword(own_unit(column)): 1.0 for stem in stems if worths}
    found |= dict.fromkeys(stems)
    found |= {stem + unit: worth for stem in stems for unit, worth in worths.items()}
    if own_unit(column) == "_s":
        found |= {unit: worths[unit] for unit in ("seconds", "millis", "milliseconds")}
    return {form: Spelling(rank, worth) for rank, (form, worth) in enumerate(found.items())}


def _unit_after(heading: str, column: str) -> float | None:
    """For `Zeit (ms)` or `zeit_ms`."""
    words = heading.replace("_", " ").replace("(", " ").replace("[", " ").split()
    worths = units(column)
    return worths.get(
        keyword("".join(words[1:][-2:])), worths.get(keyword("".join(words[1:][-1:])))
    )
