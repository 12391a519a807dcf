"""One folder that installs the agent on a companion computer with no network."""

import hashlib
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sim_bridge.live.mavlink import parse_url
from sim_bridge.missions import find_mission
from sim_bridge.missions.scenario import Scenario
from sim_bridge.policies import load_policy
from sim_bridge.scenario.layers import is_own
from uav_agent.errors import InputError, option
from uav_agent.net.keys import DRONE, update_keys
from uav_agent.system.plugins import load_plugin
from uavmec.companion import settings, wheels

_SYSTEMD = Path(__file__).with_name("systemd")
_PARAMETERS = Path(__file__).parents[1] / "px4/uavmec.params"
_PARTS = {"wheels", "etc", "install.sh", "target", "SHA256SUMS", "uavmec.params"}
_UNITS = ["uavmec-agent.service", "uavmec-server.service"]


@dataclass(frozen=True, kw_only=True)
class Bundle:
    scenario: Scenario
    policy: str | None
    autopilot: str
    shadow: bool
    current_sensor: bool
    worker: str | None
    require: Sequence[str]
    keys: Path  # the folder of all parties; only the drone's goes aboard
    machine: str
    python: str

    def write(self, out: Path, force: bool) -> None:
        """`out` appears whole or not at all, and an older bundle stays until then."""
        self._check(out, force)
        out = out.resolve()
        out.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=out.parent, prefix=".uavmec-") as scratch:
            draft = Path(scratch) / "bundle"
            self._write_settings(draft / "etc")
            self._write_software(draft)
            shutil.copytree(update_keys(self.keys)[DRONE], draft / "etc/keys")
            if out.exists():
                out.rename(Path(scratch) / "older")
            draft.rename(out)

    def _check(self, out: Path, force: bool) -> None:
        if out.exists() and not out.is_dir():
            raise InputError(f"{out} is a file; give a folder's name")
        if self.keys.resolve().is_relative_to(out.resolve()):
            raise InputError(f"{self.keys} holds the operator's key; keep it outside {out}")
        held = {path.name for path in out.glob("*")}
        if strange := sorted(held - _PARTS - set(_UNITS)):
            raise InputError(
                f"{out} holds {strange[0]}, which is no part of a bundle; choose another"
            )
        if held and not (force and "target" in held):
            raise InputError(
                f"{out} is not empty; choose another, "
                f"or replace a bundle with {option('force', True)}"
            )
        parse_url(self.autopilot)
        if self.worker:
            self._check_worker(self.worker)

    def _check_worker(self, worker: str) -> None:
        if not callable(load_plugin(worker)):
            raise InputError(f"the worker {worker} is not a function")
        package = worker.partition(":")[0].partition(".")[0]
        if not (is_own(worker) or package in wheels.PACKAGES or self.require):
            raise InputError(
                f"the companion will not have {package}; give the worker as file.py:name, or its "
                f"package with {option('require')}"
            )

    def _write_settings(self, folder: Path) -> None:
        folder.mkdir(parents=True)
        loaded = load_policy(self.policy, self.scenario)
        settings.write_site(folder, self.scenario, loaded.name, loaded.sha256 is not None)
        settings.write_unit_settings(
            folder, self.autopilot, self.shadow, self.current_sensor, self.worker
        )

    def _write_software(self, draft: Path) -> None:
        mission = find_mission(self.scenario.mission)
        for unit in _UNITS if self.worker or mission.forwards_tasks else _UNITS[:1]:
            shutil.copy(_SYSTEMD / unit, draft)
        shutil.copy(_PARAMETERS, draft)
        shutil.copyfile(_SYSTEMD / "install.sh", draft / "install.sh").chmod(0o755)
        (draft / "target").write_text(f"{self.machine} {self.python}\n")

        folder = draft / "wheels"
        folder.mkdir()
        left_out = wheels.GROUND_ONLY - mission.packages_aboard
        drawn, town = self.scenario.site.map, self.scenario.generated_town
        walkers = drawn.boundary_m and not self.scenario.users.fixed  # `doctor` simulates some
        if not (drawn.buildings or town or walkers):
            left_out |= wheels.AMONG_BUILDINGS
        requires = wheels.requirements(left_out, self.require)
        wheels.download(folder, requires, self.machine, self.python)
        wheels.pack_own(folder, requires)
        sums = [
            f"{hashlib.sha256(path.read_bytes()).hexdigest()}  wheels/{path.name}\n"
            for path in sorted(folder.iterdir())
        ]
        (draft / "SHA256SUMS").write_text("".join(sums))
