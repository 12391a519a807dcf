"""What runs on the hosts of the lossy network. Each prints its findings as JSON."""

import hashlib
import json
import random
import sys
import time
from collections import Counter

import zmq

from uav_agent.net.wire import Snapshot, encode
from uav_agent.offload import Device, SitePosition


def device(agent, keys, count, seconds):
    """Submit `count` tasks evenly over the first `seconds` of service, and check each result."""
    chance, endings, checks = random.Random(keys), Counter(), []
    position = SitePosition(chance.uniform(0, 60), chance.uniform(0, 60))
    with Device(position=position, agent=agent, keys=keys) as client:
        while not client.in_service:
            time.sleep(0.05)
        print("in service", flush=True)
        started_s = time.monotonic()
        for number in range(int(count)):
            time.sleep(max(0, started_s + number * float(seconds) / int(count) - time.monotonic()))
            payload = chance.randbytes(chance.randrange(40_000 if number % 500 == 0 else 400))
            task = client.submit(payload)
            task.add_done_callback(lambda _, number=number: endings.update([number]))
            checks.append((task, hashlib.sha256(payload).digest()))
        while not client.service_over:
            time.sleep(0.1)
    right = sum(not task.exception() and task.result() == digest for task, digest in checks)
    causes = Counter(str(task.exception()) for task, _ in checks if task.exception())
    return {"right": right, "endings": Counter(endings.values()), "causes": causes}


def stranger(drone_public_key, *endpoints):
    """Knock with no key, and with a self-made one, until standard input closes."""
    poller, answers, knocks = zmq.Poller(), 0, 0
    for endpoint in endpoints:
        for has_key in (False, True):
            link = zmq.Context.instance().socket(zmq.DEALER)
            link.linger, link.reconnect_ivl = 0, 1000
            if has_key:
                link.curve_publickey, link.curve_secretkey = zmq.curve_keypair()
                link.curve_serverkey = drone_public_key.encode()
            link.connect(endpoint)
            poller.register(link, zmq.POLLIN)
    links = [link for link, _ in poller.sockets]
    poller.register(0, zmq.POLLIN)
    while 0 not in (ready := dict(poller.poll(500))):
        answers += sum(bool(link.recv()) for link in ready)
        for link in links:
            if link.poll(0, zmq.POLLOUT):
                knocks += 1
                link.send(encode(Snapshot(name="x", session="s", sequence=knocks, x_m=1, y_m=1)))
    return {"knocks": knocks, "answers": answers}


if __name__ == "__main__":
    print(json.dumps({"device": device, "stranger": stranger}[sys.argv[1]](*sys.argv[2:])))
