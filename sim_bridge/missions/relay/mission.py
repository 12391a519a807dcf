"""The relay mission, as the rest of the project meets it."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from sim_bridge.missions.interface import Comparison, Mission, ServiceRecords, UserFigures
from sim_bridge.missions.relay import episodes as simulation
from sim_bridge.missions.relay.contract import CONTRACT, RelayPolicy
from sim_bridge.missions.relay.devices import RelayDevices
from sim_bridge.missions.relay.layouts import layouts, users_over_time
from sim_bridge.missions.relay.rollout import rollout
from sim_bridge.missions.relay.scenario import HoverRange, RelayScenario
from sim_bridge.missions.relay.service import Layout, RelayService, place
from sim_bridge.missions.relay.unused import unused
from uav_agent.policy.contract import Floats
from uav_agent.records import Plan, Record

if TYPE_CHECKING:
    from sim_bridge.missions.game import Game


class RelayMission(Mission[RelayScenario]):
    scenario = RelayScenario
    contract = CONTRACT
    motion_unit = "m"
    baselines = {
        "search": f"{__package__}.baselines:Search",
        "optimum": f"{__package__}.baselines:Optimum",
        "greedy": f"{__package__}.baselines:Greedy",
        "nearest": f"{__package__}.baselines:Nearest",
        "random": f"{__package__}.baselines:Random",
        "round-robin": f"{__package__}.baselines:RoundRobin",
    }
    algorithms = {"pbjo": "sim_bridge.learning.algorithms.pbjo:PbjoTrainer"}
    trains_on_one_layout = logs_plans = forwards_tasks = True
    packages_aboard = frozenset({"scipy"})  # for `optimum`

    unused = staticmethod(unused)
    simulate = staticmethod(simulation.simulate)
    estimates = staticmethod(simulation.estimates)
    rollout = staticmethod(rollout)
    service = staticmethod(RelayService)
    devices = staticmethod(RelayDevices)
    predict = staticmethod(simulation.predict)

    def on_the_ground(self, scenario: RelayScenario, seed: int) -> tuple[Iterator[Floats], Floats]:
        users_m = (users[:, :2] for users in users_over_time(scenario, seed))
        return users_m, layouts(scenario, seed).servers[0, :, :2]

    def game(self, scenario: RelayScenario) -> Game:
        from sim_bridge.missions.relay.game import RelayGame  # a companion has no Gymnasium

        return RelayGame(scenario)

    def example_inputs(
        self, scenario: RelayScenario, policy: RelayPolicy
    ) -> list[tuple[Floats, ...]]:
        return [layouts(scenario, 0, range(8))]

    def within_limits(self, scenario: RelayScenario) -> tuple[RelayScenario, list[str]]:
        site, asked = scenario.site, scenario.hover
        hover = HoverRange(*map(site.allowed_height_m, (asked.lowest_m, asked.highest_m)))
        remark = (
            f"the scenario hovers at {asked.lowest_m:g} to {asked.highest_m:g} m, "
            f"but {site.height_limits}"
        )
        allowed = replace(scenario, site=site.at_allowed_altitude(), hover=hover)
        if site.map.buildings:  # the limiter, and Return, must know how low it flies among them
            allowed = replace(allowed, site=allowed.hovering_site)
        return allowed, [] if hover == asked else [remark]

    def service_heights(self, scenario: RelayScenario) -> tuple[float, float, str]:
        return scenario.hover.lowest_m, scenario.hover.highest_m, "hover.lowest_m"

    def tick_work(self, scenario: RelayScenario, policy: RelayPolicy) -> Callable[[], object]:
        return lambda: None  # no tick waits for a plan

    def check_devices(self, scenario: RelayScenario, policy: Any, seed: int) -> None:
        if hasattr(policy, "check_layout"):  # a model, which may be for one layout
            policy.check_layout(*layouts(scenario, seed))

    def flown_metrics(
        self, scenario: RelayScenario, records: ServiceRecords
    ) -> dict[str, float] | None:
        return simulation.metrics(records.planned_delays_s) if records.planned_delays_s else None

    def user_figures(self, records: ServiceRecords) -> Iterator[tuple[str, UserFigures]]:
        if plan := records.last_plan:
            servers = dict(enumerate(plan.server_names))
            columns = plan.user_names, plan.users, plan.matching, plan.delays_s
            for name, user, server, delay_s in zip(*columns, strict=False):
                figures: UserFigures = {
                    "last task": (user[2], "Mbit"),
                    "its server": (servers.get(server), ""),
                    "its delay, by the model": (delay_s, "s"),
                }
                yield name, figures

    def replay(
        self, scenario: RelayScenario, records: Iterable[Record], policy: RelayPolicy
    ) -> Iterator[Comparison]:
        own = None
        for plan in records:
            if isinstance(plan, Plan) and plan.slot is not None:
                layout = Layout(plan.user_names, plan.server_names, plan.users, plan.servers)
                if own is None or own.layout != layout:
                    own = place(policy, layout)
                logged, replayed = (" ".join(map(str, m)) for m in (plan.matching, own.matching))
                yield Comparison(
                    plan.slot, math.dist(own.position, plan.position_m), logged, replayed
                )


MISSION = RelayMission()
