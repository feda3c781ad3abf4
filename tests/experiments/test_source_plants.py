"""The plants that are built from a source's conditions: they meet those, and read nothing else."""

import ast
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import tmpc
from experiments import RunSpec
from experiments.conditions import run_condition
from experiments.conditions.common import CPU, NPU
from experiments.reproduction.plants import genie, paper
from plant_models import load_device
from plant_models.catalogue import locate

BATTERIES_WH = {"oneplus-8-paper": 16.6, "galaxy-note-10-paper": 13.5}


def decoding(spec, **device):
    """A plant whose every token is a decoded one."""
    plant = spec.plant
    workload = replace(plant.workload, kernels=plant.workload.phase("decode"))
    return replace(plant, workload=workload, device=replace(plant.device, **device))


@pytest.mark.parametrize("phone", BATTERIES_WH)
def test_the_papers_phones_meet_t1_to_t3(phone):
    hours, wastes = [], []
    for model in paper.MODELS:
        spec = RunSpec(device=phone, model=model, governors=())
        spec = spec.updated({"tokens": 12, "requests": 2, "idle_s": 2})
        plant = decoding(spec)
        run = plant.run(spec.prepared("msm-adreno-tz"), timeline=range(11, 12))
        segments = run.timeline.segments

        assert 3.11 <= run.power_w / plant.device.base_power_w <= 6.15
        hours.append(BATTERIES_WH[phone] / run.power_w)

        assert len(plant.workload.kernels) >= 200
        assert 0.74 <= run.stall_share <= 0.9171
        arithmetic_s = decoding(spec, memory_bytes_per_s=1e15).top.busy_s
        assert decoding(spec, ops_per_cycle=1e7).top.busy_s > 1.5 * arithmetic_s

        assert (run.switches, run.mean_busy_hz) == (0, pytest.approx(plant.device.top_hz))
        powered_s = sum(each.end_s - each.start_s for each in segments if each.idle and each.gpu_w)
        assert 0.3 <= powered_s <= 0.8
        uses = run.timeline.operators()
        wastes.append(uses[None].gpu_j / sum(use.gpu_j for use in uses.values()))

    assert BATTERIES_WH[phone] / plant.device.base_power_w == pytest.approx(15, rel=0.01)
    assert min(hours) == pytest.approx(2.5, rel=0.02)
    assert max(wastes) == pytest.approx(0.533, abs=0.005)


@pytest.mark.parametrize("phone", BATTERIES_WH)
def test_they_hold_the_top_clock_for_good(phone):
    spec = RunSpec(device=phone, model="redpajama-3b", governors=()).updated({"tokens": 30})
    assert decoding(spec, body_time_s=1, die_time_s=1).top.throttled_s == 0


def assert_derived(name, base, settings):
    expected = vars(RunSpec(device=base, governors=()).updated(settings).plant.device)
    for key, value in vars(load_device(name)).items():
        if key not in ("name", "origins"):
            close = pytest.approx(expected[key], rel=1e-3) if f"device.{key}" in settings else None
            assert value == (expected[key] if close is None else close), key


@pytest.mark.parametrize("base", paper.BATTERIES_WH)
def test_their_files_are_what_the_procedure_gives_without_running_a_law(base, monkeypatch):
    monkeypatch.delattr(tmpc, "design")
    settings = paper.paper_settings(RunSpec(device=base, governors=()), paper.Conditions())
    assert_derived(f"{base}-paper", base, settings)


def test_their_construction_reads_no_figure_of_t13():
    sources = list(Path(paper.__file__).parent.glob("*.py"))
    for path in [*sources, *(locate("device", phone) for phone in BATTERIES_WH)]:
        text = path.read_text(encoding="utf-8")
        assert not re.search(r"T13|42\.6|48\.3|\.426|\.483|claims\.toml", text), path
    nodes = (node for path in sources for node in ast.walk(ast.parse(path.read_bytes())))
    imported = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    own = {name for name in imported if name.startswith("experiments.reproduction")}
    assert own
    assert all(name.startswith("experiments.reproduction.plants.") for name in own)


@pytest.mark.parametrize(("stalls", "seed"), [("gaps", 0), ("waits", 3)])
def test_a_drawn_phone_meets_what_was_drawn_for_it(stalls, seed):
    brief = RunSpec(governors=()).updated({"tokens": 6})
    spec, drawn = paper.draw_phone(brief, stalls, np.random.default_rng(seed))
    run, device = decoding(spec).top, spec.plant.device
    working = decoding(spec, memory_bytes_per_s=1e15).top if stalls == "waits" else run
    working_j = working.busy_s * (device.dynamic_power_w + device.leakage_w)
    whole_j = run.objective_j(drawn["waste_of"])

    assert 1 - working.busy_s / run.time_s == pytest.approx(drawn["stall_share"], abs=0.005)
    everyday_w = BATTERIES_WH[f"{spec.device}-paper"] / 15
    assert run.power_w / everyday_w == pytest.approx(drawn["power_ratio"], rel=0.02)
    assert (run.gpu_energy_j - working_j) / whole_j == pytest.approx(0.533, abs=0.01)


def test_conditions_that_no_gpu_can_meet_are_refused():
    conditions = paper.Conditions(power_ratio=3.11, host_share=0.25, waste_of="device")
    with pytest.raises(paper.Impossible):
        paper.paper_settings(RunSpec(governors=()), conditions, paper.MODELS[:1])


def test_the_guides_devices_meet_g4_and_g5():
    def speed(device, model, prompt):
        return run_condition("speed", devices=[device], models=[model], prompts=[prompt])[0]

    large = speed("genie-npu", "llama-2-7b", 1024)
    assert (large["prefill_s"], large["decode_s"]) == pytest.approx((1.8, 0.062), rel=0.01)
    assert speed("genie-npu", "llama-3.2-3b", 1024)["tokens_per_s"] == pytest.approx(30, rel=0.01)
    assert speed("genie-cpu", "qwen2.5-1.5b", 64)["tokens_per_s"] == pytest.approx(6.2, rel=0.02)


@pytest.mark.slow
def test_the_guides_files_are_what_the_procedure_gives():
    assert_derived("genie-npu", NPU, genie.npu_settings())
    assert_derived("genie-cpu", CPU, genie.cpu_settings())


@pytest.mark.slow
def test_a_drawn_npu_has_the_small_models_speed_and_throttles_when_it_was_drawn_to():
    settings, drawn = genie.draw_npu(genie.SMALL, np.random.default_rng(1))
    cases = {"warmings_c": [0], "pauses_s": [0], "governors": ["top"]}
    segments = run_condition("long_run", settings=settings | {"segment_tokens": 20}, **cases)
    hot = next(each for each in segments if each["throttled_share"])
    assert segments[0]["tokens_per_s"] == pytest.approx(18.5, rel=0.02)
    assert hot["last_token"] == pytest.approx(drawn["hot_at_token"], rel=0.25)
