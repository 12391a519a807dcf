"""`place`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import msgspec

from uav_agent.errors import InputError
from uavmec.library import arguments
from uavmec.library.arguments import Pairs, PathLike, ScenarioLike
from uavmec.library.result import Block, Result, TextTable

if TYPE_CHECKING:
    from sim_bridge.missions.relay.place import SitePlan


@dataclass(frozen=True, repr=False)
class RelayPlacement(Result):
    """A hover point and a matching. `to_dataframe` has a row for each user."""

    plan: "SitePlan"

    def blocks(self) -> list[Block]:
        plan, on_earth = self.plan, self.plan.latitude_longitude_deg
        rules = ", ".join(
            f"{name} {delay_s:.4g}" for name, delay_s in plan.baseline_delay_s.items()
        )
        rows = [(row["user"], row["server"], f"{row['delay_s']:.4g}") for row in self._rows()]
        return [
            TextTable(["user", "server", "delay_s"], rows),
            "\nHover at x {:.1f} m, y {:.1f} m, {:.1f} m up".format(*plan.position_m)
            + (" (latitude {:.6f}, longitude {:.6f})".format(*on_earth) if on_earth else ""),
            f"Mean delay {plan.delay_s:.4g} s (baselines: {rules})",
        ]

    def _figures(self) -> Mapping[str, object]:
        return msgspec.structs.asdict(self.plan)

    def _rows(self) -> list[dict[str, Any]]:
        return [
            {"user": user, "server": server, "delay_s": self.plan.user_delay_s[user]}
            for user, server in self.plan.matching.items()
        ]


def place(
    scenario: ScenarioLike,
    site_file: PathLike,
    *,
    columns: str | None = None,
    overrides: Pairs = None,
) -> RelayPlacement:
    """Find where a relay should hover over the site in a CSV file, and each user's server."""
    from sim_bridge.missions.relay.place import place_site
    from sim_bridge.missions.relay.scenario import RelayScenario
    from sim_bridge.missions.relay.site_file import read_site

    loaded = arguments.load_scenario(scenario, overrides)
    if not isinstance(loaded, RelayScenario):
        raise InputError(
            f"{loaded.name} is not a relay mission; give relay, pbjo or a file on them"
        )
    arguments.note_unused_keys([loaded], simulates_devices=False)
    site = read_site(arguments.path("site_file", site_file), loaded.site, columns)
    if loaded.site.buildings:
        from sim_bridge.inputs.placement import tell
        from sim_bridge.scenario.site_files import with_nodes

        places_m = [row[:2] for row in (*site.users.tolist(), *site.servers.tolist())]
        loaded, notes = with_nodes(loaded, site.user_names + site.server_names, places_m)
        tell(notes)
    return RelayPlacement(place_site(loaded, site))
