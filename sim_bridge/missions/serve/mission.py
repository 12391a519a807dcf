"""The serving mission, as the rest of the project meets it."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np
from msgspec.structs import replace

from sim_bridge.missions.interface import Comparison, Mission, ServiceRecords, UserFigures
from sim_bridge.missions.serve import episodes as simulation
from sim_bridge.missions.serve import metrics
from sim_bridge.missions.serve.conditions import outside_training
from sim_bridge.missions.serve.contract import CONTRACT, Policy, ask
from sim_bridge.missions.serve.decision import Memory, Surveyed, decide, last_survey
from sim_bridge.missions.serve.devices import ServeDevices
from sim_bridge.missions.serve.dynamics import start
from sim_bridge.missions.serve.objective import Waiting
from sim_bridge.missions.serve.ppo_dc import physics as ppo_dc
from sim_bridge.missions.serve.ppo_dc.objective import Processing
from sim_bridge.missions.serve.rate_map import RateMap
from sim_bridge.missions.serve.rollout import rollout
from sim_bridge.missions.serve.scenario import ServeScenario
from sim_bridge.missions.serve.service import ServeService
from sim_bridge.missions.serve.surveyor import Surveyor
from sim_bridge.missions.serve.unused import unused
from sim_bridge.missions.trace import trace, user_positions
from sim_bridge.physics.airframe import Airframe
from sim_bridge.physics.channel import Channel
from sim_bridge.physics.demand import Demand
from sim_bridge.physics.draws import Draws
from sim_bridge.physics.objective import Objective
from sim_bridge.physics.power import Power
from uav_agent.policy.contract import Floats
from uav_agent.records import Decision, Observation, Record

if TYPE_CHECKING:
    from sim_bridge.missions.game import Game

_ALGORITHMS = "sim_bridge.learning.algorithms"


class ServeMission(Mission[ServeScenario]):
    scenario = ServeScenario
    contract = CONTRACT
    motion_unit = "m/s"
    parts = {
        Demand: [ppo_dc.TruncatedPoisson],
        Channel: [ppo_dc.FreeSpace],
        Airframe: [ppo_dc.DelayedIntegrator, ppo_dc.Ideal],
        Power: [ppo_dc.FixedWing],
        Objective: [Waiting, Processing],
    }
    baselines = {
        "hover": f"{__package__}.baselines:Hover",
        "centroid": f"{__package__}.baselines:Centroid",
        "pursuit": f"{__package__}.baselines:Pursuit",
        "lookout": f"{__package__}.baselines:Lookout",
        "around": f"{__package__}.ppo_dc.baselines:Around",
        "aco": f"{__package__}.ppo_dc.baselines:AntColony",
    }
    shipped_models = ("general",)
    rules = "hover", "centroid", "pursuit", "lookout"
    algorithms = {
        "gradient": f"{_ALGORITHMS}.gradient.trainer:GradientTrainer",
        "ppo": f"{_ALGORITHMS}.hybrid:SetPpoTrainer",
        "ppo-dc": f"{_ALGORITHMS}.hybrid:PpoDcTrainer",
        "ddpg": f"{_ALGORITHMS}.ddpg:DdpgTrainer",
    }

    unused = staticmethod(unused)
    outside_training = staticmethod(outside_training)
    simulate = staticmethod(simulation.simulate)
    estimates = staticmethod(metrics.estimates)
    rollout = staticmethod(rollout)
    example_inputs = staticmethod(simulation.example_inputs)
    service = staticmethod(ServeService)
    devices = staticmethod(ServeDevices)
    predict = staticmethod(simulation.predict)

    def on_the_ground(self, scenario: ServeScenario, seed: int) -> tuple[Iterator[Floats], Floats]:
        blocks = user_positions(scenario, Draws.for_episodes(seed, [0]))
        return (slot[0] for block in blocks for slot in block), np.empty((0, 2), np.float32)

    def game(self, scenario: ServeScenario) -> Game:
        from sim_bridge.missions.serve.game import ServeGame  # a companion has no Gymnasium

        return ServeGame(scenario)

    def within_limits(self, scenario: ServeScenario) -> tuple[ServeScenario, list[str]]:
        site, remarks = scenario.site, []
        if site.allowed_height_m(site.altitude_m) != site.altitude_m:
            remarks.append(f"the scenario flies at {site.altitude_m:g} m, but {site.height_limits}")
        if (top_m_s := scenario.airframe.top_speed_m_s) > site.max_speed_m_s + 0.01:
            remarks.append(
                f"the scenario allows {top_m_s:.3g} m/s, "
                f"but site.max_speed_m_s is {site.max_speed_m_s:g}"
            )
        return replace(scenario, site=site.at_allowed_altitude()), remarks

    def tick_work(self, scenario: ServeScenario, policy: Policy) -> Callable[[], object]:
        state = start(scenario, first := next(trace(scenario, Draws.for_episodes(0, [0]))))
        memory = np.zeros((1, scenario.users.count, policy.memory_size), np.float32)
        surveyor, slots = Surveyor(scenario, surveys=True), itertools.count()
        return lambda: ask(policy, surveyor.sight(state, first.roofs_m, next(slots)), memory)

    def flown_metrics(
        self, scenario: ServeScenario, records: ServiceRecords
    ) -> dict[str, float] | None:
        totals = records.totals
        if not (totals and totals.slots):
            return None
        flown = metrics.flown_metrics(scenario, totals)
        offered_mbit, dropped_mbit = sum(totals.offered_mbit), sum(totals.dropped_mbit)
        if offered_mbit <= dropped_mbit:
            flown |= {"delay_s": math.nan, "worst_user_delay_s": math.nan}
        if not offered_mbit:
            flown["drop_fraction"] = math.nan
        if totals.simulated and not isinstance(scenario.objective, Waiting):
            flown["cost"] = math.nan  # it would be set beside another objective's prediction
        return flown

    def user_figures(self, records: ServiceRecords) -> Iterator[tuple[str, UserFigures]]:
        if totals := records.totals:
            (delays_s,) = metrics.user_delays_s(metrics.flown_totals(totals, slot_s=0)).tolist()
            columns = totals.offered_mbit, totals.sent_mbit, totals.dropped_mbit, delays_s
            for name, offered, sent, dropped, delay_s in zip(totals.names, *columns, strict=False):
                figures: UserFigures = {
                    "offered": (offered, "Mbit"),
                    "uploaded": (sent, "Mbit"),
                    "dropped": (dropped, "Mbit"),
                    "delay": (delay_s if offered > dropped else None, "s"),
                }
                yield name, figures

    def replay(
        self, scenario: ServeScenario, records: Iterable[Record], policy: Policy
    ) -> Iterator[Comparison]:
        """As in flight, the memory stays as it was in a slot that has no decision."""
        memory, rates = Memory.empty(policy), RateMap(scenario, seed=0)
        observation: Observation | None = None
        surveyed: Surveyed | None = None
        for record in records:
            if isinstance(record, Observation):
                observation, memory = record, memory.aligned(record)
                has_survey = record.survey or (
                    surveyed and surveyed.observation.names == record.names
                )
                if record.rates_mbit_s is None or not has_survey:  # format 1, or after a gap
                    observation, _ = rates.with_rates(record, [1.0] * len(record.names))
                surveyed = last_survey(observation, surveyed)
            elif isinstance(record, Decision) and observation and observation.slot == record.slot:
                assert surveyed is not None
                own, memory = decide(policy, observation, surveyed, memory)
                ways = ((one.vx_m_s, one.vy_m_s, one.vz_m_s) for one in (own, record))
                yield Comparison(record.slot, math.dist(*ways), record.user, own.user)


MISSION = ServeMission()
