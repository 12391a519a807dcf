"""The runs behind the figures: what varies, the budgets, and the jobs."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from sim_bridge.experiments.jobs import Runner
from sim_bridge.missions.relay.episodes import simulate
from sim_bridge.missions.relay.scenario import RelayScenario
from sim_bridge.physics.arrays import Array
from sim_bridge.policies import load_policy
from sim_bridge.scenario import load_scenario

READINGS = {
    "A": (1, ()),
    "B": (150, ("channel.nlos_loss_db=20", "tasks.least_mbit=2.8", "tasks.most_mbit=11.2")),
}  # the servers' capacity in Mbit/s, and the other changes to the preset
AXES: dict[str, tuple[float, ...]] = {
    "power_w": (0.25, 0.5, 1, 1.5),
    "capacity": (0.5, 1, 2, 4),
    "servers": (1, 2, 3, 4, 5, 6),
    "users": (8, 9, 10, 11, 12),
}
RULES = ("search", "round-robin", "greedy", "random")

# The same 2,048 steps for each update, in wider batches: a tenth of the time for each step.
_WIDE = ("environments=64", "rollout_slots=32", "minibatch=512", "epochs=4", "learning_rate=0.003")
_TINY = ("environments=64", "rollout_slots=2", "minibatch=128", "epochs=1")


class Point(NamedTuple):
    """One setting of the experiments. The defaults are the paper's."""

    reading: str
    power_w: float = 1
    capacity: float = 1  # as a multiple of the reading's
    servers: float = 3
    users: float = 9

    def scenario(self) -> RelayScenario:
        capacity_mbit_s, changes = READINGS[self.reading]
        overrides = [
            *changes,
            f"channel.transmit_dbm={30 + 10 * math.log10(self.power_w)}",
            f"servers.least_mbit_s={capacity_mbit_s * self.capacity}",
            f"servers.most_mbit_s={capacity_mbit_s * self.capacity}",
            f"servers.count={self.servers:g}",
            f"users.count={self.users:g}",
        ]
        scenario = load_scenario("pbjo", overrides)
        assert isinstance(scenario, RelayScenario)
        return scenario


class Effort(NamedTuple):
    name: str
    trained_layouts: int  # at each point; layout i is episode 0 of seed i
    steps: int
    tune: tuple[str, ...]  # none for Table 1's settings
    layouts: int  # for the methods that need no training
    table_1_layouts: int  # at the paper's own point, in reading A
    table_1_steps: int

    @property
    def note(self) -> str:
        settings = "wider batches than Table 1's" if self.tune else "Table 1's settings"
        return (
            f"Budget {self.name}: at each point PBJO trains for {self.steps:,} steps on each of "
            f"{self.trained_layouts} layouts (seeds 0 to {self.trained_layouts - 1}), with "
            f"{settings}; the other methods run on {self.layouts} layouts (seeds 0 to "
            f"{self.layouts - 1}). Intervals are 95%, across layouts."
        )


EFFORTS = {
    "smoke": Effort("smoke", 2, 256, _TINY, 2, 1, 2048),
    "default": Effort("default", 5, 122_880, _WIDE, 200, 3, 122_880),
    "full": Effort("full", 10, 3_000_000, (), 1000, 10, 3_000_000),
}


class PbjoJob(NamedTuple):
    point: Point
    seed: int
    steps: int
    tune: tuple[str, ...]
    device: str


class Trained(msgspec.Struct):
    steps: list[int]
    curve_s: list[float]  # the mean delay in each rollout; the first is before any learning
    delay_s: float  # of the final plan


class Rules(NamedTuple):
    point: Point
    policies: tuple[str, ...]
    layouts: int


def train_one(spec: PbjoJob, folder: Path) -> Trained:
    from sim_bridge.learning import export, run  # only workers need torch

    scenario, updates = spec.point.scenario(), list[run.Progress]()
    run.train(
        scenario,
        folder,
        algo="pbjo",
        tune=spec.tune,
        steps=spec.steps,
        seed=spec.seed,
        device=spec.device,
        force=True,
        watch=updates.append,
    )
    policy = export.TorchPolicy(export.trained_policy(folder))
    return Trained(
        [update.steps for update in updates],
        [update.figures["cost"] for update in updates],
        float(simulate(scenario, policy, spec.seed, [0]).mean()),
    )


def apply_rules(spec: Rules, _: Path) -> dict[str, list[float]]:
    scenario = spec.point.scenario()
    policies = {name: load_policy(name, scenario).policy for name in spec.policies}
    return {
        name: [float(simulate(scenario, policy, seed, [0]).mean()) for seed in range(spec.layouts)]
        for name, policy in policies.items()
    }


@dataclass(frozen=True)
class Results:
    effort: Effort
    trained: dict[Point, list[Trained]]
    table_1: list[Trained]
    rules: dict[Point, dict[str, list[float]]]
    optimum_s: dict[str, list[float]]  # on each reading's trained layouts, at the paper's point

    def delays_s(self, method: str, reading: str, axis: str, few: bool = False) -> Array:
        """(values of the axis, layouts). With `few`, only the layouts that PBJO trained on."""
        points = along(reading, axis)
        if method == "PBJO":
            return np.array([[run.delay_s for run in self.trained[point]] for point in points])
        count = self.effort.trained_layouts if few else None
        return np.array([self.rules[point][method][:count] for point in points])


def along(reading: str, axis: str) -> list[Point]:
    return [Point(reading, **{axis: value}) for value in AXES[axis]]


def measure(runner: Runner, effort: Effort) -> Results:
    points = list(dict.fromkeys(p for r in READINGS for axis in AXES for p in along(r, axis)))
    table_1 = [
        PbjoJob(Point("A"), seed, effort.table_1_steps, (), runner.device)
        for seed in range(effort.table_1_layouts)
    ]
    grid = [
        PbjoJob(point, seed, effort.steps, effort.tune, runner.device)
        for point in points
        for seed in range(effort.trained_layouts)
    ]
    runner.report("PbjoJob PBJO")
    specs = table_1 + grid
    runs = dict(zip(specs, runner.run(train_one, specs, Trained), strict=True))
    runner.report("Running the baselines, the search and the exhaustive enumeration")
    rules = [Rules(point, RULES, effort.layouts) for point in points]
    rules += [Rules(Point(r), ("optimum",), effort.trained_layouts) for r in READINGS]
    found = runner.run(apply_rules, rules, dict[str, list[float]])
    return Results(
        effort,
        {point: [runs[spec] for spec in grid if spec.point == point] for point in points},
        [runs[spec] for spec in table_1],
        dict(zip(points, found, strict=False)),
        {r: each["optimum"] for r, each in zip(READINGS, found[len(points) :], strict=True)},
    )
