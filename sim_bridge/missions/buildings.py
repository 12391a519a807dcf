"""A scenario's buildings, from its map or its generated town, and the ground between them."""

from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
from msgspec.structs import replace

from sim_bridge.missions.scenario import Scenario
from sim_bridge.physics.draws import Draws
from sim_bridge.physics.mobility import Obstacles
from sim_bridge.physics.town import Town
from uav_agent.policy.contract import Floats
from uav_agent.site import Building, Ring, SiteMap

if TYPE_CHECKING:
    from sim_bridge.physics.skyline import Skyline


def site_skyline(scenario: Scenario) -> Skyline | None:
    """None on open ground."""
    return _skyline(scenario.site.map, scenario.generated_town, scenario.site.size_m)


def episode_roofs_m(scenario: Scenario, draws: Draws) -> Floats | None:
    """(B, N): the buildings' heights in each episode. A map's are the same in all: (1, N)."""
    if town := scenario.generated_town:
        return town.roofs_m(scenario.site.size_m, draws.apart("town"))
    heights_m = [building.height_m for building in scenario.site.map.buildings]
    return np.array([heights_m], np.float32) if heights_m else None


def episode_buildings(scenario: Scenario, seed: int, episode: int) -> tuple[Building, ...]:
    return standing(scenario, episode_roofs_m(scenario, Draws.for_episodes(seed, [episode])), 0)


def standing(scenario: Scenario, roofs_m: Floats | None, row: int) -> tuple[Building, ...]:
    """The buildings of one episode of a batch."""
    if (town := scenario.generated_town) is None or roofs_m is None:
        return scenario.site.map.buildings
    plots = zip(town.buildings(scenario.site.size_m), roofs_m[row].tolist(), strict=True)
    return tuple(replace(plot, height_m=height_m) for plot, height_m in plots)


def obstacles(scenario: Scenario) -> Obstacles | None:
    """What users cannot walk into: buildings, and the ground beyond a drawn boundary."""
    site = scenario.site
    found = [site_skyline(scenario), _beyond(site.map.boundary_m, site.size_m)]
    tests = [each.blocks_step for each in found if each]
    if not tests:
        return None
    return lambda from_m, to_m: np.logical_or.reduce([test(from_m, to_m) for test in tests])


@lru_cache(maxsize=64)
def _skyline(site_map: SiteMap, town: Town | None, size_m: float) -> Skyline | None:
    if not (town or site_map.buildings):
        return None
    from sim_bridge.physics.skyline import skyline

    return skyline(town.buildings(size_m), town.pitch_m) if town else skyline(site_map.buildings)


@lru_cache(maxsize=64)
def _beyond(boundary_m: Ring | None, size_m: float) -> Skyline | None:
    """One building around the site, with the site as its courtyard."""
    if boundary_m is None:
        return None
    from sim_bridge.physics.skyline import skyline

    low, high = -size_m, 2 * size_m
    frame_m = (low, low), (high, low), (high, high), (low, high)
    return skyline([Building(1.0, frame_m, (boundary_m,))])
