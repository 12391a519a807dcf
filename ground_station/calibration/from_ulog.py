"""A flight as PX4 logged it."""

import contextlib
import io
from pathlib import Path

import numpy as np
from pyulog import ULog

from ground_station.calibration.recording import (
    Floats,
    Recording,
    VelocitySeries,
    power_samples,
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
_OFFBOARD = 14  # vehicle_status.nav_state
_LEVEL_M_S = 1.0  # the power curve is for level flight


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
        self.further_batteries = [
            found.data for found in datasets if found.name == "battery_status" and found.multi_id
        ]

    def __contains__(self, topic: str) -> bool:
        return topic in self._data

    def get(self, topic: str, field: str) -> Floats:
        if field not in self._data.get(topic, ()):
            raise InputError(
                f"{self._path} has no {topic}.{field}; log a flight with PX4 1.14 or later, "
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
        if "vehicle_land_detected" not in self:
            return np.ones_like(time_s)
        return 1 - self.at(time_s, "vehicle_land_detected", "ground_contact")


def read_ulog(path: Path) -> Recording:
    log = _Topics(path)
    found = segments(_commands(log), _velocities(log))
    return Recording(path.name, [part._replace(thinned=True) for part in found], _power(log))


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
    topic = "vehicle_local_position"
    velocities = np.column_stack([log.get(topic, "vy"), log.get(topic, "vx")])
    valid = log.get(topic, "v_xy_valid") > 0
    return VelocitySeries(log.time_s(topic), np.where(valid[:, None], velocities, np.nan))


def _power(log: _Topics) -> Floats:
    if "battery_status" not in log or log.get("vehicle_status", "hil_state").any():
        return np.empty((0, 2))
    time_s = log.time_s("battery_status")
    north, east, down = (log.at(time_s, "vehicle_local_position", v) for v in ("vx", "vy", "vz"))
    power_w = log.get("battery_status", "voltage_v") * log.get("battery_status", "current_a")
    for pack in log.further_batteries:  # one with no sensor reports a current of −1
        pack_w = np.nan_to_num(pack["voltage_v"] * pack["current_a"]).clip(min=0)
        power_w += np.interp(time_s, pack["timestamp"] / 1e6, pack_w, left=0)
    level = (log.airborne(time_s) > 0) & (np.abs(down) < _LEVEL_M_S)
    return power_samples(np.hypot(north, east)[level], power_w[level])
