"""From flight files to the fitted parts of a scenario."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import tomli_w
from mcap.writer import MCAP0_MAGIC

from ground_station.calibration import airframe, curves, from_ulog
from ground_station.calibration.airframe import Match
from ground_station.calibration.energy import PowerFit, fit_energy
from ground_station.calibration.from_csv import read_csv
from ground_station.calibration.from_log import read_own_log
from ground_station.calibration.recording import Floats, Recording, Segment
from sim_bridge.missions.scenario import FORMAT_VERSION, Scenario
from sim_bridge.physics.airframe import Airframe, VelocityLoop
from sim_bridge.physics.channel import Channel
from sim_bridge.physics.part import Part
from sim_bridge.scenario.layers import is_own
from sim_bridge.tables.formats import HEAD_BYTES, other_format
from uav_agent.errors import InputError, command, option

MAX_FLIGHT_S = 4 * 3600
_SUFFIXES = ".ulg", ".mcap", ".csv", ".tsv"
_MOST_NAMED = 3


@dataclass(frozen=True)
class AirframeFit:
    before: Airframe
    after: Airframe
    fit: Match
    check: Match | None
    before_rms_m_s: float  # on the check flight, or else on the fitted ones


@dataclass(frozen=True)
class CurveFit[P: Part]:
    before: P
    after: P
    samples: Floats


@dataclass(frozen=True)
class Calibration:
    airframe: AirframeFit | None
    power: PowerFit | None
    channel: CurveFit[Channel] | None
    notes: list[str]

    def tables(self) -> dict[str, dict[str, Any]]:
        """The fitted parts as tables of a scenario."""
        parts = {"airframe": self.airframe, "power": self.power, "channel": self.channel}
        tables = {name: msgspec.to_builtins(fit.after) for name, fit in parts.items() if fit}
        for table in tables.values():
            if is_own(table["kind"]):  # or it would be looked for beside the file that we write
                table["kind"] = str(Path(table["kind"]).absolute())
        return {name: {k: v for k, v in t.items() if v is not None} for name, t in tables.items()}

    def toml(self) -> str:
        heading = '# From `uavmec calibrate`. In a scenario: extends = ["field", "THIS FILE"]\n'
        return heading + tomli_w.dumps({"format_version": FORMAT_VERSION, **self.tables()})


def read_recording(path: Path, columns: str | None = None) -> Recording:
    """A ULog, one of our logs or a table, told apart by their first bytes."""
    with path.open("rb") as file:
        start = file.read(HEAD_BYTES)
    if start.startswith(from_ulog.MAGIC):
        return from_ulog.read_ulog(path)
    if start.startswith(MCAP0_MAGIC):
        return read_own_log(path)
    if message := other_format(path, start):
        raise InputError(f"{message}. Flights are read from PX4 ULogs, uavmec logs and CSV tables")
    if not start or path.suffix.lower() in (".ulg", ".mcap", ".tlog"):
        raise InputError(f"{path} is empty, or is not a PX4 ULog, a uavmec log or a CSV table")
    return read_csv(path, columns)


def read_flights(paths: Sequence[Path], columns: str | None = None) -> list[Recording]:
    """Files, and the flight files anywhere in folders. A card from a drone holds bad ones too."""
    flights = []
    for path in paths:
        if not path.is_dir():
            flights.append(read_recording(path, columns))
            continue
        inside = (file.relative_to(path) for file in sorted(path.rglob("*")) if file.is_file())
        names = [n for n in inside if n.suffix.lower() in _SUFFIXES and not n.name.startswith(".")]
        if not names:
            raise InputError(f"{path} holds no flight: no file ends in {', '.join(_SUFFIXES)}")
        refusals = []
        for name in names:
            try:
                flights.append(read_recording(path / name, columns)._replace(name=str(name)))
            except InputError as error:
                refusals.append(error)
                flights.append(Recording(str(name), [], f"it cannot be read ({error})"))
        if len(refusals) == len(names):
            raise refusals[0]
    return flights


def calibrate(scenario: Scenario, flights: Sequence[Recording], *checks: Recording) -> Calibration:
    """Fit each part that the flights show. If they show none, they are refused."""
    for group in flights, checks:
        if sum(segment.duration_s for segment in _segments(group)) > MAX_FLIGHT_S:
            raise InputError(f"the limit is {MAX_FLIGHT_S // 3600} hours of flight; give less")
    channel, notes = _fit_channel(scenario, flights)
    lacks = [f"no power is taken from {names}: {why}" for why, names in _powerless(flights).items()]
    motion = None
    try:
        motion = _fit_airframe(scenario, flights, checks)
        notes += _airframe_notes(scenario, motion)
    except InputError as error:
        lacks.insert(0 if _segments(flights) else len(lacks), str(error))
    power = fit_energy(scenario, flights, checks, motion.after if motion else None)
    if not (motion or power or channel):
        first, *others = map(_sentence, lacks)
        raise InputError(" ".join([first[0].lower() + first[1:], *others]).removesuffix("."))
    if checks and not (motion and motion.check) and not (power and power.error(True) is not None):
        whys = [f"{names}: {why}" for why, names in _powerless(checks).items() if power]
        whys += ["there is no flight on velocity commands"] if motion else []
        raise InputError(
            f"the fit cannot be checked against {_names(checks)}: "
            + ("; ".join(whys) or "only the airframe and the power are checked")
        )
    if power:
        lacks += [
            f"the power of {n} is not checked: {why}" for why, n in _powerless(checks).items()
        ]
        remarks = _by_text((note, f) for f in (*flights, *checks) for note in f.notes)
        notes += [*power.notes, *(f"{note}: {names}." for note, names in remarks.items())]
    return Calibration(motion, power, channel, [*notes, *map(_sentence, lacks)])


def _sentence(text: str) -> str:
    return text[0].upper() + text[1:] + ("" if text.endswith("?") else ".")


def _names(flights: Sequence[Recording]) -> str:
    more = len(flights) - _MOST_NAMED
    names = ", ".join(flight.name for flight in flights[:_MOST_NAMED])
    return f"{names} and {more} more" if more > 0 else names


def _by_text(pairs: Iterable[tuple[str, Recording]]) -> dict[str, str]:
    """The names of the flights that each text is about."""
    flights = defaultdict(list)
    for text, flight in pairs:
        flights[text].append(flight)
    return {text: _names(each) for text, each in flights.items()}


def _powerless(flights: Sequence[Recording]) -> dict[str, str]:
    return _by_text((f.power, f) for f in flights if isinstance(f.power, str))


def _segments(flights: Sequence[Recording]) -> list[Segment]:
    return [segment for flight in flights for segment in flight.segments]


def _fit_channel(
    scenario: Scenario, flights: Sequence[Recording]
) -> tuple[CurveFit[Channel] | None, list[str]]:
    samples = np.concatenate([flight.throughput for flight in flights])
    if len(samples) >= curves.LEAST_THROUGHPUT_SAMPLES:
        fit = CurveFit(scenario.channel, curves.fit_channel(scenario.channel, samples), samples)
        nearest_m, farthest_m = samples[:, 0].min(), samples[:, 0].max()
        return fit, [
            f"The channel fit covers distances from {nearest_m:.0f} to {farthest_m:.0f} m."
        ]
    note = (
        f"The channel was not fitted: devices filled their slots for only {len(samples)} s "
        f"of the {curves.LEAST_THROUGHPUT_SAMPLES} needed. Give them more to send."
    )
    return None, [note] if len(samples) else []


def _fit_airframe(
    scenario: Scenario, flights: Sequence[Recording], checks: Sequence[Recording]
) -> AirframeFit:
    segments, others = _segments(flights), _segments(checks)
    if lack := airframe.too_little_movement(segments):
        cause = "the airframe cannot be fitted from 0 s of flight on velocity commands"
        if segments:
            cause = f"too little movement to fit the airframe: {_names(flights)} has {lack}"
        raise InputError(
            f"{cause}. "
            "Fly a minute or more of speed changes and reversals by velocity commands in Offboard; "
            f"{command('fly')} with {option('pattern', True)} does that inside the fence"
        )
    before, slot_s = scenario.airframe, scenario.slot_s
    fitted = airframe.fit_airframe(before, segments, slot_s)
    fit = airframe.compare(fitted, segments, slot_s)
    if not fit.rms_m_s < 0.6 * fit.spread_m_s:
        raise InputError(
            f"the velocities in {_names(flights)} do not follow the "
            f"commands: the best fit is off by {fit.rms_m_s:.2f} m/s RMS. "
            "Are north and east swapped in one of them, or their signs or units different?"
        )
    checked = airframe.compare(fitted, others, slot_s) if others else None
    unfitted = airframe.compare(before, others or segments, slot_s)
    # The scenario's speed limit is its author's choice, so a flight can only lower it.
    top_m_s = min(before.max_speed_m_s, fitted.max_speed_m_s)
    after = msgspec.structs.replace(fitted, max_speed_m_s=top_m_s)
    return AirframeFit(before, after, fit, checked, unfitted.rms_m_s)


def _airframe_notes(scenario: Scenario, fit: AirframeFit) -> list[str]:
    notes = []
    flown_m_s = np.hypot(*fit.fit.measured.T).max()
    if flown_m_s < 0.7 * fit.after.max_speed_m_s:
        notes.append(
            f"The flights reach only {flown_m_s:.1f} m/s, so the fit is untried from there to "
            f"{fit.after.max_speed_m_s:g} m/s."
        )
    if isinstance(fit.after, VelocityLoop):
        safe_m_s2 = math.floor(fit.after.max_acceleration_m_s2 / 2 * 10) / 10
        if scenario.site.braking_m_s2 > safe_m_s2:
            notes.append(
                f"The limiter relies on braking at {scenario.site.braking_m_s2:g} m/s², over half "
                f"of what this airframe gives. Set site.braking_m_s2 to {safe_m_s2:.1f} or less."
            )
    return notes
