"""What the pages draw: tables of columns, whose rows are only ever added to.

Times are seconds since the vehicle's first state. A page that already has some rows of each table
asks only for the rest.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ground_station.flight.history import (
    NO_WAITING,
    SCENE_PERIOD_S,
    BacklogSample,
    DelayIntegrals,
    History,
    Scene,
)
from sim_bridge.missions import find_mission
from uav_agent.records import Header, TaskDelays
from uav_agent.site import Ring

# Past these a table is thinned evenly. Figures and CSV files still use every row.
_MAX_ROWS = 40_000
_MAX_SCENE_POINTS = 150_000
_RECENT_S = 10.0

Table = dict[str, list[Any]]


def subject(header: Header) -> str:
    shadow = ", in shadow" if header.shadow else ""
    return f"{header.scenario.get('name')} · policy {header.policy} · {header.autopilot}{shadow}"


def rounded(values: ArrayLike | Sequence[float | None], digits: int = 2) -> list[Any]:
    """Short in JSON, where None and NaN both become null."""
    return list(np.asarray(values, float).round(digits).tolist())


class Timeline:
    """`known` has the number of rows of each table that the page has; `rows` the new numbers."""

    def __init__(self, history: History, header: Header, known: Mapping[str, int]) -> None:
        self._history, self._header, self._known = history, header, known
        self._origin_s = history.vehicle[0].time_s if history.vehicle else header.time_s
        self._logs_plans = find_mission(header.mission).logs_plans
        self.rows: dict[str, int] = {}
        self.tables: dict[str, Table] = {}
        self._scene_period_s = SCENE_PERIOD_S
        self._add_measurements()
        self._add_changes()
        self._add_delays()
        self._add_scenes()
        self._add_shapes()

    def to_page(self) -> dict[str, object]:
        history, header = self._history, self._header
        last_s = [rows[-1].time_s for rows in (history.vehicle, history.fleet_slots) if rows]
        return {
            "header": {
                "subject": subject(header),
                "plans": self._logs_plans,
                "drawn": header.site.map.boundary_m is not None,
                "free_altitude": header.site.free_altitude,
                "fence_m": header.fence_m,
                "slot_s": header.slot_s,
                "energy_source": header.energy_source,
            },
            "names": list(history.names),
            "end": self._times([max(last_s, default=0.0)])[0],
            "service": history.service_s and self._times(history.service_s),
            "scene_period_s": self._scene_period_s,
            "prediction": self._prediction(),
            "tables": self.tables,
        }

    def _add_measurements(self) -> None:
        history, names = self._history, self._history.names
        motion = {"vx": "vx_m_s", "vy": "vy_m_s", "z": "z_m"}
        vehicle = {"x": "x_m", "y": "y_m", "power": "power_w", "battery": "battery_fraction"}
        self._numbers("vehicle", history.vehicle, **motion, **vehicle)
        self._numbers("setpoints", history.setpoints, **motion)
        self._numbers("slots", history.slots, backlog="backlog_mbit", server="onboard_mbit")
        self._numbers("fleet", history.fleet_slots, backlog=self._unseen_backlog)
        self._numbers("served", history.decisions, user=lambda row: names.get(row.user))
        self._numbers(
            "status",
            history.statuses,
            devices="devices",
            rejected="rejected_messages",
            slots="slots",
            late="late_slots",
            age="telemetry_age_s",
        )

    def _add_changes(self) -> None:
        history = self._history
        self._texts("phases", history.phases, "phase")
        self._texts("modes", history.modes, "mode", "armed")
        self._texts("events", history.events, "level", "text")
        self._numbers("gaps", history.gaps, until=lambda gap: gap.until_s - self._origin_s)

    def _add_delays(self) -> None:
        history = self._history
        if self._logs_plans:
            self._numbers("delays", history.relay_delays, 4, mean="mean_s", detail="worst_s")
        else:
            self._numbers(
                "delays",
                history.waiting,
                4,
                mean=history.delay_so_far_s,
                detail=lambda row: row.delay_since_s(self._waiting_before(row)),
            )
            # Totals are taken as a slot begins. They are drawn at the last slot that they cover.
            delays = self.tables["delays"]
            delays["t"] = rounded(np.subtract(delays["t"], self._header.slot_s).clip(min=0))
        self.tables["tasks"] = self._each_second(self._new("tasks", history.tasks))

    def _add_scenes(self) -> None:
        scenes: Sequence[Scene] = self._new("scenes", self._history.scenes)
        points = sum(len(scene.users) + len(scene.servers) for scene in scenes)
        scenes = _thinned(scenes, points / _MAX_SCENE_POINTS)
        if len(scenes) > 1:
            self._scene_period_s = float(np.median(np.diff([s.time_s for s in scenes])))
        self.tables["scenes"] = {
            "t": self._times([scene.time_s for scene in scenes]),
            "users": [rounded(scene.users) for scene in scenes],
            "servers": [rounded(scene.servers) for scene in scenes],
            "matching": [scene.matching for scene in scenes],
            "target": [rounded(scene.target_m) for scene in scenes],
        }

    def _add_shapes(self) -> None:
        """What is on the site. A generated town's buildings come last, once its seed is known."""
        site, drawn = self._header.site, self._header.site.map
        shapes: list[tuple[str, Sequence[Ring], float | None]] = [
            ("boundary", [site.edge_m], None),
            *(("zone", [zone_m], None) for zone_m in drawn.zones_m),
            *(("home", [(home_m,)], None) for home_m in [drawn.home_m] if home_m),
        ]
        if self._header.outline_m and (drawn.boundary_m or drawn.buildings):
            shapes.append(("airspace", [self._header.outline_m], None))
        known, buildings = self._known.get("shapes", 0), self._history.buildings
        self.rows["shapes"] = len(shapes) + len(buildings)
        rows = shapes[known:] + [
            ("building", building.rings_m, building.height_m)
            for building in buildings[max(0, known - len(shapes)) :]
        ]
        self.tables["shapes"] = {
            "t": [0] * len(rows),
            "kind": [kind for kind, _, _ in rows],
            "rings": [[rounded(ring, 1) for ring in rings] for _, rings, _ in rows],
            "height": [height_m for _, _, height_m in rows],
        }

    def _prediction(self) -> Table:
        prediction, service_s = self._history.prediction, self._history.service_s
        if not (prediction and service_s):
            return {"t": [], "x": [], "y": [], "backlog": []}
        slot_s = self._header.slot_s
        step_s = max(1, round(1 / slot_s)) * slot_s
        x_m, y_m = np.reshape(prediction.track_m, (-1, 2)).T
        return {
            "t": self._times(service_s[0] + step_s * np.arange(len(x_m))),
            "x": rounded(x_m),
            "y": rounded(y_m),
            "backlog": rounded(prediction.backlog_mbit),
        }

    def _unseen_backlog(self, row: BacklogSample) -> float | None:
        """The fleet's own backlog, for the times when the agent has none to show."""
        slots = self._history.slots
        index = bisect_left(slots, row.time_s - 2, key=attrgetter("time_s"))
        seen = index < len(slots) and slots[index].time_s < row.time_s + 2
        return None if seen else row.backlog_mbit

    def _waiting_before(self, row: DelayIntegrals) -> DelayIntegrals:
        waiting = self._history.waiting
        index = bisect_left(waiting, row.time_s - _RECENT_S, key=attrgetter("time_s"))
        return waiting[index] if 0 < index < len(waiting) else NO_WAITING

    def _each_second(self, batches: Sequence[TaskDelays]) -> Table:
        seconds, second = np.unique(np.floor([b.time_s for b in batches]), return_inverse=True)
        sums_s = np.bincount(second, [sum(batch.delays_s) for batch in batches])
        counts = np.bincount(second, [len(batch.delays_s) for batch in batches])
        return {"t": self._times(seconds), "mean": rounded(sums_s / counts, 4)}

    def _new(self, name: str, rows: Sequence[Any]) -> Sequence[Any]:
        self.rows[name] = len(rows)
        return rows[self._known.get(name, 0) :]

    def _times(self, times_s: ArrayLike) -> list[Any]:
        """Never falling, even if the autopilot restarted its clock."""
        since_s = np.asarray(times_s, float) - self._origin_s
        return rounded(np.maximum.accumulate(np.fmax(since_s, 0)))

    def _numbers(
        self,
        name: str,
        rows: Sequence[Any],
        digits: int = 2,
        /,
        **columns: str | Callable[[Any], float | None],
    ) -> None:
        rows = self._new(name, rows)
        rows = _thinned(rows, len(rows) / _MAX_ROWS)
        self.tables[name] = {"t": self._times([row.time_s for row in rows])}
        for column, source in columns.items():
            getter = attrgetter(source) if isinstance(source, str) else source
            self.tables[name][column] = rounded(list(map(getter, rows)), digits)

    def _texts(self, name: str, rows: Sequence[Any], *columns: str) -> None:
        rows = self._new(name, rows)
        self.tables[name] = {"t": self._times([row.time_s for row in rows])}
        self.tables[name] |= {column: [getattr(row, column) for row in rows] for column in columns}


def _thinned(rows: Sequence[Any], factor: float) -> Sequence[Any]:
    """Fewer by `factor`, and always with the last."""
    return rows[:: -math.ceil(factor)][::-1] if factor > 1 else rows
