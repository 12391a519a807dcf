"""`read_flight`, `report` and `replay`: what is done with a flight's log."""

import html
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from uav_agent.errors import InputError, command, option, unknown
from uav_agent.system.files import check_output, claim_output, replacing
from uavmec.console import say
from uavmec.library import arguments
from uavmec.library.arguments import PathLike, PolicyLike, ScenarioLike
from uavmec.library.result import Block, Result, TextTable

if TYPE_CHECKING:
    import pandas

    from ground_station.analysis.comparison import FlightComparison
    from ground_station.analysis.figures import Grid
    from ground_station.analysis.replay import Divergence
    from ground_station.analysis.report import Reported
    from ground_station.flight import Flight
    from ground_station.flight.summary import Summary
    from sim_bridge.missions.interface import Comparison

_DIVERGENCES_SHOWN = 20


def _titled(*grids: "Grid") -> Iterator[Block]:
    for grid in grids:
        if grid.rows:
            yield from (f"\n{grid.title}", TextTable(grid.headings, grid.rows), grid.note)


@dataclass(frozen=True, repr=False)
class FlightResult(Result):
    """A recorded flight. It can stand for its log."""

    flight: "Flight"

    def __fspath__(self) -> str:
        return str(self.flight.path)

    def summary(self) -> "Summary":
        return self.flight.summary()

    @property
    def succeeded(self) -> bool:
        from uav_agent.flight.state import COMPLETED

        return self.flight.history.outcome == COMPLETED

    def to_dataframe(self, table: str | None = None) -> "pandas.DataFrame":
        """Its figures as one row, or a series by its name in a report's CSV: `vehicle`, say."""
        import pandas

        from ground_station.analysis.csv_tables import sheets

        if table is None:
            return super().to_dataframe()
        if table not in (series := sheets(self.flight.history)):
            raise unknown("table", table, series)
        columns, rows = series[table]
        return pandas.DataFrame(map(tuple, rows), columns=list(columns))

    def blocks(self) -> list[Block]:
        from ground_station.analysis import figures

        summary = self.summary()
        grids = figures.flown_against_predicted(summary), figures.running(summary)
        return [
            figures.span(summary),
            *(TextTable(grid.headings, grid.rows) for grid in grids if grid.rows),
            *_titled(figures.real_tasks(summary), figures.fleets_account(summary)),
            *(f"warning: {text}" for text in figures.cautions(summary)),
            f"{summary['outcome']}. "
            f"To see the flight, give {self.flight.path} to {command('report')}.",
        ]

    def _figures(self) -> Mapping[str, object]:
        return self.summary()


@dataclass(frozen=True, repr=False)
class FlightReport(Result):
    """A report's page, which a notebook shows. `to_dataframe` has a row for each flight."""

    flights: list["Reported"]
    out: Path
    csv: Path | None
    page: str
    comparison: "FlightComparison"

    def blocks(self) -> list[Block]:
        from ground_station.analysis.figures import cautions
        from ground_station.analysis.side_by_side import side_by_side, unlike

        names = [flight.name for flight in self.flights]
        grid = side_by_side(names, [flight.summary for flight in self.flights])
        tables = f", and CSV files in {self.csv}" if self.csv else ""
        return [
            TextTable(grid.headings, grid.rows),
            *_titled(*unlike(names, self.comparison)),
            *(
                f"warning, {flight.name}: {text}"
                for flight in self.flights
                for text in cautions(flight.summary)
            ),
            f"Wrote {self.out}{tables}",
        ]

    def _figures(self) -> Mapping[str, object]:
        differences, common = self.comparison
        return {
            "flights": [flight.summary for flight in self.flights],
            "differences": differences,
            "common_span": [
                {
                    "service_s": each["service_s"],
                    "flown": each["flown"],
                    "energy_j": each["energy_j"],
                }
                for each in common
            ],
            "report": self.out,
        }

    def _rows(self) -> list[dict[str, Any]]:
        return list(self.to_dict()["flights"])

    def _repr_html_(self) -> str:
        frame = 'title="Flight report" sandbox="allow-scripts" width="100%" height="900"'
        page = html.escape(self.page)
        return f'<div><iframe {frame} style="border: 0" srcdoc="{page}"></iframe></div>'


@dataclass(frozen=True, repr=False)
class Replay(Result):
    """A policy's decisions beside a log's. `to_dataframe` has a row for each decision."""

    policy: str
    slot_s: float
    unit: str  # of the distances
    comparisons: list["Comparison"]
    divergences: list["Divergence"]

    def blocks(self) -> list[Block]:
        rows = [
            [
                f"{each.first.slot * self.slot_s:.1f} to {each.last_slot * self.slot_s:.1f} s",
                f"{each.greatest_distance:.3f} {self.unit}",
                f"{each.other_choices} of {each.decisions}",
                each.first.logged,
                each.first.replayed,
            ]
            for each in self.divergences[:_DIVERGENCES_SHOWN]
        ]
        headings = [
            "in service",
            "apart by up to",
            "other choices",
            "logged first",
            "replayed first",
        ]
        verdict = (
            f"{self.policy} differs in {self._differing:,} of {len(self.comparisons):,} decisions"
        )
        if len(self.divergences) > len(rows):
            verdict += f"; these are the first {len(rows)} of {len(self.divergences):,} stretches"
        return [TextTable(headings, rows), verdict] if rows else [verdict]

    @property
    def _differing(self) -> int:
        return sum(each.decisions for each in self.divergences)

    def _figures(self) -> Mapping[str, object]:
        return {
            "decisions": len(self.comparisons),
            "differing": self._differing,
            "other_choices": sum(each.other_choices for each in self.divergences),
            "max_difference": max(one.distance for one in self.comparisons),
            "stretches": [d._asdict() | {"first": d.first._asdict()} for d in self.divergences],
        }

    def _rows(self) -> list[dict[str, Any]]:
        return [one._asdict() for one in self.comparisons]


def read_flight(log: PathLike) -> FlightResult:
    """A flight's log, with its figures as `report` gives them."""
    from ground_station.analysis.report import read_flights

    return FlightResult(read_flights([arguments.path("log", log)])[0].flight)


def report(
    *logs: PathLike | Iterable[PathLike],
    out: PathLike | None = None,
    csv: PathLike | None = None,
    force: bool = False,
) -> FlightReport:
    """Make one self-contained page of a flight, or of several. It goes beside the first log."""
    from ground_station.analysis.csv_tables import tables, write_tables
    from ground_station.analysis.report import compared, read_flights, report_page

    files, folder = arguments.paths("logs", logs), arguments.optional_path("csv", csv)
    flights = read_flights(files)
    target = arguments.optional_path("out", out) or files[0].with_suffix(".html")
    if target.suffix == ".mcap" or any(target.resolve() == log.resolve() for log in files):
        raise InputError(
            f"{option('out', str(target))} names a log; give the page's name, such as report.html"
        )
    comparison = compared(flights)
    csv_files = tables(flights, comparison, folder) if folder else {}
    for path in csv_files:
        check_output(path, force)
    claim_output(target, force)
    page = report_page(flights, comparison)
    with replacing(target) as draft:
        draft.write_text(page, encoding="utf-8")
        write_tables(csv_files)
    return FlightReport(flights, target, folder, page, comparison)


def replay(
    log: PathLike, *, policy: PolicyLike | None = None, scenario: "ScenarioLike | None" = None
) -> Replay:
    """Run a policy over a log's observations: by default, the one that flew.

    `scenario` is needed only if the flight's had parts of your own.
    """
    from ground_station.analysis.replay import divergences
    from ground_station.flight import read_flight
    from ground_station.flight.prediction import missing_policy, policy_that_flew
    from sim_bridge.policies import failing_as
    from sim_bridge.scenario import scenario_from_dict
    from uav_agent.log import read_log
    from uavmec.processes.limits import for_flight

    flight = read_flight(file := arguments.path("log", log))
    header, mission = flight.header, flight.mission
    if not (policy := policy or policy_that_flew(header)):
        raise InputError(
            f"{file} was flown by {missing_policy(header)}; give it as {option('policy')}"
        )
    if scenario is None:
        world = scenario_from_dict(header.scenario)
    else:
        world, _ = for_flight(arguments.load_scenario(scenario))
    name, chosen = arguments.load_policy(policy, world)
    with failing_as(name):
        comparisons = list(mission.replay(world, read_log(file), chosen))
    if not comparisons:
        raise InputError(f"{file} holds no decisions: {flight.history.outcome}")
    if flight.history.gaps:
        say("note: the log has gaps, and a policy with memory may differ after each")
    return Replay(
        name, header.slot_s, mission.motion_unit, comparisons, list(divergences(comparisons))
    )
