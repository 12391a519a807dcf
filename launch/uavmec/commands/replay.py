from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from uav_agent.errors import InputError, RunError
from uavmec.options import Json
from uavmec.terminal import finish, say, table

_ROWS_SHOWN = 20


def replay(
    log: Annotated[Path, Argument(metavar="LOG", help="A flight's log.")],
    policy: Annotated[
        str | None,
        Option(help="A baseline, a model or file.py:name.", show_default="the one that flew"),
    ] = None,
    scenario: Annotated[
        str | None, Option(help="The scenario's file, if it has parts of your own.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Run a policy over a log's observations, and show where its decisions differ."""
    from ground_station import replay as replaying
    from ground_station.flight import read_flight
    from ground_station.prediction import missing_policy, policy_that_flew
    from sim_bridge.policies import load_policy
    from sim_bridge.scenario import scenario_from_dict
    from uav_agent.log import read_log
    from uavmec.flying import load_for_flight

    flight = read_flight(log)
    header = flight.header
    if not (name := policy or policy_that_flew(header)):
        raise InputError(f"{log} was flown by {missing_policy(header)}; give it as --policy")
    world = load_for_flight(scenario, ())[0] if scenario else scenario_from_dict(header.scenario)
    serving = header.mission == "serve"
    run = replaying.replay_serving if serving else replaying.replay_relaying
    chosen = load_policy(name, world).policy
    try:
        comparisons = list(run(read_log(log), chosen))
    except InputError:
        raise
    except Exception as error:  # a user's policy may raise anything
        raise RunError(f"{name} failed: {type(error).__name__}: {error}") from None
    if not comparisons:
        raise InputError(f"{log} holds no decisions: {flight.history.outcome}")
    if flight.history.gaps:
        say("note: the log has gaps, and a policy with memory may differ after each")

    stretches = list(replaying.stretches(comparisons))
    differing, unit = sum(s.decisions for s in stretches), "m/s" if serving else "m"
    rows = [
        [
            f"{s.first.slot * header.slot_s:.1f} to {s.last_slot * header.slot_s:.1f} s",
            f"{s.greatest_distance:.3f} {unit}",
            f"{s.other_choices} of {s.decisions}",
            s.first.logged,
            s.first.replayed,
        ]
        for s in stretches[:_ROWS_SHOWN]
    ]
    headings = ["in service", "apart by up to", "other choices", "logged first", "replayed first"]
    verdict = f"{name} differs in {differing:,} of {len(comparisons):,} decisions"
    if len(stretches) > _ROWS_SHOWN:
        verdict += f"; --json lists all {len(stretches):,} stretches"
    result = {
        "decisions": len(comparisons),
        "differing": differing,
        "other_choices": sum(s.other_choices for s in stretches),
        "max_difference": max(one.distance for one in comparisons),
        "stretches": [s._asdict() | {"first": s.first._asdict()} for s in stretches],
    }
    finish(result, *[table(headings, rows)] * bool(rows), verdict, as_json=as_json)
