"""From flight files to the fitted parts of a scenario."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic

import msgspec
import numpy as np
import tomli_w
from mcap.writer import MCAP0_MAGIC

from ground_station.calibration import airframe, curves, from_ulog
from ground_station.calibration.airframe import Match
from ground_station.calibration.from_csv import read_csv
from ground_station.calibration.from_log import read_own_log
from ground_station.calibration.recording import Floats, Recording
from ground_station.calibration.search import P
from sim_bridge.missions.scenario import FORMAT_VERSION, Scenario
from sim_bridge.physics.airframe import Airframe, VelocityLoop
from sim_bridge.physics.channel import Channel
from sim_bridge.physics.power import Power
from sim_bridge.scenario.layers import is_own
from sim_bridge.tables.formats import HEAD_BYTES, other_format
from uav_agent.errors import InputError, command, option

MAX_FLIGHT_S = 4 * 3600


@dataclass(frozen=True)
class AirframeFit:
    before: Airframe
    after: Airframe
    fit: Match
    check: Match | None
    before_rms_m_s: float  # on the check flight, or else on the fitted ones


@dataclass(frozen=True)
class CurveFit(Generic[P]):
    before: P
    after: P
    samples: Floats


@dataclass(frozen=True)
class Calibration:
    airframe: AirframeFit | None
    power: CurveFit[Power] | None
    channel: CurveFit[Channel] | None
    notes: list[str]

    def tables(self) -> dict[str, dict[str, Any]]:
        """The fitted parts as tables of a scenario."""
        parts = {"airframe": self.airframe, "power": self.power, "channel": self.channel}
        tables = {name: msgspec.to_builtins(fit.after) for name, fit in parts.items() if fit}
        for table in tables.values():
            if is_own(table["kind"]):  # or it would be looked for beside the file that we write
                table["kind"] = str(Path(table["kind"]).absolute())
        return tables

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


def calibrate(
    scenario: Scenario, flights: Sequence[Recording], check: Recording | None = None
) -> Calibration:
    """Fit each part that the flights show. A flight too still to show any is refused."""
    segments = [segment for flight in flights for segment in flight.segments]
    for found in (segments, check.segments if check else []):
        if sum(segment.duration_s for segment in found) > MAX_FLIGHT_S:
            raise InputError(f"the limit is {MAX_FLIGHT_S // 3600} hours of flight; give less")
    names = ", ".join(flight.name for flight in flights)
    throughput = np.concatenate([flight.throughput for flight in flights])
    channel, notes = None, []
    if len(throughput) >= curves.LEAST_THROUGHPUT_SAMPLES:
        fitted_channel = curves.fit_channel(scenario.channel, throughput)
        channel = CurveFit(scenario.channel, fitted_channel, throughput)
        notes.append(_span("channel", "distances", throughput[:, 0], "m"))
    elif len(throughput):
        notes.append(
            f"The channel was not fitted: devices filled their slots for only {len(throughput)} s "
            f"of the {curves.LEAST_THROUGHPUT_SAMPLES} needed. Give them more to send."
        )

    if lack := airframe.too_little_movement(segments):
        message = (
            f"too little movement to fit the airframe: {names} has {lack}. Fly a minute or more of "
            "speed changes and reversals by velocity commands in Offboard; "
            f"{command('fly')} with {option('pattern', True)} does that inside the fence"
        )
        if channel is None:
            raise InputError(message)
        return Calibration(None, None, channel, [*notes, f"There was {message}."])

    fit = _fit_airframe(scenario, flights, check)
    notes += _airframe_notes(scenario, fit)
    drawn = np.concatenate([flight.power for flight in flights])
    if len(drawn) < curves.LEAST_POWER_SAMPLES:
        notes.append("The power curve was not fitted: no flight has a real current sensor's data.")
        return Calibration(fit, None, channel, notes)
    power = CurveFit(scenario.power, curves.fit_power(scenario.power, drawn), drawn)
    return Calibration(fit, power, channel, [*notes, _span("power", "speeds", drawn[:, 0], "m/s")])


def _fit_airframe(
    scenario: Scenario, flights: Sequence[Recording], check: Recording | None
) -> AirframeFit:
    segments = [segment for flight in flights for segment in flight.segments]
    if check and not check.segments:
        raise InputError(f"{check.name} has no flight on velocity commands to check against")
    before, slot_s = scenario.airframe, scenario.slot_s
    fitted = airframe.fit_airframe(before, segments, slot_s)
    fit = airframe.compare(fitted, segments, slot_s)
    if not fit.rms_m_s < 0.6 * fit.spread_m_s:
        raise InputError(
            f"the velocities in {', '.join(flight.name for flight in flights)} do not follow the "
            f"commands: the best fit is off by {fit.rms_m_s:.2f} m/s RMS. "
            "Are north and east swapped in one of them, or their signs or units different?"
        )
    checked = airframe.compare(fitted, check.segments, slot_s) if check else None
    unfitted = airframe.compare(before, check.segments if check else segments, slot_s)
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


def _span(part: str, what: str, values: Floats, unit: str) -> str:
    return f"The {part} fit covers {what} from {values.min():.0f} to {values.max():.0f} {unit}."
