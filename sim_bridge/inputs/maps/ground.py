"""A site's map as shapely's geometry."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely import Polygon
from shapely.geometry.base import BaseGeometry

from uav_agent.site import Building, Site


def boundary(site: Site) -> Polygon:
    return Polygon(site.edge_m)


def open_ground(site: Site) -> BaseGeometry:
    """Inside the boundary, and outside every no-fly zone."""
    zones = [shapely.make_valid(Polygon(zone)) for zone in site.map.zones_m]
    whole = shapely.make_valid(boundary(site))
    return whole.difference(shapely.union_all(zones)) if zones else whole


def footprints(buildings: Sequence[Building]) -> NDArray[Any]:
    """A polygon for each."""
    rings = [ring for each in buildings for ring in (each.outline_m, *each.courtyards_m)]
    if not rings:
        return np.empty(0, object)
    of_ring = np.repeat(np.arange(len(rings)), list(map(len, rings)))
    closed: Any = shapely.linearrings([at for ring in rings for at in ring], indices=of_ring)
    counts = [1 + len(each.courtyards_m) for each in buildings]
    return np.asarray(shapely.polygons(closed, indices=np.repeat(np.arange(len(counts)), counts)))


def indoors(buildings: Sequence[Building], points_m: Any) -> NDArray[np.bool_]:
    """(N,), for points (N, 2)."""
    within = shapely.STRtree(footprints(buildings)).query(shapely.points(points_m), "within")
    return np.isin(np.arange(len(points_m)), within[0])
