"""The launcher, on a script that stands where PX4's binary would. Real PX4 runs in tests/flight."""

import os
import re
import select
import socket
import subprocess
from pathlib import Path

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sim_bridge.live.mavlink import MavLink, dialect
from sim_bridge.live.px4 import Px4, find_px4
from sim_bridge.live.px4_links import Px4Links, whole_frames_bytes
from tests.flight.observer import sender_url
from tests.support import UAVMEC, refusal, uavmec, wait_for
from uav_agent.errors import InputError

LINK = "udpout://127.0.0.1:9"  # the script sends nothing


@pytest.fixture
def checkout(tmp_path):
    build = tmp_path / "my PX4/build/px4_sitl_default"
    (build / "etc/init.d-posix").mkdir(parents=True)
    (build / "etc/init.d-posix/rcS").write_text(
        'echo "loss $(echo "$PX4_SIM_SPEED_FACTOR * 10" | bc) $PX4_SIM_MODEL $PX4_HOME_ALT"\n'
        "mkdir -p log/today; echo flight > log/today/a.ulg; cat etc/init.d-posix/px4-rc.mavlink\n"
    )
    (build / "bin").mkdir()
    (build / "bin/px4").write_text('#!/bin/sh\ncd "$5"; sh etc/init.d-posix/rcS; exec sleep 600\n')
    (build / "bin/px4").chmod(0o755)
    return tmp_path / "my PX4"


def test_it_is_found_from_a_checkout_a_build_a_binary_or_the_path(checkout, tmp_path, monkeypatch):
    binary = checkout / "build/px4_sitl_default/bin/px4"
    assert {find_px4(hint) for hint in (checkout, *binary.parents[:2], binary)} == {binary}
    (tmp_path / "px4").symlink_to(binary)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert find_px4() == binary
    with pytest.raises(InputError, match=r"docs\.px4\.io"):
        find_px4(tmp_path / "elsewhere")


def test_two_launches_share_nothing_and_leave_only_the_ulog(checkout, tmp_path):
    binary = find_px4(checkout)
    with Px4(binary, tmp_path / "kept.ulg") as first, Px4(binary) as second:
        assert first.instance != second.instance
        first.start([LINK], speed=2.5)
        wait_for(lambda: "-m onboard" in first.console())
        assert "loss 25 sihsim_quadx 489.4" in first.console()
        assert "| bc" not in (first.folder / "etc/init.d-posix/rcS").read_text()
    assert (tmp_path / "kept.ulg").read_text() == "flight\n"
    assert not first.folder.exists()
    assert not second.folder.exists()


def test_px4_dies_with_its_launcher(checkout, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    command = [*UAVMEC, "autopilot", "--px4", checkout, "--link", LINK]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as launcher:
        assert b"PX4 SITL" in launcher.stderr.readline()
        children = psutil.Process(launcher.pid).children()
        launcher.kill()
    assert children
    wait_for(lambda: not list(tmp_path.glob("uavmec-px4-*")), "the folder to go")
    wait_for(lambda: all(not c.is_running() or c.status() == "zombie" for c in children))


def test_a_px4_that_ends_is_reported_with_its_last_words(checkout):
    find_px4(checkout).write_text("#!/bin/sh\necho no such model; exit 3\n")
    assert (
        "no such model" in uavmec("autopilot", "--px4", checkout, "--link", LINK, status=1).stderr
    )


def test_only_px4_writes_a_ulog(tmp_path):
    assert "add --px4" in refusal("autopilot", "--link", LINK, "--ulog", tmp_path / "a.ulg")


CODEC = dialect.MAVLink(None, 1, 1)
FRAMES = [
    CODEC.heartbeat_encode(2, 12, 0, 0, 3).pack(CODEC),
    CODEC.heartbeat_encode(2, 12, 0, 0, 3).pack(CODEC, force_mavlink1=True),
    CODEC.statustext_encode(4, b"\xfd\xfe" * 25).pack(CODEC),
]


@given(st.lists(st.sampled_from(FRAMES)), st.sampled_from(FRAMES), st.integers(0, 16))
def test_a_datagram_ends_with_a_whole_frame(frames, last, cut):
    assert whole_frames_bytes(b"".join(frames) + last[:cut]) == sum(map(len, frames))


def test_a_link_carries_its_peers_messages_and_nobody_elses():
    with MavLink("udpin://127.0.0.1:0") as peer, Px4Links([sender_url(peer)]) as links:
        px4 = os.open(re.search(r"-d (\S+)", links.commands[0])[1], os.O_RDWR | os.O_NOCTTY)
        os.write(px4, FRAMES[0] * 100)
        heard = []
        wait_for(lambda: heard.extend(peer.receive(0.1)) or len(heard) == 100, "the heartbeats")
        with socket.socket(type=socket.SOCK_DGRAM) as stranger:
            stranger.sendto(FRAMES[2], peer._peer)
        peer.write(FRAMES[1])
        assert select.select([px4], [], [], 30)[0]
        assert os.read(px4, 999) == FRAMES[1]
        os.close(px4)


def test_real_px4_has_no_network_socket(request):
    binary = find_px4(Path(request.config.getoption("--px4") or pytest.skip("needs --px4")))
    with MavLink("udpin://127.0.0.1:0") as peer, Px4(binary) as px4:
        px4.start([sender_url(peer)])
        wait_for(lambda: any(m.get_type() == "HOME_POSITION" for m in peer.receive(0.1)), "PX4")
        (process,) = (child for child in psutil.Process().children() if child.name() == "px4")
        assert process.net_connections("inet") == []
