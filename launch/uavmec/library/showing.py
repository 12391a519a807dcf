"""`show`."""

import base64
import io
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import asdict

from uav_agent.errors import InputError, option
from uav_agent.system.files import claim_output, replacing
from uavmec.library import arguments
from uavmec.library.arguments import MAX_SEED, Pairs, PathLike, ScenarioLike
from uavmec.library.result import Block, Result, TextTable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from sim_bridge.missions.overview import Overview

_PICTURES = ("png", "svg", "pdf", "jpg", "jpeg")
_MOST_ROWS = 20


@dataclass(frozen=True, repr=False)
class ScenarioView(Result):
    """What was read. `to_dataframe` has a row for each track, or with none, for each user."""

    overview: "Overview"
    out: Path | None

    def plot(self) -> "Figure":
        return self.overview.plot()

    def blocks(self) -> list[Block]:
        scenario, figures = self.overview.scenario, self._figures()
        site, anchor = scenario.site, scenario.site.anchor
        where = "not anchored"
        if anchor:
            where = f"its south-west corner at {anchor.latitude_deg}, {anchor.longitude_deg}"
        shape, users = f"{site.size_m:g} m square", "Fixed devices"
        if site.map.boundary_m:
            shape = "{:,.0f} by {:,.0f} m".format(*map(max, zip(*site.map.boundary_m, strict=True)))
        if not scenario.users.fixed:
            users = f"Users at the start of episode 0, seed {self.overview.seed}"
        return [
            f"{scenario.name}: a {scenario.mission} mission on a site {shape}, {where}",
            *self._on_the_site(),
            *_table("Tracks, as recorded", self._tracks()),
            *_table(users, self._users()),
            *_table("Servers", self._servers()),
            *([""] if figures["notes"] or self.out else []),
            *(f"note: {note}" for note in self.overview.notes),
            *([f"Wrote {self.out}"] if self.out else []),
        ]

    def _on_the_site(self) -> list[str]:
        from sim_bridge.inputs.fixes import counted

        seen, site = self.overview, self.overview.scenario.site
        room, lasts, (low_m, high_m) = seen.room, seen.endurance, seen.heights_m
        lines = []
        if site.map.boundary_m:
            zones = len(site.map.zones_m)
            among = f", with {counted(zones, 'no-fly zone')}" if zones else ""
            lines.append(f"Area: {self._area_m2() / 1e4:,.2f} ha{among}")
        if heights_m := [building.height_m for building in seen.buildings]:
            around = (
                f"; {len(room.tall_buildings):,} too tall to fly over"
                if room.tall_buildings
                else ""
            )
            lines.append(
                f"Buildings: {len(heights_m):,}, from {min(heights_m):.3g} to "
                f"{max(heights_m):.3g} m tall{around}"
            )
        if site.map.home_m and site.anchor:
            lines.append(
                "Home: x {x_m:.1f} m, y {y_m:.1f} m (latitude {latitude_deg:.6f}, "
                "longitude {longitude_deg:.6f})".format(**self._home())
            )
        height = f"{low_m:g} m" if low_m == high_m else f"{low_m:g} to {high_m:g} m"
        return [
            *lines,
            f"The drone may fly over {room.share:.0%} of the site, at {height}",
            f"The battery lasts {lasts.hover_s / 60:,.1f} min in a hover, and "
            f"{lasts.best_s / 60:,.1f} min at {lasts.best_speed_m_s:.3g} m/s; after the climb, and "
            f"with the reserve for Return, {lasts.service_s / 60:,.1f} min of hovering service",
        ]

    def _area_m2(self) -> float:
        from sim_bridge.inputs.maps.ground import boundary

        return boundary(self.overview.scenario.site).area

    def _home(self) -> dict[str, Any]:
        site = self.overview.scenario.site
        x_m, y_m, _ = site.start_m
        latitude, longitude = site.anchor.to_earth(x_m, y_m) if site.anchor else (None, None)
        return {"x_m": x_m, "y_m": y_m, "latitude_deg": latitude, "longitude_deg": longitude}

    def _figures(self) -> Mapping[str, object]:
        scenario, room = self.overview.scenario, self.overview.room
        return {
            "scenario": scenario.name,
            "mission": scenario.mission,
            "seed": self.overview.seed,
            "area_m2": self._area_m2(),
            "buildings": len(self.overview.buildings),
            "zones": len(scenario.site.map.zones_m),
            "home": self._home(),
            "airspace": {
                "area_m2": room.area_m2,
                "outline_m": [list(corner) for corner in room.outline_m],
                "heights_m": list(self.overview.heights_m),
                "tall_buildings": len(room.tall_buildings),
            },
            "battery": self.overview.endurance._asdict(),
            "users": self._users(),
            "servers": self._servers(),
            "tracks": self._tracks(),
            "notes": self.overview.notes,
            "out": self.out,
        }

    def _users(self) -> list[dict[str, Any]]:
        if fixed := self.overview.scenario.users.fixed:
            return [asdict(device) for device in fixed]
        users = _places("user", self.overview.users_m[0].tolist())
        pairs = zip(users, self.overview.followed, strict=True)
        return [user | {"track": track} if track else user for user, track in pairs]

    def _servers(self) -> list[dict[str, Any]]:
        return _places("server", self.overview.servers_m.tolist())

    def _tracks(self) -> list[dict[str, Any]]:
        return [
            {
                "name": track.name,
                "points": len(track.time_s),
                "seconds": float(track.time_s[-1]),
                "length_m": float(track.steps_m.sum()),
                "east_m": float(track.position_m[-1, 0] - track.position_m[0, 0]),
                "north_m": float(track.position_m[-1, 1] - track.position_m[0, 1]),
            }
            for track in self.overview.tracks
        ]

    def _rows(self) -> list[dict[str, Any]]:
        return self._tracks() or self._users()

    def _repr_html_(self) -> str:
        self.plot().savefig(png := io.BytesIO(), format="png")
        picture = base64.b64encode(png.getvalue()).decode()
        return f'{super()._repr_html_()}<img alt="The site" src="data:image/png;base64,{picture}">'


def _places(kind: str, places_m: list[list[float]]) -> list[dict[str, Any]]:
    from sim_bridge.missions.devices import device_names

    named = zip(device_names(kind, len(places_m)), places_m, strict=True)
    return [{"name": name, "x_m": x_m, "y_m": y_m} for name, (x_m, y_m) in named]


def _table(title: str, rows: list[dict[str, Any]]) -> list[Block]:
    if not rows:
        return []
    if len(rows) > _MOST_ROWS:
        title += f": the first {_MOST_ROWS} of {len(rows):,}"
    texts = [[_cell(*item) for item in row.items()] for row in rows[:_MOST_ROWS]]
    return [f"\n{title}", TextTable(list(rows[0]), texts)]


def _cell(heading: str, value: object) -> str:
    if heading == "mbit_s":
        return "by [demand]" if value is None else f"{value:g}"
    return f"{value:z,.1f}" if isinstance(value, float) else str(value)


def show(
    scenario: ScenarioLike,
    *,
    out: PathLike | None = None,
    seed: int = 0,
    overrides: Pairs = None,
    force: bool = False,
) -> ScenarioView:
    """Read a scenario and its files as every command would, and draw them in `out`."""
    from sim_bridge.inputs.placement import notes_withheld
    from sim_bridge.missions.overview import overview

    picture = arguments.optional_path("out", out)
    kind = picture.suffix[1:].lower() if picture else None
    if picture and kind not in _PICTURES:
        raise InputError(f"{option('out', str(picture))}: name a .png, .svg, .pdf or .jpg file")
    with notes_withheld():  # the result has them all
        loaded = arguments.load_scenario(scenario, overrides)
    view = ScenarioView(overview(loaded, arguments.whole("seed", seed, 0, MAX_SEED)), picture)
    if picture:
        with replacing(claim_output(picture, force)) as draft:
            view.plot().savefig(draft, format=kind)
    return view
