"""The "tmpc" law, on plants that share nothing with the simulator."""

import math
import random

import numpy as np
import pytest
from toy_plant import ToyPlant

import tmpc

LADDER_HZ = [3e8, 3.6e8, 4.2e8, 4.8e8, 5.4e8, 6e8]
TOP_HZ = LADDER_HZ[-1]
SEEDS = range(5000, 5020)  # not tuned on


def controller(**options):
    return tmpc.design(LADDER_HZ, **{"switch_latency_s": 2.5e-6} | options).controller()


class Loop:
    """Kernels of (compute, memory) seconds with a sharp knee, and a clock that obeys at once."""

    def __init__(self, governor, kernels=((1e-3, 1e-4), (2e-4, 1e-3), (7e-4, 1e-3))):
        self.governor, self.kernels, self.now_s = governor, kernels, 0.0

    def run(self, tokens, gap_s=3e-4, time=lambda now_s: now_s, readings=lambda: (None, None)):
        """The slowdown, and each launch's clock by token."""
        start_s, top_s, clocks_hz = self.now_s, 0.0, []
        for _ in range(tokens):
            for index, (compute_s, memory_s) in enumerate(self.kernels):
                clocks_hz.append(self.governor.kernel_start(index, time(self.now_s)))
                self.now_s += max(compute_s * TOP_HZ / clocks_hz[-1], memory_s)
                assert self.governor.kernel_end(time(self.now_s), *readings()) in LADDER_HZ
                self.now_s += gap_s
                top_s += max(compute_s, memory_s) + gap_s
            self.governor.token_end(time(self.now_s))
        return (self.now_s - start_s) / top_s - 1, np.reshape(clocks_hz, (tokens, -1))


def toy_runs(latency_s, budget=0.05, *, declared_s, **calls):
    for plant in map(ToyPlant, SEEDS):
        design = tmpc.design(plant.frequencies_hz, max_slowdown=budget, switch_latency_s=declared_s)
        slowdown, energy = plant.run(design.controller(), latency_s, **calls)
        assert slowdown <= budget + 0.01
        yield plant, energy


@pytest.mark.parametrize(("reports", "median"), [(True, 0.93), (False, 0.9)])
def test_it_gets_most_of_the_oracles_saving(reports, median):
    runs = toy_runs(2.5e-6, declared_s=2.5e-6, reports=reports)
    shares = [
        (plant.top_j - energy) / (plant.top_j - plant.oracle_j(0.05)) for plant, energy in runs
    ]
    assert median < np.median(shares) < 1


@pytest.mark.parametrize("reports", [True, False])
@pytest.mark.parametrize(
    ("latency_s", "declared_s"),
    [(5e-3, 5e-3), (5e-3, 2.5e-6), (5e-3, None), (3e-4, 2.5e-6), (0.1, None), (1e-6, 5e-3)],
)
def test_any_latency_keeps_the_budget_and_saves(latency_s, declared_s, reports):
    runs = toy_runs(latency_s, declared_s=declared_s, reports=reports, ticks=reports, tokens=False)
    assert all(energy < plant.top_j for plant, energy in runs)


def test_each_kernel_gets_its_own_level_and_says_why():
    loop = Loop(controller(max_slowdown=0.01))
    slowdown, clocks_hz = loop.run(1500)
    assert slowdown < 0.012
    assert np.median(clocks_hz, axis=0).tolist() == [TOP_HZ, 3e8, 4.2e8]

    explanation = loop.governor.explain()
    assert explanation.limit == "budget"
    assert abs(explanation.debt_s) < 0.002 * loop.now_s
    compute_bound, memory_bound, _ = explanation.kernels
    assert memory_bound.launches == 1500
    assert memory_bound.times_s[0] == pytest.approx(1e-3, rel=0.02)
    assert compute_bound.times_s[-2] == pytest.approx(1e-3 / 0.9, rel=0.02)
    assert "gemv" in explanation.table(names={1: "gemv"})


def test_kernels_that_never_slow_go_to_the_lowest_level():
    slowdown, clocks_hz = Loop(controller(), [(1e-4, 1e-3)] * 4).run(1000)
    assert slowdown == pytest.approx(0, abs=1e-9)
    assert np.mean(clocks_hz == 3e8) > 0.8


def test_it_follows_a_change_of_phase_under_the_same_ids():
    loop = Loop(controller(), [(2e-4, 1e-3), (8e-4, 1e-3)] * 3)
    loop.run(300)
    loop.kernels = [(2e-2, 1e-3)] * 6
    assert loop.run(30)[0] < 0.065
    loop.kernels = [(2e-4, 1e-3), (8e-4, 1e-3)] * 3
    assert np.median(loop.run(300)[1][:, 0]) == 3e8


@pytest.mark.parametrize("announced", [True, False])
@pytest.mark.parametrize("seed", range(4))
def test_prompts_of_varying_length_keep_the_budget(seed, announced):
    rng, loop, spent_s, top_s = random.Random(seed), Loop(controller()), 0.0, 0.0
    for _ in range(20):
        prefill = [(1e-3 * rng.uniform(10, 30), 1e-3)] * 20
        for loop.kernels, tokens in ((prefill, 1), ([(5e-4, 1e-3), (1e-3, 5e-4)] * 10, 25)):
            start_s = loop.now_s
            slowdown, _ = loop.run(tokens)
            spent_s += loop.now_s - start_s
            top_s += (loop.now_s - start_s) / (1 + slowdown)
        if announced:
            loop.governor.request_end(loop.now_s)
        loop.now_s += 2
    assert 0.04 < spent_s / top_s - 1 < 0.055


def test_a_short_prefill_does_not_spoil_the_test_of_the_latency():
    loop = Loop(controller(switch_latency_s=None), [(2e-3, 1e-3), (5e-3, 1e-3)] * 30)
    loop.run(1)
    loop.kernels = [(4e-4, 1e-3), (1e-3, 1e-3)] * 30
    loop.run(100)
    assert loop.governor.explain().switch_latency_s < 1e-3


def test_the_disturbance_bound_changes_decisions_and_the_reserve():
    loops = [Loop(controller(disturbance=bound), [(1e-3, 1e-4)] * 40) for bound in (0.0, 0.9)]
    (_, without), (_, wide) = (loop.run(200) for loop in loops)
    assert np.mean(without != wide) > 0.05
    assert loops[1].governor.explain().debt_s < loops[0].governor.explain().debt_s - 0.005


def test_no_budget_means_the_top_level_for_every_kernel():
    assert set(Loop(controller(max_slowdown=0)).run(100)[1].flat) == {TOP_HZ}


def test_a_hungry_device_races_to_idle():
    loop = Loop(controller(base_power_w=20, gpu_power_w=2), [(1e-3, 1e-4)] * 10)
    loop.run(100)
    assert loop.run(300)[0] < 0.003
    assert loop.governor.explain().limit == "energy"


@pytest.mark.parametrize("floor", [200, 230])
def test_a_floor_on_tokens_per_second(floor):
    loop = Loop(controller(min_tokens_per_s=floor))  # the top level gives 256
    loop.run(1000)
    assert 1000 / loop.now_s == pytest.approx(floor, rel=0.005)


@pytest.mark.parametrize("announced", [True, False])
def test_idle_time_earns_no_credit(announced):
    loop, slowdowns = Loop(controller(), [(1e-3, 1e-4)] * 20), []
    for _ in range(10):
        slowdowns.append(loop.run(30)[0])
        if announced:
            loop.governor.request_end(loop.now_s)
        loop.now_s += 20
    assert 0.04 < np.mean(slowdowns) < 0.052


def test_the_hooks_own_cost_comes_out_of_the_budget():
    assert Loop(controller(hook_cost_s=3.9e-5), [(1e-3, 1e-4)] * 20).run(200)[0] < 0.022


@pytest.mark.parametrize(("ids", "capacity", "lowered"), [(4096, None, 0.8), (400, 200, 0.4)])
def test_many_kernel_ids(ids, capacity, lowered):
    governor = controller(**{"kernel_capacity": capacity} if capacity else {})
    slowdown, clocks_hz = Loop(governor, [(1e-4, 2e-4), (1.4e-4, 2e-4)] * (ids // 2)).run(20)
    assert slowdown < 0.055
    assert np.mean(clocks_hz[10:] < TOP_HZ) > lowered
    assert len(governor.explain().kernels) == (capacity or ids)


def test_ids_that_are_no_longer_used_give_up_their_slots():
    governor = controller(kernel_capacity=8)
    for step in range(8):
        governor.kernel_start(1000 + step, -1 + step * 1e-3)
    assert np.median(Loop(governor).run(500)[1][:, 1]) == 3e8


def test_it_learns_the_latency_and_asks_ahead_by_it():
    governor, now_s = controller(switch_latency_s=None), 0.0

    def obey(hz, time_s):
        governor.level_applied(time_s + 2e-3, hz)
        return hz

    for launch in range(100):
        kernel_hz = obey(governor.kernel_start(0, now_s), now_s)
        now_s += 0.03 * TOP_HZ / kernel_hz
        stall_hz = obey(governor.kernel_end(now_s), now_s)
        now_s += 0.02
        if (deadline_s := governor.next_deadline_s) is not None:
            early_hz = obey(governor.tick(deadline_s), deadline_s)
        if launch > 50:
            assert stall_hz == 3e8 < early_hz
            assert deadline_s == pytest.approx(now_s - 2e-3, abs=1e-4)
    assert governor.explain().switch_latency_s == pytest.approx(2e-3)


def sometimes(rng, bad):
    return lambda now_s: bad(now_s) if rng.random() < 0.05 else now_s


FAULTS = {
    "missing": lambda rng: sometimes(rng, lambda now_s: None),
    "NaN": lambda rng: sometimes(rng, lambda now_s: math.nan),
    "infinite": lambda rng: sometimes(rng, lambda now_s: math.inf),
    "text": lambda rng: sometimes(rng, lambda now_s: "soon"),
    "zero": lambda rng: sometimes(rng, lambda now_s: 0),
    "a step back": lambda rng: sometimes(rng, lambda now_s: now_s - 5e-4),
    "far ahead": lambda rng: sometimes(rng, lambda now_s: now_s + 2**32),
    "a little ahead": lambda rng: sometimes(rng, lambda now_s: now_s + 0.5),
    "wrapping": lambda rng: lambda now_s: now_s % 0.3,
    "backwards": lambda rng: lambda now_s: -now_s,
    "stopped": lambda rng: lambda now_s: 1.0,
}


@pytest.mark.parametrize("fault", FAULTS)
def test_bad_readings_raise_nothing_and_the_saving_recovers(fault):
    rng = random.Random(0)
    junk = [None, math.nan, math.inf, -1, 2**64 - 3, 10**400, -256.0, "?"]
    kernels = [(1e-3, 1e-4), (2e-4, 1e-3), (7e-4, 1e-3)] * 8
    clean, faulty = (Loop(controller(temperature_limit_c=70), kernels) for _ in range(2))
    clean.run(200)
    faulty.run(100)
    faulty.run(100, time=FAULTS[fault](rng), readings=lambda: rng.choices(junk, k=2))
    (_, clean_hz), (slowdown, clocks_hz) = (loop.run(200) for loop in (clean, faulty))
    assert slowdown < 0.06
    assert np.mean(clocks_hz[100:]) < 1.03 * np.mean(clean_hz)  # given as long as the fault lasted


@pytest.mark.parametrize("kernel_id", [-1, 2**64 + 5, np.uint64(7), None, "gemv", 1.5])
def test_odd_kernel_ids_raise_nothing(kernel_id):
    assert controller().kernel_start(kernel_id, 0) == TOP_HZ
