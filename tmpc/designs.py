"""A design: checked options, solved offline, that makes controllers and saves to JSON."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from tmpc._native import Controller
from tmpc.config import configure
from tmpc.errors import DesignError, InputError
from tmpc.files import StrPath, read_json_object, write_json
from tmpc.formats import header, without_header
from tmpc.options import DesignOptions


class Design:
    """Make one with `tmpc.design` or `tmpc.load_design`."""

    def __init__(self, options: DesignOptions) -> None:
        self.options = options
        self.config = configure(options)

    @property
    def frequencies_hz(self) -> tuple[float, ...]:
        """The first clock's ladder, ascending."""
        return self.config.frequencies_hz

    @property
    def clocks(self) -> dict[str, tuple[float, ...]]:
        """Each clock's ladder. The one clock of `frequencies_hz` is named "gpu"."""
        return {clock.name: clock.frequencies_hz for clock in self.config.clocks}

    def controller(self, *, learned: bytes | None = None) -> Controller:
        """A new governor. With the bytes of `Controller.learned()`, it carries on from them.

        Bytes that are damaged, or were learned with other clocks, are dropped with a warning.
        """
        controller = Controller(self)
        if learned is not None and (why := controller._load(learned)):
            warnings.warn(f"learned: dropped, as {why}; starting afresh", stacklevel=2)
        return controller

    def save(self, path: StrPath) -> None:
        """Writes the options as JSON. Loading solves them again, which takes under a second."""
        write_json(path, header("design") | {"options": asdict(self.options)})

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Design):
            return False
        # Equal mappings may differ in order, which says which clock is the main one.
        return self.options == other.options and [*self.clocks] == [*other.clocks]

    def __hash__(self) -> int:
        return hash(self.options)

    def __repr__(self) -> str:
        return f"Design({self.options!r})"


def design(
    frequencies_hz: Sequence[float] | None = None,
    *,
    clocks: Mapping[str, Sequence[float]] | None = None,
    voltages_v: Sequence[float] | Mapping[str, Sequence[float]] | None = None,
    max_slowdown: float = 0.05,
    max_prefill_slowdown: float | None = None,
    switch_latency_s: float | Mapping[str, float | None] | None = None,
    temperature_limit_c: float | None = None,
    law: str = "tmpc",
    **options: Any,
) -> Design:
    """Designs a governor for one clock or several.

    Args:
        frequencies_hz: One clock's levels, in any order.
        clocks: In its place, the levels of each clock by name. A name starts with its kind:
            "gpu", "npu", "cpu" or "memory".
        voltages_v: The voltage at each level, if known; by name with `clocks`.
        max_slowdown: The share of time that may be added, against the top levels. It holds for
            prefill and for decode, each by itself.
        max_prefill_slowdown: Prefill's, if that should differ.
        switch_latency_s: From a request to its effect: one number, or one for each name. None
            means unknown, and is safe.
        temperature_limit_c: A limit that beats the slowdown budget.
        law: "tmpc"; or for the paper's law, which also takes `sweet_spot`, "turboinfer" or
            "turboinfer-per-kernel".
        options: The other fields of `DesignOptions`.

    Raises:
        DesignError: An option is wrong; the message names it.
    """
    options.update(
        frequencies_hz=frequencies_hz,
        clocks=clocks,
        voltages_v=voltages_v,
        max_prefill_slowdown=max_prefill_slowdown,
        max_slowdown=max_slowdown,
        switch_latency_s=switch_latency_s,
        temperature_limit_c=temperature_limit_c,
        law=law,
    )
    return Design(DesignOptions.from_keywords(options))


def load_design(path: StrPath) -> Design:
    """Opens what `Design.save` wrote."""
    try:
        options = without_header(read_json_object(path), "design", path).get("options")
        if not isinstance(options, dict):
            raise InputError(f"{path}: options: expected an object")
        return Design(DesignOptions.from_keywords(options))
    except InputError as error:
        where = f"{path}: " if isinstance(error, DesignError) else ""
        raise DesignError(f"{where}{error}") from None
