"""Reads recorded GPS tracks (`users.tracks`)."""

import functools
import itertools
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePath
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

from sim_bridge.inputs import coordinates
from sim_bridge.physics.walks import Track
from sim_bridge.tables import cells, read_table
from sim_bridge.tables.reader import read_limited
from uav_agent.errors import InputError
from uav_agent.site import Anchor

MAX_FILES = 50_000
MAX_TOTAL_BYTES = 500_000_000
_SUFFIXES = {".csv", ".tsv", ".gpx"}
_TIME = {"time_s": ["t_s", "timestamp", "datetime", "time", "t", "seconds", "time_utc", "date"]}
_WHOSE = {"track": ["track_id", "trajectory_id", "user", "user_id", "device", "device_id"]}
_FASTEST_DEG_S = 1e-3  # 110 m/s; as metres, far below any receiver's jitter


@functools.lru_cache(maxsize=4)
def read_tracks(source: str, anchor: Anchor | None = None) -> list[Track]:
    """Every track in a folder, a zip or one file, in the order of the files' names."""
    tracks = [
        track
        for path, data in _files(Path(source))
        for track in (_gpx if path.suffix.lower() == ".gpx" else _csv)(path, data, anchor)
    ]
    if not tracks:
        raise InputError(f"users.tracks: {source} holds no CSV or GPX file")
    return tracks


def _files(source: Path) -> Iterator[tuple[Path, bytes]]:
    if not source.exists():
        raise InputError(f"users.tracks: {source}: no such folder or file")
    if source.suffix.lower() == ".zip" and source.is_file():
        yield from _zipped_files(source)
        return
    paths = [source]
    if source.is_dir():
        found = (p for p in source.rglob("*") if _is_track(p.relative_to(source)) and p.is_file())
        paths = sorted(itertools.islice(found, MAX_FILES + 1))
    _check_limits(source, [path.stat().st_size for path in paths])
    for path in paths:
        with path.open("rb") as file:
            yield path, read_limited(file, path)


def _zipped_files(source: Path) -> Iterator[tuple[Path, bytes]]:
    try:
        with zipfile.ZipFile(source) as archive:
            names = sorted(
                filter(lambda n: _is_track(PurePath(n)), archive.namelist()), key=PurePath
            )
            _check_limits(source, [archive.getinfo(name).file_size for name in names])
            for name in names:
                with archive.open(name) as file:
                    yield source / name, read_limited(file, source / name)
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError) as error:
        raise InputError(f"{source} cannot be unzipped: {error}") from None


def _is_track(path: PurePath) -> bool:
    hidden = any(part.startswith((".", "__MACOSX", "~$")) for part in path.parts)
    return path.suffix.lower() in _SUFFIXES and not hidden


def _check_limits(source: Path, sizes: list[int]) -> None:
    if len(sizes) > MAX_FILES or sum(sizes) > MAX_TOTAL_BYTES:
        raise InputError(
            f"{source} is over the limit for tracks: "
            f"{MAX_FILES:,} files and {MAX_TOTAL_BYTES // 10**6} MB in all"
        )


def _csv(path: Path, data: bytes, anchor: Anchor | None) -> Iterator[Track]:
    table = read_table(path, _TIME, coordinates.POSITION_COLUMNS | _WHOSE, data=data)
    time_s = table.seconds("time_s")
    position_m, origin = coordinates.read_positions(table, anchor)
    rows_of: dict[str, list[int]] = defaultdict(list)
    for row, name in enumerate(table.texts("track") if "track" in table else [""] * len(time_s)):
        rows_of[name].append(row)
    for rows in rows_of.values():
        track = _track(time_s[rows], position_m[rows])
        if len(track.time_s) == 1 < len(rows):
            raise table.error(rows[1], "every point has the same time")
        if origin is None and _moves_like_degrees(track, position_m[rows]):
            raise coordinates.degrees_as_metres(table)
        yield track


def _moves_like_degrees(track: Track, given: NDArray[np.float64]) -> bool:
    speeds = np.abs(np.diff(track.position_m, axis=0)).max(axis=1) / np.diff(track.time_s)
    return bool(1 < np.abs(given).max() <= 180 and 0 < speeds.max(initial=0) < _FASTEST_DEG_S)


def _gpx(path: Path, data: bytes, anchor: Anchor | None) -> Iterator[Track]:
    try:
        root = ElementTree.fromstring(data.lstrip())
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"{path} is not valid GPX: {error}") from None
    recorded = [track.findall("{*}trkseg/{*}trkpt") for track in root.findall("{*}trk")]
    if not any(recorded):
        raise InputError(f"{path} has no track points; waypoints and routes are not recordings")
    for number, points in enumerate(recorded, 1):
        try:
            yield from [_gpx_track(points, anchor)] if points else []
        except cells.CellError as error:
            raise InputError(f"{path}, track {number}, point {error.row + 1}: {error}") from None


def _gpx_track(points: list[ElementTree.Element], anchor: Anchor | None) -> Track:
    degrees, times = np.empty((len(points), 2)), []
    for row, point in enumerate(points):
        times.append(point.findtext("{*}time", "").strip())
        try:
            degrees[row] = float(point.attrib["lat"]), float(point.attrib["lon"])
        except (KeyError, ValueError):
            raise cells.CellError(row, "lat and lon must be numbers") from None
        if not times[-1]:
            raise cells.CellError(row, "it has no time; export the recording, not the route")
    if fault := coordinates.find_fault(degrees, anchor):
        raise cells.CellError(*fault)
    return _track(cells.seconds_of_dates(times), coordinates.to_metres(degrees, anchor).metres)


def _track(time_s: NDArray[np.float64], position_m: NDArray[np.float64]) -> Track:
    """In order of time, with the first of any points that share a time."""
    time_s, rows = np.unique(time_s, return_index=True)
    return Track(time_s - time_s[0], position_m[rows] - position_m[rows].mean(axis=0))
