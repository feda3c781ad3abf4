"""What a set of measured runs shows: the table for `calibrate`, and savings with intervals."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, stdev
from typing import Any, NamedTuple

from runtime_bridge.measuring.applied import Applied
from runtime_bridge.measuring.runs import FIXED, STOCK, ClockState, Condition, Run
from runtime_bridge.measuring.settings import Setting
from tmpc.files import write_csv, write_json
from tmpc.formats import header
from tmpc.parameters import T

CONFIDENCE = 0.95
_CLEAR_SLOWDOWN = 0.1


class Estimate(NamedTuple):
    value: float
    low: float | None = None  # one repeat gives no interval
    high: float | None = None

    def __str__(self) -> str:
        span = "" if self.low is None else f" ({self.low:+.1%} to {self.high:+.1%})"
        return f"{self.value:+.1%}{span}"


def paired_change(pairs: Sequence[tuple[float, float]]) -> Estimate | None:
    """a / b - 1, with Student's interval on the logarithms of the pairs' ratios."""
    from scipy.special import stdtrit

    if not (logs := [math.log(a / b) for a, b in pairs]):
        return None
    if len(logs) == 1:
        return Estimate(math.expm1(logs[0]))
    half = stdtrit(len(logs) - 1, (1 + CONFIDENCE) / 2) * stdev(logs) / math.sqrt(len(logs))
    return Estimate(*(math.expm1(fmean(logs) + side * half) for side in (0, -1, 1)))


def runs_path(table: Path) -> Path:
    """The file beside the table that also has the governors' runs."""
    return table.with_name(f"{table.stem}.runs.json")


@dataclass(frozen=True, kw_only=True)
class Measurement:
    workload: str
    power_sensors: Sequence[str]
    top_setting: Setting
    max_slowdown: float
    runs: Sequence[Run]
    bench_notes: Sequence[str]
    clocks: Sequence[ClockState]  # those that are set, as they were at the start

    @property
    def conditions(self) -> list[Condition]:
        met = {run.condition for run in self.runs}
        return sorted(met, key=lambda c: (c.governor != FIXED, c.governor != STOCK, c.setting))

    @property
    def top(self) -> Condition:
        return Condition(FIXED, self.top_setting)

    def slowdown(self, condition: Condition, baseline: Condition) -> Estimate | None:
        return self._change(condition, baseline, lambda run: run.time_s)

    def saving(self, condition: Condition, baseline: Condition) -> Estimate | None:
        if (change := self._change(condition, baseline, lambda run: run.energy_j)) is None:
            return None
        value, low, high = (None if bound is None else 0.0 - bound for bound in change)
        return Estimate(value or 0.0, high, low)

    def best_fixed(self) -> Condition | None:
        """The setting that saves most within the budget."""
        applied = self._applied()
        overridden = {
            r.condition for r in applied.runs if applied.setting(r) != r.condition.setting
        }
        savings = {
            level: saving.value
            for level in self.conditions
            if level.governor == FIXED
            and (level == self.top or level not in overridden)
            and (saving := self.saving(level, self.top))
            and (slowdown := self.slowdown(level, self.top))
            and slowdown.value <= self.max_slowdown
        }
        return max(savings, key=lambda level: savings[level], default=None)

    def table(self) -> list[tuple[str | float | None, ...]]:
        """The runs at fixed settings, each under the setting that was really applied."""
        applied = self._applied()
        return [
            (self.workload, *applied.setting(run), *map(_rounded, (run.time_s, run.power_w)))
            for run in applied.runs
        ]

    def notes(self) -> list[str]:
        return [*self.bench_notes, *self._applied().notes()]

    def save(self, path: Path) -> None:
        """An older table stays until there is a row to replace it with."""
        if table := self.table():
            write_csv(path, ("workload", *self._clock_columns(), "time_s", "power_w"), table)
            write_json(runs_path(path), self.to_json())

    def to_json(self) -> dict[str, Any]:
        best = self.best_fixed()
        return {
            **header("measurement"),
            "workload": self.workload,
            "power_sensors": list(self.power_sensors),
            "max_slowdown": self.max_slowdown,
            "confidence": CONFIDENCE,
            "results": [self._result(condition) for condition in self.conditions],
            "best_fixed_hz": best and best.setting[0],
            "best_setting_hz": best and self._by_clock(best.setting),
            "notes": self.notes(),
            "runs": list(map(self._run_json, self.runs)),
        }

    def __str__(self) -> str:
        return "\n".join(self._lines())

    def _lines(self) -> Iterator[str]:
        sensors = " + ".join(self.power_sensors) or "no sensor"
        yield f"Measured, with power from {sensors}. {CONFIDENCE:.0%} intervals are in brackets."
        rows = [
            [
                "/".join(clock.name for clock in self.clocks),
                "runs",
                "time s",
                "power W",
                "energy J",
                "saving",
                "slowdown",
            ]
        ]
        for condition in self.conditions:
            result = self._result(condition)
            means = (result[key] for key in ("repeats", "time_s", "power_w", "energy_j"))
            changes = self.saving(condition, self.top), self.slowdown(condition, self.top)
            rows.append(
                [str(condition), *("-" if mean is None else f"{mean:.4g}" for mean in means)]
                + [str(change) if change and condition != self.top else "-" for change in changes]
            )
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        yield from ("  ".join(map(str.rjust, row, widths)) for row in rows)
        yield f"Saving and slowdown are against the top, {self.top}."
        if best := self.best_fixed():
            yield f"The best fixed setting within a {self.max_slowdown:.1%} slowdown is {best}."
        for ours in self.conditions:
            if ours.governor not in (FIXED, STOCK):
                for name, change in (("saving", self.saving), ("slowdown", self.slowdown)):
                    if estimate := change(ours, Condition(STOCK)):
                        yield f"{ours} against the stock governor: {name} {estimate}"
        yield from (f"- {note}" for note in self.notes())

    def _result(self, condition: Condition) -> dict[str, Any]:
        runs = [run for run in self.runs if run.condition == condition]
        result: dict[str, Any] = self._condition_json(condition) | {"repeats": len(runs)}
        for key in ("time_s", "power_w", "energy_j"):
            values = [value for run in runs if (value := getattr(run, key)) is not None]
            result[key] = fmean(values) if values else None
        for key, baseline in (("against_top", self.top), ("against_stock", Condition(STOCK))):
            changes = self.saving(condition, baseline), self.slowdown(condition, baseline)
            saving, slowdown = (change and change._asdict() for change in changes)
            result[key] = {"saving": saving, "slowdown": slowdown}
        return result

    def _change(
        self, condition: Condition, baseline: Condition, of: Callable[[Run], float | None]
    ) -> Estimate | None:
        """Runs are paired by repeat, which takes out slow drift such as heating."""
        ours, theirs = (
            {run.repeat: y for run in self.runs if run.condition == c and (y := of(run))}
            for c in (condition, baseline)
        )
        return paired_change([(ours[i], theirs[i]) for i in ours if i in theirs])

    def _applied(self) -> Applied:
        def is_slower(condition: Condition) -> bool:
            slowdown = self.slowdown(condition, self.top)
            least = slowdown and (slowdown.value / 2 if slowdown.low is None else slowdown.low)
            return (least or 0) > _CLEAR_SLOWDOWN

        return Applied(self.runs, self.clocks, is_slower)

    def _clock_columns(self) -> list[str]:
        """`calibrate` takes the column with "frequency" for the main clock, by default a GPU's."""
        main, *further = (clock.name for clock in self.clocks)
        prefix = f"{main}_" if further and main != "gpu" else ""
        return [f"{prefix}frequency_hz", *(f"{name}_hz" for name in further)]

    def _by_clock(self, values: Iterable[T]) -> dict[str, T]:
        return dict(zip((clock.name for clock in self.clocks), values, strict=False))

    def _condition_json(self, condition: Condition) -> dict[str, Any]:
        return {
            "governor": condition.governor,
            "requested_hz": next(iter(condition.setting), None),
            "setting_hz": self._by_clock(condition.setting),
        }

    def _run_json(self, run: Run) -> dict[str, Any]:
        applied_hz, held_share = next(iter(run.holds), (None, None))
        return self._condition_json(run.condition) | {
            "repeat": run.repeat,
            "time_s": run.time_s,
            "power_w": run.power_w,
            "applied_hz": applied_hz,
            "held_share": held_share,
            "applied_setting_hz": self._by_clock(hold.applied_hz for hold in run.holds),
        }


def _rounded(value: float | None) -> float | None:
    return value and round(value, 6)
