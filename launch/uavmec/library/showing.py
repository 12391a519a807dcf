"""`show`."""

import base64
import io
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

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
        return [
            f"{scenario.name}: a {scenario.mission} mission on a site "
            f"{site.size_m:g} m square, {where}",
            *_table("Tracks, as recorded", self._tracks()),
            *_table(f"Users at the start of episode 0, seed {self.overview.seed}", self._users()),
            *_table("Servers", self._servers()),
            *([""] if figures["notes"] or self.out else []),
            *(f"note: {note}" for note in self.overview.notes),
            *([f"Wrote {self.out}"] if self.out else []),
        ]

    def _figures(self) -> Mapping[str, object]:
        scenario = self.overview.scenario
        return {
            "scenario": scenario.name,
            "mission": scenario.mission,
            "seed": self.overview.seed,
            "area_m2": scenario.site.size_m**2,
            "buildings": 0,  # a site is open ground
            "users": self._users(),
            "servers": self._servers(),
            "tracks": self._tracks(),
            "notes": self.overview.notes,
            "out": self.out,
        }

    def _users(self) -> list[dict[str, Any]]:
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
    texts = [
        [f"{value:z,.1f}" if isinstance(value, float) else str(value) for value in row.values()]
        for row in rows[:_MOST_ROWS]
    ]
    return [f"\n{title}", TextTable(list(rows[0]), texts)]


def show(
    scenario: ScenarioLike,
    *,
    out: PathLike | None = None,
    seed: int = 0,
    overrides: Pairs = None,
    force: bool = False,
) -> ScenarioView:
    """Read a scenario and its files as every command would, and draw them in `out`."""
    from sim_bridge.missions.overview import overview

    picture = arguments.optional_path("out", out)
    kind = picture.suffix[1:].lower() if picture else None
    if picture and kind not in _PICTURES:
        raise InputError(f"{option('out', str(picture))}: name a .png, .svg, .pdf or .jpg file")
    loaded = arguments.load_scenario(scenario, overrides)
    view = ScenarioView(overview(loaded, arguments.whole("seed", seed, 0, MAX_SEED)), picture)
    if picture:
        with replacing(claim_output(picture, force)) as draft:
            view.plot().savefig(draft, format=kind)
    return view
