"""Our own traces and tables of kernels, and the workloads that replay them."""

import gzip
import random
from dataclasses import replace

import numpy as np
import pytest
from sample_traces import BUSY_US, KERNELS, STEP_US, launches, request, write_trace

from plant_models import Device, FixedClock, Replay, load_trace, replay_workload, simulate
from plant_models.importers import lengthened, native
from tmpc import InputError, trace

LADDER = (300e6, 400e6, 600e6)
DEVICE = Device(frequencies_hz=LADDER, timing_noise=0, dram_holdback=0)
PREFILL, DECODE = [0.02, 0.05, 0.01], [2e-3, 4e-3]  # steps of 83 and 8 ms


def run(recording, hz=600e6, device=DEVICE, **assumed):
    return simulate(device, replay_workload(recording, device, Replay(**assumed)), FixedClock(hz))


def test_requests_with_a_warm_up_prefill_and_idle_time(tmp_path):
    records = request(0, [[0.03] * 4])
    for start_s in (10, 15.163, 20.326):
        records += request(start_s, [PREFILL] + [DECODE] * 10)
    random.Random(0).shuffle(records)
    recording = load_trace(write_trace(tmp_path / "t", records))
    assert (recording.steps, recording.kernels) == (34, 73)
    assert recording.latency("prefill") == pytest.approx((3, 0.083, 0.083))
    assert recording.latency("decode") == pytest.approx((30, 8e-3, 8e-3))
    workload = replay_workload(recording, DEVICE)
    assert (workload.requests, workload.tokens, workload.idle_s) == (3, 11, pytest.approx(5))
    assert [kernel.kernel_id for kernel in workload.kernels] == [300, 301, 302, 200, 201]
    assert (run(recording).prefill_s, run(recording).time_s) == pytest.approx((0.249, 0.489))


def test_requests_that_differ_keep_their_own_times_and_lengths(tmp_path):
    long_prompt = [3 * each + 2e-3 for each in PREFILL]
    records = request(0, [PREFILL] + [DECODE] * 4) + request(7, [long_prompt] + [DECODE] * 20)
    records += request(500, [PREFILL] + [DECODE] * 9)
    recording = load_trace(write_trace(tmp_path / "t", records))
    replies = run(recording).replies
    assert [reply.tokens for reply in replies] == [5, 21, 10]
    # A silence counts for a minute at most.
    assert [reply.start_s for reply in replies] == pytest.approx([0, 7, 7 + 0.409 + 60])
    first_tokens_s = [reply.first_token_s - reply.start_s for reply in replies]
    assert first_tokens_s == pytest.approx([0.083, 0.249, 0.083])
    longer = lengthened(replay_workload(recording, DEVICE))
    assert [each.output_tokens for each in longer.arrivals] == [5, 21, 10] * 3


@pytest.mark.parametrize("missing", [(trace.RequestStart, trace.RequestEnd), trace.RequestStart])
def test_a_silence_is_idleness_even_if_nothing_says_so(tmp_path, missing):
    records = request(0, [DECODE] * 5) + request(60, [DECODE] * 5)
    path = write_trace(tmp_path / "t", [r for r in records if not isinstance(r, missing)])
    assert run(load_trace(path)).time_s == pytest.approx(0.08)


def test_a_second_step_with_cold_caches_is_still_a_token(tmp_path):
    steps = [[0.03], [0.019], *[[0.009]] * 3]
    recording = load_trace(write_trace(tmp_path / "t", request(0, steps)))
    assert run(recording).tokens_per_s == pytest.approx(5 / 0.081)


def test_tokens_alone(tmp_path):
    records = request(5, [PREFILL] + [DECODE] * 9)
    recording = load_trace(
        write_trace(tmp_path / "t", [r for r in records if not isinstance(r, trace.KernelRun)])
    )
    assert (recording.steps, recording.kernels, recording.has_kernels) == (10, 0, False)
    assert (run(recording).prefill_s, run(recording).busy_s) == pytest.approx((0.083, 0.155))


def test_kernels_alone(tmp_path):
    records = [r for r in request(5, [DECODE] * 9) if isinstance(r, trace.KernelRun)]
    assert load_trace(write_trace(tmp_path / "t", records)).steps == 9


def test_a_killed_gzipped_or_overlong_recording_keeps_its_whole_steps(tmp_path, monkeypatch):
    data = write_trace(tmp_path / "t", request(0, [DECODE] * 9)).read_bytes()
    (tmp_path / "cut").write_bytes(gzip.compress(data[:-40]))
    recording = load_trace(tmp_path / "cut")
    assert (recording.steps, "cut off" in str(recording)) == (8, True)
    monkeypatch.setattr(native, "MAX_RECORDS", 14)
    recording = load_trace(tmp_path / "t")
    assert (recording.steps, "first 14 records" in str(recording)) == (4, True)


def test_steps_that_differ_keep_their_mean_time(tmp_path):
    steps = [DECODE, DECODE, [*DECODE, 1e-3], DECODE, [*DECODE, 2e-3], DECODE]
    recording = load_trace(write_trace(tmp_path / "t", request(0, steps)))
    assert run(recording).time_s == pytest.approx(0.053)


@pytest.mark.parametrize(("share", "busy_s"), [(0, 0.12), (1, 0.06), (0.5, 0.06 * 2.5**0.5)])
def test_one_clock_and_an_assumed_memory_share(tmp_path, share, busy_s):
    recording = load_trace(write_trace(tmp_path / "t", request(0, [DECODE] * 10)))
    device = replace(DEVICE, overlap_exponent=2)
    assert run(recording, 600e6, device, memory_bound=share).busy_s == pytest.approx(0.06)
    assert run(recording, 300e6, device, memory_bound=share).busy_s == pytest.approx(busy_s)


def test_a_lower_clock_is_replayed_as_it_was_seen(tmp_path):
    device = replace(DEVICE, dram_holdback=0.4)
    named = load_trace(write_trace(tmp_path / "t", request(0, [DECODE] * 10, level=1), LADDER))
    unnamed = load_trace(write_trace(tmp_path / "u", request(0, [DECODE] * 10)))
    assert run(named, 400e6, device).busy_s == pytest.approx(0.06)
    assert run(unnamed, 400e6, device, recorded_hz=400e6).busy_s == pytest.approx(0.06)


def test_kernels_seen_at_two_clocks_need_no_assumption(tmp_path):
    records = request(0, [[2e-3, 4e-3]] * 5, level=2) + request(9, [[4e-3, 4e-3]] * 5, level=0)
    recording = load_trace(write_trace(tmp_path / "t", records, LADDER))
    assert not recording.is_prefill.any()
    compute, memory = replay_workload(recording, DEVICE).kernels
    assert compute.times_s == pytest.approx((4e-3, 3e-3, 2e-3))
    assert memory.times_s == pytest.approx((4e-3,) * 3)


@pytest.mark.parametrize(("low_s", "busy_s"), [(3.9e-3, (0.06, 0.06)), (1e-3, (0.045, 0.09))])
def test_a_lower_clock_never_speeds_a_replay_up(tmp_path, low_s, busy_s):
    """A little quicker is noise. Much quicker, and the assumed share takes the times' place."""
    records = request(0, [[4e-3]] * 10, level=2) + request(9, [[low_s]] * 5, level=0)
    recording = load_trace(write_trace(tmp_path / "t", records, LADDER))
    found_s = [run(recording, hz, memory_bound=0).busy_s for hz in (600e6, 300e6)]
    assert found_s == pytest.approx(busy_s)


def table(header, row, delimiter=","):
    return "\n".join(delimiter.join(map(str, cells)) for cells in [header, *map(row, launches())])


def gap(name):
    return 1000 if name == "head" else 100


TIMED = table(("step", "name", "start_us", "duration_us"), lambda each: each)
TABLES = {
    "timed": TIMED.encode(),
    "gzipped": gzip.compress(TIMED.encode()),
    "a title, UTF-16": ("[draft] My kernels\r\n\r\n" + TIMED).encode("utf-16"),
    "a row of totals": (TIMED + "\nTotal,,,16500").encode(),
    "labels that start again": table(
        ("token", "name", "dur_us", "gap_us"), lambda e: (e[0] % 2, e[1], e[3], gap(e[1]))
    ).encode(),
    "phases, no steps": table(
        ("phase", "name", "dur_us", "gap_us"),
        lambda e: ("decode" if e[0] else "prefill", e[1], e[3], gap(e[1])),
    ).encode(),
    "upside down": "\n".join([TIMED.split("\n")[0], *TIMED.split("\n")[:0:-1]]).encode(),
    "ends, no steps": table(
        ("Kernel Name", "Start (ns)", "End (ns)"),
        lambda e: (e[1], e[2] * 1000, (e[2] + e[3]) * 1000),
    ).encode(),
    "rocprofv3": table(
        ("Kernel_Id", "Kernel_Name", "Start_Timestamp", "End_Timestamp"),
        lambda e: (1, e[1], 10**15 + e[2] * 1000, 10**15 + (e[2] + e[3]) * 1000),
    ).encode(),
    "nsys, with the host's times": table(
        ("API Start (us)", "API Dur (us)", "Kernel Start (us)", "Kernel Dur (us)", "Kernel Name"),
        lambda e: (0, 5, e[2], e[3], e[1]),
    ).encode(),
    "Chrome's columns": table(("token_idx", "op_type", "ts", "dur"), lambda e: e).encode(),
    "a start with no unit": table(("iter", "function", "start", "dur_us"), lambda e: e).encode(),
    "gaps, decimal commas": table(
        ("op", "Time (ms)", "Gap (ms)"),
        lambda e: (e[1], *(str(us / 1e3).replace(".", ",") for us in (e[3], gap(e[1])))),
        ";",
    ).encode(),
}


@pytest.mark.parametrize("form", TABLES)
def test_tables_of_launches(tmp_path, form):
    (tmp_path / "k").write_bytes(TABLES[form])
    recording = load_trace(tmp_path / "k")
    assert (recording.steps, recording.kernels) == (3, 3 * len(KERNELS))
    assert recording.busy_s == pytest.approx(3 * BUSY_US * 1e-6)
    assert recording.step_times_s[:2] == pytest.approx(STEP_US * 1e-6)


def load_text(folder, text):
    (folder / "k.csv").write_text(text)
    return load_trace(folder / "k.csv")


def test_a_table_of_one_pass_is_not_cut_into_layers(tmp_path):
    rows = "".join(f"{name},{us}\n" for name, us in [*KERNELS[1:-1] * 5, KERNELS[-1]])
    assert load_text(tmp_path, "name,time_us\n" + rows).steps == 1


@pytest.mark.parametrize(
    "text", ["avg_ms,calls\nup,2,3\nhead,5,1", "total_ms,count\nup,6,3\nhead,5,1"]
)
def test_a_summary_with_calls(tmp_path, text):
    recording = load_text(tmp_path, "kernel," + text)
    assert (recording.steps, recording.kernels, recording.busy_s) == (1, 4, pytest.approx(0.011))


def test_a_table_of_tokens_alone(tmp_path):
    recording = load_text(tmp_path, "token,latency_ms\n0,50\n1,52\n2,51\n")
    assert recording.step_times_s == pytest.approx([0.05, 0.052, 0.051])


def test_a_table_with_phases_and_one_with_clocks(tmp_path):
    phased = load_text(tmp_path, "name,phase,time_ms\na,decode,1\na,prefill,30\nb,decode,2\n")
    assert np.array([phased.latency("prefill"), phased.latency("decode")])[:, 1] == pytest.approx(
        (0.03, 0.003)
    )
    swept = load_text(tmp_path, "name,gpu_mhz,time_ms\na,300,4\na,600,2\nb,300,5\nb,600,5\n")
    assert run(swept, 300e6).time_s / 2 == pytest.approx(9e-3)
    assert run(swept, 600e6).time_s / 2 == pytest.approx(7e-3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,duration\na,1\n", "duration: has no unit"),
        ("name,time_ms\na,1\nb,\n", "line 3: time_ms: is empty"),
        ("name,time_ms\na,1\nb,-2\n", "line 3: time_ms: -0.002 is out of range"),
        ("name,cold_time_ms,warm_time_ms\na,1,2\n", "ambiguous: the time could be"),
        ("name,start_us,end_us\na,5,2\n", "line 2: end_us: is before the start"),
        ("gpu_mhz,time_ms\n300,1\n", "needs a column named kernel or name"),
        ("name,time_s\na,900\n", "a step takes over 600 s"),
        ("name,time_ms\n" + "".join(f"a,{n}\n" for n in range(1, 30)), "time_ms: rises with every"),
        ("name,size\na,1\n", "needs a column such as duration_ms"),
    ],
)
def test_bad_tables(tmp_path, text, message):
    with pytest.raises(InputError, match=r"^[^ ]*k\.csv: " + message):
        load_text(tmp_path, text)
