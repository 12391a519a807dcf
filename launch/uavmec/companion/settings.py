"""What goes into /etc/uavmec: the site, the policy, and what the units put on the command line."""

import re
import shutil
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from sim_bridge.missions.scenario import Scenario
from sim_bridge.policies import model_path
from sim_bridge.scenario.layers import is_own
from sim_bridge.scenario.writing import write_scenario
from uav_agent.errors import InputError
from uav_agent.net.sockets import DEVICES_ENDPOINT, FEED_ENDPOINT, TASKS_ENDPOINT
from uavmec.processes.supervisor import options

SITE_FILE, UNIT_FILE = "site.toml", "uavmec.env"

_UNIT_SETTINGS = """\
# Read by the systemd units. After a change: sudo systemctl restart 'uavmec-*'
AUTOPILOT={autopilot}
# --shadow: decide and log, and send nothing. --current-sensor: energy is measured.
# --system-id=N: which vehicle, if the link has several.
AGENT_OPTIONS={agent_options}
SERVER_OPTIONS={server_options}
# Where devices, stations and tasks come in, and where the task server finds the agent.
DEVICES={devices}
FEED={feed}
TASKS={tasks}
AGENT={agent}
"""


def write_site(folder: Path, scenario: Scenario, policy: str, is_model: bool) -> None:
    """The whole scenario in one file, with the model and the user's own code beside it."""
    if is_model:
        policy = shutil.copyfile(model_path(policy, scenario), folder / "model.onnx").name
    users = replace(scenario.users, tracks=None)  # only simulated devices follow them
    aboard = replace(scenario, users=users, default_policy=policy)
    write_scenario(aboard, folder / SITE_FILE, partial(_carry, folder=folder))


def write_unit_settings(
    folder: Path, autopilot: str, shadow: bool, current_sensor: bool, worker: str | None
) -> None:
    worker = worker and _carry(worker, folder)
    for text in (autopilot, worker or "-"):
        if not re.fullmatch(r"[\w./:+@-]+", text):  # systemd would split or expand it
            raise InputError(f"{text!r} goes into a systemd unit; leave out spaces and symbols")
    endpoints = {"devices": DEVICES_ENDPOINT, "feed": FEED_ENDPOINT, "tasks": TASKS_ENDPOINT}
    text = _UNIT_SETTINGS.format(
        autopilot=autopilot,
        agent_options=" ".join(options(shadow=shadow, current_sensor=current_sensor)),
        server_options=f"--worker={worker}" if worker else "",
        agent=DEVICES_ENDPOINT,
        **{name: at.replace("127.0.0.1", "0.0.0.0") for name, at in endpoints.items()},
    )
    (folder / UNIT_FILE).write_text(text, "utf-8")


def installed_autopilot(folder: Path) -> str:
    path = folder / UNIT_FILE
    found = re.findall(r"""(?m)^\s*AUTOPILOT\s*=\s*["']?([^"'\s]+)""", path.read_text("utf-8"))
    if not found:
        raise InputError(f"{path} has no line AUTOPILOT=URL")
    return str(found[-1])


def installed_system_id(folder: Path) -> int | None:
    text = (folder / UNIT_FILE).read_text("utf-8")
    found = re.findall(r"(?m)^\s*AGENT_OPTIONS\s*=.*--system-id[= ]+([0-9]+)", text)
    return int(found[-1]) if found else None


def _carry(name: str, folder: Path) -> str:
    """Copy the file of a `file.py:name` into `folder`, and give its name from there."""
    if not is_own(name):
        return name
    source, _, attribute = name.rpartition(":")
    code, copy = Path(source).expanduser().read_bytes(), folder / Path(source).name
    if copy.exists() and copy.read_bytes() != code:
        raise InputError(f"two of the files to deploy are called {copy.name}; rename one")
    copy.write_bytes(code)
    return f"{copy.name}:{attribute}"
