"""`import uavmec`, as a notebook uses it. A whole job is in tests/test_notebook.py."""

import inspect
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import typer
from msgspec.structs import replace

import uavmec
from sim_bridge.physics.channel import Channel
from tests.support import uavmec_json
from uavmec.cli import build

ROOT = Path(__file__).parents[3]
LOG = ROOT / "tests/fixtures/flight-v1.mcap"
STEPS = ROOT / "tests/ground_station/calibration/data/quadx_steps.csv"
SHORT = {"duration_s": 20, "computing.buffer_mbit": 2}
QUICK = {"speed": 20, "page": False, "overrides": {"site.altitude_m": 10}}
COMMANDS = typer.main.get_command(build()).commands


class Steady(Channel, frozen=True):
    def rate_mbit_s(self, distance_m, height_m):
        return distance_m * 0 + 3.0


def test_the_import_loads_no_numerical_library():
    code = "import sys, uavmec; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "pandas", "torch", "matplotlib", "mavsdk", "typer"} & set(loaded)


@pytest.mark.parametrize("name", sorted(set(uavmec.__all__) & set(COMMANDS)))
def test_a_function_takes_its_commands_arguments_and_options(name):
    wanted = [
        "policies" if option.name == "policy" and option.multiple else option.name
        for option in COMMANDS[name].params
    ]
    taken = list(inspect.signature(getattr(uavmec, name)).parameters)
    in_order = [one.name for one in COMMANDS[name].params if one.param_type_name == "argument"]
    assert (taken[: len(in_order)], set(taken)) == (in_order, set(wanted) - {"as_json"})
    assert f"`{name}(" in (ROOT / "docs/library.md").read_text()


def test_a_result_is_its_commands_json_and_shows_itself(tmp_path):
    site, page, toml = tmp_path / "site.csv", tmp_path / "page.html", tmp_path / "fit.toml"
    site.write_text(
        "name,kind,x_m,y_m,task_mbit,capacity_mbit_s\n<b>a,user,1,9,0.4,\nvan,server,90,60,,2"
    )
    for result, words in [
        (uavmec.place("relay", site), ["place", "relay", site]),
        (uavmec.report(LOG, out=page), ["report", LOG, "--out", page, "--force"]),
        (uavmec.replay(LOG), ["replay", LOG]),
        (uavmec.calibrate([STEPS], out=toml), ["calibrate", STEPS, "--out", toml, "--force"]),
        (uavmec.keys(tmp_path / "keys", device="<b>a"), ["keys", tmp_path / "keys"]),
    ]:
        assert result.to_dict() == uavmec_json(*words)
        assert len(result.to_dataframe()) > 0
        assert "object at" not in repr(result) and "<b>" not in result._repr_html_()


def test_each_episodes_figures_are_its_own():
    both = uavmec.evaluate("field", policies=["hover", "centroid"], episodes=12, overrides=SHORT)
    episodes, played = (
        both.per_episode(),
        uavmec.rollout("field", "hover", episodes=12, overrides=SHORT),
    )
    offered, dropped = (
        array.sum(axis=(1, 2)) for array in (played.offered_mbit, played.dropped_mbit)
    )
    held = 0.1 * (played.backlog_mbit.sum(axis=(1, 2)) + played.server_backlog_mbit.sum(axis=1))
    hover = episodes.loc["hover"]
    assert (episodes >= 0).all(axis=None) and hover["drop_fraction"].max() > 0
    assert hover["drop_fraction"].to_numpy() == pytest.approx(dropped / offered, abs=1e-5)
    assert hover["delay_s"].to_numpy() == pytest.approx(held / (offered - dropped), rel=1e-3)
    assert hover["power_w"].to_numpy() == pytest.approx(played.power_w.mean(axis=1), rel=1e-4)
    ratios = both.paired["hover"]["delay_s_ratio"].samples
    assert ratios == pytest.approx((hover / episodes.loc["centroid"])["delay_s"].to_numpy())
    pooled = both.to_dataframe().loc["hover", "drop_fraction"]
    assert pooled == pytest.approx(dropped.sum() / offered.sum(), rel=1e-4)


def test_a_rollout_ends_each_episode_at_its_stop_rule():
    given = {"episodes": 6, "overrides": {"objective.stop_total_mbit": 5}}
    played = uavmec.rollout("ppo-dc", "centroid", **given)
    lengths_s = uavmec.evaluate("ppo-dc", policies="centroid", **given).per_episode()["duration_s"]
    assert np.nanmax(played.time_s, axis=1) == pytest.approx(lengths_s.to_numpy())
    assert len(played.to_dataframe()) == round(lengths_s.sum() * 10) < played.served.size
    sending = played.sent_mbit[played.served >= 0] > 0
    assert (sending <= np.eye(8, dtype=bool)[played.served[played.served >= 0]]).all()
    assert played.plot(5)._repr_png_().startswith(b"\x89PNG")


def test_a_relays_rollout_has_the_delays_of_evaluate():
    played = uavmec.rollout("relay", "nearest", episodes=3)
    figures = uavmec.evaluate("relay", policies="nearest", episodes=3).per_episode()
    assert played.to_dataframe().groupby("episode")["delay_s"].mean().tolist() == pytest.approx(
        figures["delay_s"].tolist()
    )
    assert len(played.plot(2).axes) == 2


def test_a_part_and_a_policy_may_be_made_in_the_notebook(tmp_path):
    def fullest(uav, users, memory):
        return uav[:, :2] * 0, users[..., 2], memory

    scenario = replace(uavmec.load_scenario("field", SHORT), channel=Steady())
    played = uavmec.rollout(scenario, fullest, overrides="users.count=3")
    assert (played.policy, played.users_m.shape) == ("fullest", (1, 200, 3, 2))
    assert 0.25 < played.sent_mbit.max() < 0.301
    run = uavmec.train(scenario, tmp_path / "run", steps=1, tune={"batch_users": 8}, compare=False)
    assert uavmec.export(run, tmp_path / "model.onnx").max_error < 1e-3
    with pytest.raises(uavmec.InputError, match="put it in a file"):
        uavmec.fly(scenario, log=tmp_path / "f.mcap")
    with pytest.raises(uavmec.InputError, match="put it in a file"):
        uavmec.fly("field", policy=fullest, log=tmp_path / "f.mcap")


@pytest.mark.parametrize(
    ("function", "given", "named"),
    [
        (uavmec.evaluate, {"episodes": 0}, "episodes must be"),
        (uavmec.evaluate, {"episodes": 2.5}, "episodes must be"),
        (uavmec.evaluate, {"overrides": {"users.cuont": 3}}, "overrides users.cuont=3"),
        (uavmec.evaluate, {"policies": [lambda a, b, c: 0, lambda a, b, c: 1]}, "two policies"),
        (uavmec.rollout, {"episodes": 100_000}, "at most 50,000,000"),
        (uavmec.train, {"out": "run", "seconds": 1, "steps": 1}, "seconds or steps"),
        (uavmec.train, {"out": "run", "tune": {"widht": 3}}, "tune widht=3"),
        (uavmec.fly, {"seconds": "long"}, "seconds must be"),
        (uavmec.fly, {"hil": True}, "hil=True feeds a board"),
        (uavmec.fly, {"log": LOG}, "force=True"),
        (uavmec.fly, {"devices": "tcp://0.0.0.0:5601"}, "folder as keys"),  # from the agent
    ],
)
def test_an_error_names_the_argument_and_leaves_nothing(
    tmp_path, monkeypatch, function, given, named
):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(uavmec.InputError, match=named) as raised:
        function("field", **given)
    assert "--" not in str(raised.value)
    assert not list(tmp_path.iterdir())


def test_masked_scores_fly_as_they_evaluate_even_from_a_thread_and_a_noisy_policy(tmp_path):
    (tmp_path / "masking.py").write_text(
        "import numpy as np\n"
        "def rule(uav, users, memory):\n"
        "    print(' ' * 2000)\n"
        "    return uav[:, :2] * 0, np.where(users[..., 2] > 0.1, users[..., 2], -np.inf), memory\n"
    )
    given = {"policy": f"{tmp_path}/masking.py:rule", "seconds": 10, "log": tmp_path / "f.mcap"}
    with ThreadPoolExecutor() as pool:
        flight = pool.submit(uavmec.fly, "field", **given, **QUICK).result()
    figures = flight.to_dict()
    assert flight.succeeded and len(flight.to_dataframe("decisions")) > 95
    assert figures["flown"]["delay_s"] == pytest.approx(figures["predicted"]["delay_s"], rel=0.03)
    assert uavmec.read_flight(flight).to_dict() == figures


def test_a_flight_leaves_the_callers_signals_as_they_were(tmp_path):
    numbers = signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGTSTP
    before = list(map(signal.getsignal, numbers))
    with pytest.raises(uavmec.InputError):
        uavmec.fly("field", devices="nowhere", log=tmp_path / "f.mcap")
    assert list(map(signal.getsignal, numbers)) == before
