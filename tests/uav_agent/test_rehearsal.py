import math
from unittest.mock import patch

from hypothesis import given, settings
from hypothesis import strategies as st

from sim_bridge.policies import SHIPPED
from tests.uav_agent.flight.vehicles import PARKED
from tests.uav_agent.test_roster import ANCHOR, report
from uav_agent.model import load_model
from uav_agent.rehearsal import Rehearsal
from uav_agent.roster import Roster
from uav_agent.service.serve import Serve
from uav_agent.site import Site

MODEL = load_model(SHIPPED / "field.onnx")


def dry_runs(took_s, period_s=0.02, pure_thread=1):
    """When each one begins, after a position at time 0."""
    rehearsal, now_s, began_s = Rehearsal(pure_thread), 0.0, []
    rehearsal.ticked(took_s)
    rehearsal.expect(0.0, period_s)
    while (wait_s := rehearsal.wait_s(now_s)) < math.inf:
        began_s.append(now_s + wait_s)
        now_s += wait_s + took_s
    return began_s


@given(st.floats(1e-4, 3e-3), st.floats(0.015, 0.1))
def test_dry_runs_come_just_before_the_position_and_end_in_time(took_s, period_s):
    began_s = dry_runs(took_s, period_s)
    assert period_s - 0.0051 < began_s[0]
    assert period_s - took_s - 0.001 < began_s[-1] + took_s < period_s


def test_a_slow_tick_a_sped_up_flight_and_a_policy_with_its_own_state_get_none():
    assert dry_runs(0.01) == dry_runs(0.0005, period_s=0.004) == []
    assert dry_runs(0.0005, pure_thread=None) == []


# A slot's reports: who sends one, from which session, and how many dry runs come before it.
reports = st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("st"), st.integers(0, 2)))


def served(slots, rehearsed):
    roster, records = Roster(Site(), ANCHOR), []
    serve = Serve(MODEL, Site(), 0.1, lambda _: 5.0, lambda held, sent: held / 2 + sent, pure=True)
    sequence = 0
    for slot, arrivals in enumerate(slots):
        now_s, vehicle = slot * 0.9, PARKED._replace(time_s=slot)  # so that some fall silent
        for name, session, count in arrivals:
            for _ in range(count * rehearsed):
                serve.guide(roster, PARKED, slot)
            sequence += 1
            mbit = {"backlog_mbit": 3, "offered_mbit": sequence / 4, "sent_mbit": sequence / 8}
            report(roster, sequence, now_s, name=name, session=session, slot=slot, **mbit)
        roster.refresh(now_s)
        records.append(serve.guide(roster, vehicle, slot))
        records.append(serve.award(roster, vehicle, slot, records.append))
    return [*records, roster.totals(0, len(slots), 0)]


@patch("uav_agent.service.serve._POLICY_BUDGET_S", 60)  # or a busy machine would be a fault
@settings(max_examples=40)
@given(st.lists(reports, max_size=8))
def test_dry_runs_change_no_observation_decision_or_total(slots):
    assert served(slots, rehearsed=True) == served(slots, rehearsed=False)
