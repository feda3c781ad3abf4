"""A profile: a device's clocks and sensors, and for each level which nodes get which strings."""

import dataclasses
import os
import typing
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self, TypeVar

import tomli_w

import tmpc
from runtime_bridge.hardware import nvml, power
from runtime_bridge.hardware.folder import Folder
from runtime_bridge.hardware.parts import Clock, Counter, Locate, PowerSensor, Thermometer
from runtime_bridge.plan import PlanRow
from tmpc.errors import InputError
from tmpc.files import StrPath, read_toml, replacing
from tmpc.formats import header, without_header
from tmpc.options import KINDS, MAX_CLOCKS
from tmpc.parameters import Checked, Delay, Range, build, hints_of, unknown

_HEADER = "# Made by `tmpc probe`, and yours to edit. docs/hardware.md explains each field.\n"

Part = TypeVar("Part", Clock, Thermometer, PowerSensor, Counter)
T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Profile(Checked):
    """Make one with `probe` or `load_profile`. The singular fields choose among the lists."""

    root: str | None = None  # the folder that stands for the device
    adb: str | None = None  # the serial of the phone
    clock: str | None = None  # the main one, which runs the model
    further_clocks: tuple[str, ...] = ()  # those that are governed with it
    thermometer: str | None = None
    power: tuple[str, ...] = ()
    counter: str | None = None
    switch_latency_s: Delay | None = None  # the main clock's
    counter_read_s: Annotated[float, Range(0, 1)] | None = None
    clocks: tuple[Clock, ...] = ()
    thermometers: tuple[Thermometer, ...] = ()
    power_sensors: tuple[PowerSensor, ...] = ()
    counters: tuple[Counter, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.root is not None and self.adb is not None:
            raise InputError("root, adb: a profile is for a folder or for a phone, not both")
        if len(set(self.power)) < len(self.power):
            raise InputError("power: names a sensor twice")
        _named("clock", self.clock, self.clocks)
        self._check_governed()
        _named("thermometer", self.thermometer, self.thermometers)
        _named("counter", self.counter, self.counters)
        for name in self.power:
            _named("power", name, self.power_sensors)

    def _check_governed(self) -> None:
        for name in self.further_clocks:
            _named("further_clocks", name, self.clocks)
        if len(governed := self.governed) > MAX_CLOCKS:
            raise InputError(f"further_clocks: at most {MAX_CLOCKS} clocks or groups are governed")
        for leader, *followers in governed.values():
            if len(governed) > 1 and leader.kind not in KINDS:
                raise InputError(f"{leader.name}: a clock of kind 'other' is only governed alone")
            if followers and any(clock.driver != "files" for clock in (leader, *followers)):
                raise InputError(f"group {leader.group!r}: only clocks behind files can be grouped")

    @property
    def governed(self) -> dict[str, tuple[Clock, ...]]:
        """Each group that is governed, leader first, by its name in a design: "gpu", "cpu2"."""
        by_name = {clock.name: clock for clock in self.clocks}
        groups: dict[str, list[Clock]] = {}
        for name in dict.fromkeys((self.clock, *self.further_clocks) if self.clock else ()):
            groups.setdefault(by_name[name].group or name, []).append(by_name[name])
        named: dict[str, tuple[Clock, ...]] = {}
        for group in groups.values():
            earlier = sum(name.startswith(group[0].kind) for name in named)
            named[f"{group[0].kind}{earlier + 1 if earlier else ''}"] = tuple(group)
        return named

    @property
    def ladders_hz(self) -> dict[str, tuple[int, ...]]:
        """The levels of each group in `governed`."""
        return {name: group[0].frequencies_hz for name, group in self.governed.items()}

    @property
    def switch_latencies_s(self) -> dict[str, float | None]:
        """As `governed` names them; None where a switch was not timed."""
        latencies_s = {name: group[0].switch_latency_s for name, group in self.governed.items()}
        if latencies_s and self.switch_latency_s is not None:
            latencies_s[next(iter(latencies_s))] = self.switch_latency_s
        return latencies_s

    def main_only(self) -> Self:
        """The same device, with only the main clock's group governed."""
        group = next(iter(self.governed.values()), ())
        return replace(self, further_clocks=tuple(clock.name for clock in group[1:]))

    @property
    def chosen_clock(self) -> Clock:
        if (clock := _named("clock", self.clock, self.clocks)) is None:
            raise InputError(
                "the profile names no clock to govern; `tmpc probe` says what is missing, "
                "and `tmpc run --shadow` records without one"
            )
        return clock

    @property
    def chosen_power(self) -> tuple[PowerSensor, ...]:
        """The sensors whose sum is the power."""
        sensors = (_named("power", name, self.power_sensors) for name in self.power)
        return tuple(filter(None, sensors))

    @property
    def frequencies_hz(self) -> tuple[int, ...]:
        """The main clock's levels, ascending."""
        return self.chosen_clock.frequencies_hz

    def design(self, **options: Any) -> tmpc.Design:
        """`tmpc.design` for the governed clocks, with the switch times that were measured.

        The paper's law governs only the main clock. A plain list of voltages is that clock's.
        """
        if options.get("temperature_limit_c") is not None and self.thermometer is None:
            raise InputError("a temperature limit needs a `thermometer` in the profile")
        ladder_hz, timed_s = self.frequencies_hz, self.switch_latencies_s
        main, *further = timed_s
        is_alone = not further or options.get("law", "tmpc") != "tmpc"
        if (given_s := options.get("switch_latency_s")) is None or isinstance(given_s, Mapping):
            options["switch_latency_s"] = timed_s | dict(given_s or {})
        if is_alone:
            options.pop("further_powers_w", None)
            for key in ("switch_latency_s", "voltages_v"):
                if isinstance(options.get(key), Mapping):
                    for name in options[key].keys() - timed_s.keys():
                        raise InputError(f"{key}: {unknown('clock', name, timed_s)}")
                    options[key] = options[key].get(main)
            return tmpc.design(ladder_hz, **options)
        if not isinstance(options.get("voltages_v"), Mapping | None):
            options["voltages_v"] = {main: options["voltages_v"]}
        return tmpc.design(clocks=self.ladders_hz, **options)

    def plan_rows(self, *, clock: bool = True, counter: bool = False) -> list[PlanRow]:
        """The hardware's rows of a plan. Where there is no counter, timing alone is used."""
        locate: Locate = str if self.root is None else Folder(self.root).locate
        rows: list[PlanRow] = []
        if clock:
            nvml.refuse_hidden(self.chosen_clock)
            for index, (leader, *followers) in enumerate(self.governed.values()):
                own = list(leader.rows(locate))
                for number, follower in enumerate(followers, 1):
                    own += [(f"follower.{number}", *row) for row in follower.rows(locate)]
                rows += [(f"further.{index}", *row) for row in own] if index else own
        rows += power.plan_rows(self.chosen_power, locate)
        if counter and (chosen := _named("counter", self.counter, self.counters)):
            rows += chosen.rows(locate)
        if thermometer := _named("thermometer", self.thermometer, self.thermometers):
            if thermometer.path.startswith(nvml.PREFIX):
                rows.append(("thermometer", "nvml", thermometer.path.split("/")[2]))
            else:
                path, scale = locate(thermometer.path), thermometer.celsius_per_unit
                rows.append(("thermometer", "file", path, scale))
        return rows

    def save(self, path: StrPath) -> None:
        content = header("profile") | _to_table(self)
        try:
            data = (_HEADER + tomli_w.dumps(content)).encode()
        except UnicodeError:
            raise InputError(f"{path}: cannot be written: the root's name is not UTF-8") from None
        with replacing(path) as scratch:
            scratch.write_bytes(data)


def load_profile(path: StrPath) -> Profile:
    """Opens what `tmpc probe --out` or `Profile.save` wrote."""
    content = without_header(read_toml(path), "profile", path)
    if isinstance(content.get("root"), str):
        content["root"] = os.path.join(os.path.dirname(os.path.abspath(path)), content["root"])
    if isinstance(content.get("power"), str):
        content["power"] = [content["power"]]
    return _from_table(Profile, content, f"{path}: ")


def _named(field: str, name: str | None, parts: tuple[Part, ...]) -> Part | None:
    by_name: dict[str, Part] = {part.name: part for part in parts}
    if name is not None and name not in by_name:
        raise InputError(f"{field}: {unknown('name', name, by_name)}")
    return None if name is None else by_name[name]


def _to_table(part: Any) -> Any:
    """Leaves out the fields that are at their default."""
    if isinstance(part, tuple):
        return [_to_table(item) for item in part]
    if not dataclasses.is_dataclass(part):
        return part
    values = ((field, getattr(part, field.name)) for field in dataclasses.fields(part))
    return {field.name: _to_table(value) for field, value in values if value != field.default}


def _from_table(cls: type[T], table: object, where: str) -> T:
    if not isinstance(table, dict):
        raise InputError(f"{where}must be a table, not {table!r}")
    values = dict(table)
    for name, item_type in _lists_of_parts(cls):
        if isinstance(items := values.get(name), list):
            values[name] = [
                _from_table(item_type, item, f"{where}{name} #{number}: ")
                for number, item in enumerate(items, 1)
            ]
    return build(cls, values, where)


def _lists_of_parts(cls: type) -> Iterator[tuple[str, type]]:
    for name, hint in hints_of(cls).items():
        if typing.get_origin(hint) is tuple:
            item_type = typing.get_args(hint)[0]
            if isinstance(item_type, type) and dataclasses.is_dataclass(item_type):
                yield name, item_type
