"""What stood around a flight, and how near the drone came to it."""

from collections.abc import Sequence

import numpy as np

from sim_bridge.missions.buildings import episode_buildings
from sim_bridge.scenario import scenario_from_dict
from uav_agent.errors import InputError
from uav_agent.flight.airspace import airspace_of
from uav_agent.records import Header, Setpoint, VehicleState
from uav_agent.site import Building


def flown_buildings(header: Header, seed: int | None) -> tuple[Building, ...]:
    """A generated town is known only by the seed of the simulated devices."""
    if header.site.map.buildings or seed is None:
        return header.site.map.buildings
    try:
        return episode_buildings(scenario_from_dict(header.scenario, stand_ins=True), seed, 0)
    except InputError:  # a later release's scenario; the flight can still be watched
        return ()


def keeping_inside(
    header: Header,
    buildings: Sequence[Building],
    states: Sequence[VehicleState],
    setpoints: Sequence[Setpoint],
) -> dict[str, float]:
    """`limited_fraction` and `clearance_m` over these records, NaN where there are none."""
    places_m = np.array([(s.x_m, s.y_m, s.z_m) for s in states], float).reshape(-1, 3)
    places_m, least_m = places_m[np.isfinite(places_m).all(axis=1)], np.array([np.nan])
    if len(places_m):
        least_m[0] = airspace_of(header.site).clearance_m(places_m).min()
    if len(places_m) and buildings:
        from sim_bridge.physics.skyline import skyline  # slow to import

        roofs_m = np.array([[building.height_m for building in buildings]])
        least_m = skyline(buildings).distance_m(places_m[None], roofs_m, least_m)
    limited = sum(each.limited for each in setpoints) / len(setpoints) if setpoints else np.nan
    return {"limited_fraction": limited, "clearance_m": float(least_m[0])}
