"""The compiled simulator against its source in the interpreter, and an hour of chat."""

import time
import timeit

import tmpc
from plant_models import (
    Clock,
    Device,
    Request,
    llm_workload,
    load_background,
    load_device,
    load_model,
    load_requests,
    serving_workload,
    simulate,
)


def test_compiled_against_plain_python(benchmark, capsys):
    device, background = load_device("oneplus-8"), load_background("short-video")
    workload = llm_workload(load_model("qwen2.5-1.5b"), device)
    design = tmpc.design(device.frequencies_hz, law="turboinfer", sweet_spot=330)

    def run(compiled=True):
        governor = design.controller()
        return simulate(device, workload, governor, background=background, compiled=compiled)

    result = benchmark(run)
    compiled_s = min(timeit.repeat(run, number=1, repeat=20))
    plain_s = min(timeit.repeat(lambda: run(compiled=False), number=1, repeat=3))
    benchmark.extra_info["speed_up"] = plain_s / compiled_s
    with capsys.disabled():
        print(
            f"\nsimulator: {1e9 * compiled_s / result.kernels:.0f} ns a kernel compiled, "
            f"{1e9 * plain_s / result.kernels:.0f} ns in plain Python: "
            f"{plain_s / compiled_s:.0f} times faster (target 20)"
        )
    assert result.kernels == run(compiled=False).kernels


class Alternating:
    """The dearest case for the plant: a governor in Python that moves every clock at every step."""

    def __init__(self, ladders):
        self.settings = [{name: hz[level] for name, hz in ladders.items()} for level in (-1, -2)]

    def step_start(self, time_s, **step):
        self.settings.reverse()
        return self.settings[0]

    def step_end(self, time_s, temperature_c):
        pass

    def power(self, time_s, watts):
        pass

    def level_applied(self, time_s, hz, clock):
        pass


def test_an_hour_of_chat_on_three_clocks(benchmark, capsys):
    ladder = tuple(1e8 * level for level in range(3, 13))
    clocks = [Clock(name=n, frequencies_hz=ladder, dynamic_power_w=1) for n in ("cpu", "memory")]
    board = Device(
        frequencies_hz=ladder,
        clocks=clocks,
        ops_per_cycle=1000,
        memory_bytes_per_s=50e9,
        dispatch_s=20e-6,
        sampling_s=2e-3,
        switch_latency_s=5e-3,
        memory_wait_share=0.3,
        throttle_c=200,
    )
    busy = load_requests("chat", count=400, time_scale=0.25)  # a request every 15 s
    chat = [each for each in busy if each.arrival_s < 3600]
    workload = serving_workload(load_model("qwen2.5-1.5b"), board, [*chat, Request(3600, 1, 1)])

    def run():
        return simulate(board, workload, Alternating(board.ladders))

    result = benchmark(run)
    cpu_s = min(timeit.repeat(run, timer=time.process_time, number=1, repeat=5))
    benchmark.extra_info["cpu_s"] = cpu_s
    with capsys.disabled():
        print(f"\nan hour of chat, {result.tokens:,} tokens: {cpu_s:.2f} s of CPU (target 1)")
    assert result.time_s + result.idle_s > 3600
