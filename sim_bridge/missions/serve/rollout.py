"""Serving episodes in full, as arrays and as a plot."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from sim_bridge.missions.buildings import episode_buildings
from sim_bridge.missions.drawing import DRONE, draw_airspace, draw_map, new_figure, widen
from sim_bridge.missions.interface import EpisodeArrays
from sim_bridge.missions.serve.contract import Policy
from sim_bridge.missions.serve.episodes import play_to_the_end
from sim_bridge.missions.serve.scenario import ServeScenario
from sim_bridge.physics.arrays import Array
from uav_agent.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_USER_SLOTS = 50_000_000  # about 1.5 GB

_MOST_NAMED_USERS = 10  # as many as there are colours
_OF_THE_DRONE = {
    "drone_m": ["x_m", "y_m"],
    "velocity_m_s": ["vx_m_s", "vy_m_s"],
    "command_m_s": ["command_x_m_s", "command_y_m_s"],
}


@dataclass(frozen=True)
class ServeArrays(EpisodeArrays):
    """For E episodes, T slots and K users. States are those at each slot's end.

    Past an episode's early end, numbers are NaN and `served` is −1.
    """

    time_s: Array  # (E, T)
    drone_m: Array  # (E, T, 2)
    height_m: Array  # (E, T)
    velocity_m_s: Array  # (E, T, 2)
    command_m_s: Array  # (E, T, 2): as the policy gave it
    served: Array  # (E, T): the user's index
    power_w: Array  # (E, T)
    server_backlog_mbit: Array  # (E, T)
    users_m: Array  # (E, T, K, 2)
    backlog_mbit: Array  # (E, T, K)
    offered_mbit: Array  # (E, T, K): in that slot, like the next two
    sent_mbit: Array
    dropped_mbit: Array

    def columns(self) -> dict[str, Array]:
        """A row for each episode and slot, with the users' figures summed."""
        played = self.served >= 0
        episode, slot = played.nonzero()
        columns = {"episode": episode, "slot": slot, "time_s": self.time_s[played]}
        for array, names in _OF_THE_DRONE.items():
            columns |= zip(names, getattr(self, array)[played].T, strict=True)
        for name in ("served", "power_w", "server_backlog_mbit", "height_m"):
            columns[name] = getattr(self, name)[played]
        for name in ("backlog_mbit", "offered_mbit", "sent_mbit", "dropped_mbit"):
            columns[name] = getattr(self, name).sum(axis=-1)[played]
        return columns

    def plot(self, scenario: ServeScenario, seed: int, episode: int) -> Figure:
        rows = episode, self.served[episode] >= 0
        time_s, users_m, drone_m = self.time_s[rows], self.users_m[rows], self.drone_m[rows]
        figure = new_figure(11.5, 5.2)
        charts = ["backlog", "served", *["height"] * scenario.site.free_altitude, "power"]
        panels = figure.subplot_mosaic([["site", name] for name in charts])
        site, backlog, served, *_, power = panels.values()
        draw_map(site, scenario.site, episode_buildings(scenario, seed, episode))
        if scenario.airspace.is_hard:
            draw_airspace(site, scenario.airspace.outline_m, ())
        names = [device.name for device in scenario.users.fixed]
        for user in range(users_m.shape[1]):
            colour, named = f"C{user}", users_m.shape[1] <= _MOST_NAMED_USERS
            site.plot(*users_m[:, user].T, color=colour, lw=1)
            label = f"{user}: {names[user]:.24}" if names else f"user {user}"
            site.plot(*users_m[-1, user], "o", color=colour, label=label * named)
            backlog.plot(time_s, self.backlog_mbit[rows][:, user], color=colour, lw=1)
            turns_s = time_s[self.served[rows] == user]
            served.plot(turns_s, np.full(len(turns_s), user), "|", color=colour, ms=4, mew=0.5)
        site.plot(*drone_m.T, color="black", lw=0.8, label="drone")
        site.plot(*drone_m[-1], "X", color="black")
        widen(site, np.vstack([drone_m, users_m[0]]))
        for text in figure.legend(loc="outside left center", fontsize=8, frameon=False).get_texts():
            text.set_parse_math(False)
        if height := panels.get("height"):
            height.plot(time_s, self.height_m[rows], color="black", lw=1)
            height.set(ylabel="height (m)")
        power.plot(time_s, self.power_w[rows], color=DRONE, lw=1)
        backlog.set(ylabel="backlog (Mbit)", ylim=0)
        served.set(ylabel="user served")
        served.locator_params("y", integer=True)
        power.set(xlabel="time (s)", ylabel="power (W)")
        for name in charts:
            panels[name].set_xlim(0, time_s[-1])
        return figure


def rollout(scenario: ServeScenario, policy: Policy, seed: int, episodes: int) -> ServeArrays:
    if (size := episodes * scenario.slots * scenario.users.count) > MAX_USER_SLOTS:
        raise InputError(
            f"episodes times slots times users is {size:,}, and may be at most {MAX_USER_SLOTS:,}"
        )
    slots = 0
    arrays: dict[str, Array] = {}
    for slots, played in enumerate(play_to_the_end(scenario, policy, seed, range(episodes)), 1):
        state, totals = played.state, played.slot
        velocity_m_s, scores, _ = played.answer
        values = {
            "time_s": np.full(episodes, slots * scenario.slot_s),
            "drone_m": state.drones.position_m[:, 0, :2],
            "height_m": state.drones.position_m[:, 0, 2],
            "velocity_m_s": state.drones.velocity_m_s[:, 0, :2],
            "command_m_s": velocity_m_s[:, 0, :2],
            "served": scores[:, 0].argmax(axis=-1),
            "power_w": totals.energy_j / scenario.slot_s,
            "server_backlog_mbit": state.server_backlog_mbit[:, 0],
            "users_m": state.users_m,
            "backlog_mbit": state.backlog_mbit,
            "offered_mbit": totals.offered_mbit,
            "sent_mbit": totals.sent_mbit,
            "dropped_mbit": totals.dropped_mbit,
        }
        for name, value in values.items():
            if name not in arrays:
                arrays[name] = np.empty((scenario.slots, *value.shape), value.dtype)
            arrays[name][slots - 1] = value
            if played.ended is not None:
                arrays[name][slots - 1, played.ended] = -1 if name == "served" else np.nan
    return ServeArrays(**{name: array[:slots].swapaxes(0, 1) for name, array in arrays.items()})
