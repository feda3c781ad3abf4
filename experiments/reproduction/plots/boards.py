"""Each governor's saving and slowdowns on each board with three clocks."""

import pandas as pd
from matplotlib.figure import Figure

from experiments.reproduction.plots.style import Plot, canvas, governor_legend, marked, reference

_PANELS = {
    "saving": "energy saved (%)",
    "prefill_slowdown": "prefill's slowdown (%)",
    "decode_slowdown": "decode's slowdown (%)",
}


def _draw(table: pd.DataFrame) -> Figure:
    figure, panels = canvas(2.1, 1, len(_PANELS), sharex=True)
    budget = 100 * table["max_slowdown"].iloc[0]
    by_governor = table.sort_values("optimum_saving", kind="stable").groupby("governor", sort=False)
    for axes, (column, title) in zip(panels, _PANELS.items(), strict=True):
        for name, runs in by_governor:
            at = range(1, len(runs) + 1)
            axes.plot(at, 100 * runs[column], linestyle="", **marked(str(name)))
        axes.set(title=title, xlabel="board")
        axes.locator_params(axis="x", integer=True, nbins=7)
        reference(axes, y=0 if column == "saving" else budget)
    governor_legend(figure, table["governor"].unique())
    return figure


FIGURE = Plot(lambda results: results["chat"], _draw)
