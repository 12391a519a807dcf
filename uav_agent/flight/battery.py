"""When to turn for home: while the charge left still covers the way, at the drain seen so far."""

import math
from typing import NamedTuple

from uav_agent.flight.vehicle import Vehicle

_RESERVE = 0.15  # to be left on landing; PX4's own low-battery level
_SAFETY_FACTOR = 1.3
_CRUISE_M_S = 5.0  # of PX4's Return
_VERTICAL_M_S = 1.2
_TURN_AND_TOUCHDOWN_S = 15.0  # Return brakes and turns first, and crawls the last metres
_MEASURED_OVER = 0.029  # the charge is reported in whole per cent
# In the upper half of the charge, a fall quicker than this is the voltage sagging under load
# (or PX4 SITL's battery, which drops to 50% in half a minute and stays there).
_UPPER_HALF = 0.495
_FASTEST_REAL_DRAIN_PER_S = 1 / 600


class Drain(NamedTuple):
    """The charge at some time, and how fast it fell before."""

    time_s: float = 0.0
    fraction: float = -1.0
    per_s: float = 0.0


def follow(drain: Drain, vehicle: Vehicle) -> Drain:
    fraction = vehicle.battery_fraction
    if fraction is None:
        return drain
    if fraction > drain.fraction or vehicle.landed:
        return Drain(vehicle.time_s, fraction, drain.per_s)
    fallen, elapsed_s = drain.fraction - fraction, vehicle.time_s - drain.time_s
    if fallen < _MEASURED_OVER or elapsed_s <= 0:
        return drain
    return Drain(vehicle.time_s, fraction, fallen / elapsed_s)


def must_return(drain: Drain, vehicle: Vehicle, return_height_m: float) -> bool:
    fraction, position, home = vehicle.battery_fraction, vehicle.position, vehicle.home
    if fraction is None:
        return False
    height_m = position.z - home.z
    vertical_m = 2 * max(height_m, return_height_m) - height_m
    way_s = math.dist(position[:2], home[:2]) / _CRUISE_M_S + vertical_m / _VERTICAL_M_S
    way_s += _TURN_AND_TOUCHDOWN_S
    per_s = drain.per_s
    if fraction > _UPPER_HALF:
        per_s = min(per_s, _FASTEST_REAL_DRAIN_PER_S)
    return fraction <= _RESERVE + _SAFETY_FACTOR * per_s * way_s
