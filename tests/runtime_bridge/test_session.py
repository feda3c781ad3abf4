"""A session, from Python, with clocks that are Python objects."""

import os
import subprocess
import sys
import threading
import time
from itertools import count

import pytest
from three_clocks import ThreeClocks
from waiting import eventually

import tmpc
from runtime_bridge import Session, SessionWarning
from tmpc.errors import InputError
from tmpc.trace import (
    KernelRun,
    LevelApplied,
    LevelRequested,
    Power,
    RequestEnd,
    Step,
    Temperature,
    TokenEnd,
    TraceReader,
)

LADDER_HZ = (3e8, 4.5e8, 6e8, 9e8)
PAPER = tmpc.design(LADDER_HZ, law="turboinfer")  # top in kernels, lowest in stalls
TWO = tmpc.design(clocks={"gpu": LADDER_HZ, "cpu": (1e8, 2e8)}, switch_latency_s=1e-6)


class Clock:
    def __init__(self, cap_hz=9e8):
        self.hz, self.cap_hz, self.history, self.threads = None, cap_hz, [], set()

    def set(self, hz):
        self.hz = min(hz, self.cap_hz)
        self.history.append(hz)
        self.threads.add(threading.get_ident())

    def get(self):
        return self.hz

    def restore(self):
        self.hz = None
        self.history.append("restored")


def records(path, kind):
    with TraceReader(path) as reader:
        return [record for record in reader if isinstance(record, kind)]


def python(script, *arguments, **options):
    command = [sys.executable, "-c", f"from runtime_bridge import Session\n{script}", *arguments]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options)


def test_shadow_mode_records_and_changes_nothing(tmp_path):
    clock, path, totals = Clock(), tmp_path / "a\tb ü.trace", count(0, 500)
    before_s = time.monotonic()
    sensors = {"counter": lambda: next(totals), "thermometer": lambda: 41.5}
    with Session(PAPER, clock=clock, shadow=True, trace=path, **sensors) as session:
        for _ in range(3):
            session.kernel_start("qkv")
            session.kernel_start("mlp")
            session.kernel_end()
            session.token_end()
        eventually(lambda: records(path, Temperature))
    runs = records(path, KernelRun)
    assert [(run.name, run.instructions) for run in runs] == [("qkv", 500), ("mlp", 500)] * 3
    assert runs[0].kernel_id == tmpc.kernel_id("qkv")
    assert before_s < runs[0].start_s < runs[-1].end_s < time.monotonic()
    assert (session.stats.kernels, session.stats.tokens, len(records(path, TokenEnd))) == (6, 3, 3)
    assert records(path, Temperature)[0].celsius == 41.5
    assert clock.history == []


def test_writes_are_off_the_inference_thread_and_only_the_newest_counts():
    clock, gate = Clock(), threading.Event()
    write = clock.set
    clock.set = lambda hz: (write(hz), gate.wait())
    with Session(PAPER, clock=clock) as session:
        session.kernel_start(1)
        eventually(lambda: clock.history)
        for _ in range(100):
            session.kernel_start(1)
            session.kernel_end()
        gate.set()
        eventually(lambda: session.stats.level_hz == 3e8)
        assert clock.history == [9e8, 3e8]
    assert clock.history[-1] == "restored"
    assert threading.get_ident() not in clock.threads


def test_a_slow_clock_holds_up_no_other_and_the_trace_has_each(tmp_path):
    gpu, cpu, gate = Clock(), Clock(cap_hz=1e8), threading.Event()
    write = gpu.set
    gpu.set = lambda hz: (gate.wait(), write(hz))
    with Session(TWO, clocks={"cpu": cpu, "gpu": gpu}, trace=tmp_path / "t") as session:
        session.step_start()
        try:
            eventually(lambda: session.stats.levels_hz == {"gpu": None, "cpu": 1e8})
        finally:
            gate.set()
        eventually(lambda: session.stats.level_hz == 9e8)
    assert (gpu.history, cpu.history) == ([9e8, "restored"], [2e8, "restored"])
    assert session.hooks == "tokens"
    for kind, levels in ((LevelRequested, [(0, 3), (1, 1)]), (LevelApplied, [(1, 0), (0, 3)])):
        assert [(each.clock, each.level) for each in records(tmp_path / "t", kind)] == levels
    with TraceReader(tmp_path / "t") as reader:
        assert reader.clocks == TWO.clocks


@pytest.mark.parametrize(
    ("calls", "tokens"),
    [
        ("prefill 40 0, end, decode 1 40, end, decode 1 41, end", 3),
        ("prefill 512 0, end, prefill 88 512, end", 1),
        ("prefill 40 0, end, prefill 9 0, end", 2),  # two prompts, for one token each
        ("prefill 40 0", 0),  # abandoned
        ("decode 4 40, decode 3 44, end", 7),  # parallel slots
        ("decode 5 40, end 2, decode 5 42, end 0, token, token, token", 5),  # speculation
        ("prefill 40 0, end, token, decode 1 40, end, token, decode 1 41, token, end", 3),
    ],
)
def test_steps_count_the_tokens_that_they_generate(tmp_path, calls, tokens):
    with Session(trace=tmp_path / "t") as session:
        for verb, *words in map(str.split, calls.split(", ")):
            numbers = [*map(int, words)]
            if verb == "end":
                session.step_end(generated=numbers[0] if numbers else None)
            elif verb == "token":
                session.token_end()
            else:
                session.step_start(verb, *numbers)
    assert session.stats.tokens == len(records(tmp_path / "t", TokenEnd)) == tokens


def test_a_step_that_is_reported_late_keeps_its_times(tmp_path):
    start_s, readings = time.monotonic(), []
    sensors = {"thermometer": lambda: 40, "power_sensor": lambda: readings.append(1) or 4.5}
    clocks = {"gpu": Clock(), "cpu": Clock()}
    with Session(TWO, clocks=clocks, trace=tmp_path / "t", **sensors) as session:
        eventually(lambda: len(readings) > 1)
        session.step_start("prefill", 40, None, "qwen", time_s=start_s)
        session.step_end(time_s=start_s + 0.01)
    step = Step(start_s, start_s + 0.01, "prefill", 40, None, tmpc.kernel_id("qwen"))
    assert (records(tmp_path / "t", Step), session.stats.steps) == ([step], 1)
    assert records(tmp_path / "t", Power)[0].watts == 4.5


def test_kernels_within_steps_still_set_the_clock():
    clock = Clock()
    with Session(PAPER, clock=clock) as session:
        session.step_start()
        session.kernel_start("qkv")
        eventually(lambda: clock.hz == 9e8)
        session.kernel_end()
        eventually(lambda: clock.hz == 3e8)


def test_a_power_sensor_that_fails_is_warned_of_once_and_governing_goes_on(tmp_path):
    clock, readings = Clock(), [3.0, "text", OSError("busy"), OSError("busy")]

    def read():
        if isinstance(reading := readings.pop() if readings else None, OSError):
            raise reading
        return reading

    with (  # noqa: PT031
        pytest.warns(SessionWarning, match="busy.*without the power") as caught,
        Session(PAPER, clock=clock, power_sensor=read, trace=tmp_path / "t") as session,
    ):
        eventually(lambda: records(tmp_path / "t", Power))
        session.step_start()
        eventually(lambda: clock.hz)
    assert (len(caught), session.stats.failure) == (1, None)


def test_a_clock_may_close_its_own_session():
    clock = Clock()
    write = clock.set
    clock.set = lambda hz: (write(hz), session.close())
    session = Session(PAPER, clock=clock)
    session.step_start()
    eventually(lambda: clock.history == [9e8, "restored"])
    session.close()


def test_a_clamp_is_recorded_and_not_fought(tmp_path):
    clock = Clock(cap_hz=6e8)
    with Session(PAPER, clock=clock, trace=tmp_path / "t") as session:
        session.kernel_start(1)
        eventually(lambda: session.stats.level_hz == 6e8)
        clock.hz = 4.5e8
        eventually(lambda: session.stats.level_hz == 4.5e8)
        assert clock.history == [9e8]
    assert [record.level for record in records(tmp_path / "t", LevelApplied)][:2] == [2, 1]


@pytest.mark.parametrize(("declared_s", "least_s"), [(0.05, 0.05), (None, 0.012)])
def test_a_read_back_does_not_beat_the_latency(tmp_path, declared_s, least_s):
    design = tmpc.design(LADDER_HZ, switch_latency_s=declared_s)
    with Session(design, clock=Clock(), trace=tmp_path / "t") as session:
        asked_s = time.monotonic()
        session.request_start()
        eventually(lambda: session.stats.level_hz)
    assert records(tmp_path / "t", LevelApplied)[0].time_s >= asked_s + least_s


def test_idleness_ends_the_request_and_frees_the_clock(tmp_path):
    clock = Clock()
    with Session(PAPER, clock=clock, idle_s=0.1, trace=tmp_path / "t") as session:
        session.request_start()
        time.sleep(0.3)  # a long prefill
        assert not records(tmp_path / "t", RequestEnd)
        session.token_end()
        eventually(lambda: clock.history[-1] == "restored")
        session.token_end()
        eventually(lambda: clock.hz == 9e8)
    assert len(records(tmp_path / "t", RequestEnd)) == 2


def test_work_that_is_abandoned_frees_the_clock_in_the_end():
    clock = Clock()
    with Session(PAPER, clock=clock, idle_s=0.01) as session:
        session.request_start()  # a prompt whose client hangs up, so that no token follows
        eventually(lambda: clock.history[-1:] == ["restored"])


@pytest.mark.parametrize("part", ["set", "get", "counter", "thermometer", "hook"])
def test_after_any_failure_it_restores_warns_once_and_goes_on(part):
    clock, parts = Clock(), {}

    def broken(*_):
        if clock.hz or part == "set":
            raise OSError("no such node")

    if part in ("set", "get"):
        setattr(clock, part, broken)
    elif part != "hook":
        parts[part] = broken

    def step():
        session.kernel_start(1)
        session.token_end()
        if part == "hook" and clock.hz:
            session.fail("no such node")
        return "restored" in clock.history

    with (  # noqa: PT031
        pytest.warns(SessionWarning, match="no such node") as caught,
        Session(PAPER, clock=clock, **parts) as session,
    ):
        eventually(step)
        step()
    assert len(caught) == 1
    assert clock.history[-1] == "restored"
    assert "no such node" in session.stats.failure


@pytest.mark.parametrize(("path", "cause"), [("/dev/full", "No space"), ("/no/where", "No such")])
def test_a_trace_that_cannot_be_written_is_a_warning(path, cause):
    with pytest.warns(SessionWarning, match=f"{path}.*{cause}"), Session(trace=path) as session:
        session.token_end()


def test_a_pipe_that_nobody_reads_does_not_hold_up_the_host(tmp_path):
    os.mkfifo(tmp_path / "t")
    reader = os.open(tmp_path / "t", os.O_RDONLY | os.O_NONBLOCK)

    def record():
        with Session(trace=tmp_path / "t") as session:
            for _ in range(20_000):
                session.token_end()

    with pytest.warns(SessionWarning, match="timed out"):
        record()
    assert os.read(reader, 8) == b"TMPCTRAC"
    os.close(reader)


def test_a_pipe_that_nobody_opens_is_a_warning(tmp_path):
    os.mkfifo(tmp_path / "t")
    with pytest.warns(SessionWarning, match="No such device"):
        Session(trace=tmp_path / "t").close()


def test_a_second_recorder_leaves_the_first_alone(tmp_path):
    with Session(trace=tmp_path / "t") as first:
        first.token_end()
        with pytest.warns(SessionWarning, match="another process"):
            Session(trace=tmp_path / "t").close()
    assert len(records(tmp_path / "t", TokenEnd)) == 1


def test_the_hosts_exception_passes_and_a_function_is_restored_to_the_top():
    asked = []
    with pytest.raises(KeyError), Session(PAPER, clock=asked.append) as session:  # noqa: PT012
        session.kernel_start(None)
        session.kernel_end()
        session.observe(1.5, "soon", None)
        eventually(lambda: 3e8 in asked)
        raise KeyError
    assert asked[-1] == 9e8


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"clock": print}, "clock: needs a design"),
        ({"design": PAPER, "clock": 5}, "clock: must be"),
        ({"design": "run.trace"}, "design: must"),
        ({"hooks": "layers"}, "hooks: must be one of"),
        ({"counter": 3}, "counter: must"),
        ({"max_slowdown": 0.1}, "max_slowdown"),
        ({"power_sensor": 3}, "power_sensor: must"),
        ({"design": TWO, "clock": print}, "the design also needs cpu"),
        ({"design": TWO, "clocks": {"gpu": print, "cup": print}}, "cup"),
        ({"design": TWO, "clocks": [print, print]}, "clocks: must map"),
        ({"design": TWO, "clock": print, "clocks": {}}, "not both"),
        ({"design": TWO, "service": "tmpc.sock"}, "service: it governs"),
    ],
)
def test_wrong_arguments_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        Session(**arguments)


def test_a_slow_switch_asks_for_token_hooks_alone():
    def hooks(latency_s):
        with Session(tmpc.design(LADDER_HZ, switch_latency_s=latency_s), clock=Clock()) as session:
            return session.hooks

    assert [hooks(None), hooks(5e-3), hooks(2.5e-6)] == ["tokens", "tokens", "kernels"]


def test_the_hooks_cost_comes_out_of_the_budget():
    def mean_hz(cost_s):
        governor, now_s, levels = tmpc.design(LADDER_HZ, switch_latency_s=0).controller(), 0, []
        for step in range(20_000):
            levels.append(governor.kernel_start(step % 20, now_s))
            governor.level_applied(now_s, levels[-1])
            governor.charge(cost_s)
            now_s += cost_s + 1e-3 * (0.8 + 0.2 * 9e8 / levels[-1])
        assert now_s < 20 * 1.055
        return sum(levels) / len(levels)

    assert mean_hz(0) < mean_hz(30e-6) - 5e7
    with Session(PAPER, clock=Clock()) as session:
        session.charge(0.25)
        session.token_end()
    assert session.stats.hook_s > 0.25


def test_an_unclosed_session_restores_at_exit_and_a_forked_child_leaves_it_alone():
    script = """
import os, time, tmpc
class Clock:
    def set(self, hz): print("set", flush=True); taken.append(hz)
    def restore(self): print("restored", flush=True)
taken = []
session = Session(tmpc.design([1e8, 2e8]), clock=Clock())
session.request_start()
while not taken: time.sleep(0.01)
if os.fork() == 0:
    session.token_end()
    raise SystemExit
os.wait()
print("child gone", flush=True)
"""
    assert python(script).communicate()[0].splitlines() == ["set", "child gone", "restored"]


def test_a_killed_recording_has_all_but_its_last_second(tmp_path):
    script = """
import sys, time
session = Session(trace=sys.argv[1])
while True:
    session.kernel_start("k"); time.sleep(0.02); session.token_end()
    print(time.monotonic(), flush=True)
"""
    with python(script, tmp_path / "t") as process:
        ends_s = [float(process.stdout.readline()) for _ in range(70)]
        process.kill()
    assert len(records(tmp_path / "t", TokenEnd)) >= sum(t < ends_s[-1] - 1 for t in ends_s) > 0


@pytest.mark.slow
def test_memory_is_flat_over_ten_million_kernels():
    def resident_bytes():
        with open("/proc/self/statm") as file:
            return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")

    names, sizes = [f"kernel{index}" for index in range(500)], []
    design = tmpc.design(LADDER_HZ, switch_latency_s=5e-3)
    with Session(design, clock=lambda hz: None, trace=os.devnull) as session:
        for token in range(20_000):
            for name in names:
                session.kernel_start(name)
                session.kernel_end()
            session.token_end()
            if token in (1000, 19_999):
                sizes.append(resident_bytes())
    assert session.stats.kernels == 10_000_000
    assert sizes[1] - sizes[0] < 1 << 20


def test_a_die_that_cools_while_idle_starts_the_next_prompt_at_the_top():
    clock, celsius, readings = Clock(), 75.0, []

    def read():
        readings.append(celsius)
        return celsius

    design = tmpc.design(LADDER_HZ, temperature_limit_c=70)
    with Session(design, clock=clock, thermometer=read) as session:
        eventually(lambda: session.token_end() or clock.hz == LADDER_HZ[0])
        session.request_end()
        celsius = 40.0
        eventually(lambda: readings.count(40.0) > 4)
        session.request_start()
        eventually(lambda: clock.hz == LADDER_HZ[-1])


@pytest.mark.parametrize("names", [("gpu", "memory"), ("gpu", "cpu", "memory", "cpu2")])
def test_a_design_whose_further_clocks_are_not_the_profiles_is_refused(tmp_path, names):
    board = ThreeClocks(tmp_path)
    design = tmpc.design(clocks={name: board.ladders_hz[name.rstrip("2")] for name in names})
    with pytest.raises(tmpc.InputError, match=f"design: {names[-1]} is not the profile's clock"):
        Session(design, profile=board.profile)
