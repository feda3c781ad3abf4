"""Reading users' tables of clocks, time and power."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from plant_models.calibration import quantities, rows
from plant_models.calibration.joining import RowGroup, joined
from plant_models.calibration.points import Measurements
from plant_models.calibration.quantities import Columns, Quantities, choose
from plant_models.tables import FREQUENCY, POWER, Table, read_table
from plant_models.tables.table import codes
from tmpc.errors import InputError
from tmpc.files import StrPath

MAX_BYTES = 128 << 20
_MAX_GROUPS = 100_000  # of rows, before clocks that are not fitted are set aside


def read_measurements(
    *paths: StrPath, columns: Columns | None = None, power_log: StrPath | None = None
) -> Measurements:
    """Joins the tables by workload and clocks, and takes the median of repeats.

    If they hold no power, it comes from the busy samples of `power_log`, if that lists clocks.
    """
    given = columns or Columns()
    tables = [read_table(path, decimal=given.decimal, max_bytes=MAX_BYTES) for path in paths]
    reader = _Reader(given)
    for table in tables:
        reader.read(table)
    if power_log is not None:
        tables.append(log := read_table(power_log, decimal=given.decimal, max_bytes=MAX_BYTES))
        if log.likeliest(FREQUENCY) and not reader.has_power:
            reader.read(log, is_log=True)
    workload = None if given.workload == rows.BY_FILE else given.workload
    for name in (given.frequency, given.time, given.power, workload, *given.where):
        if name and not any(table.given(name) for table in tables):
            tables[0].text(name)  # raises, and lists the headers
    try:
        return reader.measurements()
    except InputError as error:
        raise InputError(f"{', '.join(map(str, paths))}: {error}") from None


class _Reader:
    def __init__(self, given: Columns) -> None:
        self.given = given
        self.timed: list[RowGroup] = []
        self.logs: list[tuple[Table, list[RowGroup]]] = []  # tables with no time
        self.has_power = False
        self.clock_name = "gpu"
        self.notes: list[str] = []
        self.warnings: list[str] = []

    def read(self, table: Table, *, is_log: bool = False) -> None:
        given = self.given
        table = rows.selected(quantities.with_named_clocks(table), given.where)
        clock = table.given(given.frequency) or choose(table, FREQUENCY, None, "--frequency")
        time = None if is_log else quantities.time_header(table, given.time)
        power = choose(table, POWER, given.power, "--power")
        if clock and self.timed and not time and not table.given(given.frequency):
            clock = quantities.logged_clock(table, clock, self.clock_name)
        if is_log and not (power and clock):
            return
        if clock and time and rows.is_running_clock(table, time, clock):
            fault = f"{table.path}: {time!r} runs on from row to row, as a log's clock does"
            if not power and not given.time:
                raise InputError(f"{fault}, so it is no latency; name one with --time")
            self.warnings.append(f"{fault}{'' if given.time else ', so it is not a latency'}.")
            time = time if given.time else None
        if not clock or not (time or power):
            raise InputError(
                f"{table.path}: found no {'time or power' if clock else 'clock'} among "
                f"{table.listing()}; name the columns with --frequency, --time and --power"
                + ("" if clock else ", or give a file for each clock, named like bench-800MHz.csv")
            )
        rows.refuse_several_devices(table, is_log=not time, workload=given.workload)
        groups = self.groups(table, clock, time, power)
        if time:
            self.timed += groups
        else:
            self.logs.append((table, groups))
        self.has_power |= any(np.any(group.powers_w > 0) for group in groups)
        if time or not self.timed:
            self.clock_name = quantities.clock_kind(clock)
        if skipped := sum(len(group.rows) for group in groups if not group.hz):
            self.notes.append(f"{table.path}: skipped the rows with no clock ({skipped})")

    def groups(
        self, table: Table, clock: str, time: str | None, power: str | None
    ) -> list[RowGroup]:
        given, read = self.given, Quantities(table, self.given)
        hz = np.nan_to_num(read.clock_hz(clock, given.frequency_unit)).tolist()
        written_s = time_s = power_w = np.full(len(table), math.nan)
        if time:
            written_s, time_s = read.times_s(time)
            power = power or (None if given.power else quantities.energy_header(table, time))
        if power:
            power_w = read.powers_w(power, written_s, time_s)
        further: dict[str, Sequence[float | str]] = {}
        for name, header in quantities.further_clocks(table, clock).items():
            try:
                further[name] = [x if x > 0 else "" for x in read.clock_hz(header).tolist()]
            except InputError:  # such as `auto` or `max`
                further[name] = table.text(header)
        self.notes += [f"{table.path}: {note}" for note in read.notes]
        self.warnings += [f"{table.path}: {warning}" for warning in read.warnings]
        names, phases = rows.labels(table, clock, given.workload)
        keys = codes(zip(names, phases, hz, *further.values(), strict=True))
        if keys.max(initial=0) >= _MAX_GROUPS:
            raise InputError(
                f"{table.path}: has over {_MAX_GROUPS:,} pairs of workload and setting"
            )
        if time:
            self.warn_of_unread_clocks(table, clock, keys.tolist())
        groups = []
        for own in np.split(np.argsort(keys, kind="stable"), np.cumsum(np.bincount(keys)))[:-1]:
            row = own[0]
            others = {name: levels[row] for name, levels in further.items()}
            label = names[row], phases[row]
            groups.append(RowGroup(label, hz[row], others, own, time_s[own], power_w[own]))
        return groups

    def warn_of_unread_clocks(self, table: Table, main: str, settings: Sequence[int]) -> None:
        """Rows that only such a clock tells apart are merged, as if they were repeats."""
        read = {main, *quantities.further_clocks(table, main).values()}
        self.warnings += [
            f"{table.path}: {header!r} varies but is not read as a clock, so its rows count as "
            "repeats; if you set it, put cpu, memory or npu in its header."
            for header in quantities.clock_headers(table)
            if header not in read and not rows.follows(table.text(header), settings)
        ]

    def measurements(self) -> Measurements:
        found = joined(self.timed, self.logs, one_clock=self.given.one_clock)
        return replace(
            found,
            notes=[*self.notes, *found.notes],
            warnings=[*self.warnings, *found.warnings],
            clock_name=self.clock_name if found.further_hz else found.clock_name,
        )
