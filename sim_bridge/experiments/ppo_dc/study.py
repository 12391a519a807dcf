"""Which policies are trained and tried, for each budget, and how their results are looked up."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim_bridge.experiments.claims import Budget
from sim_bridge.experiments.jobs import Runner
from sim_bridge.experiments.ppo_dc.jobs import Settings, TrialJob, TrialResult, run

LEARNING_RATES = (1e-3, 1e-4, 1e-5)
USER_COUNTS = (4, 6, 8, 10)
SHARES = (0.25, 0.5, 0.75, 1.0)  # of each user's 100 Mbit
NOISES_M = (0, 3, 6, 9)
CYCLES_PER_BIT = (500, 1000, 1500, 2000)
CACHES_MBIT = (1, 5, 25)
METHODS = {"PPO-DC": "ppo-dc", "DDPG": "ddpg", "ACO": "aco", "Around Flight": "around"}
TOTALS = {
    "total_energy_j": "total energy (J)",
    "total_delay_s": "total delay (s)",
    "weighted_total_s": "weighted total (s)",
}
_PRESET_CACHE_MBIT = 5
_CAP = "duration_s=1500"  # serving nobody would still end in time


class StudyBudget(NamedTuple):
    seeds: int
    episodes: int
    ppo_steps: int
    ddpg_steps: int
    tune: Settings = ()  # of PPO-DC
    user_mbit: float = 100  # the stop rule of Figures 8 to 10; Figure 11 has ten times as much
    overrides: Settings = ()
    converged: bool = False  # if so, each cache size also has training of its own


PLANS: dict[Budget, StudyBudget] = {
    "smoke": StudyBudget(1, 2, 32, 200, ("episodes=4", "rollout_slots=4"), 0.2, ("duration_s=1",)),
    "default": StudyBudget(1, 8, 480_000, 480_000),
    "full": StudyBudget(
        *(5, 64, 20_000_000, 10_000_000),
        tune=("episodes=8", "rollout_slots=500", "epochs=4", "minibatch=250", "grid_cells=84"),
        converged=True,
    ),
}


def named_jobs(plan: StudyBudget, device: str) -> dict[str, list[TrialJob]]:
    """By name, a job for each seed. Longest first."""

    def jobs(
        method: str, trials: dict[str, Settings], *changes: str, rate: str = ""
    ) -> list[TrialJob]:
        steps = {"ppo-dc": plan.ppo_steps, "ddpg": plan.ddpg_steps}.get(method, 0)
        tune = (*plan.tune, *filter(None, [rate])) if method == "ppo-dc" else ()
        common = method, plan.overrides + changes, {"plain": (), **trials}, plan.episodes
        return [
            TrialJob(*common, steps, tune, seed * bool(steps), device) for seed in range(plan.seeds)
        ]

    def each_user(share: float = 1.0) -> Settings:
        return _CAP, f"objective.stop_user_mbit={share * plan.user_mbit}"

    sweeps = {f"share {share}": each_user(share) for share in SHARES}
    sweeps |= {f"noise {m}": (*each_user(), f"reports.position_noise_m={m}") for m in NOISES_M}
    for cycles in CYCLES_PER_BIT:
        load = f"computing.cycles_per_bit={cycles}", "computing.cycles_spread=0.2"
        sweeps[f"cycles {cycles}"] = each_user() + load
    in_all = _CAP, f"objective.stop_total_mbit={10 * plan.user_mbit}"
    caches = {f"cache {mbit}": (*in_all, f"computing.buffer_mbit={mbit}") for mbit in CACHES_MBIT}

    named = {
        method: jobs(method, caches | (sweeps if method == "ppo-dc" else {}))
        for method in METHODS.values()
    }
    for count in USER_COUNTS:
        others = jobs("ppo-dc", sweeps, f"users.count={count}")
        named[f"users {count}"] = named["ppo-dc"] if count == 8 else others
    named["ideal"] = jobs("ppo-dc", {}, "airframe.kind=ideal")
    for rate in LEARNING_RATES:
        others = jobs("ppo-dc", {}, rate=f"learning_rate={rate}")
        named[f"rate {rate}"] = named["ppo-dc"] if rate == 1e-4 else others
    for method in METHODS.values():
        for mbit, (name, trial) in zip(CACHES_MBIT, caches.items(), strict=True):
            own = plan.converged and mbit != _PRESET_CACHE_MBIT
            named[f"{method} {name}"] = (
                jobs(method, {name: trial}, trial[-1]) if own else named[method]
            )
    return named


class Study:
    """Runs every job, and holds the results by name."""

    def __init__(self, runner: Runner, budget: Budget) -> None:
        self.budget, self.plan = budget, PLANS[budget]
        named = named_jobs(self.plan, runner.device)
        results = iter(
            runner.run(run, [job for jobs in named.values() for job in jobs], TrialResult)
        )
        self.results = {name: [next(results) for _ in jobs] for name, jobs in named.items()}

    def samples(self, name: str, trial: str, metric: str) -> NDArray[np.float64]:
        """Independent samples: each seed's mean, or with one seed, its episodes."""
        table = np.array(
            [
                (result.untrained if trial == "untrained" else result.trials[trial])[metric]
                for result in self.results[name]
            ]
        )
        samples: NDArray[np.float64] = table.mean(axis=1) if len(table) > 1 else table[0]
        return samples

    def rewards(self, name: str) -> NDArray[np.float64]:
        """An episode's cumulative reward in training: (seeds, updates)."""
        return -np.array([result.curve for result in self.results[name]])[..., 1]

    @property
    def note(self) -> str:
        plan = self.plan
        over = "training seeds" if plan.seeds > 1 else "episodes, for one training seed"
        return (
            f"Budget {self.budget}: {plan.ppo_steps:,} steps of PPO-DC, {plan.seeds} training "
            f"seed(s), {plan.episodes} unseen episodes. Intervals are 95%, over {over}."
        )
