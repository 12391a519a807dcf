import numpy as np
import pytest

from sim_bridge.experiments.claims import Verdict
from sim_bridge.experiments.jobs import Runner
from sim_bridge.experiments.ppo_dc import reproduce
from sim_bridge.experiments.ppo_dc.study import PLANS, named_jobs


def test_every_figure_and_claim_is_made_and_a_second_run_repeats_nothing(tmp_path):
    findings = reproduce(Runner(tmp_path), "smoke")
    figures = {figure.name: figure for figure in findings.figures}
    assert {f"figure-{number:02}" for number in range(3, 12)} < set(figures)
    assert {claim.figure for claim in findings.claims} < set(figures)
    assert all("Budget smoke" in figure.note for figure in findings.figures)
    ranking = [claim for claim in findings.claims if "0.0001 ends" in claim.paper]
    assert [claim.verdict for claim in ranking] == [Verdict.UNDECIDED]  # one seed cannot tell

    # The parts of the split, less the penalties, add up to the paper's weighted total.
    parts = np.array([series.y for series in figures["figure-11-split"].panels[0].series])
    weighted = [series.y[0] for series in figures["figure-11"].panels[2].series]
    assert parts[:3].sum(axis=0) == pytest.approx(weighted)

    said = []
    assert reproduce(Runner(tmp_path, report=said.append), "smoke").claims == findings.claims
    assert said == ["10 of 10 jobs were done before"]


def test_the_full_budget_trains_each_seed_at_each_cache_size():
    jobs = named_jobs(PLANS["full"], "cuda")["ddpg cache 1"]
    assert [job.seed for job in jobs] == [0, 1, 2, 3, 4]
    assert {job.overrides for job in jobs} == {("computing.buffer_mbit=1",)}
