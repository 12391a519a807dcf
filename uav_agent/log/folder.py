"""A folder of numbered flight logs, kept within a size."""

from contextlib import suppress
from pathlib import Path

from uav_agent.system.files import is_in_use


def next_log_path(folder: Path) -> Path:
    """A new, empty file in `folder`. Logs are numbered, since a companion's clock may be wrong."""
    folder.mkdir(parents=True, exist_ok=True)
    while True:  # another flight may be starting in the same folder
        path = folder / f"flight-{max(_numbered_logs(folder), default=0) + 1:06}.mcap"
        with suppress(FileExistsError):
            path.touch(exist_ok=False)
            return path


def prune_logs(folder: Path, max_bytes: int) -> None:
    """Delete the oldest of `next_log_path`'s logs until the rest fit, but not the newest or one
    that is being written."""
    newest_first = [path for _, path in sorted(_numbered_logs(folder).items(), reverse=True)]
    used_bytes = 0
    for path in newest_first:
        used_bytes += path.stat().st_size
        if used_bytes > max_bytes and path != newest_first[0] and not is_in_use(path):
            path.unlink()


def _numbered_logs(folder: Path) -> dict[int, Path]:
    paths = folder.glob(f"flight-{'[0-9]' * 6}.mcap")
    return {int(path.stem.removeprefix("flight-")): path for path in paths}
