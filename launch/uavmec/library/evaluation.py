"""`evaluate`."""

import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from uav_agent.errors import InputError
from uavmec.console import progress_bar
from uavmec.library import arguments
from uavmec.library.arguments import MAX_SEED, Pairs, PolicyLike, ScenarioLike
from uavmec.library.result import Block, Result, TextTable

if TYPE_CHECKING:
    import pandas

    from sim_bridge.evaluation import Estimates
    from sim_bridge.missions.scenario import Scenario


@dataclass(frozen=True, repr=False)
class Evaluation(Result):
    """Policies on the same episodes. `to_dataframe` has a row for each policy."""

    scenario: str
    policies: dict[str, "Estimates"]  # each metric's `value`, `ci95` and each episode's `samples`
    reference: str
    paired: dict[str, "Estimates"]  # the others' differences from it, and ratios to it
    episodes: int
    seed: int
    seconds: float

    def per_episode(self) -> "pandas.DataFrame":
        """Each episode's own figures, with a row for each policy and episode."""
        import pandas

        tables = {
            name: pandas.DataFrame({metric: each.samples for metric, each in figures.items()})
            for name, figures in self.policies.items()
        }
        return pandas.concat(tables, names=["policy", "episode"])

    def to_dataframe(self) -> "pandas.DataFrame":
        return super().to_dataframe().set_index("policy").astype(float)

    def blocks(self) -> list[Block]:
        def table(found: dict[str, "Estimates"], suffix: str) -> TextTable:
            rows = [
                [metric, *(str(each.get(metric + suffix, "-")) for each in found.values())]
                for metric in self.policies[self.reference]
            ]
            return TextTable(["", *found], rows)

        title = f"{self.scenario}: {self.episodes:,} episodes, seed {self.seed}, 95% intervals"
        blocks: list[Block] = [title, table(self.policies, "")]
        if self.paired:
            blocks += [
                f"\nDifference from {self.reference}, paired",
                table(self.paired, "_difference"),
            ]
            blocks += [f"\nRatio to {self.reference}, paired", table(self.paired, "_ratio")]
        return blocks

    def _figures(self) -> Mapping[str, object]:
        from sim_bridge.evaluation import with_intervals

        return {
            "policies": {name: with_intervals(each) for name, each in self.policies.items()},
            "reference": self.reference,
            "paired": {name: with_intervals(each) for name, each in self.paired.items()},
            "episodes": self.episodes,
            "seed": self.seed,
            "seconds": self.seconds,
        }

    def _rows(self) -> list[dict[str, Any]]:
        figures = self.to_dict()
        return [
            {"policy": name, **own, **figures["paired"].get(name, {})}
            for name, own in figures["policies"].items()
        ]


def evaluate(
    scenario: ScenarioLike,
    *,
    policies: Mapping[str, PolicyLike] | Iterable[PolicyLike] | PolicyLike | None = None,
    episodes: int | None = None,
    seed: int | None = None,
    overrides: Pairs = None,
    workers: int | None = None,
) -> Evaluation:
    """Compare policies in the simulator, by default on 256 episodes of seed 0.

    Each is compared with `centroid`, if that is among them, or else with the first. A dictionary
    gives them names of your own.
    """
    from sim_bridge import evaluation

    episodes = arguments.optional_whole("episodes", episodes, 1, 1_000_000)
    seed = arguments.optional_whole("seed", seed, 0, MAX_SEED)
    workers = arguments.optional_whole("workers", workers, 1, 1024) or evaluation.usable_cores()
    loaded = arguments.load_scenario(scenario, overrides)
    named = _by_name(policies, loaded)
    arguments.note_unused_keys([loaded])
    seed, episodes = evaluation.choose_episodes(named, seed, episodes)
    started = time.monotonic()
    with progress_bar("Evaluating") as show:
        found = evaluation.evaluate(
            loaded, named, seed, episodes, workers, lambda share: show(share, "")
        )
    seconds = time.monotonic() - started
    reference = "centroid" if "centroid" in found else next(iter(found))
    paired = {
        name: evaluation.compare(figures, found[reference])
        for name, figures in found.items()
        if name != reference
    }
    return Evaluation(loaded.name, found, reference, paired, episodes, seed, seconds)


def _by_name(policies: Any, scenario: "Scenario") -> dict[str, Any]:
    if policies and isinstance(policies, Mapping):
        return {
            str(name): arguments.load_policy(each, scenario)[1] for name, each in policies.items()
        }
    named: dict[str, Any] = {}
    given: dict[str, object] = {}
    for each in arguments.several(policies) or [None]:
        name, named_policy = arguments.load_policy(each, scenario)
        first = given.setdefault(name, each)
        if first is not each and (callable(first) or callable(each)):
            raise InputError(f"two policies are called {name}; give them as {{name: policy}}")
        named[name] = named_policy
    return named
