"""The serving mission in Gymnasium's terms."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from sim_bridge.missions import serve
from sim_bridge.missions.buildings import standing
from sim_bridge.missions.drawing import DRONE, USER, pixels, site_frame
from sim_bridge.missions.flat import flat_size, flatten
from sim_bridge.missions.game import Arrays, any_numbers, checked_action, shares
from sim_bridge.missions.serve.batch import VectorEpisodes
from sim_bridge.missions.serve.dynamics import State
from sim_bridge.missions.serve.episodes import is_over
from sim_bridge.missions.serve.metrics import metrics, tally
from sim_bridge.missions.serve.scenario import ServeScenario
from sim_bridge.physics.arrays import Array, Mask, map_arrays, replace_rows
from sim_bridge.physics.draws import Draws
from sim_bridge.physics.objective import SlotTotals
from uav_agent.flight.airspace import CLIMB_M_S


class ServeGame:
    """A step is a slot, and the reward is minus its cost."""

    def __init__(self, scenario: ServeScenario) -> None:
        self.scenario, users = scenario, scenario.users.count
        self._axes = 3 if scenario.site.free_altitude else 2
        self._most_m_s = np.array([scenario.airframe.max_speed_m_s] * 2 + [CLIMB_M_S], np.float32)
        # What a position alone does not tell.
        self._sees_links = self._axes == 3 or scenario.has_buildings
        seen: dict[str, Any] = {"uav": any_numbers(5), "users": any_numbers(users, 4)}
        if self._sees_links:
            seen |= {"height": any_numbers(2), "links": any_numbers(users)}
        self.observation_space = spaces.Dict(seen)
        self.action_space = spaces.Dict(velocity=shares(self._axes), user=spaces.Discrete(users))
        flat = flat_size(scenario) + (2 + users) * self._sees_links
        self.flat_spaces = any_numbers(flat), shares(self._axes + users)

    def begin(self, draws: Draws) -> None:
        self._batch = VectorEpisodes(self.scenario, draws)
        self._total: SlotTotals | None = None
        self._served = np.full(draws.batch, -1)

    def begin_another(self, draws: Callable[[int], Draws]) -> None:
        self.begin(draws(1))

    def restart(self, rows: Mask, draws: Draws) -> None:
        self._batch.restart(rows)
        if (total := self._total) is not None:
            none = map_arrays(np.zeros_like, total)._replace(clearance_m=total.seconds + np.inf)
            self._total = replace_rows(rows, none, total)
        self._served = np.where(rows, -1, self._served)

    def observe(self) -> Arrays:
        state = self._batch.state
        uav, users = serve.observe(state)
        seen = {"uav": uav, "users": users}
        if self._sees_links:
            height = np.stack([vectors[:, 0, 2] for vectors in state.drones[:2]], axis=-1)
            more = {"height": height, "links": state.radio.known_mbit_s[:, 0]}
            seen |= {name: array.astype(np.float32) for name, array in more.items()}
        return seen

    def step(self, action: Arrays) -> tuple[Array, Mask, Mask]:
        scenario, batch = self.scenario, self._batch
        share, self._served = checked_action(
            action["velocity"], action["user"], scenario.users.count
        )
        sums = batch.step(share * self._most_m_s[: self._axes], self._served)
        drones_m = batch.state.drones.position_m
        self._total = tally(scenario, self._total, sums, drones_m, batch.roofs_m)
        terminated = is_over(scenario, self._total, batch.state)
        return -scenario.objective.cost(scenario, sums), terminated, batch.timed_out

    def metrics(self, row: int) -> dict[str, float]:
        assert self._total is not None
        return metrics(self.scenario, map_arrays(lambda array: array[[row]], self._total))

    def draw(self, row: int) -> NDArray[np.uint8]:
        state = map_arrays(lambda array: array[row], self._batch.state)
        time_s = self._batch.age_slots[row] * self.scenario.slot_s
        axes = site_frame(self.scenario.site, standing(self.scenario, self._batch.roofs_m, row))
        return _draw(axes, self.scenario, state, self._served[row], time_s)

    def flat_observation(self, observation: Arrays) -> Array:
        flat = flatten(self.scenario, observation["uav"], observation["users"])
        if not self._sees_links:
            return flat
        height = observation["height"] / np.array(
            [self.scenario.site.ceiling_m, CLIMB_M_S], np.float32
        )
        return np.concatenate([flat, height, np.log1p(observation["links"])], axis=-1)

    def hybrid_action(self, flat: Array) -> Arrays:
        """From the velocity, then a score for each user."""
        return {
            "velocity": flat[..., : self._axes],
            "user": flat[..., self._axes :].argmax(axis=-1),
        }


def _draw(
    axes: Any, scenario: ServeScenario, state: State, served: int, time_s: float
) -> NDArray[np.uint8]:
    """One episode. A user's area grows with its backlog; `served` is −1 for nobody."""
    title = f"{time_s:.1f} s, {state.backlog_mbit.sum():.1f} Mbit waiting"
    drone_m = state.drones.position_m[0, :2]
    axes.set_title(title)
    full = state.backlog_mbit / scenario.computing.buffer_mbit
    axes.scatter(*state.users_m.T, s=20 + 600 * full, c=USER, alpha=0.7, label="users")
    if served >= 0:
        axes.plot(*zip(drone_m, state.users_m[served], strict=True), color=DRONE, linewidth=1)
    axes.scatter(*drone_m, s=90, c=DRONE, marker="X", label="drone", zorder=3)
    return pixels(axes)
