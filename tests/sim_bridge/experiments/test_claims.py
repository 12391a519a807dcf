import pytest

from sim_bridge.experiments.claims import Claim, Findings, Verdict, all_of, positive, publish
from sim_bridge.experiments.figures import Figure, Panel, Series, interval
from sim_bridge.experiments.pbjo.runs import AXES
from uavmec import reproduce


def test_the_interval_is_students():
    assert interval([1, 2, 3]) == pytest.approx((2, 4.303 / 3**0.5), rel=1e-4)


@pytest.mark.parametrize(
    ("margins", "settled", "verdict"),
    [
        ([1, 1.1, 0.9], True, Verdict.HOLDS),
        ([-1, -1.1, -0.9], True, Verdict.FAILS),
        ([-1, -1.1, -0.9], False, Verdict.UNDECIDED),
        ([1, 2, 0.1], True, Verdict.UNDECIDED),
        ([5], True, Verdict.UNDECIDED),
    ],
)
def test_a_verdict_needs_the_whole_interval(margins, settled, verdict):
    assert positive(margins, settled=settled) is verdict
    assert all_of([Verdict.HOLDS, verdict]) is verdict


def test_text_stays_text_on_the_page_and_in_the_figure(tmp_path):
    series = [Series("$\\nonsense{$", ["a", "b"], [1, -2]), Series("=1+1", ["a", "b"], [3, 4])]
    figure = Figure("f", "<b>", [Panel("x", "y", series, kind="stacked")], "note")
    claim = Claim("f", "<script>", "ours", Verdict.FAILS)
    page = publish(Findings("t", "c", "m", [figure], [claim]), tmp_path).read_text()
    assert "&lt;script&gt;" in page
    assert "does not hold: 1" in page
    assert "'=1+1" in (tmp_path / "f.csv").read_text("utf-8-sig")


def test_the_pbjo_experiments_run_to_the_end(tmp_path):
    result = reproduce("pbjo", tmp_path, budget="smoke", workers=0).to_dict()
    figures = [f"figure-{number}" for number in range(2, 7)]
    assert result["figures"] == figures == sorted({claim["figure"] for claim in result["claims"]})
    verdicts = {claim["paper"]: claim["verdict"] for claim in result["claims"]}
    assert verdicts["Baseline 1 is below baseline 2 (reading A)"] == "does not hold"
    assert verdicts["Training raises the reward (reading A)"] != "does not hold"
    for name in figures:
        assert (tmp_path / f"{name}.pdf").read_bytes().startswith(b"%PDF")
        assert "Budget smoke" in (tmp_path / f"{name}.svg").read_text("utf-8")
    rows = (tmp_path / "figure-5.csv").read_text("utf-8-sig").splitlines()
    assert len(rows) == 1 + 2 * (5 + 4) * len(AXES["servers"])
