import resource
import subprocess
from pathlib import Path

import pytest

from ground_station.analysis.report import read_flights, report_page
from tests.ground_station.agreement import rows
from tests.ground_station.flights import relay_records, serve_records
from tests.support import UAVMEC, refusal, uavmec, uavmec_json, write_log

NAMES = ["<script>", "=1+1", "Zoë"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    write_log(folder / "real.mcap", serve_records(3, NAMES, simulated=False))
    write_log(folder / "simulated.mcap", serve_records(3))
    write_log(folder / "relay.mcap", relay_records())
    return folder


@pytest.fixture(scope="module")
def result(folder):
    logs = ["real.mcap", "simulated.mcap", "relay.mcap"]
    return uavmec_json("report", *logs, "--out", "all.html", "--csv", "tables", cwd=folder)


def test_json_has_each_flight_in_order(result):
    real, simulated, relay = result["flights"]
    assert real["task_delay_s"]["count"] == 18
    assert simulated["predicted"]["delay_s"] == pytest.approx(simulated["flown"]["delay_s"])
    assert (relay["outcome"], relay["predicted"]) == ("completed", None)


def test_csv_has_the_figures_and_keeps_names_as_text(folder, result):
    summary = rows(folder / "tables/flights.csv")
    assert [row["flight"] for row in summary] == ["real", "simulated", "relay"]
    assert [float(row["flown.delay_s"]) for row in summary] == [
        flight["flown"]["delay_s"] for flight in result["flights"]
    ]
    for table in ("users", "tasks"):
        names = {row["name"] for row in rows(folder / f"tables/real/{table}.csv")}
        assert names == {"<script>", "'=1+1", "Zoë"}
    assert len(rows(folder / "tables/real/decisions.csv")) == 30
    assert [row["server"] for row in rows(folder / "tables/relay/users.csv")[:2]] == [
        "south",
        "north",
    ]


def test_nothing_is_overwritten_unasked_and_a_log_never(folder, result):
    assert "--force" in refusal("report", "real.mcap", "--out", "all.html", cwd=folder)
    assert "names a log" in refusal(
        "report", "real.mcap", "--out", "real.mcap", "--force", cwd=folder
    )


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_refused_or_failed_report_changes_no_file(tmp_path):
    write_log(tmp_path / "f.mcap", serve_records(3))
    (tmp_path / "tables/f").mkdir(parents=True)
    (tmp_path / "tables/f/tasks.csv").write_text("my own")
    words, before = ["report", "f.mcap", "--csv", "tables"], contents(tmp_path)
    assert "tasks.csv exists" in refusal(*words, cwd=tmp_path)
    assert contents(tmp_path) == before

    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))

    (tmp_path / "f.html").write_text("the old page")
    before = contents(tmp_path)
    failed = uavmec(*words, "--force", status=1, cwd=tmp_path, preexec_fn=fill_disk)
    assert failed.stderr == "error: f.html: File too large\n"
    assert contents(tmp_path) == before


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_a_full_disk_under_standard_output_is_one_message(folder, tmp_path, options):
    command = [*UAVMEC, "report", folder / "relay.mcap", "--out", tmp_path / "r.html", *options]
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
    assert done.stderr.endswith("error: standard output: No space left on device\n")


def test_logs_of_one_name_are_told_apart(tmp_path):
    paths = [tmp_path / run / "flight.mcap" for run in ("monday", "friday")]
    for path in paths:
        path.parent.mkdir()
        write_log(path, relay_records())
    assert [each.name for each in read_flights(paths)] == ["monday-flight", "friday-flight"]
    assert [each.name for each in read_flights(paths[:1] * 2)] == ["flight-1", "flight-2"]


def test_a_log_of_format_version_1_always_opens():
    (reported,) = read_flights([Path(__file__).parents[2] / "fixtures/flight-v1.mcap"])
    summary, history = reported.summary, reported.flight.history
    assert (summary["outcome"], summary["gaps"], len(history.decisions)) == ("completed", 0, 30)
    for metrics in (summary["flown"], summary["predicted"]):
        assert metrics["delay_s"] == pytest.approx(0.13989, abs=1e-5)
    assert len(history.vehicle) > len(history.setpoints) > len(history.slots) == 30
    assert history.totals.slots == history.own_statuses[-1].slots == 30
    assert "Flown against predicted" in report_page([reported])
