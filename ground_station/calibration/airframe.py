"""Fits an airframe so that, run open loop over a flight's commands, it gives its velocities."""

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from ground_station.calibration.playback import Playback
from ground_station.calibration.recording import Floats, Segment
from ground_station.calibration.search import ParameterSearch, softened
from sim_bridge.physics.airframe import Airframe, Drone, at_rest

_UNLIMITED_M_S = 100.0
_GUESSES = 24
_ROUGH_SLOTS, _FINE_SLOTS = 70, 300  # how far back a window looks; an integrator remembers long
_GLITCH_M_S = 0.5
_LEAST_S, _LEAST_CHANGE_M_S, _LEAST_SPREAD_M_S = 15.0, 8.0, 0.5


class Match(NamedTuple):
    """How an airframe's run compares with a flight, for each judged sample."""

    time_s: Floats  # with the gaps closed up
    commanded: Floats
    measured: Floats
    predicted: Floats

    @property
    def rms_m_s(self) -> float:
        """The root mean square of the length of the velocity's error."""
        return _rms(self.predicted - self.measured)

    @property
    def spread_m_s(self) -> float:
        return _rms(self.measured - self.measured.mean(axis=0))


class _Fit(NamedTuple):
    airframe: Airframe
    error_m_s: float


_error = attrgetter("error_m_s")


def too_little_movement(segments: Sequence[Segment]) -> str | None:
    """What a flight lacks to show how the airframe answers, if anything."""
    duration_s = sum(segment.duration_s for segment in segments)
    if duration_s < _LEAST_S:
        return f"{duration_s:.0f} s of flight on velocity commands, and a fit needs {_LEAST_S:g}"
    change_m_s = 0.0
    for time_s, commands in (segment.commands for segment in segments):
        each_second = commands[np.searchsorted(time_s, np.arange(time_s[0], time_s[-1]))]
        changes = np.hypot(*np.diff(each_second, axis=0).T)
        change_m_s += changes[changes > 0.3].sum()
    if change_m_s < _LEAST_CHANGE_M_S:
        return f"commands that change by only {change_m_s:.1f} m/s in all"
    velocities = np.concatenate([segment.velocities.values for segment in segments])
    if (spread_m_s := _rms(velocities - velocities.mean(axis=0))) < _LEAST_SPREAD_M_S:
        return f"a velocity that varies by only {spread_m_s:.2f} m/s"
    return None


def fit_airframe(start: Airframe, segments: Sequence[Segment], slot_s: float) -> Airframe:
    """`max_speed_m_s` is the limit that the drone showed, or else it is out of reach."""
    playback, *others = _playbacks(segments, slot_s)
    search = ParameterSearch(replace(start, max_speed_m_s=_UNLIMITED_M_S), held=["max_speed_m_s"])
    best = _explore(search, playback)

    # An autopilot that clamps commands shows it as a top speed well under the top command.
    top_m_s = float(np.percentile(np.hypot(*playback.measured.T), 98))
    if 0.5 < top_m_s < 0.9 * np.hypot(*playback.commands.T).max():
        clamped_search = ParameterSearch(replace(start, max_speed_m_s=top_m_s))
        clamped = _explore(clamped_search, playback)
        if clamped.error_m_s < 0.9 * best.error_m_s:
            search, best = clamped_search, clamped
    fits = [best, *(_polish(search, best.airframe, other) for other in others)]
    return search.rounded(min(fits, key=_error).airframe)


def compare(airframe: Airframe, segments: Sequence[Segment], slot_s: float) -> Match:
    matches = []
    for playback in _playbacks(segments, slot_s):
        places = playback.places
        time_s = np.cumsum(np.diff(places * slot_s, prepend=places[0] * slot_s).clip(max=2))
        commanded = playback.commands[places.astype(int).clip(max=len(playback.commands) - 1)]
        predicted = playback.predicted(playback.run(airframe))
        matches.append(Match(time_s, commanded, playback.measured, predicted))
    return min(matches, key=lambda match: match.rms_m_s)


def _playbacks(segments: Sequence[Segment], slot_s: float) -> list[Playback]:
    """Where commands are rarer than slots, they were either sent so or thinned by the logger."""
    rare = any(not s.thinned and s.commands.period_s > 1.4 * slot_s for s in segments)
    return [Playback(segments, slot_s, thinned) for thinned in {False, rare}]


def _explore(search: ParameterSearch[Airframe], playback: Playback) -> _Fit:
    """A fit from two starts, since a long lag with much drag mimics a short one with little."""
    slots = np.arange(len(playback.commands) + 1)
    seen = np.column_stack([np.interp(slots, playback.places, v) for v in playback.measured.T])
    seen[0] = 0.0
    errors = _errors(
        playback, at_rest(np.zeros_like(seen))._replace(velocity_m_s=seen), _ROUGH_SLOTS
    )
    likeliest = min(search.guesses(_GUESSES), key=lambda guess: _rms(errors(guess)))
    rough = [search.refine(guess, errors, 1e-2) for guess in (search.start, likeliest)]
    if search.are_close(*rough):
        del rough[1]
    return min((_polish(search, guess, playback) for guess in rough), key=_error)


def _polish(search: ParameterSearch[Airframe], guess: Airframe, playback: Playback) -> _Fit:
    errors = _errors(playback, playback.run(guess), _FINE_SLOTS)
    guess = search.refine(guess, errors, 1e-3)
    # A limit that is too high to be reached has no gradient that would bring it down.
    lowered = min(search.lowered(guess), key=lambda other: _rms(errors(other)))
    if lowered is not guess:
        guess = search.refine(lowered, errors, 1e-3)
    return _Fit(guess, _rms(errors(guess)))


def _errors(playback: Playback, near: Drone, lead_in: int) -> Callable[[Airframe], Floats]:
    return lambda airframe: softened(playback.quick_errors(airframe, near, lead_in), _GLITCH_M_S)


def _rms(vectors: Floats) -> float:
    return float(np.sqrt(np.mean(np.sum(vectors**2, axis=1))))
