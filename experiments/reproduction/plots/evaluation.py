"""The paper's evaluation: each case, and a change of load."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from experiments.plots import colour
from experiments.reproduction.plots.style import Plot, canvas, governor_legend, marked, reference
from experiments.reproduction.results import Results
from experiments.reproduction.runs.phones import READINGS, STOCK
from experiments.reproduction.scope import PAPER
from experiments.reproduction.scores import CASE
from experiments.sweeps import summarise

_SHOWN = [STOCK, "ztt", "best-fixed", "fixed-mix-dip", *READINGS, "tmpc", "oracle"]
_CASE_METRICS = {
    "power_w": "power\n(W)",
    "energy_j_per_token": "energy\n(J/token)",
    "saving": "energy\nsaved (%)",
    "tokens_per_s": "speed\n(tokens/s)",
    "peak_temperature_c": "die's peak\n(°C)",
}
_SMOOTHING_TOKENS = 5


def _cases_table(results: Results) -> pd.DataFrame:
    runs = results.select("evaluation", conditions=PAPER)
    shown = runs[runs["governor"].isin(_SHOWN)]
    return summarise(shown, by=[*CASE, "governor"], metrics=list(_CASE_METRICS))


def _cases(table: pd.DataFrame) -> Figure:
    loads = table.groupby("background", sort=False)
    figure, grid = canvas(4.7, len(_CASE_METRICS), len(loads), sharex=True, sharey="row")
    for column, (background, rows) in zip(grid.T, loads, strict=True):
        column[0].set_title("no background load" if background == "none" else background)
        for offset, governor in zip(np.linspace(-0.35, 0.35, len(_SHOWN)), _SHOWN, strict=True):
            cases = rows[rows["governor"] == governor]
            at = np.arange(len(cases)) + offset
            for axes, metric in zip(column, _CASE_METRICS, strict=True):
                style = {"linestyle": "", "markersize": 2.6, "elinewidth": 0.6, **marked(governor)}
                scale = 100 if metric == "saving" else 1
                axes.errorbar(at, scale * cases[metric], scale * cases[f"{metric}_ci"], **style)
        for axes in column:
            for case in range(1, len(cases), 2):
                axes.axvspan(case - 0.5, case + 0.5, color="#F0F0F0", linewidth=0)
        models = cases["model"].str.extract("([a-z]+)")[0]
        column[-1].set_xticks(range(len(cases)), models, rotation=35, ha="right", fontsize=7)
        column[-1].set_xlim(-0.5, len(cases) - 0.5)
        phones = pd.Series(range(len(cases))).groupby(list(cases["device"])).mean()
        below = column[-1].secondary_xaxis(-0.8)
        below.set_xticks(phones, phones.index.str.removesuffix("-paper"), fontsize=7)
        below.tick_params(length=0)
        below.spines["bottom"].set_visible(False)
    for axes, title in zip(grid[:, 0], _CASE_METRICS.values(), strict=True):
        axes.set_ylabel(title)
    governor_legend(figure, _SHOWN)
    return figure


def _reaction(table: pd.DataFrame) -> Figure:
    figure, (clock, debt) = canvas(2.3, 1, 2)
    for name, rows in table.groupby("governor", sort=False):
        smooth_mhz = rows["busy_hz"].rolling(_SMOOTHING_TOKENS).mean() / 1e6
        clock.plot(rows["token"], smooth_mhz, color=colour(str(name)))
        debt.plot(rows["token"], rows["debt_s"], color=colour(str(name)))
    clock.set_ylabel(f"clock in kernels (MHz),\nmean of {_SMOOTHING_TOKENS} tokens")
    debt.set_ylabel("time over the budget (s)")
    reference(debt, y=0)
    for axes in (clock, debt):
        reference(axes, x=0)
        axes.set_xlabel("tokens since the load arrived")
    governor_legend(figure, table["governor"].unique(), lines=True)
    return figure


CASES = Plot(_cases_table, _cases)
REACTION = Plot(lambda results: results["reaction"], _reaction)
