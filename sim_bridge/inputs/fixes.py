"""A receiver's points as a file gives them, and the tracks that they make."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from sim_bridge.inputs import coordinates
from uav_agent.errors import InputError
from uav_agent.site import Anchor

FASTEST_M_S = 70.0  # of anything that carries a user on the ground
_FIXED_WITHIN_M = 10.0  # a receiver at rest wanders about this far
_LEAST_JUMP_M = 50.0
_ANOTHER_PLACE_M = 1000.0
_STRAY_POINTS = 3
_ABSURD_M_S = 1000.0


class NoRecording(InputError):
    """A good file that holds no track: a drawing, a route or waypoints."""


class RecordedTrack(NamedTuple):
    name: str
    file: str
    time_s: NDArray[np.float64]  # rising, from 0
    position_m: NDArray[np.float64]  # (N, 2): east and north, as in the file or of a point on it
    degrees: NDArray[np.float64] | None  # (N, 2): latitude and longitude, if the file gave them

    @property
    def steps_m(self) -> NDArray[np.float64]:
        return steps_m(self.position_m)

    @property
    def is_fixed(self) -> bool:
        return is_fixed(self.position_m)


class Fixes(NamedTuple):
    """One receiver's points, in the file's order."""

    label: str  # within its file; empty if it has none
    time_s: NDArray[np.float64]
    points: NDArray[np.float64]  # (N, 2): latitude and longitude, or east and north
    in_degrees: bool

    @property
    def metres(self) -> NDArray[np.float64]:
        if not self.in_degrees:
            return self.points
        return coordinates.project(self.points, coordinates.middle_of(self.points))

    def only(self, rows: NDArray[np.intp] | NDArray[np.bool_]) -> Fixes:
        return self._replace(time_s=self.time_s[rows], points=self.points[rows])

    def in_order(self) -> Fixes:
        """With the first of any points that share a time."""
        if (self.time_s[1:] > self.time_s[:-1]).all():
            return self
        return self.only(np.unique(self.time_s, return_index=True)[1])


def steps_m(position_m: NDArray[np.float64]) -> NDArray[np.float64]:
    steps: NDArray[np.float64] = np.hypot(*(position_m[1:] - position_m[:-1]).T)
    return steps


def is_fixed(position_m: NDArray[np.float64]) -> bool:
    return bool((position_m.max(axis=0) - position_m.min(axis=0)).max() < _FIXED_WITHIN_M)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def on_earth(fixes: Fixes, where: str, anchor: Anchor | None, notes: list[str]) -> Fixes:
    """The points that have a fix, of a GPX or KML track."""
    if fault := coordinates.find_fault(fixes.points, anchor):
        raise InputError(f"{where}, point {fault[0] + 1}: {fault[1]}")
    if (unfixed := coordinates.lacks_fix(fixes.points)).any():
        notes.append(f"{where}: left out {counted(int(unfixed.sum()), 'point')} with no fix")
    return fixes.only(~unfixed)


def make_tracks(fixes: Fixes, name: str, file: str, notes: list[str]) -> list[RecordedTrack]:
    """One track, without its stray points; or several, if it jumps from place to place."""
    given, fixes = fixes, fixes.in_order()
    if len(fixes.time_s) < len(given.time_s):
        kept_points = fixes.points[np.searchsorted(fixes.time_s, given.time_s)]
        if repeats := (kept_points != given.points).any(axis=1).sum():
            notes.append(f"{name}: left out {counted(repeats, 'point')} with an earlier one's time")
    metres = fixes.metres
    steps, steps_s = steps_m(metres), np.diff(fixes.time_s)
    speeds = steps / steps_s
    if speeds.max(initial=0) <= FASTEST_M_S:
        return [_track(fixes, name, file)]
    jumps = np.flatnonzero(
        (speeds > np.maximum(FASTEST_M_S, 5 * _around(speeds))) & (steps > _LEAST_JUMP_M)
    )
    kept = _without_strays(np.split(np.arange(len(metres)), jumps + 1), fixes.time_s, metres)
    if strays := len(metres) - sum(map(len, kept)):
        notes.append(
            f"{name}: left out {counted(strays, 'stray point')}, "
            f"at jumps of up to {steps[jumps].max():,.0f} m"
        )
    rows = np.concatenate(kept)
    fixes, steps = fixes.only(rows), steps_m(metres[rows])
    cuts = np.isin(rows[:-1], [run[-1] for run in kept])
    cuts &= steps > np.maximum(_ANOTHER_PLACE_M, FASTEST_M_S * np.diff(fixes.time_s))
    tracks = [_track(fixes, name, file)]
    if cuts.any():
        parts = np.split(np.arange(len(rows)), np.flatnonzero(cuts) + 1)
        notes.append(f"{name}: cut into {len(parts)} tracks, where it jumps to another place")
        tracks = [_track(fixes.only(p), f"{name}, part {n}", file) for n, p in enumerate(parts, 1)]
    return [track for track in tracks if _is_possible(track, notes)]


def _is_possible(track: RecordedTrack, notes: list[str]) -> bool:
    mean_m_s = track.steps_m.sum() / (track.time_s[-1] or 1)
    if mean_m_s > FASTEST_M_S:
        verdict = "left out: " if mean_m_s > _ABSURD_M_S else ""
        notes.append(
            f"{verdict}{track.name} moves at {mean_m_s:,.0f} m/s; check its times and units"
        )
    return bool(mean_m_s <= _ABSURD_M_S)


def _around(speeds: NDArray[np.float64]) -> NDArray[np.float64]:
    """The usual speed near each step, which a stray point's two steps do not change."""
    windows = sliding_window_view(np.pad(speeds, 3, constant_values=np.nan), 7)
    known = np.isfinite(windows).sum(axis=1)
    usual: NDArray[np.float64] = np.sort(windows)[np.arange(len(speeds)), (known - 1) // 2]
    return usual


def _without_strays(
    runs: list[NDArray[np.intp]], time_s: NDArray[np.float64], metres: NDArray[np.float64]
) -> list[NDArray[np.intp]]:
    """Of the runs of rows between jumps: the sound ones, and those that carry on from them.

    A run that never moves at all is not sound: a receiver repeats its last place until its fix.
    """
    sound = [len(run) > _STRAY_POINTS and np.ptp(metres[run], axis=0).any() for run in runs]
    main = max(range(len(runs)), key=lambda number: (sound[number], len(runs[number])))
    kept = [main]
    for outward, near, far in ((range(main + 1, len(runs)), 0, -1), (range(main)[::-1], -1, 0)):
        last = runs[main][far]
        for number in outward:
            ends = [last, runs[number][near]]
            if sound[number] or steps_m(metres[ends])[0] <= FASTEST_M_S * np.ptp(time_s[ends]):
                kept.append(number)
                last = runs[number][far]
    return [runs[number] for number in sorted(kept)]


def _track(fixes: Fixes, name: str, file: str) -> RecordedTrack:
    degrees = fixes.points if fixes.in_degrees else None
    return RecordedTrack(name, file, fixes.time_s - fixes.time_s[0], fixes.metres, degrees)
