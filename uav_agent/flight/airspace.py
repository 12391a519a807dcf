"""Where the drone may fly: the one limiter of training, evaluation and flight.

Arrays are NumPy's, with any leading axes; vectors are (..., 3).
"""

import copy
import math
from abc import ABC, abstractmethod
from functools import lru_cache
from typing import Self

import numpy as np
import shapely

from uav_agent.errors import InputError
from uav_agent.flight import obstacles
from uav_agent.flight.edges import Edges
from uav_agent.policy.observation import Array
from uav_agent.site import Point, Ring, Site

CLIMB_M_S = 3.0
DESCENT_M_S = 1.5
OFFBOARD_LOSS_S = 1.0  # the longest COM_OF_LOSS_T for which an enclosure leaves room
_COAST_S = OFFBOARD_LOSS_S + 1.0  # PX4 flies the last setpoint, and is then slow to begin braking
_REACTION_S = 0.8  # a tick, the link, and the time to tilt the other way
_LONGEST_TICK_S = 0.2  # these times allow for it; a longer slot adds to them
# PX4's velocity loop keeps pushing for seconds after a fast run, while its integrator unwinds.
# So asking for the allowed speed is not enough: any excess is fed back against it.
_EXCESS_GAIN = 1.5


def approach_speed_m_s(distance_m: Array, braking_m_s2: float, late_s: float = 0.0) -> Array:
    """The speed from which the drone stops within a distance; negative once it is past."""
    lead = braking_m_s2 * (_REACTION_S + late_s)
    return np.copysign(np.sqrt(lead**2 + 2 * braking_m_s2 * abs(distance_m)) - lead, distance_m)


def coast_s(speed_m_s: Array, braking_m_s2: float) -> Array:
    """Times a velocity, this is how far the drone flies on after the agent's death."""
    return _COAST_S + speed_m_s / (2 * braking_m_s2)


class Airspace(ABC):
    outline_m: Ring  # around all the places at which the drone can come to rest
    is_hard: bool  # whether the drone keeps inside even after the agent's death

    def __init__(self, site: Site, slot_s: float) -> None:
        self._site = site
        self._late_s = max(0.0, slot_s - _LONGEST_TICK_S)
        self._excess_gain = _EXCESS_GAIN / (1 + self._late_s)  # or long slots would ring
        roofs_m = [b.height_m for b in site.map.buildings if not obstacles.is_tall(b, site)]
        # The least height that clears every building that is flown over; 0 if there is none.
        self.over_roofs_m = max(roofs_m) + site.building_clearance_m if roofs_m else 0.0

    def least_height_m(self, home_z_m: float) -> float:
        """Over the roofs, if the autopilot puts home this far above the site's ground.

        That may be an error in every height, and it may use up only half of the clearance.
        """
        error_m = max(0.0, home_z_m - self._site.building_clearance_m / 2)
        return self.over_roofs_m and self.over_roofs_m + error_m

    def limit(self, command_m_s: Array, position_m: Array, velocity_m_s: Array) -> Array:
        """The nearest safe command. One that is safe already comes back bit for bit.

        The command must be finite, and within the airframe's speed.
        """
        limited = command_m_s.copy(order="K")
        level = self.limit_sideways(*(v[..., :2] for v in (command_m_s, position_m, velocity_m_s)))
        limited[..., :2] = level
        limited[..., 2] = self.limit_climb(command_m_s[..., 2], position_m[..., 2])
        return limited

    def limit_climb(self, climb_m_s: Array, height_m: Array) -> Array:
        floor_m, ceiling_m = self._site.service_heights_m
        per_s = 1 / (_COAST_S + 2 * self._late_s)
        least, most = (floor_m - height_m) * per_s, (ceiling_m - height_m) * per_s
        climb_m_s = np.minimum(np.maximum(climb_m_s, least), most)
        return np.minimum(np.maximum(climb_m_s, -DESCENT_M_S), CLIMB_M_S)

    @abstractmethod
    def limit_sideways(self, command_m_s: Array, place_m: Array, velocity_m_s: Array) -> Array:
        """The horizontal part of `limit`, for vectors (..., 2)."""

    @abstractmethod
    def clearance_m(self, position_m: Array) -> Array:
        """(...): sideways to the boundary or a no-fly zone, and negative beyond it."""

    @abstractmethod
    def reach_m(self, position_m: Array, directions: Array) -> Array:
        """(..., N): how far the limiter lets the drone fly along each unit vector (N, 2)."""

    @abstractmethod
    def holding(self, start_m: Point) -> Self:
        """Stretched as far as is safe, so that a drone may climb straight up from there."""

    @abstractmethod
    def nearest(self, point_m: Point) -> Point:
        """The nearest point of the site at which the drone can hover."""

    def waypoint(self, place_m: Point, goal_m: Point) -> Point:
        """Where to head for now, in order to reach the goal."""
        return goal_m

    def _less_excess(self, allowed_m_s: Array, speed_m_s: Array) -> Array:
        return allowed_m_s - self._excess_gain * np.maximum(speed_m_s - allowed_m_s, 0)

    def _no_faster(self, limited: Array, command: Array) -> Array:
        """Braking hard must not ask for more than the site's speed, or the command's."""
        squared = limited[..., 0] ** 2 + limited[..., 1] ** 2
        most = np.maximum(command[..., 0] ** 2 + command[..., 1] ** 2, self._site.max_speed_m_s**2)
        limited *= np.sqrt(most / np.maximum(squared, most))[..., None]
        return limited


class OpenSquare(Airspace):
    """A square with nothing in the way. The drone brakes in time for the margin around it."""

    is_hard = False
    _SPARE_M = 6.0  # it aims to stop this far inside the margin

    def __init__(self, site: Site, slot_s: float) -> None:
        super().__init__(site, slot_s)
        low, high = self._SPARE_M - site.margin_m, site.size_m + site.margin_m - self._SPARE_M
        self.outline_m = (low, low), (high, low), (high, high), (low, high)
        self._low: Array = low  # stretched, it has one for each axis
        self._high: Array = high

    def limit_sideways(self, command_m_s: Array, place_m: Array, velocity_m_s: Array) -> Array:
        braking, late_s = self._site.braking_m_s2, self._late_s
        back = approach_speed_m_s(place_m - self._low, braking, late_s)
        forth = approach_speed_m_s(self._high - place_m, braking, late_s)
        wanted = np.maximum(command_m_s, velocity_m_s), np.minimum(command_m_s, velocity_m_s)
        if (wanted[0] <= forth).all() and (wanted[1] >= -back).all():
            return command_m_s
        least = -self._less_excess(back, -velocity_m_s)
        most = self._less_excess(forth, velocity_m_s)
        limited = np.minimum(np.maximum(command_m_s, least), most)
        if (crossed := least > most).any():  # too fast for either edge to be kept: brake
            limited = np.where(crossed & (velocity_m_s <= 0), least, limited)
        return self._no_faster(limited, command_m_s)

    def clearance_m(self, position_m: Array) -> Array:
        half_m = self._site.size_m / 2
        away_m = np.maximum(abs(position_m[..., 0] - half_m), abs(position_m[..., 1] - half_m))
        return half_m + self._site.margin_m - away_m

    def reach_m(self, position_m: Array, directions: Array) -> Array:
        towards: Array = np.where(directions == 0, 1e-9, directions)
        inverse = (1 / towards).astype(position_m.dtype)
        edge = (self._low + (towards > 0) * (self._high - self._low)).astype(position_m.dtype)
        x, y = ((edge[:, n] - position_m[..., n, None]) * inverse[:, n] for n in (0, 1))
        return np.maximum(np.minimum(x, y), 0)

    def holding(self, start_m: Point) -> Self:
        stretched = copy.copy(self)
        stretched._low = np.minimum(self._low, np.subtract(start_m, 1))
        stretched._high = np.maximum(self._high, np.add(start_m, 1))
        return stretched

    def nearest(self, point_m: Point) -> Point:
        inset_m = max(0.0, self.outline_m[0][0])
        x, y = (max(inset_m, min(value, self._site.size_m - inset_m)) for value in point_m)
        return x, y


class Enclosure(Airspace):
    """A site with a drawn boundary, no-fly zones or tall buildings.

    If the agent dies, PX4 coasts and then flies straight home. So the drone keeps to the area from
    which that line is clear, and nears each edge of it so slowly that the coast would end inside.
    """

    is_hard = True
    _SPARE_M = 4.0  # it aims to stop this far inside that area
    _CELLS = 64  # along each side of the table that tells who is far from every edge

    def __init__(self, site: Site, slot_s: float) -> None:
        super().__init__(site, slot_s)
        self._home_m, self._spare_m = site.start_m[:2], self._SPARE_M
        self.returnable = obstacles.returnable_area(site)
        resting = obstacles.part_at(obstacles.grown(self.returnable, -self._SPARE_M), self._home_m)
        if resting.is_empty:
            raise InputError("the site leaves the drone no room around home; move it in site.area")
        self.outline_m = obstacles.ring_of(resting)
        self._passable = obstacles.grown(resting, self._SPARE_M / 2)
        self._edges = Edges([obstacles.ring_of(self.returnable)])
        self._outline = Edges([self.outline_m])
        rings = shapely.get_rings(shapely.get_parts(obstacles.permitted_area(site)))
        self._drawn = Edges(tuple(ring.coords[:-1]) for ring in rings)

        corner, opposite = np.array(self.returnable.bounds, np.float32).reshape(2, 2, 1)
        cell = (opposite - corner) / self._CELLS
        centres = corner + cell * (np.indices((self._CELLS,) * 2).reshape(2, -1) + 0.5)
        depth_m = self._edges.depth_m(centres) - math.hypot(*cell[:, 0]) / 2
        self._corner, self._cell = corner, cell
        self._least_depth_m = depth_m.reshape(self._CELLS, -1).astype(np.float32)

    def limit_sideways(self, command_m_s: Array, place_m: Array, velocity_m_s: Array) -> Array:
        command, place, velocity = map(_columns, (command_m_s, place_m, velocity_m_s))
        speed = np.sqrt(np.maximum((command * command).sum(0), (velocity * velocity).sum(0)))
        ahead_s = coast_s(speed, self._site.braking_m_s2) + self._late_s
        cells = ((place - self._corner) / self._cell).clip(0, self._CELLS - 1).astype(np.intp)
        room_m = self._least_depth_m[cells[0], cells[1]] - self._spare_m
        (near,) = np.nonzero(room_m < speed * ahead_s)
        if not near.size:
            return command_m_s
        limited = command.copy()
        east, north, most = self._bounds(place[:, near], velocity[:, near], ahead_s[near])
        excess = east * command[0, near] + north * command[1, near] - most
        (over,) = np.nonzero(excess.max(axis=0) > 0)
        if over.size:
            wanted = command[:, near[over]]
            safe = _projected(wanted, *(rows[:, over] for rows in (east, north, most, excess)))
            limited[:, near[over]] = self._no_faster(safe.T, wanted.T).T
        return limited.T.reshape(command_m_s.shape)

    def _bounds(self, place: Array, velocity: Array, ahead_s: Array) -> tuple[Array, Array, Array]:
        """(E, N): the direction of each edge, and the greatest command in that direction."""
        east, north, inside = self._edges.ways_m(place)
        distance_m = np.sqrt(east * east + north * north) + 1e-9
        east, north = east / distance_m, north / distance_m
        if not inside.all():  # then only the way back over the nearest edge counts
            nearest = distance_m == distance_m.min(axis=0)
            distance_m = np.where(inside, distance_m, np.where(nearest, -distance_m, 1e6))
            east, north = np.where(inside, east, -east), np.where(inside, north, -north)
        allowed = (distance_m - self._spare_m) / ahead_s
        return east, north, self._less_excess(allowed, east * velocity[0] + north * velocity[1])

    def clearance_m(self, position_m: Array) -> Array:
        return self._drawn.depth_m(_columns(position_m)).reshape(position_m.shape[:-1])

    def reach_m(self, position_m: Array, directions: Array) -> Array:
        place = self._inside(_columns(position_m))
        reach_m = self._outline.reach_m(place, directions.astype(place.dtype))
        return reach_m.T.reshape(*position_m.shape[:-1], -1)

    def holding(self, start_m: Point) -> Self:
        stretched = copy.copy(self)
        depth_m = float(self._edges.depth_m(_columns(np.array(start_m)))[0])
        stretched._spare_m = min(max(depth_m - 0.5, 0.0), self._SPARE_M)
        return stretched

    def nearest(self, point_m: Point) -> Point:
        x, y = self._outline.nearest(_columns(np.array(point_m, float)))[:, 0].tolist()
        return x, y

    def waypoint(self, place_m: Point, goal_m: Point) -> Point:
        """Every place sees home. So a goal that is hidden comes into sight on the way there."""
        in_sight = self._passable.covers(shapely.LineString([place_m, goal_m]))
        return goal_m if in_sight else self._home_m

    def _inside(self, place: Array) -> Array:
        """Those that are on the outline or beyond it, moved to just inside."""
        place = self._outline.nearest(place)
        return place + (np.array(self._home_m, place.dtype)[:, None] - place) * 1e-3


def _columns(vectors: Array) -> Array:
    return vectors[..., :2].reshape(-1, 2).T


def _projected(command: Array, east: Array, north: Array, most: Array, excess: Array) -> Array:
    """The commands (2, N), moved onto the bound that they break most, and along it to the next."""
    each = np.arange(command.shape[1])
    worst = excess.argmax(axis=0), each
    x, y, push = east[worst], north[worst], excess[worst]
    left = excess - push * (east * x + north * y) - 1e-3  # what each bound still lacks, on that one
    slope = north * x - east * y
    shift = -left / np.where(abs(slope) < 1e-6, 1e-6, slope)
    low = np.where(slope <= -1e-6, shift, -np.inf).max(axis=0)
    high = np.where(slope > -1e-6, shift, np.inf).min(axis=0)
    along = np.minimum(np.maximum(low, 0), high)
    moved = command - push * np.stack([x, y]) + along * np.stack([-y, x])
    # Where nothing on that bound keeps the others, it stops, or backs away from the tightest.
    tightest = most.argmin(axis=0), each
    backing = np.minimum(most[tightest], 0) * np.stack([east[tightest], north[tightest]])
    absurd = abs(along) > 2 * (push + abs(command).sum(axis=0))
    return np.where((low > high) | absurd, backing, moved)


@lru_cache(maxsize=64)
def airspace_of(site: Site, slot_s: float = 0.1) -> Airspace:
    """`slot_s` is how long each command is flown. It matters only above 0.2 s."""
    drawn = site.map
    tall = any(obstacles.is_tall(building, site) for building in drawn.buildings)
    kind = Enclosure if drawn.boundary_m or drawn.zones_m or tall else OpenSquare
    return kind(site, slot_s)
