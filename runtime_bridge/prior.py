"""What a device model, as `tmpc calibrate` writes one, tells a design before any sensor does."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import numpy as np

from runtime_bridge.hardware.profile import Profile
from tmpc.errors import InputError
from tmpc.files import StrPath, read_toml
from tmpc.formats import without_header
from tmpc.options import kind_of
from tmpc.parameters import Delay, Hertz, Range, Share, Watts, convert

_Positive = Annotated[float, Range(1e-6, 1e6)]
_SAME_CLOCK = 0.005


class _Table:
    """The parameters of one clock. Those that the file only assumes count as absent."""

    def __init__(self, entries: object, where: str) -> None:
        if not isinstance(entries, dict):
            raise InputError(f"{where.rstrip('.')}: must be a table")
        self._entries, self._where = entries, where
        self.ladder_hz = self.get("frequencies_hz", tuple[Hertz, ...], assumed=True)
        if not self.ladder_hz:
            raise InputError(f"{where}frequencies_hz: is missing")

    def get(self, key: str, hint: Any, *, assumed: bool = False) -> Any:
        entry = self._entries.get(key)
        if isinstance(entry, dict):
            if "value" not in entry:
                raise InputError(f"{self._where}{key}: a table here must have a `value`")
            entry = entry["value"] if assumed or entry.get("origin") != "assumed" else None
        return None if entry is None else convert(entry, hint, self._where + key)

    def is_of(self, ladder_hz: Sequence[int]) -> bool:
        """It may have been measured under a cap, or before levels were deleted from the profile."""
        own_hz = self.ladder_hz
        pairs = [(max(own_hz), hz) for hz in ladder_hz] + [(ladder_hz[-1], hz) for hz in own_hz]
        return any(abs(top_hz / hz - 1) < _SAME_CLOCK for top_hz, hz in pairs)

    def voltages(self, ladder_hz: Sequence[int]) -> list[float] | None:
        if (volts := self.get("voltages_v", tuple[_Positive, ...])) is None:
            return None
        if len(volts) != len(self.ladder_hz):
            raise InputError(f"{self._where}voltages_v: must have one for each of frequencies_hz")
        known_hz, known_v = np.array(sorted(zip(self.ladder_hz, volts, strict=True))).T
        return [float(volt) for volt in np.interp(ladder_hz, known_hz, known_v)]


def device_prior(path: StrPath, profile: Profile) -> dict[str, Any]:
    """Keywords of `profile.design`: the power curves, the heating, and switch times not timed.

    There are none for a model that was fitted to times alone.
    """
    content = without_header(read_toml(path), "device", path)
    main = _Table(content, f"{path}: ")
    if not main.is_of(profile.frequencies_hz):
        raise InputError(
            f"{path}: frequencies_hz: these are not the levels of {profile.clock}; "
            "give the model that `tmpc calibrate` fitted to this device"
        )
    tables, ungoverned = _matched(main, content.get("clocks", {}), profile, f"{path}: clocks")
    ladders_hz = profile.ladders_hz
    untimed = [name for name in tables if profile.switch_latencies_s[name] is None]
    main_w, leakage_w = main.get("dynamic_power_w", Watts), main.get("leakage_w", Watts) or 0.0
    c_per_w, time_s = main.get("die_c_per_w", _Positive), main.get("die_time_s", _Positive)
    options = {
        "voltages_v": _known({n: table.voltages(ladders_hz[n]) for n, table in tables.items()}),
        "switch_latency_s": _known({n: tables[n].get("switch_latency_s", Delay) for n in untimed}),
        "stall_power_ratio": main.get("stall_power_share", Share),
    }
    if main_w:
        further = {n: t.get("dynamic_power_w", Watts) for n, t in tables.items() if t is not main}
        if (base_w := main.get("base_power_w", Watts)) is not None:
            base_w += sum(table.get("dynamic_power_w", Watts) or 0.0 for table in ungoverned)
        options |= {
            "gpu_power_w": main_w + leakage_w,
            "further_powers_w": _known(further),
            "base_power_w": base_w,
            "heating_c_per_j": c_per_w and time_s and c_per_w / time_s,
        }
    return _known(options) or {}


def _matched(
    main: _Table, further: object, profile: Profile, where: str
) -> tuple[dict[str, _Table], list[_Table]]:
    """Each governed clock's table, and the rest. Names differ, so kinds and levels tell."""
    if not isinstance(further, dict):
        raise InputError(f"{where}: each further clock is a table, such as [clocks.cpu]")
    spare = {name: _Table(entries, f"{where}.{name}.") for name, entries in further.items()}
    (first, _), *others = profile.governed.items()
    tables = {first: main}
    for name, (clock, *_) in others:
        for key, table in spare.items():
            if kind_of(key) == clock.kind and table.is_of(clock.frequencies_hz):
                tables[name] = spare.pop(key)
                break
    return tables, list(spare.values())


def _known(values: Mapping[str, Any]) -> dict[str, Any] | None:
    return {key: value for key, value in values.items() if value is not None} or None
