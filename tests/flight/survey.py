"""A site as its files give it, read and projected without the project's own code."""

import json
import math
import re
from typing import NamedTuple

import numpy as np
import shapely

_STOREY_M = 3.0


class Clearances(NamedTuple):
    """The least on a track; negative is a breach."""

    boundary_m: float
    zones_m: float
    buildings_m: float  # to a wall or a roof


class Survey:
    """In metres east and north of home, on the plane that touches the Earth there."""

    def __init__(self, plan, buildings=None, default_height_m=None):
        plan = json.loads(plan.read_text())
        self._home = plan["mission"]["plannedHomePosition"][:2]
        fence = plan["geoFence"]
        shapes = [
            (zone["inclusion"], shapely.Polygon(self.metres(zone["polygon"])))
            for zone in fence["polygons"]
        ]
        for zone in fence["circles"]:
            centre = shapely.Point(self.metres([zone["circle"]["center"]])[0])
            shapes.append((zone["inclusion"], centre.buffer(zone["circle"]["radius"], 256)))
        self.boundary = shapely.intersection_all([shape for inside, shape in shapes if inside])
        self.zones = [shape for inside, shape in shapes if not inside]
        features = json.loads(buildings.read_text())["features"] if buildings else []
        self.heights_m = np.array([_height_m(f["properties"], default_height_m) for f in features])
        self.footprints = shapely.transform(
            np.array([shapely.geometry.shape(f["geometry"]) for f in features], object),
            lambda degrees: self.metres(degrees[:, ::-1]),
        )

    def metres(self, degrees):
        """Of rows of latitude and longitude."""
        latitude, longitude = np.radians(self._home)
        x, y, z = (_from_the_centre(degrees) - _from_the_centre([self._home])).T
        outward = x * math.cos(longitude) + y * math.sin(longitude)
        east = y * math.cos(longitude) - x * math.sin(longitude)
        return np.stack([east, z * math.cos(latitude) - outward * math.sin(latitude)], axis=-1)

    def clearances(self, degrees, heights_m):
        points = shapely.points(self.metres(degrees))

        def beyond_m(shape):
            sign = np.where(shapely.contains(shape, points), -1, 1)
            return sign * shapely.distance(shape.boundary, points)

        near, building = shapely.STRtree(self.footprints).query(points, "dwithin", 150)
        sideways_m = shapely.distance(points[near], self.footprints[building])
        over_m = (np.asarray(heights_m)[near] - self.heights_m[building]).clip(min=0)
        return Clearances(
            -beyond_m(self.boundary).max(),
            min((beyond_m(zone).min() for zone in self.zones), default=math.inf),
            np.hypot(sideways_m, over_m).min(initial=math.inf),
        )


def _from_the_centre(degrees):
    """Of the Earth, by WGS 84."""
    latitude, longitude = np.radians(np.reshape(degrees, (-1, 2))).T
    squared = 6.69437999014e-3
    radius_m = 6_378_137 / np.sqrt(1 - squared * np.sin(latitude) ** 2)
    across_m, along_m = radius_m * np.cos(latitude), radius_m * (1 - squared) * np.sin(latitude)
    return np.stack([across_m * np.cos(longitude), across_m * np.sin(longitude), along_m], axis=-1)


def _height_m(tags, default_m):
    def number(key):
        return float(re.match(r"[\d.]*", str(tags.get(key, "")))[0] or 0)

    storeys = number("building:levels")
    return (
        number("height") or (storeys and _STOREY_M * (storeys + number("roof:levels"))) or default_m
    )
