"""Every way in which a flight's records can end. tests/uavmec/cli/test_fly.py flies some."""

import pytest
from msgspec.structs import replace

import uavmec
from tests.ground_station import flights
from tests.ground_station.agreement import agreed_figures, rows
from tests.ground_station.flights import CLIMB_S, POWER_W, START_S, serve_records
from tests.support import write_log
from uav_agent.log.entries import as_session
from uav_agent.log.mcap_file import LogWriter
from uav_agent.records import (
    Decision,
    Ending,
    FleetState,
    Observation,
    Plan,
    Prediction,
    Status,
    TaskDelays,
    Totals,
)

WHOLE, REAL = list(serve_records(8)), list(serve_records(8, simulated=False))
RELAY = list(flights.simulated_relay_records(8))
CUT_S = START_S + CLIMB_S + 3.45
SERVICE = (Observation, Decision, Plan, Totals, TaskDelays)


def until_cut(records, goes_on=()):
    return [r for r in records if r.time_s < CUT_S or isinstance(r, goes_on)]


def stopping(records, kinds):
    return [r for r in records if r.time_s < CUT_S or not isinstance(r, kinds)]


def left_early(records, outcome):
    """The agent gave up the service, for any cause, and saw the drone land."""
    kept = stopping(records, (*SERVICE, FleetState, Status, Ending))
    return [*kept, flights.ending(kept[-1].time_s, outcome)]


def fleet_killed(records):
    """The agent's totals go on, with counters that stand still."""
    last = [record for record in until_cut(records) if isinstance(record, Totals)][-1]

    def frozen(record):
        if record.time_s > CUT_S and isinstance(record, Totals):
            return replace(last, time_s=record.time_s, slots=record.slots, energy_j=9e9)
        if record.time_s > CUT_S and isinstance(record, Status):
            return replace(record, devices=0, late_slots=record.slots)
        return record

    return list(map(frozen, stopping(records, FleetState)))


def without(records, kind):
    return [record for record in records if not isinstance(record, kind)]


def idle(record):
    none = dict.fromkeys(["offered_mbit", "dropped_mbit", "sent_mbit", "held_mbit_s"], [0.0] * 8)
    return replace(record, **none, server_held_mbit_s=0) if isinstance(record, Totals) else record


KILLED = until_cut(WHOLE, FleetState)
OLD_PREDICTION = Prediction(time_s=0, metrics={"delay_s": 99.0})  # of all the fleet's slots
LATER = [replace(record, time_s=record.time_s + 50) for record in without(RELAY, FleetState)]

# Each has its sessions, the span of its figures, whether it has a prediction, and whether it lands.
ENDINGS = {
    "completed": ([WHOLE], 8, True, True),
    "left early": ([left_early(WHOLE, "the pilot took over")], 3, True, True),
    "never began": ([[*WHOLE[:3], flights.ending(START_S, "no device")]], 0, False, True),
    "killed in the climb": ([WHOLE[:7]], 0, False, False),
    "agent killed": ([KILLED], 3, True, False),
    "agent killed, in an old log": ([KILLED, [OLD_PREDICTION]], 3, True, False),
    "agent crashed": ([[*KILLED, flights.ending(CUT_S, "the agent crashed")]], 3, True, False),
    "agent restarted": ([KILLED, [flights.header(), *WHOLE[-2:]]], 3, True, False),
    "fleet killed": ([fleet_killed(WHOLE)], 3, True, True),
    "fleet killed, on board": ([without(fleet_killed(WHOLE), FleetState)], 2, False, True),
    "station killed": ([stopping(WHOLE, FleetState)], 8, True, True),
    "log cut": ([until_cut(WHOLE)], 3, True, False),
    "begun in the air": ([[WHOLE[0], *WHOLE[4:]]], 8, True, False),
    "real devices": ([REAL], 8, False, True),
    "real devices, left early": ([left_early(REAL, "the battery is low")], 3, False, True),
    "real devices, agent killed": ([until_cut(REAL)], 3, False, False),
    "real devices, no work": ([list(map(idle, without(REAL, TaskDelays)))], 8, False, True),
    "relay": ([RELAY], 8, True, True),
    "relay, agent killed": ([until_cut(RELAY, FleetState)], 3, True, False),
    "relay, fleet killed": ([fleet_killed(RELAY)], 3, True, True),
    "relay, flown again": ([until_cut(RELAY), LATER], 3, True, False),
}


def write_sessions(path, sessions):
    with LogWriter(path) as writer:
        for records in sessions:
            for entry in as_session(records):
                writer.write(entry)
    return path


@pytest.mark.parametrize("ending", ENDINGS)
def test_tiles_charts_tables_csv_and_json_agree_over_one_span(tmp_path, ending):
    sessions, span_s, is_predicted, lands = ENDINGS[ending]
    figures = agreed_figures(write_sessions(tmp_path / "f.mcap", sessions), tmp_path)
    assert (figures["service_s"], figures["energy_j"]) == (span_s, span_s * POWER_W)
    assert bool(figures["predicted"]) == is_predicted
    assert (figures["flight_energy_j"] is not None) == lands
    if span_s and "relay" not in ending:
        assert figures["late_slot_fraction"] <= 0.1
    if is_predicted and "relay" not in ending:
        for key in ("delay_s", "drop_fraction"):
            assert figures["flown"][key] == pytest.approx(figures["predicted"][key])
    if span_s and "relay" in ending:
        assert figures["flown"]["delay_s"] == pytest.approx(0.1 + span_s / 20)


def test_what_went_on_past_the_span_is_told_apart(tmp_path):
    killed = uavmec.read_flight(write_sessions(tmp_path / "a.mcap", [KILLED]))
    whole = uavmec.read_flight(write_sessions(tmp_path / "b.mcap", [WHOLE]))
    assert killed.summary()["fleet_s"] == 8
    assert killed.summary()["fleet_flown"]["delay_s"] == whole.summary()["flown"]["delay_s"]
    assert "own account" in repr(killed) and "own account" not in repr(whole)
    silent = uavmec.read_flight(write_sessions(tmp_path / "c.mcap", [fleet_killed(WHOLE)]))
    assert silent.summary()["agent_service_s"] == 8
    assert "next 5 s are left out" in repr(silent)


def test_no_work_has_no_delay(tmp_path):
    log = write_sessions(tmp_path / "f.mcap", ENDINGS["real devices, no work"][0])
    flown = uavmec.read_flight(log).to_dict()["flown"]
    assert [flown[key] for key in ("delay_s", "worst_user_delay_s", "drop_fraction")] == [None] * 3


def test_a_prediction_of_another_span_is_never_compared(tmp_path):
    own_policy = [replace(KILLED[0], policy="mine.py:policy"), *KILLED[1:]]
    log = write_sessions(tmp_path / "f.mcap", [own_policy, [OLD_PREDICTION]])
    assert uavmec.read_flight(log).summary()["predicted"] is None


def test_unlike_flights_are_shown_to_be_and_are_set_over_one_span(tmp_path):
    logs = {
        "a": WHOLE,
        "alike": serve_records(8, policy="hover"),
        "other": serve_records(5, ["x", "y"], seed=4),
        "short": serve_records(5),
    }
    for name, records in logs.items():
        write_log(tmp_path / f"{name}.mcap", records)
    a, alike, other, short = (tmp_path / f"{name}.mcap" for name in logs)

    same = uavmec.report(a, alike, out=tmp_path / "same.html")
    assert (same.to_dict()["differences"], same.to_dict()["common_span"]) == ({}, [])
    assert "differ in more" not in same.page + repr(same)

    unlike = uavmec.report(a, other, out=tmp_path / "unlike.html", csv=tmp_path / "tables")
    figures = unlike.to_dict()
    assert figures["differences"] == {"seed": [3, 4], "service_s": [8, 5], "users.count": [8, 2]}
    assert figures["common_span"][0]["flown"] == uavmec.read_flight(short).summary()["flown"]
    assert all(
        "differ in more" in text and "users.count" in text for text in (unlike.page, repr(unlike))
    )
    assert [row["differs.users.count"] for row in rows(tmp_path / "tables/flights.csv")] == [
        "8",
        "2",
    ]
