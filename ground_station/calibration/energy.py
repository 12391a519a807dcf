"""The power table of a calibration: which flights count, how well each is predicted, and notes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from ground_station.calibration import power_fit
from ground_station.calibration.consumption import STEP_S, STEPS, Consumption
from ground_station.calibration.playback import Playback
from ground_station.calibration.power_fit import Sortie
from ground_station.calibration.recording import Recording, Segment
from sim_bridge.missions.scenario import Scenario
from sim_bridge.physics.aircraft import Quadrotor, is_given, power_curve
from sim_bridge.physics.airframe import Airframe
from sim_bridge.physics.power import Power, RotaryWing
from uav_agent.errors import InputError

_STRAY, _ANOTHER_AIRCRAFT = 0.15, 0.35
_UNSURE, _GUST_S = 0.02, 10
_TO_FLY = {
    "speed": "at several speeds",
    "climbing": "climbs",
    "descending": "descents",
    "turning": "sharp turns and stops, logged at 2 Hz or more",
}


class Judged(NamedTuple):
    """One flight's mean power in the air."""

    name: str
    flown: Sortie
    checked: bool  # the fit has not seen it
    estimated: bool  # its wind
    measured_w: float
    predicted_w: float
    before_w: float

    @property
    def error(self) -> float:
        return self.predicted_w / self.measured_w - 1

    @property
    def wind(self) -> tuple[float, float] | None:
        """Its speed, and the bearing that it comes from."""
        if self.flown.wind is None:
            return None
        east, north = self.flown.wind
        return math.hypot(east, north), math.degrees(math.atan2(-east, -north)) % 360


@dataclass(frozen=True)
class PowerFit:
    before: Power
    after: Power
    flights: list[Judged]
    undetermined: list[str]
    notes: list[str]

    def error(self, checked: bool) -> float | None:
        """The mean size of the error in a flight's mean power."""
        errors = [abs(flight.error) for flight in self.flights if flight.checked == checked]
        return fmean(errors) if errors else None

    @property
    def error_before(self) -> float:
        """On the check flights, or else on the fitted ones."""
        flights = [flight for flight in self.flights if flight.checked] or self.flights
        return fmean(abs(flight.before_w / flight.measured_w - 1) for flight in flights)


def fit_energy(
    scenario: Scenario,
    flights: Sequence[Recording],
    checks: Sequence[Recording],
    airframe: Airframe | None,
) -> PowerFit | None:
    """`airframe` is the one that was fitted to these flights, if any was."""
    usable, notes = _drawn(flights, airframe, scenario.slot_s), []
    if not usable:
        return None
    if real := [(name, drawn) for name, drawn in usable if not drawn.on_bridge]:
        simulated = [name for name, drawn in usable if drawn.on_bridge]
        notes += [
            f"The power of {name} is the HIL bridge's, and is left out." for name in simulated
        ]
        usable = real
    quad = scenario.quadrotor
    if not quad.described:
        quad = next((drawn.aircraft for _, drawn in usable if drawn.aircraft), quad)
    given = [_conditions(scenario, quad, drawn) for _, drawn in usable]
    curve, flown = power_fit.fit_power(scenario.power, quad, given)
    if type(curve) is RotaryWing:
        own = not real and not any(drawn.follows_curve for _, drawn in usable)
        curve = replace(curve, from_bridge=own, mass_kg=quad.mass_kg if quad.described else None)
    before = power_curve(scenario.power, replace(scenario.quadrotor, payload_kg=0.0))

    def judged(name: str, given: Sortie, flown: Sortie, checked: bool) -> Judged:
        watts = flown.drawn.power_w, flown.predicted_w(curve), given.predicted_w(before)
        measured_w, predicted_w, before_w = (float(each.mean()) for each in watts)
        estimated = flown.wind != given.wind
        return Judged(name, flown, checked, estimated, measured_w, predicted_w, before_w)

    rows = [judged(n, g, f, False) for (n, _), g, f in zip(usable, given, flown, strict=True)]
    if len(rows) > 1 and any(abs(row.error) > _ANOTHER_AIRCRAFT for row in rows):
        least, *_, most = sorted(rows, key=lambda row: -row.error)
        raise InputError(
            f"no one curve fits these flights: {least.name} drew {least.measured_w:.0f} W, and "
            f"{most.name} {most.measured_w:.0f} W. Give the flights of one aircraft and load"
        )
    for name, drawn in _drawn(checks, airframe, scenario.slot_s):
        other = _conditions(scenario, quad, drawn)
        rows.append(judged(name, other, power_fit.with_wind(curve, other), True))
    undetermined = power_fit.unshown(given)
    notes += _notes(scenario, quad, curve, rows, undetermined)
    return PowerFit(before, curve, rows, undetermined, notes)


def _drawn(
    flights: Sequence[Recording], airframe: Airframe | None, slot_s: float
) -> list[tuple[str, Consumption]]:
    return [
        (f.name, _as_simulated(f.power, f.segments, airframe, slot_s) if airframe else f.power)
        for f in flights
        if isinstance(f.power, Consumption)
    ]


def _as_simulated(
    drawn: Consumption, segments: Sequence[Segment], airframe: Airframe, slot_s: float
) -> Consumption:
    """With the simulator's acceleration and jerk, wherever every command is known.

    Its drone answers more smoothly than a real one. A prediction has only that motion to go by, so
    the cost of a manoeuvre is fitted against it.
    """
    acceleration, jerk = drawn.acceleration_m_s2.copy(), drawn.jerk_m_s3.copy()
    time_s = drawn.time_s[:, None] + np.arange(STEPS) * STEP_S
    for segment in segments:
        if segment.thinned or segment.commands.period_s > 1.4 * slot_s:
            continue
        states = Playback([segment], slot_s).run(airframe)
        slots = np.floor((time_s - segment.velocities.time_s[0]) / slot_s + 1e-6).astype(int)
        count = math.ceil(segment.duration_s / slot_s)
        inside = (slots >= 0) & (slots < count)
        for rates, values in (acceleration, states.velocity_m_s), (jerk, states.acceleration_m_s2):
            rates[inside] = np.diff(values, axis=0)[-count:][slots[inside]] / slot_s
    return drawn._replace(acceleration_m_s2=acceleration, jerk_m_s3=jerk)


def _conditions(scenario: Scenario, quad: Quadrotor, drawn: Consumption) -> Sortie:
    stated = scenario.quadrotor.wind_east_north_m_s if scenario.quadrotor.wind_m_s else None
    return Sortie(drawn, drawn.wind or stated, (drawn.aircraft or quad).takeoff_kg / quad.mass_kg)


def _standard_error(rows: list[Judged], curve: Power) -> float:
    """Of the mean power, from stretches that each outlast a gust."""
    errors = np.concatenate(
        [(r.flown.predicted_w(curve) - r.flown.drawn.power_w) / r.measured_w for r in rows]
    )
    means = [part.mean() for part in np.array_split(errors, max(2, len(errors) // _GUST_S))]
    return float(np.std(means, ddof=1)) / math.sqrt(len(means))


def _notes(
    scenario: Scenario, quad: Quadrotor, curve: Power, rows: list[Judged], undetermined: list[str]
) -> list[str]:
    fitted = [row for row in rows if not row.checked]
    speeds_m_s = np.concatenate([np.hypot(*row.flown.air_m_s.T).ravel() for row in fitted])
    slowest, fastest = np.quantile(speeds_m_s, [0.01, 0.99])
    notes = [f"The power fit covers airspeeds from {slowest:.0f} to {fastest:.0f} m/s."]
    if undetermined := [term for term in undetermined if term in _TO_FLY]:
        source = "a usual multirotor's"
        if quad.described or is_given(scenario.power):
            source = "the scenario's"
        notes.append(
            f"The flights do not show the power of {', '.join(undetermined)}, so that is {source}, "
            f"scaled to the power that was measured. To fit it, fly "
            f"{'; '.join(_TO_FLY[term] for term in undetermined)}."
        )
    if unknown := sum(row.wind is None for row in fitted):
        notes.append(
            f"The air was taken as still in {unknown} of {len(fitted)} flights, which keep to too "
            "few bearings to show a wind. If you know it, set quadrotor.wind_m_s and "
            "quadrotor.wind_from_deg."
        )
    if any(row.wind and row.wind[0] >= 1 for row in fitted):
        notes.append("The curve is for still air; a scenario's quadrotor.wind_m_s adds the wind.")
    if any(row.flown.load != 1 for row in fitted):
        notes.append(f"The curve is for {quad.mass_kg:g} kg; quadrotor.payload_kg adds a load.")
    if (unsure := _standard_error(fitted, curve)) > _UNSURE:
        notes.append(
            f"The power varies in ways that the curve does not explain, as in gusts, so its "
            f"size is unsure by {unsure:.1%}, and its shape by more. Give more flight."
        )
    if strays := [row.name for row in rows if abs(row.error) > _STRAY]:
        notes.append(
            f"The curve is over {_STRAY:.0%} off for {', '.join(strays)}. "
            "Were all flights made with one aircraft, load and current sensor?"
        )
    return notes
