"""Relay episodes in full, as arrays and as a plot."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from sim_bridge.missions.drawing import DRONE, SERVER, USER, draw_map, new_figure
from sim_bridge.missions.interface import EpisodeArrays
from sim_bridge.missions.relay.contract import RelayPolicy
from sim_bridge.missions.relay.delay import delays
from sim_bridge.missions.relay.episodes import plan
from sim_bridge.missions.relay.layouts import layouts
from sim_bridge.missions.relay.scenario import RelayScenario
from sim_bridge.physics.arrays import Array

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class RelayArrays(EpisodeArrays):
    """For E episodes, K users and S servers."""

    users: Array  # (E, K, 3): x, y, Mbit
    servers: Array  # (E, S, 3): x, y, Mbit/s
    drone_m: Array  # (E, 3): the hover point
    matching: Array  # (E, K): each user's server
    delay_s: Array  # (E, K)

    def columns(self) -> dict[str, Array]:
        """A row for each episode and user."""
        episode, user = np.indices(self.matching.shape).reshape(2, -1)
        return {
            "episode": episode,
            "user": user,
            **dict(zip(["x_m", "y_m", "task_mbit"], self.users[episode, user].T, strict=True)),
            "server": self.matching.ravel(),
            "delay_s": self.delay_s.ravel(),
            **{f"drone_{axis}_m": self.drone_m[episode, n] for n, axis in enumerate("xyz")},
        }

    def plot(self, scenario: RelayScenario, seed: int, episode: int) -> Figure:
        figure = new_figure(10, 4.6)
        site, bars = figure.subplots(1, 2)
        users, chosen = self.users[episode], (self.drone_m[episode], self.matching[episode])
        draw_map(site, scenario.site, scenario.site.map.buildings)
        draw_site(site, scenario, users, self.servers[episode], chosen)
        site.legend(fontsize=8)
        bars.bar(np.arange(len(users)), self.delay_s[episode], color=USER)
        bars.set(xlabel="user", ylabel="delay (s)")
        bars.locator_params("x", integer=True)
        return figure


def rollout(scenario: RelayScenario, policy: RelayPolicy, seed: int, episodes: int) -> RelayArrays:
    sites = layouts(scenario, seed, range(episodes))
    drone_m, matching = plan(scenario, policy, sites)
    return RelayArrays(*sites, drone_m, matching, delays(scenario, drone_m, *sites, matching))


def draw_site(
    axes: Any,
    scenario: RelayScenario,
    users: Array,
    servers: Array,
    plan: tuple[Array, Array] | None,
) -> None:
    """One layout, and once it has a plan, the hover point and a line to each user's server."""
    title = "no plan yet" if plan is None else f"hovering at {plan[0][2]:.0f} m"
    axes.set_title(title)
    areas = 20 + 80 * users[:, 2] / scenario.tasks.most_mbit
    axes.scatter(*users[:, :2].T, s=areas, c=USER, alpha=0.7, label="users")
    axes.scatter(*servers[:, :2].T, s=70, c=SERVER, marker="s", label="servers")
    if plan is not None:
        ends = np.stack([users[:, :2], servers[plan[1], :2]])
        axes.plot(ends[..., 0], ends[..., 1], color="0.7", linewidth=1, zorder=0)
        axes.scatter(*plan[0][:2], s=90, c=DRONE, marker="X", label="drone")
