"""`rollout`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from uavmec.library import arguments
from uavmec.library.arguments import MAX_SEED, Pairs, PolicyLike, ScenarioLike
from uavmec.library.result import Block, Result, TextTable

if TYPE_CHECKING:
    import pandas
    from matplotlib.figure import Figure

    from sim_bridge.missions.interface import EpisodeArrays
    from sim_bridge.missions.scenario import Scenario


@dataclass(frozen=True, repr=False)
class Rollout(Result):
    """A policy's whole episodes. Each of `arrays` is also an attribute: `rollout.drone_m`."""

    scenario: "Scenario"
    policy: str
    seed: int
    episodes: int
    arrays: "EpisodeArrays"

    def __getattr__(self, name: str) -> Any:
        if name not in vars(vars(self).get("arrays", self)):
            raise AttributeError(f"a rollout has no {name!r}")
        return getattr(self.arrays, name)

    def __dir__(self) -> Iterable[str]:
        return [*super().__dir__(), *vars(self.arrays)]

    def plot(self, episode: int = 0) -> "Figure":
        """One episode. A notebook shows the figure, and its `savefig` writes it."""
        episode = arguments.whole("episode", episode, 0, self.episodes - 1)
        figure = self.arrays.plot(self.scenario, self.seed, episode)
        title = f"{self.policy} on {self.scenario.name}: episode {episode} of seed {self.seed}"
        figure.suptitle(title, parse_math=False)
        return figure

    def to_dataframe(self) -> "pandas.DataFrame":
        import pandas

        return pandas.DataFrame(self.arrays.columns())

    def blocks(self) -> list[Block]:
        shapes = [(name, str(array.shape)) for name, array in vars(self.arrays).items()]
        title = (
            f"{self.policy} on {self.scenario.name}: {self.episodes:,} episodes, seed {self.seed}"
        )
        return [title, TextTable(["array", "shape"], shapes)]

    def _figures(self) -> Mapping[str, object]:
        about = {"scenario": self.scenario.name, "policy": self.policy, "seed": self.seed}
        return about | {name: array.tolist() for name, array in vars(self.arrays).items()}


def rollout(
    scenario: ScenarioLike,
    policy: PolicyLike | None = None,
    *,
    episodes: int = 1,
    seed: int | None = None,
    overrides: Pairs = None,
) -> Rollout:
    """Play the first episodes that `evaluate` would, and keep every slot of them."""
    from sim_bridge.evaluation import MAX_USER_EPISODES, choose_episodes
    from sim_bridge.missions import find_mission
    from sim_bridge.policies import CheckedPolicy

    loaded = arguments.load_scenario(scenario, overrides)
    episodes = arguments.whole("episodes", episodes, 1, MAX_USER_EPISODES // loaded.users.count)
    seed = arguments.optional_whole("seed", seed, 0, MAX_SEED)
    name, chosen = arguments.load_policy(policy, loaded)
    seed, episodes = choose_episodes({name: chosen}, seed, episodes)
    arguments.note_unused_keys([loaded])
    mission = find_mission(loaded.mission)
    arrays = mission.rollout(loaded, CheckedPolicy(name, chosen, mission.contract), seed, episodes)
    return Rollout(loaded, name, seed, episodes, arrays)
