"""Runs each part, prints its full table, and rewrites its blocks in the manual."""

import argparse
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import groupby
from pathlib import Path

from experiments import reproduce
from experiments.study import step_replays, tables
from experiments.study.figures import benchmarks, replays, rivals
from experiments.study.figures.blocks import Manual
from experiments.study.figures.plants import TABLES
from tmpc.errors import InputError
from tmpc.files import replacing

ROOT = Path(__file__).parents[3]

_REPLAYS = {"own-hardware": replays.own_hardware, "step-replay": replays.step_replay}
_RIVALS = {"phone-rivals": rivals.on_a_phone, "board-rivals": rivals.on_a_board}
_BENCHMARKS = {
    "outlook": benchmarks.outlook,
    "law-speed": benchmarks.law_speed,
    "hook-cost": benchmarks.hook_cost,
    "task-speed": benchmarks.task_speed,
}
BLOCKS = (*TABLES, *_REPLAYS, *_RIVALS, *_BENCHMARKS)
PARTS = ("step-replay", *TABLES, *_RIVALS, "headline", *_BENCHMARKS)


def _plant_blocks(parts: Sequence[str], plants: int, workers: int | None) -> dict[str, str]:
    seeds = range(tables.FIRST_SEED, tables.FIRST_SEED + plants)
    with ProcessPoolExecutor(workers) as pool:
        scores = tables.plant_scores(pool, parts, seeds)
    for part in parts:
        tables.show(tables.plant_table(part, scores[part]))
    return {part: TABLES[part].block(part, scores[part], seeds) for part in parts}


def _replay_blocks(data: Path, workers: int | None) -> dict[str, str]:
    curves = step_replays.measured_curves(data)
    with ProcessPoolExecutor(workers) as pool:
        scores = tables.replay_scores(pool, curves, tables.FIRST_SEED)
    tables.show(tables.step_replay_table(scores))
    return {name: make(curves, scores) for name, make in _REPLAYS.items()}


def _draw_headline(picture: Path, workers: int | None) -> None:
    with tempfile.TemporaryDirectory() as out, replacing(picture) as scratch:
        if failures := reproduce(out, quick=True, workers=workers).failures:
            raise InputError(
                f"{picture}: is left as it was, as the reproduction failed: {failures}"
            )
        shutil.copyfile(Path(out, "figures", picture.name), scratch)


def _blocks(parts: Sequence[str], flags: argparse.Namespace) -> Iterator[dict[str, str]]:
    """Neighbours with as many plants are run together, as they share those plants' optima."""
    for plants, group in groupby(parts, lambda part: part in TABLES and TABLES[part].plants):
        if plants:
            yield _plant_blocks(list(group), flags.plants or plants, flags.workers)
            continue
        for part in group:
            if part == "step-replay":
                yield _replay_blocks(flags.data, flags.workers)
            elif part == "headline":
                _draw_headline(flags.root / "docs/headline.png", flags.workers)
                print("Redrew docs/headline.png.", file=sys.stderr)
            else:
                yield {part: _RIVALS[part]() if part in _RIVALS else _BENCHMARKS[part](flags.root)}


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        prog="./run.sh figures", description="Rewrites the manual's tables, with their method."
    )
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; default all")
    parser.add_argument("--data", type=Path, help="the measured data sets, for step-replay")
    parser.add_argument("--plants", type=int, help="how many, in place of each table's own number")
    parser.add_argument("--workers", type=int, help="processes; default one for each core")
    parser.add_argument("--root", type=Path, default=ROOT, help="the checkout; default this one")
    flags = parser.parse_args(arguments)
    if unknown := set(flags.parts) - set(PARTS):
        parser.error(f"no such part: {min(unknown)}")
    if any(count is not None and count < 1 for count in (flags.plants, flags.workers)):
        parser.error("--plants and --workers must be at least 1")
    parts = [part for part in PARTS if part in (flags.parts or PARTS)]
    if "step-replay" in parts and not flags.data:
        if flags.parts:
            parser.error("step-replay needs --data")
        print("With no --data, step-replay's tables are left as they are.", file=sys.stderr)
        parts.remove("step-replay")
    try:
        Manual(flags.root, BLOCKS)  # so that a damaged marker does not waste a long run
        for blocks in _blocks(parts, flags):
            Manual(flags.root, BLOCKS).rewrite(blocks)  # read afresh, to keep edits made meanwhile
            print(f"Rewrote {', '.join(blocks)}.", file=sys.stderr)
    except InputError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
