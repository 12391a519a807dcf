"""Fits a power curve to what flights drew, and to the wind that each flew in.

The search starts from a curve of the right size and a usual shape. It moves only the terms that the
flights show, and those only as far as the flights outweigh that start.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from scipy.linalg import block_diag
from scipy.optimize import least_squares

from ground_station.calibration.consumption import STEP_S, STEPS, Consumption, Floats, Wind
from ground_station.calibration.search import ParameterSearch
from sim_bridge.physics.aircraft import (
    GRAVITY_M_S2,
    Quadrotor,
    is_given,
    loaded,
    power_curve,
    rotors_curve,
)
from sim_bridge.physics.power import Power, RotaryWing

CALM = (0.0, 0.0)

# For each term, its keys, and how far the log of each may be from the start: a standard deviation.
_TERMS = {
    "speed": {"blade_w": 0.4, "induced_speed_m_s": 0.3, "tip_speed_m_s": 0.4, "drag_ratio": 1.0},
    "climbing": {"climb_n": 0.7},
    "descending": {"descent_n": 0.7},
    "turning": {"manoeuvre_w": 1.0},
    "rocking": {"jerk_w": 1.5},
}
_WATTS = "blade_w", "induced_w", "drag_ratio", "climb_n", "descent_n", "manoeuvre_w", "jerk_w"
_ONLY_MULTIPLY = "air_density_kg_m3", "solidity", "disc_area_m2"  # `drag_ratio`
_WIND_M_S = 4.0  # the standard deviation of a wind that nothing is known of
_WINDS_TRIED = CALM, (5.0, 0.0), (-5.0, 0.0), (0.0, 5.0), (0.0, -5.0)
_ALIKE_FOR_S = 4.0  # errors this close together have one cause, such as a gust
_LEAST_ERROR = 0.01
_MOST_S = 3000  # an even sample of longer flights gives the same curve
_SHOWN_S = 4.0
_MOVING_M_S, _CLIMBING_M_S, _TURNING_M_S2 = 2.5, 0.6, 1.5
_SLOWEST_FOR_TURNS_S = 0.5
_ROCKING_M_S3 = 5.0
_JERK_SHARE = 0.03  # of the power in a hover, at 1 g a second: where the search starts


class Sortie(NamedTuple):
    """A flight, and what the fit takes its conditions to be."""

    drawn: Consumption
    wind: Wind | None  # None until it is estimated, or if it cannot be
    load: float = 1.0  # its mass, over that of the curve

    def predicted_w(self, curve: Power) -> Floats:
        """For each second."""
        if type(curve) is RotaryWing:
            curve = loaded(curve, self.load)
        now = self.air_m_s.reshape(-1, 2)
        before = now - STEP_S * self.drawn.acceleration_m_s2.reshape(-1, 2)
        climb_m_s = self.drawn.velocity_m_s[..., 2].ravel()
        watts = curve.power_w(now, before, STEP_S) + curve.climb_w(climb_m_s)
        if curve.counts_jerk:
            watts = watts + curve.rocking_w(self.drawn.jerk_m_s3.reshape(-1, 2))
        each_second_w: Floats = np.reshape(watts, (-1, STEPS)).mean(axis=1)
        return each_second_w

    @property
    def air_m_s(self) -> Floats:
        air_m_s: Floats = self.drawn.velocity_m_s[..., :2] - (self.wind or CALM)
        return air_m_s

    @property
    def shows_wind(self) -> bool:
        """Only flight on several bearings tells a wind from the shape of the curve."""
        velocity_m_s = self.drawn.velocity_m_s[..., :2].reshape(-1, 2)
        speed_m_s = np.hypot(*velocity_m_s.T)
        moving = speed_m_s > _MOVING_M_S
        ways = velocity_m_s[moving] / speed_m_s[moving, None]
        return len(ways) * STEP_S >= 30 and math.hypot(*ways.mean(axis=0)) < 0.6


def unshown(flights: Sequence[Sortie]) -> list[str]:
    """The terms that these flights cannot determine."""
    velocity = np.concatenate([f.drawn.velocity_m_s.reshape(-1, 3) for f in flights])
    speed_m_s = np.concatenate([np.hypot(*f.air_m_s.T).ravel() for f in flights])
    turns = [
        np.hypot(*f.drawn.acceleration_m_s2.T).ravel() > _TURNING_M_S2
        for f in flights
        if f.drawn.period_s <= _SLOWEST_FOR_TURNS_S
    ]
    steps = {
        "speed": np.sum(np.abs(speed_m_s - np.median(speed_m_s)) > _MOVING_M_S),
        "climbing": np.sum(velocity[:, 2] > _CLIMBING_M_S),
        "descending": np.sum(velocity[:, 2] < -_CLIMBING_M_S),
        "turning": sum(map(np.sum, turns)),
        "rocking": sum(np.sum(np.hypot(*f.drawn.jerk_m_s3.T) > _ROCKING_M_S3) for f in flights),
    }
    return [term for term, count in steps.items() if count * STEP_S < _SHOWN_S]


def fit_power(
    power: Power, quad: Quadrotor, flights: Sequence[Sortie]
) -> tuple[Power, Sequence[Sortie]]:
    """The curve of `quad` without its payload, and the flights with their estimated winds."""
    every = math.ceil(sum(len(f.drawn.time_s) for f in flights) / _MOST_S)
    sample = [f._replace(drawn=f.drawn.only(slice(None, None, every))) for f in flights]
    start = _start(power, replace(quad, payload_kg=0.0), flights)
    held = unshown(flights)
    spreads = {k: v for term, keys in _TERMS.items() if term not in held for k, v in keys.items()}
    unknown = [f.wind is None and f.shows_wind for f in flights]
    if "rocking" not in held and not start.jerk_w:
        start = replace(start, jerk_w=_JERK_SHARE * start.steady_w(0))
    starts = [start]
    if "turning" not in held:  # even the least that `manoeuvres` adds may be more than was drawn
        starts.append(
            _sized(replace(start, manoeuvres=False, manoeuvre_w=0.0, jerk_w=0.0), flights)
        )
    searches = (
        _Search(each, spreads, sample, unknown, min(every, _ALIKE_FOR_S)) for each in starts
    )
    curve, winds, _ = min((search.run() for search in searches), key=lambda found: found.error)
    flights = [f._replace(wind=wind) for f, wind in zip(flights, winds, strict=True)]
    if type(power) is not RotaryWing:
        sample = [f._replace(wind=wind) for f, wind in zip(sample, winds, strict=True)]
        return _fit_own(power, sample), flights
    keys = ParameterSearch(curve)
    return keys.rounded(keys.within_ranges(_sized(curve, flights))), flights


def with_wind(curve: Power, flight: Sortie) -> Sortie:
    """A flight that was not fitted. Its mean power has no say in its wind."""
    if flight.wind is not None or not flight.shows_wind or type(curve) is not RotaryWing:
        return flight
    return flight._replace(wind=_Search(curve, {}, [flight], [True], 1).run().winds[0])


def _start(power: Power, quad: Quadrotor, flights: Sequence[Sortie]) -> RotaryWing:
    """An earlier fit, or else the rotors' curve: the published one is too low at speed."""
    curve = power_curve(power, quad)
    usual = _sized(rotors_curve(quad), flights)
    if type(curve) is not RotaryWing or not (is_given(power) or quad.described):
        return usual
    curve = _sized(curve, flights)
    missing = {key: getattr(usual, key) for key in _WATTS if not getattr(curve, key)}
    return replace(curve, manoeuvres=True, **missing)


def _sized(curve: RotaryWing, flights: Sequence[Sortie]) -> RotaryWing:
    """The same shape, with the flights' energy."""
    predicted_j = sum(f.predicted_w(curve).sum() for f in flights)
    return _scaled(curve, float(sum(f.drawn.power_w.sum() for f in flights) / predicted_j))


def _scaled(curve: RotaryWing, times: float) -> RotaryWing:
    return replace(curve, **{key: getattr(curve, key) * times for key in _WATTS})


class _Found(NamedTuple):
    curve: RotaryWing
    winds: list[Wind | None]
    error: float


class _Search:
    """A point holds the curve's size, the work of speeding up, the keys, and the unknown winds.

    Each is in standard deviations from the start, so that its square is its cost.
    """

    def __init__(
        self,
        start: RotaryWing,
        spreads: dict[str, float],
        flights: Sequence[Sortie],
        unknown: Sequence[bool],
        apart_s: float,
    ) -> None:
        self._start, self._spreads, self._flights, self._unknown = start, spreads, flights, unknown
        self._keys = ParameterSearch(start)
        self._shared = 2 + len(spreads)
        self._usual_w = float(np.concatenate([f.drawn.power_w for f in flights]).mean())
        self._weight = math.sqrt(apart_s / _ALIKE_FOR_S) / self._usual_w

    def run(self) -> _Found:
        point = np.zeros(self._shared + 2 * sum(self._unknown))
        point = self._best_winds(point, self._error(point))
        for _ in range(2):  # the closer the fit, the more the flights outweigh the start
            point = self._refined(point, self._error(point))
        winds = [flight.wind for flight in self._winded(point)]
        return _Found(self._curve(point), winds, self._error(point))

    def _error(self, point: Floats) -> float:
        errors_w = np.concatenate(self._errors_w(point))
        return math.hypot(float(np.std(errors_w)) / self._usual_w, _LEAST_ERROR)

    def _best_winds(self, point: Floats, error: float) -> Floats:
        """Power falls with airspeed and then rises, so a headwind can pass for a tailwind."""
        if not any(self._unknown):
            return point
        shared, count = point[: self._shared], sum(self._unknown)
        tried = [np.r_[shared, np.tile(wind, count) / _WIND_M_S] for wind in _WINDS_TRIED]
        found = [self._refined(guess, error, steps=8) for guess in [point, *tried]]
        costs = np.array([[np.sum(e**2) for e in self._errors_w(each)] for each in found])
        best = costs[:, self._unknown].argmin(axis=0)
        winds = [found[row][self._shared :].reshape(-1, 2)[n] for n, row in enumerate(best)]
        return np.concatenate([found[costs.sum(axis=1).argmin()][: self._shared], *winds])

    def _refined(self, point: Floats, error: float, steps: int = 40) -> Floats:
        def residuals(point: Floats) -> Floats:
            return np.concatenate(
                [*(e * self._weight / error for e in self._errors_w(point)), point]
            )

        pairs = zip(self._flights, self._unknown, strict=True)
        winds = block_diag(*(np.ones((len(f.drawn.time_s), 2 * own)) for f, own in pairs))
        depends = np.r_[np.c_[np.ones((len(winds), self._shared)), winds], np.eye(len(point))]
        # SciPy sizes its first step by the distance from zero, so the search is moved off it.
        found = least_squares(
            lambda moved: residuals(moved - 1 + point),
            np.ones_like(point),
            jac_sparsity=depends,
            ftol=1e-4,
            max_nfev=steps,
        )
        return np.asarray(found.x - 1 + point)

    def _curve(self, point: Floats) -> RotaryWing:
        keys = {
            key: getattr(self._start, key) * math.exp(spread * min(value, 10))
            for (key, spread), value in zip(self._spreads.items(), point[2:].tolist(), strict=False)
        }
        return self._keys.within_ranges(_scaled(replace(self._start, **keys), math.exp(point[0])))

    def _winded(self, point: Floats) -> list[Sortie]:
        winds = iter((_WIND_M_S * point[self._shared :]).tolist())
        return [
            flight._replace(wind=(next(winds), next(winds))) if unknown else flight
            for flight, unknown in zip(self._flights, self._unknown, strict=True)
        ]

    def _errors_w(self, point: Floats) -> list[Floats]:
        """Speeding up takes work, and slowing down saves it. That cancels, so no curve has it."""
        curve, mass_kg = self._curve(point), point[1] * self._start.climb_n / GRAVITY_M_S2
        return [
            flight.predicted_w(curve)
            + mass_kg * (flight.air_m_s * flight.drawn.acceleration_m_s2).sum(axis=2).mean(axis=1)
            - flight.drawn.power_w
            for flight in self._winded(point)
        ]


def _fit_own(start: Power, flights: Sequence[Sortie]) -> Power:
    measured_w = np.concatenate([f.drawn.power_w for f in flights])

    def errors(part: Power) -> Floats:
        predicted_w = np.concatenate([f.predicted_w(part) for f in flights])
        return np.asarray((predicted_w - measured_w) / measured_w.mean())

    search = ParameterSearch(start, _ONLY_MULTIPLY)
    return search.rounded(search.refine(start, errors, tolerance=1e-6))
