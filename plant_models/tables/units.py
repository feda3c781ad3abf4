"""What a column's header says it holds, and in which unit."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, replace

_WORD = re.compile(r"[^\W_]+")
_HUMP = re.compile(r"(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})")
_RATE = re.compile(r"(/\s*|[ _]per[ _])(m?s|sec|second|w|watt|[kmg]?hz|m?j)\b", re.IGNORECASE)
_THROUGHPUT = re.compile(
    r"\b(tps|fps|throughput)\b|(?<!per )\b(tokens|toks?|frames|images|inferences|iters?) "
    r"(per )?(s|sec|second)\b|\b(token|t|it) per (s|sec|second)\b"
)
_END_TO_END = re.compile(r"end.?to.?end", re.IGNORECASE)  # a latency, and not when something ended
# Such a column describes a measurement, and is not one.
_STATISTICS = frozenset(
    {"std", "stdev", "stddev", "sd", "sem", "var", "err", "error", "ci", "min", "max", "limit"}
    | {"p90", "p95", "p99", "peak"}
)


def words(header: str) -> list[str]:
    """`GPU clock (MHz)`, `gpu_clock_mhz` and `gpuClockMHz` give the same three words."""
    plain = unicodedata.normalize("NFKC", header).replace("\N{GREEK SMALL LETTER MU}", "u")
    return [word.lower() for word in _WORD.findall(_HUMP.sub(" ", plain))]


def is_throughput(header: str) -> bool:
    """`tokens/s`, `decode_tok_s` and `fps` are, and `time_per_token_s` is not."""
    found = words(header.replace("/", " per "))
    is_other = not _STATISTICS.union(DURATION.hints).isdisjoint(found)
    return not is_other and bool(_THROUGHPUT.search(" ".join(found)))


@dataclass(frozen=True)
class Quantity:
    """Something that a column may hold."""

    name: str
    hints: tuple[str, ...]  # words of a header that suggest it, the strongest first
    units: Mapping[str, float]  # in lower case, each with its size in SI
    unlike: tuple[str, ...] = ()  # words that rule a header out
    preferred: tuple[str, ...] = ()  # words that choose among several headers, the best first
    avoided: tuple[str, ...] = ()  # words of a header that is taken only as a last resort

    def unit_in(self, header: str) -> str | None:
        return next((word for word in reversed(words(header)) if word in self.units), None)

    def rank(self, header: str) -> tuple[int, ...] | None:
        """Lower for a likelier header, and None for one that holds something else."""
        found = words(_END_TO_END.sub("e2e", header))
        hint = _first(self.hints, found)
        has_unit = self.unit_in(header) is not None
        if set(found) & set(self.unlike) or is_throughput(header):
            return None
        if hint == len(self.hints) and not has_unit:
            return None
        # `time/s` is a time, and `tokens/s` is not.
        if _RATE.search(header) and found[-2:-1] not in [[word] for word in self.hints]:
            return None
        is_avoided = not _STATISTICS.union(self.avoided).isdisjoint(found)
        is_qualified = bool(set(found) - {*self.hints, *self.units})
        return is_avoided, not has_unit, _first(self.preferred, found), hint, is_qualified


def _first(wanted: tuple[str, ...], found: list[str]) -> int:
    return next((index for index, word in enumerate(wanted) if word in found), len(wanted))


FREQUENCY = Quantity(
    "clock",
    ("frequency", "freq", "clock", "clocks", "clk", "core"),
    {"hz": 1.0, "khz": 1e3, "mhz": 1e6, "ghz": 1e9},
    unlike=(
        *("mem", "memory", "emc", "ddr", "dram", "vram", "lpddr", "gddr", "bus"),
        *("util", "load", "temp", "power", "time"),
    ),
    preferred=("gpu", "graphics", "sm"),
    avoided=("cpu",),
)
DURATION = Quantity(
    "time",
    ("latency", "duration", "dur", "time", "runtime", "elapsed"),
    {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "sec": 1.0, "msec": 1e-3, "usec": 1e-6}
    | {"seconds": 1.0, "milliseconds": 1e-3, "microseconds": 1e-6, "nanoseconds": 1e-9},
    unlike=("timestamp", "stamp", "start", "end"),
    preferred=("median", "p50"),
)
POWER = Quantity(
    "power",
    ("power", "pwr"),
    {"w": 1.0, "mw": 1e-3, "uw": 1e-6, "kw": 1e3, "watt": 1.0, "watts": 1.0, "milliwatts": 1e-3},
    unlike=("mode", "idle"),
    preferred=("total", "tot", "in", "input", "board", "module", "device", "system"),
    avoided=("cpu",),
)
ENERGY = replace(
    POWER, name="energy", hints=("energy",), units={"j": 1.0, "joules": 1.0, "mj": 1e-3, "uj": 1e-6}
)
