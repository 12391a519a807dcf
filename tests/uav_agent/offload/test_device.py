"""The device client against real task servers and workers."""

import hashlib
import math
import random
import subprocess
import sys

import pytest

from tests.support import wait_for
from tests.uav_agent.offload.rig import ANY_PORT, HERE, WORKERS, grant
from tests.uav_agent.offload.test_protocol import mutants
from uav_agent.errors import InputError
from uav_agent.net import sockets
from uav_agent.net.keys import DRONE, Identity, update_keys
from uav_agent.net.wire import MAX_MESSAGE_BYTES, Refusal, encode
from uav_agent.offload import BufferFull, Device, EarthPosition, TaskFailed
from uav_agent.offload.messages import MAX_RESULT_BYTES, MAX_TASK_BYTES, Hello, Upload
from uav_agent.offload.pool import Pool
from uav_agent.offload.reporter import Reporter
from uav_agent.offload.server import GroundServer


def digest(payload):
    return hashlib.sha256(payload).digest()


def test_tasks_of_every_size_wait_for_a_grant_and_come_back_right(rig):
    agent = rig.start_agent(user="b")
    rig.start_onboard()
    device = rig.device(buffer_mbit=200)
    payloads = [random.Random(n).randbytes(n) for n in (0, 1, 40_000, MAX_TASK_BYTES)]
    tasks = [device.submit(payload) for payload in payloads]
    total_mbit = sum(map(len, payloads)) * 8e-6
    wait_for(lambda: device.in_service)
    agent.wait_slots(3)
    report = wait_for(lambda: agent.latest["a"].offered_mbit and agent.latest["a"])
    assert (report.backlog_mbit, report.sent_mbit) == (pytest.approx(total_mbit), 0)
    assert not any(task.done() or task.cancel() for task in tasks)

    agent.fields = {"user": "a"}
    assert [task.result(60) for task in tasks] == [digest(payload) for payload in payloads]
    report = wait_for(lambda: agent.latest["a"].tasks_done == 4 and agent.latest["a"])
    assert (report.backlog_mbit, report.sent_mbit) == (0, pytest.approx(total_mbit))
    assert 0.2 < report.held_mbit_s / total_mbit < tasks[-1].delay_s
    assert any(r.delays_s[-1:] == (tasks[-1].delay_s,) for r in agent.reports if r.name == "a")
    assert {task.server for task in tasks} == {"onboard"}
    assert agent.latest["onboard"].onboard


def test_a_limited_upload_spans_slots_at_the_granted_rate(rig):
    agent = rig.start_agent(user="a", rate_mbit_s=2.0)
    rig.start_onboard()
    device = rig.device(limit_rate=True)
    wait_for(lambda: device.in_service)
    first = agent.slot - 2  # the grant in force may be older than the one on its way
    device.submit(bytes(250_000)).result(60)
    reports = [report for report in agent.reports if report.name == "a" and report.slot > first]
    assert all(report.sent_mbit <= 0.2 * (report.slot - first) + 1e-9 for report in reports)
    assert any(0 < report.backlog_mbit < 1.9 for report in reports) and agent.slot - first >= 10


def test_refusals_timeouts_and_closing_each_end_a_task_with_the_cause(rig):
    agent = rig.start_agent()
    rig.start_onboard(None)
    device = rig.device(buffer_mbit=1)
    kept, refused, huge = (device.submit(bytes(n)) for n in (100_000, 100_000, 200_000))
    assert isinstance(refused.exception(0), BufferFull)
    assert "more than the whole buffer" in str(huge.exception(0))
    wait_for(lambda: "a" in agent.latest and agent.latest["a"].dropped_mbit == pytest.approx(2.4))
    device.close()
    for task in (kept, device.submit(b"late")):
        assert "closed" in str(task.exception(0))
    assert "within 0.3 s" in str(rig.device("b", timeout_s=0.3).submit(b"x").exception(60))
    agent.fields = {"user": "c"}
    assert "no worker" in str(rig.device("c").submit(b"x").exception(60))
    with pytest.raises(TypeError):
        device.submit(5)


def test_a_worker_that_fails_costs_only_its_own_task(rig):
    rig.start_agent(user="a")
    rig.start_onboard("obey", timeout_s=3)
    device = rig.device()
    causes = {
        b"raise": "onboard: ValueError: bad input",
        b"exit": r"crashed \(exit status 7\)",
        b"kill": r"crashed \(Killed",
        b"hang": "took over 3 s",
        b"object": "not object",
        b"zeros %d" % (MAX_RESULT_BYTES + 1): "over the 4,194,304 allowed",
    }
    pairs = [(device.submit(order), device.submit(b"fine")) for order in causes]
    for (bad, good), cause in zip(pairs, causes.values(), strict=True):
        with pytest.raises(TaskFailed, match=cause):
            bad.result(60)
        assert good.result(60) == b"fine"
    assert device.submit(b"json").result(60).decode() == '{"é":[1,null]}'
    assert len(device.submit(b"zeros %d" % MAX_RESULT_BYTES).result(60)) == MAX_RESULT_BYTES


@pytest.mark.parametrize(
    ("name", "cause"), [("digets", "did you mean 'digest'"), ("not_a_function", "not a function")]
)
def test_a_worker_that_cannot_start_is_refused(name, cause):
    with pytest.raises(InputError, match=cause):
        Pool("s", f"{WORKERS}:{name}")


def test_tasks_outlive_a_restarted_server_and_a_restarted_agent(rig, tmp_path):
    agent = rig.start_agent(user="a")
    first = rig.start_onboard("obey")
    device, flag, endings = rig.device(), tmp_path / "begun", []
    payloads = [b"await %b" % bytes(flag), *(b"%d" % n for n in range(300))]
    tasks = [device.submit(payload) for payload in payloads]
    for task in tasks:
        task.add_done_callback(endings.append)
    wait_for(flag.exists)
    first.close()
    agent.close()
    rig.start_agent(agent.endpoint, user="a")
    rig.start_onboard("digest", rig.onboard.endpoint)
    assert [task.result(60) for task in tasks] == [digest(payload) for payload in payloads]
    device.close()
    assert len(endings) == len(set(endings)) == len(tasks)


def test_a_device_computes_between_grants_and_a_callback_may_submit(rig):
    rig.start_agent(user="b")
    rig.start_onboard(None)
    device, chained = rig.device(local_worker=f"{WORKERS}:digest"), []
    device.submit(b"x").add_done_callback(lambda t: chained.append(device.submit(t.result())))
    [task] = wait_for(lambda: chained)
    assert (task.result(60), task.server) == (digest(digest(b"x")), "local")


def test_it_reports_once_it_has_a_position_and_follows_the_application(rig):
    agent = rig.start_agent()
    rig.start_onboard(None)
    device = rig.device(position=lambda: None)
    wait_for(lambda: device.state == "waiting for a position")
    assert "a" not in agent.latest
    device.position = EarthPosition(47, 8.5)
    assert wait_for(lambda: agent.latest.get("a")).longitude_deg == 8.5
    agent.fields = {"slots_left": 0}
    wait_for(lambda: device.service_over)


def test_a_relay_forwards_to_the_matched_server_and_outlives_it(rig, tmp_path):
    parties = [Identity("device", "a"), Identity("server", "g"), Identity("server", "h")]
    keys = update_keys(tmp_path, parties)
    agent = rig.start_agent(keys=keys[DRONE], matching={"a": "g"})
    rig.start_onboard(None, keys=keys[DRONE])
    doomed = rig.start_ground("g", "obey", keys[parties[1]])
    rig.start_ground("h", "digest", keys[parties[2]])
    assert agent.latest["h"].capacity_mbit_s == 5
    device, payload = rig.device(keys=keys[parties[0]]), bytes(500_000)
    task = device.submit(payload)
    assert (task.result(60), task.server) == (payload, "g")
    wait_for(lambda: agent.latest["a"].tasks_done == 1)
    assert agent.latest["a"].backlog_mbit == pytest.approx(4)  # its task's size, though sent

    stuck = b"await %b" % bytes(tmp_path / "begun")
    task = device.submit(stuck)
    wait_for((tmp_path / "begun").exists)
    doomed.close()
    agent.fields = {"matching": {"a": "h"}}
    assert (task.result(60), task.server) == (digest(stuck), "h")


def test_a_limited_relay_takes_both_hops_and_falls_back_on_its_own_worker(rig):
    agent = rig.start_agent(matching={"a": "g"}, hops_mbit_s={"a": (2, 1)})
    rig.start_onboard()
    rig.start_ground("g")
    device = rig.device(limit_rate=True)
    wait_for(lambda: (task := device.submit(b"x")).result(60) and task.server == "g")
    task = device.submit(bytes(125_000))
    assert task.result(60) and task.server == "g" and task.delay_s > 0.9 * (1 / 2 + 1 / 1)
    agent.fields = {"matching": {"a": "simulated"}}
    wait_for(lambda: (task := device.submit(b"x")).result(60) and task.server == "onboard")


def test_delays_are_reported_again_after_the_link_was_down(rig):
    agent = rig.start_agent(user="a")
    rig.start_onboard()
    task = rig.device().submit(b"x")
    task.result(60)
    wait_for(lambda: agent.latest["a"].tasks_done and not agent.latest["a"].delays_s)
    agent.fields = None
    wait_for(lambda: agent.latest["a"].delays_s == (task.delay_s,))


def test_a_key_speaks_only_for_its_holder(rig, tmp_path):
    a = Identity("device", "a")
    keys = update_keys(tmp_path, [a])
    rig.start_agent(keys=keys[DRONE])
    rig.start_onboard(None, keys=keys[DRONE])
    with pytest.raises(InputError, match="key of the device 'a', not of a device 'b'"):
        rig.device("b", keys=keys[a])
    with sockets.connect(rig.onboard.endpoint, keys[a]) as link:
        link.send(encode(Hello("a")))
        for name in "ba":
            link.send(encode(Upload(name=name, session=name * 9, sequence=1)))
        assert link.poll(60_000) and b"a" * 9 in link.recv()
    assert rig.onboard.counts["rejected_messages"] == 2


def test_damaged_and_absurd_grants_do_not_break_a_reporter():
    absurd = [
        grant(slot_s=v, rate_mbit_s=w, time_s=w, user="a")
        for v in (0.0, -1.0, math.nan, math.inf, 5e-324, 1e308)
        for w in (1.0, math.nan, 1e308)
    ]
    samples = [grant(1, user="a", rate_mbit_s=2.0), grant(2, matching={"a": "g"}), grant(2**32 - 1)]
    with sockets.Listener("tcp://127.0.0.1:*", None, [], 100) as listener:
        reporter = Reporter("a", listener.endpoint, None)
        with reporter.socket:
            reporter.socket.send(b"hello")
            peer = wait_for(listener.receive).peer
            for step, data in enumerate([*map(encode, absurd), *mutants(samples, 3000)]):
                listener.send(peer, data)
                assert reporter.socket.poll(60_000)
                reporter.read(step)
                assert reporter.grants.allowance_bytes("a", step + 0.01, True) >= 0
                assert not reporter.grants.grant or reporter.grants.next_step_s(step) < step + 60
                assert reporter.due_s < step + 60
    assert reporter.grants.count > 100


def test_the_client_needs_neither_numpy_nor_onnxruntime():
    check = "import sys, uav_agent.offload; assert not {'numpy', 'onnxruntime'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)


def test_an_application_that_just_ends_still_reports_its_last_task(rig):
    agent = rig.start_agent(user="a")
    rig.start_onboard()
    links = f"agent={agent.endpoint!r}, tasks={rig.onboard.endpoint!r}"
    device = f"Device('a', position=SitePosition(1, 2), {links})"
    script = f"from uav_agent.offload import *; {device}.submit(b'task').result(60)"
    subprocess.run([sys.executable, "-c", script], check=True)
    last = wait_for(lambda: agent.latest["a"].leaving and agent.latest["a"])
    assert (last.tasks_done, len(last.delays_s)) == (1, 1)


def test_a_refused_device_fails_its_tasks_and_a_refused_server_ends(rig):
    agent, tasks = (rig.keep(sockets.Listener(ANY_PORT, None, [], MAX_MESSAGE_BYTES)) for _ in "at")

    def refuse():
        while received := agent.receive():
            agent.send(received.peer, encode(Refusal("the name is taken")))

    device = rig.keep(Device("a", position=HERE, agent=agent.endpoint, tasks=tasks.endpoint))
    task = device.submit(b"task")
    wait_for(lambda: refuse() or task.done())
    assert str(task.exception()) == device.state == "the name is taken"
    wait_for(lambda: device.refusal is None)
    server = GroundServer("b", agent.endpoint, tasks.endpoint, None, None, HERE, 1.0)
    with pytest.raises(InputError, match="the name is taken"):
        server.serve(refuse)
