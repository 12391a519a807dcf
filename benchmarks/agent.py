"""The agent's timing and memory, in real time, with each device on a connection of its own.

The devices here answer each grant at once with a plausible snapshot, so the tick starts from the
vehicle's state, as it does with real devices that report ahead of their slot. The time runs from
when MAVSDK hands the position to the agent until MAVSDK has taken the setpoint. Each row is one
flight of the shipped model; the last pools the ticks of the flights with the fewest devices.
"""

import argparse
import random
import socket
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
import zmq
from measuring import heading, row

from ground_station.flight import read_flight
from uav_agent.net import sockets, wire
from uavmec.processes.supervisor import Supervisor, free_ports, options


class Device:
    def __init__(self, name, endpoint):
        self.socket = sockets.connect(endpoint, None)
        self.fields = {"name": name, "session": "1", "simulated": True}
        self.fields |= {"x_m": random.uniform(0, 400), "y_m": random.uniform(0, 400)}
        self.sequence, self.slot, self.offered_mbit, self.backlog_mbit = 0, 0, 0.0, 0.0

    def report(self):
        offered_mbit = random.expovariate(20)
        self.offered_mbit += offered_mbit
        self.backlog_mbit = min(20, self.backlog_mbit + offered_mbit)
        while payload := sockets.receive(self.socket):
            grant = wire.decode_grant(payload)
            self.slot = grant.slot + 1
            if grant.user == self.fields["name"]:
                self.backlog_mbit = max(0.0, self.backlog_mbit - grant.rate_mbit_s * grant.slot_s)
        self.sequence += 1
        counters = ("sequence", "slot", "offered_mbit", "backlog_mbit")
        snapshot = wire.Snapshot(**self.fields, **{key: getattr(self, key) for key in counters})
        sockets.send(self.socket, wire.encode(snapshot))


def median_and_p99(values):
    return ", ".join(f"{value:.2f}" for value in np.percentile(values, [50, 99]))


def measure(users, seconds, px4, log):
    random.seed(0)
    endpoint = f"tcp://127.0.0.1:{free_ports(socket.SOCK_STREAM, 1)[0]}"
    devices = [Device(f"device-{number:03}", endpoint) for number in range(users)]
    words = options(devices=endpoint, no_fleet=True, no_page=True, seconds=seconds, log=log)
    words += options(autopilot=px4 and "px4", px4=px4, set="site.altitude_m=10")
    words += options(set="quadrotor.battery_wh=500")
    memory_mb, cpu_s, agent = [], [], None
    with Supervisor() as supervisor:
        fly = supervisor.start(["fly", "field", *words])
        while fly.poll() is None:
            devices[0].socket.poll(200, zmq.POLLIN)
            time.sleep(0.03)  # the other devices are on other machines, not on the tick's core
            for device in devices:
                device.report()
            if agent is None and log.with_suffix(".onboard.mcap").exists():
                children = psutil.Process(fly.pid).children()
                agent = next(child for child in children if "agent" in child.cmdline())
            if 0 < devices[0].slot < seconds * 10:
                memory_mb.append(agent.memory_info().rss / 1e6)
                cpu_s.append(sum(agent.cpu_times()[:2]))
    for device in devices:
        device.socket.close()
    flight = read_flight(log)
    summary, (start_s, end_s) = flight.summary(), flight.history.service_s
    setpoints = [s for s in flight.history.setpoints if start_s <= s.time_s <= end_s]
    latencies_ms = [s.latency_ms for s in setpoints]
    fifths = ", ".join(f"{part.max():.0f}" for part in np.array_split(memory_mb, 5))
    row(
        f"{users} for {seconds} s, {summary['outcome']}",
        median_and_p99(latencies_ms),
        f"{summary['tick_p99_ms']:.2f}",
        str(summary["missed_ticks"]),
        f"{np.diff([s.time_s for s in setpoints]).max():.2f}",
        f"{(cpu_s[-1] - cpu_s[0]) / seconds:.0%}",
        fifths,
    )
    return latencies_ms


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--users", type=int, nargs="+", default=[8] * 5 + [200])
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--px4", help="PX4's build folder; without it, the embedded autopilot")
    arguments = parser.parse_args()
    heading(
        "Devices",
        "State to setpoint: median, p99 (ms)",
        "Whole tick, p99 (ms)",
        "Missed ticks",
        "Longest gap between setpoints (s)",
        "Of a core",
        "Memory in each fifth (MB)",
    )
    fewest, pooled_ms = min(arguments.users), []
    with tempfile.TemporaryDirectory() as folder:
        for number, users in enumerate(arguments.users):
            log = Path(folder, f"{number}.mcap")
            latencies_ms = measure(users, arguments.seconds, arguments.px4, log)
            pooled_ms += latencies_ms * (users == fewest)
    row(f"{fewest}, all {len(pooled_ms):,} ticks", median_and_p99(pooled_ms), *[""] * 5)


if __name__ == "__main__":
    main()
