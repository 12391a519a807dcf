"""What a flight drew, beside how it moved: whole seconds in the air, on one clock."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import binary_dilation, median_filter

from sim_bridge.physics.aircraft import Quadrotor

Floats = NDArray[np.float64]
Wind = tuple[float, float]  # the air's velocity, east and north

STEP_S = 0.1
STEPS = 10  # in a second
LEAST_S = 10

_LONGEST_GAP_S = 3.0
_IDLE_SHARE = 0.4  # of the usual power; no multirotor stays up on less for seconds
_SPIKE = 5.0  # times the usual power
_NEAR_GROUND_S = 2  # the rotors spool up and down
_FALLING_M_S = 8.0
_LEAST_W = 1.0
_NOISY_SHARE = 0.3


class Signal(NamedTuple):
    """Samples in any order. One that is not finite is missing."""

    time_s: Floats
    values: Floats

    def known(self) -> Signal:
        kept = np.isfinite(self.values) & np.isfinite(self.time_s)
        time_s, first = np.unique(self.time_s[kept], return_index=True)
        return Signal(time_s, self.values[kept][first])

    def at(self, time_s: Floats) -> Floats:
        """Interpolated; NaN beyond the ends and in gaps."""
        times, values = self.known()
        if len(times) < 2:
            return np.full_like(time_s, np.nan)
        after = np.searchsorted(times, time_s, "right").clip(1, len(times) - 1)
        found = np.interp(time_s, times, values, np.nan, np.nan)
        return np.where(times[after] - times[after - 1] <= _LONGEST_GAP_S, found, np.nan)

    def slope(self, time_s: Floats, over_s: float) -> Floats:
        return (self.at(time_s + over_s / 2) - self.at(time_s - over_s / 2)) / over_s


class Consumption(NamedTuple):
    """S seconds, each of STEPS steps."""

    time_s: Floats  # (S,)
    velocity_m_s: Floats  # (S, STEPS, 3): east, north and up, over the ground
    acceleration_m_s2: Floats  # (S, STEPS, 2)
    jerk_m_s3: Floats  # the same; too noisy to measure, so zero unless it is simulated
    power_w: Floats  # (S,)
    period_s: float  # between the logged velocities
    wind: Wind | None = None  # if the file gives it
    aircraft: Quadrotor | None = None  # if the file describes it
    on_bridge: bool = False
    follows_curve: bool = False  # the bridge's rotors were scaled to a curve of the user's

    def only(self, seconds: slice) -> Consumption:
        time_s, velocity, acceleration, jerk, power_w, *_ = self
        return self._replace(
            time_s=time_s[seconds],
            velocity_m_s=velocity[seconds],
            acceleration_m_s2=acceleration[seconds],
            jerk_m_s3=jerk[seconds],
            power_w=power_w[seconds],
        )


def consumption(
    power_w: Signal, velocity_m_s: tuple[Signal, Signal, Signal], airborne: Signal | None = None
) -> Consumption | str:
    """The seconds in the air, or why there are too few. `airborne` is 1 or 0, where it is known."""
    power_w = power_w.known()
    if airborne is not None and len(airborne.time_s) and not airborne.values.any():
        return "it never left the ground"
    if not (power_w.values > _LEAST_W).any():
        return "it has no current sensor's readings"
    seconds = np.unique(np.floor(power_w.time_s)[:, None] + np.arange(_LONGEST_GAP_S))
    grid_s = seconds[:, None] + np.arange(STEPS) * STEP_S
    drawn_w = power_w.at(grid_s).mean(axis=1)
    velocity = np.stack([axis.at(grid_s) for axis in velocity_m_s], axis=-1)
    acceleration = np.stack([axis.slope(grid_s, 2 * STEP_S) for axis in velocity_m_s[:2]], axis=-1)

    grounded: Any = np.zeros(len(seconds), bool)
    if airborne is not None:
        grounded = (airborne.at(grid_s) < 1).any(axis=1)
    if len(working_w := drawn_w[~grounded & (drawn_w > _LEAST_W)]):
        sustained_w = median_filter(working_w, 7).max()  # most of a log may be on the ground
        usual_w = np.median(working_w[working_w > sustained_w / _SPIKE])
        flying = np.isin(np.floor(power_w.time_s), seconds[~grounded])
        if fault := _sensor_fault(power_w.values[flying], usual_w):
            return fault
        grounded |= median_filter(np.nan_to_num(drawn_w, nan=usual_w), 3) < _IDLE_SHARE * usual_w
        grounded = binary_dilation(grounded, iterations=_NEAR_GROUND_S)
        drawn_w[(drawn_w > _SPIKE * usual_w) | (drawn_w < usual_w / _SPIKE)] = np.nan
    kept = ~grounded & (drawn_w > _LEAST_W) & np.isfinite(acceleration).all(axis=(1, 2))
    kept &= (np.abs(velocity[..., 2]) < _FALLING_M_S).all(axis=1)
    if kept.sum() < LEAST_S:
        return (
            f"it has {kept.sum()} s in the air, clear of take-off and landing, with both a "
            f"velocity and a current; a fit needs {LEAST_S}"
        )
    period_s = float(np.median(np.diff(velocity_m_s[0].known().time_s)))
    motion = velocity[kept], acceleration[kept], np.zeros_like(acceleration[kept])
    return Consumption(seconds[kept], *motion, drawn_w[kept], period_s)


def _sensor_fault(readings_w: Floats, usual_w: float) -> str | None:
    """A pin with no sensor on it reads noise."""
    if len(readings_w) < LEAST_S:
        return None
    jump_w = np.median(np.abs(np.diff(readings_w)))
    if jump_w > _NOISY_SHARE * usual_w:
        return (
            f"its current is noise: the power jumps by {jump_w:.0f} W between readings, "
            f"around {usual_w:.0f} W. Is a current sensor connected?"
        )
    return None
