"""One point of a sweep: one governor on one scenario."""

import json
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

from experiments.governors import ORACLE_NOTE, Entrant, recipe_for
from experiments.results import StockRatios, row_for
from experiments.rivals import stock
from experiments.scenario import STEPS_ONLY, Scenario
from experiments.search import find_oracle
from experiments.spec import RunSpec
from plant_models import Replay
from plant_models.arrivals import PATTERNS
from plant_models.policies import Policy

_CACHED = 8  # a worker alternates between a few batches
_OF_SCENARIO = ("device", "workload", "background", "hooks")


def simulate_point(
    plant: dict[str, Any],
    seed: int,
    max_slowdown: float,
    governor: str | list[str],
    options: dict[str, Any],
    stock_options: dict[str, Any] | None = None,
) -> dict[str, Any]:
    """A row of `tmpc compare`, with the plant's parameters. A list is a file and a name in it."""
    name = governor if isinstance(governor, str) else ":".join(governor)
    # Only generated requests make the plant itself depend on the seed.
    settings = json.dumps(plant | {"seed": seed} if plant.get("requests") in PATTERNS else plant)
    scenario, oracle, oracle_saving = _references(settings, seed, max_slowdown)
    entrant = (
        Entrant(oracle, ORACLE_NOTE)
        if name == "oracle"
        else recipe_for(name).prepare(scenario, options)
    )
    result = entrant.run or scenario.run(entrant.governor, timeline=STEPS_ONLY)
    used = _options(name, entrant.governor, scenario, options)
    as_sold = _stock(settings, seed, json.dumps(stock_options or {}))
    row = row_for(scenario, name, entrant.note, result, oracle_saving, as_sold).figures()
    del row["governor"]  # the driver names it, as its file has another path here
    # What was set is in the row already, as the user wrote it.
    row |= {f"{name}.{key}": value for key, value in used.items() if key not in options}
    return {"max_slowdown": scenario.max_slowdown} | row | _plant(settings)[1]


def _options(
    name: str, governor: object, scenario: Scenario, given: Mapping[str, Any]
) -> Mapping[str, Any]:
    """The options that a built-in governor ran with. A rival's tuned ones are in its note."""
    recipe = recipe_for(name)
    if not recipe.options:
        return {}
    design = getattr(governor, "design", None)
    chosen = design.options if design else recipe.check(scenario, given)
    return {key: getattr(chosen, key) for key in recipe.options}


@lru_cache(maxsize=_CACHED)
def _references(plant: str, seed: int, max_slowdown: float) -> tuple[Scenario, Policy, float]:
    """The scenario, which keeps its run at the top level, and the oracle with its saving."""
    scenario = replace(_plant(plant)[0], seed=seed, max_slowdown=max_slowdown)
    oracle, run = find_oracle(scenario)
    return scenario, oracle, scenario.saving(run)


@lru_cache(maxsize=_CACHED)
def _stock(plant: str, seed: int, options: str) -> StockRatios:
    """It knows no budget, so points that differ only in theirs share it."""
    return stock.ratios(replace(_plant(plant)[0], seed=seed), json.loads(options))


@lru_cache(maxsize=_CACHED)
def _plant(settings: str) -> tuple[Scenario, dict[str, Any]]:
    """A scenario, and its parameters whether they were set or not."""
    spec = RunSpec(governors=("top",)).updated(json.loads(settings))
    scenario = spec.scenario()
    sections = [(name, vars(getattr(scenario, name))) for name in _OF_SCENARIO]
    sections += [(f"clocks.{clock.name}", vars(clock)) for clock in scenario.device.clocks]
    parameters = {
        f"{section}.{key}": value
        for section, values in (*_work(spec).items(), *sections)
        for key, value in values.items()
        if key not in ("name", "note", "clocks", "arrivals") and _is_plain(value)
    }
    return scenario, parameters


def _work(spec: RunSpec) -> dict[str, Mapping[str, Any]]:
    """The parameters that the workload was made from, which it does not keep."""
    if spec.is_table:
        return {}
    if spec.trace is not None:
        return {"replay": vars(Replay()) | spec.options("replay")}
    shape, generation = spec.generation()
    return {"model": vars(shape), "workload": vars(generation)}


def _is_plain(value: object) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_plain, value))
    return value is None or isinstance(value, str | int | float)
