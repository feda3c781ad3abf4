"""The C side's power sensor, on plain files."""

import math
import time

import device_trees as trees
import pytest
from hardware_bench import Refusal
from native_builds import shared_library


@pytest.fixture
def node(bench):
    def write(name, text):
        (bench.folder / name).write_text(f"{text}\n")
        return str(bench.folder / name)

    return write


def test_it_sums_gauges_and_a_gpu(bench, node):
    rails = ("power", "gauge", 1e-6, node("volts", 5000), node("amps", -1200))
    library = ("nvml.library", str(shared_library("fake_drivers")))
    rows = [rails, ("power", "gauge", 1e-3, node("mw", 250)), ("power", "nvml", 0), library]
    assert bench.open(rows)("watts") == pytest.approx(6 + 0.25 + 71.5)


@pytest.mark.parametrize(("current", "voltage"), [(-500_000, 4_000_000), (500, 4000)])
def test_a_battery_counts_only_while_it_is_drained(bench, node, current, voltage):
    nodes = node("current", current), node("voltage", voltage)
    packs = [("power", "battery", 1e-12, node(name, "Charging"), *nodes) for name in "ab"]
    hardware = bench.open([*packs, ("power.milliamps_under", 10_000)])
    assert math.isnan(hardware("watts"))
    node("b", "Discharging")
    assert hardware("watts") == pytest.approx(2)


def test_an_energy_counter_wraps(bench, node):
    hardware = bench.open([("power", "energy", 1e-6, node("uj", 9_000_000), node("range", 10**7))])
    before_s = time.monotonic()
    assert math.isnan(hardware("watts"))
    after_s = time.monotonic()
    time.sleep(0.05)
    node("uj", 2_000_000)
    least_s = time.monotonic() - after_s
    assert least_s < 3 / hardware("watts") < time.monotonic() - before_s


def test_a_pixels_rail_keeps_its_own_time(bench, node):
    def show(ms, uj):
        return node("energy", f"t={ms}\nCH0(T={ms})[S2S_VDD], 7\nCH1(T={ms})[S2S_VDD_G3D], {uj}")

    hardware = bench.open([("power", "rail", show(1000, 5_000_000), "S2S_VDD_G3D")])
    hardware("watts")
    show(1250, 5_500_000)
    assert [hardware("watts"), hardware("watts")] == pytest.approx([2, 2])
    show(1500, 100)
    assert math.isnan(hardware("watts"))


def test_a_sensor_that_is_missing_costs_only_its_readings(bench, node):
    hardware = bench.open([("power", "gauge", 1, str(bench.folder / "late"))])
    with pytest.raises(Refusal, match="late: cannot be read"):
        hardware("watts")
    node("late", 3)
    assert hardware("watts") == 3
    hardware = bench.open([("power", "nvml", 0), ("nvml.library", str(bench.folder / "absent.so"))])
    with pytest.raises(Refusal, match="NVML cannot be loaded"):
        hardware("watts")


def test_a_monitor_is_found_under_its_number_of_this_boot(bench, orin):
    watts = bench.open([row for row in orin.rows if row[0] == "power"])("watts")
    rails = orin.root / trees.ORIN_RAILS
    rails.rename(rails.with_name("hwmon4"))
    assert bench.open(orin.rows)("watts") == watts > 0


@pytest.mark.parametrize(
    "row", [("gauge", 0, "/a"), ("gauge", 1), ("rail", "/a"), ("solar", 1, "/a")]
)
def test_a_malformed_row_is_named(bench, row):
    with pytest.raises(Refusal, match="the plan's `power`"):
        bench.open([("power", *row)])
