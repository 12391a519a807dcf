"""Where a replayed policy would have decided otherwise than the one that flew."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from sim_bridge.missions.interface import Comparison

TOLERANCE = 1e-3  # m/s or m: another processor rounds differently


class Divergence(NamedTuple):
    """Decisions in a row that all differ."""

    first: Comparison
    last_slot: int
    decisions: int
    other_choices: int
    greatest_distance: float


def _differs(one: Comparison) -> bool:
    return one.distance > TOLERANCE or one.logged != one.replayed


def divergences(comparisons: Iterable[Comparison]) -> Iterator[Divergence]:
    for differs, group in groupby(comparisons, key=_differs):
        if differs:
            run = list(group)
            others = sum(one.logged != one.replayed for one in run)
            yield Divergence(
                run[0], run[-1].slot, len(run), others, max(one.distance for one in run)
            )
