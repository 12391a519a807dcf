"""Real tasks in whole flights, on the embedded autopilot."""

import hashlib
import json
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path
from subprocess import PIPE

import pytest

from ground_station.flight import read_flight
from tests.ground_station.agreement import agreed_figures
from tests.support import UAVMEC, wait_for
from tests.uav_agent.offload.network import Network
from tests.uav_agent.offload.rig import WORKERS
from uav_agent.log import read_log
from uav_agent.net.keys import DRONE, OPERATOR, Identity, read_own_key, update_keys
from uav_agent.offload import Device, SitePosition
from uav_agent.records import Event, Plan, Totals
from uavmec.processes.supervisor import free_ports, options

APPLICATION = [sys.executable, Path(__file__).with_name("applications.py")]
EXAMPLE = Path(__file__).parents[3] / "examples" / "plain_device.py"
WORKER = f"{WORKERS}:digest"
SMALL_SITE = ["site.size_m=60", "site.altitude_m=10"]


def last(log, kind):
    return [record for record in read_log(log) if isinstance(record, kind)][-1]


@pytest.fixture
def network():
    hosts = ["drone", "station", "stranger", *(f"device{n}" for n in range(8))]
    with Network() as made:
        try:
            made.build(hosts, loss_percent=10)
        except (OSError, subprocess.CalledProcessError) as error:
            pytest.skip(f"needs root, ip and nft to make network namespaces: {error}")
        yield made


def test_ten_thousand_tasks_end_once_through_loss_and_a_partition(network, tmp_path):
    devices = [Identity("device", f"device{n}") for n in range(8)]
    keys, log = update_keys(tmp_path / "keys", devices), tmp_path / "station.mcap"
    agent, feed, tasks = (f"tcp://{network.addresses['drone']}:{p}" for p in (5601, 5602, 5604))

    def run(host, *words, **named):
        return network.start(host, *UAVMEC, *words, *options(json=True, **named), stdout=PIPE)

    run("drone", "autopilot", "field", set=SMALL_SITE, link="udpout://127.0.0.1:14540")
    server = run("drone", "server", onboard=True, worker=WORKER, agent=agent, keys=keys[DRONE])
    station = run("station", "station", agent=feed, log=log, no_page=True, keys=keys[OPERATOR])
    flight = run(
        *("drone", "agent", "field"),
        **{"set": SMALL_SITE, "policy": "centroid", "seconds": 45, "simulated": True},
        **{"devices": agent, "feed": feed, "keys": keys[DRONE], "log": tmp_path / "onboard.mcap"},
    )
    knock = ["stranger", read_own_key(keys[DRONE]).public_key, agent, feed, tasks]
    stranger = network.start("stranger", *APPLICATION, *knock, stdin=PIPE, stdout=PIPE)
    applications = [
        network.start(d.name, *APPLICATION, "device", agent, keys[d], 1250, 20, stdout=PIPE)
        for d in devices
    ]
    assert all(process.stdout.readline() == "in service\n" for process in applications)
    time.sleep(4)  # with tasks on their way
    network.partition()
    time.sleep(10)
    network.heal()

    assert json.loads(flight.communicate()[0])["outcome"] == "completed"
    for process in applications:
        findings = json.loads(process.communicate(timeout=60)[0])
        assert findings == {"right": 1250, "endings": {"1": 1250}, "causes": {}}
    assert network.lost_share("drone") == pytest.approx(0.1, abs=0.02)
    server.send_signal(signal.SIGINT)
    assert json.loads(server.communicate()[0]) == {
        "done": 10_000,
        "failed": 0,
        "rejected_messages": 0,
    }
    findings = json.loads(stranger.communicate("")[0])
    assert findings["knocks"] > 0 and findings["answers"] == 0

    station.send_signal(signal.SIGINT)
    station.communicate()
    assert any("fell silent" in r.text for r in read_log(log) if isinstance(r, Event))
    assert sorted(last(log, Totals).names) == [device.name for device in devices]
    summary = read_flight(log).summary()
    assert (summary["gaps"], summary["rejected_messages"]) == (0, 0)
    assert summary["task_delay_s"]["count"] == 10_000 and summary["task_delay_s"]["max"] > 10


class Flight:
    """`uavmec fly`, and the links for real peers to join it by."""

    def __init__(self, rig, folder, scenario, **named):
        agent, tasks = (f"tcp://127.0.0.1:{port}" for port in free_ports(socket.SOCK_STREAM, 2))
        self.links, self.log, self._rig = {"agent": agent, "tasks": tasks}, folder / "f.mcap", rig
        wiring = {"devices": agent, "tasks": tasks, "log": self.log, "no_page": True, "speed": 4}
        self.process = self.start("fly", scenario, **wiring, **named)

    def start(self, *words, **named):
        command = [*UAVMEC, *words, *options(json=True, **named)]
        process = self._rig.enter_context(subprocess.Popen(command, stdout=PIPE))
        self._rig.callback(process.terminate)
        return process

    def result(self, process=None):
        return json.loads((process or self.process).communicate(timeout=200)[0])


def test_real_and_simulated_devices_share_a_flight(rig, tmp_path):
    overrides = [*SMALL_SITE, "users.count=3"]
    flight = Flight(
        rig, tmp_path, "field", set=overrides, policy="centroid", seconds=30, worker=WORKER
    )
    device = flight.start(
        "device", name="real", at="20,30", load_mbit_s=2, limit_rate=True, **flight.links
    )
    rig.keep(Device("lost", position=SitePosition(9000, 0), **flight.links))
    summary, own = flight.result(), flight.result(device)
    assert (summary["outcome"], summary["predicted"]) == ("completed", None)
    assert own["done"] > 0.7 * own["submitted"] > 0
    assert own["done"] >= summary["task_delay_s"]["count"] > 0.7 * own["done"]
    events = [record.text for record in read_log(flight.log) if isinstance(record, Event)]
    assert sum("lost is ignored: it is 9.0 km east" in text for text in events) == 1
    totals = last(flight.log, Totals)
    assert len(totals.names) == 4 and "real" in totals.names and not totals.simulated
    assert all(sent_mbit > 0 for sent_mbit in totals.sent_mbit)


def test_every_task_is_logged_and_a_second_device_of_one_name_is_told(rig, tmp_path):
    flight = Flight(
        rig, tmp_path, "field", set=SMALL_SITE, seconds=900, worker=WORKER, no_fleet=True
    )
    files = [tmp_path / name for name in ("a", "b")]
    for file in files:
        file.write_bytes(bytes(50_000))
    early = flight.start("device", *files, name="early", at="20,30", **flight.links)
    with Device("cam", position=SitePosition(30, 30), **flight.links) as device:
        wait_for(lambda: device.in_service)
        twin = flight.start("device", *files, name="cam", at="1,1", **flight.links)
        subprocess.run(
            [sys.executable, EXAMPLE, files[0], *flight.links.values()], check=True, stdout=PIPE
        )
        assert "another device is already named 'cam'" in flight.result(twin)["error"]
        assert (twin.returncode, flight.result(early)["done"]) == (2, 2)
        burst = [device.submit(bytes(10)) for _ in range(3300)]
        assert all(task.result(200) for task in burst)
    wait_for(lambda: "cam left" in str(list(read_log(flight.log))), "its last report")
    flight.process.send_signal(signal.SIGINT)
    figures = flight.result()
    assert (figures["task_delay_s"]["count"], figures["untimed_tasks"]) == (3303, 0)
    totals = last(flight.log, Totals)
    offered_mbit = dict(zip(totals.names, totals.offered_mbit, strict=True))
    assert offered_mbit == pytest.approx({"early": 0.8, "cam": 0.264, "plain": 0.4})
    assert figures["flown"]["delay_s"] > 0
    assert agreed_figures(flight.log, tmp_path) == figures


def test_a_relay_flight_carries_real_tasks_to_the_planned_servers(rig, tmp_path):
    overrides = ["site.size_m=100", "site.altitude_m=40"]
    flight = Flight(rig, tmp_path, "relay", set=overrides, seconds=40, no_fleet=True)
    for name, at in [("west", "0,50"), ("east", "100,50")]:
        flight.start("server", name=name, at=at, worker=WORKER, capacity_mbit_s=5, **flight.links)
    devices = [
        rig.keep(Device(name, position=SitePosition(x_m, 50), limit_rate=True, **flight.links))
        for name, x_m in [("a", 30), ("b", 70)]
    ]
    payloads = {device: device.name.encode() * 60_000 for device in devices}
    for _ in range(3):
        tasks = {device: device.submit(payload) for device, payload in payloads.items()}
        for device, task in tasks.items():
            assert task.result(200) == hashlib.sha256(payloads[device]).digest()
    wait_for(lambda: all(device.service_over for device in devices), timeout_s=200)
    assert flight.result()["outcome"] == "completed"
    plan = last(flight.log, Plan)
    assert [size_mbit for *_, size_mbit in plan.users] == [0.48, 0.48]
    assert [task.server for task in tasks.values()] == [plan.server_names[n] for n in plan.matching]
    assert len(set(plan.matching)) == 2
