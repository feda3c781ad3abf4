"""What a governor sees of the simulator, and what it pays."""

import math
from dataclasses import replace

import numpy as np
import pytest

from plant_models import FixedClock, Hooks, Oracle, simulate
from tmpc import InputError


class Minimal:
    def __init__(self, hz=1000e6):
        self.hz = hz

    def kernel_start(self, kernel_id, time_s):
        return self.hz

    def kernel_end(self, time_s, instructions, temperature_c):
        return self.hz


def test_calls_come_in_order_with_true_readings(ideal, chain, spy):
    governor = spy()
    simulate(ideal, chain(kernels=2, tokens=1), governor, hooks=Hooks(observe=True))
    work = pytest.approx(1e-3 * 1000e6 * ideal.ops_per_cycle)
    assert governor.log == [
        ("level_applied", 0, 1000e6),
        ("kernel_start", 0, 0),
        ("kernel_end", pytest.approx(1e-3), work, 32),
        ("observe", 0, 0, pytest.approx(1e-3), work),
        ("kernel_start", 1, pytest.approx(2e-3)),
        ("kernel_end", pytest.approx(3e-3), work, 32),
        ("observe", 1, pytest.approx(2e-3), pytest.approx(3e-3), work),
        ("token_end", pytest.approx(4e-3)),
        ("request_end", pytest.approx(4e-3)),
    ]


@pytest.mark.parametrize("hook", ["token_end", "request_end", "tick", "level_applied", "kernels"])
def test_each_call_can_be_turned_off(ideal, chain, spy, hook):
    def names(hooks):
        governor = spy()
        governor.next_deadline_s = 1.5e-3
        simulate(ideal, chain(tokens=2), governor, hooks=hooks)
        return {entry[0] for entry in governor.log}

    lost = {"kernel_start", "kernel_end"} if hook == "kernels" else {hook}
    assert names(Hooks()) - names(Hooks(**{hook: False})) == lost


def test_missing_readings_are_none(ideal, chain, spy):
    governor = spy()
    simulate(ideal, chain(tokens=1), governor, hooks=Hooks(instructions=False, temperature=False))
    assert governor.calls("kernel_end") == [(pytest.approx(1e-3), None, None)]


def test_token_end_gets_the_temperature_if_it_takes_one(ideal, chain):
    class PerToken(Minimal):
        def token_end(self, time_s, temperature_c=None):
            self.seen_c = temperature_c
            return self.hz

    governor = PerToken()
    simulate(ideal, chain(tokens=1), governor, hooks=Hooks(kernels=False))
    assert governor.seen_c == 32


def test_only_those_who_use_a_hook_pay_for_it(ideal, chain, spy):
    device = replace(ideal, counter_read_s=100e-6, decision_s=10e-6)

    def extra_us(governor, hooks=None, **traits):
        vars(governor).update(traits)
        return 1e6 * (simulate(device, chain(tokens=1), governor, hooks=hooks).time_s - 2e-3)

    assert extra_us(spy()) == pytest.approx(130)
    assert extra_us(Minimal()) == pytest.approx(120)
    assert extra_us(Minimal(), uses_counter=False) == pytest.approx(20)
    assert extra_us(Minimal(), Hooks(instructions=False)) == pytest.approx(20)
    assert extra_us(Minimal(), uses_counter=False, in_driver=True) == pytest.approx(0, abs=1e-6)
    assert extra_us(FixedClock(1000e6)) == pytest.approx(0, abs=1e-6)
    assert extra_us(Oracle(1e6)) == pytest.approx(0, abs=1e-6)


def test_a_tick_comes_at_its_deadline_even_in_mid_kernel(ideal, chain, spy):
    governor = spy(1000e6, 500e6)
    governor.next_deadline_s = 0.25e-3
    simulate(ideal, chain(tokens=1), governor)
    assert governor.calls("tick") == [(0.25e-3,)]
    assert governor.calls("kernel_end")[0][0] == pytest.approx(0.25e-3 + 2 * 0.75e-3)


def test_a_tick_during_a_slow_call_has_the_last_word(ideal, chain, spy):
    governor = spy(250e6, 1000e6)
    governor.next_deadline_s = 0.5e-3
    simulate(replace(ideal, decision_s=1e-3), chain(tokens=1), governor)
    assert governor.calls("level_applied") == [(0, 1000e6)]


@pytest.mark.parametrize(
    ("deadline", "most_ticks"),
    [
        (lambda now_s: -1.0, 32),
        (lambda now_s: -math.inf, 32),
        (lambda now_s: now_s, 32),
        (lambda now_s: now_s + 1e-15, 2001),
    ],
)
def test_a_deadline_that_never_recedes_cannot_hang_a_run(ideal, chain, deadline, most_ticks):
    class Impatient(Minimal):
        ticks, next_deadline_s = 0, 0.0

        def tick(self, time_s):
            self.ticks += 1
            self.next_deadline_s = deadline(time_s)
            return self.hz

    governor = Impatient()
    assert simulate(ideal, chain(tokens=10), governor).time_s == pytest.approx(0.02)
    assert 10 <= governor.ticks <= most_ticks


def test_a_periodic_governor_reads_utilisation_and_power(ideal, chain):
    class Poller(Minimal):
        period_s, samples = 0.02, ()

        def sample(self, *readings):
            self.samples += (readings[:3],)
            return self.hz

    governor = Poller()
    simulate(ideal, chain(gap_s=3e-3, tokens=16), governor)
    expected = [(0.02 * count, 0.25, 0.25 * 8 + 0.75 * 4 + 1) for count in (1, 2, 3)]
    assert np.array(governor.samples) == pytest.approx(np.array(expected))
    governor.period_s = 0
    with pytest.raises(InputError, match=r"Poller\.period_s: must be at least"):
        simulate(ideal, chain(), governor)


def test_submission_runs_ahead_and_true_times_come_late_and_shuffled(ideal, chain, spy):
    hooks = Hooks(
        submit_ahead=3, observe=True, observe_lag=2, observe_batch=4, observe_shuffle=True
    )
    governor = spy()
    simulate(ideal, chain(kernels=10, tokens=3), governor, hooks=hooks)
    submitted_ms = [1e3 * time_s for _, time_s in governor.calls("kernel_start")]
    assert submitted_ms[:11] == pytest.approx([0, 0, 0, 0, 2, 4, 6, 8, 10, 12, 20])
    assert {call[1] for call in governor.calls("kernel_end")} == {None}

    reports = [call[:3] for call in governor.calls("observe")]
    in_order = sorted(reports, key=lambda report: report[1])
    truth = [(index % 10, 2e-3 * index, 2e-3 * index + 1e-3) for index in range(30)]
    assert reports != in_order
    assert np.array(in_order) == pytest.approx(np.array(truth))
    names = [entry[0] for entry in governor.log]
    first = names.index("observe")
    assert names[:first].count("kernel_start") == 4 + 2 + 3
    assert names[first : first + 5] == ["observe"] * 4 + ["kernel_start"]


def test_a_clamped_request_is_reported_as_applied(ideal, chain, spy):
    governor = spy(1000e6, 250e6)
    hooks = Hooks(clamp_min_hz=400e6, clamp_max_hz=600e6)
    assert simulate(ideal, chain(tokens=5), governor, hooks=hooks).time_s == pytest.approx(5 * 3e-3)
    assert [hz for _, hz in governor.calls("level_applied")[1:]] == [500e6] * 10


def test_a_clamp_can_come_and_go(ideal, chain):
    hooks = Hooks(clamp_max_hz=500e6, clamp_share=0.25)
    result = simulate(ideal, chain(tokens=4000), FixedClock(1000e6), hooks=hooks)
    assert result.busy_s == pytest.approx(4000 * 1.25e-3, rel=0.02)


@pytest.mark.parametrize("answer", [500, None, math.nan, [500e6]])
def test_an_answer_off_the_ladder_is_a_clear_error(ideal, chain, answer):
    with pytest.raises(InputError, match=r"Minimal\.kernel_start returned .* 250000000\.0, "):
        simulate(ideal, chain(), Minimal(answer))


def test_a_governors_own_error_reaches_its_author(ideal, chain):
    class Broken(Minimal):
        def level_applied(self, time_s, hz):
            raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        simulate(ideal, chain(), Broken())
    with pytest.raises(InputError, match="needs kernel_start and kernel_end"):
        simulate(ideal, chain(), object())
    with pytest.raises(InputError, match="pass an instance"):
        simulate(ideal, chain(), Minimal)
