from dataclasses import replace

import pytest

from plant_models import Device, Kernel, Workload


@pytest.fixture
def ideal():
    """Round numbers, and no noise, leakage or costs. Busy power is 0.125, 1 and 8 W."""
    return Device(
        frequencies_hz=(250e6, 500e6, 1000e6),
        voltages_v=(0.25, 0.5, 1.0),
        dynamic_power_w=8.0,
        stall_power_share=0.5,
        base_power_w=1.0,
        leakage_w=0.0,
        dram_holdback=0.0,
        timing_noise=0.0,
        switch_latency_s=0.0,
        switch_energy_j=0.0,
        counter_read_s=0.0,
        decision_s=0.0,
        sensor_noise_c=0.0,
        power_meter_noise=0.0,
        throttle_c=200.0,
    )


@pytest.fixture
def chain(ideal):
    """Makes workloads of compute-bound kernels that take 1 ms at the top, with gaps of 1 ms."""

    def make(kernels=1, compute_s=1e-3, gap_s=1e-3, **fields):
        one = Kernel.from_seconds(ideal, "k", compute_s=compute_s, memory_s=0, gap_s=gap_s)
        return Workload([replace(one, id=index) for index in range(kernels)], **fields)

    return make


class Spy:
    """Has every call, logs each, and answers with one level for kernels and one for stalls."""

    next_deadline_s = None

    def __init__(self, kernel_hz=1000e6, stall_hz=1000e6):
        self.kernel_hz, self.stall_hz, self.log = kernel_hz, stall_hz, []

    def calls(self, name):
        return [entry[1:] for entry in self.log if entry[0] == name]

    def note(self, *entry):
        self.log.append(entry)
        return self.kernel_hz if entry[0] == "kernel_start" else self.stall_hz

    def kernel_start(self, *arguments):
        return self.note("kernel_start", *arguments)

    def kernel_end(self, *arguments):
        return self.note("kernel_end", *arguments)

    def token_end(self, *arguments):
        return self.note("token_end", *arguments)

    def request_end(self, *arguments):
        return self.note("request_end", *arguments)

    def tick(self, time_s):
        self.next_deadline_s = None
        return self.note("tick", time_s)

    def observe(self, *arguments):
        self.note("observe", *arguments)

    def level_applied(self, *arguments):
        self.note("level_applied", *arguments)


@pytest.fixture
def spy():
    return Spy
