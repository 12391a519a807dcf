"""Recorded commands laid on the simulator's slots, and an airframe run open loop over them."""

import math
from collections.abc import Sequence

import numpy as np

from ground_station.calibration.recording import Floats, Segment, VelocitySeries
from sim_bridge.physics.airframe import Airframe, Drone, at_rest

_SETTLE_S = 20.0  # the model holds a segment's first velocity for this long before it starts
_UNKNOWN_START_S = 2.0  # not judged, when a segment starts in the middle of a manoeuvre
_AT_REST_M_S = 0.5
_DIVERGED_M_S = 1e3


class Playback:
    """Stretches end to end.

    Where a logger kept only some of the commands, a change that it shows happened earlier: on
    average by half of the unlogged time. `thinned` takes every segment to be so.
    """

    def __init__(self, segments: Sequence[Segment], slot_s: float, thinned: bool = False) -> None:
        self._slot_s = slot_s
        settle = math.ceil(_SETTLE_S / slot_s)
        commands, places, measured, slots = [], [], [], 0
        for segment in segments:
            time_s, velocities = segment.velocities
            edges_s = time_s[0] + slot_s * np.arange(math.ceil(segment.duration_s / slot_s) + 1)
            unlogged_s = max(0.0, segment.commands.period_s - slot_s)
            early_s = unlogged_s / 2 if thinned or segment.thinned else 0.0
            commands += [
                np.tile(velocities[0], (settle, 1)),
                _mean_commands(segment.commands, edges_s + early_s),
            ]
            since_s = time_s - time_s[0]
            _, judged = np.unique(np.round(since_s / slot_s * 2), return_index=True)
            if max(np.hypot(*velocities[0]), np.hypot(*commands[-1][0])) > _AT_REST_M_S:
                judged = judged[since_s[judged] >= _UNKNOWN_START_S]
            places.append(slots + settle + since_s[judged] / slot_s)
            measured.append(velocities[judged])
            slots += settle + len(edges_s) - 1
        self.commands: Floats = np.concatenate(commands)  # for each slot
        self.measured: Floats = np.concatenate(measured)
        self.places: Floats = np.concatenate(places)  # of the measurements, in slots

    @np.errstate(over="ignore", invalid="ignore")  # a guess may be an unstable loop
    def run(self, airframe: Airframe) -> Drone:
        """The state at each slot's start, and after the last, in one run from rest."""
        states = [at_rest(np.zeros((1, 2)))]
        chance = np.full(1, 0.5)
        for command in airframe.limit(self.commands)[:, None]:
            states.append(airframe.move(states[-1], command, self._slot_s, chance))
        return Drone(*map(np.concatenate, zip(*states, strict=True)))

    def predicted(self, states: Drone) -> Floats:
        """A run's velocities at the times of the measurements."""
        return self._sampled(states.velocity_m_s)

    @np.errstate(over="ignore", invalid="ignore")
    def quick_errors(self, airframe: Airframe, near: Drone, lead_in: int) -> Floats:
        """The errors of a run, worked out in short windows side by side, which is much quicker.

        Each window starts from the state of the run `near`, `lead_in` slots early so as to
        forget most of it. When `near` is this airframe's own run, the errors are exact.
        """
        slots, window = len(self.commands), lead_in // 2
        starts = np.arange(0, slots, window) - lead_in
        places = starts + np.arange(lead_in + window)[:, None]
        commands = airframe.limit(self.commands)[places.clip(0, slots - 1)]
        commands[places < 0] = 0.0
        drone = Drone(*(part[starts.clip(0)] for part in near))
        chance = np.full(len(starts), 0.5)
        velocities = []
        for command in commands:
            drone = airframe.move(drone, command, self._slot_s, chance)
            velocities.append(drone.velocity_m_s)
        after = np.stack(velocities[lead_in:], axis=1).reshape(-1, 2)
        after = np.nan_to_num(after, nan=_DIVERGED_M_S).clip(-_DIVERGED_M_S, _DIVERGED_M_S)
        return self._sampled(np.vstack([np.zeros(2), after])) - self.measured

    def _sampled(self, at_slots: Floats) -> Floats:
        slots = np.arange(len(at_slots))
        return np.column_stack([np.interp(self.places, slots, axis) for axis in at_slots.T])


def _mean_commands(commands: VelocitySeries, edges_s: Floats) -> Floats:
    """The mean command between each two edges, when each command holds until the next."""
    time_s = np.append(commands.time_s, max(edges_s[-1], commands.time_s[-1]) + 1)
    time_s[0] = min(time_s[0], edges_s[0])
    areas = np.cumsum(commands.values * np.diff(time_s)[:, None], axis=0)
    at_edges = [np.interp(edges_s, time_s, np.append(0.0, axis)) for axis in areas.T]
    return np.diff(np.column_stack(at_edges), axis=0) / np.diff(edges_s)[:, None]
