import hashlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from ground_station.analysis.report import read_flights, report_page
from ground_station.flight import read_flight
from ground_station.flight.history import NO_ENDING
from ground_station.flight.prediction import policy_that_flew, predict_from_log
from ground_station.web.timeline import Timeline
from sim_bridge.policies import SHIPPED
from tests.ground_station import flights
from tests.ground_station.flights import POWER_W, header, relay_records, serve_records
from tests.support import write_log
from uav_agent import records
from uav_agent.errors import InputError
from uav_agent.log.entries import to_entry
from uav_agent.log.mcap_file import LogWriter

SIMULATED = list(serve_records(5))


@pytest.fixture
def flight_of(tmp_path):
    def read(*sessions):
        with LogWriter(tmp_path / "a.mcap") as writer:
            for session, session_records in enumerate(sessions):
                for sequence, record in enumerate(session_records):
                    if record:
                        writer.write(to_entry(str(session), sequence, record))
        return read_flight(tmp_path / "a.mcap")

    return read


def without(kind):
    return [record for record in SIMULATED if not isinstance(record, kind)]


def with_header(**changes):
    return [replace(SIMULATED[0], **changes), *SIMULATED[1:]]


def test_simulated_devices_give_the_fleets_figures(flight_of):
    flight = flight_of(SIMULATED)
    summary = flight.summary()
    assert summary["flown"] == flight.history.fleet.metrics | {"power_w": POWER_W}
    assert summary["outcome"] == "completed"
    assert (summary["service_s"], summary["energy_j"]) == (5, 5 * POWER_W)
    assert summary["flight_energy_j"] == pytest.approx(11.9 * POWER_W)
    assert (summary["tick_p99_ms"], summary["late_slot_fraction"]) == (1.5, 0.1)
    assert (summary["task_delay_s"], summary["gaps"]) == (None, 0)


def test_the_figures_stop_with_the_agents_records_and_power_is_the_agents(flight_of):
    first, *rest = (r for r in SIMULATED if not isinstance(r, records.Totals) or r.slots < 30)
    flight = flight_of([first, *rest])
    assert flight.summary()["flown"] == flight.history.fleet_metrics[20] | {"power_w": POWER_W}
    summary = flight_of([replace(first, energy_source="measured"), *rest]).summary()
    assert (summary["flown"]["power_w"], summary["energy_source"]) == (POWER_W, "measured")


def test_real_devices_give_the_agents_sums_and_no_prediction(flight_of):
    truth = flight_of(SIMULATED).summary()["flown"]
    flight = flight_of(serve_records(5, simulated=False))
    summary = flight.summary()
    assert summary["flown"]["delay_s"] == pytest.approx(truth["delay_s"])
    assert summary["flown"]["power_w"] == POWER_W
    tasks = summary["task_delay_s"]
    assert (tasks["count"], tasks["mean"], tasks["p99"]) == (80, pytest.approx(0.2), 0.3)
    assert predict_from_log(flight) is None


def test_one_real_device_among_simulated_ones_ends_the_prediction(flight_of):
    mixed = [replace(r, simulated=False) if isinstance(r, records.Totals) else r for r in SIMULATED]
    flight = flight_of(mixed)
    assert flight.summary()["flown"]["power_w"] == POWER_W
    assert predict_from_log(flight) is None


def test_a_relay_averages_the_plans_in_service(flight_of):
    flown = flight_of(relay_records()).summary()["flown"]
    assert flown == pytest.approx({"delay_s": 0.4, "worst_user_delay_s": 0.6, "power_w": POWER_W})


def test_a_dead_agent_is_named_and_a_restarted_one_changes_no_figure(flight_of):
    dead = flight_of(without(records.Ending)).summary()
    assert (dead["outcome"], dead["tick_p99_ms"]) == (NO_ENDING, 1.0)
    again = [header(policy="hover"), flights.vehicle(200), flights.ending(201, "only reported")]
    flight = flight_of(without(records.Ending), again)
    assert flight.summary() == dead
    assert flight.history.vehicle[-1].time_s == 200


def test_an_agent_that_never_flew_gives_way_to_the_one_that_did(flight_of):
    whole = flight_of(SIMULATED).summary()
    assert flight_of([header(policy="hover"), flights.vehicle(90)], SIMULATED).summary() == whole


def test_gaps_are_counted(flight_of):
    summary = flight_of([*SIMULATED[:20], *[None] * 7, *SIMULATED[27:]]).summary()
    assert (summary["gaps"], summary["missing_records"]) == (1, 7)


def test_a_refused_flight_has_no_figures_and_an_empty_log_is_refused(flight_of):
    summary = flight_of([header(), flights.ending(100, "no position")]).summary()
    assert (summary["outcome"], summary["flown"], summary["energy_j"]) == ("no position", None, 0)
    with pytest.raises(InputError, match="holds no flight"):
        flight_of([])


def test_a_baselines_prediction_is_worked_out_again(flight_of):
    flight = flight_of(SIMULATED)
    assert predict_from_log(flight).metrics == pytest.approx(flight.history.fleet.metrics)


def test_a_users_model_counts_only_while_its_hash_is_the_logged_one(tmp_path):
    (tmp_path / "mine.onnx").write_bytes(b"model")
    flown = header(
        policy=f"{tmp_path}/mine.onnx", model_sha256=hashlib.sha256(b"model").hexdigest()
    )
    assert policy_that_flew(flown) == flown.policy
    (tmp_path / "mine.onnx").write_bytes(b"retrained")
    assert policy_that_flew(flown) is None


def test_a_shipped_model_is_known_by_its_hash_alone(flight_of):
    sha256 = hashlib.sha256((SHIPPED / "field.onnx").read_bytes()).hexdigest()
    assert predict_from_log(flight_of(with_header(policy="copy.onnx", model_sha256=sha256)))
    assert not predict_from_log(flight_of(with_header(policy="field", model_sha256="0" * 64)))


@pytest.mark.parametrize("simulated", [True, False])
def test_a_log_never_runs_a_file(tmp_path, simulated):
    (tmp_path / "mine.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    spec = f"{tmp_path}/mine.py:thing"
    scenario = SIMULATED[0].scenario | {"channel": {"kind": spec}}
    for changes in ({"policy": spec}, {"scenario": scenario}):
        first, *rest = serve_records(1, simulated=simulated)
        write_log(tmp_path / "a.mcap", [replace(first, **changes), *rest])
        (reported,) = read_flights([tmp_path / "a.mcap"])
        assert reported.summary["flown"]
        assert reported.summary["predicted"] is None
    assert not (tmp_path / "ran").exists()


def test_the_delay_chart_ends_at_the_flown_delay_and_a_page_gets_each_row_once(flight_of):
    flight = flight_of(SIMULATED)
    whole = Timeline(flight.history, flight.header, {})
    delay_s = flight.summary()["flown"]["delay_s"]
    assert whole.tables["delays"]["mean"][-1] == pytest.approx(delay_s, abs=1e-4)
    rest = Timeline(flight.history, flight.header, whole.rows | {"vehicle": 3})
    assert rest.tables["vehicle"]["x"] == whole.tables["vehicle"]["x"][3:]
    assert [name for name, table in rest.tables.items() if table["t"]] == ["vehicle"]


ODD = [*serve_records(1), *list(serve_records(1, simulated=False))[-20:], *relay_records()]


@settings(max_examples=40)
@given(st.data())
def test_any_mix_of_missing_and_odd_records_makes_a_report(tmp_path_factory, data):
    kinds = data.draw(st.sets(st.sampled_from(list(records.TOPICS)), max_size=4))
    odd = data.draw(st.sampled_from([float("nan"), 0.0, -1.0, 1e30]))
    spoilt = data.draw(st.sets(st.sampled_from(list(records.TOPICS)), max_size=4))

    def spoil(record):
        values = {key: getattr(record, key) for key in record.__struct_fields__}
        changes = {key: odd for key, value in values.items() if isinstance(value, float)}
        cut = {key: value[:1] for key, value in values.items() if isinstance(value, list)}
        return replace(record, **(changes if odd else cut)) if type(record) in spoilt else record

    path = tmp_path_factory.mktemp("odd") / "a.mcap"
    write_log(path, [ODD[0], *(spoil(r) for r in ODD[1:] if type(r) not in kinds)])
    assert "</html>" in report_page(read_flights([path]))
