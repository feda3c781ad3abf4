"""The Python call, its specification and its figures."""

import json
from dataclasses import replace

import numpy as np
import pytest

from experiments import RunSpec, Scenario, compare, plots
from plant_models import Device, Kernel, Workload
from tmpc import InputError


class Lowest:
    def __init__(self, frequencies_hz):
        self.hz = frequencies_hz[0]

    def kernel_start(self, kernel_id, time_s):
        return self.hz

    def kernel_end(self, time_s, instructions, temperature_c):
        return self.hz


def test_rows_are_counted_against_top_and_the_oracle():
    table = compare(tokens=10, own={"lowest": Lowest})
    top, oracle, paper = table["top"], table["oracle"], table["turboinfer"]
    saved = top.energy_j_per_token - paper.energy_j_per_token
    assert paper.slowdown == pytest.approx(top.tokens_per_s / paper.tokens_per_s - 1)
    assert paper.share_of_oracle == pytest.approx(
        saved / (top.energy_j_per_token - oracle.energy_j_per_token)
    )
    assert 0 < paper.share_of_oracle < 1
    assert (table["lowest"].kept_budget, table["lowest"].share_of_oracle) == (False, None)
    assert str(table).startswith("Simulated")


def test_the_table_says_when_no_sweet_spot_keeps_the_budget():
    table = compare(governors="turboinfer", tokens=10, switch_grid_s=0.08)
    assert not table["turboinfer"].kept_budget
    assert "none keeps the budget" in str(table)


def test_the_table_says_when_the_reference_was_throttled():
    assert "top: throttled for" in str(compare(governors="top", tokens=10, throttle_c=34))
    assert "throttled" not in str(compare(governors="top", tokens=10))


def test_settings_reach_every_section():
    settings = {
        "device.frequencies_hz": np.array([2e8, 4e8]),
        "model.num_hidden_layers": 2,
        "workload.tokens": 3,
        "background.power_w": 2.5,
        "hooks.tick": False,
        "turboinfer.sweet_spot": 123,
        "msm-adreno-tz.window_s": 0.005,
    }
    table = compare(settings=settings)
    assert table.scenario.device.frequencies_hz == (2e8, 4e8)
    assert table["top"].result.kernels == 3 * (2 * 9 + 4)
    assert (table.scenario.background.power_w, table.scenario.hooks.tick) == (2.5, False)
    assert "sweet spot 123 " in table["turboinfer"].note
    assert " 5 ms window" in table["msm-adreno-tz"].note


def test_a_saved_specification_repeats_the_run(tmp_path):
    first = compare(background="navigation", seed=3, tokens=4, governors=["top", "turboinfer"])
    first.spec.save(tmp_path / "run.json")
    assert compare(RunSpec.load(tmp_path / "run.json")).to_json() == first.to_json()
    assert compare(first.spec, seed=4)["top"] != first["top"]
    with pytest.raises(InputError, match="version: this tmpc reads 1, not 2"):
        RunSpec.from_json(first.spec.to_json() | {"version": 2})


def test_a_later_setting_wins_however_it_is_spelt():
    spec = RunSpec(settings={"workload.tokens": 1}).updated({"tokens": 2})
    assert spec.settings == {"workload.tokens": 2}


def test_a_plant_built_in_python():
    device = Device(frequencies_hz=[3e8, 6e8], dram_holdback=0)
    copy = Kernel.from_seconds(device, "copy", compute_s=1e-5, memory_s=1e-3)
    scenario = Scenario(device, Workload([copy]))
    assert compare(scenario=scenario)["best-fixed"].note == "300 MHz"
    with pytest.raises(InputError, match="only the governors and their options"):
        compare(scenario=scenario, seed=1)


def test_a_one_level_ladder_has_nothing_to_save():
    table = compare(tokens=2, frequencies_hz=[5e8])
    assert {row.share_of_oracle for row in table.results} == {None}
    assert "no saving expected" in str(table)


def test_plots_show_the_results_and_keep_names_as_text(tmp_path):
    name = r"_my $\broken{$ one"
    table = compare(tokens=3, governors="oracle,top", own={name: Lowest}, out=tmp_path)
    assert json.loads((tmp_path / "results.json").read_text())["results"][2]["governor"] == name
    assert (tmp_path / "timeline.png").read_bytes().startswith(b"\x89PNG")

    figure = plots.energy_speed(table)
    points = [mark.get_offsets()[0] for mark in figure.axes[0].collections]
    expected = [(row.tokens_per_s, 1e3 * row.energy_j_per_token) for row in table.results]
    assert np.array(points) == pytest.approx(np.array(expected))
    assert len(figure.legends[0].texts) == 4
    alone = plots.energy_speed(replace(table, results=table.results[1:2])).axes[0].collections[0]
    assert np.array_equal(alone.get_edgecolor(), figure.axes[0].collections[1].get_edgecolor())
    assert set(plots.timeline(table).axes[3].lines[0].get_ydata()) == {587}


def test_ones_own_governor_may_be_listed_with_the_others():
    table = compare(tokens=2, governors="top,lowest", own={"lowest": Lowest})
    assert [row.governor for row in table.results] == ["top", "lowest"]


@pytest.mark.parametrize(
    ("own", "message"),
    [
        (Lowest, "must map names to governors"),
        ({"mine": Lowest([1e8])}, "not an object of type Lowest"),
        ({"mine": type("Bare", (), {})}, "Bare cannot be called with the ladder in Hz"),
        ({"top": Lowest}, "needs a name not built in"),
    ],
)
def test_a_governor_that_is_given_wrongly_is_told_how(own, message):
    with pytest.raises(InputError, match=message):
        compare(tokens=2, governors="top", own=own)


def test_the_oracle_of_the_shares_is_named_if_only_a_lesser_one_is_listed():
    run = {"tokens": 3, "num_hidden_layers": 2}
    both = compare(governors="oracle,step-oracle", **run)
    assert "Shares are of" not in str(both)
    line = f"within a step, and saves {both['oracle'].saving:.1%}."
    assert line in str(compare(governors="step-oracle", **run))
