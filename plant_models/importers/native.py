"""tmpc's own traces."""

import math
from bisect import bisect_left
from itertools import pairwise
from pathlib import Path

from plant_models.importers.launches import LaunchList, Log, Mark, Reading
from tmpc.trace import KernelRun, RequestEnd, RequestStart, Step, TokenEnd, TraceReader

MAX_RECORDS = 2_000_000  # the rest of a longer recording is not read


def read_native(path: Path) -> Log:
    launches = LaunchList()
    times_s: dict[type, list[float]] = {TokenEnd: [], RequestStart: [], RequestEnd: []}
    prefills_s: list[float] = []  # their middles
    with TraceReader(path) as reader:
        ladder = reader.frequencies_hz
        log = Log("tmpc trace", frequencies_hz=ladder, ladders=reader.clocks)
        log.marked_by = "token ends"
        for count, record in enumerate(reader):
            if count == MAX_RECORDS:
                log.notes.append(f"Only its first {MAX_RECORDS:,} records were read.")
                break
            if isinstance(record, KernelRun):
                if -math.inf < record.start_s <= record.end_s < math.inf:
                    hz = math.nan if record.level is None else ladder[record.level]
                    kernel = log.kernel(record.name or f"{record.kernel_id:x}", record.kernel_id)
                    launches.add(kernel, record.start_s, record.end_s, record.start_s, hz)
            elif isinstance(record, Step):
                if record.phase == "prefill" and math.isfinite(record.start_s + record.end_s):
                    prefills_s.append((record.start_s + record.end_s) / 2)
            elif not math.isfinite(record.time_s):
                continue
            elif isinstance(record, Reading):
                log.readings.append(record)
            elif type(record) in times_s:
                times_s[type(record)].append(record.time_s)
    if reader.truncated:
        log.notes.append("The file is cut off; its whole records were read.")
    log.launches = launches.as_array()
    log.marks = _marks(*map(sorted, times_s.values()))
    prefills_s.sort()
    for index, (earlier, mark) in enumerate(pairwise([Mark(math.nan, -math.inf), *log.marks])):
        if _last_before(prefills_s, mark.end_s) > earlier.end_s:
            log.marks[index] = mark._replace(phase="prefill")
    log.readings.sort(key=lambda reading: reading.time_s)
    return log


def _marks(tokens_s: list[float], starts_s: list[float], ends_s: list[float]) -> list[Mark]:
    """A step runs from the last token's end or its request's start, whichever is later."""
    marks, previous_s = [], -math.inf
    for end_s in tokens_s:
        began_s, rested_s = _last_before(starts_s, end_s), _last_before(ends_s, end_s)
        if began_s > -math.inf and began_s >= max(previous_s, rested_s):
            marks.append(Mark(began_s, end_s, starts_request=True))
        elif rested_s >= previous_s:
            marks.append(Mark(math.nan, end_s, starts_request=True))
        else:
            marks.append(Mark(previous_s, end_s))
        previous_s = end_s
    return marks


def _last_before(times_s: list[float], limit_s: float) -> float:
    index = bisect_left(times_s, limit_s)
    return times_s[index - 1] if index else -math.inf
