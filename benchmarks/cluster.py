"""A sweep on a two-node Ray cluster that loses one node halfway: python benchmarks/cluster.py

The cluster runs in a network namespace of its own that has only loopback, since Ray listens
on every interface. Needs Linux, with `unshare` and `ip`.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

ADDRESS = "127.0.0.2:6379"  # Ray would swap 127.0.0.1 for an outward address
RAY = Path(sys.executable).with_name("ray")
JOBS = 12
SWEEP = [
    *(sys.executable, "-m", "uavmec", "sweep", "field", "--json"),
    *("--vary", "users.count=4,8,12", "--algo", "gradient", "--policy", "centroid"),
    *("--seeds", "3", "--steps", "100000", "--episodes", "32", "--set", "duration_s=30"),
]


def start_node(host, *options, **environment):
    common = ["--block", "--num-cpus=1", "--object-store-memory=100000000", "--disable-usage-stats"]
    command = [RAY, "start", f"--node-ip-address={host}", *common, *options]
    return psutil.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env=os.environ | environment,
    )


def wait_until_started(node):
    said = []
    for line in node.stdout:
        said.append(line)
        if "Ray runtime started" in line:
            return
    sys.exit("".join(said))


def kill(node):
    """As a power cut would. Gives the titles of the processes that were running a job."""
    family = [node, *node.children(recursive=True)] if node.poll() is None else []
    busy = []
    for process in family:
        try:
            busy += [title for title in process.cmdline()[:1] if title.startswith("ray::_call")]
            process.kill()
        except psutil.NoSuchProcess:
            pass
    return busy


def measure(folder):
    # Even with usage statistics off, a head asks cloud metadata services where it is running,
    # unless it finds a launcher's file.
    (folder / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    os.environ.update(HOME=str(folder), RAY_TMPDIR=str(folder), RAY_USAGE_STATS_ENABLED="0")
    os.environ["RAY_raylet_start_wait_time_s"] = "300"  # noqa: SIM112 (a busy machine is slow)
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # or it looks for an outward address
    subprocess.run([RAY, "get-auth-token", "--generate"], capture_output=True, check=True)
    nodes = [start_node("127.0.0.2", "--head", "--port=6379", "--include-dashboard=false")]
    try:
        wait_until_started(nodes[0])
        joining = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "1"}  # or it refuses a second node
        nodes.append(start_node("127.0.0.3", f"--address={ADDRESS}", **joining))
        wait_until_started(nodes[1])
        started = time.monotonic()
        command = [*SWEEP, "--out", folder / "cluster", "--address", "auto"]
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        ) as sweep:
            for line in sweep.stderr:
                print(line, end="", flush=True)
                if line.startswith(f"{JOBS // 2} of {JOBS} jobs"):
                    time.sleep(0.3)  # until both nodes are inside their next job
                    print(f"Killed the second node, with {len(kill(nodes[1]))} job running")
            on_cluster = json.load(sweep.stdout)
        print(f"Exit status {sweep.returncode} after {time.monotonic() - started:.0f} s")
    finally:
        for node in reversed(nodes):
            kill(node)
    here = subprocess.run([*SWEEP, "--out", folder / "here"], capture_output=True, check=True)
    same = json.loads(here.stdout)["rows"] == on_cluster["rows"]
    print(f"The same figures as without Ray: {same}")
    return sweep.returncode == 0 and same


if __name__ == "__main__":
    if "--inside" not in sys.argv:
        inside = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh", sys.executable, __file__]
        os.execvp("unshare", ["unshare", "--net", "--map-root-user", *inside, "--inside"])
    if [name for name, state in psutil.net_if_stats().items() if state.isup] != ["lo"]:
        sys.exit("this must run where only loopback is up")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        sys.exit(not measure(Path(scratch)))
