"""The compiled geometry, beside shapely's."""

import numpy as np
import pytest
import shapely

from sim_bridge.physics.draws import Draws
from sim_bridge.physics.skyline import skyline
from sim_bridge.physics.town import Town
from uav_agent.site import Building


def random_buildings(random):
    """Concave and overlapping, some with a courtyard, and some taller than the drone."""

    def ring(centre, radii):
        turns = (np.arange(len(radii)) + 0.5 * random.random(len(radii))) / len(radii)
        corners = centre + radii * np.exp(2j * np.pi * turns)
        return tuple(zip(corners.real.tolist(), corners.imag.tolist(), strict=True))

    centres = random.uniform(0, 300, (40, 2)) @ (1, 1j)
    return [
        Building(
            random.uniform(3, 90),
            ring(centre, random.uniform(10, 30, 7)),
            (ring(centre, np.full(4, 5.0)),) * (number % 3 == 0),
        )
        for number, centre in enumerate(centres)
    ]


def site(kind, random):
    if kind == "map":
        buildings = random_buildings(random)
        return buildings, skyline(buildings), np.float32([[b.height_m for b in buildings]])
    town = Town(built_share=0.3)
    roofs_m = town.roofs_m(300, Draws.for_episodes(0, range(3)))
    return town.buildings(300), skyline(town.buildings(300), town.pitch_m), roofs_m


def footprints(buildings):
    return np.array([shapely.Polygon(b.outline_m, b.courtyards_m) for b in buildings])


@pytest.mark.parametrize("kind", ["map", "town"])
def test_a_line_of_sight_is_exact(kind):
    random = np.random.default_rng(1)
    buildings, city, roofs_m = site(kind, random)
    users_m = random.uniform(-50, 350, (3, 12, 2)).astype(np.float32)
    drones_m = random.uniform((-50, -50, 20), (350, 350, 120), (3, 15, 3)).astype(np.float32)
    drones_m[:, 0, :2] = users_m[:, 0]  # straight overhead
    clear, plots = city.clear(drones_m, users_m, roofs_m), footprints(buildings)
    for (episode, point, user), found in np.ndenumerate(clear):
        start, drone = users_m[episode, user], drones_m[episode, point]
        under_roof = (roofs_m[episode % len(roofs_m)] / drone[2]).clip(max=1)[:, None]
        ends = start + under_roof * (drone[:2] - start) + 1e-6
        lines = shapely.linestrings(np.stack([np.broadcast_to(start, ends.shape), ends], axis=1))
        assert found == (not shapely.intersects(lines, plots).any())
    assert 0.15 < clear.mean() < 0.85


@pytest.mark.parametrize("kind", ["map", "town"])
def test_the_distance_to_the_nearest_wall_or_roof_is_exact(kind):
    random = np.random.default_rng(2)
    buildings, city, roofs_m = site(kind, random)
    plots, inside = footprints(buildings), 0
    for drones_m in random.uniform((-80, -80, 1), (380, 380, 70), (120, 3, 1, 3)).astype("f"):
        found_m = city.distance_m(drones_m, roofs_m, np.full(3, 60.0))
        for episode, (x, y, z) in enumerate(drones_m[:, 0]):
            over_m = (z - roofs_m[episode % len(roofs_m)]).clip(min=0)
            exact_m = min(60, np.hypot(shapely.distance(shapely.Point(x, y), plots), over_m).min())
            inside += exact_m == 0
            assert (
                found_m[episode] == pytest.approx(exact_m, abs=1e-3)
                or found_m[episode] < exact_m == 0
            )
    assert inside


def test_a_town_has_the_share_the_count_and_the_heights_that_it_is_given():
    town = Town(built_share=0.3)
    assert len(town.buildings(500)) == 144
    assert footprints(town.buildings(500))[0].area / town.pitch_m**2 == pytest.approx(0.3)
    roofs_m = town.roofs_m(500, Draws.for_episodes(0, range(64)))
    assert (roofs_m.min(), roofs_m.max()) == (3, 45)
    assert np.median(roofs_m) == pytest.approx(15 * np.sqrt(2 * np.log(2)), rel=0.03)
    assert len(np.unique(roofs_m, axis=0)) == 64
