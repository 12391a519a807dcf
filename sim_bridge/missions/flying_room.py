"""How much of a site the drone may fly over, and if that is little, why and what would help."""

import math
from itertools import compress
from typing import NamedTuple

import shapely
from msgspec.structs import replace

from sim_bridge.inputs.fixes import counted
from sim_bridge.inputs.maps import ground
from sim_bridge.inputs.maps.home import choose_home
from uav_agent.errors import InputError
from uav_agent.flight import obstacles
from uav_agent.flight.airspace import airspace_of
from uav_agent.site import Building, Ring, Site

_LITTLE = 0.6  # of the site
_WORTH_SAYING = 1.2  # times the present share


class FlyingRoom(NamedTuple):
    outline_m: Ring
    area_m2: float  # over the site, and so without a square's margin
    share: float  # of the area inside the boundary
    is_hard: bool
    tall_buildings: list[Building]  # on the site, and flown around
    advice: list[str]


def flying_room(site: Site, height_key: str) -> FlyingRoom:
    """`height_key` is the key that sets the lowest height of service."""
    airspace, whole, share = airspace_of(site), ground.boundary(site), _share(site)
    tall = [building for building in site.map.buildings if obstacles.is_tall(building, site)]
    on_site = shapely.dwithin(ground.footprints(tall), whole, site.building_clearance_m)
    tall = list(compress(tall, on_site))
    roofs_m = [building.height_m for building in tall]
    advice = []
    if airspace.is_hard and share < _LITTLE:
        hazards = [f"{counted(len(tall), 'building')} too tall to fly over"] * bool(tall)
        hazards += [counted(len(site.map.zones_m), "no-fly zone")] * bool(site.map.zones_m)
        others = f"{', '.join(hazards)} and " if hazards else ""
        cures = [*_higher(site, roofs_m, height_key, share), *_another_home(site, share)]
        advice = [
            f"the drone may fly over only {share:.0%} of the site: it keeps to where PX4's "
            f"straight Return to home is well clear of {others}the boundary",
            *(cures or ["no other home or height leaves much more; a simpler map would"]),
        ]
    return FlyingRoom(airspace.outline_m, share * whole.area, share, airspace.is_hard, tall, advice)


def _share(site: Site) -> float:
    try:
        outline = shapely.Polygon(airspace_of(site).outline_m)
    except InputError:  # no room around this home
        return 0.0
    return outline.intersection(ground.boundary(site)).area / ground.boundary(site).area


def _higher(site: Site, roofs_m: list[float], key: str, share: float) -> list[str]:
    """The lowest of a few heights that gains most of what any height could."""
    needed_m = sorted(math.ceil(roof_m + site.building_clearance_m) for roof_m in roofs_m)
    needed_m = [height_m for height_m in needed_m if height_m <= site.ceiling_m]
    tried_m = {needed_m[round(q * (len(needed_m) - 1))] for q in (0.5, 0.9, 0.98, 1) if needed_m}
    shares = {h: _share(replace(site, floor_m=h, free_altitude=True)) for h in sorted(tried_m)}
    enough = max(_WORTH_SAYING * share, 0.9 * max(shares.values(), default=0))
    good = [f"with {key} = {h} it may fly over {s:.0%}" for h, s in shares.items() if s >= enough]
    return good[:1]


def _another_home(site: Site, share: float) -> list[str]:
    try:
        home_m = choose_home(site, site.service_heights_m[0] - site.building_clearance_m)
    except InputError:
        return []
    better = _share(replace(site, map=replace(site.map, home_m=home_m)))
    if better < _WORTH_SAYING * share or site.anchor is None:
        return []
    latitude, longitude = site.anchor.to_earth(*home_m)
    return [
        f"with home at latitude {latitude:.6f}, longitude {longitude:.6f} in site.area "
        f"it may fly over {better:.0%}"
    ]
