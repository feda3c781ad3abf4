"""The C session under the sanitizers, and the manual's C example."""

import os
import shutil

import pytest
from c_programs import SANITIZE, SESSION, build_c, output_of
from manual import blocks
from native_builds import session_driver

import tmpc
from runtime_bridge.plan import plan_bytes, session_rows
from tmpc.trace import KernelRun, Step, TokenEnd, TraceReader

CHECKERS = [
    pytest.param(SANITIZE, id="ASan and UBSan"),
    pytest.param(["-g", "-fsanitize=thread"], id="TSan", marks=pytest.mark.slow),
]


LADDER_HZ = [3e8, 6e8, 9e8]
PAPER = tmpc.design(LADDER_HZ, law="turboinfer", switch_latency_s=2e-6)
THREE = tmpc.design(
    clocks=dict.fromkeys(("gpu", "cpu", "memory"), LADDER_HZ), switch_latency_s=1e-4
)


@pytest.fixture(params=CHECKERS)
def drive(request, tmp_path):
    command = [session_driver(*request.param), tmp_path / "plan"]
    # The sanitizers' memory maps do not fit every kernel's address randomisation.
    if shutil.which("setarch"):
        command = ["setarch", "-R", *command]

    def run(design, *words):
        (tmp_path / "plan").write_bytes(plan_bytes(session_rows(design)))
        return [*map(int, output_of(*command, *words).split())]

    return run


@pytest.mark.parametrize("clock", ["fast", "slow"])
def test_three_threads_lose_no_record(drive, tmp_path, clock):
    kernels, tokens, writes, held, warnings = drive(PAPER, clock, tmp_path / "trace", "0")
    assert (kernels, tokens, held, warnings) == (120_000, 1200, 0, 0)
    assert writes > 1
    with TraceReader(tmp_path / "trace") as reader:
        kinds = [type(record) for record in reader]
    assert (kinds.count(KernelRun), kinds.count(TokenEnd)) == (kernels, tokens)


@pytest.mark.parametrize("clock", ["fast", "slow"])
@pytest.mark.parametrize(("design", "write"), [(PAPER, 2), (THREE, 1)], ids=["one", "three"])
def test_when_a_clock_breaks_all_are_restored_with_one_warning(drive, clock, design, write):
    assert drive(design, clock, os.devnull, str(write))[2:] == [write, 0, 1]


def test_three_threads_step_three_clocks(drive):
    _, tokens, writes, held, warnings = drive(THREE, "fast", os.devnull, "0")
    assert (tokens > 0, writes > 0, held, warnings) == (True, True, 0, 0)


def test_the_law_learns_from_power_and_nothing_from_stock_requests(drive):
    learned, governed, _ = drive(THREE, "learn", "5", "0")
    assert governed == 3000
    assert drive(THREE, "learn", "5", "1") == [learned, governed, 0]
    assert drive(THREE, "learn", "nan", "0")[0] != learned


@pytest.mark.slow
def test_the_manuals_example_records_a_trace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (source,) = blocks("session.md", "c")
    (tmp_path / "loop.c").write_text(source)
    (tmp_path / "device.plan").write_bytes(plan_bytes(session_rows(None, trace="run.trace")))
    output_of(build_c(tmp_path / "loop", ["loop.c", *SESSION]))
    with TraceReader("run.trace") as reader:
        steps = [(each.phase, each.context) for each in reader if isinstance(each, Step)]
    assert steps == [("prefill", 0), *(("decode", context) for context in range(40, 100))]
