"""One picture of a calibration: what was measured, beside what the fitted parts give."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ground_station.calibration.airframe import Match
from ground_station.calibration.energy import PowerFit
from ground_station.calibration.fit import Calibration, CurveFit
from ground_station.calibration.recording import Floats
from sim_bridge.physics.channel import Channel

_SHOWN_S = 240.0  # any more could not be read
_MOST_POINTS = 3000
_MEASURED, _FITTED, _OTHER = "#0072B2", "#D55E00", "#999999"


def plot(found: Calibration, path: Path) -> None:
    matches = {"Fit": found.airframe.fit, "Check": found.airframe.check} if found.airframe else {}
    rows = 2 * sum(map(bool, matches.values())) + 2 * bool(found.power) + bool(found.channel)
    figure = Figure((11, 0.4 + 2.1 * rows))
    figure.subplots_adjust(0.07, 0.25 / rows, 0.98, 1 - 0.16 / rows, 0.2, 0.6)
    places = iter(figure.add_gridspec(rows, 1))
    for title, match in matches.items():
        if match:
            for axis in (0, 1):
                _velocity(figure.add_subplot(next(places)), title, match, axis)
    if found.power:
        _power_in_time(figure.add_subplot(next(places)), found.power)
        halves = next(places).subgridspec(1, 2)
        _power(figure.add_subplot(halves[0]), found.power)
        _flights(figure.add_subplot(halves[1]), found.power)
    if found.channel:
        _channel(figure.add_subplot(next(places)), found.channel)
    for axes in figure.axes:
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(loc="lower right", bbox_to_anchor=(1, 0.97), ncols=3, frameon=False, fontsize=8)
    figure.savefig(path, dpi=110)


def _velocity(axes: Axes, title: str, match: Match, axis: int) -> None:
    shown = match.time_s <= _SHOWN_S
    for values, label, colour, width in (
        (match.commanded, "command", _OTHER, 0.7),
        (match.measured, "flown", _MEASURED, 1.8),
        (match.predicted, "model, open loop", _FITTED, 0.9),
    ):
        axes.plot(match.time_s[shown], values[shown, axis], color=colour, lw=width, label=label)
    axes.set(xlabel="time (s)", ylabel=f"{('east', 'north')[axis]} (m/s)")
    axes.margins(x=0)
    if axis == 0:
        part = "" if shown.all() else f" (the first {_SHOWN_S:g} of {match.time_s[-1]:.0f} s shown)"
        axes.set_title(f"{title}: {match.rms_m_s:.2f} m/s RMS{part}", loc="left", fontsize=10)


def _power_in_time(axes: Axes, fit: PowerFit) -> None:
    """The longest check flight, or else the longest of the fitted."""
    flight = max(fit.flights, key=lambda each: (each.checked, len(each.flown.drawn.time_s)))
    drawn, shown = flight.flown.drawn, slice(0, 2 * int(_SHOWN_S))
    axes.plot(drawn.power_w[shown], color=_MEASURED, lw=1.4, label="measured")
    axes.plot(flight.flown.predicted_w(fit.after)[shown], color=_FITTED, lw=1.1, label="fitted")
    axes.set(xlabel="time in the air (s)", ylabel="power (W)", ylim=(0, None))
    axes.margins(x=0)
    title = f"{'Check' if flight.checked else 'Fit'}: {flight.name:.60}, {flight.error:+.1%}"
    axes.set_title(title, loc="left", fontsize=10, parse_math=False)


def _power(axes: Axes, fit: PowerFit) -> None:
    """Each second, less what the fit puts down to its climb, its turn and its load."""
    flights = [flight.flown for flight in fit.flights if not flight.checked]
    flown_m_s = np.concatenate([np.hypot(*f.air_m_s.T).mean(axis=0) for f in flights])
    errors_w = np.concatenate([f.drawn.power_w - f.predicted_w(fit.after) for f in flights])
    speed_m_s = np.linspace(0, max(flown_m_s.max(), 10), 100)
    before, after = (np.vectorize(part.steady_w)(speed_m_s) for part in (fit.before, fit.after))
    samples = np.column_stack([flown_m_s, np.interp(flown_m_s, speed_m_s, after) + errors_w])
    _curve(axes, samples, speed_m_s, before, after)
    axes.set(xlabel="airspeed (m/s)", ylabel="steady, level power (W)")


def _flights(axes: Axes, fit: PowerFit) -> None:
    axes.axhline(0, color=_OTHER, lw=0.8)
    for checked, label, colour in (False, "fitted to", _OTHER), (True, "check", _FITTED):
        if rows := [(f.measured_w, 100 * f.error) for f in fit.flights if f.checked == checked]:
            axes.plot(*np.transpose(rows), "o", color=colour, ms=4, label=label)
    most = max(5, *(120 * abs(flight.error) for flight in fit.flights))
    axes.set(xlabel="a flight's mean power (W)", ylabel="error (%)", ylim=(-most, most))


def _channel(axes: Axes, fit: CurveFit[Channel]) -> None:
    distance_m = np.linspace(0, fit.samples[:, 0].max(), 100)
    height_m = float(np.median(fit.samples[:, 1]))
    before, after = (part.rate_mbit_s(distance_m, height_m) for part in (fit.before, fit.after))
    _curve(axes, fit.samples, distance_m, before, after)
    axes.set(xlabel=f"distance (m), from a height of {height_m:.0f} m", ylabel="rate (Mbit/s)")


def _curve(axes: Axes, samples: Floats, x: Floats, before: Floats, after: Floats) -> None:
    some = samples[:: 1 + len(samples) // _MOST_POINTS]
    axes.plot(some[:, 0], some[:, -1], ".", color=_MEASURED, ms=5, alpha=0.4, label="measured")
    axes.plot(x, before, "--", color=_OTHER, label="before")
    axes.plot(x, after, color=_FITTED, label="fitted")
    axes.set_ylim(bottom=0)
