"""Where on the site each recorded track is played."""

import functools
import itertools
import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from sim_bridge.inputs import coordinates
from sim_bridge.inputs.boundary_walks import folded, largest_square, visits
from sim_bridge.inputs.fixes import RecordedTrack, counted
from sim_bridge.inputs.tracks import FileState, file_states, read_tracks
from sim_bridge.physics.walks import Leg, Walks
from uav_agent.errors import InputError, command
from uav_agent.site import Anchor, Ring, Site

_PAUSE_S = 900.0  # with no point for this long, and 20 usual steps, the receiver was off
_CLEAR_OF_EDGE = 0.1  # of the side: where a track that is wider than the site may start
_OPENING_S = 300.0
_MOST_NOTES_TOLD = 5

_log = logging.getLogger(__name__)


class PlacedTracks(NamedTuple):
    tracks: list[RecordedTrack]  # all that were read
    played: list[RecordedTrack]  # those that users follow, in the order of `walks`
    walks: Walks
    notes: list[str]


class _Ground(NamedTuple):
    size_m: float
    anchor: Anchor | None
    boundary_m: Ring | None


def placed_tracks(source: str, columns: str | None, site: Site) -> PlacedTracks:
    """The files are read again only when one has changed."""
    return _placed(
        source, columns, _Ground(site.size_m, site.anchor, site.map.boundary_m), file_states(source)
    )


def tell(notes: Sequence[str]) -> None:
    """On standard error, unless the program logs elsewhere. Once in a process."""
    if not _log.disabled:
        _tell(tuple(notes[:_MOST_NOTES_TOLD]), len(notes))


@contextmanager
def notes_withheld() -> Iterator[None]:
    was, _log.disabled = _log.disabled, True
    try:
        yield
    finally:
        _log.disabled = was


@functools.cache
def _tell(notes: tuple[str, ...], count: int) -> None:
    for note in notes:
        _log.warning("note: %s", note)
    if count > len(notes):
        _log.warning("note: %s lists %d more", command("show"), count - len(notes))


@functools.lru_cache(maxsize=4)
def _placed(
    source: str, columns: str | None, ground: _Ground, _: tuple[FileState, ...]
) -> PlacedTracks:
    size_m, anchor, boundary_m = ground
    area = shapely.Polygon(boundary_m) if boundary_m else shapely.box(0, 0, size_m, size_m)
    tracks, notes = read_tracks(source, anchor, columns)
    on_earth = [n for n, track in enumerate(tracks) if anchor and track.degrees is not None]
    legs = _where_recorded({n: tracks[n] for n in on_earth}, area, anchor, notes) if anchor else {}
    free = {n: tracks[n] for n in sorted(set(range(len(tracks))) - set(on_earth if legs else []))}
    if free and boundary_m:
        legs |= _inside_boundary(free, area, size_m, notes)
    elif free:
        moved = _moved_in([*free.values()], size_m, notes)
        legs |= {n: _between_pauses(tracks[n], at_m) for n, at_m in zip(free, moved, strict=True)}
    order = sorted(legs)
    return PlacedTracks(tracks, [tracks[n] for n in order], Walks([legs[n] for n in order]), notes)


def _inside_boundary(
    tracks: dict[int, RecordedTrack], area: shapely.Polygon, size_m: float, notes: list[str]
) -> dict[int, list[Leg]]:
    """Tracks in the site's metres stay as they are. Others move into the largest square in it."""
    if all(_in_site_metres(track, size_m) for track in tracks.values()):
        whole = {n: _between_pauses(track, track.position_m) for n, track in tracks.items()}
        legs = {n: [part for leg in own for part in visits(leg, area)] for n, own in whole.items()}
        if all(legs.values()):
            points_m = {track.name: track.position_m.T for track in tracks.values()}
            if leaving := [
                k for k, at in points_m.items() if not shapely.intersects_xy(area, *at).all()
            ]:
                notes.append(f"played only while on the site: {_listed(leaving)}")
            return legs
    corner_m, side_m = largest_square(area)
    notes.append(f"the tracks are moved into a square of {side_m:,.0f} m inside the boundary")
    moved = zip(tracks.items(), _moved_in([*tracks.values()], side_m, notes), strict=True)
    return {
        number: [folded(leg, corner_m, side_m) for leg in _between_pauses(track, at_m)]
        for (number, track), at_m in moved
    }


def _where_recorded(
    tracks: dict[int, RecordedTrack], area: shapely.Polygon, anchor: Anchor, notes: list[str]
) -> dict[int, list[Leg]]:
    """The legs inside the site, of the tracks that have any."""
    legs, leaving, nearest_m = {}, [], np.inf
    for number, track in tracks.items():
        position_m = _from(anchor, track)
        whole = _between_pauses(track, position_m)
        if inside := [visit for leg in whole for visit in visits(leg, area)]:
            legs[number] = inside
            leaving += [] if shapely.intersects_xy(area, *position_m.T).all() else [track.name]
        elif not legs:
            nearest_m = min(nearest_m, area.distance(shapely.MultiPoint(position_m)))
    if tracks and not legs:
        notes.append(
            f"no track was recorded on the site, whose south-west corner is the anchor; the "
            f"nearest point is {nearest_m / 1000:,.2f} km outside. They are moved onto it"
        )
    elif absent := [track.name for number, track in tracks.items() if number not in legs]:
        notes.append(f"left out, as never on the site: {_listed(absent)}")
    if leaving:
        notes.append(f"played only while on the site: {_listed(leaving)}")
    return legs


def _between_pauses(track: RecordedTrack, position_m: NDArray[np.float64]) -> list[Leg]:
    """Nobody creeps for a night from where one walk ended to where the next began."""
    time_s, steps_s = track.time_s, np.diff(track.time_s)
    if steps_s.max(initial=0) < _PAUSE_S:
        return [Leg(time_s, position_m)]
    pauses = np.flatnonzero(
        steps_s >= max(_PAUSE_S, 20 * np.quantile(steps_s, 0.5, method="lower"))
    )
    parts = np.split(np.arange(len(time_s)), pauses + 1)
    return [
        Leg(time_s[rows] - time_s[rows[0]], position_m[rows]) for rows in parts if len(rows) > 1
    ]


def _moved_in(
    tracks: list[RecordedTrack], size_m: float, notes: list[str]
) -> list[NDArray[np.float64]]:
    """Each track's points on the site. Tracks keep their places among each other, if they fit."""
    if all(_in_site_metres(track, size_m) for track in tracks):
        return [track.position_m for track in tracks]
    placed: dict[int, NDArray[np.float64]] = {}
    wide = []
    for group in _groups(tracks, size_m):
        points_m = _in_one_frame([tracks[number] for number in group])
        low_m, high_m = _bounds_m(points_m)
        shift_m = (size_m - low_m - high_m) / 2
        if (too_wide := high_m - low_m > size_m).any():
            if all(track.is_fixed for track in tracks):
                raise InputError(
                    f"users.tracks: these fixed devices span {(high_m - low_m).max():,.0f} m, and "
                    f"cannot keep their places on a site of {size_m:g} m; raise site.size_m, or "
                    "anchor the site to take only those on it"
                )
            opening_m = _opening_shift_m([tracks[number] for number in group], points_m, size_m)
            shift_m = np.where(too_wide, opening_m, shift_m)
            wide += [tracks[number].name for number in group]
        placed |= {number: at_m + shift_m for number, at_m in zip(group, points_m, strict=True)}
    if wide:
        notes.append(f"wider than the site, and so mirrored back at its edges: {_listed(wide)}")
    return [placed[number] for number in range(len(tracks))]


def _opening_shift_m(
    tracks: list[RecordedTrack], points_m: list[NDArray[np.float64]], size_m: float
) -> NDArray[np.float64]:
    """Centres the first minutes, which most episodes play, and keeps the start off the edge."""
    pairs = zip(tracks, points_m, strict=True)
    low_m, high_m = _bounds_m([at_m[track.time_s <= _OPENING_S] for track, at_m in pairs])
    first_m, clear_m = points_m[0][0], _CLEAR_OF_EDGE * size_m
    start_m = (first_m + (size_m - low_m - high_m) / 2).clip(clear_m, size_m - clear_m)
    shift_m: NDArray[np.float64] = start_m - first_m
    return shift_m


def _in_site_metres(track: RecordedTrack, size_m: float) -> bool:
    """A walk that sets out from (0, 0) is measured from its own start, and not the site's."""
    metres = track.position_m
    inside = track.degrees is None and metres.min() >= 0 and metres.max() <= size_m
    return bool(inside and (metres[0].any() or track.is_fixed))


def _groups(tracks: list[RecordedTrack], size_m: float) -> Iterator[list[int]]:
    """All that fit together, or else those of a file; then the fixed ones, and each other alone."""

    def fit(group: list[int]) -> bool:
        low_m, high_m = _bounds_m(_in_one_frame([tracks[number] for number in group]))
        return bool((high_m - low_m).max() <= size_m)

    for in_metres in (True, False):
        alike = [n for n, track in enumerate(tracks) if (track.degrees is None) == in_metres]
        if not alike or fit(alike):
            yield from filter(None, [alike])
            continue
        of_file, fixed = defaultdict(list), []
        for number in alike:
            of_file[tracks[number].file].append(number)
        for group in of_file.values():
            if len(group) > 1 and fit(group) and not all(tracks[n].is_fixed for n in group):
                yield group
            else:
                fixed += [number for number in group if tracks[number].is_fixed]
                yield from ([number] for number in group if not tracks[number].is_fixed)
        yield from filter(None, [fixed])


def _in_one_frame(tracks: list[RecordedTrack]) -> list[NDArray[np.float64]]:
    if tracks[0].degrees is None:
        return [track.position_m for track in tracks]
    origin = coordinates.middle_of(tracks[0].degrees)
    return [_from(origin, track) for track in tracks]


def _from(origin: Anchor, track: RecordedTrack) -> NDArray[np.float64]:
    return track.position_m if track.degrees is None else coordinates.project(track.degrees, origin)


def _bounds_m(
    points_m: list[NDArray[np.float64]],
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    joined_m = np.concatenate(points_m)
    return joined_m.min(axis=0), joined_m.max(axis=0)


def _listed(names: list[str]) -> str:
    shown = "; ".join(itertools.islice(names, 2))
    return shown if len(names) <= 2 else f"{shown} and {counted(len(names) - 2, 'other track')}"
