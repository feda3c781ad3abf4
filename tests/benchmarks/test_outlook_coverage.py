"""How often the range from one recording holds the saving on a plant that it was not told of."""

from dataclasses import replace
from statistics import median

import pytest

from experiments import RunSpec, estimate_saving, tmpc_design
from experiments.study.random_plants import random_scenario, with_device
from plant_models import FixedClock

SEEDS = range(1_000_000, 1_000_030)  # the assumptions were chosen on seeds 0 to 11


@pytest.mark.parametrize("switch_s", [2.5e-6, 5e-3])
def test_random_plants(benchmark, capsys, tmp_path, switch_s):
    def trial(seed):
        plant, path = replace(random_scenario(seed), objective="device"), tmp_path / f"{seed}.trace"
        plant = with_device(plant, switch_latency_s=switch_s)
        plant.run(FixedClock(plant.device.top_hz), timeline=True).timeline.save(path)
        outlook = estimate_saving(RunSpec(trace=path, max_slowdown=plant.max_slowdown))
        return outlook.low, plant.saving(plant.run(tmpc_design(plant).controller())), outlook.high

    trials = benchmark.pedantic(lambda: [trial(seed) for seed in SEEDS])
    below = [low - saving for low, saving, _ in trials if saving < low]
    above = [saving - high for _, saving, high in trials if saving > high]
    width = median(high - low for low, _, high in trials)
    inside = len(trials) - len(below) - len(above)
    benchmark.extra_info.update(plants=len(SEEDS), first_seed=SEEDS[0], inside=inside, width=width)
    with capsys.disabled():
        print(
            f"\nof {len(trials)} true savings, {len(below)} were below the range, by at most "
            f"{max(below, default=0):.1%}, and {len(above)} above it, by at most "
            f"{max(above, default=0):.1%}; its median width was {width:.1%}"
        )
    assert len(below) + len(above) <= len(trials) / 5
