"""The site from above: what the missions' plots and Gymnasium's frames share."""

import io
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from matplotlib.figure import Figure

USER, DRONE, SERVER = "#0072B2", "#D55E00", "#009E73"


def new_figure(width_in: float, height_in: float) -> "Figure":
    """One that belongs to no window, and that a notebook shows without pyplot."""
    from matplotlib.figure import Figure  # slow to import, and training never draws

    class ShownFigure(Figure):
        def _repr_png_(self) -> bytes:
            self.savefig(png := io.BytesIO(), format="png")
            return png.getvalue()

    return ShownFigure((width_in, height_in), 100, layout="constrained")


def set_site(axes: Any, size_m: float) -> None:
    span_m = -0.05 * size_m, 1.05 * size_m
    axes.set(xlim=span_m, ylim=span_m, xlabel="east (m)", ylabel="north (m)", aspect="equal")


def site_frame(size_m: float) -> Any:
    """The axes of a square picture."""
    figure = new_figure(4.8, 4.8)
    figure.set_layout_engine("none")  # so that the frames of a film line up
    axes = figure.add_axes((0.14, 0.1, 0.8, 0.8))
    set_site(axes, size_m)
    return axes


def pixels(axes: Any) -> NDArray[np.uint8]:
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    axes.legend(loc="upper right", fontsize=8, framealpha=0.6)
    canvas: Any = FigureCanvasAgg(axes.figure)
    canvas.draw()
    return np.array(canvas.buffer_rgba())[..., :3]
