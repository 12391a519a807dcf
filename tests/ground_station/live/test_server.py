import json
import subprocess
import sys
import time
from http.client import HTTPConnection
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest

from ground_station.live.server import PageServer
from ground_station.live.station import Station
from uav_agent.errors import InputError
from uav_agent.log.feed import Feed

# It leaves the server as soon as the answer is being made, and that answer outgrows any buffer.
LEAVES_AT_ONCE = """
import threading
from ground_station.live.server import PageServer

asked = threading.Event()
with PageServer("127.0.0.1", 0, str, {"last": lambda _: asked.set() or "x" * 2**26}) as server:
    print(server.url, server.token, flush=True)
    asked.wait()
"""


def request(server, path, body=None, **headers):
    host = f"127.0.0.1:{urlsplit(server.url).port}"
    headers = {"Host": host, "Origin": f"http://{host}", "X-Token": server.token} | headers
    connection = HTTPConnection(host, timeout=30)
    sent = {name: value for name, value in headers.items() if value}
    connection.request("GET" if body is None else "POST", path, body, sent)
    response = connection.getresponse()
    return response.status, response.read(), response.headers


def press(age_s=0.0):
    return json.dumps({"action": "land", "clock_s": time.monotonic() - age_s})


@pytest.fixture(scope="module")
def served():
    taken = []
    with Feed("tcp://127.0.0.1:*", None, on_order=taken.append) as feed:
        station = Station(feed.endpoint, None, None, print)
        with station.recorder.agent.socket, station.page_server("127.0.0.1", 0) as server:
            yield server, taken


@pytest.fixture
def server(served):
    return served[0]


@pytest.fixture
def taken(served):
    served[1].clear()
    return served[1]


def test_the_page_itself_can_order(server, taken):
    assert json.loads(request(server, "/order", press())[1]) == {"refusal": None}
    assert taken == ["land"]


@pytest.mark.parametrize(
    "headers",
    [
        {"X-Token": None},
        {"X-Token": "gu\xe9ssed"},
        {"Origin": "http://elsewhere.invalid"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Host": "rebound.invalid", "Origin": "http://rebound.invalid"},
    ],
)
def test_no_other_page_can_order(server, taken, headers):
    assert request(server, "/order", press(), **headers)[0] in (403, 404)
    assert taken == []


def test_no_other_page_can_read_or_frame_it(server):
    assert request(server, "/", Host="127.0.0.1.rebound.invalid")[0] == 404
    status, _, headers = request(server, "/", Host="localhost:9000")  # as through an SSH tunnel
    assert status == 200
    assert headers["Content-Security-Policy"] == "frame-ancestors 'none'"
    assert "Access-Control-Allow-Origin" not in headers


def test_a_press_that_was_held_up_is_refused(server, taken):
    assert b"too late" in request(server, "/order", press(age_s=10))[1]
    assert taken == []


@pytest.mark.parametrize("body", [b"", b"\xff", b"[" * 4000, b'{"action": "arm", "clock_s": 0}'])
def test_malformed_posts_are_refused(server, taken, body):
    assert request(server, "/order", body)[0] == request(server, "/state", body)[0] == 400
    assert taken == []


def test_off_loopback_the_address_is_a_secret():
    with PageServer("0.0.0.0", 0, lambda _: "page", {"echo": len}) as server:
        secret = urlsplit(server.url).path
        assert len(secret) > 20
        assert request(server, "/")[0] == request(server, "/echo", b"")[0] == 404
        assert request(server, secret)[1] == b"page"
        assert request(server, secret + "echo", b"abc")[1] == b"3"


def test_an_answer_under_way_outlives_the_server():
    with subprocess.Popen([sys.executable, "-c", LEAVES_AT_ONCE], stdout=-1, text=True) as process:
        url, token = process.stdout.readline().split()
        answer = request(SimpleNamespace(url=url, token=token), "/last", b"")[1]
    assert len(json.loads(answer)) == 2**26


def test_a_taken_port_is_named(server):
    with pytest.raises(InputError, match="choose another port"):
        PageServer("127.0.0.1", urlsplit(server.url).port, str, {})
