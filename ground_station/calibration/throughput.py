"""The link's real rate, from what devices report having sent in the slots that they were given."""

from collections import defaultdict

import numpy as np

from ground_station.calibration.recording import Floats
from uav_agent.records import (
    Decision,
    FleetState,
    Header,
    Observation,
    Record,
    Totals,
    VehicleState,
)

_LEAST_SLOTS = 3  # between two totals: one slot counted on the wrong side must not weigh much


class Throughput:
    """Give it a log's records in order.

    A sample is one user's rate between two `Totals`, if it never ran out of data while served:
    otherwise the tasks set the rate, and not the link.
    """

    def __init__(self) -> None:
        self._slot_s = self._height_m = 0.0
        self._among_buildings = False  # where distance and height do not give a rate
        self._seen: Observation | None = None
        self._served: str | None = None
        self._sent_mbit: dict[str, float] = {}
        self._granted: dict[str, list[tuple[float, float]]] = defaultdict(list)
        self._ran_dry: set[str] = set()
        self._simulated: set[str] = set()
        self._samples: list[tuple[str, float, float, float]] = []

    def add(self, record: Record) -> None:
        if isinstance(record, Header):
            self._slot_s = record.slot_s
            town = record.scenario.get("town", {}).get("built_share")
            self._among_buildings = bool(town or record.site.map.buildings)
        elif isinstance(record, VehicleState):
            self._height_m = record.z_m
        elif isinstance(record, FleetState):
            self._simulated.update(record.names)
        elif isinstance(record, Observation):
            self._observe(record)
        elif isinstance(record, Decision):
            self._served = record.user
        elif isinstance(record, Totals):
            self._count(record)

    def samples(self) -> Floats:
        """Distance, height and rate. Simulated devices, which repeat the model, are left out."""
        rows = np.reshape(
            [row for name, *row in self._samples if name not in self._simulated], (-1, 3)
        )
        return rows.compress(np.isfinite(rows).all(axis=1) & (rows[:, 1:] > 0).all(axis=1), axis=0)

    def _observe(self, now: Observation) -> None:
        before, name = self._seen, self._served
        self._seen, self._served = now, None
        if before is None or name is None or name not in before.names:
            return
        x_m, y_m, *_ = before.users[before.names.index(name)]
        distance_m = float(np.hypot(x_m - before.uav[0], y_m - before.uav[1]))
        self._granted[name].append((distance_m, self._height_m))
        if name not in now.names or now.slot != before.slot + 1:
            self._ran_dry.add(name)
            return
        *_, backlog_mbit, offered_mbit = now.users[now.names.index(name)]
        if backlog_mbit <= offered_mbit * 1.001:
            self._ran_dry.add(name)

    def _count(self, totals: Totals) -> None:
        sent_mbit = dict(zip(totals.names, totals.sent_mbit, strict=False))
        telling = not (totals.simulated or self._among_buildings)
        for name in (
            self._granted.keys() & sent_mbit.keys() & self._sent_mbit.keys()
        ) - self._ran_dry:
            slots = self._granted[name]
            if len(slots) >= _LEAST_SLOTS and self._slot_s > 0 and telling:
                rate = (sent_mbit[name] - self._sent_mbit[name]) / (len(slots) * self._slot_s)
                distance_m, height_m = np.mean(slots, axis=0)
                self._samples.append((name, distance_m, height_m, rate))
        self._sent_mbit = sent_mbit
        self._granted.clear()
        self._ran_dry.clear()
