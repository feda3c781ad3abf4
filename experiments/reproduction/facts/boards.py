"""What the report says of chat on boards with three clocks."""

from typing import Any

import pandas as pd

from experiments.reproduction.results import Results
from experiments.reproduction.scores import TIE
from experiments.reproduction.wording import percent, percent_label, percent_range
from experiments.results import NEAR_MISS
from experiments.study.board_trials import WORTHWHILE_SAVING


def chat(results: Results) -> dict[str, Any]:
    runs = results["chat"]
    savings = runs.pivot(index="seed", columns="governor", values="saving")
    first = runs.drop_duplicates("seed")
    return {
        "boards": len(first),
        "requests": int(first["requests"].min()),
        "settings": f"{first['settings'].min():,} to {first['settings'].max():,}",
        "worthwhile": int((first["optimum_saving"] > WORTHWHILE_SAVING).sum()),
        "worthwhile_saving": percent_label(WORTHWHILE_SAVING),
        "behind_fixed": int((savings["tmpc"] < savings["best-fixed"] - TIE).sum()),
        "governors": {name: _summary(rows) for name, rows in runs.groupby("governor", sort=False)},
    }


def _summary(runs: pd.DataFrame) -> dict[str, Any]:
    worthwhile = runs[runs["optimum_saving"] > WORTHWHILE_SAVING]
    shares = worthwhile["saving"] / worthwhile["optimum_saving"]
    slower = runs[["prefill_slowdown", "decode_slowdown"]].max(axis="columns")
    spans = {
        span: [percent(runs[f"{span}_slowdown"].agg(how)) for how in ("median", "max")]
        for span in ("prefill", "decode", "first_token")
    }
    return spans | {
        "saving": percent(runs["saving"].median()),
        "savings": percent_range(runs["saving"], 1),
        "share": percent(shares.median(), 0),
        "least_share": percent(shares.min(), 0),
        "kept": int((slower <= runs["max_slowdown"] + NEAR_MISS).sum()),
    }
