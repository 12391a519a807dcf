"""What calibration needs from a flight, whatever file it came in."""

from typing import NamedTuple

import numpy as np

from ground_station.calibration.consumption import Consumption
from ground_station.calibration.consumption import Floats as Floats

_SHORTEST_S = 3.0
_BRIDGED_S = 1.0  # a longer silence, or 3.5 sample periods if that is more, ends a segment


class VelocitySeries(NamedTuple):
    time_s: Floats
    values: Floats  # (N, 2): east and north, m/s

    def between(self, start_s: float, end_s: float) -> VelocitySeries:
        """The samples from `start_s` to `end_s`, of a series that is in order."""
        first = np.searchsorted(self.time_s, start_s)
        last = np.searchsorted(self.time_s, end_s, "right")
        return VelocitySeries(self.time_s[first:last], self.values[first:last])

    def in_order(self) -> VelocitySeries:
        time_s, first = np.unique(self.time_s, return_index=True)
        return VelocitySeries(time_s, self.values[first])

    @property
    def period_s(self) -> float:
        return float(np.median(np.diff(self.time_s)))


class Segment(NamedTuple):
    """A time for which every velocity command is known."""

    commands: VelocitySeries
    velocities: VelocitySeries
    thinned: bool = False  # its logger is known to keep only some of the commands

    @property
    def duration_s(self) -> float:
        return float(self.velocities.time_s[-1] - self.velocities.time_s[0])


class Recording(NamedTuple):
    name: str
    segments: list[Segment]
    power: Consumption | str  # or why it shows none
    throughput: Floats = np.empty((0, 3))  # distance (m), height (m), measured rate (Mbit/s)
    notes: tuple[str, ...] = ()


def segments(commands: VelocitySeries, velocities: VelocitySeries) -> list[Segment]:
    """Cut a flight at its gaps, and at NaN commands: there the drone followed something else."""
    known = np.isfinite(velocities.values).all(axis=1)
    velocities = VelocitySeries(velocities.time_s[known], velocities.values[known]).in_order()
    commands = commands.in_order()
    if len(commands.time_s) < 2:
        return []
    followed = np.isfinite(np.hypot(*commands.values.T))
    silent = np.diff(commands.time_s) > max(_BRIDGED_S, 3.5 * commands.period_s)
    joined = followed[:-1] & followed[1:] & ~silent
    edges = np.flatnonzero(np.diff(joined, prepend=False, append=False))
    found = []
    for start_s, end_s in commands.time_s[edges].reshape(-1, 2):
        segment = Segment(commands.between(start_s, end_s), velocities.between(start_s, end_s))
        if len(segment.velocities.time_s) > 2 and segment.duration_s >= _SHORTEST_S:
            found.append(segment)
    return found
