"""The saving to expect from a recording, as a range over what the recording cannot tell."""

import math
from dataclasses import asdict, dataclass, replace
from functools import cache
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from experiments.governors import tmpc_design
from experiments.scenario import Scenario
from experiments.search import find_best_fixed
from experiments.spec import RunSpec
from plant_models import Device, Replay, Result, load_device, shipped
from plant_models.calibration import load_fitted_workloads
from plant_models.importers import LEARNING_TOKENS, has_unseen_host
from plant_models.simulator import Objective
from tmpc.errors import InputError

NO_SAVING = 0.02  # less than this could not be told from a power meter's noise

_MOST_LAUNCHES = 150_000  # in each of up to 14 cases, unless learning needs more
_MEMORY_BOUND = "replay.memory_bound"
_HOST_SHARE = "replay.host_share"


@dataclass(frozen=True)
class Assumption:
    setting: str
    meaning: str
    worst: float  # the value that usually saves least
    best: float  # the same as `worst` if it is known
    effect: float = 0.0  # the mean change of the saving from `worst` to `best`


class _Outcome(NamedTuple):
    saving: float
    slowdown: float
    best_fixed_saving: float


@dataclass(frozen=True, repr=False)
class Outlook:
    """What `tmpc` saves against the top clock, in simulation, at the assumptions' extremes."""

    low: float
    high: float
    worst_slowdown: float
    best_fixed_low: float  # the same range for the best single clock
    best_fixed_high: float
    objective: Objective  # whose energy is saved
    tokens: int  # in each simulated run
    assumptions: tuple[Assumption, ...]

    @property
    def saving_expected(self) -> bool:
        return self.high >= NO_SAVING

    @property
    def verdict(self) -> str:
        extent = f"{self.low:z.0%} to {self.high:z.0%}"
        if not self.saving_expected:
            return f"no saving expected: at best {self.high:z.1%}"
        if self.low < NO_SAVING:
            return f"likely saving {extent}, so there may be none"
        return f"likely saving {extent}"

    def __repr__(self) -> str:
        fixed = f"{self.best_fixed_low:z.0%} to {self.best_fixed_high:z.0%}"
        energy = "GPU" if self.objective == "gpu" else "whole-device"
        lines = [
            f"With tmpc, {self.verdict}. The best fixed clock saves {fixed}.",
            f"This is {energy} energy against the top clock, simulated over {self.tokens} tokens, "
            f"and at most {self.worst_slowdown:z.1%} slower. It assumes:",
        ]
        for each in self.assumptions:
            values = f"{each.worst:.3g}, held"
            if each.worst != each.best:
                values = f"{each.worst:.3g} to {each.best:.3g} ({100 * each.effect:+z.0f} points)"
            lines.append(f"  {each.setting:<26}{values:<31}{each.meaning}")
        lines.append("  The kernels ran on the processor whose clock is governed.")
        lines.append("  tmpc is called at each kernel or at each token, whichever does better.")
        if any(each.worst != each.best for each in self.assumptions):
            lines.append("Narrow the range with --set, or with --device from `tmpc calibrate`.")
        return "\n".join(lines)

    def to_json(self) -> dict[str, Any]:
        return {"verdict": self.verdict, "saving_expected": self.saving_expected, **asdict(self)}


def estimate_saving(spec: RunSpec) -> Outlook:
    """Runs `tmpc` on `spec.trace` over the assumptions that `spec` leaves open.

    The cases are all of them at their worst, all at their best, and those two with one changed.
    """
    if spec.trace is None:
        raise InputError("trace: is needed to estimate a saving")
    scenario = spec.scenario()
    assumptions = _assumptions(spec, scenario)
    of_replay = [each.setting for each in assumptions if each.setting.startswith("replay.")]
    first = len(of_replay)

    @cache
    def replayed(*shares: float) -> Scenario:
        return _sized(spec.updated(dict(zip(of_replay, shares, strict=True))))

    @cache
    def outcome(values: tuple[float, ...]) -> _Outcome:
        names = (each.setting.removeprefix("device.") for each in assumptions[first:])
        changes: dict[str, Any] = dict(zip(names, values[first:], strict=True))
        case = replace(replayed(*values[:first]), device=replace(scenario.device, **changes))
        result = _governed(spec, case)
        outcomes.append(
            _Outcome(
                case.saving(result), case.slowdown(result), case.saving(find_best_fixed(case)[1])
            )
        )
        return outcomes[-1]

    def effect(index: int, each: Assumption) -> float:
        return fmean(
            outcome((*end[:index], each.best, *end[index + 1 :])).saving
            - outcome((*end[:index], each.worst, *end[index + 1 :])).saving
            for end in zip(*((one.worst, one.best) for one in assumptions), strict=True)
        )

    outcomes: list[_Outcome] = []
    weighed = [replace(each, effect=effect(index, each)) for index, each in enumerate(assumptions)]
    savings, slowdowns, fixed = zip(*outcomes, strict=True)
    workload = replayed(*(each.best for each in assumptions[:first])).workload
    return Outlook(
        min(savings),
        max(savings),
        max(slowdowns),
        min(fixed),
        max(fixed),
        scenario.objective,
        workload.generated_tokens,
        tuple(sorted(weighed[_is_measured(scenario) :], key=lambda each: -abs(each.effect))),
    )


def _governed(spec: RunSpec, case: Scenario) -> Result:
    """The better of tmpc's two modes. Among short kernels, a call at each costs too much."""
    modes = {case.hooks.kernels, spec.options("hooks").get("kernels", False)}
    plants = [replace(case, hooks=replace(case.hooks, kernels=mode)) for mode in sorted(modes)]
    runs = [plant.run(tmpc_design(plant, spec.options("tmpc")).controller()) for plant in plants]
    return max(runs, key=lambda run: (case.slowdown(run) < 2 * case.max_slowdown, case.saving(run)))


def _assumptions(spec: RunSpec, scenario: Scenario) -> list[Assumption]:
    """The replay's come first, memory foremost. What the user has set or measured is held."""
    device, base_w = scenario.device, scenario.device.base_power_w
    assumptions, recording = [_memory_bound(spec, scenario)], spec.recording()
    if recording and has_unseen_host(recording, device):
        shares = [spec.settings[_HOST_SHARE]] * 2 if _HOST_SHARE in spec.settings else [0.05, 0.5]
        assumptions.append(Assumption(_HOST_SHARE, "how much of a step the CPU paces", *shares))
    for name, meaning, worst, best in (
        ("dram_holdback", "how much a lower clock slows the memory", 0.4, 0.0),
        ("stall_power_share", "the GPU's dynamic power in a stall", 0.05, 1.0),
        ("switch_latency_s", "from a stock driver to a patched one", 5e-3, 2.5e-6),
        ("base_power_w", "the rest of the device", 2 * base_w, base_w / 2),
    ):
        if _is_known(spec, device, name):
            worst = best = getattr(device, name)
        assumptions.append(Assumption(f"device.{name}", meaning, worst, best))
    return assumptions


def _memory_bound(spec: RunSpec, scenario: Scenario) -> Assumption:
    meaning, shares = "how memory-bound the kernels are", [0.1, 0.9]
    if _MEMORY_BOUND in spec.settings or _is_measured(scenario):
        shares = [spec.settings.get(_MEMORY_BOUND, Replay.memory_bound)]
    elif fitted := _fitted_shares(spec.device):
        meaning, shares = "as in the work that the device was fitted to", fitted
    return Assumption(_MEMORY_BOUND, meaning, min(shares), max(shares))


def _fitted_shares(source: str) -> list[float]:
    """How memory-bound each workload was that a calibrated device ran at several clocks."""
    device = load_device(source)
    shares = []
    for workload in load_fitted_workloads(source).values():
        kernel = workload.kernels[0]
        compute_s = kernel.work / (device.ops_per_cycle * device.top_hz)
        times_s = np.array([compute_s, kernel.bytes / device.memory_bytes_per_s])
        weights = (times_s / times_s.max()) ** device.overlap_exponent
        shares.append(float(weights[1] / weights.sum()))
    return shares


def _is_known(spec: RunSpec, device: Device, name: str) -> bool:
    if name in spec.options("device"):
        return True
    if name in device.origins:
        return device.origins[name].is_known
    is_own = spec.device.lower() not in shipped("device")
    return is_own and bool(getattr(device, name) != getattr(Device, name))


def _is_measured(scenario: Scenario) -> bool:
    return all(kernel.times_s is not None for kernel in scenario.workload.kernels)


def _sized(spec: RunSpec) -> Scenario:
    """Long enough to learn on, and no longer than it takes to tell, unless the length is set."""
    scenario, recording = spec.scenario(), spec.recording()
    workload = scenario.workload
    if not {"tokens", "requests"}.isdisjoint(spec.options("workload")):
        return scenario
    if recording and recording.steps < LEARNING_TOKENS:
        # A few profiled steps stand for a whole answer, and not for many short ones.
        return scenario.excerpt(LEARNING_TOKENS)
    most = max(_MOST_LAUNCHES // len(workload.phase("decode")), LEARNING_TOKENS)
    requests = min(workload.requests, math.ceil(most / workload.tokens))
    kept = math.ceil(len(workload.arrivals) * most / workload.generated_tokens)
    shorter = replace(workload, requests=requests, arrivals=workload.arrivals[:kept])
    return replace(scenario, workload=shorter)
