"""The serving mission in Gymnasium's terms."""

from collections.abc import Callable

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from sim_bridge.missions import serve
from sim_bridge.missions.drawing import DRONE, USER, pixels, site_frame
from sim_bridge.missions.flat import flat_size, flatten
from sim_bridge.missions.game import Arrays, any_numbers, checked_action, shares
from sim_bridge.missions.serve.batch import VectorEpisodes
from sim_bridge.missions.serve.dynamics import State
from sim_bridge.missions.serve.metrics import add, metrics
from sim_bridge.missions.serve.scenario import ServeScenario
from sim_bridge.physics.arrays import Array, Mask, map_arrays, replace_rows
from sim_bridge.physics.draws import Draws
from sim_bridge.physics.objective import SlotTotals


class ServeGame:
    """A step is a slot, and the reward is minus its cost."""

    def __init__(self, scenario: ServeScenario) -> None:
        self.scenario, users = scenario, scenario.users.count
        self.observation_space = spaces.Dict(uav=any_numbers(5), users=any_numbers(users, 4))
        self.action_space = spaces.Dict(velocity=shares(2), user=spaces.Discrete(users))
        self.flat_spaces = any_numbers(flat_size(scenario)), shares(2 + users)

    def begin(self, draws: Draws) -> None:
        self._batch = VectorEpisodes(self.scenario, draws)
        self._total: SlotTotals | None = None
        self._served = np.full(draws.batch, -1)

    def begin_another(self, draws: Callable[[int], Draws]) -> None:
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
        share, self._served = checked_action(
            action["velocity"], action["user"], scenario.users.count
        )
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
        return _draw(self.scenario, state, self._served[row], time_s)

    def flat_observation(self, observation: Arrays) -> Array:
        return flatten(self.scenario, observation["uav"], observation["users"])

    def hybrid_action(self, flat: Array) -> Arrays:
        """From the velocity, then a score for each user."""
        return {"velocity": flat[..., :2], "user": flat[..., 2:].argmax(axis=-1)}


def _draw(scenario: ServeScenario, state: State, served: int, time_s: float) -> NDArray[np.uint8]:
    """One episode. A user's area grows with its backlog; `served` is −1 for nobody."""
    title = f"{time_s:.1f} s, {state.backlog_mbit.sum():.1f} Mbit waiting"
    axes, drone_m = site_frame(scenario.site.size_m), state.drone.position_m
    axes.set_title(title)
    full = state.backlog_mbit / scenario.computing.buffer_mbit
    axes.scatter(*state.users_m.T, s=20 + 600 * full, c=USER, alpha=0.7, label="users")
    if served >= 0:
        axes.plot(*zip(drone_m, state.users_m[served], strict=True), color=DRONE, linewidth=1)
    axes.scatter(*drone_m, s=90, c=DRONE, marker="X", label="drone", zorder=3)
    return pixels(axes)
