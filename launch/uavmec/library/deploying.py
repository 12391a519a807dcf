"""`keys` and `deploy`: what goes onto the aircraft and the devices."""

import re
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

from uav_agent.errors import InputError, option, unknown
from uavmec.console import say
from uavmec.library import arguments
from uavmec.library.arguments import Pairs, PathLike, ScenarioLike
from uavmec.library.result import Block, Result, TextTable

Architecture = Literal["aarch64", "x86_64"]

COMPANION_URL = "serial:///dev/ttyAMA0:921600"  # pins 8 and 10 of a Raspberry Pi
THIS_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"


@dataclass(frozen=True, repr=False)
class Parties(Result):
    """Who has a key. `to_dataframe` has a row for each."""

    parties: list[dict[str, str]]
    drone_folder: Path

    def blocks(self) -> list[Block]:
        return [
            TextTable(list(self.parties[0]), [list(party.values()) for party in self.parties]),
            f"Copy each folder to its own machine alone, and give it there as {option('keys')}. "
            f"After any change, copy {self.drone_folder} to the drone again.",
        ]

    def _figures(self) -> Mapping[str, object]:
        return {"parties": self.parties}

    def _rows(self) -> list[dict[str, Any]]:
        return self.parties


@dataclass(frozen=True, repr=False)
class Deployment(Result):
    out: Path
    arch: Architecture
    python: str
    keys: Path
    notes: list[str]
    wheels: list[str]
    wheels_mb: float

    def blocks(self) -> list[Block]:
        return [
            f"Wrote {self.out}: {len(self.wheels)} wheels, {self.wheels_mb:.0f} MB. It holds the "
            f"drone's secret key; the operator's is in {self.keys / 'operator'}.",
            *(f"note: {note}" for note in self.notes),
            "Copy it to the companion, and there run: sudo sh install.sh",
        ]

    def _figures(self) -> Mapping[str, object]:
        return vars(self)


def keys(
    folder: PathLike = "keys",
    *,
    device: Iterable[str] | None = None,
    server: Iterable[str] | None = None,
    revoke: Iterable[str] | None = None,
) -> Parties:
    """Make the keys that endpoints off loopback need. Keys that exist are kept."""
    from uav_agent.net.keys import DRONE, Identity, update_keys

    added = [Identity("device", name) for name in arguments.several(device)]
    added += [Identity("server", name) for name in arguments.several(server)]
    folders = update_keys(arguments.path("folder", folder), added, arguments.several(revoke))
    parties = [
        {"role": "drone" if party == DRONE else party.role, "name": party.name, "folder": str(path)}
        for party, path in folders.items()
    ]
    return Parties(parties, folders[DRONE])


def deploy(
    scenario: ScenarioLike = "field",
    *,
    out: PathLike,
    policy: PathLike | None = None,
    overrides: Pairs = None,
    autopilot: str = COMPANION_URL,
    shadow: bool = False,
    current_sensor: bool = False,
    worker: str | None = None,
    require: Iterable[str] | None = None,
    keys: PathLike = "keys",
    arch: Architecture = "aarch64",
    python: str = THIS_PYTHON,
    force: bool = False,
) -> Deployment:
    """Make a bundle that installs the agent on a Raspberry Pi or a Jetson, with no internet."""
    from uavmec.companion.bundle import Bundle
    from uavmec.processes.limits import for_flight

    folder, key_folder = arguments.path("out", out), arguments.path("keys", keys)
    if arch not in get_args(Architecture):
        raise unknown("arch", str(arch), get_args(Architecture))
    if not re.fullmatch(r"3\.(1[4-9]|[2-9][0-9])", python := str(python)):
        raise InputError(
            f"{option('python')} must be 3.14 or later, with no third number, not {python!r}"
        )
    world, remarks = for_flight(arguments.load_scenario(scenario, overrides))
    notes = [f"{remark}; the site's limits win" for remark in remarks]
    if world.site.anchor is None:
        notes.append(
            "the site has no anchor, so the agent will not start. Give site.latitude_deg, "
            f"site.longitude_deg and site.ground_amsl_m, here or in {folder / 'etc/site.toml'}"
        )
    say(f"making a bundle for {arch} and Python {python}")
    Bundle(
        scenario=world,
        policy=arguments.policy_name(policy),
        autopilot=autopilot,
        shadow=bool(shadow),
        current_sensor=bool(current_sensor),
        worker=worker,
        require=arguments.several(require),
        keys=key_folder,
        machine=arch,
        python=python,
    ).write(folder, force)
    wheels = sorted(folder.glob("wheels/*.whl"))
    size_mb = sum(wheel.stat().st_size for wheel in wheels) / 1e6
    return Deployment(folder, arch, python, key_folder, notes, [w.name for w in wheels], size_mb)
