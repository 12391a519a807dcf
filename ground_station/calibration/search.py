"""Least squares over the numbers of any scenario part, within the ranges that its keys allow."""

from collections.abc import Callable, Collection

import msgspec
import numpy as np
from scipy.optimize import least_squares

from ground_station.calibration.recording import Floats
from sim_bridge.physics.part import Part

_DB_PER_UNIT = 10.0
_WIDEST = np.log(1000)  # no key moves further than this from where it starts
_SPREAD = np.log(5)  # of the guesses around the start
_PULL = 0.002  # back to the start: it decides only what the data leave open


class ParameterSearch[P: Part]:
    """A point of the search holds, for each key, the log of its ratio to the start's value.

    Keys in decibels are logs already, and keys that start at zero or below move by differences.
    """

    def __init__(self, start: P, held: Collection[str] = ()) -> None:
        self.start = start
        self._ranges: dict[str, tuple[float, float]] = {}
        for field in getattr(msgspec.inspect.type_info(type(start)), "fields", ()):
            kind = (
                field.type.type if isinstance(field.type, msgspec.inspect.Metadata) else field.type
            )
            if isinstance(kind, msgspec.inspect.FloatType) and field.name not in held:
                least = -np.inf if kind.ge is None else kind.ge
                self._ranges[field.name] = least, np.inf if kind.le is None else kind.le
        self._origin = np.array([getattr(start, name) for name in self._ranges], dtype=float)
        decibels = np.array([name.endswith(("_db", "_dbm")) for name in self._ranges], dtype=bool)
        self._unit = np.where(decibels, _DB_PER_UNIT, 1.0)
        self._by_ratio = (self._origin > 0) & ~decibels
        least, most = np.reshape(list(self._ranges.values()), (-1, 2)).T
        self._bounds = self._point(least).clip(-_WIDEST), self._point(most).clip(max=_WIDEST)

    def guesses(self, count: int) -> list[P]:
        """Parts scattered around the start: always the same ones."""
        points = np.random.default_rng(0).uniform(-_SPREAD, _SPREAD, (count, len(self._origin)))
        return [self._part(point.clip(*self._bounds)) for point in points]

    def lowered(self, part: P) -> list[P]:
        """`part`, and its neighbours with one key lowered, in a few steps down to a third."""
        steps = np.concatenate([size * np.eye(len(self._origin)) for size in (0.2, 0.4, 0.7, 1.2)])
        return [part, *map(self._part, (self._point_of(part) - steps).clip(*self._bounds))]

    def refine(self, guess: P, errors: Callable[[P], Floats], tolerance: float) -> P:
        """The part near `guess` with the least mean square of `errors`, which should be under 1."""
        if not self._ranges:
            return guess

        def residuals(point: Floats) -> Floats:
            found = errors(self._part(point)).ravel()
            return np.concatenate([found / np.sqrt(len(found)), _PULL * point])

        first = self._point_of(guess)
        # SciPy sizes its first step by the distance from zero, so the search is moved off it.
        shift = 1 - first.clip(*self._bounds)
        found = least_squares(
            lambda moved: residuals(moved - shift),
            np.ones_like(first),
            bounds=[bound + shift for bound in self._bounds],
            ftol=tolerance,
            max_nfev=40,
        )
        return self._part(found.x - shift)

    def are_close(self, one: P, other: P) -> bool:
        """Whether every key agrees within about a quarter."""
        return np.allclose(self._point_of(one), self._point_of(other), rtol=0, atol=0.25)

    def within_ranges(self, part: P) -> P:
        values = {
            name: min(max(getattr(part, name), least), most)
            for name, (least, most) in self._ranges.items()
        }
        return msgspec.structs.replace(part, **values)

    def rounded(self, part: P) -> P:
        """With four digits in each fitted key."""
        values = {name: float(f"{getattr(part, name):.4g}") for name in self._ranges}
        return msgspec.structs.replace(part, **values)

    def _point_of(self, part: P) -> Floats:
        return self._point(np.array([getattr(part, name) for name in self._ranges]))

    def _point(self, values: Floats) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            ratios = np.log(values.clip(min=0) / self._origin)
        point: Floats = np.where(self._by_ratio, ratios, (values - self._origin) / self._unit)
        return point

    def _part(self, point: Floats) -> P:
        by_ratio, by_difference = self._origin * np.exp(point), self._origin + self._unit * point
        values = np.where(self._by_ratio, by_ratio, by_difference).tolist()
        return msgspec.structs.replace(self.start, **dict(zip(self._ranges, values, strict=True)))


def softened(errors: Floats, scale: float) -> Floats:
    """Errors whose squares grow only linearly beyond `scale`, so that glitches weigh little."""
    weights: Floats = np.sqrt(2 / (1 + np.hypot(1, errors / scale)))
    return errors * weights
