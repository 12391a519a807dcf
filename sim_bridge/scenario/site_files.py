"""Reads the files that `site.area`, `site.buildings` and `users.table` name into the scenario."""

import math
from pathlib import Path

import numpy as np
import shapely
from msgspec.structs import replace

from sim_bridge.inputs.maps import ground
from sim_bridge.inputs.maps.area import read_area
from sim_bridge.inputs.maps.buildings import Surroundings, read_buildings
from sim_bridge.inputs.maps.device_table import read_devices
from sim_bridge.inputs.maps.home import check_home, choose_home
from sim_bridge.inputs.maps.shapes import misplaced
from sim_bridge.missions.scenario import FixedDevice, Scenario, Users
from uav_agent.errors import InputError
from uav_agent.site import Site

_BESIDE_M = 25.0  # beyond its clearance, a building may still be in the way of a drone that drifts


def with_site_files(scenario: Scenario, own_keys: set[str]) -> Scenario:
    """`own_keys` are those that the user set, and so should hear of if a file overrules them."""
    notes: list[str] = []
    site, users = scenario.site, scenario.users
    if site.area:
        site = _with_area(site, Path(site.area), own_keys, notes)
        if scenario.generated_town:
            notes.append(
                "the buildings are made up by [town]; give site.buildings for the real ones, "
                "or town.built_share = 0 for none"
            )
    if users.table:
        users = _with_devices(users, Path(users.table), site, notes)
        if "users.count" in own_keys and users.count != scenario.users.count:
            notes.append(f"users.count has no effect here: users.table has {users.count} devices")
    places_m = [[device.x_m, device.y_m] for device in users.fixed]
    if not hasattr(scenario, "demand") and any(d.mbit_s is not None for d in users.fixed):
        notes.append("users.table's mbit_s has no effect here: this mission has no [demand]")
    if site.buildings:
        site = _with_buildings(site, Path(site.buildings), places_m, notes)
    if site.map.home_m:
        check_home(site, site.map.home_m)
    elif site.area or _is_centre_built_on(site):
        site = replace(site, map=replace(site.map, home_m=choose_home(site)))
    notes += _on_places(site, [device.name for device in users.fixed], places_m)
    return replace(scenario, site=site, users=users, input_notes=tuple(notes))


def with_nodes[S: Scenario](
    scenario: S, names: list[str], places_m: list[list[float]]
) -> tuple[S, list[str]]:
    """With the buildings that can hide these further points of the ground, and notes on them."""
    site = scenario.site
    if (
        site.buildings
        and not shapely.contains_xy(ground.boundary(site).convex_hull, places_m).all()
    ):
        site = _with_buildings(site, Path(site.buildings), places_m, [])
    return replace(scenario, site=site), _on_places(site, names, places_m)


def _with_area(site: Site, path: Path, own_keys: set[str], notes: list[str]) -> Site:
    anchor, size_m, drawn = read_area(path, notes)
    if site.latitude_deg is not None and site.longitude_deg is not None:
        own_corner = np.array([[site.latitude_deg, site.longitude_deg]])
        if "swapped" in (far := misplaced(own_corner, anchor, str(path))):
            raise InputError(f"site.latitude_deg and site.longitude_deg are {far}")
    given = {
        "size_m": size_m,
        "latitude_deg": anchor.latitude_deg,
        "longitude_deg": anchor.longitude_deg,
    }
    notes += [
        f"site.{key} has no effect here: site.area makes it {value:.9g}"
        for key, value in given.items()
        if f"site.{key}" in own_keys and getattr(site, key) != value
    ]
    ground_amsl_m = drawn.home_amsl_m if site.ground_amsl_m is None else site.ground_amsl_m
    if ground_amsl_m is None:
        notes.append(
            f"{path.name} does not give the ground's height, so sea level is taken; "
            "set site.ground_amsl_m before a real flight"
        )
    return replace(site, **given, ground_amsl_m=ground_amsl_m or 0.0, map=drawn)


def _with_devices(users: Users, path: Path, site: Site, notes: list[str]) -> Users:
    names, position_m, demands = read_devices(path, users.columns, site, notes)
    rows = zip(names, position_m.tolist(), demands.tolist(), strict=True)
    fixed = tuple(
        FixedDevice(name, x_m, y_m, None if math.isnan(mbit_s) else mbit_s)
        for name, (x_m, y_m), mbit_s in rows
    )
    return replace(users, count=len(fixed), fixed=fixed)


def _with_buildings(site: Site, path: Path, places_m: list[list[float]], notes: list[str]) -> Site:
    """Every link lies within the convex hull of the airspace and the users."""
    if site.anchor is None:
        raise InputError(
            "site.buildings needs to know where the site is: give site.area, or site.latitude_deg, "
            "site.longitude_deg and site.ground_amsl_m"
        )
    airspace = ground.boundary(site).buffer(0 if site.area else site.margin_m, join_style="mitre")
    hull = shapely.GeometryCollection([airspace, *map(shapely.Point, places_m)]).convex_hull
    region = hull.buffer(site.building_clearance_m + _BESIDE_M, 4)
    around = Surroundings(site.anchor, site.anchored_by, region)
    buildings = read_buildings(path, around, site.building_height_m, notes)
    return replace(site, map=replace(site.map, buildings=buildings))


def _is_centre_built_on(site: Site) -> bool:
    shapes, centre = ground.footprints(site.map.buildings), shapely.Point(site.start_m[:2])
    return bool(shapely.dwithin(shapes, centre, site.building_clearance_m).any())


def _on_places(site: Site, names: list[str], places_m: list[list[float]]) -> list[str]:
    if not names:
        return []
    indoors = ground.indoors(site.map.buildings, places_m)
    on_site = shapely.dwithin(ground.boundary(site), shapely.points(places_m), 0.5)
    odd = {
        "inside a building, and so never in line of sight": np.array(names)[indoors],
        "outside the site, and served from within it": np.array(names)[~on_site],
    }
    return [
        f"{where}: {', '.join(those[:5])}" + f" and {len(those) - 5} more" * (len(those) > 5)
        for where, those in odd.items()
        if len(those)
    ]
