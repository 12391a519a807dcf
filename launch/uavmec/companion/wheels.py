"""The wheels that a companion needs, at the versions that are installed here."""

import subprocess
import sys
import tempfile
from collections.abc import Collection, Sequence
from importlib import metadata, resources
from pathlib import Path

import tomli_w
from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from uav_agent.errors import InputError, RunError, option

OLDEST_GLIBC = 28  # 2.28: Debian 10, and older than Ubuntu 20.04's
# Only for bundles, Gymnasium, plots, notebooks, the HIL bridge, calibration, intervals and tracks.
GROUND_ONLY = frozenset(
    {"editables", "gymnasium", "hatchling", "matplotlib", "pandas", "pygeomag", "pyulog", "scipy"}
    | {"gpxpy", "lxml"}
)
AMONG_BUILDINGS = frozenset({"numba"})  # for lines of sight

PACKAGES = ["uav_agent", "sim_bridge", "ground_station", "trained_models", "uavmec"]


def requirements(left_out: Collection[str], extra: Sequence[str]) -> list[str]:
    """Ours without `left_out` and the optional ones, and then the user's."""
    ours = [Requirement(line) for line in metadata.requires("uav-mec") or []]
    kept = [str(r) for r in ours if r.marker is None and canonicalize_name(r.name) not in left_out]
    try:
        return kept + [str(Requirement(line)) for line in extra]
    except InvalidRequirement as error:
        raise InputError(f"{option('require')}: {str(error).splitlines()[0]}") from None


def platform_tags(machine: str) -> list[str]:
    """Every tag that the oldest glibc accepts. pip takes each as exact, and infers no older one."""
    numbered = [f"manylinux_2_{minor}_{machine}" for minor in range(OLDEST_GLIBC, 4, -1)]
    return [*numbered, f"manylinux2014_{machine}"]


def pack_own(folder: Path, requires: Sequence[str]) -> None:
    """A wheel of the code that is running, from a checkout or not, which needs only `requires`.

    Hatchling leaves dates out, so the same code gives the same bytes, and is not installed again.
    """
    ours = metadata.distribution("uav-mec")
    project = {
        "name": ours.name,
        "version": ours.version,
        "license": "Apache-2.0",
        "dependencies": list(requires),
        "scripts": {script.name: script.value for script in ours.entry_points},
    }
    wheel = {"force-include": {_folder_of(package): package for package in PACKAGES}}
    settings = {"project": project, "tool": {"hatch": {"build": {"targets": {"wheel": wheel}}}}}
    with tempfile.TemporaryDirectory() as root:
        Path(root, "pyproject.toml").write_text(tomli_w.dumps(settings), "utf-8")
        Path(root, "LICENSE").write_text(ours.read_text("licenses/LICENSE") or "", "utf-8")
        list(WheelBuilder(root).build(directory=str(folder)))


def download(folder: Path, requires: Sequence[str], machine: str, python: str) -> None:
    """Fetch `requires`, all that they need, and pip itself. Never an older release than ours."""
    found = {canonicalize_name(d.name): d.version for d in list(metadata.distributions())[::-1]}
    with tempfile.NamedTemporaryFile("w", suffix=".txt") as pins:
        pins.writelines(f"{name}=={version}\n" for name, version in found.items())
        pins.flush()
        words = ["download", "--quiet", "--only-binary=:all:", f"--dest={folder}"]
        words += [f"--constraint={pins.name}", f"--python-version={python}", "--implementation=cp"]
        words += [f"--platform={tag}" for tag in platform_tags(machine)]
        command = [sys.executable, "-I", "-m", "pip", *words, "pip", *requires]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        said = (done.stdout + done.stderr).strip().splitlines()
        cause = [line for line in said if "ERROR" in line] or said[-1:]
        raise RunError(
            f"pip could not get the wheels for {machine} and Python {python}, at the versions "
            f"installed here. This step needs the package index.\n{cause[0]:.400}"
        )


def _folder_of(package: str) -> str:
    return str(resources.files(package))
