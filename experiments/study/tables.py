"""The study's full tables: python -m experiments.study.tables [PART ...]."""

import argparse
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor
from functools import partial
from itertools import count, product, repeat
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from experiments.study import cases, proof_trials, step_replays
from experiments.study import measured_tables as replay
from experiments.study.board_trials import BoardConditions, StepScore, board_score
from experiments.study.cases import ABLATION
from experiments.study.trials import rival_score, score, thermal_score
from tmpc.errors import InputError

__all__ = ["ABLATION", "FIRST_SEED", "PARTS", "main"]

FIRST_SEED = 400_000  # the law was developed on lower seeds

# heading: (the score's field, percentiles, format). With no percentiles, how many have a value.
Columns = Mapping[str, tuple[str, Sequence[float], str]]
OVERRUN: Columns = {
    "slowdown less budget: p10 / median / worst": ("overrun", (10, 50, 100), "+.2%")
}
SHARES: Columns = {
    "share of oracle: worst / p10 / median / p90": ("share", (0, 10, 50, 90), ".1%"),
    "best fixed clock's share: median": ("fixed_share", (50,), ".0%"),
    **OVERRUN,
}
ENERGIES: Columns = {
    "energy over best fixed: p10 / median / p90": ("over_fixed", (10, 50, 90), ".3f"),
    "over top: worst": ("over_top", (100,), ".3f"),
    **OVERRUN,
}
TEMPERATURES: Columns = {
    "peak less limit, °C: p10 / median / worst": ("overshoot_c", (10, 50, 100), "+.2f"),
    "faster than fixed: worst / p10 / median / p90": ("speed_up", (0, 10, 50, 90), "+.1%"),
}
LEADS: Columns = {
    "share of oracle: worst / p10 / median": ("share", (0, 10, 50), ".1%"),
    "`fixed-mix-dip`'s: p10 / median": ("rival_share", (10, 50), ".1%"),
    "lead: worst / p10 / median": ("lead", (0, 10, 50), "+.1%"),
}
STEPS: Columns = {
    "optimum's saving: median": ("optimum", (50,), "z.1%"),
    "runs with over 3%": ("share", (), ""),
    "their share of it: worst / p10 / median": ("share", (0, 10, 50), ".1%"),
    "decode less budget: worst": ("decode_overrun", (100,), "+.2%"),
    "prefill less budget: worst": ("prefill_overrun", (100,), "+.2%"),
    "replies beyond twice the budget: worst": ("slow_replies", (100,), ".1%"),
    "energy over top: worst": ("over_top", (100,), "+z.2%"),
}
DECODE_STEPS = {heading: column for heading, column in STEPS.items() if "prefill" not in heading}
PROOF: Columns = {
    "true saving: median": ("saving", (50,), "z.1%"),
    "error: p10 / median / p90": ("error", (10, 50, 90), "+z.1%"),
    "half width: median": ("half_width", (50,), ".1%"),
    "covers the saving": ("covers_saving", (), ""),
    "at every look": ("always_covers", (), ""),
    "that of a run with no stock requests": ("covers_undisturbed", (), ""),
    "covers the slowdown": ("covers_slowdown", (), ""),
    "requests until known: median": ("known_after", (50,), ".0f"),
    "reach ±3 points": ("narrow_after", (), ""),
    "their requests: p10 / median / p90": ("narrow_after", (10, 50, 90), ".0f"),
    "stock requests: median": ("stock_share", (50,), ".0%"),
    "their share at the end: median": ("last_share", (50,), ".0%"),
    "saving lost: median / p90": ("cost", (50, 90), "z.1%"),
    "stood down": ("stood_down", (), ""),
    "after requests: median": ("stood_down", (50,), ".0f"),
    "wrongly": ("wrongly_down", (), ""),
}


class Part(NamedTuple):
    cases: Mapping[str, Any]
    trial: Callable[[int, Any], Any]  # scores one case on one seed's plant
    columns: Columns


class ReplayCase(NamedTuple):
    device: str
    budget: float
    short_steps: bool


Scores = Mapping[str, Sequence[Any]]  # by case, with one for each plant
ReplayScores = Mapping[ReplayCase, Sequence[StepScore]]  # with one for each of the device's curves

PARTS = {
    "steps": Part(cases.BOARDS, board_score, STEPS),
    "saving": Part(cases.SAVING, score, SHARES),
    "rival": Part(cases.RIVAL, rival_score, LEADS),
    "latency": Part(cases.LATENCY, score, ENERGIES),
    "memory-bound": Part(cases.MEMORY_BOUND, score, ENERGIES),
    "thermal": Part(cases.THERMAL, thermal_score, TEMPERATURES),
    "ablation": Part(ABLATION, score, SHARES),
    "kernel-ablation": Part(cases.KERNEL_ABLATION, score, SHARES),
    "heat-ablation": Part(cases.HEAT_ABLATION, thermal_score, TEMPERATURES),
    "step-ablation": Part(cases.step_ablation(BoardConditions()), board_score, STEPS),
    "short-ablation": Part(
        cases.step_ablation(BoardConditions(traffic="short")), board_score, STEPS
    ),
    "blind-ablation": Part(cases.step_ablation(BoardConditions(blind=True)), board_score, STEPS),
    "proof": Part(proof_trials.CHAT, proof_trials.proof_score, PROOF),
    "hard-proof": Part(proof_trials.HARD, proof_trials.proof_score, PROOF),
}
LONG_PARTS = ("proof", "hard-proof")  # run only when named, as stock is slow to simulate
DATA_PARTS = ("step-replay", "replay")


def show(table: str) -> None:
    print(table, end="\n\n", flush=True)


def markdown(
    headings: Sequence[str], rows: Iterable[Sequence[str]], rules: Sequence[str] = ()
) -> str:
    lines = [headings, rules or ["---"] * len(headings), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cells(scores: Sequence[Any], columns: Columns) -> Iterator[str]:
    for field, percentiles, form in columns.values():
        values = np.array([getattr(each, field) for each in scores])
        values = values[~np.isnan(values)]
        if percentiles and values.size:
            yield " / ".join(format(x, form) for x in np.percentile(values, percentiles))
        else:
            yield "none" if percentiles else f"{values.size} of {len(scores)}"


def _score_seed(parts: Sequence[str], seed: int) -> dict[tuple[str, str], Any]:
    """All the parts in one process, which computes each plant's references only once."""
    return {
        (part, name): PARTS[part].trial(seed, conditions)
        for part in parts
        for name, conditions in PARTS[part].cases.items()
    }


def plant_scores(pool: Executor, parts: Sequence[str], seeds: range) -> dict[str, Scores]:
    plants = list(pool.map(partial(_score_seed, parts), seeds))
    return {
        part: {name: [plant[part, name] for plant in plants] for name in PARTS[part].cases}
        for part in parts
    }


def plant_table(part: str, scores: Scores) -> str:
    columns, plants = PARTS[part].columns, max(map(len, scores.values()))
    rows = ([name, *_cells(each, columns)] for name, each in scores.items())
    return markdown([f"{part}: {plants} plants", *columns], rows)


def replay_scores(
    pool: Executor, curves: Mapping[str, Sequence[step_replays.Curve]], first_seed: int
) -> ReplayScores:
    runs = {}
    for device, own in curves.items():
        short = [curve.with_step(step_replays.SHORT_STEP_S) for curve in own]
        for is_short, budget in product((False, True), step_replays.BUDGETS):
            runs[ReplayCase(device, budget, is_short)] = pool.map(
                step_replays.replay_score,
                short if is_short else own,
                repeat(budget),
                count(first_seed),
            )
    return {case: list(scores) for case, scores in runs.items()}


def step_replay_table(scores: ReplayScores) -> str:
    rows = (
        [f"{device}, {budget:.0%}{', 7 ms steps' * is_short}", *_cells(each, DECODE_STEPS)]
        for (device, budget, is_short), each in scores.items()
    )
    return markdown(["step-replay", *DECODE_STEPS], rows)


def replay_table(data: Path) -> str:
    def row(name: str, runs: Sequence[replay.Replay]) -> list[str]:
        def span(values: Iterable[float]) -> str:
            ends = np.percentile(list(values), (0, 50, 100) if len(runs) > 1 else (50,))
            return " / ".join(f"{value:z.1%}" for value in ends)

        shares = [run.saving / run.oracle_saving for run in runs if run.oracle_saving > 0.02]
        reach = f"; {sum(share >= 0.75 for share in shares)} reach 75%" if len(shares) > 1 else ""
        share = span(shares) + reach if shares else "none to get"
        return [name, *map(span, zip(*runs, strict=True)), share]

    tables = replay.gtx_tables(data / "gtx1080ti_kernels").values()
    mixed = [replay.run(replay.table_scenario("gtx", kernels)) for kernels in tables]
    alone = [
        replay.run(replay.table_scenario("gtx", {name: table}))
        for kernels in tables
        for name, table in kernels.items()
    ]
    worthwhile = [run for run in alone if run.oracle_saving > 0.02]
    rest = [run for run in alone if run.oracle_saving <= 0.02]
    rows = [
        row("Jetson TX2, VGG-19", [replay.run(replay.tx2_scenario(data / "tx2_vgg19"))]),
        row(f"GTX 1080 Ti, the {len(worthwhile)} curves with over 2% to save", worthwhile),
        row(f"GTX 1080 Ti, the other {len(rest)}", rest),
        row(f"GTX 1080 Ti, all kernels in turn, at {len(mixed)} memory clocks", mixed),
        row(
            "Jetson Orin NX, Qwen2.5-1.5B",
            [replay.run(replay.orin_scenario(data / "orin_nx_qwen"))],
        ),
    ]
    headings = ["replay: least / median / most", "oracle's saving", "saving", "slowdown", "share"]
    return markdown(headings, rows)


def main() -> None:
    known = [*PARTS, *DATA_PARTS]
    parser = argparse.ArgumentParser(description="Scores the default law. All runs are simulated.")
    parser.add_argument(
        "parts", nargs="*", help=f"of {', '.join(known)}; default all but the proofs"
    )
    parser.add_argument("--plants", type=int, default=200, help="how many; default 200")
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    parser.add_argument("--data", type=Path, help="the folder of measured data sets, for replays")
    parser.add_argument("--workers", type=int, help="processes; default one for each core")
    flags = parser.parse_args()
    parts = flags.parts or [p for p in (known if flags.data else PARTS) if p not in LONG_PARTS]
    if unknown := set(parts) - set(known):
        parser.error(f"no such part: {min(unknown)}")
    if set(parts) & set(DATA_PARTS) and not flags.data:
        parser.error("a replay needs --data")
    if (
        flags.plants < 1
        or flags.first_seed < 0
        or (flags.workers is not None and flags.workers < 1)
    ):
        parser.error("--plants and --workers must be at least 1, and --first-seed at least 0")
    seeds = range(flags.first_seed, flags.first_seed + flags.plants)
    try:
        with ProcessPoolExecutor(flags.workers) as pool:
            if "step-replay" in parts:
                curves = step_replays.measured_curves(flags.data)
                show(step_replay_table(replay_scores(pool, curves, flags.first_seed)))
            if "replay" in parts:
                show(replay_table(flags.data))
            for part, scores in plant_scores(pool, [p for p in parts if p in PARTS], seeds).items():
                show(plant_table(part, scores))
    except InputError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
