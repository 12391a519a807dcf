"""Whether this computer is fit to run the agent: each check with its cure."""

import contextlib
import getpass
import os
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from sim_bridge.live.mavlink import Serial, parse_url
from sim_bridge.missions import find_mission
from sim_bridge.missions.scenario import Scenario
from sim_bridge.policies import CheckedPolicy, load_policy
from uav_agent.autopilot.check import Check
from uav_agent.autopilot.identity import ChoiceError, UnfitAutopilotError
from uav_agent.autopilot.link import Link
from uav_agent.autopilot.preflight import check_position_rate
from uav_agent.errors import InputError
from uav_agent.log.mcap_file import MAX_LOG_BYTES
from uav_agent.net.keys import read_trusted

_TICKS, _TICK_EVERY_S = 200, 0.01
_TICK_SHARE = 0.25  # of a slot; the agent may also wait 0.4 of one for its devices
_LISTEN_S = 3.0
_CONSOLES = Path("/sys/class/tty/console/active")
# The least rates in Hz, beside the position's. PX4 sends the mode when it changes, and at 2 Hz.
_LEAST_HZ = {
    "LOCAL_POSITION_NED": 5.0,
    "CURRENT_MODE": 1.0,
    "ESTIMATOR_STATUS": 1.0,
    "SYS_STATUS": 1.0,
    "EXTENDED_SYS_STATE": 1.0,
}


def autopilot_checks(url: str, system_id: int | None = None) -> Iterator[Check]:
    """It only listens, and asks for the agent's streams."""
    address = parse_url(url) if url.startswith("serial") else None
    if isinstance(address, Serial):
        for check in _port_checks(Path(address.device)):
            yield check
            if not check.passed:
                return
    cure = (
        "power the autopilot, cross TX and RX, join the grounds, and set MAV_1_CONFIG to its "
        "port and SER_TEL2_BAUD to the URL's baud rate"
    )
    try:
        with Link(url, system_id=system_id) as link:
            yield Check("heartbeat", True, f"{link.identity} at {url}", cure)
            link.start_streams()
            yield from _rate_checks(link)
    except ChoiceError as error:
        yield Check("heartbeat", False, error.found, error.cure)
    except InputError as error:
        yield Check("heartbeat", False, str(error), cure)
    except UnfitAutopilotError as error:
        yield Check("streams", False, error.found, error.cure)


def _port_checks(port: Path) -> Iterator[Check]:
    if not port.is_char_device():
        patterns = "serial/by-id/*", "ttyAMA*", "ttyTHS*", "ttyACM*", "ttyUSB*"
        others = ", ".join(
            str(p) for pattern in patterns for p in sorted(Path("/dev").glob(pattern))
        )
        cure = "plug it in, or enable the UART (enable_uart=1 on a Raspberry Pi)"
        yield Check("serial port", False, f"no port {port}; there is {others or 'no other'}", cure)
        return
    yield Check("serial port", True, str(port), "")
    user, allowed = getpass.getuser(), os.access(port, os.R_OK | os.W_OK)
    found = f"the user {user} may {'' if allowed else 'not '}use it"
    cure = f"sudo usermod --append --groups dialout {user}, and log in again"
    yield Check("permissions", allowed, found, cure)
    users = ", ".join(_users_of(port.resolve()))
    cure = (
        "sudo systemctl stop uavmec-agent while you check. Turn a login console off with "
        "raspi-config, or on a Jetson with: sudo systemctl disable --now nvgetty"
    )
    yield Check("port is free", not users, f"used by {users or 'nobody else'}", cure)


def _users_of(port: Path) -> Iterator[str]:
    """Two readers of one port each get half of its bytes. Only root sees every process."""
    if _CONSOLES.exists() and port.name in _CONSOLES.read_text().split():
        yield "the kernel's console"
    if port.is_relative_to("/dev/pts"):  # whoever made a pseudo-terminal holds it open
        return
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if any(file.resolve() == port for file in (process / "fd").iterdir()):
                yield f"{(process / 'comm').read_text().strip()} (process {process.name})"


def _rate_checks(link: Link) -> Iterator[Check]:
    before = link.telemetry.counts.copy()
    rate_hz, pace = link.measure(_LISTEN_S)
    position = check_position_rate(rate_hz)
    yield position
    counts = link.telemetry.counts
    rates = {name: (counts[name] - before[name]) / (_LISTEN_S * pace) for name in _LEAST_HZ}
    found = ", ".join(f"{name} {rate:.0f} Hz" for name, rate in rates.items())
    enough = all(rates[name] >= 0.6 * least for name, least in _LEAST_HZ.items())
    yield Check("other streams", enough, found, position.cure.partition(": ")[2])


def check_policy(name: str | None, scenario: Scenario, cure: str) -> tuple[Check, Any]:
    """The check, and the policy if it passed."""
    try:
        loaded = load_policy(name, scenario)
    except InputError as error:
        return Check("policy", False, str(error), cure), None
    found = f"{loaded.name} {'passes its self-test' if loaded.sha256 else 'loads'}"
    return Check("policy", True, found, ""), loaded.policy


def policy_checks(name: str | None, scenario: Scenario) -> Iterator[Check]:
    check, policy = check_policy(name, scenario, "copy the bundle again, or export the model again")
    yield check
    if not check.passed:
        return
    p99_ms = float(np.percentile(list(_tick_latencies_ms(policy, scenario)), 99))
    limit_ms = 1000 * _TICK_SHARE * scenario.slot_s
    yield Check(
        "tick latency",
        p99_ms <= limit_ms,
        f"{p99_ms:.1f} ms at the 99th percentile, of {limit_ms:g} allowed",
        "stop other programs, check the supply and the cooling, or use a smaller model",
    )


def _tick_latencies_ms(policy: Any, scenario: Scenario) -> Iterator[float]:
    """From when a tick is due until it has decided."""
    mission = find_mission(scenario.mission)
    work = mission.tick_work(scenario, CheckedPolicy("the policy", policy, mission.contract))
    until_s = time.monotonic() + 10
    for _ in range(_TICKS):
        due_s = time.monotonic() + _TICK_EVERY_S
        time.sleep(_TICK_EVERY_S)
        work()
        yield (time.monotonic() - due_s) * 1000
        if due_s > until_s:
            return


def disk_checks(log_dir: Path) -> Iterator[Check]:
    there = next(folder for folder in (log_dir, *log_dir.absolute().parents) if folder.exists())
    writable = there.is_dir() and os.access(there, os.W_OK | os.X_OK)
    user, place = getpass.getuser(), log_dir.absolute()
    found = f"the user {user} may {'' if writable else 'not '}write in {place}"
    yield Check("log folder", writable, found, "run this as the service does: sudo -u uavmec ...")
    free_bytes = shutil.disk_usage(there).free
    cure = f"free {MAX_LOG_BYTES / 1e9:g} GB, the most that one log takes; copy old logs off first"
    yield Check("free disk", free_bytes >= MAX_LOG_BYTES, f"{free_bytes / 1e9:.1f} GB", cure)


def keys_check(folder: Path) -> Check:
    try:
        return Check("keys", True, f"{len(read_trusted(folder))} parties are admitted", "")
    except InputError as error:
        return Check("keys", False, str(error), "run this as the service does, or deploy again")
