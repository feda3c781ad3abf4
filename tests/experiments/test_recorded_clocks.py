"""A recording that was made with a profile is replayed on all of that device's clocks."""

import math
import random

import pytest

from experiments import RunSpec, compare
from plant_models import FixedClock
from tmpc import trace

CLOCKS = {
    "gpu": (306e6, 612e6, 816e6, 1020e6),
    "cpu": (730e6, 1190e6, 1728e6),
    "memory": (2133e6, 2750e6, 3199e6),
}
TOP = {name: ladder[-1] for name, ladder in CLOCKS.items()}
EXACT = {"device.timing_noise": 0, "device.dram_holdback": 0}


def step_s(setting):
    """Not the simulator's exponent, nor the assumed shares."""
    gpu, cpu, memory = (setting[name] / TOP[name] for name in CLOCKS)
    return 0.01 * (math.hypot(1 / gpu, 3 / memory) + 2 / cpu)


def recorded(path, settings, prefill_s=0.0, kernels=False):
    now_s = 1.0
    with trace.TraceWriter(path, clocks=CLOCKS, source="test") as writer:
        writer.write(trace.RequestStart(now_s))
        steps = [("prefill", TOP)] * bool(prefill_s) + [("decode", each) for each in settings]
        for phase, setting in steps:
            levels = [CLOCKS[name].index(hz) for name, hz in setting.items()]
            for clock, level in enumerate(levels):
                writer.write(trace.LevelApplied(now_s, level, clock))
            end_s = now_s + (prefill_s if phase == "prefill" else step_s(setting))
            if kernels:
                host_s = 0.02 * TOP["cpu"] / setting["cpu"]
                writer.write(trace.KernelRun(1, "gemv", now_s, end_s - host_s, levels[0]))
            writer.write(trace.Step(now_s, end_s, phase))
            writer.write(trace.TokenEnd(now_s := end_s))
    return path


def replayed_s(path, setting, **changes):
    plant = RunSpec(trace=path, settings=EXACT).updated(changes).scenario()
    return plant.run(FixedClock(setting)).time_s / plant.workload.generated_tokens


@pytest.mark.parametrize("kernels", [False, True])
def test_a_governed_recording_shows_what_each_clock_does(tmp_path, kernels):
    chance = random.Random(0)
    settings = [{name: chance.choice(hz) for name, hz in CLOCKS.items()} for _ in range(200)]
    path = recorded(tmp_path / "t", [each for each in settings if each != TOP], kernels=kernels)
    for setting in (TOP, *(TOP | {name: ladder[0]} for name, ladder in CLOCKS.items())):
        assert replayed_s(path, setting) == pytest.approx(step_s(setting), rel=0.04)


def test_at_one_setting_the_assumed_shares_hold_and_no_clock_is_free(tmp_path):
    path, top_s = recorded(tmp_path / "t", [TOP] * 20), step_s(TOP)
    assert replayed_s(path, TOP) == pytest.approx(top_s)
    slow_cpu_s = replayed_s(path, TOP | {"cpu": 730e6}, host_share=0.25)
    assert slow_cpu_s == pytest.approx(top_s * (0.75 + 0.25 * 1728 / 730))
    slow_memory_s = replayed_s(path, TOP | {"memory": 2133e6}, host_share=0, memory_bound=1)
    assert slow_memory_s == pytest.approx(top_s * 3199 / 2133)


def test_a_slow_setting_keeps_its_time_on_a_device_whose_host_overlaps(tmp_path):
    slow = {name: ladder[1] for name, ladder in CLOCKS.items()}
    path = recorded(tmp_path / "t", [slow] * 20)
    assert replayed_s(path, slow, host_overlap=0.8) == pytest.approx(step_s(slow), rel=1e-3)


def test_a_short_prompt_is_known_by_its_phase_and_not_by_its_time(tmp_path):
    recording = RunSpec(trace=recorded(tmp_path / "t", [TOP] * 9, prefill_s=0.05)).recording()
    assert recording.is_prefill.tolist() == [True] + [False] * 9


@pytest.mark.slow
def test_the_comparison_governs_every_clock_and_names_no_phone(tmp_path):
    table = compare(trace=recorded(tmp_path / "t", [TOP] * 100), governors="tmpc")
    assert table.scenario.device.ladders == CLOCKS
    assert "oneplus" not in str(table).lower()
    host = next(each for each in table.outlook.assumptions if each.setting == "replay.host_share")
    assert host.effect > 0
