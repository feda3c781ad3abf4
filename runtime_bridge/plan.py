"""Writes a plan: all that the C side needs for one run. `native/plan.h` reads it."""

import math
import os
from collections.abc import Iterable, Iterator
from dataclasses import fields
from decimal import Decimal
from typing import Literal, get_args

from tmpc import Design
from tmpc.errors import InputError
from tmpc.files import StrPath
from tmpc.options import KINDS, LAWS, kind_of
from tmpc.power_prior import ClockConfig

Field = str | int | float | None
PlanRow = tuple[Field, ...]
HookStyle = Literal["tokens", "kernels", "synchronous"]

VERSION = 1
FAST_SWITCH_S = 200e-6  # slower switches gain little from kernel hooks
_ESCAPES = str.maketrans({"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r"})


def default_hooks(design: Design | None, service: StrPath | None = None) -> HookStyle:
    """Kernels for a recording or one fast clock; otherwise tokens, which force no waiting."""
    if design is None:
        return "kernels" if service is None else "tokens"
    latency_s = design.config.switch_latency_s
    is_fast = latency_s is not None and latency_s <= FAST_SWITCH_S
    return "kernels" if is_fast and len(design.clocks) == 1 else "tokens"


def session_rows(
    design: Design | None,
    *,
    shadow: bool = False,
    hooks: HookStyle | None = None,
    trace: StrPath | None = None,
    append: bool = False,
    idle_s: float = 0.0,
    service: StrPath | None = None,
    model: str | None = None,
    compare: bool = False,
) -> Iterator[PlanRow]:
    """The rows that a session reads. With no design, or in shadow, it only records."""
    hooks = hooks or default_hooks(None if shadow else design, service)
    if hooks not in get_args(HookStyle):
        raise InputError(f"hooks: must be one of {', '.join(get_args(HookStyle))}, not {hooks!r}")
    yield "hooks", hooks
    yield "shadow", shadow
    yield "idle_s", idle_s
    if trace is not None:
        yield "trace", os.fspath(trace)
        yield "trace.append", append
    if service is not None:
        yield "service", os.fspath(service)
    if model is not None:
        yield "model", model
    if compare:
        yield "compare", True
    if design is not None:
        yield from _design_rows(design)


def clock_rows(index: int, rows: Iterable[PlanRow]) -> list[PlanRow]:
    """One clock's rows in a plan. Those of each clock after the first get a prefix."""
    return [(f"further.{index}", *row) if index else row for row in rows]


def plan_bytes(rows: Iterable[PlanRow]) -> bytes:
    lines = ("\t".join(map(_text, row)) + "\n" for row in [("tmpc-plan", VERSION), *rows])
    return os.fsencode("".join(lines))


def _design_rows(design: Design) -> Iterator[PlanRow]:
    config, law = design.config, design.config.mpc
    yield "design.law", LAWS.index(config.law)
    for index, clock in enumerate(config.clocks):
        yield from clock_rows(index, _clock_design_rows(clock))
    for piece in law.pieces:
        yield "design.piece", *piece
    for owner in (config, law):
        for field in fields(owner):
            value = getattr(owner, field.name)
            if isinstance(value, int | float) and field.name != "switch_latency_s":
                yield f"design.{field.name}", value


def _clock_design_rows(clock: ClockConfig) -> Iterator[PlanRow]:
    yield "design.name", clock.name
    yield "design.kind", KINDS.index(kind_of(clock.name) or KINDS[0])
    yield "design.switch_latency_s", clock.switch_latency_s
    for hz, power in zip(clock.frequencies_hz, clock.powers, strict=True):
        yield "design.level", hz, power


def _text(value: Field) -> str:
    if isinstance(value, str):
        return value.translate(_ESCAPES)
    if value is None or not math.isfinite(value):
        return str(value or math.nan)
    if abs(value) < 2**53 and value == int(value):
        return str(int(value))
    # No decimal point, which the host program's locale might expect to be a comma.
    sign, digits, exponent = Decimal(str(value)).as_tuple()
    return f"{'-' * sign}{''.join(map(str, digits))}e{exponent}"
