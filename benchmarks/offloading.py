"""Real devices, sockets and worker processes, in flights at real time on the embedded autopilot.
In `field`, eight devices walk the tracks and offer the tasks of one episode's first minute, with no
local computing. In `relay`, nine devices offer a layout's tasks together, ten times. Uploads are
held to the channel model's rate, and each worker takes as long as the scenario's server would. The
last table is the software's own cost: one device, no rate limit, and a worker that does nothing."""

import json
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import wait
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

import numpy as np

from sim_bridge.missions.relay import episodes as relay
from sim_bridge.missions.relay.layouts import layouts
from sim_bridge.missions.serve.episodes import play
from sim_bridge.missions.serve.metrics import metrics
from sim_bridge.missions.trace import trace
from sim_bridge.physics.draws import Draws
from sim_bridge.policies import load_policy
from sim_bridge.scenario import load_scenario
from uav_agent.offload import Device, SitePosition
from uavmec.processes.supervisor import free_ports, options

NO_LOCAL = ["computing.local_ghz=0"]  # a real task is computed whole, in one place
BUSY_S, DRAIN_S = 60, 30  # with no arrivals in the drain, every task ends on both sides
BYTES_PER_MBIT = 125_000
WORKER = """
import time
free_s = 0.0
def work(payload):
    global free_s
    now_s = time.monotonic()
    # The hand-over between two tasks counts as part of the work.
    free_s = (free_s if now_s - free_s < 0.005 else now_s) + len(payload) * 8e-6 / {mbit_s}
    time.sleep(max(0, free_s - now_s))
    return b""
"""


class Flight(ExitStack):
    def fly(self, scenario, server_mbit_s, **named):
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        agent, tasks = (f"tcp://127.0.0.1:{port}" for port in free_ports(socket.SOCK_STREAM, 2))
        self.links, log = {"agent": agent, "tasks": tasks}, self.folder / "flight.mcap"
        wiring = {"devices": agent, "tasks": tasks, "no_fleet": True, "no_page": True, "log": log}
        self._flying = self.start(["fly", "--json", scenario], server_mbit_s, **wiring, **named)

    def start(self, words, server_mbit_s, **named):
        worker = self.folder / f"{named.get('name', 'onboard')}.py"
        worker.write_text(WORKER.format(mbit_s=server_mbit_s))
        words = [*words, *options(worker=f"{worker}:work", **named)]
        process = subprocess.Popen([sys.executable, "-m", "uavmec", *words], stdout=subprocess.PIPE)
        self.callback(self.enter_context(process).terminate)
        return process

    def land(self):
        """Gives the share of late slots, which is high if the machine could not keep up."""
        self._flying.terminate()
        return json.loads(self._flying.communicate()[0])["late_slot_fraction"]

    def devices(self, positions_m, **named):
        return [
            self.enter_context(Device(f"u{n}", position=SitePosition(*at), **self.links, **named))
            for n, at in enumerate(positions_m)
        ]

    def await_service(self, device):
        while not device.in_service:
            if self._flying.poll() is not None:
                sys.exit("the flight ended before its service began")
            time.sleep(0.002)


def offer(scenario, devices, slots):
    """Each slot's tasks, at random moments within it."""
    chance, tasks, task_mbit = np.random.default_rng(0), [], scenario.demand.task_mbit
    payload = bytes(round(task_mbit * BYTES_PER_MBIT))
    started_s = time.monotonic()

    def sleep_until(slot):
        time.sleep(max(0, started_s + slot * scenario.slot_s - time.monotonic()))

    for number, slot in enumerate(slots[1:]):
        counts = np.rint(slot.offered_mbit[0] / task_mbit).astype(int)
        users = chance.permutation(np.repeat(np.arange(len(devices)), counts))
        for user, share in zip(users, np.sort(chance.random(len(users))), strict=True):
            sleep_until(number + share)
            tasks.append(devices[user].submit(payload))
        sleep_until(number + 1)
        for device, position_m in zip(devices, slot.users_m[0].tolist(), strict=True):
            device.position = SitePosition(*position_m)
        if number * scenario.slot_s > BUSY_S and all(task.done() for task in reversed(tasks)):
            break
    return tasks


def busy_then_quiet(scenario, seed):
    busy, quiet = (round(seconds / scenario.slot_s) for seconds in (BUSY_S, DRAIN_S))
    slots = list(islice(trace(scenario, Draws.for_episodes(seed, [0])), 1 + busy + quiet))
    slots[-quiet:] = [slot._replace(offered_mbit=0 * slot.offered_mbit) for slot in slots[-quiet:]]
    return slots


def serving(policy, seed):
    scenario = load_scenario("field", NO_LOCAL)
    slots = busy_then_quiet(scenario, seed)
    *_, last = play(scenario, load_policy(policy, scenario).policy, iter(slots))
    total = last.so_far
    with Flight() as flight:
        flight.fly("field", scenario.computing.server_mbit_s, set=NO_LOCAL, policy=policy)
        devices = flight.devices(slots[0].users_m[0].tolist(), limit_rate=True)
        flight.await_service(devices[0])
        tasks = offer(scenario, devices, slots)
        compare(f"`field`, seed {seed}", policy, flight, tasks, metrics(scenario, total)["delay_s"])


def relaying(seed):
    scenario = load_scenario("relay").within_flight_limits()
    users, servers = (batch[0].tolist() for batch in layouts(scenario, seed))
    expected_s = relay.simulate(scenario, load_policy(None, scenario).policy, seed, [0]).mean()
    with Flight() as flight:
        flight.fly("relay", 1e9)
        for n, (x_m, y_m, mbit_s) in enumerate(servers):
            place = {"name": f"s{n}", "at": f"{x_m:.2f},{y_m:.2f}", "capacity_mbit_s": mbit_s}
            flight.start(["server"], mbit_s, **place, **flight.links)
        devices = flight.devices([user[:2] for user in users], limit_rate=True)
        payloads, tasks = [bytes(round(mbit * BYTES_PER_MBIT)) for *_, mbit in users], []
        wait(map(Device.submit, devices, payloads, strict=True))  # these waited for the take-off
        time.sleep(10)  # for the drone to settle, in case a server joined after the first plan
        for _ in range(10):
            tasks += map(Device.submit, devices, payloads, strict=True)
            wait(tasks)
        compare(f"`relay`, seed {seed}", "search", flight, tasks, expected_s)


def compare(case, policy, flight, tasks, expected_s):
    delays_s = [task.delay_s for task in tasks if task.delay_s is not None]
    gap_s = np.mean(delays_s) - expected_s
    print(
        f"| {case} | `{policy}` | {len(delays_s):,} of {len(tasks):,} | {expected_s:.3f} "
        f"| {np.mean(delays_s):.3f} | {gap_s:+.3f} s ({gap_s / expected_s:+.0%}) "
        f"| {flight.land():.1%} |",
        flush=True,
    )


def overhead():
    print("\n| Task | Round trip, ms | Tasks a second | Mbit/s |\n| --- | --- | --- | --- |")
    with Flight() as flight:
        flight.fly("field", 1e9, policy="hover", set="site.altitude_m=10")
        [device] = flight.devices([(200, 200)], buffer_mbit=1e4)
        flight.await_service(device)
        for label, size, count in [("1 kB", 1000, 20_000), ("1 MB", 10**6, 200)]:
            payload, trips_s = bytes(size), []
            for _ in range(100):
                wait([task := device.submit(payload)])
                trips_s.append(task.delay_s)
            started_s = time.monotonic()
            for task in [device.submit(payload) for _ in range(count)]:
                task.result()
            rate = count / (time.monotonic() - started_s)
            print(
                f"| {label} | {1000 * np.median(trips_s):.1f} | {rate:,.0f} "
                f"| {rate * size / BYTES_PER_MBIT:,.0f} |"
            )


if __name__ == "__main__":
    parts = sys.argv[1:] or ["field", "relay", "overhead"]
    print("| Tasks | Policy | Done | Simulated delay, s | Measured, s | Difference | Late slots |")
    print("| --- " * 7 + "|")
    if "field" in parts:
        for policy, seed in [("field", 0), ("field", 1), ("centroid", 0)]:
            serving(policy, seed)
    if "relay" in parts:
        relaying(0)
    if "overhead" in parts:
        overhead()
