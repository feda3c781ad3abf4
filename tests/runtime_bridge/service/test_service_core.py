"""The service's core in virtual time, on a simulated board."""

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
    design = tmpc.design(clocks=LADDERS_HZ, max_slowdown=BUDGET, switch_latency_s=0.005)
    (folder / "plan").write_bytes(plan_bytes(session_rows(design)))
    return lambda task, state: output_of(program, folder / "plan", state, task)


def test_models_that_share_the_clocks_keep_their_budgets_and_learn_nothing_false(drive, tmp_path):
    out = drive("share", tmp_path)
    # Learners that are not told of each other's levels use 15 to 38% of their budgets.
    assert 0.4 * BUDGET < printed("together_a", out) <= BUDGET, out
    assert 0.6 * BUDGET < printed("together_b", out) <= BUDGET, out
    for name in ("alone_a", "alone_b"):
        assert 0.6 * BUDGET < printed(name, out) <= 1.02 * BUDGET, out
    assert abs(printed("held_a", out)) < 0.005, out  # the other one holds the top


def test_a_week_of_requests_leaves_memory_and_the_folder_flat(drive, tmp_path):
    out = drive("week", tmp_path)
    daily = [int(each) for each in re.findall(r"bytes=(\d+)", out)]
    assert len(daily) == 7
    assert max(daily) - min(daily) < 4096, daily
    assert max(daily) < 4e6
    assert printed("tokens", out) > 7 * 288 * 30
    assert len(os.listdir(tmp_path)) == 3 * 32 + 1  # each user's limit, and the evidence
