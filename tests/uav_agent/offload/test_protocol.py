"""The two ends of the task protocol, over a network that does its worst."""

import math
import random

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.uav_agent.offload.rig import grant
from uav_agent.net.wire import encode
from uav_agent.offload.grants import Grants
from uav_agent.offload.ledger import Ledger
from uav_agent.offload.messages import (
    MAX_OPEN_TASKS,
    MAX_UPLOAD_BYTES,
    Chunk,
    Hello,
    Outcome,
    Receipt,
    TaskResult,
    Upload,
    decode,
)
from uav_agent.offload.relay import TaskRelay
from uav_agent.offload.sender import Sender, Window


def carry(chance, queue, trouble):
    """The messages that arrive now; the others are lost, repeated or left for later."""
    arrived, later = [], []
    for message in queue:
        if chance.random() >= trouble:
            arrived.append(message)
        else:
            later += [message] * chance.randrange(3)
    queue[:] = later
    return [decode(message) for message in arrived]


def work(ledger):
    replies = []
    for job in list(ledger.queue):
        replies += ledger.finish(job, Outcome("s", bytes(job.payload[::-1])))
    return replies


@settings(max_examples=60)
@given(
    sizes=st.lists(st.integers(0, 70_000), min_size=1, max_size=20),
    trouble=st.floats(0, 0.5),
    seed=st.integers(),
)
def test_every_task_gets_its_result_through_loss_disorder_and_restarts(sizes, trouble, seed):
    chance = random.Random(seed)
    payloads = {task: chance.randbytes(size) for task, size in enumerate(sizes)}
    sender, ledger, up, down = Sender("a"), Ledger(160_000, share=1), [], []
    for task, payload in payloads.items():
        sender.add(task, payload)
    for step in range(3000):
        now_s, bad = step / 20, trouble if step < 100 else 0
        if chance.random() < bad / 10:
            ledger = Ledger(160_000, share=1)
        if upload := sender.upload(now_s, chance.choice([0, 900, math.inf])):
            up.append(encode(upload))
        for upload in carry(chance, up, bad):
            down += [message for _, message in ledger.receive(upload, b"", now_s) + work(ledger)]
        assert 0 <= ledger.charged_bytes <= 160_000
        for answer in carry(chance, down, bad):
            if isinstance(answer, Receipt):
                sender.acknowledge(answer, now_s)
            elif answer.task in payloads:
                assert answer.outcome.value == payloads.pop(answer.task)[::-1]
                sender.drop(answer.task)
        if not payloads:
            break
    assert not payloads
    assert sender.backlog_bytes == ledger.backlog_bytes == 0
    ledger.expire(math.inf)
    assert ledger.charged_bytes == 0


def whole(task, data=b"x", name="a", session="s", sequence=None, others=()):
    return Upload(
        name=name,
        session=session,
        sequence=task if sequence is None else sequence,
        open=[*others, (task, len(data))],
        chunks=[Chunk(task, len(data), 0, data)],
    )


def test_a_repeated_task_is_run_once_and_its_lost_result_is_sent_again():
    ledger = Ledger()
    ledger.receive(whole(1), b"", 0)
    [(_, result)] = work(ledger)
    again = msgspec.structs.replace(whole(1, sequence=2), resend=[1, 1])
    (_, repeated), (_, receipt) = ledger.receive(again, b"", 0)
    assert repeated == result and decode(receipt).finished == [1] and not ledger.queue


def test_one_sender_cannot_take_the_room_of_the_others():
    ledger = Ledger(100_000, share=0.25)
    ledger.receive(whole(1, bytes(20_000)), b"", 0)
    [(_, receipt)] = ledger.receive(whole(2, bytes(20_000), others=[(1, 20_000)]), b"", 0)
    assert decode(receipt).missing == [(2, 0)]
    ledger.receive(whole(1, bytes(20_000), name="b"), b"", 0)
    first, second = ledger.queue
    assert (first.account.name, second.account.name) == ("a", "b")
    [(_, result)] = ledger.finish(first, Outcome("s", bytes(30_000)))
    assert "no room" in decode(result).outcome.error


def test_a_restarted_sender_never_gets_the_result_of_its_old_task():
    ledger = Ledger()
    ledger.receive(whole(1, b"old"), b"", 0)
    old, _ = ledger.queue.popitem()
    ledger.receive(whole(1, b"new", session="t"), b"", 0)
    assert ledger.finish(old, Outcome("s", b"dlo")) == []
    assert [decode(message).outcome.value for _, message in work(ledger)] == [b"wen"]


def test_a_second_sender_or_server_of_one_name_takes_nothing_from_the_first():
    ledger, sender = Ledger(), Sender("a")
    sender.add(0, b"task")
    ledger.receive(sender.upload(0, 2), b"first", 0)
    waiting = Upload(name="a", session="twin", sequence=1, open=[(0, 0)])
    assert ledger.receive(waiting, b"twin", 0.1) == []
    ledger.receive(sender.upload(0.2, 2), b"first", 0.2)
    assert [job.payload for job in ledger.queue] == [b"task"]

    relay, grants = TaskRelay(ledger), Grants()
    grants.take(grant(matching={"a": "west"}), 0)
    for peer in (b"west", b"twin"):
        relay.greet("west", peer, 0.2)
    relay.forward(grants, 0.2)
    assert [peer for peer, _ in relay.uploads(0.2)] == [b"west"]
    relay.greet("west", b"restarted", 2)
    assert [peer for peer, _ in relay.uploads(2)] == [b"restarted"]


def test_the_fullest_upload_is_within_the_limits():
    sender = Sender("é" * 64)
    for task in range(2 * MAX_OPEN_TASKS):
        sender.add(2**53 - task, bytes(16))
    message = encode(sender.upload(0, math.inf))
    assert len(decode(message).open) == MAX_OPEN_TASKS and len(message) < MAX_UPLOAD_BYTES


@pytest.mark.parametrize(("link_bytes_s", "trip_s"), [(5e5, 0.004), (5e6, 0.05)])
def test_the_window_fills_a_link_and_queues_little_on_it(link_bytes_s, trip_s):
    window, flying, free_s, total = Window(), [], 0.0, 0
    for step in range(5000):
        now_s = step / 1000
        while flying and flying[0][0] <= now_s:
            window.acknowledged(flying.pop(0)[1], now_s)
        if (size := min(window.room_bytes, 2**15)) > 0:
            free_s, total = max(free_s, now_s) + size / link_bytes_s, total + size
            window.sent(step, size, now_s)
            flying.append((free_s + trip_s, step))
    assert total > 0.8 * 5 * link_bytes_s and free_s - 5 < 0.08


def test_slots_follow_a_flight_that_outruns_real_time():
    grants = Grants()
    for slot in range(6):
        grants.take(grant(slot, user="a", rate_mbit_s=8), slot * 0.02)
    allowed = [grants.allowance_bytes("a", 0.1 + t, True) for t in (0.001, 0.009, 0.019, 0.03)]
    assert allowed == pytest.approx([20_000, 60_000, 100_000, 0])
    assert grants.allowance_bytes("b", 0.101, False) == 0
    assert (grants.next_slot(0.11), grants.next_slot(2)) == (6, 0)
    assert not grants.over(999) and grants.over(1010)


def test_grants_that_come_in_bunches_do_not_shorten_the_slots():
    grants = Grants()
    for slot in range(30):
        grants.take(grant(slot), slot // 3 * 0.3)
    assert grants.period_s == pytest.approx(0.1)


SAMPLES = [
    whole(1, b"abc"),
    Upload(name="a", session="s", sequence=9, open=[(1, 2)], chunks=[Chunk(1, 5, 0, b"ab")]),
    Receipt(session="s", sequence=1, missing=[(1, 1)], finished=[1]),
    TaskResult(session="s", task=1, outcome=Outcome("g", b"v", "cause")),
    Hello("g"),
]


def mutants(messages, count, seed=0):
    chance = random.Random(seed)
    for _ in range(count):
        data = bytearray(encode(chance.choice(messages)))
        for _ in range(chance.randrange(1, 4)):
            at = chance.randrange(len(data))
            data[at : at + chance.choice([0, 1, 1, 1, 5])] = chance.randbytes(1)
        yield bytes(data)


def test_damaged_messages_break_neither_end():
    ledger, sender, understood = Ledger(), Sender("a"), 0
    sender.session = "s"
    sender.add(1, b"abc")
    for step, data in enumerate(mutants(SAMPLES, 40_000)):
        sender.upload(step, math.inf)
        match decode(data):
            case Upload() as upload:
                ledger.receive(msgspec.structs.replace(upload, sequence=step), b"", 0)
                understood += 1
            case Receipt() as receipt:
                sender.acknowledge(msgspec.structs.replace(receipt, sequence=2 * step), step)
        assert 0 <= sender.backlog_bytes <= 3
    ledger.expire(math.inf)
    assert understood > 500 and ledger.charged_bytes == ledger.backlog_bytes == 0


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"\x82\xa1x" + b"\x91" * 100_000,  # nested past the recursion limit
        b"\x82\xa4type\xa8upload/1\xa4open\xdd\xff\xff\xff\xff",  # claims 4 billion items
        b"\x82\xa4type\xa7hello/1\xa4name\xa2\xff\xfe",  # not UTF-8
        encode({"type": "hello/2", "name": "g"}),
    ],
    ids=range(5),
)
def test_malformed_messages_are_refused(data):
    assert decode(data) is None
