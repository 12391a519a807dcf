"""The relay mission in Gymnasium's terms."""

from collections.abc import Callable

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from sim_bridge.missions.drawing import pixels, site_frame
from sim_bridge.missions.game import Arrays, any_numbers, checked_action, shares
from sim_bridge.missions.relay import episodes as relay
from sim_bridge.missions.relay.delay import delays
from sim_bridge.missions.relay.hover_space import HoverSpace
from sim_bridge.missions.relay.layouts import Layouts, draw_layouts
from sim_bridge.missions.relay.rollout import draw_site
from sim_bridge.missions.relay.scenario import RelayScenario
from sim_bridge.physics.arrays import Array, Mask, replace_rows
from sim_bridge.physics.draws import Draws

_LAYOUTS_AT_ONCE = 64  # drawing one takes longer than playing it, and these hardly longer than one


class RelayGame:
    """An episode is one plan for one layout, and the reward is minus its mean delay."""

    def __init__(self, scenario: RelayScenario) -> None:
        self.scenario, users, servers = scenario, scenario.users.count, scenario.servers.count
        self.observation_space = spaces.Dict(
            users=any_numbers(users, 3), servers=any_numbers(servers, 3)
        )
        self.action_space = spaces.Dict(
            position=shares(3), matching=spaces.MultiDiscrete([servers] * users)
        )
        self.flat_spaces = any_numbers(3 * (users + servers)), shares(3 + users * servers)
        self._space = HoverSpace(scenario)
        self._stock: list[Layouts] = []

    def begin(self, draws: Draws) -> None:
        self._sites, self._stock = draw_layouts(self.scenario, draws), []
        self._planned = np.zeros(draws.batch, bool)

    def begin_another(self, draws: Callable[[int], Draws]) -> None:
        if not self._stock:
            users, servers = draw_layouts(self.scenario, draws(_LAYOUTS_AT_ONCE))
            self._stock = list(map(Layouts, users[:, None], servers[:, None], strict=True))
        self._sites, self._planned = self._stock.pop(), np.zeros(1, bool)

    def restart(self, rows: Mask, draws: Draws) -> None:
        self._sites = replace_rows(rows, draw_layouts(self.scenario, draws), self._sites)
        self._planned = self._planned & ~rows

    def observe(self) -> Arrays:
        return {"users": self._sites.users.copy(), "servers": self._sites.servers.copy()}

    def step(self, action: Arrays) -> tuple[Array, Mask, Mask]:
        scenario, (low_m, high_m) = self.scenario, self._space.bounds_m
        share, matching = checked_action(
            action["position"], action["matching"], scenario.servers.count
        )
        self._plan = self._space.nearest(low_m + (share + 1) / 2 * (high_m - low_m)), matching
        self._delays_s = delays(scenario, self._plan[0], *self._sites, matching)
        self._planned = np.ones(len(share), bool)
        return -self._delays_s.mean(axis=-1), self._planned.copy(), ~self._planned

    def metrics(self, row: int) -> dict[str, float]:
        return relay.metrics([self._delays_s[row]])

    def draw(self, row: int) -> NDArray[np.uint8]:
        plan = (self._plan[0][row], self._plan[1][row]) if self._planned[row] else None
        axes = site_frame(self.scenario.site, self.scenario.site.map.buildings)
        draw_site(axes, self.scenario, self._sites.users[row], self._sites.servers[row], plan)
        return pixels(axes)

    def flat_observation(self, observation: Arrays) -> Array:
        """Users, then servers: each coordinate from −1 to 1, and the amount over its greatest."""
        scenario, half_m = self.scenario, self.scenario.site.size_m / 2
        users = observation["users"] / (half_m, half_m, scenario.tasks.most_mbit)
        servers = observation["servers"] / (half_m, half_m, scenario.servers.most_mbit_s)
        both = np.concatenate([users, servers], axis=-2) - (1, 1, 0)
        return both.reshape(*both.shape[:-2], -1).astype(np.float32)

    def hybrid_action(self, flat: Array) -> Arrays:
        """From the position, then for each user a score for each server."""
        scores = flat[..., 3:].reshape(*flat.shape[:-1], self.scenario.users.count, -1)
        return {"position": flat[..., :3], "matching": scores.argmax(axis=-1)}
