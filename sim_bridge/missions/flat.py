"""A serving policy's inputs as one vector of numbers near 1, for a plain network."""

from sim_bridge.missions.serve.scenario import ServeScenario
from sim_bridge.physics.arrays import Array, length, namespace


def flat_size(scenario: ServeScenario) -> int:
    return 5 + 5 * scenario.users.count


def flatten(scenario: ServeScenario, uav: Array, users: Array) -> Array:
    """(B, 5 + 5K): the drone, then the users' ways east and north, distances, backlogs and offers.

    It takes NumPy or torch, so it can go inside an exported graph.
    """
    xp, half_m = namespace(uav), scenario.site.size_m / 2
    way = (users[..., :2] - uav[..., None, :2]) / half_m
    columns = [
        uav[..., :2] / half_m - 1,
        uav[..., 2:4] / scenario.airframe.max_speed_m_s,
        xp.log(1 + uav[..., 4:]),
        way[..., 0],
        way[..., 1],
        length(way),
        xp.log(1 + users[..., 2]),
        xp.log(1 + users[..., 3] / scenario.slot_s),
    ]
    return xp.concat(columns, axis=-1)
