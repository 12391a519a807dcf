import resource
import subprocess
import sys
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ground_station.live.orders import give_order
from tests.ground_station.flights import header, note
from tests.support import wait_for
from uav_agent.errors import RunError
from uav_agent.log import feed_wire as wire
from uav_agent.log import read_log
from uav_agent.log.entries import to_entry, to_record
from uav_agent.log.feed import Feed, Ring
from uav_agent.net.keys import DRONE, OPERATOR, Identity, update_keys
from uav_agent.net.sockets import connect
from uav_agent.records import Event

ANY_PORT = "tcp://127.0.0.1:*"
FIRST = header()


def ask(socket, request):
    socket.send(wire.encode(request))
    assert socket.poll(30_000)
    return wire.decode_reply(socket.recv())


def errors(socket):
    entries = ask(socket, wire.Pull("", 0)).entries
    return [r.text for r in map(to_record, entries) if isinstance(r, Event) and r.level == "error"]


@given(st.integers(0, 60), st.integers(0, 70))
def test_the_ring_is_bounded_and_keeps_the_header(count, wanted):
    ring = Ring(max_bytes=5000)
    entries = [to_entry("a", 0, FIRST), *(to_entry("a", n, note(n)) for n in range(1, count + 1))]
    for entry in entries:
        ring.append(entry)
    batch = ring.batch(wanted)
    rest = [entry for entry in batch.entries if entry.sequence]
    assert (entries[0] in batch.entries) == (wanted == 0)
    assert rest == entries[len(entries) - len(rest) :]
    assert all(entry.sequence >= wanted for entry in rest)
    assert min(15, count + 1 - max(wanted, 1)) <= len(rest) <= 20


def test_the_onboard_log_is_whole_with_no_station(tmp_path):
    records = [FIRST, *map(note, range(3000))]
    with Feed(ANY_PORT, None, tmp_path / "a.mcap") as feed:
        for record in records:
            feed.publish(record)
    assert list(read_log(tmp_path / "a.mcap")) == records
    assert feed.log_error is None


def test_a_record_that_cannot_be_encoded_does_not_stop_the_feed(tmp_path):
    with Feed(ANY_PORT, None, tmp_path / "a.mcap") as feed:
        feed.publish(Event(time_s=0, level="info", text="a file name that is not UTF-8: \udcff"))
        feed.publish(note(1))
    notice, after = read_log(tmp_path / "a.mcap")
    assert "could not be logged" in notice.text
    assert after == note(1)


def test_a_log_at_its_limit_is_finished_and_the_operator_is_told(tmp_path):
    with (
        Feed(ANY_PORT, None, tmp_path / "a.mcap", max_log_bytes=500) as feed,
        connect(feed.endpoint, None) as socket,
    ):
        feed.publish(FIRST)
        assert "reached its limit" in wait_for(lambda: errors(socket))[0]
        feed.publish(note(1))
        wait_for(lambda: len(ask(socket, wire.Pull("", 0)).entries) == 3)
        ask(socket, wire.Pull(ask(socket, wire.TicketRequest()).session, 3))
    assert list(read_log(tmp_path / "a.mcap")) == [FIRST]


def test_a_full_disk_stops_only_the_log(tmp_path):
    program = f"""
        import secrets, sys, pathlib
        from uav_agent.log.feed import Feed
        from uav_agent.records import Event
        feed = Feed({ANY_PORT!r}, None, pathlib.Path(sys.argv[1]))
        print(feed.endpoint, flush=True)
        for line in sys.stdin:
            feed.publish(Event(time_s=0, level="info", text=secrets.token_hex(int(line))))
    """
    log = tmp_path / "a.mcap"
    command = [sys.executable, "-c", textwrap.dedent(program), log]
    with subprocess.Popen(command, stdin=-1, stdout=-1, text=True, bufsize=1) as agent:
        with connect(agent.stdout.readline().strip(), None) as socket:
            resource.prlimit(agent.pid, resource.RLIMIT_FSIZE, (5000, 5000))
            agent.stdin.write("1\n")
            wait_for(lambda: log.stat().st_size and list(read_log(log)))
            agent.stdin.write("10000\n")
            assert "the onboard log has stopped" in wait_for(lambda: errors(socket))[0]
            agent.stdin.write("1\n")
            wait_for(lambda: len(ask(socket, wire.Pull("", 0)).entries) == 4)
        agent.stdin.close()
    assert len(list(read_log(log))) == 1


def test_an_order_is_taken_or_refused_with_the_reason():
    with Feed(ANY_PORT, None, on_order={"land": "it is on the ground"}.get) as feed:
        assert give_order(feed.endpoint, None, "hold") is None
        assert give_order(feed.endpoint, None, "land") == "it is on the ground"


def test_a_late_order_and_one_for_an_earlier_agent_never_act():
    taken = []
    with Feed(ANY_PORT, None, on_order=taken.append) as feed, connect(feed.endpoint, None) as sock:
        ticket = ask(sock, wire.TicketRequest())
        for stale in (
            wire.Ticket(ticket.session, ticket.clock_s - wire.ORDER_LIFETIME_S - 0.1),
            wire.Ticket(ticket.session, float("nan")),
            wire.Ticket("another", ticket.clock_s),
        ):
            assert "too late" in ask(sock, wire.Order("land", stale)).refusal
    assert taken == []


def test_only_the_operators_key_gives_orders(tmp_path):
    device = Identity("device", "a")
    keys = update_keys(tmp_path, [device])
    taken = []
    with Feed(ANY_PORT, keys[DRONE], on_order=taken.append) as feed:
        with pytest.raises(RunError, match="the order was not sent"):
            give_order(feed.endpoint, keys[device], "land")
        assert give_order(feed.endpoint, keys[OPERATOR], "hold") is None
    assert taken == ["hold"]


def test_malformed_requests_get_no_reply_and_do_no_harm():
    good = wire.encode(wire.Order("land", wire.Ticket("a", 0.0)))

    @given(st.binary(max_size=40), st.integers(0, len(good)))
    def fuzz(junk, place):
        socket.send(good[:place] + junk + good[place + len(junk) :])
        socket.send(wire.encode(wire.TicketRequest()))
        while socket.poll(30_000):
            if isinstance(reply := wire.decode_reply(socket.recv()), wire.Ticket):
                break
            assert reply.refusal
        assert isinstance(reply, wire.Ticket)

    taken = []
    with (
        Feed(ANY_PORT, None, on_order=taken.append) as feed,
        connect(feed.endpoint, None) as socket,
    ):
        fuzz()
    assert taken == []


def test_the_header_can_be_waited_for_until_it_is_in_the_onboard_log(tmp_path):
    with Feed("tcp://127.0.0.1:*", None, tmp_path / "a.mcap") as feed:
        feed.publish(header())
        feed.await_header()
        assert [type(record) for record in read_log(tmp_path / "a.mcap")] == [type(header())]
