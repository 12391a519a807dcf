"""A figure over many episodes: each episode's own, their mean, and its interval."""

import math

import numpy as np
from numpy.typing import NDArray

from sim_bridge.physics.arrays import Array

Samples = NDArray[np.float64]

_TINY = 1e-9


class Estimate:
    """A figure over episodes. `samples` has each episode's own.

    A ratio of sums is not the mean of the episodes' ratios. Its `linearised` values, by the delta
    method, have the figure as their mean and give its interval; one alone means nothing.
    """

    def __init__(self, samples: Samples, linearised: Samples | None = None) -> None:
        self.samples = samples
        self.linearised = samples if linearised is None else linearised

    @property
    def value(self) -> float:
        return float(self.linearised.mean())

    @property
    def ci95(self) -> float | None:
        """Half the width of the 95% interval; None for one episode."""
        from scipy.special import stdtrit  # slow to import, and a flight needs no interval

        count = len(self.samples)
        if count < 2:
            return None
        return float(stdtrit(count - 1, 0.975) * self.linearised.std(ddof=1) / np.sqrt(count))

    def minus(self, other: Estimate) -> Estimate:
        """Paired by episode, like `over`."""
        return type(self)(self.samples - other.samples, self.linearised - other.linearised)

    def over(self, other: Estimate) -> Estimate:
        """An episode's own ratio is NaN where the other's figure is zero."""
        own = _divided(self.samples, other.samples, np.nan)
        return type(self)(own, ratio(self.linearised, other.linearised).linearised)

    def __repr__(self) -> str:
        return with_interval(self.value, self.ci95)


class Least(Estimate):
    """The least of the episodes' figures. It is no mean, so it has no interval."""

    @classmethod
    def of(cls, samples: Samples) -> Least:
        return cls(samples, np.full_like(samples, samples.min()))

    @property
    def ci95(self) -> None:
        return None


def with_interval(value: float, ci95: float | None) -> str:
    """To four figures, or to the second figure of the interval if that comes sooner."""
    if not ci95 or not math.isfinite(ci95):
        return f"{value:.4g}"
    places = max(0, 1 - math.floor(math.log10(max(ci95, abs(value) / 100))))
    return f"{value:.{places}f} ± {ci95:.{places}f}"


def ratio(above: Array, below: Array) -> Estimate:
    """The ratio of two means over the same episodes, with its interval by the delta method."""
    scale = below.mean() or _TINY
    value = above.mean() / scale
    return Estimate(_divided(above, below, 0.0), value + (above - value * below) / scale)


def _divided(above: Samples, below: Samples, otherwise: float) -> Samples:
    quotients = np.full(len(above), otherwise)
    np.divide(above, below, out=quotients, where=below != 0)
    return quotients
