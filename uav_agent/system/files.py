"""Writing a file so that nothing is lost: not by overwriting, and not by a crash."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from uav_agent.errors import InputError, option


@contextmanager
def replacing(path: Path, mode: int = 0o666) -> Iterator[Path]:
    """An empty draft, which takes the place of `path` if the block ends without an error."""
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    draft.touch(mode)
    try:
        yield draft
        with draft.open("rb") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def claim_output(path: Path, force: bool) -> Path:
    """Make sure that the file `path` can be written without losing anything."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; give a file's name")
    if path.exists() and not force:
        raise InputError(
            f"{path} exists; choose another name, or overwrite it with {option('force', True)}"
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    return path
