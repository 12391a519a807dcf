"""`fly` as a user runs it. The faults of flight are in tests/flight/."""

import json
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from ground_station.flight import read_flight
from tests.ground_station.agreement import agreed_figures
from tests.support import UAVMEC, refusal, uavmec_json, wait_for
from uavmec.processes.supervisor import free_ports

QUICK = ["--speed=20", "--set=site.altitude_m=10"]


@pytest.fixture
def autopilot(request):
    px4 = request.config.getoption("--px4")
    return ["--autopilot=px4", f"--px4={px4}", "--speed=5"] if px4 else []


@pytest.fixture
def flight(tmp_path):
    """A long flight that has begun to serve, and its processes."""
    command = [*UAVMEC, "fly", "field", *QUICK, "--seconds=3000", "--log=f.mcap", "--json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=tmp_path, **pipes) as fly:
        assert "serving\n" in fly.stderr
        wait_for(
            lambda: (
                (tmp_path / "f.mcap").stat().st_size > 40_000
                and read_flight(tmp_path / "f.mcap").slots > 50
            ),
            "a few seconds of service",
        )
        children = psutil.Process(fly.pid).children(recursive=True)
        yield fly, children
        fly.kill()


def all_ended(processes):
    return not any(p.is_running() and p.status() != psutil.STATUS_ZOMBIE for p in processes)


def test_two_flights_at_once_fly_as_predicted_and_replay_exactly(tmp_path, autopilot):
    def fly(policy):
        words = ["fly", "field", *QUICK, *autopilot, "--seconds=30", "--seed=3", "--policy", policy]
        return uavmec_json(*words, cwd=tmp_path)

    with ThreadPoolExecutor() as pool:
        results = list(pool.map(fly, ["field", "centroid"]))
    assert sorted(p.name for p in tmp_path.iterdir()) == [f"flight-00000{n}.mcap" for n in (1, 2)]
    for result in results:
        assert (result["outcome"], result["energy_source"]) == ("completed", "modelled")
        for key in ("delay_s", "power_w"):
            assert result["flown"][key] == pytest.approx(result["predicted"][key], rel=0.05)
        assert result["energy_j"] == pytest.approx(30 * result["flown"]["power_w"], rel=0.01)
        replayed = uavmec_json("replay", result["log"], cwd=tmp_path)
        assert replayed["decisions"] > 280
        assert (replayed["differing"], replayed["max_difference"]) == (0, 0)
    assert agreed_figures(tmp_path / result["log"], tmp_path)["flown"] == result["flown"]
    other = uavmec_json("replay", results[0]["log"], "--policy=hover", cwd=tmp_path)
    assert other["differing"] > 250


def test_a_relay_hovers_where_the_plan_says(tmp_path, autopilot):
    small = ["--set=site.size_m=200", "--set=crowd.moves=true", "--set=hover.highest_m=45"]
    result = uavmec_json("fly", "relay", *QUICK, *autopilot, *small, "--seconds=8", cwd=tmp_path)
    assert result["flown"]["delay_s"] == pytest.approx(result["predicted"]["delay_s"], rel=0.03)
    assert uavmec_json("replay", result["log"], cwd=tmp_path)["differing"] == 0
    assert agreed_figures(tmp_path / result["log"], tmp_path)["flown"] == result["flown"]


def test_ctrl_c_lands_the_drone_and_leaves_the_log_and_no_process(flight, tmp_path):
    fly, children = flight
    for writer in (["fly", "field"], ["station", "--no-page"]):
        assert "still running" in refusal(*writer, "--log=f.mcap", "--force", cwd=tmp_path)
    fly.send_signal(signal.SIGINT)
    result = json.loads(fly.communicate()[0])
    assert (fly.returncode, result["outcome"]) == (1, "interrupted")
    assert not read_flight(tmp_path / "f.mcap").history.vehicle[-1].armed
    assert all_ended(children)
    assert agreed_figures(tmp_path / "f.mcap", tmp_path)["flight_energy_j"] > result["energy_j"]


def test_a_killed_supervisor_leaves_a_log_and_no_process(flight, tmp_path):
    fly, children = flight
    fly.kill()
    wait_for(lambda: all_ended(children), "the children to end")
    assert read_flight(tmp_path / "f.mcap").history.vehicle
    assert agreed_figures(tmp_path / "f.mcap", tmp_path)["flown"]


@pytest.mark.parametrize("victim", ["agent", "fleet"])
def test_a_killed_process_is_reported_over_the_time_before_its_end(flight, tmp_path, victim):
    fly, children = flight
    next(child for child in children if victim in child.cmdline()).kill()
    result = json.loads(fly.communicate()[0])
    assert fly.returncode == 1
    assert result["outcome"] != "completed"
    assert result["flown"]["delay_s"] > 0
    went_on_s = result["fleet_s" if victim == "agent" else "agent_service_s"]
    assert went_on_s > result["service_s"] + 5
    assert (result["flight_energy_j"] is None) == (victim == "agent")
    assert result["flown"]["power_w"] == pytest.approx(result["predicted"]["power_w"], rel=0.1)
    assert agreed_figures(tmp_path / "f.mcap", tmp_path)["flown"] == result["flown"]


def test_no_autopilot_is_named_and_force_loses_no_log(tmp_path):
    url = f"udpin://127.0.0.1:{free_ports(socket.SOCK_DGRAM, 1)[0]}"
    (log := tmp_path / "f.mcap").write_text("an earlier flight")
    assert "--force" in refusal("fly", "field", "--log", log)
    message = refusal("fly", "field", "--autopilot", url, "--yes", "--log", log, "--force")
    assert f"no autopilot at {url}" in message
    assert message.count("error:") == 1
    assert [path.read_text() for path in tmp_path.iterdir()] == ["an earlier flight"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["feild"], "field"),
        (["field", "--policy=missing.onnx"], "missing.onnx"),
        (["field", "--autopilot=px5"], "px4"),
        (["field", "--seconds=nan"], "--seconds"),
        (["field", "--speed=0"], "--speed"),
        (["field", "--devices=tcp://0.0.0.0:5601"], "keys"),
    ],
)
def test_bad_input_is_refused_with_its_cause_and_leaves_nothing(tmp_path, words, cause):
    message = refusal("fly", *words, cwd=tmp_path)
    assert cause in message
    assert message.count("error:") == 1
    assert not list(tmp_path.iterdir())
