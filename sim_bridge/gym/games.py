"""Each mission in Gymnasium's terms: spaces, rewards and endings, always for a batch."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from sim_bridge.gym.picture import draw_relay, draw_serve
from sim_bridge.missions import serve
from sim_bridge.missions.batch import Batch, Mask, replace_rows
from sim_bridge.missions.flat import flat_size, flatten
from sim_bridge.missions.metrics import add, metrics
from sim_bridge.missions.relay import episodes as relay
from sim_bridge.missions.relay.delay import delays
from sim_bridge.missions.relay.layouts import Layouts, draw_layouts
from sim_bridge.physics.arrays import Array, map_arrays
from sim_bridge.physics.draws import Draws
from sim_bridge.physics.objective import Sums
from sim_bridge.scenario import RelayScenario, ServeScenario

Arrays = dict[str, Any]

_LAYOUTS_AT_ONCE = 64  # drawing one takes longer than playing it, and these hardly longer than one


def any_numbers(*shape: int) -> spaces.Box:
    return spaces.Box(-1e30, 1e30, shape)  # Gymnasium's checker dislikes infinity


def shares(*shape: int) -> spaces.Box:
    return spaces.Box(-1.0, 1.0, shape)


def _checked(share: Array, index: Array, choices: int) -> tuple[Array, Array]:
    """NumPy would carry a NaN on, and take a wrong index for nobody or for the last."""
    share, index = np.asarray(share, np.float32), np.asarray(index)
    if np.isnan(share).any() or index.dtype.kind not in "iu":
        raise ValueError("an action needs numbers that are not NaN, and whole numbers to choose")
    if index.min() < 0 or index.max() >= choices:
        raise ValueError(f"an action must choose from 0 to {choices - 1}")
    return share.clip(-1, 1), index


class ServeGame:
    """A step is a slot, and the reward is minus its cost."""

    def __init__(self, scenario: ServeScenario) -> None:
        self.scenario, users = scenario, scenario.users.count
        self.observation_space = spaces.Dict(uav=any_numbers(5), users=any_numbers(users, 4))
        self.action_space = spaces.Dict(velocity=shares(2), user=spaces.Discrete(users))
        self.flat_spaces = any_numbers(flat_size(scenario)), shares(2 + users)

    def begin(self, draws: Draws) -> None:
        self._batch = Batch(self.scenario, draws)
        self._total: Sums | None = None
        self._served = np.full(draws.batch, -1)

    def begin_another(self, draws: Callable[[int], Draws]) -> None:
        """One episode, whichever. `draws` gives new numbers for a count of episodes."""
        self.begin(draws(1))

    def restart(self, rows: Mask, draws: Draws) -> None:
        self._batch.restart(rows)
        self._total = replace_rows(rows, map_arrays(np.zeros_like, self._total), self._total)
        self._served = np.where(rows, -1, self._served)

    def observe(self) -> Arrays:
        uav, users = serve.observe(self._batch.state)
        return {"uav": uav, "users": users}

    def step(self, action: Arrays) -> tuple[Array, Mask, Mask]:
        scenario, batch = self.scenario, self._batch
        share, self._served = _checked(action["velocity"], action["user"], scenario.users.count)
        sums = batch.step(share * scenario.airframe.max_speed_m_s, self._served)
        self._total = add(self._total, sums)
        finished = scenario.objective.finished(self._total, batch.state.backlog_mbit)
        terminated = np.zeros(len(share), bool) if finished is None else finished
        return -scenario.objective.cost(scenario, sums), terminated, batch.timed_out

    def metrics(self, row: int) -> dict[str, float]:
        assert self._total is not None
        return metrics(self.scenario, map_arrays(lambda array: array[[row]], self._total))

    def draw(self, row: int) -> NDArray[np.uint8]:
        state = map_arrays(lambda array: array[row], self._batch.state)
        time_s = self._batch.age_slots[row] * self.scenario.slot_s
        return draw_serve(self.scenario, state, self._served[row], time_s)

    def flat_observation(self, observation: Arrays) -> Array:
        return flatten(self.scenario, observation["uav"], observation["users"])

    def hybrid_action(self, flat: Array) -> Arrays:
        """From the velocity, then a score for each user."""
        return {"velocity": flat[..., :2], "user": flat[..., 2:].argmax(axis=-1)}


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
        self._stock: list[Layouts] = []

    def begin(self, draws: Draws) -> None:
        self._sites, self._stock = draw_layouts(self.scenario, draws), []
        self._planned = np.zeros(draws.batch, bool)

    def begin_another(self, draws: Callable[[int], Draws]) -> None:
        if not self._stock:
            users, servers = draw_layouts(self.scenario, draws(_LAYOUTS_AT_ONCE))
            self._stock = list(map(Layouts, users[:, None], servers[:, None]))
        self._sites, self._planned = self._stock.pop(), np.zeros(1, bool)

    def restart(self, rows: Mask, draws: Draws) -> None:
        self._sites = replace_rows(rows, draw_layouts(self.scenario, draws), self._sites)
        self._planned = self._planned & ~rows

    def observe(self) -> Arrays:
        return {"users": self._sites.users.copy(), "servers": self._sites.servers.copy()}

    def step(self, action: Arrays) -> tuple[Array, Mask, Mask]:
        scenario, (low_m, high_m) = self.scenario, np.array(self.scenario.bounds_m)
        share, matching = _checked(action["position"], action["matching"], scenario.servers.count)
        self._plan = low_m + (share + 1) / 2 * (high_m - low_m), matching
        self._delays_s = delays(scenario, self._plan[0], *self._sites, matching)
        self._planned = np.ones(len(share), bool)
        return -self._delays_s.mean(axis=-1), self._planned.copy(), ~self._planned

    def metrics(self, row: int) -> dict[str, float]:
        return relay.metrics([self._delays_s[row]])

    def draw(self, row: int) -> NDArray[np.uint8]:
        plan = (self._plan[0][row], self._plan[1][row]) if self._planned[row] else None
        return draw_relay(self.scenario, self._sites.users[row], self._sites.servers[row], plan)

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
