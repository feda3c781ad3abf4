"""Files that a release saved. Every later one opens them whole."""

import json
import os
import subprocess
import time
from dataclasses import replace
from pathlib import Path
from statistics import median

import device_trees
import pandas as pd
import pytest
from three_clocks import LADDERS_HZ

import tmpc
from experiments import RunSpec
from experiments.sweeps import Sweep, summarise
from plant_models import load_background, load_device, load_model, load_trace
from plant_models.calibration import load_fitted_workloads, read_measurements
from runtime_bridge import load_profile
from runtime_bridge._session import NativeSession
from runtime_bridge.interfaces import LevelClock
from runtime_bridge.launcher import launcher_path
from runtime_bridge.prior import device_prior
from tmpc import formats, trace

FILES = Path(__file__).with_name("files")


def test_a_design():
    options = tmpc.load_design(FILES / "design-v1.json").options
    assert (options.frequencies_hz, options.max_slowdown) == ((305e6, 400e6, 490e6, 587e6), 0.1)
    assert (options.switch_latency_s, options.temperature_limit_c) == (5e-3, 45)


def test_a_design_for_three_clocks():
    assert tmpc.load_design(FILES / "design-v2.json") == tmpc.design(
        clocks=LADDERS_HZ,
        max_slowdown=0.1,
        max_prefill_slowdown=0.02,
        switch_latency_s={"gpu": 5e-3, "cpu": 1e-3},
        voltages_v={"memory": [0.6, 0.7, 0.8, 0.9]},
        further_powers_w={"cpu": 2.0},
    )


@pytest.mark.filterwarnings("error")
def test_what_a_controller_learned():
    """Of two models, whose decoding took 50 ms and followed only the memory's clock."""
    design = tmpc.load_design(FILES / "design-v2.json")
    controller = design.controller(learned=(FILES / "learned-v1.learned").read_bytes())
    known = controller.explain()
    assert known.sensor_lag_s is not None
    assert {(each.model, each.phase): each.steps for each in known.phases} == {
        (model, phase): steps
        for model in (0, 7)
        for phase, steps in (("prefill", 20), ("decode", 800))
    }

    def early_gpu_hz(controller):
        time_s, asked_hz = 0.0, []
        for context in range(41, 51):
            hz = controller.step_start(time_s, context=context, model=7)
            time_s += 0.05 * LADDERS_HZ["memory"][-1] / hz["memory"]
            controller.step_end(time_s)
            asked_hz.append(hz["gpu"])
        return median(asked_hz)

    assert early_gpu_hz(controller) <= LADDERS_HZ["gpu"][1] < early_gpu_hz(design.controller())


def test_a_format_moves_on_alone_and_still_opens_its_earlier_files(monkeypatch, tmp_path):
    monkeypatch.setitem(formats.VERSIONS, "design", 3)
    tmpc.load_design(FILES / "design-v1.json").save(tmp_path / "newer")
    assert json.loads((tmp_path / "newer").read_text())["version"] == 3
    assert formats.header("sweep")["version"] == 1
    monkeypatch.undo()
    with pytest.raises(tmpc.InputError, match="reads 1 or 2, not 3"):
        tmpc.load_design(tmp_path / "newer")


def test_a_trace():
    with trace.TraceReader(FILES / "trace-v1.trace") as reader:
        assert (reader.frequencies_hz, reader.source) == ((3e8, 6e8), "fixture")
        assert list(reader) == [
            trace.RequestStart(1.0),
            trace.LevelRequested(1.0, 0),
            trace.LevelApplied(1.25, 0),
            trace.KernelRun(2**63 + 5, "gemv é", 1.25, 1.5, 0, 4e7),
            trace.KernelRun(7, "", 1.5, 1.75),
            trace.Temperature(1.75, 41.5),
            trace.TokenEnd(2.0),
            trace.RequestEnd(2.0),
        ]


def test_a_trace_of_steps_on_two_clocks():
    with trace.TraceReader(FILES / "trace-v1-steps.trace") as reader:
        assert reader.clocks == {"gpu": (3e8, 6e8), "cpu": (1e9, 1.5e9, 2e9)}
        assert list(reader) == [
            trace.RequestStart(1.0),
            trace.LevelRequested(1.0, 2, clock=1),
            trace.LevelApplied(1.25, 2, clock=1),
            trace.LevelApplied(1.25, 0),
            trace.Step(1.25, 1.5, "prefill", 40, 0, 2**63 + 5),
            trace.Power(1.5, 7.25),
            trace.Step(1.5, 1.75, "decode", None, None, 7),
            trace.TokenEnd(1.75),
            trace.RequestEnd(2.0),
        ]


def test_a_timeline_for_perfetto():
    recording = load_trace(FILES / "timeline-v1.perfetto.json")
    assert (recording.steps, recording.kernels, recording.clocks_hz) == (3, 6, [587e6])
    assert recording.time_s == pytest.approx(3 * 2.888e-3, rel=1e-3)


def test_measurements_on_three_clocks_and_the_device_fitted_to_them():
    measured = read_measurements(FILES / "measurement-v1-clocks.csv")
    assert (len(measured.points), measured.points[-1].power_w) == (18, 10)
    device = load_device(FILES / "device-v1-clocks.toml")
    assert device.ladders == measured.ladders
    assert list(device.ladders) == ["gpu", "cpu", "memory"]
    assert (device.host_overlap, device.clocks[1].speeds) == (0.345797, (0.500028, 1.0))
    assert device.origins["clocks.cpu.dynamic_power_w"].origin == "fitted"
    prior = device_prior(FILES / "device-v1-clocks.toml", load_profile(FILES / "profile-v2.toml"))
    assert prior["further_powers_w"] == {"cpu": 2.43805, "memory": 0.91057}


def test_a_model_with_experts_and_a_sliding_window():
    model = load_model(FILES / "model-v1-experts.toml")
    assert (model.num_experts, model.num_experts_per_tok, model.sliding_window) == (32, 4, 128)
    assert model.full_attention_layers == tuple(range(1, 24, 2))


def test_a_calibrated_device_a_model_and_a_background():
    device = load_device(FILES / "device-v1.toml")
    assert device.frequencies_hz == (3e8, 4e8, 5e8, 6e8, 8e8)
    assert device.origins["base_power_w"].origin == "fitted"
    assert list(load_fitted_workloads(FILES / "device-v1.toml")) == ["decode"]
    assert load_model(FILES / "model-v1.toml").num_hidden_layers == 28
    assert load_background(FILES / "background-v1.toml").dram_share == 0.35


def test_a_profile():
    profile = load_profile(FILES / "profile-v1.toml")
    assert (profile.adb, profile.frequencies_hz) == ("ABC123", device_trees.ADRENO_HZ)
    assert ("clock.down", 0, f"/{device_trees.KGSL}/min_pwrlevel", "5") in profile.plan_rows()


def test_a_profile_of_three_clocks():
    profile = load_profile(FILES / "profile-v2.toml")
    assert (profile.ladders_hz, profile.power) == (LADDERS_HZ, ("VDD_IN",))
    assert profile.switch_latencies_s == {"gpu": 5e-3, "cpu": 1e-3, "memory": None}
    rows = replace(profile, root=None).plan_rows()
    assert ("further.1", "follower.1", "clock.name", "policy4") in rows


def test_a_run_specification_with_requests():
    assert RunSpec.load(FILES / "run-v1-requests.json") == RunSpec(
        requests="chat",
        governors=("top", "stock"),
        max_prefill_slowdown=0.02,
        settings={"workload.requests": 2, "arrivals.time_scale": 0.5},
    )


def test_a_run_specification_alone_and_in_a_comparison():
    settings = {"tokens": 4, "tmpc.horizon": 5}
    expected = RunSpec(governors=("top", "tmpc"), seed=3, max_slowdown=0.1, settings=settings)
    assert RunSpec.load(FILES / "run-v1.json") == expected
    assert (
        RunSpec.from_json(json.loads((FILES / "comparison-v1.json").read_text())["spec"])
        == expected
    )


def test_a_sweep_and_its_results():
    assert len(list(Sweep.load(FILES / "sweep-v1.toml").space.points())) == 4
    summary = summarise(pd.read_parquet(FILES / "sweep-results-v1.parquet"))
    assert sorted(summary["governor"]) == ["tmpc", "tmpc", "top", "top"]
    assert sorted(set(summary["switch_latency_s"])) == pytest.approx([1e-6, 1e-3])


def test_a_plan(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    session, asked, warnings = NativeSession(), [], []
    clock = LevelClock(asked.append, (3e8, 6e8))
    plan = (FILES / "plan-v1.plan").read_bytes()
    session._open(plan, "", {"gpu": clock}, None, None, None, warnings.append)
    session.request_start()
    while not (asked or warnings):
        time.sleep(0.001)
    session._stop()
    assert (asked[:1], warnings) == ([6e8], [])
    with trace.TraceReader("run.trace") as reader:
        assert reader.frequencies_hz == (3e8, 6e8)


def test_a_journal(tmp_path):
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    (state := tmp_path / "state").mkdir(mode=0o700)
    journal = (FILES / "journal-v1.journal").read_text().replace("BOOT", boot)
    (state / f"{0:016x}.journal").write_text(journal)
    (tmp_path / "min_freq").write_text("918000000\n")
    environment = os.environ | {"TMPC_STATE_DIR": str(state)}
    subprocess.run([launcher_path(), "restore"], cwd=tmp_path, env=environment, check=True)
    assert (tmp_path / "min_freq").read_text() == "306000000\n"
