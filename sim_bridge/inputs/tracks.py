"""Reads recorded GPS tracks (`users.tracks`) from a folder, a zip or one file."""

import io
import itertools
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import NamedTuple

from sim_bridge.inputs.csv_tracks import read_csv
from sim_bridge.inputs.fixes import Fixes, NoRecording, RecordedTrack, make_tracks
from sim_bridge.tables.formats import HEAD_BYTES, other_format
from sim_bridge.tables.headings import Choices
from sim_bridge.tables.reader import read_limited
from uav_agent.errors import InputError
from uav_agent.site import Anchor

MAX_FILES = 50_000
MAX_TOTAL_BYTES = 500_000_000
_SUFFIXES = (".csv", ".tsv", ".gpx", ".kml", ".kmz")
_KINDS = "CSV, TSV, GPX, KML or KMZ"
_HIDDEN = (".", "__MACOSX", "~$")


class FileState(NamedTuple):
    """Any write to a file changes this."""

    path: str
    size: int
    changed_ns: tuple[int, int]


class TrackSet(NamedTuple):
    tracks: list[RecordedTrack]  # in the order of the files' names
    notes: list[str]  # on all that was skipped, left out or taken for granted


def read_tracks(source: str, anchor: Anchor | None = None, columns: str | None = None) -> TrackSet:
    """`columns` is `users.columns`."""
    notes: list[str] = []
    choices, tracks = Choices(columns, "users.columns"), []
    for path, data in _files(Path(source), notes):
        try:
            found = _read(path, data, anchor, choices, notes)
        except NoRecording as error:
            if path == Path(source):
                raise
            notes.append(f"skipped: {error}")
            continue
        file = path.name if path == Path(source) else str(path.relative_to(source))
        for fixes, name in zip(found, _names(file, found), strict=True):
            tracks += make_tracks(fixes, name, file, notes)
    if not tracks:
        why = "".join(f"\n{note}" for note in notes[-5:]) or f": it has no {_KINDS} file"
        raise InputError(f"users.tracks: {source} holds no track to follow{why}")
    return TrackSet(tracks, notes)


def file_states(source: str) -> tuple[FileState, ...]:
    """Of every file that `source` stands for. Hidden ones, and macOS's own, do not count."""
    if not Path(source).exists():
        raise InputError(f"users.tracks: {source}: no such folder or file")
    paths = _files_under(source) if Path(source).is_dir() else iter([source])
    stats = ((path, os.stat(path)) for path in itertools.islice(paths, MAX_FILES + 1))  # noqa: PTH116
    return tuple(FileState(path, s.st_size, (s.st_mtime_ns, s.st_ctime_ns)) for path, s in stats)


def _files_under(folder: str) -> Iterator[str]:
    """As text, since this runs for every batch of episodes, and `Path` is slow."""
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if not entry.name.startswith(_HIDDEN):
            if entry.is_dir(follow_symlinks=False):
                yield from _files_under(entry.path)
            elif entry.is_file() or entry.is_dir():
                yield entry.path


def _files(source: Path, notes: list[str]) -> Iterator[tuple[Path, bytes]]:
    states = file_states(str(source))
    if source.suffix.lower() == ".zip" and source.is_file():
        yield from _zipped_files(source, source, notes)
        return
    _check_limits(source, {state.path: state.size for state in states})
    for path in (Path(state.path) for state in states):
        if path.is_dir():
            notes.append(f"skipped: {path} is a link to a folder")
            continue
        with path.open("rb") as file:
            if path == source or _is_track(path.name):
                yield path, read_limited(file, path)
            else:
                notes.append(_skipped(path, file.read(HEAD_BYTES)))


def _zipped_files(
    source: Path, zipped: Path | io.BytesIO, notes: list[str]
) -> Iterator[tuple[Path, bytes]]:
    try:
        with zipfile.ZipFile(zipped) as archive:
            members = {
                member.filename.lstrip("/"): member
                for member in archive.infolist()
                if not member.is_dir()
                and not any(part.startswith(_HIDDEN) for part in PurePath(member.filename).parts)
            }
            _check_limits(source, {name: member.file_size for name, member in members.items()})
            for name in sorted(members, key=PurePath):
                with archive.open(members[name]) as file:
                    if _is_track(name):
                        yield source / name, read_limited(file, source / name)
                    else:
                        notes.append(_skipped(source / name, file.read(HEAD_BYTES)))
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError) as error:
        raise InputError(f"{source} cannot be unzipped: {error}") from None


def _is_track(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES)


def _skipped(path: Path, head: bytes) -> str:
    named = None if _xml_kind(head) else other_format(path, head)
    return f"skipped: {named or f'{path} is not named as a {_KINDS} file'}"


def _check_limits(source: Path, sizes: dict[str, int]) -> None:
    total = sum(size for name, size in sizes.items() if _is_track(name))
    if len(sizes) > MAX_FILES or total > MAX_TOTAL_BYTES:
        raise InputError(
            f"{source} is over the limit for tracks: "
            f"{MAX_FILES:,} files and {MAX_TOTAL_BYTES // 10**6} MB in all"
        )


def _xml_kind(data: bytes) -> str | None:
    root = re.search(rb"<(gpx|kml)[\s>]", data[:HEAD_BYTES].replace(b"\0", b""))
    return f".{root[1].decode()}" if root else None


def kml_in_kmz(path: Path, data: bytes) -> bytes:
    """A KMZ file is a zip, whose other files are pictures and models."""
    files = _zipped_files(path, io.BytesIO(data), [])
    return next((text for name, text in files if name.suffix.lower() == ".kml"), b"")


def _read(
    path: Path, data: bytes, anchor: Anchor | None, choices: Choices, notes: list[str]
) -> list[Fixes]:
    kind = path.suffix.lower()
    if kind == ".kmz":
        data, kind = kml_in_kmz(path, data), ".kml"
    kind = _xml_kind(data) or kind
    if kind not in (".gpx", ".kml"):
        return read_csv(path, data, anchor, choices, notes)
    from sim_bridge.inputs import xml_tracks  # slow to import, and a companion lacks its libraries

    return (xml_tracks.read_gpx if kind == ".gpx" else xml_tracks.read_kml)(
        path, data, anchor, notes
    )


def _names(file: str, found: list[Fixes]) -> list[str]:
    """The file's name, and where it holds several tracks, each one's own."""
    labels = ["".join(filter(str.isprintable, fixes.label)) for fixes in found]
    if len(labels) == 1:
        return [file]
    if len(set(labels)) < len(labels):
        labels = [f"{label} ({number})" for number, label in enumerate(labels, 1)]
    return [f"{file}: {label}" for label in labels]
