"""A flight as our agent logged it."""

import math
from pathlib import Path

import numpy as np

from ground_station.calibration.recording import (
    Floats,
    Recording,
    VelocitySeries,
    power_samples,
    segments,
)
from ground_station.calibration.throughput import Throughput
from uav_agent.log import read_log
from uav_agent.records import Ending, Header, Setpoint, VehicleState

_AIRBORNE_M = 1.5
_LEVEL_M_S = 1.0


def read_own_log(path: Path) -> Recording:
    commands, velocities, power = [], [], []
    measured = following = False
    throughput = Throughput()
    for record in read_log(path):
        throughput.add(record)
        if isinstance(record, Header):
            measured = record.energy_source == "measured"
        elif isinstance(record, VehicleState):
            airborne = record.armed and record.z_m > _AIRBORNE_M
            # During a handover, setpoints are sent while the pilot still flies.
            following = airborne and record.mode.lower() == "offboard"
            velocities.append((record.time_s, record.vx_m_s, record.vy_m_s))
            if measured and airborne and abs(record.vz_m_s) < _LEVEL_M_S:
                power.append((math.hypot(record.vx_m_s, record.vy_m_s), record.power_w))
        elif isinstance(record, Setpoint):
            sent = (record.vx_m_s, record.vy_m_s) if following else (math.nan, math.nan)
            commands.append((record.time_s, *sent))
        elif isinstance(record, Ending) and record.energy_source == "modelled":
            power.clear()  # the sensor failed at some point
    speed_m_s, power_w = np.reshape(power, (-1, 2)).T
    found = segments(_series(commands), _series(velocities))
    return Recording(path.name, found, power_samples(speed_m_s, power_w), throughput.samples())


def _series(rows: list[tuple[float, float, float]]) -> VelocitySeries:
    table: Floats = np.reshape(rows, (-1, 3))
    return VelocitySeries(table[:, 0], table[:, 1:])
