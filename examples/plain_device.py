"""A whole device in plain ZeroMQ and MessagePack: offload one file, and print its result.

    python examples/plain_device.py FILE [AGENT_ENDPOINT TASKS_ENDPOINT [KEY_FOLDER]]

It uses nothing of uav-mec, so it can be carried into any language. See docs/protocol.md.
"""

import itertools
import json
import secrets
import sys
import time
from pathlib import Path

import zmq
from msgspec import msgpack

payload = Path(sys.argv[1]).read_bytes()
endpoints = sys.argv[2:4] or ["tcp://127.0.0.1:5601", "tcp://127.0.0.1:5604"]
key = json.loads(Path(sys.argv[4], "key.json").read_text()) if sys.argv[4:] else {}
me = {"name": key.get("name", "plain"), "session": secrets.token_hex(8)}
sequence = itertools.count(1)


def connect(endpoint):
    socket = zmq.Context.instance().socket(zmq.DEALER)
    socket.linger = 1000  # for the last report
    if key:
        socket.curve_serverkey = key["drone_public_key"].encode()
        socket.curve_publickey = key["public_key"].encode()
        socket.curve_secretkey = key["secret_key"].encode()
    socket.connect(endpoint)
    return socket


def send(socket, kind, **fields):
    if socket.poll(0, zmq.POLLOUT):
        socket.send(msgpack.encode({"type": kind, **me, "sequence": next(sequence), **fields}))


def received(socket):
    while socket.poll(0):
        yield msgpack.decode(socket.recv())


agent, tasks = map(connect, endpoints)
state = {"x_m": 200, "y_m": 150, "offered_mbit": len(payload) * 8e-6, "takes_refusals": True}
state |= {"slot": 0, "sent_mbit": 0.0, "held_mbit_s": 0.0}
sent, outcome = 0, None
began_s = now_s = time.monotonic()
while outcome is None:
    last_s, now_s = now_s, time.monotonic()
    state["backlog_mbit"] = (len(payload) - sent) * 8e-6
    state["held_mbit_s"] += state["backlog_mbit"] * (now_s - last_s)
    send(agent, "snapshot/1", **state)
    agent.poll(100)
    chunks, resend = [], []
    for answer in received(tasks):
        if answer["type"] == "result/1":
            outcome = answer["outcome"]
        for _, offset in answer.get("missing", []):  # lost on the way, or by a restart
            sent = min(sent, offset)
        resend = answer.get("finished", [])
    for grant in received(agent):
        if grant["type"] == "refusal/1":
            sys.exit(grant["cause"])
        state["slot"] = grant["slot"] + 1
        if me["name"] in [grant.get("user"), *grant.get("matching", [])] and not chunks:
            data = payload[sent : sent + 65_536]
            chunks = [{"task": 0, "size": len(payload), "offset": sent, "data": data}]
            sent += len(data)
            state["sent_mbit"] += len(data) * 8e-6
    send(tasks, "upload/1", open=[[0, sent]], chunks=chunks, resend=resend)

done = {"tasks_done": 1, "delays_s": [time.monotonic() - began_s]}
send(
    agent,
    "snapshot/1",
    **state,
    **{"tasks_failed": 1} if "error" in outcome else done,
    leaving=True,
)
zmq.Context.instance().destroy()
print(outcome.get("value", b"").decode(errors="backslashreplace"))
sys.exit(outcome.get("error"))
