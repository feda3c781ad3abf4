"""The points of each experiment in a reproduction, as keywords that JSON can hold."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from experiments.conditions import CONDITIONS
from experiments.conditions.common import CPU, GENIE_CPU, GENIE_NPU, GPU, NPU
from experiments.reproduction.plants.paper import MODELS
from experiments.reproduction.scope import LEARNING_BUDGET, LOAD, PAPER, PHONES, PIXEL, Scope
from experiments.spec import RunSpec

Points = Iterator[tuple[str, dict[str, Any]]]

# Enough for a law that learns nothing but each kernel's level.
_BRIEF: dict[str, Any] = {
    "workload.tokens": 20,
    "workload.prompt_tokens": 1,
    "workload.share_phase_ids": True,
}
# The other conditions take a moment, and a shorter run would move their figures.
_SHORTENED = ("long_run", "throttling", "throttling_course")
# The field guide's scenarios run on its own NPU.
_GENIE_DEVICES = {
    "speed": [GENIE_NPU, GENIE_CPU, NPU, GPU, CPU],
    "loaded_cpu": [GENIE_NPU, GPU],
    "batching": [GENIE_NPU, GPU],
}
_GENIE_SCENARIOS = ("long_run", "fallback", "power_modes")


def points(scope: Scope) -> Points:
    """Each experiment's name and keywords. The longest come first, so no core ends idle."""
    for folder, files in scope.data_files().items():
        yield "validation", {"folder": folder, "files": files}
    yield "heat_limits", {"seed": scope.base.seed, "quick": scope.quick}
    yield from _evaluation(scope)
    for seed in scope.plant_seeds:
        yield "ablation", {"seed": seed}
    chat = {"requests": scope.size.requests, "max_slowdown": scope.base.max_slowdown}
    for index in range(scope.size.boards):
        yield "chat", {"seed": scope.plant_seeds.start + index, **chat}
    yield from _robustness(scope)
    yield from _families(scope)
    yield from _method(scope)
    yield from _scenarios(scope)


def _on(spec: RunSpec, **keywords: Any) -> dict[str, Any]:
    return {"spec": spec.to_json(), **keywords}


def _cases() -> list[tuple[str, dict[str, Any]]]:
    return [
        (conditions, {"device": device, "model": model})
        for conditions, phones in PHONES.items()
        for device, model in product(phones, MODELS)
    ]


def _evaluation(scope: Scope) -> Points:
    size, learning = scope.size, scope.spec(PAPER, LOAD, max_slowdown=LEARNING_BUDGET)
    for (name, options), seed in product(size.learners.items(), scope.seeds[: size.training_seeds]):
        yield "learning", _on(learning, governor=name, options={**options, "training_seed": seed})
    yield "reaction", _on(scope.spec(PAPER, LOAD))
    for (conditions, case), background in product(_cases(), size.backgrounds):
        spec = scope.spec(conditions, background, **case)
        yield "evaluation", _on(spec, conditions=conditions, seeds=scope.seeds)
    yield "difference", _on(scope.spec(PIXEL, **_BRIEF), other=PHONES[PAPER][0])


def _robustness(scope: Scope) -> Points:
    latencies_s = [float(f"{s:.3g}") for s in np.geomspace(1e-6, 0.1, scope.size.latencies)]
    for share in np.linspace(0, 1, scope.size.stall_powers).round(3):
        spec = scope.spec(PIXEL, **{"device.stall_power_share": share})
        yield "map", _on(spec, latencies_s=latencies_s)
    for conditions, budget in product(PHONES, scope.size.budgets):
        yield "budget", _on(scope.spec(conditions, max_slowdown=budget), conditions=conditions)


def _families(scope: Scope) -> Points:
    yield "favourable_load", _on(scope.spec(**_BRIEF))
    for index in range(scope.size.draws):
        draw = {"seed": scope.base.seed, "index": index}
        yield "paper_family", draw | {"settings": _BRIEF | _scenario_settings(scope, loaded=True)}
        yield "genie_family", draw | {"settings": _scenario_settings(scope, loaded=True)}
        yield "notes_family", draw | {"settings": _scenario_settings(scope, loaded=False)}


def _method(scope: Scope) -> Points:
    for conditions, case in _cases():
        yield "token", _on(scope.spec(conditions, **case), conditions=conditions)
    for conditions, background in product(PHONES, ("none", LOAD)):
        spec = scope.spec(conditions, background, **{"workload.tokens": scope.size.tokens // 2})
        yield "disturbance", _on(spec, conditions=conditions)
    yield "close_up", _on(scope.spec())
    yield "tube", _on(scope.spec())
    yield "reduction", {"seed": scope.base.seed, "samples": 25 * scope.size.tokens}


def _scenarios(scope: Scope) -> Points:
    for name in CONDITIONS:
        settings = _scenario_settings(scope, loaded=name in ("loaded_cpu", "phases"))
        keywords = {"name": name, "seed": scope.base.seed, "settings": settings}
        keywords["quick"] = scope.quick and name in _SHORTENED
        if name in _GENIE_DEVICES:
            keywords["devices"] = _GENIE_DEVICES[name]
        if name in _GENIE_SCENARIOS:
            keywords["settings"] = {"device": GENIE_NPU, "fallback_device": GENIE_CPU, **settings}
        if name == "savings":
            keywords["budgets"] = sorted({scope.base.max_slowdown, 0.25})
        yield name, keywords


def _scenario_settings(scope: Scope, *, loaded: bool) -> dict[str, Any]:
    """A scenario keeps its own length."""
    settings = scope.settings(loaded=loaded)
    return {key: value for key, value in settings.items() if key != "workload.tokens"}
