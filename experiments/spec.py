"""The one description of a run: plain data, which can be saved, varied and sent to a worker.

Opening its files gives a `Scenario`, which holds the objects that the simulator takes.
"""

import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from numbers import Real
from typing import Any, Self

from experiments.governors import (
    DEFAULT_GOVERNORS,
    GOVERNORS,
    governor_names,
    is_own,
    recipe_for,
)
from experiments.scenario import Scenario, Slowdown
from experiments.settings import ArrivalOptions, TableOptions, clock_of, full_key
from plant_models import (
    Device,
    Generation,
    Hooks,
    ModelShape,
    Recording,
    Replay,
    Request,
    Result,
    Workload,
    llm_workload,
    load_background,
    load_device,
    load_model,
    load_requests,
    load_table_plant,
    load_trace,
    replay_workload,
    serving_workload,
    shipped,
)
from plant_models.arrivals import PATTERNS
from plant_models.catalogue import Kind
from plant_models.importers import lengthened, with_recorded_clocks
from plant_models.llm import as_stored
from plant_models.simulator import Objective, Policy, Seed
from tmpc.errors import InputError
from tmpc.files import StrPath, read_json_object, write_json
from tmpc.formats import header, without_header
from tmpc.parameters import Checked, T, build, hints_of, unknown

_CATALOGUED: tuple[Kind, ...] = ("device", "model", "background")
_REPEATS = ("tokens", "requests", "idle_s")  # the workload settings that a trace or a table takes
_TABLES = (".csv", ".tsv", ".json", ".jsonl", ".md", ".xlsx")
_NO_THROTTLE_C = 200.0


@dataclass(frozen=True, kw_only=True)
class RunSpec(Checked):
    """`device`, `model` and `background` are names or paths. `settings` has dotted keys.

    `trace` is the path of a recording, which is replayed in place of `model`. So is a table of
    measurements that is given as `device`. `requests` is a table of arrivals, or a generator.
    """

    device: str = "oneplus-8"
    model: str = "qwen2.5-1.5b"
    trace: str | None = None
    requests: str | None = None
    background: str = "none"
    governors: tuple[str, ...] = DEFAULT_GOVERNORS
    max_slowdown: Slowdown = 0.05
    max_prefill_slowdown: Slowdown | None = None
    objective: Objective = "device"
    seed: Seed = 0
    settings: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in (*_CATALOGUED, "trace", "requests"):
            if isinstance(source := getattr(self, name), os.PathLike):
                object.__setattr__(self, name, os.fspath(source))
        if isinstance(names := getattr(self, "governors"), str):  # noqa: B009
            object.__setattr__(self, "governors", split_names(names))
        super().__post_init__()
        object.__setattr__(self, "governors", governor_names(self.governors))
        for name in self.governors:
            recipe_for(name)
        if not isinstance(self.settings, Mapping):
            raise InputError("settings: must map dotted keys to values")
        settings = {
            full_key(key, hints_of(RunSpec)): _plain(value) for key, value in self.settings.items()
        }
        object.__setattr__(self, "settings", settings)

    def updated(self, changes: Mapping[str, Any]) -> Self:
        """A copy with these fields and settings changed."""
        fields = {key: value for key, value in changes.items() if key in hints_of(RunSpec)}
        if isinstance(fields.get("requests"), Real):
            del fields["requests"]  # a count is short for `workload.requests`
        settings = {key: value for key, value in changes.items() if key not in fields}
        spec = replace(self, **fields)
        return replace(spec, settings={**self.settings, **spec.settings, **settings})

    def options(self, section: str) -> dict[str, Any]:
        """The settings of one section or governor, without its name."""
        parts = ((*key.rsplit(".", 1), value) for key, value in self.settings.items())
        return {name: value for owner, name, value in parts if owner == section}

    def files(self) -> tuple[str, ...]:
        """The user's own files and folders that this reads, as they are spelled here."""
        sources = [getattr(self, kind) for kind in self._file_fields()]
        governors = [name.rpartition(":")[0] for name in self.governors if is_own(name)]
        return tuple(dict.fromkeys([*sources, *governors]))

    def with_files(self, moved: Mapping[str, StrPath]) -> Self:
        """A copy that reads each of `files()` from the path that `moved` gives for it, if any."""

        def path(source: str) -> str:
            return os.fspath(moved.get(source, source))

        def governor(name: str) -> str:
            source, _, inner = name.rpartition(":")
            return f"{path(source)}:{inner}" if is_own(name) else name

        def key(dotted: str) -> str:
            owner, _, option = dotted.rpartition(".")
            return f"{governor(owner)}.{option}"

        paths: dict[str, Any] = {kind: path(getattr(self, kind)) for kind in self._file_fields()}
        return replace(
            self,
            governors=tuple(map(governor, self.governors)),
            settings={key(dotted): value for dotted, value in self.settings.items()},
            **paths,
        )

    @property
    def is_table(self) -> bool:
        """Whether `device` is a table of measurements."""
        return self.device.lower().endswith(_TABLES)

    def recording(self) -> Recording | None:
        """The content of `trace`."""
        if self.trace is None:
            return None
        return load_trace(self.trace, step_name=self._with_settings("replay", Replay()).step_name)

    def generation(self) -> tuple[ModelShape, Generation]:
        """The shape of `model` and how it is run, with the settings applied."""
        shape = self._with_settings("model", load_model(self.model))
        return shape, self._with_settings("workload", as_stored(shape))

    def scenario(self) -> Scenario:
        """Opens the files and checks every setting, without simulating anything."""
        recording = self.recording()
        if self.is_table:
            device, workload = self._tabulated()
        elif recording:
            device = self._device(_for_replay(self.device, recording))
            workload = self._replayed(recording, device)
        else:
            device = self._device(load_device(self.device))
            workload = self._generated(device)
        for section, is_used, needs in (
            ("arrivals", self.requests, "requests"),
            ("replay", recording, "a trace"),
            ("table", self.is_table, "a table of measurements as the device"),
        ):
            for name in () if is_used else self.options(section):
                raise InputError(f"{section}.{name}: needs {needs}")
        by_steps = self.requests or self.is_table or (recording and not recording.has_kernels)
        scenario = Scenario(
            device,
            workload,
            background=self._with_settings("background", load_background(self.background)),
            hooks=self._with_settings("hooks", Hooks(kernels=not by_steps)),
            seed=self.seed,
            max_slowdown=self.max_slowdown,
            objective=self.objective,
            max_prefill_slowdown=self.max_prefill_slowdown,
        )
        for name in dict.fromkeys([*GOVERNORS, *self.governors]):
            if name in self.governors or self.options(name):
                try:
                    recipe_for(name).check(scenario, self.options(name))
                except InputError as error:
                    raise InputError(str(error) if is_own(name) else f"{name}.{error}") from None
        return scenario

    @cached_property
    def plant(self) -> Scenario:
        """The scenario, opened once, so that runs share its run at the top level."""
        return self.scenario()

    def prepared(self, name: str) -> Policy:
        """A new governor with this run's options, tuned or trained for it if that is its way."""
        return recipe_for(name).prepare(self.plant, self.options(name)).governor

    def run(self, governor: str = "top", *, timeline: bool | range = False) -> Result:
        """Simulates one governor, by name."""
        return self.plant.run(self.prepared(governor), timeline=timeline)

    def to_json(self) -> dict[str, Any]:
        return header("run") | asdict(self)

    @classmethod
    def from_json(cls, content: dict[str, Any], origin: StrPath = "run specification") -> Self:
        return build(cls, without_header(content, "run", origin), f"{origin}: ")

    def save(self, path: StrPath) -> None:
        write_json(path, self.to_json())

    @classmethod
    def load(cls, path: StrPath) -> Self:
        return cls.from_json(read_json_object(path), path)

    def _device(self, device: Device) -> Device:
        """With the settings of each of its clocks."""
        further = {clock.name: clock for clock in device.clocks}
        for name in set(map(clock_of, self.settings)) - {None, *further}:
            raise InputError(f"clocks.{name}: {unknown('further clock', name, further)}")

        def with_settings(section: str, clock: T, *by_level: str) -> T:
            # Values that are given for each level belonged to the old ladder.
            is_new = "frequencies_hz" in self.options(section)
            return self._with_settings(section, clock, **dict.fromkeys(by_level * is_new))

        clocks = [
            with_settings(f"clocks.{n}", c, "voltages_v", "speeds") for n, c in further.items()
        ]
        return with_settings("device", replace(device, clocks=tuple(clocks)), "voltages_v")

    def _arrivals(self, source: str) -> tuple[Request, ...]:
        for name in {"tokens", "prompt_tokens", "idle_s"}.intersection(self.options("workload")):
            raise InputError(
                f"workload.{name}: cannot be given with requests, which have their own"
            )
        count = self.options("workload").get("requests")
        scale = self._with_settings("arrivals", ArrivalOptions()).time_scale
        return load_requests(source, seed=self.seed, count=count, time_scale=scale)

    def _generated(self, device: Device) -> Workload:
        shape, generation = self.generation()
        if self.requests is None:
            return llm_workload(shape, device, generation)
        return serving_workload(shape, device, self._arrivals(self.requests), generation)

    def _replayed(self, recording: Recording, device: Device) -> Workload:
        workload = replay_workload(recording, device, self._with_settings("replay", Replay()))
        if self.options("workload"):
            workload = replace(workload, arrivals=())  # the typical request is repeated instead
        if {"tokens", "requests"}.isdisjoint(self.options("workload")):
            workload = lengthened(workload)
        return self._repeated(workload, "a trace")

    def _tabulated(self) -> tuple[Device, Workload]:
        if self.trace is not None:
            raise InputError("trace: cannot be given with a table, which has its own work")
        chosen = self._with_settings("table", TableOptions()).workload
        device, workload = load_table_plant(self.device, chosen)
        return self._device(device), self._repeated(workload, "a table")

    def _repeated(self, workload: Workload, source: str) -> Workload:
        """Measured work, of which only the amount can be set."""
        unused = [f"workload.{key}" for key in self.options("workload") if key not in _REPEATS]
        unused += [f"model.{key}" for key in self.options("model")]
        for name in [*unused, *["model"] * (self.model != RunSpec.model)]:
            raise InputError(f"{name}: cannot be given with {source}, which has its own kernels")
        workload = self._with_settings("workload", workload)
        if self.requests is None:
            return workload
        return replace(workload, arrivals=self._arrivals(self.requests))

    def _file_fields(self) -> list[str]:
        own = [kind for kind in _CATALOGUED if getattr(self, kind).lower() not in shipped(kind)]
        has_table = self.requests is not None and self.requests.lower() not in PATTERNS
        return [*own, *["trace"] * (self.trace is not None), *["requests"] * has_table]

    def _with_settings(self, section: str, parameters: T, **changes: Any) -> T:
        values = vars(parameters) | changes | self.options(section)
        return build(type(parameters), values, f"{section}.")


def _for_replay(source: str, recording: Recording) -> Device:
    device = load_device(source)
    if source == RunSpec.device:
        device = with_recorded_clocks(device, recording)
    if source.lower() in shipped("device"):
        # The recorded times already hold any throttling, and the shipped limits are assumed.
        device = replace(device, throttle_c=_NO_THROTTLE_C)
    return device


def split_names(text: str) -> list[str]:
    """Split at commas, and at spaces that are not in a file's name."""
    parts = [part.strip() for part in text.split(",")]
    return [name for part in parts for name in ([part] if is_own(part) else part.split())]


def _plain(value: Any) -> Any:
    """What JSON would give back for tuples and numpy's types."""
    if hasattr(value, "tolist"):
        return value.tolist()
    return [_plain(item) for item in value] if isinstance(value, tuple | list) else value
