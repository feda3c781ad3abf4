"""The points of a sweep, from its `fixed`, `grid` and `sobol` tables."""

import itertools
import json
import math
import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

from experiments.governors import is_own
from experiments.spec import RunSpec
from experiments.sweeps import inputs, ranges
from experiments.sweeps.content import plain
from experiments.sweeps.defined import DefinedGovernors
from experiments.sweeps.keys import FIELDS, governor_of
from experiments.sweeps.parameters import Parameter, Sampling, read_tables
from experiments.sweeps.runner import Point
from experiments.user_governors import Factory, check_governor
from tmpc.errors import InputError

MAX_SIZE = 10**9  # five days of work for the driver alone, however many workers it has

_MAX_CHECKS = 64


class Space:
    """Checks everything as it is built. Files are looked for in `folder`, then in the current."""

    def __init__(
        self, tables: Mapping[Sampling, Mapping[str, Any]], folder: Path, own: Mapping[str, Factory]
    ) -> None:
        self._folder, self._defined = folder, DefinedGovernors()
        for name, factory in own.items():
            self._defined.add(name, factory)
        self.governors, self.parameters = read_tables(tables, folder, self._defined)
        self._defaults = {name: plain(getattr(RunSpec(), name)) for name in FIELDS}
        sampled = [each for each in self.parameters if each.table == "sobol"]
        axes = [[each] for each in self.parameters if each.table != "sobol"] + [sampled]
        self._axes = sorted(filter(None, axes), key=lambda axis: min(map(_depth, axis)))
        self.size = math.prod(len(axis[0].values) for axis in self._axes)
        if self.size > MAX_SIZE:
            sizes = " x ".join(
                f"{len(a[0].values):,} of {a[0].name}" for a in self._axes if len(a[0].values) > 1
            )
            raise InputError(f"has {self.size:,} points ({sizes}), and the limit is {MAX_SIZE:,}")
        self._check()

    def swept(self, table: Sampling) -> list[str]:
        """The names in this table that take several values."""
        return [p.name for p in self.parameters if p.table == table and len(p.values) > 1]

    def notes(self) -> dict[str, Any]:
        """The fixed values, the swept names, and the governors that each option belongs to."""
        every = self.parameters
        return self._defined.shown(
            {
                "fixed": {
                    p.name: ranges.value_at(p.values, 0) for p in every if len(p.values) == 1
                },
                "grid": self.swept("grid"),
                "sobol": self.swept("sobol"),
                "options": {
                    p.name: [*map(governor_of, p.keys)] for p in every if governor_of(p.keys[0])
                },
            }
        )

    def points(self) -> Iterator[Point]:
        pack = cache(partial(inputs.packed, folder=self._folder))
        texts = [
            (key, value)
            for parameter in self.parameters
            if isinstance(parameter.values, list)
            for key, value in itertools.product(parameter.keys, parameter.values)
            if isinstance(value, str)
        ]
        # Packed before any work, so that all points see one version of a file.
        files = {value for key, value in texts if pack(key, value) != value}
        home = str(self._folder.resolve())
        owner_of = cache(governor_of)
        is_table = cache(lambda device: RunSpec(device=device).is_table)
        unset = {
            name: {
                f"{name}.{key}": x for key, x in options.items() if isinstance(x, str | int | float)
            }
            for name, options in self.governors.items()
        }
        spellings = {each.name: each.keys[0] for each in self.parameters}

        def point(settings: dict[str, Any]) -> Point:
            keywords: dict[str, Any] = {"plant": {}, "options": {}}
            has_files = False
            for key, value in settings.items():
                sent = value
                if isinstance(value, str) and value in files:
                    sent, has_files = pack(key, value), True
                if key in ("governor", "seed", "max_slowdown"):
                    keywords[key] = sent
                elif owner_of(key) is None:
                    keywords["plant"][key] = sent
                elif owner_of(key) == settings["governor"]:
                    keywords["options"][key.rpartition(".")[2]] = sent
                if owner_of(key) == "stock":  # every row is compared with it
                    keywords.setdefault("stock_options", {})[key.rpartition(".")[2]] = sent
            labels = {name: settings[key] for name, key in spellings.items()} | settings
            labels |= {k: x for k, x in unset[settings["governor"]].items() if k not in labels}
            if settings["trace"] is not None or is_table(settings["device"]):
                labels["model"] = None
            scenario = keywords["plant"], keywords["seed"], keywords["max_slowdown"]
            # Another folder's file of the same name is another file.
            identity = json.dumps(self._defined.shown(settings), sort_keys=True) + home * has_files
            return Point(keywords, self._defined.shown(labels), scenario, identity)

        return map(point, _product(self._defaults, self._axes))

    def _check(self) -> None:
        """The first point, each axis's telling values in turn, and then their combinations."""
        axes = [axis for axis in self._axes if axis[0].name != "governor"]
        telling = [
            sorted({0}.union(*(ranges.telling_indices(each.values) for each in axis)))
            for axis in axes
        ]
        first = (0,) * len(axes)
        alone = [
            (*first[:place], index, *first[place + 1 :])
            for place, indices in enumerate(telling)
            for index in indices
        ]
        # A seed conflicts with nothing.
        mixed = [
            [0] if axis[0].name == "seed" else x for axis, x in zip(axes, telling, strict=True)
        ]
        for indices in dict.fromkeys([first, *alone, *_combinations(mixed)]):
            chosen = [(p, i) for axis, i in zip(axes, indices, strict=True) for p in axis]
            try:
                self._check_point({k: v for p, i in chosen for k, v in p.at(i).items()})
            except InputError as error:
                if indices == first or indices in alone:
                    raise
                swept = (f"{p.name} = {ranges.value_at(p.values, i)}" for p, i in chosen if i)
                raise InputError(f"with {' and '.join(swept)}: {error}") from None

    def _check_point(self, settings: Mapping[str, Any]) -> None:
        locate = partial(inputs.located, folder=self._folder)
        shared = {
            key: locate(key, value)
            for key, value in settings.items()
            if not is_own(governor_of(key) or "")
        }
        built_in = tuple(name for name in self.governors if not is_own(name))
        try:
            RunSpec(governors=built_in).updated(shared).scenario()
        except InputError as error:
            has_ranges = any(not isinstance(each.values, list) for each in self.parameters)
            hint = "; a range takes `whole = true`" * (has_ranges and "whole number" in str(error))
            raise InputError(f"{error}{hint}") from None
        for name in filter(is_own, self.governors):
            options = {
                key.rpartition(".")[2]: value
                for key, value in settings.items()
                if governor_of(key) == name
            }
            check_governor(locate("governor", name), options)


def _product(
    settings: dict[str, Any], axes: Sequence[Sequence[Parameter]]
) -> Iterator[dict[str, Any]]:
    """Lazy, unlike `itertools.product`, which would list a long axis."""
    if not axes:
        yield settings
        return
    for index in range(len(axes[0][0].values)):
        chosen = dict(settings)
        for parameter in axes[0]:
            chosen |= parameter.at(index)
        yield from _product(chosen, axes[1:])


def _combinations(choices: Sequence[Sequence[int]]) -> Iterable[tuple[int, ...]]:
    """All of them, or if they are many, the same sample each time."""
    if math.prod(map(len, choices)) <= _MAX_CHECKS:
        return itertools.product(*choices)
    choose = random.Random(0).choice
    return (tuple(map(choose, choices)) for _ in range(_MAX_CHECKS))


def _depth(parameter: Parameter) -> int:
    """What is cheapest to change varies fastest, so that neighbours share a plant and an oracle."""
    key = parameter.keys[0]
    if len(parameter.values) == 1:
        return 0
    return 4 if governor_of(key) else {"max_slowdown": 2, "seed": 2, "governor": 3}.get(key, 1)
