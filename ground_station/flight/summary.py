"""The shape of a flight's figures."""

import math
from collections.abc import Iterable, Mapping
from itertools import chain
from typing import TypedDict

import numpy as np

from uav_agent.records import EnergySource

Metrics = dict[str, float | None]


class TaskFigures(TypedDict):
    count: int
    mean: float
    p50: float
    p90: float
    p95: float
    p99: float
    max: float


class Summary(TypedDict):
    """The JSON of `fly`, and of each flight in `report`. docs/logs.md explains each key."""

    log: str
    scenario: str
    policy: str
    autopilot: str
    seed: int | None
    outcome: str
    warnings: list[str]
    planned_s: float
    agent_service_s: float
    energy_source: EnergySource
    # Over `service_s`.
    service_s: float
    flown: Metrics | None
    predicted: Metrics | None
    energy_j: float
    tick_p99_ms: float | None
    late_slot_fraction: float | None
    # Over `fleet_s`.
    fleet_s: float | None
    fleet_flown: Metrics | None
    # Over `logged_s`.
    logged_s: float
    logged_energy_j: float
    flight_energy_j: float | None
    missed_ticks: int
    rejected_messages: int
    task_delay_s: TaskFigures | None
    failed_tasks: int
    untimed_tasks: int
    gaps: int
    missing_records: int


def defined(metrics: Mapping[str, float] | None) -> Metrics | None:
    """With None for a figure that has no value, such as the mean delay of no work."""
    return {k: v if math.isfinite(v) else None for k, v in metrics.items()} if metrics else None


def task_figures(batches: Iterable[list[float]]) -> TaskFigures | None:
    delays_s = np.fromiter(chain.from_iterable(batches), float)
    if not delays_s.size:
        return None
    p50, p90, p95, p99, most = np.percentile(delays_s, [50, 90, 95, 99, 100]).tolist()
    mean = float(delays_s.mean())
    return TaskFigures(count=delays_s.size, mean=mean, p50=p50, p90=p90, p95=p95, p99=p99, max=most)
