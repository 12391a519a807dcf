import csv
import statistics

import pytest

from sim_bridge.evaluation import evaluate
from sim_bridge.policies import load_policy
from sim_bridge.scenario import fingerprints, load_scenario
from tests.support import uavmec_json
from uav_agent.errors import InputError
from uavmec import sweep

SHORT = {"overrides": ["duration_s=2"], "episodes": 4, "metric": ["delay_s"], "workers": 0}
OWN = "def rule(uav, users, memory):\n    return uav[:, :2] * 0 + {}, users[..., 2], memory\n"


def read(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_baselines_across_a_setting_give_what_evaluate_gives(tmp_path):
    result = uavmec_json(
        *("sweep", "relay", "--out", tmp_path, "--vary", "channel.transmit_dbm=20,-3"),
        *("--policy", "nearest", "--policy", "greedy", "--episodes", 8, "--workers", 2),
    )
    scenario = load_scenario("relay", ["channel.transmit_dbm=-3"])
    wanted = evaluate(scenario, {"p": load_policy("greedy", scenario).policy}, 0, 8)["p"]["delay_s"]
    last = result["rows"][-1]
    assert (last["channel.transmit_dbm"], last["method"]) == (-3, "greedy")
    assert (last["delay_s"], last["delay_s_ci95"]) == (wanted.value, wanted.ci95)
    assert read(tmp_path / "sweep.csv")[-1]["channel.transmit_dbm"] == "-3"
    assert (tmp_path / "plot.pdf").read_bytes().startswith(b"%PDF")
    assert r"channel.transmit\_dbm & Method" in (tmp_path / "table.tex").read_text()


def test_intervals_are_across_training_seeds_and_more_seeds_extend_a_sweep(tmp_path, capsys):
    grid = {"algo": ["pbjo"], "policies": ["search"], "vary": ["tune.width=8,16"], "steps": 32}
    grid |= {"tune": ["rollout_slots=4"], **SHORT}
    sweep("relay", tmp_path, seeds=2, **grid)
    capsys.readouterr()
    extended = sweep("relay", tmp_path, seeds=3, **grid)
    said = capsys.readouterr()
    assert "6 of 9 jobs were done before" in said.err
    delays_s = [float(run["delay_s"]) for run in read(tmp_path / "runs.csv")[:3]]
    trained, searched = extended.to_dict()["rows"][:2]
    assert trained["delay_s"] == pytest.approx(statistics.mean(delays_s))
    assert trained["delay_s_ci95"] == pytest.approx(2.484 * statistics.stdev(delays_s), rel=1e-3)
    assert searched["runs"] == 3
    assert searched["delay_s"] < trained["delay_s"]
    assert (tmp_path / read(tmp_path / "runs.csv")[0]["folder"] / "checkpoint.pt").exists()


def test_an_edited_policy_runs_again_and_its_name_stays_text(tmp_path):
    own = tmp_path / "50%_&_more.py"
    for speed in (0, 5):
        own.write_text(OWN.format(speed))
        sweep("field", tmp_path / "out", policies=[f"{own}:rule"], **SHORT)
    assert len(list((tmp_path / "out").rglob("result.json"))) == 2
    assert r"50\%\_\&\_more.py:rule" in (tmp_path / "out" / "table.tex").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"vary": ["users.count"]}, "write it as KEY=A,B,C"),
        ({"vary": ["users.cuont=1,2"]}, "did you mean 'users.count'"),
        ({"vary": ["users.count=4,0"]}, "must be a whole number"),
        ({"vary": [f"{key}={','.join(map(str, range(30)))}" for key in "abc"]}, "27,000 jobs"),
        ({"policies": ["centriod"]}, "did you mean 'centroid'"),
        ({"policies": []}, "name what to compare"),
        ({"steps": 10}, "needs an algo"),
    ],
)
def test_a_bad_grid_is_refused_before_anything_is_written(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        sweep("field", tmp_path / "out", **{"policies": ["hover"], **SHORT, **options})
    assert not (tmp_path / "out").exists()


def test_a_folder_with_other_work_is_left_alone(tmp_path):
    (tmp_path / "table.tex").write_text("mine")
    with pytest.raises(InputError, match="force=True"):
        sweep("field", tmp_path, policies=["hover"], **SHORT)
    assert (tmp_path / "table.tex").read_text() == "mine"


def test_changed_tracks_imports_or_software_are_run_again(tmp_path, monkeypatch):
    walk, helper, own = tmp_path / "walk.csv", tmp_path / "lab_tools/pace.py", tmp_path / "own.py"
    helper.parent.mkdir()
    own.write_text("def unused():\n    import lab_tools.pace\n" + OWN.format(0))

    def jobs_after(east_m, code):
        walk.write_text(f"time_s,x_m,y_m\n0,0,0\n60,{east_m},40\n")
        helper.write_text(code)
        given = SHORT | {"overrides": ["duration_s=2", f"users.tracks={walk}"]}
        sweep("field", tmp_path / "out", policies=f"{own}:rule", **given)
        return len(list((tmp_path / "out").rglob("result.json")))

    assert jobs_after(50, "PACE = 1") == jobs_after(50, "PACE = 1  # a remark") == 1
    assert jobs_after(170, "PACE = 1") == 2
    assert jobs_after(170, "PACE = 2") == 3
    monkeypatch.setattr(fingerprints, "own_fingerprint", lambda: "another release")
    assert jobs_after(170, "PACE = 2") == 4


def test_the_tables_record_the_settings_and_other_settings_do_not_overwrite_them(tmp_path):
    grid = SHORT | {"policies": ["hover"], "vary": {"users.count": [2, 3]}}
    sweep("field", tmp_path, **grid)
    table = (tmp_path / "table.tex").read_text()
    assert r"{\footnotesize With duration\_s=2.}" in table
    assert {read(tmp_path / name)[0]["set"] for name in ("sweep.csv", "runs.csv")} == {
        "duration_s=2"
    }
    for other, cause in [
        ({"overrides": ["duration_s=3"]}, "duration_s = 2.0, not 3.0"),
        ({"episodes": 5}, "episodes = 4, not 5"),
        ({"vary": {"users.count": [3, 4]}}, r"more values of users.count \(2\)"),
        ({"policies": ["centroid"]}, r"more methods \(hover\)"),
    ]:
        with pytest.raises(InputError, match=cause):
            sweep("field", tmp_path, **grid | other)
    assert (tmp_path / "table.tex").read_text() == table
    wider = {"policies": ["hover", "centroid"], "vary": {"users.count": [1, 2, 3]}}
    assert len(sweep("field", tmp_path, **grid | wider).to_dataframe()) == 6
