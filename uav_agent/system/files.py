"""Writing a file so that nothing is lost: not by overwriting, and not by a crash."""

import fcntl
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from uav_agent.errors import InputError, option


class FileInUseError(InputError):
    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{path} is being written by a flight or a station that is still running; "
            "choose another name, or wait until that has ended"
        )


@contextmanager
def replacing(path: Path, mode: int = 0o666) -> Iterator[Path]:
    """An empty draft, which takes the place of `path` if the block ends without an error."""
    if path.is_char_device() or path.is_fifo():  # such as /dev/stdout: it holds nothing to keep
        yield path
        return
    target = path.resolve()
    draft = target.with_name(f".{target.name[:48]}.{secrets.token_hex(4)}")
    with naming(path, draft):
        draft.touch(mode)
        try:
            yield draft
            with draft.open("rb") as file:
                os.fsync(file.fileno())
            refuse_if_in_use(path)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def naming(path: Path, draft: Path | None = None) -> Iterator[None]:
    """A failed write does not say which file it was for. This makes its error name `path`."""
    try:
        yield
    except OSError as error:
        if error.errno and error.filename in (None, str(draft)):
            error.filename = str(path)
        raise


def check_output(path: Path, force: bool) -> None:
    """Make sure that the file `path` can be written without losing anything."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; give a file's name")
    refuse_if_in_use(path)
    if path.exists() and not force:
        raise InputError(
            f"{path} exists; choose another name, or overwrite it with {option('force', True)}"
        )


def claim_output(path: Path, force: bool) -> Path:
    """`check_output`, and then make its folder."""
    check_output(path, force)
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def open_exclusively(path: Path) -> BinaryIO:
    """`path`, emptied for writing. It is in use until it is closed, or this process ends."""
    file = os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT, 0o666), "wb")
    if not _lock(file, fcntl.LOCK_EX):
        file.close()
        raise FileInUseError(path)
    if path.is_file():
        file.truncate()
    return file


def is_in_use(path: Path) -> bool:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return not _lock(file, fcntl.LOCK_SH)
    return False


def refuse_if_in_use(path: Path) -> None:
    if is_in_use(path):
        raise FileInUseError(path)


def _lock(file: BinaryIO, kind: int) -> bool:
    """False if another holds it. A file system that has no locks must not stop a flight."""
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except OSError as error:
        return not isinstance(error, BlockingIOError)
    return True
