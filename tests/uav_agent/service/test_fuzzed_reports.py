"""Whatever a device or an agent sends, the other side goes on with finite numbers."""

import math

import msgspec
from hypothesis import given, settings
from hypothesis import strategies as st

from uav_agent.log.entries import to_entry, to_record
from uav_agent.net import wire
from uav_agent.net.sockets import Received
from uav_agent.offload.grants import Grants
from uav_agent.service.roster import Roster
from uav_agent.site import Anchor, Site

ANCHOR = Anchor(47.4, 8.5, 400)
SENDER = {"name": "a", "session": "s", "x_m": 1.0, "y_m": 2.0, "backlog_mbit": 1.0}
USER = {"type": "snapshot/1", "offered_mbit": 2.0, "tasks_done": 1, "delays_s": [0.5], **SENDER}
SERVER = {"type": "server/1", "capacity_mbit_s": 5.0, **SENDER}
GRANT = msgspec.to_builtins(
    wire.Grant(slot=1, user="a", rate_mbit_s=8, slot_s=0.1, time_s=5, slots_left=9, anchor=ANCHOR)
)
GRANTS = [GRANT, GRANT | {"slot": 2}, GRANT | {"matching": {"a": "b"}}]

NUMBERS = st.integers(-(2**63), 2**64 - 1) | st.floats() | st.integers(0, 9) | st.floats(0, 99)
ODD = st.recursive(
    NUMBERS | st.none() | st.booleans() | st.text(max_size=3) | st.binary(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.just("a"), inner),
    max_leaves=4,
)


@st.composite
def damaged(draw, messages, kinds):
    """A sound message with odd values in some fields, and sometimes with bytes changed or cut."""
    keys = st.sampled_from([key for kind in kinds for key in kind.__struct_fields__])
    message = {"sequence": draw(st.integers(0, 9))} | draw(st.sampled_from(messages))
    data = msgspec.msgpack.encode(message | draw(st.dictionaries(keys, NUMBERS | ODD, max_size=2)))
    if draw(st.integers(0, 3)) == 3:
        at = draw(st.integers(0, len(data)))
        data = data[:at] + draw(st.binary(max_size=3)) + data[at + draw(st.integers(0, 200)) :]
    return data


@settings(max_examples=300)
@given(st.lists(damaged([USER, SERVER], [wire.Snapshot, wire.ServerSnapshot]), max_size=8))
def test_reports(payloads):
    roster = Roster(Site(), ANCHOR)
    for slot, payload in enumerate([*payloads, b"\x91" * 16_000, b"\x81\xa1x" + b"\x91" * 16_000]):
        roster.take(Received(b"peer", None, payload), slot * 0.5)
        roster.refresh(slot * 0.5)
        for x_m, y_m, *amounts_mbit in roster.observe(slot):
            assert max(abs(x_m), abs(y_m)) <= 2400
            assert all(0 <= mbit <= 1e5 for mbit in amounts_mbit)
        roster.mark_seen(slot)
        for record in [roster.totals(slot, slot, 0.0), *roster.take_delays(slot)]:
            assert to_record(to_entry("s", 0, record)) == record
    assert roster.rejected >= 2


@settings(max_examples=300)
@given(st.lists(damaged(GRANTS, [wire.Grant])))
def test_grants(payloads):
    grants = Grants()
    for number, grant in enumerate(filter(None, map(wire.decode_grant, payloads))):
        now_s = number * 0.1
        grants.take(grant, now_s)
        assert grants.allowance_bytes("a", now_s + 0.01, True) >= 0
        assert now_s <= grants.next_step_s(now_s) < math.inf
        assert 0 <= grant.time_s < math.inf
        report = wire.Snapshot(name="a", session="s", sequence=0, slot=grants.next_slot(now_s))
        assert wire.decode_report(wire.encode(report)) == report
