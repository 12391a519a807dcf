"""How a freshly trained policy stands beside the shipped one and the best rule."""

from pathlib import Path
from typing import NamedTuple

from sim_bridge.estimates import Estimate
from sim_bridge.evaluation import evaluate
from sim_bridge.learning.export import TorchPolicy, trained_policy
from sim_bridge.missions import find_mission
from sim_bridge.missions.scenario import Scenario
from sim_bridge.policies import load_policy

TRAINED = "trained"
_SEED = 2**32 - 1  # which nobody would choose for published figures
_MOST_EPISODES, _LEAST_EPISODES = 256, 16
_USER_SLOTS = 6_200_000  # for each policy


class Ranking(NamedTuple):
    episodes: int
    costs: dict[str, Estimate]  # of the trained policy, the shipped one, and the best rule
    best_rule: str


def ranking(scenario: Scenario, run: Path, workers: int) -> Ranking | None:
    """On episodes that training never meets. None if the mission has nothing to compare with."""
    mission = find_mission(scenario.mission)
    if not mission.rules:
        return None
    names = [*mission.shipped_models, *mission.rules]
    policies = {TRAINED: TorchPolicy(trained_policy(run))}
    policies |= {name: load_policy(name, scenario).policy for name in names}
    episodes = _USER_SLOTS // (scenario.slots * scenario.users.count)
    episodes = min(max(episodes, _LEAST_EPISODES), _MOST_EPISODES)
    found = evaluate(scenario, policies, _SEED, episodes, workers)
    best = min(mission.rules, key=lambda name: found[name]["cost"].value)
    shown = TRAINED, *mission.shipped_models, best
    return Ranking(episodes, {name: found[name]["cost"] for name in shown}, best)
