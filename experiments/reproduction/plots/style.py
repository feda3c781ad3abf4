"""What every figure of the report shares. Sizes are those on the page."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from experiments.plots import colour
from experiments.reproduction.results import Results

TEXT_WIDTH_IN = 6.7
GREYS = ("#333333", "#888888", "#BBBBBB")  # for series that are not governors
STYLE: dict[Any, Any] = {
    "font.size": 7.5,
    "axes.titlesize": 7.5,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "lines.linewidth": 1.2,
    "lines.markersize": 3.5,
    "legend.frameon": False,
    "legend.handlelength": 1.6,
    "legend.columnspacing": 1.3,
    "hatch.linewidth": 0.4,
    "svg.hashsalt": "tmpc",  # or the file's ids would differ between runs
}
_MARKERS = {
    "msm-adreno-tz": "s",
    "ztt": "^",
    "best-fixed": "D",
    "fixed-mix": "<",
    "fixed-mix-dip": ">",
    "turboinfer": "v",
    "turboinfer-per-kernel": "P",
    "oracle": "*",
    "stock": "s",
    "step-oracle": "*",
}
_LEGEND_COLUMNS = 4


class Plot(NamedTuple):
    """`draw` sees only the table, so the figure's CSV holds everything in it."""

    table: Callable[[Results], pd.DataFrame]
    draw: Callable[[pd.DataFrame], Figure]


def canvas(height_in: float, rows: int = 1, columns: int = 1, **grid: Any) -> tuple[Figure, Any]:
    width_in = grid.pop("width_share", 1.0) * TEXT_WIDTH_IN
    figure = Figure(figsize=(width_in, height_in), layout="constrained")
    return figure, figure.subplots(rows, columns, **grid)


def marked(governor: str) -> dict[str, Any]:
    return {"color": colour(governor), "marker": _MARKERS.get(governor, "o")}


def governor_legend(figure: Figure, governors: Iterable[str], *, lines: bool = False) -> None:
    keys = [
        Line2D([], [], color=colour(name), label=name)
        if lines
        else Line2D([], [], linestyle="", label=name, **marked(name))
        for name in governors
    ]
    figure.legend(handles=keys, loc="outside upper center", ncols=_LEGEND_COLUMNS)


def reference(axes: Axes, *, x: float | None = None, y: float | None = None) -> None:
    for draw, at in ((axes.axvline, x), (axes.axhline, y)):
        if at is not None:
            draw(at, color=GREYS[1], linestyle="--", linewidth=0.7, zorder=0)
