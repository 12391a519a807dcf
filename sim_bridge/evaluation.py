"""Policies on the same episodes: their figures, and paired comparisons."""

import multiprocessing
import os
import signal
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from typing import Any

import numpy as np

from sim_bridge.estimates import Estimate
from sim_bridge.missions import find_mission
from sim_bridge.missions.scenario import Scenario
from sim_bridge.missions.trace import site_tracks
from sim_bridge.physics.arrays import map_arrays
from sim_bridge.policies import CheckedPolicy
from uav_agent.errors import InputError, RunError, option

Estimates = dict[str, Estimate]

MAX_USER_EPISODES = 20_000_000  # bounds the memory that the sums take
_USERS_IN_A_BATCH = 8192  # enough to hide Python's overhead, few enough to stay in the cache

_jobs: Sequence[Callable[[], Any]] = ()  # of a forked worker


def evaluate(
    scenario: Scenario,
    policies: Mapping[str, Any],
    seed: int,
    episodes: int,
    workers: int = 1,
    watch: Callable[[float], None] = lambda share: None,
) -> dict[str, Estimates]:
    """Each named policy's metrics over episodes 0 to `episodes` − 1 of the seed."""
    if episodes * scenario.users.count > MAX_USER_EPISODES:
        raise InputError(f"episodes times users may be at most {MAX_USER_EPISODES:,}")
    mission = find_mission(scenario.mission)
    site_tracks(scenario)  # read once here, and not in each worker
    # The batches do not depend on `workers`, so neither does the last digit of a result.
    size = max(1, _USERS_IN_A_BATCH // scenario.users.count)
    batches = [range(first, min(first + size, episodes)) for first in range(0, episodes, size)]
    jobs = [
        partial(
            mission.simulate, scenario, CheckedPolicy(name, policy, mission.contract), seed, batch
        )
        for name, policy in policies.items()
        for batch in batches
    ]
    results = []
    for result in _run_all(jobs, workers):
        results.append(result)
        watch(len(results) / len(jobs))
    parts = (results[first : first + len(batches)] for first in range(0, len(jobs), len(batches)))
    return {
        name: mission.estimates(scenario, map_arrays(lambda *rows: np.concatenate(rows), *part))
        for name, part in zip(policies, parts, strict=True)
    }


def choose_episodes(
    policies: Mapping[str, Any], seed: int | None, episodes: int | None
) -> tuple[int, int]:
    """The seed and the count, as given or by default. A model of one layout meets only that."""
    for name, policy in policies.items():
        info: Any = getattr(policy, "info", None)
        if getattr(info, "layout", None) is None:
            continue
        if episodes not in (None, 1):
            raise InputError(f"{name} was made for one layout; leave out {option('episodes')}")
        return (info.seed or 0) if seed is None else seed, 1
    return seed or 0, episodes or 256


def compare(policy: Estimates, reference: Estimates) -> Estimates:
    """Each figure's ratio to the reference's, and their difference, paired by episode."""
    paired = {}
    for name, estimate in policy.items():
        paired[f"{name}_difference"] = estimate.minus(reference[name])
        if reference[name].value:
            paired[f"{name}_ratio"] = estimate.over(reference[name])
    return paired


def with_intervals(estimates: Estimates) -> dict[str, float | None]:
    """Each figure, and its 95% interval as `<key>_ci95`."""
    figures: dict[str, float | None] = {}
    for name, estimate in estimates.items():
        figures |= {name: estimate.value, f"{name}_ci95": estimate.ci95}
    return figures


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _run_all(jobs: Sequence[Callable[[], Any]], workers: int) -> Iterator[Any]:
    """In forked processes, which inherit policies and parts that could not be sent to them."""
    if min(workers, len(jobs)) <= 1:
        yield from (job() for job in jobs)
        return
    fork = multiprocessing.get_context("fork")
    pool = ProcessPoolExecutor(min(workers, len(jobs)), fork, _adopt, (jobs,))
    try:
        yield from pool.map(_run_job, range(len(jobs)))
    except BrokenProcessPool:
        raise RunError(
            f"a worker died, perhaps for lack of memory; try {option('workers', 1)}"
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _adopt(jobs: Sequence[Callable[[], Any]]) -> None:
    global _jobs
    _jobs = jobs
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends a worker without a traceback


def _run_job(index: int) -> Any:
    return _jobs[index]()
