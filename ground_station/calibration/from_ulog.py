"""A flight as PX4 logged it."""

import contextlib
import io
from pathlib import Path

import numpy as np
from pyulog import ULog

from ground_station.calibration.consumption import Consumption, Signal, consumption
from ground_station.calibration.recording import (
    Floats,
    Recording,
    VelocitySeries,
    segments,
)
from uav_agent.errors import InputError

MAGIC = b"ULog\x01\x12\x35"
MAX_BYTES = 2_000_000_000

_TOPICS = [
    "trajectory_setpoint",
    "vehicle_local_position",
    "vehicle_status",
    "vehicle_land_detected",
    "battery_status",
]
_MOTION = "vehicle_local_position"
_OFFBOARD = 14  # vehicle_status.nav_state
_FIXED_WING, _ROVER = 2, 3  # vehicle_status.vehicle_type
_ONE_CELL_V = 2.5


class _Topics:
    """The first instance of each topic that we use, and every battery."""

    def __init__(self, path: Path) -> None:
        self._path = path
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_BYTES / 1e9:g} GB for a ULog")
        try:
            with contextlib.redirect_stdout(io.StringIO()):  # pyulog prints its complaints
                datasets = ULog(str(path), _TOPICS).data_list
        except Exception:  # damaged bytes raise anything from struct.error to RecursionError
            raise InputError(f"{path} is a damaged ULog") from None
        self._data = {found.name: found.data for found in datasets if found.multi_id == 0}
        self.batteries = [found.data for found in datasets if found.name == "battery_status"]

    def has(self, topic: str, field: str) -> bool:
        return field in self._data.get(topic, ())

    def get(self, topic: str, field: str) -> Floats:
        if not self.has(topic, field):
            raise InputError(
                f"{self._path} has no {topic}.{field}; log a flight "
                "with the default set in SDLOG_PROFILE"
            )
        with np.errstate(invalid="ignore"):
            return np.asarray(self._data[topic][field], dtype=np.float64)

    def time_s(self, topic: str) -> Floats:
        return self.get(topic, "timestamp") / 1e6

    def at(self, time_s: Floats, topic: str, field: str) -> Floats:
        """The field's latest value at each time."""
        latest = np.searchsorted(self.time_s(topic), time_s, "right") - 1
        return self.get(topic, field).take(latest, mode="clip")

    def airborne(self, time_s: Floats) -> Floats:
        flying = np.ones_like(time_s)
        for field in "landed", "ground_contact":
            if self.has("vehicle_land_detected", field):
                flying *= 1 - self.at(time_s, "vehicle_land_detected", field)
        return flying

    def on_rotors(self, time_s: Floats) -> Floats:
        """A VTOL aircraft changes its type in flight."""
        if self.has("vehicle_status", "is_rotary_wing"):  # before PX4 1.10
            return self.at(time_s, "vehicle_status", "is_rotary_wing")
        kind = self.at(time_s, "vehicle_status", "vehicle_type")
        return np.isin(kind, (_FIXED_WING, _ROVER), invert=True).astype(float)


def read_ulog(path: Path) -> Recording:
    log = _Topics(path)
    # Before PX4 1.14 a setpoint had another form, and it is not logged before a flight.
    commanded = log.has("trajectory_setpoint", "velocity[0]")
    found = segments(_commands(log), _velocities(log)) if commanded else []
    blind = log.has(_MOTION, "v_xy_valid") and not log.get(_MOTION, "v_xy_valid").any()
    power = _power(log, blind)
    notes: tuple[str, ...] = ()
    if blind and isinstance(power, Consumption):
        notes = ("PX4 had no horizontal velocity, so the flight is taken as a hover",)
    return Recording(path.name, [part._replace(thinned=True) for part in found], power, notes=notes)


def _commands(log: _Topics) -> VelocitySeries:
    """Plain velocity commands in Offboard. A position or a feed-forward changes the answer."""
    topic = "trajectory_setpoint"
    time_s = log.time_s(topic)
    commands = np.column_stack([log.get(topic, "velocity[1]"), log.get(topic, "velocity[0]")])
    plain = (
        (log.at(time_s, "vehicle_status", "nav_state") == _OFFBOARD)
        & (log.airborne(time_s) > 0)
        & np.isnan(log.get(topic, "position[0]"))
        & (np.nan_to_num(log.get(topic, "acceleration[0]")) == 0)
    )
    return VelocitySeries(time_s, np.where(plain[:, None], commands, np.nan))


def _velocities(log: _Topics) -> VelocitySeries:
    topic = _MOTION
    velocities = np.column_stack([log.get(topic, "vy"), log.get(topic, "vx")])
    valid = log.get(topic, "v_xy_valid") > 0
    return VelocitySeries(log.time_s(topic), np.where(valid[:, None], velocities, np.nan))


def _power(log: _Topics, blind: bool) -> Consumption | str:
    if not log.has(_MOTION, "vz"):
        return f"it has no {_MOTION}; log with the default set in SDLOG_PROFILE"
    time_s = log.time_s(_MOTION)
    if not (airborne := log.airborne(time_s)).any():
        return "it never left the ground"
    if not (airborne := airborne * log.on_rotors(time_s)).any():
        return "it is not of a multirotor, and the curve is a rotary wing's"
    if log.get("vehicle_status", "hil_state").any():
        return "PX4 was in HIL, where its current is made up; give the flight's uavmec log"
    if isinstance(power_w := _battery_w(log), str):
        return power_w
    level = np.zeros((len(time_s), 2)) if blind else _velocities(log).values
    east, north, up = (Signal(time_s, axis) for axis in (*level.T, -log.get(_MOTION, "vz")))
    return consumption(power_w, (east, north, up), Signal(time_s, airborne))


def _battery_w(log: _Topics) -> Signal | str:
    """Summed over the packs. One with no sensor reports a current of −1, or a constant."""
    packs = []
    for pack in (p for p in log.batteries if {"timestamp", "voltage_v", "current_a"} <= p.keys()):
        with np.errstate(invalid="ignore"):
            volts, amps = (np.asarray(pack[k], np.float64) for k in ("voltage_v", "current_a"))
        known = np.isfinite(volts) & np.isfinite(amps) & (amps >= 0)
        if known.any() and np.ptp(amps[known]) > 0:
            packs.append((pack["timestamp"][known] / 1e6, volts[known], amps[known]))
    if not log.batteries:
        return "it has no battery_status"
    if not packs:
        return "its battery has no current sensor, or is simulated"
    if (most_v := max(np.median(volts) for _, volts, _ in packs)) < _ONE_CELL_V:
        return f"its battery reads {most_v:.1f} V, so no power module was measuring"
    signals = [Signal(time_s, volts * amps) for time_s, volts, amps in packs]
    time_s = max((signal.time_s for signal in signals), key=len)
    return Signal(time_s, np.nansum([signal.at(time_s) for signal in signals], axis=0))
