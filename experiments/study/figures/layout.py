"""How a table of the manual is set: one figure to a cell, and then a line of method."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from experiments.study.tables import markdown

POINTS = "points"  # a format, for a difference between two shares


class Measure(NamedTuple):
    """A percentile of one field of the scores, or with none, how many of them have a value."""

    field: str
    percentile: float | None = None
    form: str = "z.0%"
    least: float = -math.inf  # the aims; a figure that misses one is bold
    most: float = math.inf

    def cell(self, scores: Sequence[Any]) -> str:
        values = np.array([getattr(each, self.field) for each in scores])
        values = values[~np.isnan(values)]
        if self.percentile is None:
            return str(values.size)
        if not values.size:
            return "none"
        value = np.percentile(values, self.percentile)
        text = f"{100 * value:+z.2f}" if self.form == POINTS else format(value, self.form)
        return text if self.least <= value <= self.most else f"**{text}**"


def block(rows: Iterable[Sequence[str]], method: str, command: str) -> str:
    """The first row has the headings."""
    headings, *body = rows
    rules = ["---", *["--:"] * (len(headings) - 1)]
    return f"{markdown(headings, body, rules)}\n\n*{method} Made by `./run.sh figures {command}`.*"


def seed_range(seeds: range) -> str:
    return f"seeds {seeds[0]:,} to {seeds[-1]:,}"
