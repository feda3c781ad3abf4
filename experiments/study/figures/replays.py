"""The manual's tables of the law on measured tables of time and power."""

from collections.abc import Mapping, Sequence
from statistics import median

from experiments.study.figures.layout import POINTS, Measure, block, seed_range
from experiments.study.step_replays import BUDGETS, Curve, best_fixed_saving
from experiments.study.tables import FIRST_SEED, ReplayCase, ReplayScores

_COMMAND = "step-replay --data DIR"
_BUDGET = BUDGETS[0]
_ONE_CLOCK_AIM, _SEVERAL_CLOCKS_AIM = 0.9, 0.8
_NO_ENERGY = 0.0005  # rounds to 0.0%

Curves = Mapping[str, Sequence[Curve]]


def own_hardware(curves: Curves, scores: ReplayScores) -> str:
    rows = [["Device", "Workloads", "tmpc saves", "Best fixed clock saves", "Optimum saves"]]
    for device, own in curves.items():
        runs = scores[ReplayCase(device, _BUDGET, short_steps=False)]
        savings = (
            [-run.over_top for run in runs],
            [best_fixed_saving(curve, _BUDGET) for curve in own],
            [run.optimum for run in runs],
        )
        rows.append([device, str(len(own)), *(f"{median(each):z.1%}" for each in savings)])
    method = (
        f"Simulated from published measurements, with 5 ms switches and a {_BUDGET:.0%} budget. "
        "Each figure is the median energy saved against the top clocks."
    )
    return block(rows, method, _COMMAND)


def step_replay(curves: Curves, scores: ReplayScores) -> str:
    cases = {f"Share at {budget:.0%}": (budget, False) for budget in BUDGETS}
    cases[f"At {_BUDGET:.0%}, 7 ms steps"] = (_BUDGET, True)
    worst = {
        "Worst share": Measure("share", 0),
        "Worst overrun, points": Measure("decode_overrun", 100, POINTS, most=0.01),
        "Worst energy above the top": Measure("over_top", 100, "+z.1%", most=_NO_ENERGY),
    }
    rows = [["Device", *cases, *worst]]
    for device, own in curves.items():
        aim = _ONE_CLOCK_AIM if len(own[0].clocks) == 1 else _SEVERAL_CLOCKS_AIM
        share = Measure("share", 50, least=aim)
        medians = [share.cell(scores[ReplayCase(device, *case)]) for case in cases.values()]
        runs = [run for case, each in scores.items() if case.device == device for run in each]
        rows.append([device, *medians, *(measure.cell(runs) for measure in worst.values())])
    counts = [len(own) for own in curves.values()]
    seeds = seed_range(range(FIRST_SEED, FIRST_SEED + max(counts)))
    return block(rows, f"Simulated from {sum(counts)} measured tables, with {seeds}.", _COMMAND)
