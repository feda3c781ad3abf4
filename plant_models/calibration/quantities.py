"""The clocks, the time and the power in each row of a table, in SI units."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from plant_models.calibration.estimation import Floats
from plant_models.tables import DURATION, FREQUENCY, POWER, Quantity, Table, llama_bench
from plant_models.tables.numerals import split_unit
from plant_models.tables.units import ENERGY, is_throughput, words
from tmpc.errors import InputError

_LIMITS = {"clock": (1e6, 1e11, "Hz"), "time": (1e-9, 1e5, "s"), "power": (1e-3, 1e4, "W")}
_UNIT_FLAGS = {"clock": "--frequency-unit", "time": "--time-unit", "power": "--power-unit"}
_CLOCK_KINDS = {
    "memory": {"emc", "mem", "memory", "ddr", "dram", "vram", "lpddr", "gddr", "mif", "mclk"},
    "cpu": {"cpu", "cpufreq"},
    "npu": {"npu", "dla", "htp"},
}
_FURTHER_CLOCK = replace(
    FREQUENCY, hints=("f", *FREQUENCY.hints), unlike=("util", "load", "temp", "power", "time")
)
_LIMIT_WORDS = {"min", "max", "std", "limit"}
_NOT_SET_WORDS = {*_LIMIT_WORDS, "actual", "applied", "measured", "mean"}
_CLOCK_IN_NAME = re.compile(r"(?:(cpu|emc|mem|ddr)[a-z]*[-_=]?)?(\d+(?:\.\d+)?)[-_ ]?([kmg]?hz)")
_TOKEN_COUNTS = tuple(
    f"{which} tokens" for which in ("output", "generated", "gen", "new", "decode", "n", "num", "")
)
_WHOLE_RUN = {"total", "wall", "elapsed", "e2e", "run", "runtime", "eval"}


@dataclass(frozen=True, kw_only=True)
class Columns:
    """Overrides for what the headers say. Each is also a flag of `tmpc calibrate`."""

    frequency: str | None = None
    time: str | None = None
    power: str | None = None
    workload: str | None = None
    frequency_unit: str | None = None
    time_unit: str | None = None
    power_unit: str | None = None
    decimal: str | None = None
    where: Mapping[str, str] = field(default_factory=dict)  # keeps the rows with these cells
    tokens: float | None = None  # how many each time covers
    one_clock: bool = False  # each level of a further clock is then a workload of its own


def choose(table: Table, quantity: Quantity, given: str | None, flag: str) -> str | None:
    """The header that the user gave, or else the likeliest."""
    try:
        return table.given(given) if given else table.find(quantity)
    except InputError as error:
        raise InputError(f"{error}; choose with {flag}") from None


def with_named_clocks(table: Table) -> Table:
    """A tool that records no clock may be run once for each, into a file named after it."""
    if table.likeliest(FREQUENCY):
        return table
    found = _CLOCK_IN_NAME.findall(Path(table.path).name.lower())
    return table.with_columns(
        {f"{kind or 'gpu'} {unit} in the file's name": [x] * len(table) for kind, x, unit in found}
    )


def clock_kind(header: str) -> str:
    found = {word.rstrip("0123456789") for word in words(header)}
    kinds = (kind for kind, spellings in _CLOCK_KINDS.items() if found & spellings)
    return "gpu" if "gpu" in found and not found & _CLOCK_KINDS["memory"] else next(kinds, "gpu")


def further_clocks(table: Table, main: str) -> dict[str, str]:
    """The header of each clock beside the main one, by a name that starts with its kind."""
    headers: dict[str, str] = {}
    for header in table.names:
        kind, is_limit = clock_kind(header), _LIMIT_WORDS.intersection(words(header))
        if header != main and kind != "gpu" and _FURTHER_CLOCK.rank(header) and not is_limit:
            is_taken = kind in headers or kind == clock_kind(main)
            headers[f"{kind}-{len(headers) + 1}" if is_taken else kind] = header
    return headers


def clock_headers(table: Table) -> list[str]:
    """Every column that is in a unit of frequency, and may have been set."""
    return [
        header
        for header in table.names
        if FREQUENCY.unit_in(header)
        and _FURTHER_CLOCK.rank(header)
        and _NOT_SET_WORDS.isdisjoint(words(header))
    ]


def logged_clock(table: Table, likeliest: str, kind: str) -> str | None:
    """A log's column for the kind of clock that was timed. It may list only others."""
    header = further_clocks(table, likeliest).get(kind) if clock_kind(likeliest) != kind else None
    header = header or (likeliest if clock_kind(likeliest) in (kind, "gpu") else None)
    return header if header and any(map(split_unit, set(table.text(header)))) else None


def time_header(table: Table, given: str | None) -> str | None:
    """A duration or, failing that, a throughput. A time of day is neither."""
    if llama_bench.TIME in table.names and given in (None, "avg_ns", "avg_ts", "t/s"):
        return llama_bench.TIME
    columns = zip(table.names, table.columns, strict=True)
    numeric = table.with_only([name for name, cells in columns if ":" not in "".join(cells[:1])])
    time = choose(numeric, DURATION, given, "--time")
    rates = [] if time or given else list(filter(is_throughput, table.names))
    if len(rates) > 1:
        choices = " or ".join(map(repr, rates))
        raise InputError(f"{table.path}: ambiguous: the time could be from {choices}; give --time")
    return rates[0] if rates else time


def energy_header(table: Table, time: str) -> str | None:
    """Beside a throughput, a plain energy may be a whole run's, and is left alone."""
    name = choose(table, ENERGY, None, "--power")
    if name is None or not ENERGY.unit_in(name):
        return None
    return name if _is_for_each(name) or not _is_rate(time) else None


class Quantities:
    """Reads one table's columns, and says where each came from."""

    def __init__(self, table: Table, given: Columns) -> None:
        self.table, self.given = table, given
        self.notes = list(table.notes)
        self.warnings: list[str] = []

    def clock_hz(self, name: str, unit: str | None = None) -> Floats:
        return np.round(self._column(name, FREQUENCY, unit))

    def times_s(self, name: str) -> tuple[Floats, Floats]:
        """As they are written, and for each token."""
        if self.given.time_unit or not is_throughput(name):
            times_s = self._column(name, DURATION, self.given.time_unit)
            return times_s, times_s / self._tokens(name, times_s)
        self.notes.append(f"time from 1 over {name!r}")
        with np.errstate(divide="ignore", over="ignore"):
            times_s = self._plausible(name, DURATION, 1 / self.table.numbers(name))
        return times_s, times_s

    def powers_w(self, name: str, written_s: Floats, token_s: Floats) -> Floats:
        if self.given.power_unit or not ENERGY.unit_in(name) or POWER.unit_in(name):
            return self._column(name, POWER, self.given.power_unit)
        self.notes.append(f"power from {name!r} over the time, of the same work")
        times_s = token_s if _is_for_each(name) else written_s
        return self._plausible(name, POWER, self.table.numbers(name, ENERGY) / times_s)

    def _tokens(self, time: str, times_s: Floats) -> Floats | float:
        """How many a time covers: a count of them, if its header or a throughput shows that."""
        table = self.table
        if self.given.tokens is not None:
            if not 1 <= self.given.tokens <= 1e9:
                raise InputError(f"--tokens: must be from 1 to 1e9, not {self.given.tokens:g}")
            return self.given.tokens
        header = table.named(*_TOKEN_COUNTS, "n_gen", "eval_count")
        if not header or _is_for_each(time):
            return 1.0
        counts = np.maximum(table.numbers(header), 1)
        implied = (times_s * table.numbers(rate) for rate in filter(is_throughput, table.names))
        agrees = any(np.mean(np.abs(each / counts - 1) < 0.2) > 0.5 for each in implied)
        if not agrees and _WHOLE_RUN.isdisjoint(words(time)):
            doubt = f"{time!r} is not divided by {header!r}; if it covers them all, give --tokens."
            self.warnings += [doubt] * bool(np.any(counts > 1))
            return 1.0
        self.notes.append(f"{time!r} is a whole run's, and is divided by {header!r}")
        return counts

    def _column(self, name: str, quantity: Quantity, unit: str | None) -> Floats:
        kind = f"{clock_kind(name)} " if quantity is FREQUENCY else ""
        source = f"{kind}{quantity.name} from {name!r}"
        if unit is None and not self.table.states_unit(name, quantity):
            if quantity is not FREQUENCY:
                flag = _UNIT_FLAGS[quantity.name]
                raise InputError(f"{self.table.path}: {name}: ambiguous: has no unit; give {flag}")
            unit = _clock_unit(self.table.numbers(name))
            source += f", taken to be in {unit} from its size"
        self.notes.append(source)
        values = self.table.numbers(name, quantity, unit=unit)
        if quantity is not DURATION and values.any() and (off := values == 0).any():
            self.notes.append(
                f"{name!r} is 0 in some rows, as if off, and those are skipped ({off.sum()})"
            )
            values[off] = math.nan
        return self._plausible(name, quantity, values)

    def _plausible(self, name: str, quantity: Quantity, values: Floats) -> Floats:
        least, most, symbol = _LIMITS[quantity.name]
        for row in np.flatnonzero((values < least) | (values > most))[:1]:
            raise InputError(
                f"{self.table.where(int(row), name)}: {values[row]:g} {symbol} is not from "
                f"{least:g} to {most:g}; check the value, or give {_UNIT_FLAGS[quantity.name]}"
            )
        return values


def _is_for_each(header: str) -> bool:
    return bool({"per", "tpot", "itl"} & set(words(header))) or "/tok" in header.lower()


def _is_rate(time: str) -> bool:
    return is_throughput(time) or time == llama_bench.TIME


def _clock_unit(clocks: Floats) -> str:
    """A top clock lies between 10 MHz and 10 GHz, which only one unit allows."""
    top = np.nan_to_num(clocks).max(initial=0.0)
    return "GHz" if top < 10 else "MHz" if top < 1e4 else "kHz" if top < 1e7 else "Hz"
