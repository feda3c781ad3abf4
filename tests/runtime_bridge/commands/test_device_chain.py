"""probe, measure, calibrate, run and export, on fake devices that keep their drivers' rules."""

import csv
import json
import subprocess
from statistics import median

import clocked_decoder
import fake_adb
import fake_boards
import pytest

from experiments import RunSpec
from runtime_bridge import load_profile
from runtime_bridge.launcher import launcher_path
from runtime_bridge.prior import device_prior
from tmpc.__main__ import main
from tmpc.trace import Power, TraceReader

pytestmark = pytest.mark.slow
TOKENS, SETTINGS = 25, 12
VOTERS = ("24091000.qcom,bwmon-ddr", "soc:qcom,memlat:ddr:gold", "soc:qcom,memlat:ddr:silver")
# The clocks and the power sensors that each device should get.
CHOICES = {
    "orin": ("17000000.gpu policy0 policy4 emc", "VDD_IN"),
    "rk3588": ("fb000000.gpu policy6 policy4 dmc", ""),
    "pixel": (
        "1f000000.mali policy8 policy4 17000010.devfreq_mif",
        "S2S_VDD_G3D S2M_VDD_CPUCL2 S1M_VDD_MIF",
    ),
    "snapdragon": (f"kgsl-3d0 policy7 policy2 DDR DDR/{' DDR/'.join(VOTERS)}", "battery"),
    "intel_laptop": ("i915-card0 " + " ".join(f"policy{n}" for n in range(8)), "package-0 dram"),
    "amd_laptop": ("amdgpu-card1 policy0 policy1 policy2 policy3", "amdgpu-card1"),
}


@pytest.fixture(scope="module")
def decoder(tmp_path_factory):
    return clocked_decoder.build(tmp_path_factory.mktemp("decoder"))


@pytest.fixture
def tmpc_json(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)

    def call(name, *words):
        status = main([name, "--json", *map(str, words)])
        printed = capfd.readouterr()
        assert status == 0, printed
        return json.loads(printed.out)

    return call


@pytest.mark.parametrize("name", CHOICES)
def test_the_chain(name, tmp_path, monkeypatch, decoder, tmpc_json):
    with getattr(fake_boards, name)(tmp_path / name) as board:
        stock, is_phone = board.state(), name == "snapdragon"
        if is_phone:
            phone = {"su": "magisk", "crlf": True, "launcher": True, "env": board.environment}
            fake_adb.install(board.root, monkeypatch, **phone)
        else:
            monkeypatch.setenv("LD_PRELOAD", board.environment["LD_PRELOAD"])
        where = ["--adb"] if is_phone else ["--root", board.root]
        # The fake GPU has no kernels to hook, however fast its switch turns out to be.
        flags = [*["--adb"] * is_phone, "--profile", "p.toml", "--hooks", "tokens"]
        flags += ["--max-slowdown", "20%"]
        command = ["--", decoder, "board", board.root]

        probed = tmpc_json("probe", *where, "--time-switch", "--out", "p.toml")
        clocks, sensors = map(str.split, CHOICES[name])
        assert (probed["chosen"]["clocks"], probed["chosen"]["power"]) == (clocks, sensors)
        assert all(probed["switch_latencies_s"].values())
        profile = load_profile("p.toml")
        ladders_hz = profile.ladders_hz

        sizes = ["--repeats", 1, "--warm-up", 0, "--settings", SETTINGS]
        measured = tmpc_json("measure", *flags, *sizes, "--out", "m.csv", *command, TOKENS)
        governors = [result["governor"] for result in measured["results"]]
        assert governors == ["fixed"] * SETTINGS + ["stock", "tmpc"]
        power_errors = []
        for run in (run for run in measured["runs"] if run["governor"] == "fixed"):
            assert run["applied_setting_hz"] == run["setting_hz"]
            shares = board.shares(fake_boards.by_role(run["setting_hz"]))
            assert shares in map(board.shares, board.history)
            # A busy machine only adds time.
            assert run["time_s"] >= (TOKENS - 1) * fake_boards.token_s(**shares)
            if sensors:
                power_errors.append(run["power_w"] / fake_boards.watts(**shares) - 1)
        assert abs(median(power_errors or [0])) < 0.1
        with open("m.csv", newline="") as table:
            assert len(next(csv.reader(table))) == 3 + len(ladders_hz)

        tmpc_json("calibrate", "m.csv", "--out", "device.toml")
        prior = device_prior("device.toml", profile)
        assert ("gpu_power_w" in prior) == bool(sensors)
        design = profile.design(**prior | {"max_slowdown": 0.1, "switch_latency_s": 1e-3})
        saving, slowdown = board.decode(design, sensed=bool(sensors))
        assert saving > 0.15
        assert slowdown < 0.102  # a run may end in debt

        flags += ["--device", "device.toml"]
        earlier = len(board.history)
        ran = tmpc_json("run", *flags, "--trace", "run.trace", *command, 8 * TOKENS)
        assert (ran["tokens"], ran["failures"]) == (8 * TOKENS, [])
        assert len(board.history) > earlier
        with TraceReader("run.trace") as trace:
            assert trace.clocks == ladders_hz
            readings_w = [record.watts for record in trace if isinstance(record, Power)]
        assert 3 < median(readings_w) < 13 if sensors else not readings_w
        assert RunSpec(trace="run.trace").scenario().device.ladders == ladders_hz

        tmpc_json("export", "--profile", "p.toml", "--out", "exported")
        check = [launcher_path(), "check", "--plan", "exported/device.plan"]
        if is_phone:
            adb, folder = ["adb", "-s", "ABC123"], "/data/local/tmp/tmpc"
            subprocess.run([*adb, "push", check[-1], f"{folder}/device.plan"], check=True)
            check = [*adb, "shell", f"{folder}/tmpc-launch check"]
        assert len(json.loads(subprocess.check_output(check))["clocks"]) == len(ladders_hz)
        assert board.state() == stock
        # Restoring offers cpufreq's idle speed node its own text, and expects the refusal.
        assert {text for _, text in board.refusals} <= {"<unsupported>"}
