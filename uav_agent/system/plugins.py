"""Loads the user's own code: a policy, a scenario's part or a worker.

The name must come from the user's command line or own file, never from a model, a log or a peer.
"""

import hashlib
import importlib
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

from uav_agent.errors import InputError, unknown


def load_plugin(spec: str, folder: Path = Path()) -> Any:
    """The object named by `file.py:name` (relative to `folder`) or `module:name`."""
    source, _, name = spec.rpartition(":")
    if not source or not name.isidentifier():
        raise InputError(f"{spec!r} must have the form file.py:name or module:name")
    path = (folder / Path(source).expanduser()).resolve()
    is_file = source.lower().endswith(".py")
    if is_file and not path.is_file():
        raise InputError(f"{path}: no such file")
    try:
        module = _run_file(path) if is_file else importlib.import_module(source)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {frame.lineno}" for frame in frames if frame.filename == str(path)]
        where = source + "".join(lines[-1:])
        raise InputError(f"{where}: {type(error).__name__}: {error}") from error
    if not hasattr(module, name):
        public = [key for key in vars(module) if not key.startswith("_")]
        cause = unknown("name", name, public) if public else "it defines nothing"
        raise InputError(f"{source}: {cause}")
    return getattr(module, name)


def _run_file(path: Path) -> ModuleType:
    """Run a file once for each content that it has, under a name that shadows no module."""
    code = path.read_bytes()
    name = f"uavmec_plugin_{hashlib.sha256(bytes(path) + code).hexdigest()[:16]}"
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path)
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))  # so that it can import the files beside it
        try:
            exec(compile(code, path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
