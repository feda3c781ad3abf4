"""`tmpc measure`: its statistics, and its runs on fake devices."""

import csv
import json

import clocked_decoder
import device_trees as trees
import numpy as np
import pytest
from scipy import stats

from runtime_bridge.hardware.jobs import Hold
from runtime_bridge.hardware.survey import probe
from runtime_bridge.measuring.runs import FIXED, STOCK, ClockState, Condition, Run
from runtime_bridge.measuring.settings import informative_settings
from runtime_bridge.measuring.summary import Measurement, paired_change
from tmpc.__main__ import main

LOW, TOP = Condition(FIXED, (500_000_000,)), Condition(FIXED, (1_000_000_000,))


def measurement(runs):
    return Measurement(
        workload="w",
        power_sensors=["rail"],
        top_setting=TOP.setting,
        max_slowdown=0.05,
        runs=runs,
        bench_notes=[],
        clocks=[ClockState("gpu")],
    )


def table(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def measure(tmp_path, capsys):
    """Measures a script at two levels of `root`, and returns the status and the JSON."""

    def run(root, script, *flags):
        probe(root=root).profile.save(tmp_path / "p.toml")
        files = ["--profile", str(tmp_path / "p.toml"), "--out", str(tmp_path / "m.csv")]
        command = ["--", "sh", "-c", f"cd {root}; {script}"]
        status = main(["measure", *files, "--json", "--repeats", "2", *flags, *command])
        return status, json.loads(capsys.readouterr().out)

    return run


def test_the_interval_is_that_of_a_paired_t_test_on_logarithms():
    ours, theirs = np.random.default_rng(0).uniform(1, 2, (2, 6))
    interval = stats.ttest_rel(np.log(ours), np.log(theirs)).confidence_interval()
    assert paired_change(list(zip(ours, theirs, strict=True)))[1:] == pytest.approx(
        np.expm1(interval)
    )
    assert paired_change([(3, 2)]) == (pytest.approx(0.5), None, None)


def test_intervals_cover_the_truth_under_drift():
    chance, covered = np.random.default_rng(1), 0
    for _ in range(400):
        noise = np.exp(chance.normal(0, 0.02, (5, 2)))
        runs = [
            Run(condition, i, time_s * (1 + 0.1 * i) * noise[i, k], power_w)
            for i in range(5)
            for k, (condition, time_s, power_w) in enumerate([(LOW, 1.25, 4), (TOP, 1, 10)])
        ]
        _, low, high = measurement(runs).saving(LOW, TOP)
        assert high - low < 0.1  # far less than the drift
        covered += low < 0.5 < high
    assert 0.92 < covered / 400 < 0.98


def test_the_report_compares_ours_with_the_stock_governor_and_the_best_level():
    within = Condition(FIXED, (800_000_000,))
    rows = [(LOW, 1.2, 4), (within, 1.04, 8), (TOP, 1, 10), (Condition(STOCK), 1, 9)]
    rows.append((Condition("tmpc"), 1.02, 7.5))
    result = measurement([Run(c, i, t, w) for i in range(2) for c, t, w in rows])
    assert result.best_fixed() == within
    assert "tmpc against the stock governor: saving +15.0% (+15.0% to +15.0%)" in str(result)
    assert {hz for _, hz, _, _ in result.table()} == {500e6, 800e6, 1000e6}


@pytest.mark.parametrize(("low_s", "levels_hz"), [(1.0, {500e6}), (1.8, {500e6, 1000e6})])
def test_a_readback_that_never_moves_is_believed_unless_the_times_differ(low_s, levels_hz):
    times = ((LOW, low_s), (TOP, 1.0))
    result = measurement([Run(c, i, t, 5, [Hold(500_000_000)]) for i in range(2) for c, t in times])
    assert {hz for _, hz, _, _ in result.table()} == levels_hz
    assert len(result.notes()) == 1


def test_a_level_that_never_ran_is_not_the_best():
    rows = [(Condition(FIXED, (800_000_000,)), 4, LOW), (LOW, 5, LOW)]
    rows.append((TOP, 10, TOP))
    runs = [Run(asked, 0, 1.0, watts, [Hold(*got.setting)]) for asked, watts, got in rows]
    assert measurement(runs).best_fixed() == LOW


def test_a_level_that_was_overridden_part_way_is_noted():
    (note,) = measurement([Run(TOP, 0, 1.0, 5, [Hold(*TOP.setting, 0.6)])]).notes()
    assert "1000 MHz did not hold" in note


def test_runs_are_interleaved_and_a_cap_is_kept_and_recorded(tmp_path, measure):
    root = trees.write(trees.jetson_orin(tmp_path / "orin"), trees.ORIN_GPU, max_freq=816_000_000)
    before = trees.contents(root)
    script = f"echo $(cat {trees.ORIN_GPU}/m??_freq) >> ../seen"
    status, result = measure(root, script, "--levels", "510", "--workload", "=1+1")
    assert status == 0
    assert "1020 MHz ran at 816 MHz" in str(result["notes"])
    assert "No hook attached" in str(result["notes"])
    assert [one["governor"] for one in result["results"]] == ["fixed", "fixed", "stock"]
    assert [run["repeat"] for run in result["runs"]] == [0, 0, 0, 1, 1, 1]
    seen = (tmp_path / "seen").read_text().splitlines()
    assert set(seen) == {"816000000 306000000", "816000000 816000000", "510000000 510000000"}
    rows = [(r["workload"], r["frequency_hz"], r["power_w"]) for r in table(tmp_path / "m.csv")]
    assert sorted(rows) == [("'=1+1", hz, "5.0") for hz in ("510000000", "816000000") for _ in "12"]
    assert json.loads((tmp_path / "m.runs.json").read_text()) == result
    assert trees.contents(root) == before


@pytest.mark.parametrize(
    ("status", "note"), [("Charging", "Unplug"), ("Not charging", "Unplug"), (None, "no power")]
)
def test_without_a_usable_sensor_only_time_is_measured(tmp_path, measure, status, note):
    root = trees.devfreq(tmp_path / "board", "fb000000.gpu", (300_000_000, 1_000_000_000))
    if status:
        trees.battery(root, status, -326171, 3888173)
    _, result = measure(root, "true")
    assert note in str(result["notes"])
    assert result["results"][0]["against_top"]["saving"] is None
    assert [row["power_w"] for row in table(tmp_path / "m.csv")] == [""] * 4


def test_rails_that_count_energy_are_read_around_each_run(tmp_path, measure):
    root = trees.devfreq(tmp_path / "board", "fb000000.gpu", (300_000_000, 1_000_000_000))
    rails = "sys/bus/iio/devices/iio:device0"
    trees.write(root, rails, energy_value="t=0\nCH6(T=0)[S2S_VDD_G3D], 0")
    script = f"""echo >> count; n=$(wc -l < count); echo "t=0
CH6(T=$((n * 1000)))[S2S_VDD_G3D], $((n * 1500000))" > {rails}/energy_value"""
    measure(root, script)
    assert [row["power_w"] for row in table(tmp_path / "m.csv")] == ["1.5"] * 4


def test_a_failing_command_keeps_the_finished_rows(tmp_path, measure):
    root = trees.jetson_orin(tmp_path / "orin")
    before = trees.contents(root)
    script = "echo >> ../count; [ $(wc -l < ../count) -le 5 ] || { echo out of memory; exit 9; }"
    status, result = measure(root, script, "--levels", "306")
    assert status == 2
    assert "status 9: out of memory; 2 finished rows are in" in result["error"]
    assert len(table(tmp_path / "m.csv")) == 2
    assert trees.contents(root) == before


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--levels", "500"], "'500' is not one of 306, 408"),
        (["--repeats", "0"], "--repeats: must be"),
        (["--rest", "nan"], "--rest: must be"),
        (["--adb"], "is of the folder"),
        ([], "status 3"),
    ],
)
def test_a_bad_start_leaves_an_older_table(tmp_path, measure, flags, message):
    (tmp_path / "m.csv").write_text("older")
    status, result = measure(trees.jetson_orin(tmp_path / "orin"), "exit 3", *flags)
    assert (status, (tmp_path / "m.csv").read_text()) == (2, "older")
    assert message in result["error"]


def test_a_clock_that_cannot_be_set_stops_it_before_any_run(tmp_path, measure):
    root = trees.adreno_phone(tmp_path / "phone")
    (root / trees.KGSL / "max_pwrlevel").unlink()
    before = trees.contents(root)
    status, result = measure(root, "touch ran")
    assert (status, trees.contents(root)) == (2, before)
    assert "max_pwrlevel" in result["error"]


@pytest.mark.parametrize("whole", [False, True])
def test_loading_is_left_out_of_time_and_power_where_a_hook_attaches(tmp_path, measure, whole):
    root = trees.write(trees.jetson_orin(tmp_path / "orin"), trees.ORIN_RAILS, curr1_input=40_000)
    load = f"echo 40000 1<>{trees.ORIN_RAILS}/curr1_input; sleep 0.3"  # at 200 W
    script = f"{load}; {clocked_decoder.build(tmp_path)} orin . 35"
    flags = ["--levels", "1020", "--repeats", "1", "--warm-up", "0", *["--whole-command"] * whole]
    _, result = measure(root, script, *flags)
    assert [one["governor"] for one in result["results"]] == ["fixed", "stock", "tmpc"]
    for run in result["runs"]:
        assert run["time_s"] > 0.35 + 0.3 * whole
        assert run["power_w"] > 9 if whole else run["power_w"] <= clocked_decoder.watts(1) + 0.01
    assert ("without loading" in str(result["notes"])) != whole


@pytest.mark.parametrize("sizes", [(11, 29, 4), (12, 12), (64,), (5, 4, 4, 3), (9, 1, 20)])
def test_a_few_dozen_settings_hold_the_top_each_clock_alone_and_most_levels(sizes):
    ladders = [[100 * (level + 1) for level in range(size)] for size in sizes]
    top, settings = tuple(100 * size for size in sizes), informative_settings(ladders, 36)
    assert 33 <= len(set(settings)) == len(settings) <= 36
    assert settings[-1] == top
    for clock, ladder in enumerate(ladders):
        assert (*top[:clock], ladder[0], *top[clock + 1 :]) in settings
        levels = {setting[clock] for setting in settings}
        assert levels <= set(ladder)
        assert len(levels) >= min(len(ladder), 30)
