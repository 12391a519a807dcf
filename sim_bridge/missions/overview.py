"""A scenario as it was read, for the user to check: the site, its tracks and its first episode."""

from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from sim_bridge.inputs.fixes import RecordedTrack, counted
from sim_bridge.inputs.placement import PlacedTracks, notes_withheld, placed_tracks
from sim_bridge.missions import find_mission
from sim_bridge.missions.drawing import SERVER, new_figure, set_site
from sim_bridge.missions.scenario import Scenario
from sim_bridge.missions.trace import TRACKS_STREAM
from sim_bridge.physics.draws import Draws
from uav_agent.policy.contract import Floats

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_DRAWN_SLOTS = 6000
_MOST_LABELS = 20


@dataclass(frozen=True)
class Overview:
    scenario: Scenario
    seed: int
    users_m: Floats  # (T, K, 2) in episode 0
    servers_m: Floats  # (S, 2) on the ground
    tracks: list[RecordedTrack]
    followed: list[str | None]  # each user's track
    notes: list[str]

    def plot(self) -> "Figure":
        figure = new_figure(11.5 if self.tracks else 6, 6)
        panels = figure.subplots(1, 2 if self.tracks else 1, squeeze=False)[0]
        self._draw_site(panels[0])
        if self.tracks:
            self._draw_tracks(panels[1])
        title = f"{self.scenario.name}: episode 0 of seed {self.seed}"
        figure.suptitle(title, parse_math=False)
        return figure

    def _draw_site(self, axes: Any) -> None:
        size_m, (slots, users, _) = self.scenario.site.size_m, self.users_m.shape
        set_site(axes, size_m)
        corners_m = np.array([[0, 1, 1, 0], [0, 0, 1, 1]]) * size_m
        axes.fill(*corners_m, facecolor="0.97", edgecolor="0.4", zorder=0)
        colours = [self._colour(track, user) for user, track in enumerate(self.followed)]
        for user, colour in enumerate(colours):
            axes.plot(*self.users_m[:, user].T, color=colour, linewidth=1, alpha=0.8)
        axes.scatter(*self.users_m[0].T, s=28, c=colours, zorder=3, label="users at the start")
        for place_m in np.unique(self.users_m[0], axis=0) if users <= _MOST_LABELS else []:
            there = np.flatnonzero((self.users_m[0] == place_m).all(axis=1)) + 1
            text = ", ".join(map(str, there))
            axes.annotate(text, place_m, (4, 4), textcoords="offset points", fontsize=8)
        if len(self.servers_m):
            axes.scatter(*self.servers_m.T, s=70, c=SERVER, marker="s", label="servers")
        moves = np.ptp(self.users_m, axis=0).any()
        span = f", for {slots * self.scenario.slot_s:,.0f} s" if moves else ""
        axes.set_title(f"{counted(users, 'user')} on the site{span}")
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.1), ncols=2, frameon=False)

    def _draw_tracks(self, axes: Any) -> None:
        for track in self.tracks:
            from_start_m = track.position_m - track.position_m[0]
            style = {"color": "0.7", "linewidth": 0.5, "zorder": 1}
            if track.name in self.followed:
                style = {"color": self._colour(track.name, 0), "linewidth": 1.3, "zorder": 2}
            axes.plot(*from_start_m.T, marker=">", markevery=[-1], markersize=3, **style)
        axes.set(xlabel="east of its start (m)", ylabel="north of its start (m)")
        axes.update_datalim([(-10, -10), (10, 10)])
        axes.set_aspect("equal", "datalim")
        axes.set_title(f"{counted(len(self.tracks), 'track')} as recorded, from a common start")

    def _colour(self, track: str | None, user: int) -> str:
        """A user has its track's colour. Grey, the eighth, is for tracks that nobody follows."""
        number = user if track is None else self.followed.index(track)
        return f"C{'012345689'[number % 9]}"


def overview(scenario: Scenario, seed: int) -> Overview:
    tracks: list[RecordedTrack] = []
    notes: list[str] = []
    count = scenario.users.count
    followed: list[str | None] = [None] * count
    if scenario.users.tracks is not None:
        placed = placed_tracks(scenario.users.tracks, scenario.users.columns, scenario.site)
        dealt = placed.walks.deal(count, Draws.for_episodes(seed, [0]).apart(TRACKS_STREAM))
        followed = [placed.played[number].name for number in dealt[:, 0]]
        tracks, notes = placed.tracks, placed.notes + _on_count(placed, count)
    with notes_withheld():  # the caller shows them all
        users_m, servers_m = find_mission(scenario.mission).on_the_ground(scenario, seed)
        drawn_m = np.array(list(islice(users_m, min(scenario.slots, _MOST_DRAWN_SLOTS))))
    return Overview(scenario, seed, drawn_m, servers_m, tracks, followed, notes)


def _on_count(placed: PlacedTracks, users: int) -> list[str]:
    tracks = len(placed.played)
    if tracks == users:
        return []
    share = "some users follow the same one" if tracks < users else f"an episode takes {users}"
    return [f"users.count is {users} for {counted(tracks, 'track')}, so {share}"]
