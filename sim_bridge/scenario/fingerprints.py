"""Hashes of what a result depends on beyond its settings: tracks, a user's code, and ours."""

import ast
import hashlib
import importlib.machinery
import importlib.util
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from importlib import metadata
from pathlib import Path

import sim_bridge
import uav_agent
from sim_bridge.missions.scenario import Scenario
from sim_bridge.missions.trace import site_tracks
from sim_bridge.scenario import scenario_to_dict
from sim_bridge.scenario.layers import flatten, is_own

_OURS = {"uavmec", "ground_station", "sim_bridge", "uav_agent", "trained_models"}


def scenario_inputs(scenario: Scenario) -> dict[str, str]:
    """By the key that names it, a hash of each thing that the scenario reads from a file."""
    found = {
        key: code_fingerprint(value)
        for key, value in flatten(scenario_to_dict(scenario))
        if key.endswith(".kind") and is_own(value)
    }
    if placed := site_tracks(scenario):
        arrays = (a for t in placed.tracks for a in (t.time_s, t.position_m, t.degrees))
        found["users.tracks"] = _hash(array.tobytes() for array in arrays if array is not None)
    return found


def code_fingerprint(spec: str) -> str:
    """Of the file in `file.py:name`, and all that it imports. Comments and layout do not count.

    A package that is installed counts by its version, and any other module by its code.
    """
    first = Path(spec.rpartition(":")[0]).expanduser().resolve()
    waiting, seen, parts = [first], {first}, set()
    while waiting:
        tree = _parsed(waiting.pop())
        parts.add(ast.dump(tree))
        for name in _imported(tree) - _OURS - sys.stdlib_module_names:
            files = _source_files(name, first.parent)
            parts.update([] if files else _versions(name))
            waiting += files - seen
            seen |= files
    return _hash(part.encode() for part in sorted(parts))


@cache
def own_fingerprint() -> str:
    """Of the code that makes our figures. Its version number does not change with every commit."""
    folders = (Path(package.__file__ or "").parent for package in (sim_bridge, uav_agent))
    files = (file for folder in folders for file in sorted(folder.rglob("*")))
    return _hash(file.read_bytes() for file in files if file.suffix in (".py", ".toml"))


def _parsed(path: Path) -> ast.AST:
    try:
        return ast.parse(path.read_bytes())
    except SyntaxError, ValueError, OSError:  # then nothing can have imported it
        return ast.Module([], [])


def _imported(tree: ast.AST) -> set[str]:
    """The top-level names, wherever in the file they are imported."""
    names = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names.append(node.module)
    return {name.partition(".")[0] for name in names}


def _source_files(name: str, beside: Path) -> set[Path]:
    """All of a module or a package of the user's own; none of an installed one."""
    spec = importlib.machinery.PathFinder.find_spec(name, [*sys.path, str(beside)])
    if (spec := spec or importlib.util.find_spec(name)) is None:
        return set()
    places = [Path(place) for place in spec.submodule_search_locations or [spec.origin or ""]]
    own = [place for place in places if not {"site-packages", "dist-packages"} & set(place.parts)]
    return {file.resolve() for p in own for file in (p.rglob("*.py") if p.is_dir() else [p])}


def _versions(name: str) -> Iterator[str]:
    return (f"{each} {metadata.version(each)}" for each in _distributions().get(name, ()))


_distributions = cache(metadata.packages_distributions)


def _hash(parts: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(hashlib.sha256(part).digest())
    return digest.hexdigest()
