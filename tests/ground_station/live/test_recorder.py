import resource
import signal
import subprocess
import threading
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import zmq
from hypothesis import given
from hypothesis import strategies as st

from ground_station.live.recorder import Follower, Recorder
from tests.flight.test_station_fails import Radio
from tests.ground_station.flights import ending, header, note
from tests.support import UAVMEC, refusal, uavmec, wait_for, write_log
from uav_agent.log import feed_wire as wire
from uav_agent.log import read_log
from uav_agent.log.entries import to_entry
from uav_agent.log.feed import Feed
from uav_agent.net.sockets import Listener
from uav_agent.records import Gap

ANY_PORT = "tcp://127.0.0.1:*"
HEADER = header()


@contextmanager
def recording(log, agent, fleet=None):
    recorder = Recorder(agent, fleet, None, on_entry=lambda _: None, warn=lambda _: None)
    recorder.open_log(log)
    stop = threading.Event()
    thread = threading.Thread(target=recorder.run, args=[stop])
    thread.start()
    try:
        yield recorder
    finally:
        stop.set()
        thread.join()


@contextmanager
def station(feed, log, *options):
    command = [*UAVMEC, "station", "--no-page", "--agent", feed.endpoint, "--log", log, *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def publish(feed, records):
    for record in records:
        feed.publish(record)


def holds(log, record):
    return log.exists() and log.stat().st_size and record in read_log(log)


def test_a_late_station_fetches_all_that_it_missed_from_both_feeds(tmp_path):
    with Feed(ANY_PORT, None) as agent, Feed(ANY_PORT, None) as fleet:
        publish(agent, [HEADER, *map(note, range(2000))])
        fleet.publish(note(5000))
        with recording(tmp_path / "a.mcap", agent.endpoint, fleet.endpoint) as recorder:
            wait_for(lambda: recorder.entries == 2002)
    found = list(read_log(tmp_path / "a.mcap"))
    found.remove(note(5000))
    assert found == [HEADER, *map(note, range(2000))]


def test_what_the_agent_no_longer_has_is_marked(tmp_path):
    with Feed(ANY_PORT, None, tmp_path / "onboard.mcap", ring_bytes=10_000) as agent:
        publish(agent, [HEADER, *map(note, range(100)), ending(11)])
        wait_for(lambda: holds(tmp_path / "onboard.mcap", ending(11)))
        with recording(tmp_path / "a.mcap", agent.endpoint) as recorder:
            wait_for(lambda: recorder.ended)
    first, gap, *notes, _ = read_log(tmp_path / "a.mcap")
    assert (first, type(gap)) == (HEADER, Gap)
    assert notes == [note(number) for number in range(gap.records, 100)]


def test_a_restarted_agent_is_recorded_from_its_start(tmp_path):
    first = Feed(ANY_PORT, None)
    with recording(tmp_path / "a.mcap", first.endpoint) as recorder:
        with first:
            publish(first, map(note, range(5)))
            wait_for(lambda: recorder.entries == 5)
        with Feed(first.endpoint, None) as second:
            publish(second, map(note, range(5, 8)))
            wait_for(lambda: recorder.entries == 8)
    assert list(read_log(tmp_path / "a.mcap")) == [note(number) for number in range(8)]


def test_a_killed_station_leaves_its_log_and_a_restarted_one_carries_on(tmp_path):
    log = tmp_path / "a.mcap"
    with Feed(ANY_PORT, None, ring_bytes=10_000) as feed:
        with station(feed, log):
            for batch in ([HEADER], map(note, range(20)), map(note, range(20, 50))):
                *_, last = batch = list(batch)
                publish(feed, batch)
                wait_for(lambda last=last: holds(log, last))
        assert list(read_log(log)) == [HEADER, *map(note, range(50))]
        publish(feed, map(note, range(50, 60)))
        with station(feed, log, "--force") as second:  # the agent has forgotten the first notes
            wait_for(lambda: holds(log, note(59)))
            feed.publish(ending(6))
            assert second.wait(60) == 0
    assert list(read_log(log)) == [HEADER, *map(note, range(60)), ending(6)]
    assert list(tmp_path.iterdir()) == [log]


def test_a_station_restarted_out_of_reach_waits_and_carries_on_even_with_force(tmp_path):
    logs = {tmp_path / "a.mcap": [], tmp_path / "b.mcap": ["--force"]}
    with Feed(ANY_PORT, None) as feed, closing(Radio(feed.endpoint)) as radio, ExitStack() as stack:
        publish(feed, [HEADER, note(0)])
        for log in logs:
            with recording(log, feed.endpoint) as recorder:
                wait_for(lambda: recorder.entries == 2)
        radio.cut, before = True, list(map(Path.read_bytes, logs))
        again = [stack.enter_context(station(radio, log, *more)) for log, more in logs.items()]
        assert all("waiting for its agent" in process.stderr.readline() for process in again)
        assert list(map(Path.read_bytes, logs)) == before
        publish(feed, [note(1), ending(2)])
        radio.cut = False
        assert all("Carrying on" in process.stderr.readline() for process in again)
        assert [process.wait(60) for process in again] == [0, 0]
    assert all(list(read_log(log)) == [HEADER, note(0), note(1), ending(2)] for log in logs)


def test_a_station_that_cannot_carry_on_leaves_the_log_as_it_was(tmp_path):
    log = tmp_path / "a.mcap"
    with Feed(ANY_PORT, None) as feed, closing(Radio(feed.endpoint)) as radio:
        feed.publish(HEADER)
        with recording(log, feed.endpoint) as recorder:
            wait_for(lambda: recorder.entries)
        radio.cut, before = True, log.read_bytes()
        with station(radio, log, "--force") as stopped, station(radio, log) as full:
            assert all("waiting for" in process.stderr.readline() for process in (stopped, full))
            stopped.send_signal(signal.SIGINT)
            assert stopped.wait(60) == 0
            resource.prlimit(full.pid, resource.RLIMIT_FSIZE, (100, 100))
            radio.cut = False
            assert "the station's log has stopped" in full.stderr.readline()
            feed.publish(ending(1))
            assert full.wait(60) == 1
    assert (list(tmp_path.iterdir()), log.read_bytes()) == ([log], before)


def test_another_flights_log_is_left_alone(tmp_path):
    log = tmp_path / "a.mcap"
    write_log(log, [HEADER])
    before = log.read_bytes()
    with Feed(ANY_PORT, None) as feed:
        assert "--force" in refusal("station", "--no-page", "--agent", feed.endpoint, "--log", log)
    assert log.read_bytes() == before


def test_with_its_disk_full_the_station_says_so_and_goes_on(tmp_path):
    log = tmp_path / "a.mcap"
    with Feed(ANY_PORT, None) as feed, station(feed, log) as process:
        feed.publish(HEADER)
        wait_for(lambda: holds(log, HEADER))
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (log.stat().st_size + 10,) * 2)
        feed.publish(note(1))
        assert any("the station's log has stopped" in line for line in process.stderr)
        assert process.poll() is None
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 1
        assert "Traceback" not in process.stderr.read()
    assert list(read_log(log)) == [HEADER]


def test_order_command_reports_the_agents_answer():
    with Feed(ANY_PORT, None, on_order={"resume": "it is not holding"}.get) as feed:
        assert "took the order" in uavmec("order", "hold", "--agent", feed.endpoint).stdout
        refused = uavmec("order", "resume", "--agent", feed.endpoint, status=1)
    assert "it is not holding" in refused.stderr


def test_malformed_replies_do_no_harm():
    good = wire.encode(wire.EntryBatch([to_entry("a", 0, note(0))], more=False))

    @given(st.binary(max_size=12), st.integers(0, len(good)))
    def fuzz(junk, place):
        listener.send(peer, good[:place] + junk + good[place + len(junk) :])
        assert follower.socket.poll(30_000)
        assert all(0 <= entry.time_s <= 1e9 for entry in follower.take())

    with Listener(ANY_PORT, None, {"operator"}, 100) as listener:
        follower = Follower(listener.endpoint, None, {})
        with follower.socket:
            follower.socket.poll(30_000, zmq.POLLOUT)
            follower.ask()
            peer = wait_for(listener.receive).peer
            fuzz()


def test_a_header_as_large_as_a_citys_map_reaches_the_station():
    large, seen = header(policy="x" * 24_000_000), []
    with Feed(ANY_PORT, None) as feed:
        feed.publish(large)
        follower = Follower(feed.endpoint, None, {})
        with closing(follower.socket):
            wait_for(lambda: follower.ask() or seen.extend(follower.take()) or seen)
    assert len(seen[0].data) > 24_000_000
