"""Where an episode's users and servers are, and what they ask and offer."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from sim_bridge.missions.buildings import obstacles
from sim_bridge.missions.relay.scenario import RelayScenario
from sim_bridge.missions.trace import user_positions
from sim_bridge.physics.draws import Draws
from uav_agent.errors import InputError
from uav_agent.policy.contract import Floats

_MOST_DRAWS = 5000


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
    servers[..., :2] = _outdoors_m(scenario, draws, "servers", fleet.count, 3)
    servers[..., 2] = fleet.least_mbit_s + servers[..., 2] * (
        fleet.most_mbit_s - fleet.least_mbit_s
    )
    return Layouts(np.ascontiguousarray(users), np.ascontiguousarray(servers))


def users_move(scenario: RelayScenario) -> bool:
    walks = scenario.crowd.moves and not scenario.users.fixed
    return walks or scenario.users.tracks is not None


def users_over_time(scenario: RelayScenario, seed: int) -> Iterator[Floats]:
    """Episode 0's users (K, 3) in each slot, without end, starting from its layout."""
    users = layouts(scenario, seed).users[0]
    while not users_move(scenario):
        yield users
    shift_m, here_m = None, users[:, :2]
    in_the_way = None if scenario.users.tracks else obstacles(scenario)
    for block in user_positions(scenario, Draws.for_episodes(seed, [0])):
        walks_m = block[:, 0]
        if shift_m is None:
            shift_m = here_m - walks_m[0]
        for there_m in walks_m:
            next_m = (there_m + shift_m).clip(0, scenario.site.size_m)
            if in_the_way:  # a step into a wall, or off the site, is not taken
                stopped = in_the_way(here_m[None], next_m[None])[0]
                next_m[stopped] = here_m[stopped]
                shift_m = next_m - there_m
            here_m = next_m
            yield np.concatenate([here_m, users[:, 2:]], axis=-1)


def _starts_m(scenario: RelayScenario, draws: Draws) -> Floats:
    if scenario.users.tracks is not None or scenario.users.fixed:
        starts_m: Floats = next(user_positions(scenario, draws))[0]
        return starts_m
    count, crowd, size_m = scenario.users.count, scenario.crowd, scenario.site.size_m
    centre_m = _outdoors_m(scenario, draws, "cluster", 1, 2)

    def around_centre(stream: Draws) -> Floats:
        places_m = centre_m + crowd.spread_m * stream.normal(count, 2).swapaxes(0, 1)
        return places_m if scenario.is_mapped else places_m.clip(0, size_m)

    clustered_m = _redrawn_m(scenario, draws.apart("offsets"), around_centre)
    inside = draws.apart("crowd").uniform(count, 3)[..., 2:] < crowd.clustered_fraction
    return np.where(
        inside.swapaxes(0, 1), clustered_m, _outdoors_m(scenario, draws, "crowd", count, 3)
    )


def _outdoors_m(
    scenario: RelayScenario, draws: Draws, purpose: str, count: int, width: int
) -> Floats:
    """(B, count, 2), uniform. Each is the first two of its `width` numbers in the stream."""

    def anywhere(stream: Draws) -> Floats:
        return stream.uniform(count, width).swapaxes(0, 1)[..., :2] * scenario.site.size_m

    return _redrawn_m(scenario, draws.apart(purpose), anywhere)


def _redrawn_m(scenario: RelayScenario, stream: Draws, draw: Callable[[Draws], Floats]) -> Floats:
    """Places (B, N, 2), each drawn again for as long as it is indoors or off the site."""
    places_m, size_m = draw(stream), scenario.site.size_m
    if (in_the_way := obstacles(scenario)) is None:
        return places_m
    for attempt in range(_MOST_DRAWS):
        wrong = in_the_way(places_m, places_m) | (abs(places_m - size_m / 2) > size_m / 2).any(-1)
        if not wrong.any():
            return places_m
        places_m[wrong] = draw(stream.apart(str(attempt)))[wrong]
    raise InputError("the site has too little open ground for the layout; lower crowd.spread_m")
