"""Where an episode's users and servers are, and what they ask and offer."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from sim_bridge.missions.relay.scenario import RelayScenario
from sim_bridge.missions.trace import user_positions
from sim_bridge.physics.draws import Draws
from uav_agent.policy.contract import Floats


class Layouts(NamedTuple):
    """The inputs of a `RelayPolicy`."""

    users: Floats  # (B, K, 3): x, y, Mbit
    servers: Floats  # (B, S, 3): x, y, Mbit/s


def layouts(scenario: RelayScenario, seed: int, episodes: Sequence[int] = (0,)) -> Layouts:
    """The numbered episodes of a seed. A flight, and `--algo pbjo`, take episode 0."""
    return draw_layouts(scenario, Draws.for_episodes(seed, episodes))


def draw_layouts(scenario: RelayScenario, draws: Draws) -> Layouts:
    """One more user or server leaves the others as they were, so counts compare in pairs."""
    tasks, fleet = scenario.tasks, scenario.servers
    sizes = draws.apart("tasks").uniform(scenario.users.count, 1).swapaxes(0, 1)
    task_mbit = tasks.least_mbit + sizes * (tasks.most_mbit - tasks.least_mbit)
    users = np.concatenate([_starts_m(scenario, draws), task_mbit], axis=-1)
    servers = draws.apart("servers").uniform(fleet.count, 3).swapaxes(0, 1)
    servers[..., :2] *= scenario.site.size_m
    servers[..., 2] = fleet.least_mbit_s + servers[..., 2] * (
        fleet.most_mbit_s - fleet.least_mbit_s
    )
    return Layouts(np.ascontiguousarray(users), np.ascontiguousarray(servers))


def users_move(scenario: RelayScenario) -> bool:
    return scenario.crowd.moves or scenario.users.tracks is not None


def users_over_time(scenario: RelayScenario, seed: int) -> Iterator[Floats]:
    """Episode 0's users (K, 3) in each slot, without end, starting from its layout."""
    users = layouts(scenario, seed).users[0]
    while not users_move(scenario):
        yield users
    shift_m = None
    for block in user_positions(scenario, Draws.for_episodes(seed, [0])):
        if shift_m is None:
            shift_m = users[:, :2] - block[0, 0]
        for users_m in (block[:, 0] + shift_m).clip(0, scenario.site.size_m):
            yield np.concatenate([users_m, users[:, 2:]], axis=-1)


def _starts_m(scenario: RelayScenario, draws: Draws) -> Floats:
    if scenario.users.tracks is not None:
        starts_m: Floats = next(user_positions(scenario, draws))[0]
        return starts_m
    count, crowd, size_m = scenario.users.count, scenario.crowd, scenario.site.size_m
    centre_m = draws.apart("cluster").uniform(1, 2) * size_m
    clustered_m = centre_m + crowd.spread_m * draws.apart("offsets").normal(count, 2)
    chance = draws.apart("crowd").uniform(count, 3)
    inside = chance[..., 2:] < crowd.clustered_fraction
    return np.where(inside, clustered_m.clip(0, size_m), chance[..., :2] * size_m).swapaxes(0, 1)
