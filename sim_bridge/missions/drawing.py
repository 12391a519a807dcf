"""The site from above: what the missions' plots and Gymnasium's frames share."""

import io
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from uav_agent.site import Building, Ring, Site

if TYPE_CHECKING:
    from matplotlib.figure import Figure

USER, DRONE, SERVER = "#0072B2", "#D55E00", "#009E73"
_ZONE, _AIRSPACE, _TALL = "#C62F2F", "#1591AD", "#E69F00"
_CORNERS = (1, 1), (1, -1), (-1, 1), (-1, -1)
_ROOFS = "#DDD8D0", "#4A443C"  # the lowest, and the tallest


def new_figure(width_in: float, height_in: float) -> Figure:
    """One that belongs to no window, and that a notebook shows without pyplot."""
    from matplotlib.figure import Figure  # slow to import, and training never draws

    class ShownFigure(Figure):
        def _repr_png_(self) -> bytes:
            self.savefig(png := io.BytesIO(), format="png")
            return png.getvalue()

    return ShownFigure((width_in, height_in), 100, layout="constrained")


def draw_map(axes: Any, site: Site, buildings: Sequence[Building]) -> Any:
    """The boundary, the no-fly zones, the buildings and home, under all else.

    Gives the buildings' collection for a colour bar of their heights, or None.
    """
    size_m, drawn = site.size_m, site.map
    edge_m = np.array(site.edge_m)
    low_m, high_m = edge_m.min(axis=0) - 0.05 * size_m, edge_m.max(axis=0) + 0.05 * size_m
    axes.set(xlim=(low_m[0], high_m[0]), ylim=(low_m[1], high_m[1]), aspect="equal")
    axes.set(xlabel="east (m)", ylabel="north (m)")
    axes.fill(*edge_m.T, facecolor="#FAFAF7", linewidth=0, zorder=-5)
    line = {"edgecolor": "0.15", "label": "boundary"} if drawn.boundary_m else {"edgecolor": "0.5"}
    axes.fill(*edge_m.T, fill=False, linewidth=1.2, zorder=-1, **line)
    for number, zone_m in enumerate(drawn.zones_m):
        style = {"facecolor": f"{_ZONE}26", "edgecolor": _ZONE, "hatch": "///", "zorder": -1}
        axes.fill(*np.transpose(zone_m), label="no-fly zone" * (number == 0), **style)
    if drawn.home_m:
        style = {"marker": "^", "color": "black", "markeredgecolor": "white", "markersize": 10}
        axes.plot(*drawn.home_m, linestyle="", label="home", zorder=2.5, **style)
    return _draw_buildings(axes, buildings) if buildings else None


def draw_airspace(axes: Any, outline_m: Ring, flown_around: Sequence[Building]) -> None:
    edge_m, label = np.transpose(outline_m), "where the drone may fly"
    axes.fill(*edge_m, facecolor=f"{_AIRSPACE}26", edgecolor=_AIRSPACE, zorder=-4, label=label)
    axes.fill(*edge_m, fill=False, edgecolor=_AIRSPACE, zorder=-2)
    if flown_around:
        rings_m = [(*b.outline_m, b.outline_m[0], (np.nan, np.nan)) for b in flown_around]
        lines_m, label = np.concatenate(rings_m).T, "too tall to fly over"
        axes.plot(*lines_m, color=_TALL, linewidth=1.3, zorder=-2, label=label)


def name_points(axes: Any, points_m: Any, names: Sequence[str]) -> None:
    """Each name goes to the corner of its point at which it covers the least."""
    from matplotlib.patheffects import withStroke

    limits_m = np.array([axes.get_xlim(), axes.get_ylim()]).T
    letter_m = np.ptp(limits_m, axis=0).max() / 85
    places_m = np.unique(points_m, axis=0)
    taken = [np.array([at_m - letter_m / 2, at_m + letter_m / 2]) for at_m in places_m]

    def shared(a: Any, b: Any) -> float:
        return float((np.minimum(a[1], b[1]) - np.maximum(a[0], b[0])).clip(min=0).prod())

    for at_m in places_m:
        text = ", ".join(names[n] for n in np.flatnonzero((points_m == at_m).all(axis=1)).tolist())
        text = text if len(text) <= 30 else f"{text[:29]}…"
        spans_m = letter_m * np.array([(0.6, 0.6), (len(text) + 0.6, 2.6)])
        boxes = {way: np.sort(at_m + spans_m * way, axis=0) for way in _CORNERS}
        covered = {
            way: round(sum(shared(box, other) for other in taken) - shared(box, limits_m), 1)
            for way, box in boxes.items()
        }
        east, north = min(covered, key=covered.__getitem__)
        taken.append(boxes[east, north])
        axes.annotate(
            text,
            at_m,
            (3 * east, 2 * north),
            textcoords="offset points",
            horizontalalignment="left" if east > 0 else "right",
            verticalalignment="bottom" if north > 0 else "top",
            fontsize=8,
            parse_math=False,
            path_effects=[withStroke(linewidth=2.5, foreground="white")],
        )


def widen(axes: Any, points_m: Any) -> None:
    """So that points (N, 2) beyond the site are in the picture too."""
    limits_m = np.array([axes.get_xlim(), axes.get_ylim()])
    spare_m = 0.03 * np.ptp(limits_m, axis=1).max()
    low_m = np.minimum(limits_m[:, 0], np.min(points_m, axis=0) - spare_m)
    high_m = np.maximum(limits_m[:, 1], np.max(points_m, axis=0) + spare_m)
    axes.set(xlim=(low_m[0], high_m[0]), ylim=(low_m[1], high_m[1]))


def _draw_buildings(axes: Any, buildings: Sequence[Building]) -> Any:
    from matplotlib.collections import PathCollection
    from matplotlib.colors import LinearSegmentedColormap
    from matplotlib.path import Path

    ordered = sorted(buildings, key=lambda building: building.height_m)
    paths = [
        Path.make_compound_path(*(Path([*ring, ring[0]], closed=True) for ring in b.rings_m))
        for b in ordered
    ]
    roofs = PathCollection(paths, linewidths=0.3, edgecolors="white", zorder=-3)
    roofs.set(array=[building.height_m for building in ordered], clim=(0, ordered[-1].height_m))
    roofs.set_cmap(LinearSegmentedColormap.from_list("roofs", _ROOFS))
    return axes.add_collection(roofs, autolim=False)


def site_frame(site: Site, buildings: Sequence[Building]) -> Any:
    """The axes of a square picture."""
    figure = new_figure(4.8, 4.8)
    figure.set_layout_engine("none")  # so that the frames of a film line up
    axes = figure.add_axes((0.14, 0.1, 0.8, 0.8))
    draw_map(axes, site, buildings)
    return axes


def pixels(axes: Any) -> NDArray[np.uint8]:
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    axes.legend(loc="upper right", fontsize=8, framealpha=0.6)
    canvas: Any = FigureCanvasAgg(axes.figure)
    canvas.draw()
    return np.array(canvas.buffer_rgba())[..., :3]
