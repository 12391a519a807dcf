import math

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sim_bridge.missions.serve.decision import Memory
from uav_agent.net.keys import Identity
from uav_agent.net.sockets import Received
from uav_agent.net.wire import MAX_DEVICES
from uav_agent.records import Observation
from uav_agent.service.roster import SILENT_S, Roster
from uav_agent.site import Anchor, Site

ANCHOR = Anchor(47.4, 8.5, 400)


@pytest.fixture
def roster():
    return Roster(Site(), ANCHOR)


def report(roster, sequence, now_s=0.0, identity=None, address=b"peer", **fields):
    message = {"type": "snapshot/1", "name": "a", "session": "s", "x_m": 1, "y_m": 2} | fields
    payload = msgspec.msgpack.encode(message | {"sequence": sequence})
    roster.take(Received(address, identity, payload), now_s)
    roster.refresh(now_s)


def offered_mbit(roster):
    return roster.totals(0, 0, 0).offered_mbit


@given(st.lists(st.integers(1, 30), max_size=40))
def test_lost_repeated_and_reordered_reports_lose_nothing(arrivals):
    roster = Roster(Site(), ANCHOR)
    for sequence in [0, *arrivals, 31]:
        report(roster, sequence, offered_mbit=sequence * 0.5)
    assert offered_mbit(roster) == [15.5]
    assert roster.rejected == sum(n <= max([0, *arrivals[:i]]) for i, n in enumerate(arrivals))


def test_a_restart_makes_no_counter_jump_and_the_old_session_stays_out(roster):
    report(roster, 0, offered_mbit=100, sent_mbit=100)
    report(roster, 1, offered_mbit=103, sent_mbit=100)
    roster.mark_seen(0)
    assert not roster.fresh
    report(roster, 0, session="new", offered_mbit=0)
    report(roster, 2, offered_mbit=104, sent_mbit=100)
    report(roster, 1, session="new", offered_mbit=2)
    assert (offered_mbit(roster), roster.rejected, roster.fresh) == ([5], 1, {"a"})


def test_a_silent_user_is_dropped_but_keeps_its_totals_and_may_come_back(roster):
    report(roster, 0)
    report(roster, 1, offered_mbit=3)
    roster.refresh(SILENT_S + 0.1)
    assert (roster.users, offered_mbit(roster)) == ([], [3])
    report(roster, 50, now_s=5, offered_mbit=10)
    assert (len(roster.users), offered_mbit(roster)) == (1, [10])


@pytest.mark.parametrize(
    "fields",
    [
        {"x_m": math.nan},
        {"x_m": 90_000},
        {"y_m": None},
        {"backlog_mbit": -1},
        {"backlog_mbit": math.inf},
        {"offered_mbit": 1e11},
        {"offered_mbit": 4},
        {"name": "a\x1b[2J"},
        {"type": "snapshot/2"},
        {"identity": Identity("device", "b")},
        {"type": "server/1", "onboard": True, "identity": Identity("server", "a")},
    ],
)
def test_an_absurd_or_forged_report_is_counted_and_changes_nothing(roster, fields):
    report(roster, 0, offered_mbit=5, backlog_mbit=1)
    report(roster, 1, **{"offered_mbit": 6} | fields)
    assert roster.rejected == 1
    assert roster.observe(0) == [[1, 2, 1, 5]]


def test_a_late_snapshot_is_corrected_and_a_gap_gives_the_mean(roster):
    report(roster, 0, backlog_mbit=5)
    (user,) = roster.users
    assert roster.observe(0)[0][2:] == [5, 0]
    roster.mark_seen(0)
    user.grants += [(0, 1.0), (1, 1.5)]
    assert roster.observe(2)[0][2:] == [2.5, 0]
    roster.mark_seen(2)
    report(roster, 1, slot=1, backlog_mbit=4.5, offered_mbit=0.6)
    assert roster.observe(3)[0][2:] == [3, 0.2]
    assert not roster.has_reported(3)


def test_a_position_on_the_earth_is_put_in_the_site(roster):
    latitude_deg, longitude_deg = ANCHOR.to_earth(120, 340)
    report(roster, 0, x_m=None, y_m=None, latitude_deg=latitude_deg, longitude_deg=longitude_deg)
    assert roster.users[0].position == (120, 340)


def test_each_task_delay_is_logged_once(roster):
    report(roster, 0)
    report(roster, 1, tasks_done=2, delays_s=[1, 2])
    report(roster, 2, tasks_done=3, delays_s=[1, 2, 3])
    assert [record.delays_s for record in roster.take_delays(0)] == [[1, 2, 3]]


def test_devices_past_the_limit_are_refused(roster):
    for number in range(MAX_DEVICES + 3):
        report(roster, 0, name=str(number))
    assert (len(roster.users), roster.rejected) == (MAX_DEVICES, 3)


def test_each_user_keeps_its_own_memory():
    memory = Memory(["a", "b", "c"], np.array([[1], [2], [3]], np.float32))
    names = ["a", "aa", "c"]
    seen = Observation(time_s=0, slot=0, names=names, uav=[], users=[], fresh=["a"], late=False)
    assert memory.aligned(seen).rows.tolist() == [[0], [0], [3]]


def test_departed_users_make_room_and_stay_in_the_totals(roster):
    for number in range(MAX_DEVICES):
        for sequence in (0, 1):
            report(roster, sequence, name=str(number), offered_mbit=sequence)
    roster.refresh(10)
    report(roster, 0, now_s=10, name="newcomer")
    assert (len(roster.users), sum(offered_mbit(roster))) == (1, MAX_DEVICES)


def test_a_flood_of_task_delays_is_bounded(roster):
    for sequence in range(200):
        report(roster, sequence, tasks_done=1000 * sequence, delays_s=[1] * 1000)
    (ended,) = roster.take_delays(0)
    assert 0 < len(ended.delays_s) <= 21_000
    assert len(ended.delays_s) + ended.untimed == 199_000


def counters(roster):
    totals = roster.totals(0, 0, 0)
    return totals.offered_mbit + totals.dropped_mbit + totals.held_mbit_s


def test_what_waits_as_the_service_begins_reaches_the_totals_and_the_policy(roster):
    report(roster, 0, offered_mbit=7, dropped_mbit=2, backlog_mbit=5, held_mbit_s=80)
    roster.start_counting()
    assert (counters(roster), roster.observe(0)) == ([5, 0, 0], [[1, 2, 5, 5]])


@pytest.mark.parametrize(
    ("sent_mbit", "expected", "tasks"), [(0, [7, 2, 15], 1), (1, [4, 0, 0], 0)], ids=["new", "old"]
)
def test_a_first_report_counts_but_not_what_another_flight_did(roster, sent_mbit, expected, tasks):
    roster.start_counting()
    own = {"offered_mbit": 7, "dropped_mbit": 2, "backlog_mbit": 5 - sent_mbit, "held_mbit_s": 80}
    report(roster, 0, now_s=3, **own, sent_mbit=sent_mbit, tasks_done=1, delays_s=[1])
    assert (counters(roster), roster.observe(30)[0][3]) == (expected, expected[0])
    assert len(roster.take_delays(0)) == tasks


def test_tasks_that_failed_or_whose_delays_never_came_are_counted(roster):
    report(roster, 0)
    report(roster, 1, tasks_done=3300, delays_s=[1] * 1024, tasks_failed=2, leaving=True)
    (ended,) = roster.take_delays(0)
    assert (len(ended.delays_s), ended.untimed, ended.failed) == (1024, 2276, 2)
    assert (roster.users, roster.news) == ([], ["a joined", "a left"])


@pytest.mark.parametrize("kind", [{}, {"type": "server/1", "capacity_mbit_s": 1}])
@pytest.mark.parametrize("asks", [True, False])
def test_a_name_stays_with_its_holder_while_that_reports(roster, kind, asks):
    twin = {"session": "twin", "address": b"twin", "takes_refusals": asks, **kind}
    for step in range(10):
        report(roster, step, step / 10, **kind)
        report(roster, step, step / 10, **twin)
    assert roster.addresses == {b"peer"}
    assert list(roster.rivals.refusals) == [b"twin"] * asks
    assert sum("named a is refused" in text for text in roster.news) == 1
    report(roster, 10, 2.0, **twin)
    assert roster.addresses == {b"twin"}


def test_a_restart_on_a_new_connection_is_no_rival_and_loses_nothing(roster):
    report(roster, 0, offered_mbit=1)
    for step in range(1, 13):
        report(roster, step, step / 10, session="new", address=b"new", offered_mbit=step)
    assert (roster.addresses, offered_mbit(roster)) == ({b"new"}, [13])
    assert (roster.rejected, roster.news) == (0, ["a joined"])


@pytest.mark.parametrize(
    ("backlog_mbit", "sent_mbit", "share"),
    [(5, 0.1, 0.2), (5, 1.5, 3), (0.1, 0.1, 1), (5, 0, 0.02)],
)
def test_a_rate_is_corrected_only_by_slots_that_the_link_limited(
    roster, backlog_mbit, sent_mbit, share
):
    for slot in range(40):
        report(roster, slot, slot=slot, backlog_mbit=backlog_mbit, sent_mbit=slot * sent_mbit)
        roster.user("a").grants.append((slot, 0.5))
    assert roster.user("a").rate_share == pytest.approx(share, rel=0.01)
