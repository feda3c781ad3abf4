"""What a reproduction covers: its phones, its size, and the run from which every other starts."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

from experiments.calibration.data_sets import DATA_SETS
from experiments.conditions.common import CPU, GENIE_NPU, GPU, NPU
from experiments.governors import is_own
from experiments.reproduction.plants.paper import BATTERIES_WH
from experiments.spec import RunSpec
from experiments.study.tables import FIRST_SEED
from experiments.sweeps import InputFile
from tmpc.errors import InputError
from tmpc.parameters import Range, convert, hints_of

# The two sets of conditions: those that the paper states, and those measured on a Pixel 7.
PAPER, PIXEL = "paper", "pixel-7"
TITLES = {PAPER: "the paper's conditions", PIXEL: "a Pixel 7's conditions"}
PHONES = {PAPER: tuple(f"{name}-paper" for name in BATTERIES_WH), PIXEL: tuple(BATTERIES_WH)}
LOAD = "short-video"
LEARNING_BUDGET = 0.15  # wide enough that a learner has several levels to choose among


class Size(NamedTuple):
    tokens: int
    seeds: int
    backgrounds: tuple[str, ...]
    budgets: tuple[float, ...]
    latencies: int
    stall_powers: int
    draws: int  # of each source's open parameters
    plants: int  # random ones with one clock, for the ablation
    boards: int  # and with three, for chat
    requests: int  # on each board
    training_seeds: int
    learners: Mapping[str, dict[str, Any]]  # those whose retraining is timed, with their options
    shortcuts: Mapping[str, dict[str, Any]]  # for each set of conditions: what skips a search


QUICK = Size(
    tokens=80,
    seeds=1,
    backgrounds=("none", LOAD),
    budgets=(0.02, 0.05, 0.15),
    latencies=6,
    stall_powers=3,
    draws=12,
    plants=3,
    boards=6,
    requests=30,
    training_seeds=1,
    learners={"ztt": {}},
    shortcuts={PAPER: {"ztt.power_weight": 0.07}, PIXEL: {"ztt.power_weight": 0.8}},
)
FULL = Size(
    tokens=150,
    seeds=5,
    backgrounds=("none", LOAD, "navigation"),
    budgets=(0.01, 0.02, 0.035, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3),
    latencies=11,
    stall_powers=6,
    draws=96,
    plants=40,
    boards=30,
    requests=120,
    training_seeds=3,
    learners={"geardvfs": {"training_steps": 8000, "target_margin": 0}, "ztt": {}},
    shortcuts={PAPER: {}, PIXEL: {}},
)


@dataclass(frozen=True)
class Scope:
    base: RunSpec  # holds the user's seed, budget and settings
    quick: bool = False
    data: Path | None = None

    @classmethod
    def of(
        cls,
        *,
        quick: bool = False,
        seed: int = 0,
        settings: Mapping[str, Any] | None = None,
        data: Path | None = None,
    ) -> Self:
        """Checks the user's choices. A setting applies to every device and governor it names."""
        for key in settings or {}:
            if key not in ("max_slowdown", "requests") and (
                key in hints_of(RunSpec) or is_own(key)
            ):
                hint = "use --seed" if key == "seed" else "`tmpc compare` and `tmpc sweep` take it"
                raise InputError(f"{key}: the reproduction chooses this itself; {hint}")
        seed = convert(seed, Annotated[int, Range(0, 2**32)], "seed")
        base = RunSpec(background=LOAD, governors=(), seed=seed).updated(settings or {})
        for device in (*PHONES[PAPER], *PHONES[PIXEL], CPU, GPU, NPU, GENIE_NPU):
            replace(base, device=device).scenario()  # refuses what any of them cannot take
        if data is not None and not data.is_dir():
            raise InputError(f"data: {data}: is not a folder")
        return cls(base, convert(quick, bool, "quick"), data)

    @property
    def size(self) -> Size:
        return QUICK if self.quick else FULL

    @property
    def seeds(self) -> range:
        return range(self.base.seed, self.base.seed + self.size.seeds)

    @property
    def plant_seeds(self) -> range:
        first = FIRST_SEED + self.base.seed
        return range(first, first + self.size.plants)

    def settings(self, *, loaded: bool = True) -> dict[str, Any]:
        """The user's changes. Those of the background reach only a run that has one."""
        changed = dict(self.base.settings)
        if self.base.max_slowdown != RunSpec.max_slowdown:
            changed["max_slowdown"] = self.base.max_slowdown
        wanted = (key for key in sorted(changed) if loaded or not key.startswith("background."))
        return {key: changed[key] for key in wanted}

    def spec(self, conditions: str = PAPER, background: str = "none", **varied: Any) -> RunSpec:
        """The first phone and model, but for what an experiment varies, which overrides all."""
        spec = replace(self.base, device=PHONES[conditions][0], background=background, settings={})
        spec = spec.updated(
            {"workload.tokens": self.size.tokens, **self.size.shortcuts[conditions]}
        )
        return spec.updated(self.settings(loaded=background != "none")).updated(varied)

    def data_files(self) -> dict[str, dict[str, InputFile]]:
        """The files of each measured set that `data` holds, by folder."""
        return {
            each.folder: {name: InputFile(self.data / each.folder / name) for name in each.files}
            for each in DATA_SETS
            if self.data is not None and not each.missing_from(self.data)
        }

    def missing_data(self) -> list[str]:
        """The files that were looked for in `data` and not found."""
        if self.data is None:
            return []
        return list({path: None for each in DATA_SETS for path in each.missing_from(self.data)})
