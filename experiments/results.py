"""The outcome of a comparison, as a table, as JSON and as files."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tmpc
from experiments.scenario import Scenario
from experiments.spec import RunSpec
from plant_models import Result
from tmpc.files import StrPath, replacing

NEAR_MISS = 0.0025  # a governor that estimates its slowdown lands on either side of the budget

_HEADINGS = [
    ("", "", "budget", "device", "GPU", "power", "", "peak", "", "share of"),
    (
        "governor",
        "slowdown",
        "kept",
        "mJ/token",
        "mJ/token",
        "W",
        "tokens/s",
        "C",
        "saving",
        "oracle",
    ),
]


@dataclass(frozen=True)
class Row:
    """One governor's figures. `result.timeline` holds its last token."""

    governor: str
    energy_j_per_token: float
    gpu_energy_j_per_token: float
    tokens_per_s: float
    peak_temperature_c: float
    power_w: float
    slowdown: float
    kept_budget: bool
    saving: float
    share_of_oracle: float | None  # None if well over the budget, or nothing can be saved
    note: str
    result: Result = field(repr=False)


@dataclass(frozen=True, repr=False)
class Comparison:
    """`comparison["tmpc"]` is a governor's row."""

    scenario: Scenario
    results: tuple[Row, ...]
    spec: RunSpec | None  # None if the scenario was built in Python

    def __getitem__(self, governor: str) -> Row:
        return {row.governor: row for row in self.results}[governor]

    @property
    def title(self) -> str:
        scenario = self.scenario
        return (
            f"Simulated: {scenario.workload.name} on {scenario.device.name}, "
            f"{scenario.top.tokens} tokens, background {scenario.background.name}"
        )

    def __repr__(self) -> str:
        scenario = self.scenario
        cells = [*_HEADINGS, *(_cells(row, scenario.max_slowdown) for row in self.results)]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        table = [
            "  ".join([name.ljust(widths[0]), *map(str.rjust, figures, widths[1:])])
            for name, *figures in cells
        ]
        energy = "GPU" if scenario.objective == "gpu" else "whole-device"
        return "\n".join(
            [
                f"{self.title}, seed {scenario.seed}",
                f"The budget is {100 * scenario.max_slowdown:g}% slower than top, which stalls for "
                f"{scenario.top.stall_share:.0%} of its time. Saving is {energy} energy.",
                "",
                *table,
                "",
                *(f"{row.governor}: {row.note}" for row in self.results if row.note),
            ]
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "format": "tmpc-comparison",
            "version": 1,
            "tmpc_version": tmpc.__version__,
            "simulated": True,
            "spec": self.spec and self.spec.to_json(),
            "results": [
                {key: value for key, value in vars(row).items() if key != "result"}
                for row in self.results
            ],
        }

    def save(self, folder: StrPath) -> list[Path]:
        """Writes the results and both plots, and returns their paths."""
        from experiments import plots

        paths = [
            Path(folder, name) for name in ("results.json", "timeline.png", "energy-speed.png")
        ]
        with replacing(paths[0]) as scratch:
            text = json.dumps(self.to_json(), indent=2, allow_nan=False)
            scratch.write_text(text + "\n", encoding="utf-8")
        for path, draw in zip(paths[1:], (plots.timeline, plots.energy_speed), strict=True):
            with replacing(path) as scratch:
                draw(self).savefig(scratch, dpi=130)
        return paths


def _cells(row: Row, budget: float) -> tuple[str, ...]:
    missed = "nearly" if row.slowdown - budget <= NEAR_MISS else "NO"
    return (
        row.governor,
        f"{row.slowdown:z.2%}",
        "yes" if row.kept_budget else missed,
        f"{row.energy_j_per_token * 1e3:.1f}",
        f"{row.gpu_energy_j_per_token * 1e3:.1f}",
        f"{row.power_w:.2f}",
        f"{row.tokens_per_s:.2f}",
        f"{row.peak_temperature_c:.1f}",
        f"{row.saving:z.1%}",
        "-" if row.share_of_oracle is None else f"{row.share_of_oracle:z.0%}",
    )
