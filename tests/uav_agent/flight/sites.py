"""Made-up sites, and an exact judge of how near a track comes to what is forbidden."""

import math

import numpy as np
import shapely

from uav_agent.site import Building, Site, SiteMap


def box(west, south, east, north):
    return (west, south), (east, south), (east, north), (west, north)


# An L, with a zone and a tower that each hide a part of it from home, and a house to fly over.
ELL = Site(
    size_m=300,
    altitude_m=30,
    floor_m=20,
    ceiling_m=40,
    free_altitude=True,
    map=SiteMap(
        boundary_m=((0, 0), (300, 0), (300, 140), (140, 140), (140, 300), (0, 300)),
        zones_m=(box(170, 50, 190, 70),),
        home_m=(60, 60),
        buildings=(Building(70, box(40, 180, 55, 195)), Building(12, box(75, 50, 95, 70))),
    ),
)


def random_site(rng, **keys):
    """A jagged boundary around home, with zones and buildings anywhere but on home."""
    radius_m = rng.uniform(60, 600)

    def blob(centre, size_m, corners):
        angles = (np.arange(corners) + rng.uniform(0, 0.45, corners)) * math.tau / corners
        spokes = size_m * rng.uniform(0.35, 1, (corners, 1))
        ring = centre + spokes * np.stack([np.cos(angles), np.sin(angles)], axis=-1)
        return tuple(map(tuple, ring.tolist()))

    def blobs(count, size_m):
        rings = (blob(rng.uniform(0, 2 * radius_m, 2), size_m, 5) for _ in range(count))
        return tuple(ring for ring in rings if shapely.Polygon(ring).distance(home) > 16)

    boundary = blob(radius_m, radius_m, rng.integers(6, 14))
    home = shapely.Point(rng.uniform(0, 2 * radius_m, 2))
    while not shapely.Polygon(boundary).buffer(-11).contains(home):
        home = shapely.Point(rng.uniform(0, 2 * radius_m, 2))
    buildings = tuple(Building(rng.uniform(5, 60), ring) for ring in blobs(rng.integers(20), 15))
    drawn = SiteMap(boundary, blobs(rng.integers(5), radius_m / 5), (home.x, home.y), buildings)
    heights = {"altitude_m": 60, "floor_m": 40, "ceiling_m": 70, "free_altitude": True}
    return Site(size_m=2 * radius_m, map=drawn, **heights | keys)


def free_area(site):
    """Inside the boundary, outside the zones, and clear of what reaches up to the floor."""
    room_m = site.building_clearance_m
    hazards = [shapely.Polygon(zone) for zone in site.map.zones_m] + [
        shapely.Polygon(building.outline_m).buffer(room_m)
        for building in site.map.buildings
        if building.height_m + room_m > site.floor_m
    ]
    area = shapely.Polygon(site.map.boundary_m).difference(shapely.union_all(hazards))
    shapely.prepare(area)
    return area
