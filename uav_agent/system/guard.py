"""Leaves no child behind, even when this process is killed outright."""

import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# The shell's input closes without a line only if we have died.
_SCRIPT = 'read _ || { kill -s "$0" -- "$1"; [ -z "$2" ] || rm -rf "$2"; }'


@contextmanager
def orphan_guard(pid: int, number: signal.Signals, folder: Path | None = None) -> Iterator[None]:
    """If we die inside the block, `pid` gets the signal, and `folder` is deleted.

    As for `kill`, a negative `pid` is a process group.
    """
    words = ["sh", "-c", _SCRIPT, number.name.removeprefix("SIG"), str(pid), str(folder or "")]
    shell = subprocess.Popen(
        words, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, start_new_session=True
    )
    try:
        yield
    finally:
        shell.communicate(b"\n")
