"""Chat on a random board with three slow clocks."""

import math
from dataclasses import replace

from experiments.conditions.common import Columns
from experiments.governors import GOVERNORS
from experiments.search import find_best_fixed, find_step_oracle
from experiments.study.board_trials import step_design
from experiments.study.random_boards import random_board
from plant_models import Result
from plant_models.workload import PHASES

OPTIMUM = "step-oracle"


def chat(seed: int, requests: int, max_slowdown: float) -> list[Columns]:
    """A row for each governor. All meet the same requests, noise and load."""
    board = random_board(seed)
    work = replace(board.workload, arrivals=board.workload.arrivals[:requests])
    board = replace(board, workload=work, max_slowdown=max_slowdown)
    runs = {
        "stock": board.run(GOVERNORS["stock"].prepare(board, {}).governor),
        "best-fixed": find_best_fixed(board)[1],
        "tmpc": board.run(step_design(board).controller()),
        OPTIMUM: find_step_oracle(board)[1],
    }
    return [
        {
            "seed": seed,
            "governor": name,
            "settings": len(board.device.settings()),
            "requests": len(run.replies),
            "max_slowdown": max_slowdown,
            "saving": board.saving(run),
            "optimum_saving": board.saving(runs[OPTIMUM]),
            **{f"{phase}_slowdown": board.phase_slowdown(run, phase) for phase in PHASES},
            "first_token_slowdown": _first_token_s(run) / _first_token_s(board.top) - 1,
        }
        for name, run in runs.items()
    ]


def _first_token_s(run: Result) -> float:
    return run.first_token.mean_s if run.first_token else math.nan
