"""A flight as our agent logged it."""

import math
from pathlib import Path

import numpy as np

from ground_station.calibration.consumption import Consumption, Signal, consumption
from ground_station.calibration.recording import Floats, Recording, VelocitySeries, segments
from ground_station.calibration.throughput import Throughput
from sim_bridge.physics.aircraft import is_given
from sim_bridge.physics.power import RotaryWing
from sim_bridge.scenario import scenario_from_dict
from uav_agent.errors import option
from uav_agent.log import read_log
from uav_agent.records import Ending, Header, Setpoint, VehicleState

_AIRBORNE_M = 1.5


def read_own_log(path: Path) -> Recording:
    commands, velocities, states = [], [], []
    header, following, failed = None, False, False
    throughput = Throughput()
    for record in read_log(path):
        throughput.add(record)
        if isinstance(record, Header):
            header = record
        elif isinstance(record, VehicleState):
            airborne = record.armed and record.z_m > _AIRBORNE_M
            # During a handover, setpoints are sent while the pilot still flies.
            following = airborne and record.mode.lower() == "offboard"
            velocities.append((record.time_s, record.vx_m_s, record.vy_m_s))
            states.append((*velocities[-1], record.vz_m_s, record.power_w, airborne))
        elif isinstance(record, Setpoint):
            sent = (record.vx_m_s, record.vy_m_s) if following else (math.nan, math.nan)
            commands.append((record.time_s, *sent))
        elif isinstance(record, Ending):
            failed = record.energy_source == "modelled"
    found = segments(_series(commands), _series(velocities))
    power = _power(header, np.reshape(states, (-1, 6)), failed) if header else "it has no header"
    return Recording(path.name, found, power, throughput.samples())


def _power(header: Header, states: Floats, sensor_failed: bool) -> Consumption | str:
    on_bridge = header.rotor_power or "HIL bridge" in header.autopilot  # older logs only name it
    if not on_bridge and header.energy_source == "modelled":
        return f"its power is modelled: it was flown without {option('current_sensor', True)}"
    if not on_bridge and sensor_failed:
        return "its current sensor failed in flight"
    east, north, up, power_w, airborne = (Signal(states[:, 0], v) for v in states.T[1:])
    drawn = consumption(power_w, (east, north, up), airborne)
    if isinstance(drawn, str):
        return drawn
    flown = scenario_from_dict(header.scenario, stand_ins=True)
    quad, power = flown.quadrotor, flown.power
    return drawn._replace(
        wind=quad.wind_east_north_m_s if on_bridge else None,
        aircraft=quad if quad.described or quad.payload_kg else None,
        on_bridge=on_bridge,
        follows_curve=isinstance(power, RotaryWing) and is_given(power) and not power.from_bridge,
    )


def _series(rows: list[tuple[float, float, float]]) -> VelocitySeries:
    table: Floats = np.reshape(rows, (-1, 3))
    return VelocitySeries(table[:, 0], table[:, 1:])
