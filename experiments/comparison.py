"""Governors side by side on one workload."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any

import tmpc
from experiments.governors import (
    DEFAULT_GOVERNORS,
    GOVERNORS,
    NO_KERNEL_HOOKS,
    STEP_GOVERNORS,
    Entrant,
    check_factory,
    is_own,
    recipe_for,
    tmpc_design,
)
from experiments.results import NEAR_MISS, NEGLIGIBLE_SAVING, Results, StockRatios, row_for
from experiments.rivals import stock
from experiments.saving_estimate import Outlook, estimate_saving
from experiments.scenario import Scenario
from experiments.spec import RunSpec, split_names
from experiments.user_governors import Factory, make_governor
from plant_models import Recording, Result, Timeline
from plant_models.importers import LEARNING_TOKENS
from plant_models.simulator import Policy
from runtime_bridge.plan import default_hooks
from tmpc.errors import InputError
from tmpc.files import StrPath, replacing, write_json
from tmpc.formats import header

_TIMELINE_TOKENS = 500_000  # a timeline keeps about 400 bytes for every step
_TIMELINE_KERNELS = 200_000
_COSTLY_HOOKS = 0.01  # of the time
_LIKE_THE_ORACLE = 0.99  # of its saving
_TOO_SHORT = "So few tokens leave a governor little time to learn; --set tokens=150 replays more."


@dataclass(frozen=True, repr=False)
class Comparison(Results):
    """`comparison["tmpc"]` is a governor's row."""

    spec: RunSpec | None  # None if the scenario was built in Python
    recording: Recording | None = None  # what was replayed
    outlook: Outlook | None = None
    oracle_saving: float | None = None
    _: KW_ONLY
    stock: StockRatios | None = None
    model_note: str = ""  # what had to be guessed about the model

    def __repr__(self) -> str:
        scenario = self.scenario
        energy = "GPU" if scenario.objective == "gpu" else "whole-device"
        budget = f"{100 * scenario.max_slowdown:g}%"
        if scenario.max_prefill_slowdown is not None:
            budget += f" ({100 * scenario.max_prefill_slowdown:g}% for prefill)"
        return "\n".join(
            [
                *([str(self.recording), ""] if self.recording else []),
                f"{self.title}, seed {scenario.seed}",
                f"The budget is {budget} slower than top, which stalls for "
                f"{scenario.top.stall_share:.0%} of its time. Saving is {energy} energy.",
                *self._stock_line(),
                "",
                self._table(),
                "",
                *(f"{row.governor}: {row.note}" for row in self.results if row.note),
                *self._cautions(),
                *(["", str(self.outlook)] if self.outlook else []),
            ]
        )

    def _stock_line(self) -> Iterator[str]:
        if self.stock:
            slower, saved, tokens = self.stock.time - 1, 1 - self.stock.energy, self.stock.tokens
            part = f", over the first {tokens} tokens" if tokens < self.scenario.top.tokens else ""
            yield f"Stock is {slower:z.1%} slower than top and saves {saved:z.1%}{part}."

    def _cautions(self) -> Iterator[str]:
        if self.model_note:
            yield self.model_note
        if self.oracle_saving is not None and self.oracle_saving <= NEGLIGIBLE_SAVING:
            yield f"As set, no saving expected: the oracle saves {self.oracle_saving:z.1%}."
        elif self.oracle_saving is not None and self._hides_a_better_oracle():
            yield (
                "Shares are of oracle, which also switches within a step, "
                f"and saves {self.oracle_saving:.1%}."
            )
        waits_s = [reply.start_s - reply.arrival_s for reply in self.scenario.top.replies]
        if self.spec and self.spec.requests and sum(waits_s) > self.scenario.top.time_s:
            yield (
                f"Even at the top, a request queues for {fmean(waits_s):,.1f} s on average. "
                "--set arrivals.time_scale=10 spreads them out, and --set batch=8 batches them."
            )
        if lopsided := [
            row.governor
            for row in self.results
            if row.kept_budget and self.scenario.overrun(row.result) > NEAR_MISS
        ]:
            yield f"Within the budget overall, but not in each phase: {', '.join(lopsided)}."
        tokens = self.scenario.top.tokens
        if self.recording and self.recording.steps < tokens:
            yield (
                f"The recording is repeated up to {tokens} tokens, so that governors can learn. "
                "--set tokens=150 makes it one longer request."
            )
        if self.recording and tokens < LEARNING_TOKENS:
            yield _TOO_SHORT

    def _hides_a_better_oracle(self) -> bool:
        shares = {row.governor: row.share_of_oracle for row in self.results}
        return "oracle" not in shares and (shares.get("step-oracle") or 1) < _LIKE_THE_ORACLE

    def to_json(self) -> dict[str, Any]:
        return {
            **header("comparison"),
            "tmpc_version": tmpc.__version__,
            "simulated": True,
            "spec": self.spec and self.spec.to_json(),
            "trace": self.recording and self.recording.to_json(),
            "outlook": self.outlook and self.outlook.to_json(),
            "model_note": self.model_note or None,
            "results": [row.figures() for row in self.results],
        }

    def save(
        self, folder: StrPath, *, heat_map: bool = False, perfetto: bool = False
    ) -> list[Path]:
        """Writes the results and plots, and returns their paths.

        `perfetto` adds each governor's timeline, and that of the recording if there is one.
        """
        from experiments import plots

        paths = [Path(folder, "results.json")]
        write_json(paths[0], self.to_json())
        has_timelines = all(row.result.timeline for row in self.results)
        is_stepwise = bool(self.scenario.workload.arrivals or self.scenario.device.clocks)
        for name, draw, is_wanted in (
            ("timeline.png", plots.timeline, has_timelines),
            ("energy-speed.png", plots.energy_speed, True),
            ("clocks.png", plots.clocks, has_timelines and is_stepwise),
            ("operators.png", plots.heat_map, has_timelines and heat_map),
        ):
            if not is_wanted:
                continue
            paths.append(Path(folder, name))
            with replacing(paths[-1]) as scratch:
                draw(self).savefig(scratch, dpi=130)
        for name, timeline in self._timelines() if perfetto else ():
            stem = re.sub(r"[^\w-]+", "-", name).strip("-")[-80:]
            while (path := Path(folder, f"{stem}.perfetto.json")) in paths:
                stem += "_"
            timeline.save_perfetto(path)
            paths.append(path)
        return paths

    def _timelines(self) -> list[tuple[str, Timeline]]:
        runs = [(row.governor, row.result.timeline) for row in self.results if row.result.timeline]
        return [*runs, ("recorded", self.recording.timeline())] if self.recording else runs


def compare(
    spec: RunSpec | None = None,
    *,
    own: Mapping[str, Factory] | None = None,
    scenario: Scenario | None = None,
    out: StrPath | None = None,
    timeline: bool = False,
    **changes: Any,
) -> Comparison:
    """Simulates each governor on the same work. Print the result for a table.

    Args:
        spec: What to run; by default, what `tmpc compare` runs.
        own: Your governors by name. Each is a class or function that takes the ladder in Hz,
            and `max_slowdown` or `clocks` too if it has a parameter of that name.
        scenario: A plant built in Python, in place of the one that `spec` describes.
        out: A folder for the plots and `results.json`, and with `timeline`, Perfetto files.
        timeline: Keeps each run's whole timeline, up to 200,000 kernels, and not its last token's.
        changes: Fields of `RunSpec`, such as `model=`, or settings, such as `tokens=`.
    """
    own = own or {}
    if not isinstance(own, Mapping):
        raise InputError('own: must map names to governors, as in own={"mine": Mine}')
    spec = (spec or RunSpec()).updated(_without_own(changes, own))
    if not spec.governors and not own:
        raise InputError("governors: must name at least one")
    if scenario is not None:
        _refuse_plant_settings(spec)
    plant = scenario or spec.scenario()
    is_by_steps = spec.requests or spec.is_table or plant.device.clocks
    if is_by_steps and spec.governors == DEFAULT_GOVERNORS:
        spec = replace(spec, governors=STEP_GOVERNORS)
    for name, factory in own.items():
        check_factory(name, factory, taken=(*DEFAULT_GOVERNORS, *spec.governors))

    entrants = {name: Entrant(make_governor(factory, plant, {})) for name, factory in own.items()}
    built_in = dict.fromkeys([*spec.governors, "oracle"])
    entrants |= {name: recipe_for(name).prepare(plant, spec.options(name)) for name in built_in}
    recorded = _last_tokens(plant, _TIMELINE_KERNELS if timeline else 0)
    runs = {name: plant.run(each.governor, timeline=recorded) for name, each in entrants.items()}

    oracle_saving = plant.saving(runs["oracle"])
    stock_run = runs["stock"] if "stock" in spec.governors else None
    as_sold = stock.ratios(plant, spec.options("stock"), stock_run)
    notes = {
        name: each.note or _missing_hooks_note(plant, each.governor)
        for name, each in entrants.items()
    }
    if "tmpc" in spec.governors and "hooks.kernels" not in spec.settings:
        notes["tmpc"] += _token_hooks_note(plant, spec.options("tmpc"), runs["tmpc"])
    rows = tuple(
        row_for(plant, name, notes[name], runs[name], oracle_saving, as_sold)
        for name in (*spec.governors, *own)
    )
    outlook = None if spec.trace is None else estimate_saving(spec)
    comparison = Comparison(
        plant,
        rows,
        None if scenario else spec,
        spec.recording(),
        outlook,
        oracle_saving,
        stock=as_sold,
        model_note=spec.generation()[0].note,
    )
    if out is not None:
        comparison.save(out, perfetto=timeline)
    return comparison


def _without_own(changes: dict[str, Any], own: Mapping[str, Factory]) -> dict[str, Any]:
    """`governors` may list those of `own` too, which run in any case."""
    listed = changes.get("governors")
    names = split_names(listed) if isinstance(listed, str) else listed
    if not isinstance(names, list | tuple):
        return changes
    added = [name for name in own if name not in GOVERNORS]
    return changes | {"governors": [name for name in names if name not in added]}


def _last_tokens(plant: Scenario, kernels: int) -> range | bool:
    """As many as have this many kernels, and at least one. A very long trace keeps none."""
    tokens = plant.workload.generated_tokens
    if plant.workload.arrivals and tokens > _TIMELINE_TOKENS:
        return False
    kept = max(kernels // len(plant.workload.phase("decode")), 1)
    return range(max(tokens - kept, 0), tokens)


def _missing_hooks_note(plant: Scenario, governor: Policy) -> str:
    needs_kernels = hasattr(governor, "kernel_start") and not hasattr(governor, "step_start")
    is_called = plant.hooks.kernels or getattr(governor, "in_driver", False)
    return NO_KERNEL_HOOKS if needs_kernels and not is_called else ""


def _token_hooks_note(plant: Scenario, options: Mapping[str, Any], result: Result) -> str:
    """What token hooks give, where a session would choose them or kernel hooks cost too much."""
    if not plant.hooks.kernels or plant.device.clocks:
        return ""
    design = tmpc_design(plant, options)
    cost = 2 * plant.device.decision_s * result.kernels / result.time_s
    is_default = default_hooks(design) == "tokens"
    if not (is_default or cost > _COSTLY_HOOKS):
        return ""
    plant = replace(plant, hooks=replace(plant.hooks, kernels=False))
    run = plant.run(tmpc_design(plant, options).controller())
    why = ", as a session does where switching is slow" if is_default else ""
    return (
        f". A call at each kernel costs an assumed {cost:.1%} of the time. Called once a token"
        f"{why}, it saves {plant.saving(run):z.1%} and is {plant.slowdown(run):z.1%} slower "
        "(--set hooks.kernels=false)"
    )


def _refuse_plant_settings(spec: RunSpec) -> None:
    settings = {
        key: value
        for key, value in spec.settings.items()
        if (owner := key.rpartition(".")[0]) in GOVERNORS or is_own(owner)
    }
    if spec != RunSpec(governors=spec.governors, settings=settings):
        raise InputError("scenario: only the governors and their options can be given beside it")
