import json
import resource
import signal
import subprocess

import pytest

from tests.support import UAVMEC, refusal, uavmec, uavmec_json, wait_for


def test_evaluate_gives_each_policy_as_typed_with_intervals_and_pairs():
    policies = ["--policy", "Field", "--policy", "centroid"]
    result = uavmec_json("evaluate", "field", *policies, "--episodes", 16, "--set", "duration_s=20")
    model, centroid = result["policies"]["Field"], result["policies"]["centroid"]
    for key in ("cost", "delay_s", "worst_user_delay_s", "drop_fraction", "power_w"):
        assert model[key] >= 0 and model[f"{key}_ci95"] >= 0
    assert result["paired"]["Field"]["cost_ratio"] == pytest.approx(
        model["cost"] / centroid["cost"]
    )


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP])
def test_ctrl_c_or_a_closed_terminal_keeps_the_work(tmp_path, number):
    command = ["train", "field", "--out", tmp_path, "--seconds", "900", "--tune", "window_slots=5"]
    started = {
        "stdout": subprocess.PIPE,
        "preexec_fn": lambda: signal.signal(number, signal.SIG_DFL),
    }
    with subprocess.Popen([*UAVMEC, *command, "--json"], **started) as process:
        wait_for(lambda: list(tmp_path.glob("events.*")), "training to start", 200)
        process.send_signal(number)
        result = json.loads(process.communicate()[0])
    assert (process.returncode, result["finished"]) == (1, False)
    assert result["steps"] > 0 and (tmp_path / "checkpoint.pt").exists()


def test_a_budget_must_make_sense(tmp_path):
    assert "not both" in refusal("train", "field", "--out", tmp_path, "--steps", 1, "--seconds", 1)
    assert "above 0" in refusal("train", "field", "--out", tmp_path, "--seconds", "nan")


def test_a_disk_that_fills_ends_training_with_one_message(tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    command = "train", "field", "--out", tmp_path, "--tune", "window_slots=5"
    assert "File too large" in uavmec(*command, status=1, preexec_fn=limit).stderr
