"""A 100 Hz power meter on two models at once, judged against the simulator's true power."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from experiments.conditions.common import (
    Columns,
    Settings,
    labels,
    spec_for,
    timeline_of,
)
from plant_models.contexts import context_of, interleave
from plant_models.meter import PowerMeter, share_out
from tmpc.errors import InputError


def metering(
    *,
    seed: int = 0,
    tokens: int = 100,
    settings: Settings = None,
    models: Sequence[str] = ("qwen2.5-1.5b", "smollm2-135m"),
    rate_hz: float = 100.0,
    noise_w: float = 0.2,
    drift_w: float = 0.1,
) -> list[Columns]:
    """A row for each model, with its metered share of the energy and its true one.

    The true share is of the energy spent while kernels ran. The errors are root mean squares.
    """
    if not models:
        raise InputError("models: must name at least one")
    meter = PowerMeter(rate_hz=rate_hz, noise_w=noise_w, drift_w=drift_w)
    defaults = {"seed": seed, "tokens": tokens}
    specs = [spec_for(settings, defaults, model=model, contexts=1) for model in models]
    first, workloads = specs[0], [spec.plant.workload for spec in specs]
    switch_s = first.generation()[1].context_switch_s
    workload = interleave(first.plant.device, workloads, switch_s=switch_s)
    run = replace(first.plant, workload=workload).run(first.prepared("top"), timeline=True)
    timeline = timeline_of(run)

    samples = meter.sample(timeline, context_of, seed=seed)
    metered_j = share_out(samples)
    true_j: dict[int, float] = defaultdict(float)
    for each in timeline.segments:
        if each.kernel is not None:
            true_j[context_of(each.kernel)] += each.device_w * (each.end_s - each.start_s)
    errors_w = np.array([(s.reading_w - s.true_w, s.filtered_w - s.true_w) for s in samples])
    raw_error_w, filtered_error_w = np.sqrt(np.mean(errors_w**2, axis=0)).tolist()
    return [
        {
            **labels(spec),
            "metered_j": metered_j[context],
            "metered_share": metered_j[context] / sum(metered_j[other] for other in true_j),
            "true_share": true_j[context] / sum(true_j.values()),
            "rate_hz": meter.rate_hz,
            "raw_error_w": raw_error_w,
            "filtered_error_w": filtered_error_w,
            "total_energy_error": sum(metered_j.values()) / (run.energy_j + run.idle_energy_j) - 1,
        }
        for context, spec in enumerate(specs)
    ]
