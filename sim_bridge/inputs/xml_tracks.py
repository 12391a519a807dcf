"""Tracks in GPX, KML and KMZ files."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import gpxpy
import numpy as np
from dateutil.parser import isoparse
from gpxpy.gpx import GPXException
from lxml import etree

from sim_bridge.inputs.fixes import Fixes, NoRecording, counted, on_earth
from sim_bridge.tables.cells import elapsed_s
from sim_bridge.tables.reader import decode
from uav_agent.errors import InputError
from uav_agent.site import Anchor

_AN_INSTANT_S = 0.01


class _Point(NamedTuple):
    time: datetime | None
    degrees: tuple[float, float] | None  # latitude and longitude


def read_gpx(path: Path, data: bytes, anchor: Anchor | None, notes: list[str]) -> list[Fixes]:
    try:
        document = gpxpy.parse(_text(data, path))
    except (GPXException, ValueError) as error:
        raise InputError(f"{path} is not valid GPX: {error!s:.200}") from None
    lines = [
        (
            track.name or "",
            [_Point(p.time, (p.latitude, p.longitude)) for s in track.segments for p in s.points],
        )
        for track in document.tracks
    ]
    if not any(points for _, points in lines):
        raise NoRecording(f"{path} has no track points; waypoints and routes are not recordings")
    return _recordings(path, lines, anchor, notes)


def read_kml(path: Path, data: bytes, anchor: Anchor | None, notes: list[str]) -> list[Fixes]:
    """Its `Track`s, as in KML 2.3 and Google's `gx`. Failing those, its folders of timed points."""
    root = parse_kml(path, data)
    lines = [
        (feature_name(mark), [point for track in tracks for point in _track_points(track, path)])
        for mark in root.iter("{*}Placemark")
        if (tracks := list(mark.iter("{*}Track")))
    ]
    if not lines:
        lines = list(_stamped_points(root, path))
    if not any(points for _, points in lines):
        raise NoRecording(
            f"{path} has no track with a time on its points; lines and places are not recordings"
        )
    return _recordings(path, lines, anchor, notes)


def parse_kml(path: Path, data: bytes) -> Any:
    parser = etree.XMLParser(remove_comments=True, resolve_entities=False)
    try:
        return etree.fromstring(_text(data, path), parser)
    except (etree.XMLSyntaxError, ValueError) as error:
        raise InputError(f"{path} is not valid KML: {error!s:.200}") from None


def _text(data: bytes, path: Path) -> str:
    """Without its declaration, whose encoding an editor may have outdated."""
    return re.sub(r"\A\s*<\?xml[^>]*>", "", decode(data, path))


def feature_name(feature: Any) -> str:
    return str(feature.findtext("{*}name", ""))


def _track_points(track: Any, path: Path) -> list[_Point]:
    whens, coords = track.findall("{*}when"), track.findall("{*}coord")
    if whens and len(whens) != len(coords):
        raise InputError(
            f"{path}, line {track.sourceline}: this track has {counted(len(whens), 'time')} "
            f"for {counted(len(coords), 'position')}"
        )
    pairs = zip(whens or [None] * len(coords), coords, strict=True)
    return [_point(when, coord, path) for when, coord in pairs]


def _stamped_points(root: Any, path: Path) -> Iterator[tuple[str, list[_Point]]]:
    """GPSBabel and many loggers write a placemark for each point, and a folder for each track."""
    for folder in root.iter("{*}Folder", "{*}Document"):
        points = [
            _point(mark.find("{*}TimeStamp/{*}when"), place, path)
            for mark in folder.iterfind("{*}Placemark")
            if (place := mark.find("{*}Point/{*}coordinates")) is not None
        ]
        times = [point.time for point in points if point.time]
        steps_s = np.diff(elapsed_s(times)) if times else np.empty(0)
        in_order = steps_s.any() and (steps_s.min() >= 0 or steps_s.max() <= 0)
        if in_order and feature_name(folder) != "Waypoints":
            yield (
                feature_name(folder.getparent() if feature_name(folder) == "Points" else folder),
                points,
            )


def _point(when: Any, place: Any, path: Path) -> _Point:
    """KML lets either be empty. A date alone is no time."""
    time = "" if when is None else (when.text or "").strip()
    numbers = (place.text or "").replace(",", " ").split()
    try:
        moment = isoparse(time) if ":" in time else None
    except ValueError, OverflowError:
        raise InputError(
            f"{path}, line {when.sourceline}: {time!r:.40} is not like 2024-01-31T10:00:05Z"
        ) from None
    try:
        if len(numbers) > 3:
            raise ValueError
        return _Point(moment, (float(numbers[1]), float(numbers[0])) if numbers else None)
    except ValueError, IndexError:
        raise InputError(
            f"{path}, line {place.sourceline}: {place.text.strip()!r:.60} is not a longitude, "
            "a latitude and a height"
        ) from None


def _recordings(
    path: Path, lines: Sequence[tuple[str, list[_Point]]], anchor: Anchor | None, notes: list[str]
) -> list[Fixes]:
    """Those of the named lines that have times. The rest are noted, or if all, refused."""
    found, faults = [], []
    for number, (name, points) in enumerate(lines, 1):
        name, where = " ".join(name.split()), f"{path}, track {number}"
        timed = [(time, degrees) for time, degrees in points if time and degrees]
        if not timed:
            lack = "no points with a readable time; export the recording, not the route"
            faults += [f"{where} has {lack}"] if points else []
            continue
        times, degrees = zip(*timed, strict=True)
        label = name or f"track {number}"
        fixes = on_earth(
            Fixes(label, elapsed_s(times), np.array(degrees), True), where, anchor, notes
        )
        if not len(fixes.time_s):
            faults.append(f"{where} has no point with a fix")
        elif np.ptp(fixes.time_s) < _AN_INSTANT_S and len({p.degrees for p in points}) > 1:
            faults.append(
                f"{where} moves, but its points have one time in all; export the recording"
            )
        else:
            found.append(fixes)
            if lacking := len(points) - len(timed):
                notes.append(f"{where}: left out {counted(lacking, 'point')} with no time or place")
    if not found:
        raise NoRecording(faults[0])
    notes += [f"left out: {fault}" for fault in faults]
    return found
