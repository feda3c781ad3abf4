"""The step law on the simulator's random boards and on measured tables."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import tmpc
from experiments.study import ablations, step_replays
from experiments.study.board_trials import BoardConditions, board_score, step_design, step_score
from experiments.study.random_boards import random_board
from experiments.study.trials import tuned
from plant_models import FixedClock

DATA = Path(__file__).parents[3] / "shared/data"
SEEDS = range(100_000, 100_006)  # the manual's figures come from other seeds

needs_data = pytest.mark.skipif(not DATA.is_dir(), reason=f"no measured data sets in {DATA}")


def assert_safe(runs):
    assert max(run.decode_overrun for run in runs) < 0.01
    assert max(run.prefill_overrun for run in runs) < 0.02
    assert not any(run.slow_replies > 0.05 for run in runs)
    assert max(run.over_top for run in runs) < 0.01


def test_a_board_is_the_same_under_any_traffic():
    chat, short, restart = (random_board(3, traffic) for traffic in ("chat", "short", "restart"))
    assert chat.device == short.device == restart.device != random_board(4).device
    assert chat.workload.kernels == short.workload.kernels == restart.workload.kernels
    assert [len(each.workload.arrivals) for each in (chat, short, restart)] == [120, 600, 8]
    assert short.workload.generated_tokens / 600 == pytest.approx(4, abs=0.2)
    assert restart.workload.arrivals != chat.workload.arrivals[:8]


def test_the_score_catches_a_governor_that_breaks_the_budget():
    board = random_board(3, "restart")
    lowest = {name: ladder[0] for name, ladder in board.device.ladders.items()}
    slow = step_score(board, board.run(FixedClock(lowest)), optimum=0.1)
    assert min(slow.decode_overrun, slow.prefill_overrun) > 0.5
    assert slow.slow_replies == 1
    top = step_score(replace(board, max_slowdown=0.1), board.top, optimum=0.02)
    assert top[2:] == (-0.1, -0.1, 0, 0)
    assert math.isnan(top.share)


def test_prefill_leaves_the_clocks_up_for_a_reply_that_is_in_debt():
    """Here the switch back takes much of a reply, so decoding at the top could not repay it."""
    board = random_board(117, "short")
    assert board.overrun(board.run(step_design(board).controller()), "decode") < 0.005


def test_a_replays_optimum_mixes_two_rows():
    hz, time_s, power_w = np.array([[5e8], [1e9]]), np.array([0.06, 0.05]), np.array([5.0, 10.0])
    run = step_replays.replay_score(step_replays.Curve(["gpu"], hz, time_s, power_w), 0.05, seed=0)
    assert run.optimum == pytest.approx(0.25 * 0.4)  # a quarter of the steps, each saving 40%
    assert run.share > 0.9
    assert_safe([run])


@pytest.mark.parametrize("variants", [ablations.STEP_LAW, ablations.KERNEL_LAW, ablations.HEAT])
def test_each_ablation_names_constants_of_the_law(variants):
    controller = tmpc.design([5e8, 1e9]).controller()
    for tuning in variants.values():
        tuned(controller, tuning)
    with pytest.raises(tmpc.DesignError, match="not one of the constants"):
        tuned(controller, (("no_such_constant", 0.0),))


@pytest.mark.slow
def test_chat_on_random_boards():
    runs = [board_score(seed, BoardConditions()) for seed in SEEDS]
    assert_safe(runs)
    assert np.nanmedian([run.share for run in runs]) > 0.9


@pytest.mark.slow
def test_eight_requests_after_a_restart():
    shares = [board_score(seed, BoardConditions(traffic="restart")).share for seed in SEEDS]
    assert np.nanmedian(shares) > 0.85


@pytest.mark.slow
def test_short_replies_keep_their_budgets():
    assert_safe([board_score(seed, BoardConditions(traffic="short")) for seed in SEEDS])


@pytest.fixture(scope="module")
def curves():
    return step_replays.measured_curves(DATA)


def replays(curves, most=3):
    """A few of a device's curves at each budget, with their own steps and with short ones."""
    chosen = curves[:: math.ceil(len(curves) / most)]
    chosen += [curve.with_step(step_replays.SHORT_STEP_S) for curve in chosen]
    return [
        step_replays.replay_score(curve, budget, SEEDS[0])
        for curve in chosen
        for budget in step_replays.BUDGETS
    ]


@needs_data
@pytest.mark.slow
@pytest.mark.parametrize(
    ("device", "share"),
    [
        ("Jetson TX2", 0.9),
        ("Jetson AGX Orin", 0.9),
        ("V100", 0.9),
        ("A100", 0.9),
        ("Jetson AGX Xavier, three clocks", 0.8),
    ],
)
def test_measured_tables(curves, device, share):
    runs = replays(curves[device])
    assert_safe(runs)
    assert np.nanmedian([run.share for run in runs]) > share


@needs_data
@pytest.mark.slow
@pytest.mark.parametrize("device", ["GTX 1080 Ti", "Jetson Orin NX"])
def test_tables_with_little_to_save_cost_no_energy(curves, device):
    runs = replays(curves[device])
    assert min(run.optimum for run in runs) < 0.001
    assert_safe(runs)
