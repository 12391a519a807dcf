import shutil
import socket
import stat
from contextlib import suppress

import pytest
import zmq
from zmq.utils.monitor import recv_monitor_message

from tests.support import wait_for
from uav_agent.errors import InputError
from uav_agent.net.keys import DRONE, OPERATOR, Identity, may_speak_as, read_own_key, update_keys
from uav_agent.net.sockets import Listener, connect, send

ANY_PORT = "tcp://127.0.0.1:*"
A, B = Identity("device", "a"), Identity("device", "Bé <1>")


def exchange(listener, keys):
    with connect(listener.endpoint, keys) as link:
        wait_for(lambda: send(link, b"hello"))
        received = wait_for(listener.receive)
        listener.send(received.peer, b"welcome")
        assert link.poll(60_000) and link.recv() == b"welcome"
    return received.identity


def assert_turned_away(listener, keys):
    with connect(listener.endpoint, keys) as link:
        link.disconnect(listener.endpoint)
        ended = zmq.EVENT_DISCONNECTED | zmq.EVENT_HANDSHAKE_SUCCEEDED
        with link.get_monitor_socket(ended) as monitor:
            link.connect(listener.endpoint)
            assert recv_monitor_message(monitor)["event"] == zmq.EVENT_DISCONNECTED
            link.disable_monitor()
        assert not send(link, b"hello")
    assert listener.receive() is None


def test_only_trusted_keys_of_the_right_role_get_in(tmp_path):
    keys = update_keys(tmp_path / "keys", [A])
    with Listener(ANY_PORT, keys[DRONE], ["device"], 100) as listener:
        assert exchange(listener, keys[A]) == A
        assert_turned_away(listener, None)
        assert_turned_away(listener, keys[OPERATOR])
        assert_turned_away(listener, update_keys(tmp_path / "other", [A])[A])

        copy = tmp_path / "copy"
        copy.mkdir()
        (copy / "key.json").write_bytes((keys[A] / "key.json").read_bytes())
        keys = update_keys(tmp_path / "keys", [B], revoke=["a"])
        assert exchange(listener, keys[B]) == B
        assert_turned_away(listener, copy)


def test_a_peer_that_was_turned_away_gets_in_once_its_key_reaches_the_drone(tmp_path):
    drone = shutil.copytree(update_keys(tmp_path / "keys")[DRONE], tmp_path / "drone")
    keys = update_keys(tmp_path / "keys", [A])
    with (
        Listener(ANY_PORT, drone, ["device"], 100) as listener,
        connect(listener.endpoint, keys[A]) as link,
    ):
        assert not link.poll(500, zmq.POLLOUT)
        shutil.copytree(keys[DRONE], drone, dirs_exist_ok=True)
        assert link.poll(60_000, zmq.POLLOUT)


def test_each_folder_is_private_and_holds_one_secret(tmp_path):
    root = tmp_path / "keys"
    first = {party: read_own_key(path) for party, path in update_keys(root, [A]).items()}
    folders = update_keys(root, [A, B, Identity("server", "../g")])
    assert all(read_own_key(folders[party]) == key for party, key in first.items())
    for party, folder in folders.items():
        assert folder.resolve().is_relative_to(root)
        text = "".join(file.read_text() for file in folder.iterdir())
        assert [p for p, f in folders.items() if read_own_key(f).secret_key in text] == [party]
        assert not any(stat.S_IMODE(p.stat().st_mode) & 0o77 for p in [folder, *folder.iterdir()])


@pytest.mark.parametrize("name", ["A", "onboard", "operator", "", "x" * 65, "a\n"])
def test_names_that_clash_or_cannot_be_sent_are_refused(tmp_path, name):
    before = update_keys(tmp_path, [A])
    with pytest.raises(InputError, match="name"):
        update_keys(tmp_path, [Identity("device", name)])
    assert update_keys(tmp_path) == before


def test_keys_are_not_made_anew_when_the_drone_folder_was_moved_away(tmp_path):
    update_keys(tmp_path / "keys", [A])[DRONE].rename(tmp_path / "drone")
    with pytest.raises(InputError, match="put that back"):
        update_keys(tmp_path / "keys", [B])


def test_who_may_speak_as_whom():
    assert may_speak_as(A, "device", "a") and may_speak_as(DRONE, "device", "a")
    assert not may_speak_as(A, "device", "b") and not may_speak_as(A, "server", "a")
    assert not may_speak_as(DRONE, *OPERATOR) and not may_speak_as(OPERATOR, *A)


def test_unusable_endpoints_and_folders_are_refused(tmp_path):
    keys = update_keys(tmp_path, [A])
    with Listener(ANY_PORT, None, [], 100) as taken:
        for endpoint, folder, cause in [
            ("tcp://*:*", None, "needs keys"),
            ("tcp://0.0.0.0:*", None, "needs keys"),
            ("tcp://127.0.0.1:70000", None, "not an endpoint"),
            (taken.endpoint, None, "in use"),
            (ANY_PORT, keys[A], "needs the drone's folder"),
            (ANY_PORT, tmp_path, "every party's keys"),
            (ANY_PORT, tmp_path / "missing", r"uavmec\.keys"),
        ]:
            with pytest.raises(InputError, match=cause):
                Listener(endpoint, folder, ["device"], 100)


def test_oversized_and_many_framed_messages_come_out_empty():
    with Listener(ANY_PORT, None, [], 100) as listener, connect(listener.endpoint, None) as link:
        link.send(bytes(101))
        link.send_multipart([b"x"] * 5)
        link.send(b"good")
        payloads = []
        while b"good" not in payloads:
            payloads.append(wait_for(listener.receive).payload)
    assert set(payloads) == {b"", b"good"}


def test_an_http_request_is_not_taken_for_a_message():
    with Listener(ANY_PORT, None, [], 1000) as listener:
        port = int(listener.endpoint.rpartition(":")[2])
        with socket.create_connection(("127.0.0.1", port), timeout=60) as browser:
            # In ZMTP 1.0, "P" is the length of a first frame, and a second follows it.
            browser.sendall(b"POST /".ljust(81, b"x") + b"\x05\x00land")
            with suppress(ConnectionResetError):
                while browser.recv(100):
                    pass
        assert listener.receive() is None
