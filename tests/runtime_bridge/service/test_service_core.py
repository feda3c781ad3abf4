"""The service's core in virtual time, on a simulated board."""

import json
import os
import re

import pytest
from c_programs import ROOT, SERVICE_CORE, build_c, output_of
from shim_programs import printed
from three_clocks import LADDERS_HZ

import tmpc
from runtime_bridge.plan import plan_bytes, session_rows

pytestmark = pytest.mark.slow

BUDGET = 0.1


@pytest.fixture(scope="module")
def drive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("service")
    sources = [ROOT / "tests/support/service_driver.c", *SERVICE_CORE]
    program = build_c(folder / "driver", sources, "-O1")

    def run(task, state, *requests, clocks=LADDERS_HZ):
        design = tmpc.design(clocks=clocks, max_slowdown=BUDGET, switch_latency_s=0.005)
        (folder / "plan").write_bytes(plan_bytes(session_rows(design)))
        return output_of(program, folder / "plan", state, task, *map(str, requests))

    return run


def status_in(out):
    return json.loads(out.splitlines()[-1])


def test_models_that_share_the_clocks_keep_their_budgets_and_learn_nothing_false(drive, tmp_path):
    out = drive("share", tmp_path)
    # Learners that are not told of each other's levels use 15 to 38% of their budgets.
    assert 0.4 * BUDGET < printed("together_a", out) <= BUDGET, out
    assert 0.6 * BUDGET < printed("together_b", out) <= BUDGET, out
    for name in ("alone_a", "alone_b"):
        assert 0.6 * BUDGET < printed(name, out) <= 1.02 * BUDGET, out
    assert abs(printed("held_a", out)) < 0.005, out  # the other one holds the top


def test_a_client_with_wrong_times_costs_no_other_its_budget(drive, tmp_path):
    out = drive("wrong", tmp_path)
    assert 0.6 * BUDGET < printed("behind_b", out) <= 1.02 * BUDGET, out
    assert printed("beside_a", out) <= BUDGET, out
    assert 0.6 * BUDGET < printed("after_a", out) <= 1.02 * BUDGET, out


def test_a_new_temperature_limit_acts_within_a_prompt_and_lapses_while_idle(drive, tmp_path):
    out = drive("heat", tmp_path)
    assert printed("hot_speed", out) < 0.5, out
    assert printed("cooled_speed", out) > 0.8, out


def test_the_status_gives_the_true_saving(drive, tmp_path):
    out = drive("compare", tmp_path, 150)
    saving = status_in(out)["saving"]
    assert 0.1 < saving["low"] < printed("saving", out) < saving["high"], out
    assert saving["high"] - saving["low"] < 0.1


def test_it_stands_down_for_a_better_stock_governor_until_the_clocks_change(drive, tmp_path):
    def after(requests, **options):
        out = drive("beaten", tmp_path, requests, **options)
        return status_in(out), printed("touched", out)

    status, touched = after(150)
    assert (status["comparison"]["state"], touched) == ("stood down", 0)
    (learned,) = status["models"]
    status, touched = after(5, clocks=LADDERS_HZ | {"cpu": LADDERS_HZ["cpu"][:-1]})
    assert (status["comparison"]["state"], touched) == ("measuring", 5)
    assert status["models"][0]["steps"] <= status["tokens"]
    status, touched = after(5)
    assert (status["comparison"]["state"], touched) == ("stood down", 0)
    assert status["models"][0]["steps"] == learned["steps"] > 0


def test_what_four_models_learn_on_six_clocks_is_kept(drive, tmp_path):
    assert printed("steps", drive("largest", tmp_path)) == 4


def test_a_week_of_requests_leaves_memory_and_the_folder_flat(drive, tmp_path):
    out = drive("week", tmp_path)
    daily = [int(each) for each in re.findall(r"bytes=(\d+)", out)]
    print(f"bytes on the heap at each day's end: {daily}")
    assert len(daily) == 7
    assert max(daily) - min(daily) < 4096, daily
    assert max(daily) < 4e6
    assert printed("tokens", out) > 7 * 288 * 30
    assert len(os.listdir(tmp_path)) == 3 * 32 + 1  # each user's limit, and the evidence
