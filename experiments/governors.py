"""The governors that commands know by name."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any

import tmpc
from experiments.rivals import (
    devfreq,
    fixed_mix,
    fuse,
    geardvfs,
    quickstep,
    stock,
    thermal,
    training,
    ztt,
)
from experiments.rivals.adreno import AdrenoOptions, AdrenoTz, vendor_options
from experiments.rivals.base import Entrant
from experiments.rivals.fixed_mix import FixedMix, FixedMixDip, MixOptions
from experiments.scenario import STEPS_ONLY, Scenario
from experiments.search import find_best_fixed, find_oracle, find_step_oracle
from experiments.tuning import tune_sweet_spot
from experiments.user_governors import check_governor, is_own, load_governor
from plant_models import Device, FixedClock
from tmpc.errors import InputError
from tmpc.options import Law
from tmpc.parameters import T, build, convert, unknown

__all__ = [
    "DEFAULT_GOVERNORS",
    "GOVERNORS",
    "NO_KERNEL_HOOKS",
    "ORACLE_NOTE",
    "STEP_GOVERNORS",
    "Entrant",
    "Recipe",
    "canonical",
    "governor_names",
    "is_own",
    "recipe_for",
    "tmpc_design",
]

ORACLE_NOTE = "knows the future and switches for free"
NO_KERNEL_HOOKS = "gets no kernel hooks in this run; --set hooks.kernels=true adds them"

Options = Mapping[str, Any]


@dataclass(frozen=True)
class Recipe:
    prepare: Callable[[Scenario, Options], Entrant]  # may search, and so take time
    colour: str
    options: tuple[str, ...] = ()
    check: Callable[[Scenario, Options], object] = lambda scenario, options: None


def _top(scenario: Scenario, options: Options) -> Entrant:
    top = scenario.top
    note = (
        f"throttled for {top.throttled_s / top.time_s:.0%} of its time" if top.throttled_s else ""
    )
    return Entrant(FixedClock(scenario.device.top_hz), note)


def _best_fixed(scenario: Scenario, options: Options) -> Entrant:
    clock, _ = find_best_fixed(scenario)
    return Entrant(clock, str(clock))


def _oracle(scenario: Scenario, options: Options) -> Entrant:
    return Entrant(find_oracle(scenario)[0], ORACLE_NOTE)


def _step_oracle(scenario: Scenario, options: Options) -> Entrant:
    return Entrant(find_step_oracle(scenario)[0], f"{ORACLE_NOTE}, but only between steps")


def _adreno_options(window_s: float, scenario: Scenario, options: Options) -> AdrenoOptions:
    return replace(vendor_options(scenario.device, window_s), **options)


def _adreno(window_s: float, scenario: Scenario, options: Options) -> Entrant:
    chosen = _adreno_options(window_s, scenario, options)
    note = f"an approximation of the closed stock rule, with a {chosen.window_s * 1e3:g} ms window"
    return Entrant(AdrenoTz(scenario.device.frequencies_hz, chosen), note)


def _turboinfer_design(law: Law, scenario: Scenario, options: Options) -> tmpc.Design:
    return tmpc.design(scenario.device.frequencies_hz, law=law, **options)


def _turboinfer(law: Law, scenario: Scenario, options: Options) -> Entrant:
    if not (scenario.hooks.kernels or scenario.hooks.observe):
        return Entrant(_turboinfer_design(law, scenario, options).controller(), NO_KERNEL_HOOKS)
    if options.get("sweet_spot") is not None:
        design, result, how = _turboinfer_design(law, scenario, options), None, "as set"
    else:
        design, result = tune_sweet_spot(scenario, timeline=STEPS_ONLY, law=law, **options)
        kept = scenario.keeps_budget(result)
        how = "tuned on this run" if kept else "the closest, as none keeps the budget"
    spot = design.options.sweet_spot
    if spot is None or not scenario.hooks.instructions:
        return Entrant(design.controller(), "has no instruction counts to track")
    return Entrant(
        design.controller(), f"sweet spot {spot:.4g} instructions a cycle, {how}", result
    )


def tmpc_design(scenario: Scenario, options: Options | None = None) -> tmpc.Design:
    """A design from what a user could know of the device, and nothing about the workload.

    It governs every clock, or those that the option `clocks` names.
    """
    device, options = scenario.device, dict(options or {})
    known = _known_clocks(device, options.pop("clocks", None))
    has_kernel_calls = scenario.hooks.kernels and len(known.get("clocks", ())) < 2
    if has_kernel_calls and device.clock_name not in known.get("clocks", device.ladders):
        raise InputError(f"clocks: alone, any but {device.clock_name} needs hooks.kernels=false")
    known |= {
        "max_slowdown": scenario.max_slowdown,
        "max_prefill_slowdown": scenario.max_prefill_slowdown,
        "hook_cost_s": 2 * device.decision_s if has_kernel_calls else 0.0,
    }
    # Beside a measured table, the device's own powers are placeholders.
    if not all(kernel.powers_w for kernel in scenario.workload.kernels):
        known["base_power_w"] = device.base_power_w if scenario.objective == "device" else 0.0
        known["gpu_power_w"] = device.dynamic_power_w + device.leakage_w
    return tmpc.design(law="tmpc", **(known | options))


def _known_clocks(device: Device, names: str | Collection[str] | None) -> dict[str, Any]:
    """The ladders, voltages and switch latencies, as keywords of `tmpc.design`."""
    listed = [names] if isinstance(names, str) else list(device.ladders) if names is None else names
    chosen: tuple[str, ...] = convert(listed, tuple[str, ...], "clocks")
    for name in chosen:
        if name not in device.ladders:
            raise InputError(f"clocks: {unknown('clock', name, device.ladders)}")
    voltages_v = {device.clock_name: device.voltages_v}
    voltages_v |= {clock.name: clock.voltages_v for clock in device.clocks}
    latencies_s = device.switch_latencies_s
    latencies_s[device.clock_name] += device.switch_grid_s
    if chosen == ("gpu",) == (device.clock_name,):
        return {
            "frequencies_hz": device.frequencies_hz,
            "voltages_v": device.voltages_v,
            "switch_latency_s": latencies_s["gpu"],
        }
    return {
        "clocks": {name: device.ladders[name] for name in chosen},
        "voltages_v": {name: voltages_v[name] for name in chosen if voltages_v[name]},
        "switch_latency_s": {name: latencies_s[name] for name in chosen},
    }


def _tmpc(scenario: Scenario, options: Options) -> Entrant:
    return Entrant(tmpc_design(scenario, options).controller(), "untuned; learning is included")


def _options_of(cls: Any, *, without: str = "") -> tuple[str, ...]:
    return tuple(field.name for field in fields(cls) if field.name not in without.split())


def _rival(prepare: Callable[[Scenario, T], Entrant], cls: type[T], colour: str) -> Recipe:
    """The recipe of a governor whose options are the dataclass `cls`."""
    return Recipe(
        lambda scenario, options: prepare(scenario, build(cls, options, "")),
        colour,
        _options_of(cls),
        lambda scenario, options: build(cls, options, ""),
    )


def _own(name: str, scenario: Scenario, options: Options) -> Entrant:
    return Entrant(load_governor(name, scenario, options))


def _check_own(name: str, scenario: Scenario, options: Options) -> None:
    check_governor(name, options)


_ADRENO = _options_of(AdrenoOptions)
_TURBOINFER = _options_of(
    tmpc.DesignOptions,
    without="frequencies_hz clocks law max_slowdown max_prefill_slowdown min_tokens_per_s "
    "further_powers_w",
)
_TMPC = _options_of(tmpc.DesignOptions, without="frequencies_hz law sweet_spot jump_limit")


def _adreno_tz(window_s: float, colour: str) -> Recipe:
    return Recipe(partial(_adreno, window_s), colour, _ADRENO, partial(_adreno_options, window_s))


def _papers_law(law: Law, colour: str) -> Recipe:
    return Recipe(partial(_turboinfer, law), colour, _TURBOINFER, partial(_turboinfer_design, law))


# The colours are Okabe and Ito's, which colour-blind readers can tell apart.
GOVERNORS = {
    "top": Recipe(_top, "#000000"),
    "best-fixed": Recipe(_best_fixed, "#56B4E9"),
    "oracle": Recipe(_oracle, "#009E73"),
    "msm-adreno-tz": _adreno_tz(0.01, "#E69F00"),
    "msm-adreno-tz-1s": _adreno_tz(1.0, "#CC79A7"),
    "turboinfer": _papers_law("turboinfer", "#D55E00"),
    "tmpc": Recipe(_tmpc, "#0072B2", _TMPC, tmpc_design),
}
DEFAULT_GOVERNORS = tuple(GOVERNORS)
# In their place where a run is hooked by steps, or has clocks that those rivals cannot set.
STEP_GOVERNORS = ("top", "best-fixed", "oracle", "step-oracle", "tmpc")

# These colours are from Paul Tol's muted scheme.
GOVERNORS |= {
    "stock": _rival(stock.prepare, stock.StockOptions, "#999999"),
    "step-oracle": Recipe(_step_oracle, "#66AA55"),
    "ztt": _rival(training.prepare, ztt.ZttOptions, "#332288"),
    "geardvfs": _rival(training.prepare, geardvfs.GearOptions, "#882255"),
    "simple_ondemand": _rival(devfreq.prepare, devfreq.OndemandOptions, "#999933"),
    "clamp-to-idle": _rival(devfreq.prepare, devfreq.ClampOptions, "#117733"),
    "quickstep": _rival(quickstep.prepare, quickstep.QuickstepOptions, "#AA4499"),
    "fuse": _rival(fuse.prepare, fuse.FuseOptions, "#44AA99"),
    "step_wise": _rival(thermal.prepare_step_wise, thermal.StepWiseOptions, "#DDCC77"),
    "pid": _rival(thermal.prepare_pid, thermal.PidOptions, "#CC6677"),
    "fixed-mix": _rival(partial(fixed_mix.prepare, FixedMix), MixOptions, "#88CCEE"),
    "fixed-mix-dip": _rival(partial(fixed_mix.prepare, FixedMixDip), MixOptions, "#6699CC"),
    "turboinfer-per-kernel": _papers_law("turboinfer-per-kernel", "#994400"),
}
_OWN_COLOUR = "#777777"


def _letters(name: str) -> str:
    return name.lower().replace("-", "").replace("_", "")


def canonical(name: str) -> str:
    """A built-in governor's name, whatever its case, hyphens and underscores. Others are kept."""
    return next((known for known in GOVERNORS if _letters(known) == _letters(name)), name)


def governor_names(names: Iterable[str]) -> tuple[str, ...]:
    """Canonical names, each once. `all` stands for every built-in governor."""
    groups = (GOVERNORS if name.lower() == "all" else [canonical(name)] for name in names)
    return tuple(dict.fromkeys(name for group in groups for name in group))


def check_factory(name: str, factory: object, taken: Collection[str] = GOVERNORS) -> None:
    """Of a governor that is given in Python, by `own=`."""
    if name in taken:
        raise InputError(f"own: {name!r} needs a name not built in")
    if not callable(factory):
        raise InputError(
            f"own: {name!r} must be a class or function that makes a governor for each run, "
            f"not an object of type {type(factory).__name__}"
        )


def recipe_for(name: str) -> Recipe:
    """How to prepare a built-in governor, or a user's `file.py:Name`."""
    if is_own(name):
        return Recipe(partial(_own, name), _OWN_COLOUR, (), partial(_check_own, name))
    if name.lower().endswith(".py"):
        raise InputError(f"governor {name!r}: name its class or function too, as {name}:Name")
    if canonical(name) not in GOVERNORS:
        raise unknown("governor", name, GOVERNORS)
    return GOVERNORS[canonical(name)]
