"""The bundle and its install script, with no package index. benchmarks/bundle.py uses one."""

import dataclasses
import os
import platform
import re
import shlex
import shutil
import socket
import subprocess
import sys
import zipfile
from importlib import metadata
from pathlib import Path

import pytest

from sim_bridge.policies import load_policy
from sim_bridge.scenario import load_scenario
from tests.flight.rig import Rig
from tests.maps import CAMPUS
from tests.support import uavmec_json
from uav_agent.errors import InputError, RunError
from uav_agent.net.keys import DRONE, read_own_key
from uav_agent.records import Status
from uavmec.companion import checkup, wheels
from uavmec.companion.bundle import Bundle

ANCHOR = ["site.latitude_deg=47.4", "site.longitude_deg=8.5", "site.ground_amsl_m=400"]
PYTHON = "{}.{}".format(*sys.version_info)


def offline_download(folder, requires, machine, python):
    """pip itself, and one empty stand-in for the native libraries."""
    pip = metadata.distribution("pip")
    with zipfile.ZipFile(folder / f"pip-{pip.version}-py3-none-any.whl", "w") as wheel:
        for file in pip.files:
            if file.parts[0] == "pip" and file.suffix not in (".pyc", ".exe"):
                wheel.writestr(zipfile.ZipInfo(str(file)), file.read_binary())
    files = {f"{name}.py": "" for name in ("mavsdk", "onnxruntime", "zmq")} | {
        "stub-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: stub\nVersion: 1\n",
        "stub-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
        "stub-1.dist-info/RECORD": "",
    }
    with zipfile.ZipFile(folder / "stub-1-py3-none-any.whl", "w") as wheel:
        for name, text in files.items():
            wheel.writestr(zipfile.ZipInfo(name), text)


@pytest.fixture
def deploy(tmp_path, monkeypatch):
    monkeypatch.setattr(wheels, "download", offline_download)
    monkeypatch.setattr(wheels, "requirements", lambda _, extra: ["stub", *extra])
    usual = Bundle(
        scenario=load_scenario("field", ANCHOR),
        policy=None,
        autopilot="serial:///dev/ttyTHS1:921600",
        shadow=False,
        current_sensor=False,
        worker=None,
        require=[],
        keys=tmp_path / "keys",
        machine=platform.machine(),
        python=PYTHON,
    )

    def write(name="bundle", force=False, **changes):
        dataclasses.replace(usual, **changes).write(tmp_path / name, force)
        return tmp_path / name

    return write


def install(bundle, root, status=0):
    command = ["sh", bundle / "install.sh", "--prefix", root, "--python", sys.executable]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done.stdout + done.stderr


def test_a_bundle_stands_alone_and_holds_only_the_drone_s_secret(deploy, tmp_path):
    (tmp_path / "mine.py").write_text(
        "from sim_bridge.physics.power import RotaryWing\n"
        "class Mine(RotaryWing, frozen=True): pass\n"
        "def work(payload): return payload\n"
    )
    scenario = load_scenario("field", [*ANCHOR, f"power.kind={tmp_path}/mine.py:Mine"])
    bundle = deploy(scenario=scenario, worker=f"{tmp_path}/mine.py:work")
    (tmp_path / "mine.py").unlink()

    aboard = load_scenario(bundle / "etc/site.toml")
    assert (aboard.site, aboard.airframe) == (scenario.site, scenario.airframe)
    assert type(aboard.power).__name__ == "Mine"
    assert load_policy(None, aboard).sha256 == load_policy("general", aboard).sha256
    assert "SERVER_OPTIONS=--worker=mine.py:work\n" in (bundle / "etc/uavmec.env").read_text()
    assert [read_own_key(key.parent).identity for key in bundle.rglob("key.json")] == [DRONE]
    assert (bundle / "etc/keys/key.json").stat().st_mode & 0o077 == 0
    assert "COM_OBL_RC_ACT" in (bundle / "uavmec.params").read_text()


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")
def test_systemd_accepts_the_units(deploy):
    units = list(deploy(scenario=load_scenario("relay")).glob("*.service"))
    done = subprocess.run(["systemd-analyze", "verify", *units], capture_output=True, text=True)
    assert (len(units), done.returncode, "uavmec" in done.stderr) == (2, 0, False), done.stderr


def test_nothing_is_lost_to_a_refused_or_failed_deploy(deploy, tmp_path, monkeypatch):
    bundle = deploy()
    with pytest.raises(InputError, match="force=True"):
        deploy()
    with pytest.raises(InputError, match="operator's key"):
        deploy("other", keys=tmp_path / "other/keys")
    with pytest.raises(InputError, match="systemd unit"):
        deploy("other", autopilot="serial:///dev/a --yes:57600")
    with pytest.raises(InputError, match="will not have json"):
        deploy("other", worker="json:dumps")
    (bundle / "notes.txt").touch()
    with pytest.raises(InputError, match=r"notes\.txt"):
        deploy(force=True)
    (bundle / "notes.txt").unlink()

    monkeypatch.undo()
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    with pytest.raises(RunError, match="needs the package index"):
        deploy(force=True, machine="aarch64")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bundle", "keys"]
    assert (bundle / "etc/model.onnx").exists()


def test_installing_twice_is_harmless_and_an_upgrade_keeps_logs_and_edits(deploy, tmp_path):
    root, first = tmp_path / "root", deploy(worker="uav_agent.offload.example:tones")
    install(first, root)
    current, etc = root / "opt/uavmec/current", root / "etc/uavmec"
    release = current.resolve()
    assert (root / "usr/local/bin/uavmec").exists()
    assert (etc / "keys/key.json").stat().st_mode & 0o007 == 0
    log = root / "var/lib/uavmec/logs/flight-000001.mcap"
    for path in log, etc / "site.toml", etc / "uavmec.env":
        path.write_text("mine")
    assert "Already installed" in install(first, root)

    assert "is for riscv64" in install(deploy("other", machine="riscv64"), root, status=2)
    assert "needs Python 3.99" in install(deploy("newer", python="3.99"), root, status=2)
    damaged = deploy("damaged")
    next(damaged.glob("wheels/stub*")).write_bytes(b"")
    assert "damaged" in install(damaged, root, status=2)
    install(deploy("broken", require=["absent"]), root, status=1)
    assert current.resolve() == release

    install(deploy("second", require=["stub>=1"], shadow=True), root)
    assert list(release.parent.iterdir()) == [current.resolve()] != [release]
    kept = log, etc / "site.toml", etc / "uavmec.env.~1~"
    assert [path.read_text() for path in kept] == ["mine"] * 3
    assert "--shadow" in (etc / "uavmec.env").read_text()
    assert [unit.name for unit in root.glob("etc/systemd/system/*")] == ["uavmec-agent.service"]


def test_a_mapped_site_goes_aboard_whole_and_only_it_brings_numba(deploy, tmp_path, monkeypatch):
    left_out = []
    monkeypatch.setattr(wheels, "requirements", lambda out, _: left_out.append(out) or ["stub"])
    source = shutil.copytree(CAMPUS.parent, tmp_path / "campus")
    campus = load_scenario(source / "site.toml")
    shutil.rmtree(source)
    aboard = load_scenario(deploy(scenario=campus, policy="centroid") / "etc/site.toml")
    assert (aboard.site, aboard.users) == (campus.site, campus.users)
    deploy("plain")
    assert ["numba" in each for each in left_out] == [False, True]


def test_the_tags_reach_back_from_glibc_2_28():
    tags = wheels.platform_tags("aarch64")
    assert {"manylinux_2_28_aarch64", "manylinux_2_17_aarch64", "manylinux2014_aarch64"} < set(tags)
    assert "manylinux_2_29_aarch64" not in tags


def test_what_runs_aboard_needs_nothing_that_the_bundle_leaves_out():
    names = " ".join(wheels.requirements(wheels.GROUND_ONLY, []))
    assert "mavsdk" in names
    assert not re.search(r"torch|\bray|matplotlib", names)
    aboard = "uav_agent.offload.server, uavmec.processes.manager, uavmec.companion.checkup"
    left_out = [*wheels.GROUND_ONLY, *wheels.AMONG_BUILDINGS, "torch"]
    code = (
        f"import sys; sys.modules.update(dict.fromkeys({left_out}))\n"
        f"import uavmec.cli, uavmec.processes.agent, ground_station.flight.prediction, {aboard}\n"
        "uavmec.cli.build(); uavmec.load_scenario('field')"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_unit_s_command_feeds_the_watchdog_and_never_arms(deploy, tmp_path):
    """Not even when the settings say that arming is confirmed."""
    bundle, rig = deploy(), Rig(tmp_path, px4=None)
    unit = (bundle / "uavmec-agent.service").read_text().replace("\\\n", " ")
    line = re.search(r"ExecStart=/usr/bin/env uavmec (.*)", unit)[1]
    line = line.replace("/etc/uavmec", str(bundle / "etc")).replace(
        "/var/lib/uavmec", str(tmp_path)
    )
    settings = {"AUTOPILOT": rig.agent_url, "DEVICES": rig.devices, "FEED": rig.feed}
    words = shlex.split(line.replace("$", "").format(**settings).replace("AGENT_OPTIONS", "--yes"))
    rig.change_site(latitude_deg=47.4, longitude_deg=8.5, ground_amsl_m=400.0)
    rig.log = tmp_path / "logs/flight-000001.mcap"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0uavmec-test-{os.getpid()}")
        systemd.settimeout(60)
        try:
            drone = rig.start_autopilot(speed=3)
            notify = {"NOTIFY_SOCKET": f"@uavmec-test-{os.getpid()}"}
            rig.agent = rig.spawn(*words, "--simulated", env=os.environ | notify)
            assert systemd.recv(64) == b"READY=1"
            rig.until_agent(lambda: drone.watch(0.5) or len(rig.logged(Status)) > 4, "its log")
            # The socket holds far fewer than these, so most come from live ticks.
            assert {systemd.recv(64) for _ in range(40)} == {b"WATCHDOG=1"}
            assert not drone.armed
            assert rig.tap.silent_since(0)
        finally:
            rig.close()


def failures(checks):
    return {check.name: f"{check.found}; {check.cure}" for check in checks if not check.passed}


def test_doctor_names_each_fault_of_an_installation(deploy, tmp_path):
    etc = tmp_path / "root/etc/uavmec"
    shutil.copytree(
        deploy(scenario=load_scenario("field"), autopilot=f"serial://{tmp_path}/tty:57600") / "etc",
        etc,
    )
    (etc / "model.onnx").write_bytes((etc / "model.onnx").read_bytes()[:-100])
    (etc / "keys/trusted.json").unlink()
    (tmp_path / "root/var").touch()
    result = uavmec_json("doctor", "--prefix", tmp_path / "root", status=1)
    failed = {check["name"]: check["cure"] for check in result["checks"] if not check["passed"]}
    assert failed.keys() - {"free disk"} == {
        "serial port",
        "policy",
        "log folder",
        "keys",
        "site anchor",
    }
    assert all(failed.values())


def test_doctor_finds_a_slow_policy_and_a_full_disk(tmp_path, monkeypatch):
    (tmp_path / "slow.py").write_text(
        "import time\ndef f(a, b, c): time.sleep(0.03); return a[:, :2], b[..., 2], c"
    )
    monkeypatch.setattr(checkup, "_TICKS", 5)
    assert list(
        failures(checkup.policy_checks(f"{tmp_path}/slow.py:f", load_scenario("field")))
    ) == ["tick latency"]
    monkeypatch.setattr(checkup, "MAX_LOG_BYTES", 10**18)
    assert list(failures(checkup.disk_checks(tmp_path / "logs"))) == ["free disk"]


def test_doctor_finds_a_port_that_is_forbidden_or_taken(monkeypatch):
    with Path("/dev/zero").open("rb"):
        found = failures(checkup.autopilot_checks("serial:///dev/zero:57600"))
    assert f"process {os.getpid()}" in found["port is free"]
    monkeypatch.setattr(os, "access", lambda *_: False)
    assert (
        "dialout" in failures(checkup.autopilot_checks("serial:///dev/zero:57600"))["permissions"]
    )
