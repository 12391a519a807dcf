"""A scenario as it was read, for the user to check: the site, its tracks and its first episode."""

from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from sim_bridge.inputs.fixes import RecordedTrack, counted
from sim_bridge.inputs.placement import PlacedTracks, notes_withheld, placed_tracks
from sim_bridge.missions import find_mission
from sim_bridge.missions.buildings import episode_buildings
from sim_bridge.missions.drawing import (
    SERVER,
    USER,
    draw_airspace,
    draw_map,
    name_points,
    new_figure,
    widen,
)
from sim_bridge.missions.flying_room import FlyingRoom, flying_room
from sim_bridge.missions.scenario import Scenario
from sim_bridge.missions.trace import TRACKS_STREAM
from sim_bridge.physics.battery import Endurance, endurance
from sim_bridge.physics.draws import Draws
from uav_agent.policy.contract import Floats
from uav_agent.site import Building

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_DRAWN_SLOTS = 6000
_MOST_LABELS = 20
_MOST_NAMES = 40


@dataclass(frozen=True)
class Overview:
    scenario: Scenario
    seed: int
    users_m: Floats  # (T, K, 2) in episode 0
    servers_m: Floats  # (S, 2) on the ground
    tracks: list[RecordedTrack]
    followed: list[str | None]  # each user's track
    notes: list[str]
    buildings: tuple[Building, ...]
    heights_m: tuple[float, float]  # of the service, in flight
    room: FlyingRoom
    endurance: Endurance

    def plot(self) -> Figure:
        width_in = 7.5 if self.buildings or self.room.is_hard else 6
        east_m, north_m = np.ptp(self.scenario.site.edge_m, axis=0)
        height_in = 2.1 + (width_in - 2) * np.clip(
            north_m / east_m, 0.8 if self.tracks else 0.4, 1.2
        )
        figure = new_figure(width_in + 5.5 * bool(self.tracks), height_in)
        panels = figure.subplots(1, 2 if self.tracks else 1, squeeze=False)[0]
        self._draw_site(panels[0])
        if self.tracks:
            self._draw_tracks(panels[1])
        title = f"{self.scenario.name}: episode 0 of seed {self.seed}"
        figure.suptitle(title, parse_math=False)
        return figure

    def _draw_site(self, axes: Any) -> None:
        slots, users, _ = self.users_m.shape
        if roofs := draw_map(axes, self.scenario.site, self.buildings):
            bar = axes.inset_axes((1.03, 0.2, 0.03, 0.6))
            axes.figure.colorbar(roofs, cax=bar, label="buildings' height (m)")
        draw_airspace(axes, self.room.outline_m, self.room.tall_buildings)
        widen(axes, np.vstack([self.users_m[0], self.servers_m, self.room.outline_m]))
        colours = [self._colour(track, user) for user, track in enumerate(self.followed)]
        for user, colour in enumerate(colours):
            axes.plot(*self.users_m[:, user].T, color=colour, linewidth=1, alpha=0.8)
        fixed = self.scenario.users.fixed
        style = (
            {"c": USER, "label": "devices"}
            if fixed
            else {"c": colours, "label": "users at the start"}
        )
        axes.scatter(*self.users_m[0].T, s=36, edgecolors="white", zorder=3, **style)
        if users <= (_MOST_NAMES if fixed else _MOST_LABELS):
            names = [device.name for device in fixed] or [str(n + 1) for n in range(users)]
            name_points(axes, self.users_m[0], names)
        if len(self.servers_m):
            axes.scatter(*self.servers_m.T, s=70, c=SERVER, marker="s", label="servers")
        moves = np.ptp(self.users_m, axis=0).any()
        span = f", for {slots * self.scenario.slot_s:,.0f} s" if moves else ""
        battery = f"the battery lasts for {self.endurance.service_s / 60:,.1f} min of service"
        axes.set_title(f"{counted(users, 'user')} on the site{span}\n{battery}", fontsize=11)
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.1), ncols=3, frameon=False)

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
    notes, mission = list(scenario.input_notes), find_mission(scenario.mission)
    flown, remarks = mission.within_limits(scenario)
    low_m, high_m, height_key = mission.service_heights(flown)
    room = flying_room(flown.site, height_key)
    count = scenario.users.count
    followed: list[str | None] = [None] * count
    if scenario.users.tracks is not None:
        placed = placed_tracks(scenario.users.tracks, scenario.users.columns, scenario.site)
        dealt = placed.walks.deal(count, Draws.for_episodes(seed, [0]).apart(TRACKS_STREAM))
        followed = [placed.played[number].name for number in dealt[:, 0]]
        tracks, notes = placed.tracks, notes + placed.notes + _on_count(placed, count)
    with notes_withheld():  # the caller shows them all
        users_m, servers_m = mission.on_the_ground(scenario, seed)
        drawn_m = np.array(list(islice(users_m, min(scenario.slots, _MOST_DRAWN_SLOTS))))
    notes += [f"in flight, {remark}" for remark in remarks] + room.advice
    return Overview(
        *(scenario, seed, drawn_m, servers_m, tracks, followed, notes),
        buildings=episode_buildings(scenario, seed, 0),
        heights_m=(low_m, high_m),
        room=room,
        endurance=endurance(flown),
    )


def _on_count(placed: PlacedTracks, users: int) -> list[str]:
    tracks = len(placed.played)
    if tracks == users:
        return []
    share = "some users follow the same one" if tracks < users else f"an episode takes {users}"
    return [f"users.count is {users} for {counted(tracks, 'track')}, so {share}"]
