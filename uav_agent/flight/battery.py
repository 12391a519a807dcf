"""When to turn for home: while the charge left still covers the way, at the drain seen so far."""

import itertools
import math
from statistics import fmean
from typing import Any, NamedTuple

from uav_agent.flight.vehicle import Vehicle

Numbers = Any  # a float here; the simulator applies the same rule to arrays

LEAST_RESERVE = 0.15
_SAFETY_FACTOR = 1.3
_MARGIN = 0.03  # for the reading's noise, and for PX4's rounding up to whole per cent
_SETTLING_S = 4  # the voltage sags as the rotors take the load
_UNEXPLAINED = 0.02  # this much of any fall may still be sag, which matters in a short history
_SMALL_PACK_PER_S = 1 / 300  # the drain that is feared of a pack that nobody described
_FEARED_WAY_S = 150.0  # such a pack got no further; nor may fear alone end a distant handover
_FEWEST_BLOCKS, _MOST_BLOCKS = 6, 16
_SHORTEST_WINDOW_S, _LONGEST_WINDOW_S = 90, 900
_UNREPORTED_S = 5.0
_PAUSES_S = 6.0  # Return turns to face home, and stops over it
_TAKEOFF_M_S = 3.0
_TAKEOFF_PAUSES_S = 6.0  # the motors spool up, and the drone settles at its height


class ReturnProfile(NamedTuple):
    """How PX4 flies Return, and the charge that must be left after it. PX4's defaults."""

    height_m: float = 60.0
    cruise_m_s: float = 5.0
    acceleration_m_s2: float = 3.0
    climb_m_s: float = 3.0
    descent_m_s: float = 1.5
    slow_below_m: float = 10.0
    landing_m_s: float = 0.7
    crawl_m_s: float = 0.3  # for the last metre
    wait_s: float = 0.0
    reserve: float = LEAST_RESERVE
    expected_per_s: float = 0.0  # the drain in a hover, if the scenario describes the battery

    def duration_s(self, vehicle: Vehicle) -> float:
        position, home = vehicle.position, vehicle.home
        distance_m, speed_m_s = math.dist(position[:2], home[:2]), math.hypot(*vehicle.velocity[:2])
        return float(self.way_s(distance_m, position.z - home.z, speed_m_s))

    def way_s(self, distance_m: Numbers, height_m: Numbers, speed_m_s: Numbers) -> Numbers:
        """Until the landing, from a distance and a height from home, at a horizontal speed."""
        distance_m = distance_m + speed_m_s**2 / (2 * self.acceleration_m_s2)
        top_m = self.height_m + _excess(height_m, self.height_m)
        fast_m = _excess(top_m, self.slow_below_m)
        return (
            (speed_m_s + self.cruise_m_s) / self.acceleration_m_s2
            + (top_m - height_m) / self.climb_m_s
            + distance_m / self.cruise_m_s
            + fast_m / self.descent_m_s
            + (top_m - fast_m) / self.landing_m_s
            + (1 / self.crawl_m_s + self.wait_s + _PAUSES_S)
        )

    def turning_charge(self, drain_per_s: Numbers, way_s: Numbers) -> Numbers:
        """The charge at which to turn home."""
        return self.reserve + _MARGIN + _SAFETY_FACTOR * drain_per_s * way_s


def _excess(value: Numbers, level: float) -> Numbers:
    return (value - level + abs(value - level)) / 2


def climb_s(height_m: float) -> float:
    """From arming until the drone is at rest at this height."""
    return _TAKEOFF_PAUSES_S + height_m / _TAKEOFF_M_S


class Drain(NamedTuple):
    """The charge since the take-off."""

    history: tuple[tuple[float, float], ...] = ()  # about once a second: time and mean reading
    pending: tuple[float, ...] = ()  # the readings since the last of those
    pending_since_s: float = math.nan
    reported_s: float = math.inf
    per_s: float = 0.0


def follow(drain: Drain, vehicle: Vehicle, profile: ReturnProfile) -> Drain:
    fraction, time_s = vehicle.battery_fraction, vehicle.time_s
    if fraction is None:
        return drain
    if vehicle.landed or math.isnan(drain.pending_since_s):
        return Drain(pending_since_s=time_s + _SETTLING_S, reported_s=time_s)
    if time_s < drain.pending_since_s or time_s == drain.reported_s:
        return drain._replace(reported_s=time_s)
    pending = (*drain.pending, fraction)
    if time_s - drain.pending_since_s < 1:
        return drain._replace(pending=pending, reported_s=time_s)
    history = (*drain.history[-_LONGEST_WINDOW_S:], (time_s, fmean(pending)))
    # An error in the drain is multiplied by the way home, so a longer way looks further back.
    way_s = profile.duration_s(vehicle)
    window_s = max(_SHORTEST_WINDOW_S, round(1.5 * way_s))
    feared_per_s = _SAFETY_FACTOR * profile.expected_per_s or _SMALL_PACK_PER_S
    return Drain(
        history, (), time_s, time_s, _drain_per_s(history[-window_s:], feared_per_s, way_s)
    )


def _drain_per_s(
    history: tuple[tuple[float, float], ...], feared_per_s: float, way_s: float
) -> float:
    """A trimmed mean of the slopes between blocks of the history.

    A change of load moves the reading by a step, which spoils one or two slopes. A real drain
    shows in all of them.
    """
    count = min(len(history) // 2, _MOST_BLOCKS)
    if count < _FEWEST_BLOCKS:
        return 0.0
    edges = [len(history) * n // count for n in range(count + 1)]
    blocks = [
        [fmean(column) for column in zip(*history[start:end], strict=True)]
        for start, end in itertools.pairwise(edges)
    ]
    slopes = sorted((a[1] - b[1]) / (b[0] - a[0]) for a, b in itertools.pairwise(blocks))
    trimmed, span_s = count // 5, history[-1][0] - history[0][0]
    seen, unsure = fmean(slopes[trimmed:-trimmed]), _UNEXPLAINED / span_s
    # A short history cannot tell a small pack from a large one, and the way home is growing. So
    # until it can, the drain is taken to be as near to the feared one as the readings allow.
    doubt = 2 * unsure * max(0.0, 1 - span_s / _SHORTEST_WINDOW_S) * min(1.0, _FEARED_WAY_S / way_s)
    return max(0.0, seen - unsure, min(seen - unsure + doubt, feared_per_s))


def reason_to_return(drain: Drain, vehicle: Vehicle, profile: ReturnProfile) -> str | None:
    if vehicle.battery_fraction is None:
        gone = vehicle.time_s - drain.reported_s > _UNREPORTED_S
        return "the battery is no longer reported" if gone else None
    fraction = drain.history[-1][1] if drain.history else vehicle.battery_fraction
    least = profile.turning_charge(drain.per_s, profile.duration_s(vehicle))
    return "battery low" if fraction <= least else None


def reason_to_stay(vehicle: Vehicle, profile: ReturnProfile, height_m: float) -> str | None:
    """Why not to take off for this height above home: the drone would turn back before it."""
    charge, per_s = vehicle.battery_fraction, profile.expected_per_s
    least = profile.turning_charge(per_s, profile.way_s(0, height_m, 0)) + per_s * climb_s(height_m)
    if charge is None or not per_s or charge > least:
        return None
    return (
        f"the battery has {charge:.0%}, and the climb to {height_m:.0f} m, Return and the reserve "
        f"take {least:.0%} of quadrotor.battery_wh"
    )
