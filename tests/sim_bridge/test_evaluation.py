import pytest

from sim_bridge import evaluation
from sim_bridge.evaluation import compare, evaluate
from sim_bridge.policies import load_policy
from sim_bridge.scenario import load_scenario
from uav_agent.errors import InputError, RunError

SHORT = load_scenario("field", ["duration_s=3"])


def policies(scenario, *names):
    return {name: load_policy(name, scenario).policy for name in names}


def test_the_baselines_match_an_independent_implementation():
    scenario = load_scenario("field")
    found = evaluate(scenario, policies(scenario, "hover", "centroid"), 0, 512)
    for name, cost, delay_s, power_w in (
        ("hover", 3.37, 2.65, 168.5),
        ("centroid", 2, 1.54, 145.2),
    ):
        figures = found[name]
        assert figures["cost"].value == pytest.approx(cost, abs=figures["cost"].ci95)
        assert figures["delay_s"].value == pytest.approx(delay_s, abs=figures["delay_s"].ci95)
        assert figures["power_w"].value == pytest.approx(power_w, rel=0.005)
    paired = compare(found["centroid"], found["hover"])["cost_difference"]
    assert paired.value < -paired.ci95 and paired.ci95 < found["hover"]["cost"].ci95


def test_the_worst_users_delay_holds_its_wait_at_the_server():
    slow = load_scenario("field", ["computing.server_ghz=2", "duration_s=60"])
    figures = evaluate(slow, policies(slow, "centroid"), 0, 16)["centroid"]
    assert figures["delay_s"].value > 5
    assert (figures["worst_user_delay_s"].samples >= figures["delay_s"].samples).all()


def test_batches_and_workers_change_no_result(monkeypatch):
    rules = policies(SHORT, "centroid", "field")
    whole = evaluate(SHORT, rules, 1, 10)
    monkeypatch.setattr(evaluation, "_USERS_IN_A_BATCH", 24)
    split = evaluate(SHORT, rules, 1, 10, workers=2)
    for name in rules:
        assert split[name]["cost"].samples == pytest.approx(whole[name]["cost"].samples, rel=1e-3)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ("uav[:, :2] / 0, users[..., 2], memory", "not finite"),
        ("uav[0, :2], users[..., 2], memory", "shapes"),
        ("uav[:, :2], users[..., 2] * float('nan'), memory", "score is NaN"),
        ("{}['x']", "KeyError"),
    ],
)
@pytest.mark.filterwarnings("ignore:divide by zero")
def test_a_faulty_policy_is_named(tmp_path, answer, message):
    (tmp_path / "mine.py").write_text(f"def rule(uav, users, memory):\n    return {answer}\n")
    with pytest.raises(RunError, match=rf"mine\.py:rule.*{message}"):
        evaluate(SHORT, policies(SHORT, f"{tmp_path}/mine.py:rule"), 0, 3)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("centriod", "did you mean 'centroid'"),
        ("gone.onnx", "no such model"),
        ("a.py", "a.py:NAME"),
    ],
)
def test_an_unknown_policy_is_refused(name, message):
    with pytest.raises(InputError, match=message):
        load_policy(name, SHORT)
