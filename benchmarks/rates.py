"""Correcting the model's link rates, with real devices in flights at real time on the embedded
autopilot. Eight devices walk the tracks and offer the tasks of the first minute of an episode of
`field`. The two that offer most upload as if their signal were 15 dB weaker than the agent's model
has it. Each pair of flights differs only in `reports.correct_rates`.
"""

import argparse
import math
import threading
from contextlib import contextmanager

import numpy as np
import zmq
from measuring import heading, row
from msgspec.structs import replace
from offloading import NO_LOCAL, Flight, busy_then_quiet, offer

from sim_bridge.scenario import load_scenario
from uav_agent.net import wire
from uav_agent.offload import Device, SitePosition

LOSS_DB = 15


@contextmanager
def weaker(agent, bandwidth_mhz):
    """An endpoint that passes one device's messages on, with a lower rate in each grant."""
    stop, context = threading.Event(), zmq.Context()
    to_device, to_agent = context.socket(zmq.DEALER), context.socket(zmq.DEALER)
    port = to_device.bind_to_random_port("tcp://127.0.0.1")
    to_agent.connect(agent)

    def forward():
        while not stop.is_set():
            ready, _, _ = zmq.select([to_device, to_agent], [], [], 0.1)
            if to_device in ready:
                to_agent.send(to_device.recv())
            if to_agent in ready and (grant := wire.decode_grant(to_agent.recv())):
                snr = (2 ** (grant.rate_mbit_s / bandwidth_mhz) - 1) / 10 ** (LOSS_DB / 10)
                lower = replace(grant, rate_mbit_s=bandwidth_mhz * math.log2(1 + snr))
                if to_device.poll(0, zmq.POLLOUT):
                    to_device.send(wire.encode(lower))

    (thread := threading.Thread(target=forward)).start()
    try:
        yield f"tcp://127.0.0.1:{port}"
    finally:
        stop.set()
        thread.join()
        context.destroy(0)


def flown(policy, seed, corrects):
    """The mean delay of the tasks that were done, their share, and the share of late slots."""
    changes = [*NO_LOCAL, f"reports.correct_rates={str(corrects).lower()}"]
    scenario = load_scenario("field", changes)
    slots = busy_then_quiet(scenario, seed)
    weak = sum(slot.offered_mbit[0] for slot in slots).argsort()[-2:]
    with Flight() as flight:
        flight.fly("field", scenario.computing.server_mbit_s, set=changes, policy=policy)
        devices = []
        for number, place_m in enumerate(slots[0].users_m[0].tolist()):
            links = dict(flight.links)
            if number in weak:
                relay = weaker(links["agent"], scenario.channel.bandwidth_mhz)
                links["agent"] = flight.enter_context(relay)
            device = Device(f"u{number}", position=SitePosition(*place_m), limit_rate=True, **links)
            devices.append(flight.enter_context(device))
        flight.await_service(devices[0])
        tasks = offer(scenario, devices, slots)
        delays_s = [task.delay_s for task in tasks if task.delay_s is not None]
        return (
            f"{np.mean(delays_s):.2f} s",
            f"{len(delays_s) / len(tasks):.1%}",
            f"{flight.land():.1%}",
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--policy", default="general")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    options = parser.parse_args()
    heading("Seed", "Rates", "Mean delay", "Tasks done", "Late slots")
    for seed in options.seeds:
        for corrects in False, True:
            rates = "corrected" if corrects else "the model's"
            row(str(seed), rates, *flown(options.policy, seed, corrects))


if __name__ == "__main__":
    main()
