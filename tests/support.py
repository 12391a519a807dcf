"""Helpers for tests that run real processes."""

import json
import subprocess
import sys
import time

from uav_agent.log.entries import as_session
from uav_agent.log.mcap_file import LogWriter

UAVMEC = [sys.executable, "-P", "-m", "uavmec"]


def uavmec(*args, status=0, **options):
    """Run a command to its end, and check its exit status."""
    done = subprocess.run([*UAVMEC, *map(str, args)], capture_output=True, text=True, **options)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def uavmec_json(*args, **options):
    return json.loads(uavmec(*args, "--json", **options).stdout)


def refusal(*args, **options):
    """The message of a command that must refuse its input."""
    return uavmec(*args, status=2, **options).stderr


def wait_for(condition, what="the condition", timeout_s=60):
    """Poll until `condition()` is true, and give its value."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.01)
    return value


def write_log(path, records):
    with LogWriter(path) as writer:
        for entry in as_session(records):
            writer.write(entry)
