"""Twelve faults that people met on real devices, each with the values that they reported."""

import errno
import os
import sys
import time
from dataclasses import replace
from types import SimpleNamespace

import device_trees as trees
import pytest

from runtime_bridge.hardware import nvml, power
from runtime_bridge.hardware.jobs import Job
from runtime_bridge.hardware.local import Local
from runtime_bridge.hardware.nodes import Node, Nodes
from runtime_bridge.hardware.parts import PowerSensor
from runtime_bridge.hardware.profile import load_profile
from runtime_bridge.hardware.sampling import NoNewDataError
from runtime_bridge.hardware.survey import probe, survey


def said(found):
    return " ".join(f"{note.problem} {note.remedy}" for note in found.notes)


def writes(profile, key, level):
    rows = [row for row in profile.plan_rows() if row[:2] == (key, level)]
    return [(os.path.basename(path), text) for _, _, path, text in rows]


def samples(path, *values, others=()):
    return [
        (float(second), Nodes({path: Node(str(value)), **dict(others)}))
        for second, value in enumerate(values)
    ]


@pytest.fixture
def fake_nvml(monkeypatch):
    """Installs a pynvml with these answers, and returns a device that has nothing else."""

    class NVMLError(Exception):
        pass

    def unsupported(*_):
        raise NVMLError("Not Supported")

    def install(**answers):
        names = "SupportedMemoryClocks SupportedGraphicsClocks Temperature PowerUsage"
        answers = dict.fromkeys([*names.split(), "TotalEnergyConsumption"], unsupported) | answers
        library = SimpleNamespace(
            NVMLError=NVMLError,
            nvmlInit=lambda: None,
            nvmlDeviceGetCount=lambda: 1,
            nvmlDeviceGetHandleByIndex=lambda index: index,
            **{f"nvmlDeviceGet{name}": answer for name, answer in answers.items()},
        )
        monkeypatch.setitem(sys.modules, "pynvml", library)
        nvml._library.cache_clear()
        return SimpleNamespace(root=None, serial=None, read=nvml.read)

    yield install
    nvml._library.cache_clear()


def test_1_a_closed_counter_gate_is_named_and_timing_alone_is_offered(tmp_path):
    found = probe(root=trees.adreno_phone(tmp_path))
    assert "kgsl-3d0/perfcounter is 0" in said(found)
    assert "timing alone" in said(found)
    gate = ("counter.gate", str(tmp_path / trees.KGSL / "perfcounter"))
    assert gate in found.profile.plan_rows(counter=True)
    assert not [row for row in found.profile.plan_rows() if row[0].startswith("counter")]


def test_2_adreno_is_held_by_its_bounds_which_do_not_lapse_when_idle(tmp_path):
    profile = probe(root=trees.adreno_phone(tmp_path)).profile
    assert writes(profile, "clock.up", 5) == [("max_pwrlevel", "0"), ("min_pwrlevel", "0")]


def test_3_adreno_lists_run_downwards_and_the_governor_is_left_alone(tmp_path):
    profile = probe(root=trees.adreno_phone(tmp_path)).profile
    assert profile.frequencies_hz == (305e6, 400e6, 441.6e6, 490e6, 525e6, 587e6)
    assert writes(profile, "clock.down", 1) == [("min_pwrlevel", "4"), ("max_pwrlevel", "4")]
    assert "governor" not in str(profile.main_only().plan_rows()).replace(str(tmp_path), "")
    assert [clock.kind for clock in profile.clocks] == ["gpu", "cpu"]


def test_4_a_thermal_cap_is_reported_and_never_written(tmp_path):
    listed = "903000000 834000000 770000000 720000000 "
    trees.adreno_phone(tmp_path)
    trees.write(tmp_path, trees.KGSL, gpu_available_frequencies=listed, thermal_pwrlevel=2)
    found = probe(root=tmp_path)
    assert "capped at 770 MHz" in said(found)
    assert [r[0] for r in found.profile.plan_rows() if "/thermal_pwr" in str(r)] == ["clock.cap"]


@pytest.mark.parametrize("pair", ["scaling", "hint"])
def test_4_mali_gets_kilohertz(tmp_path, pair):
    limits = {f"{pair}_min_freq": 151000, f"{pair}_max_freq": 940000}
    listed = "940000 848000 151000 "
    trees.write(
        tmp_path, "sys/devices/platform/1c500000.mali", available_frequencies=listed, **limits
    )
    profile = probe(root=tmp_path).profile
    assert profile.frequencies_hz == (151e6, 848e6, 940e6)
    assert writes(profile, "clock.up", 2)[1] == (f"{pair}_min_freq", "940000")


def test_5_thors_gpu_is_found_once_it_appears(tmp_path):
    assert "probe again" in said(probe(root=tmp_path))
    trees.devfreq(tmp_path, "gpu-nvd-0", (315_000_000, 1_692_000_000))
    trees.devfreq(tmp_path, "gpu-gpc-0", (315_000_000, 1_575_000_000))
    assert probe(root=tmp_path).profile.clock == "gpu-gpc-0"


def test_5_unsupported_is_never_zero(fake_nvml):
    found = survey(fake_nvml())
    assert (found.profile.clocks, found.celsius, found.watts) == ((), {}, {})
    assert "not supported" in said(found)


def test_6_only_listed_values_are_written_and_a_cap_snaps_down(tmp_path):
    listed = range(76_800_000, 998_400_001, 76_800_000)
    trees.devfreq(tmp_path, "57000000.gpu", listed)
    trees.write(tmp_path, "sys/class/devfreq/57000000.gpu", max_freq=950_000_000)
    found = probe(root=tmp_path)
    assert "capped at 921.6 MHz" in said(found)
    texts = {row[3] for row in found.profile.plan_rows() if row[0] in ("clock.up", "clock.down")}
    assert texts == set(map(str, listed))


def test_7_a_zone_that_answers_eagain_is_read_once_and_skipped(tmp_path, monkeypatch):
    trees.zone(tmp_path, 1, "GPU-therm", 43000)
    trees.zone(tmp_path, 2, "cv0-thermal", "absent")
    trees.zone(tmp_path, 3, "gpu-thermal", -256000)
    trees.devfreq(tmp_path, "57000000.gpu", (76_800_000, 921_600_000))
    refusals, real_read = [], os.read

    def read(descriptor, size):
        if (data := real_read(descriptor, size)) == b"absent\n":
            refusals.append(descriptor)
            raise BlockingIOError(errno.EAGAIN, "Try again")
        return data

    monkeypatch.setattr(os, "read", read)
    found = probe(root=tmp_path)
    assert (found.celsius, found.profile.thermometer) == ({"GPU-therm": 43.0}, "GPU-therm")
    assert len(refusals) == 1
    assert "thermal_zone2/temp: try again" in said(found)


@pytest.mark.parametrize(("shown", "scale"), [(65, 1), (650, 0.1), (65000, 0.001)])
def test_8_the_unit_is_fixed_for_each_zone_and_charge_is_no_temperature(tmp_path, shown, scale):
    trees.devfreq(tmp_path, "1c40000.gpu", (200_000_000, 400_000_000))
    trees.zone(tmp_path, 0, "soc_thermal", shown)
    trees.zone(tmp_path, 1, "soc", 87)
    trees.zone(tmp_path, 2, "pm8150b-ibat-lvl0", 120)
    found = probe(root=tmp_path)
    assert found.celsius == {"soc_thermal": 65.0}
    assert found.profile.plan_rows()[-1][3] == scale


def test_9_power_into_the_battery_is_not_consumption(tmp_path):
    found = probe(root=trees.battery(tmp_path, "Charging", -326171, 3888173))
    assert found.watts == {}
    assert "Unplug" in said(found)
    assert found.profile.power == ("battery",)


@pytest.mark.parametrize(
    ("status", "current", "watts"),
    [("Not charging", 976, 3.7e-3), ("Discharging", -976, 3.7), ("Discharging", 976_000, 3.7)],
)
def test_10_the_currents_unit_is_inferred_only_while_discharging(tmp_path, status, current, watts):
    found = probe(root=trees.battery(tmp_path, status, current, 3815175))
    assert found.watts["battery"] == pytest.approx(watts, rel=0.01)
    assert ("Unplug" in said(found)) == (status != "Discharging")


def test_10_the_unit_and_the_cell_count_can_be_overridden(tmp_path):
    path = tmp_path / "profile.toml"
    probe(root=trees.battery(tmp_path, "Discharging", -976, 4_000_000)).profile.save(path)
    path.write_text(path.read_text().replace('"auto"', '"uA"').replace("cells = 1", "cells = 2"))
    (sensor,) = load_profile(path).chosen_power
    values = ("Discharging", "-976", "4000000")
    nodes = Nodes(zip(sensor.paths, map(Node, values), strict=True))
    assert power.mean_watts(sensor, [(0, nodes)]) == pytest.approx(976e-6 * 8)
    assert power.mean_watts(replace(sensor, cells=1), [(0, nodes)]) == pytest.approx(976e-6 * 4)


def test_11_a_wrap_is_added_when_its_range_is_known_and_dropped_when_not():
    sensor = PowerSensor("package-0", "rapl", ("energy", "range"))
    known = {"range": Node("4294967296")}
    wrapped = samples("energy", 4_000_000_000, 10_000, others=known)
    assert power.mean_watts(sensor, wrapped) == pytest.approx(294.977296)
    twice = samples("energy", 0, 3 * 10**9, 10**9, 4 * 10**9, 2 * 10**9, others=known)
    assert power.mean_watts(sensor, twice) == pytest.approx((2 * 2**32 + 2e9) / 4e6)
    assert power.mean_watts(sensor, samples("energy", 4_000_000_000, 10_000, 5_010_000)) == 5
    with pytest.raises(NoNewDataError):
        power.mean_watts(sensor, samples("energy", 4_000_000_000, 10_000))


def test_11_an_nvml_counter_that_stands_still_is_no_new_data(fake_nvml):
    found = survey(
        fake_nvml(
            SupportedMemoryClocks=lambda gpu: [405, 2619],
            SupportedGraphicsClocks=lambda gpu, memory: [1980, 345] if memory == 2619 else [],
            Temperature=lambda gpu, sensor: 37,
            TotalEnergyConsumption=lambda gpu: 123456,
        )
    )
    assert (found.watts, found.celsius) == ({"nvml:0": None}, {"nvml:0": 37})
    assert found.profile.frequencies_hz == (345e6, 1980e6)
    rows = found.profile.plan_rows()
    assert {("clock", "nvml"), ("clock.device", "0"), ("thermometer", "nvml", "0")} <= set(rows)
    (sensor,) = found.profile.chosen_power
    assert power.mean_watts(sensor, samples(sensor.paths[0], 1000, 1000, 141_000)) == 70


def test_11_nvml_is_sampled_over_a_whole_command(fake_nvml):
    fake_nvml(TotalEnergyConsumption=lambda gpu: round(time.monotonic() * 70_000))
    sensor = PowerSensor("nvml:0", "nvml", ("/nvml/0/energy_mj",))
    done = Local().execute(Job(words=["hold"], command=["sleep", "0.4"], watch=sensor.paths))
    assert done.samples[-1][0] - done.samples[0][0] > done.wall_s >= 0.4
    assert power.mean_watts(sensor, done.samples) == pytest.approx(70, rel=0.3)


def test_12_another_rockchips_devices_are_discovered(tmp_path):
    trees.devfreq(tmp_path, "27700000.npu", (300_000_000, 950_000_000))
    trees.devfreq(tmp_path, "27800000.gpu", (300_000_000, 900_000_000))
    trees.cpufreq(tmp_path, 0, (408_000, 2_016_000))
    trees.cpufreq(tmp_path, 4, (408_000, 2_208_000))
    trees.zone(tmp_path, 0, "gpu-thermal", 40000)
    trees.zone(tmp_path, 1, "npu-thermal", 41000)
    profile = probe(root=tmp_path, clock="27700000.npu").profile
    assert [c.name for c in profile.clocks] == [
        "27800000.gpu",
        "27700000.npu",
        "policy4",
        "policy0",
    ]
    assert (profile.frequencies_hz, profile.thermometer) == ((300e6, 950e6), "npu-thermal")


def test_12_intel_levels_are_built_from_the_limits(tmp_path):
    limits = {
        f"{kind}_{end}_freq": khz
        for kind in ("cpuinfo", "scaling")
        for end, khz in (("min", 400_000), ("max", 4_800_000))
    }
    trees.write(
        tmp_path,
        "sys/devices/system/cpu/cpufreq/policy0",
        scaling_available_governors="performance powersave",
        scaling_setspeed="<unsupported>",
        **limits,
    )
    profile = probe(root=tmp_path).profile
    assert profile.frequencies_hz == tuple(range(400_000_000, 4_800_000_001, 400_000_000))
    assert writes(profile, "clock.down", 1) == [
        ("scaling_min_freq", "800000"),
        ("scaling_max_freq", "800000"),
    ]
