"""The report's figures, each with the table behind it."""

from functools import partial
from pathlib import Path

import matplotlib.style

from experiments.reproduction.plots import (
    answer,
    boards,
    conditions,
    evaluation,
    heat_limits,
    problem,
    robustness,
)
from experiments.reproduction.plots.style import STYLE, Plot
from experiments.reproduction.results import Results
from experiments.sweeps import write_csv
from tmpc.files import replacing

PLOTS = {
    "headline": answer.HEADLINE,
    "token": problem.TOKEN,
    "close_up": problem.CLOSE_UP,
    "tube": problem.TUBE,
    "heat_limits": heat_limits.FIGURE,
    "evaluation": evaluation.CASES,
    "reaction": evaluation.REACTION,
    "chat": boards.FIGURE,
    "conditions": conditions.PANELS,
    "ranges": answer.RANGES,
    "map": robustness.MAP,
    "budget": robustness.BUDGET,
    "held_out": robustness.HELD_OUT,
    "heat": robustness.HEAT,
}


def save_figures(results: Results, folder: Path) -> list[str]:
    """Returns the names of those that were drawn. An earlier run's files of the others go."""
    drawn = []
    for name, plot in PLOTS.items():
        path = folder / name
        if results.attempt(f"figure {name}", partial(_save, plot=plot, path=path)):
            drawn.append(name)
        else:
            for suffix in (".csv", ".svg", ".png"):
                path.with_suffix(suffix).unlink(missing_ok=True)
    return drawn


def _save(results: Results, plot: Plot, path: Path) -> bool:
    table = plot.table(results)
    if table.empty:
        return False
    write_csv(table, path.with_suffix(".csv"))
    with matplotlib.style.context(["default", STYLE]):
        figure = plot.draw(table)
        with replacing(path.with_suffix(".svg")) as scratch:
            figure.savefig(scratch, metadata={"Date": None})
        if plot is answer.HEADLINE:
            with replacing(path.with_suffix(".png")) as scratch:
                figure.savefig(scratch, dpi=200)
    return True
