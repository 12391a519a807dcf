"""Figure 11: the four methods, at three cache sizes, and what their totals are made of."""

from itertools import pairwise

from sim_bridge.experiments.claims import Claim, all_of, plus_minus, positive
from sim_bridge.experiments.figures import Figure, Panel, mean_series
from sim_bridge.experiments.ppo_dc.jobs import scenario
from sim_bridge.experiments.ppo_dc.study import CACHES_MBIT, METHODS, TOTALS, Study
from sim_bridge.missions.serve.ppo_dc.objective import Processing
from sim_bridge.physics.arrays import Array

_NAME = "figure-11"
_QUEUES = {
    "delay_s": "users' queueing delay (s)",
    "drop_fraction": "share of tasks dropped",
    "server_load": "server's load (1 is full)",
}


def _samples(study: Study, label: str, cache_mbit: int, metric: str) -> Array:
    return study.samples(f"{METHODS[label]} cache {cache_mbit}", f"cache {cache_mbit}", metric)


def figures(study: Study) -> list[Figure]:
    def by_cache(metrics: dict[str, str]) -> list[Panel]:
        sizes = [str(mbit) for mbit in CACHES_MBIT]
        return [
            Panel(
                "cache (Mbit)",
                y_label,
                [
                    mean_series(m, sizes, [_samples(study, m, c, metric) for c in CACHES_MBIT])
                    for m in METHODS
                ],
                kind="bars",
            )
            for metric, y_label in metrics.items()
        ]

    objective = scenario().objective
    assert isinstance(objective, Processing)
    parts = {
        "delay": ("total_delay_s", 1.0),
        "computing energy": ("computing_energy_j", objective.energy_weight_s_j),
        "flight energy": ("flight_energy_j", objective.energy_weight_s_j * objective.flight_weight),
        "penalties": ("penalty_s", 1.0),
    }
    split = [
        Panel(
            "",
            "cost (s)",
            [
                mean_series(
                    part,
                    [m.replace(" ", "\n") for m in METHODS],
                    [weight * _samples(study, m, mbit, metric) for m in METHODS],
                )
                for part, (metric, weight) in parts.items()
            ],
            f"Cache of {mbit} Mbit",
            "stacked",
        )
        for mbit in CACHES_MBIT
    ]
    plan = study.plan
    note = (
        f"{study.note} DDPG had {plan.ddpg_steps:,} steps. Each ends at {10 * plan.user_mbit:g} "
        f"Mbit in all. Trained {'at each cache size' if plan.converged else 'at 5 Mbit only'}."
    )
    return [
        Figure(_NAME, "Figure 11: the four methods", by_cache(TOTALS), note),
        Figure(f"{_NAME}-split", "Figure 11: what the cost is made of", split, note),
        Figure(f"{_NAME}-queues", "What Figure 11 leaves out", by_cache(_QUEUES), note),
    ]


def claims(study: Study) -> list[Claim]:
    def order(paper: str, mbit: int, metric: str, labels: list[str], settled: bool) -> Claim:
        totals = [_samples(study, label, mbit, metric) for label in labels]
        each = (f"{m} {plus_minus(t, '.0f')}" for m, t in zip(labels, totals, strict=True))
        verdicts = (positive(worse - better, settled=settled) for better, worse in pairwise(totals))
        return Claim(_NAME, paper, f"{TOTALS[metric]}: {', '.join(each)}", all_of(verdicts))

    converged, usual_mbit, (energy, delay, weighted) = study.plan.converged, CACHES_MBIT[1], TOTALS
    ranked = "The order is PPO-DC, DDPG, ACO, Around Flight"
    return [
        *(
            order(f"{ranked} (cache {mbit} Mbit)", mbit, weighted, list(METHODS), converged)
            for mbit in CACHES_MBIT
        ),
        *(
            order(f"PPO-DC beats {other}", usual_mbit, weighted, ["PPO-DC", other], converged)
            for other in list(METHODS)[1:]
        ),
        order("The same order in delay", usual_mbit, delay, list(METHODS), converged),
        order("The same order in energy", usual_mbit, energy, list(METHODS), converged),
    ]
