"""The plan for a user's own site, and what the simple rules would give there."""

import msgspec
import numpy as np

from sim_bridge.missions.relay.baselines import Greedy, Nearest, Random, RoundRobin
from sim_bridge.missions.relay.delay import delays
from sim_bridge.missions.relay.hover_space import HoverSpace
from sim_bridge.missions.relay.scenario import RelayScenario
from sim_bridge.missions.relay.search import search
from sim_bridge.missions.relay.site_file import SiteFile

_RULES = {"round-robin": RoundRobin, "nearest": Nearest, "greedy": Greedy, "random": Random}


class SitePlan(msgspec.Struct, frozen=True):
    position_m: list[float]
    latitude_longitude_deg: tuple[float, float] | None  # if the file or the scenario is anchored
    matching: dict[str, str]
    delay_s: float
    worst_user_delay_s: float
    user_delay_s: dict[str, float]
    baseline_delay_s: dict[str, float]


def place_site(scenario: RelayScenario, site: SiteFile) -> SitePlan:
    """The scenario gives the radio and the heights. With no map, the site may be anywhere."""
    users, servers = site.users, site.servers
    position_m, matching = search(scenario, users, servers, HoverSpace(scenario, unbounded=True))
    delays_s = delays(scenario, position_m, users, servers, matching)
    anchor = site.origin or scenario.site.anchor
    return SitePlan(
        position_m.tolist(),
        anchor.to_earth(*position_m[:2].tolist()) if anchor else None,
        {u: site.server_names[s] for u, s in zip(site.user_names, matching, strict=True)},
        float(delays_s.mean()),
        float(delays_s.max()),
        dict(zip(site.user_names, delays_s.tolist(), strict=True)),
        _baseline_delays_s(scenario, site),
    )


def _baseline_delays_s(scenario: RelayScenario, site: SiteFile) -> dict[str, float]:
    """The rules hover over the square, so a site outside it is moved to its centre for them."""
    users, servers = site.users, site.servers
    ground_m, size_m = np.vstack([users, servers])[:, :2], scenario.site.size_m
    if not scenario.is_mapped and (ground_m.min() < 0 or ground_m.max() > size_m):
        shift_m = np.append(size_m / 2 - (ground_m.min(axis=0) + ground_m.max(axis=0)) / 2, 0)
        users, servers = users + shift_m, servers + shift_m
    plans = {name: rule(scenario).place(users, servers) for name, rule in _RULES.items()}
    return {
        name: float(delays(scenario, position_m, users, servers, matching).mean())
        for name, (position_m, matching) in plans.items()
    }
