"""The edges of rings, and how many points at once lie to them. Points are (2, N): x and y."""

from collections.abc import Iterable

import numpy as np

from uav_agent.policy.observation import Array
from uav_agent.site import Ring

_PAIRS_AT_ONCE = 200_000  # of an edge and a point; it bounds the memory


class Edges:
    """Of one outer ring, and of any holes in it."""

    def __init__(self, rings: Iterable[Ring]) -> None:
        corners = [np.array(ring, np.float32) for ring in rings]
        starts = np.concatenate(corners)
        ends = np.concatenate([np.roll(ring, -1, axis=0) for ring in corners])
        kept = (starts != ends).any(axis=1)
        self._x, self._y = starts[kept].T[..., None]
        self._end_y = ends[kept, 1:]
        self._dx, self._dy = (ends - starts)[kept].T[..., None]
        squared = self._dx**2 + self._dy**2
        self._share_x, self._share_y = self._dx / squared, self._dy / squared
        self._x_per_y = self._dx / np.where(self._dy == 0, 1, self._dy)

    def ways_m(self, points: Array) -> tuple[Array, Array, Array]:
        """East and north (E, N) to the nearest point of each edge, and which points are inside."""
        x, y = points[0] - self._x, points[1] - self._y
        crossed = ((y < 0) != (points[1] < self._end_y)) & (x < y * self._x_per_y)
        share = (x * self._share_x + y * self._share_y).clip(0, 1)
        return share * self._dx - x, share * self._dy - y, np.logical_xor.reduce(crossed)

    def depth_m(self, points: Array) -> Array:
        """(N,): the distance to the nearest edge, negative outside."""
        depths = []
        for some in self._portions(points, 1):
            east, north, inside = self.ways_m(some)
            distance = np.sqrt((east * east + north * north).min(axis=0))
            depths.append(np.where(inside, distance, -distance))
        return np.concatenate(depths)

    def nearest(self, points: Array) -> Array:
        """The points, with those that are outside moved to the nearest edge."""
        east, north, inside = self.ways_m(points)
        edge = (east * east + north * north).argmin(axis=0), np.arange(points.shape[1])
        return np.where(inside, points, points + np.stack([east[edge], north[edge]]))

    def reach_m(self, points: Array, directions: Array) -> Array:
        """(R, N): from points inside, along each unit vector (R, 2), to the first edge."""
        east, north = directions.T[..., None, None]
        across = east * self._dy - north * self._dx
        inverse = 1 / np.where(across == 0, 1e-20, across)
        reaches = []
        for some in self._portions(points, len(directions)):
            x, y = self._x - some[0], self._y - some[1]
            ahead = (x * self._dy - y * self._dx) * inverse
            share = x * (north * inverse) - y * (east * inverse)
            met = (ahead >= 0) & (abs(share - 0.5) <= 0.5001)
            reaches.append(np.where(met, ahead, np.inf).min(axis=1))
        return np.nan_to_num(np.concatenate(reaches, axis=1), posinf=0)

    def _portions(self, points: Array, rays: int) -> list[Array]:
        count = 1 + points.shape[1] * len(self._x) * rays // _PAIRS_AT_ONCE
        return np.array_split(points, count, axis=1)
