"""Where the drone takes off, if the map does not say, and whether it can where the map does."""

import numpy as np
import shapely

from sim_bridge.inputs.maps.ground import footprints, open_ground
from sim_bridge.physics.arrays import Array
from uav_agent.errors import InputError
from uav_agent.flight.obstacles import HOME_ROOM_M
from uav_agent.site import Point, Site

_GRID = 48
_CANDIDATES = 120
_ROOM_M = 25.0  # more room than this from an edge is no better
_TOWER_M = 45.0  # a building this tall is in the way at the usual heights of service


def check_home(site: Site, home_m: Point) -> None:
    shapes = footprints(site.map.buildings)
    distances_m = shapely.distance(shapes, shapely.Point(home_m))
    if len(shapes) and (least_m := distances_m.min()) < site.building_clearance_m:
        building = f"a building {site.map.buildings[distances_m.argmin()].height_m:g} m tall"
        where = f"{least_m:.1f} m from {building}" if least_m else f"on {building}"
        raise InputError(
            f"{site.area}: home is {where}; move it to open ground, at least "
            f"site.building_clearance_m ({site.building_clearance_m:g} m) from any wall"
        )


def choose_home(site: Site, tower_m: float = _TOWER_M) -> Point:
    """Of the points with room to take off, the one from which most of the site is in sight.

    The drone keeps to where its straight way home is clear. Buildings above `tower_m` hide what is
    behind them. Its default is fixed, so that all heights of service compare from one home.
    """
    ground, shapes = open_ground(site), footprints(site.map.buildings)
    low_m, high_m = np.reshape(ground.bounds, (2, 2))
    walls, wanted_m = shapely.STRtree(shapes), 1.2 * (HOME_ROOM_M + site.building_clearance_m)
    for side in (_GRID, 5 * _GRID):  # the finer grid finds a small yard
        axes = np.linspace(low_m, high_m, side + 1).T
        grid_m = np.stack(np.meshgrid(*axes), -1).reshape(-1, 2).round(2)
        grid_m = grid_m[shapely.contains_xy(ground, *grid_m.T)]
        points = shapely.points(grid_m)
        edge_m, wall_m = shapely.distance(ground.boundary, points), np.full(len(grid_m), np.inf)
        pairs, distances_m = walls.query_nearest(points, return_distance=True, all_matches=False)
        wall_m[pairs[0]] = distances_m
        room = np.minimum(edge_m / _ROOM_M, wall_m / wanted_m).clip(max=1)
        room[wall_m < site.building_clearance_m] = 0
        if room.max(initial=0) >= 0.95:
            break
    if not room.any():
        raise InputError(
            f"{site.buildings or site.area}: the site has no place for home that is "
            f"site.building_clearance_m ({site.building_clearance_m:g} m) from every building"
        )
    roomy = _spread(np.flatnonzero(room >= 0.9 * room.max()), _CANDIDATES)
    towers = shapes[[building.height_m > tower_m for building in site.map.buildings]]
    sky = ground.difference(shapely.union_all(towers))
    shapely.prepare(sky)
    ends_m = np.broadcast_arrays(grid_m[roomy, None], _spread(grid_m, 2 * _CANDIDATES) + 0.01)
    seen = shapely.contains(sky, shapely.linestrings(np.stack(ends_m, axis=2))).mean(axis=1)
    off_centre = shapely.distance(ground.centroid, points[roomy]) / site.size_m
    x_m, y_m = grid_m[roomy[(seen - 0.1 * off_centre).argmax()]].tolist()
    return x_m, y_m


def _spread(rows: Array, most: int) -> Array:
    return np.random.default_rng(0).permutation(rows)[:most]
