"""The agent's timing and memory, in real time, with each device on a connection of its own.

The devices here answer each grant at once with a plausible snapshot, so the tick starts from the
vehicle's state, as it does with real devices that report ahead of their slot. In the pinned row
the agent is held to one core, as by `taskset -c`.
"""

import argparse
import os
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
from uav_agent import sockets, wire
from uavmec.supervisor import Supervisor, free_ports, options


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


def pinned(agent, core):
    for thread in agent.threads() if core is not None else ():
        os.sched_setaffinity(thread.id, {core})
    return agent


def measure(users, seconds, px4, log, core):
    random.seed(0)
    endpoint = f"tcp://127.0.0.1:{free_ports(socket.SOCK_STREAM, 1)[0]}"
    devices = [Device(f"device-{number:03}", endpoint) for number in range(users)]
    words = options(devices=endpoint, no_fleet=True, no_page=True, seconds=seconds, log=log)
    words += options(autopilot=px4 and "px4", px4=px4, set="site.altitude_m=10")
    memory_mb, agent = [], None
    with Supervisor() as supervisor:
        fly = supervisor.start(["fly", "field", *words])
        while fly.poll() is None:
            devices[0].socket.poll(200, zmq.POLLIN)
            time.sleep(0.03)  # the other devices are on other machines, not on the tick's core
            for device in devices:
                device.report()
            if agent is None and log.with_suffix(".onboard.mcap").exists():
                children = psutil.Process(fly.pid).children()
                agent = pinned(next(c for c in children if "agent" in c.cmdline()), core)
            if 0 < devices[0].slot < seconds * 10:
                memory_mb.append(agent.memory_info().rss / 1e6)
    for device in devices:
        device.socket.close()
    flight = read_flight(log)
    summary, (start_s, end_s) = flight.summary(), flight.history.service_s
    setpoints = [s for s in flight.history.setpoints if start_s <= s.time_s <= end_s]
    median_ms, p99_ms = np.percentile([s.latency_ms for s in setpoints], [50, 99])
    fifths = ", ".join(f"{part.max():.0f}" for part in np.array_split(memory_mb, 5))
    row(
        f"{users} for {seconds} s{'' if core is None else ', pinned'}, {summary['outcome']}",
        f"{median_ms:.2f}, {p99_ms:.2f}",
        f"{summary['tick_p99_ms']:.2f}",
        str(summary["missed_ticks"]),
        f"{np.diff([s.time_s for s in setpoints]).max():.2f}",
        fifths,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--users", type=int, nargs="+", default=[8, 200])
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--px4", help="PX4's build folder; without it, the embedded autopilot")
    arguments = parser.parse_args()
    heading(
        "Devices",
        "State to setpoint: median, p99 (ms)",
        "Whole tick, p99 (ms)",
        "Missed ticks",
        "Longest gap between setpoints (s)",
        "Memory in each fifth (MB)",
    )
    with tempfile.TemporaryDirectory() as folder:
        runs = [(users, None) for users in arguments.users]
        runs += [(8, max(os.sched_getaffinity(0)))] * (8 in arguments.users)
        for number, (users, core) in enumerate(runs):
            measure(users, arguments.seconds, arguments.px4, Path(folder, f"{number}.mcap"), core)


if __name__ == "__main__":
    main()
