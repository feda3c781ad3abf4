"""The step interface in closed loop, on a board that shares no code with the simulator."""

import math
import random

import numpy as np
import pytest
from step_board import CLOCKS, LATENCY_S, TOP, Board, Model, slowdown

import tmpc

# The law's promises: points beyond each phase's budget, and shares of the optimum's saving.
DECODE_POINTS, PREFILL_POINTS = 0.01, 0.02
CHAT_SHARE, SHORT_SHARE, BLIND_SHARE = 0.8, 0.7, 0.6

BY_ARITHMETIC = Model(compute_s=0.03, memory_s=0.008)
BY_HOST = Model(compute_s=0.003, memory_s=0.005, host_s=0.012)


def design(**options):
    return tmpc.design(**{"clocks": CLOCKS, "switch_latency_s": LATENCY_S} | options)


def assert_keeps_budgets(board, decode=0.05, prefill=0.05, model=None):
    assert slowdown(board.phase("decode", model)) < decode + DECODE_POINTS
    assert slowdown(board.phase("prefill", model)) < prefill + PREFILL_POINTS


@pytest.fixture(scope="module")
def trained():
    return Board(design().controller()).chat(120)


def test_chat_gets_most_of_the_optimum_within_its_budgets(trained):
    assert_keeps_budgets(trained)
    assert CHAT_SHARE < trained.share() < 1.02


def test_with_no_sensor_latency_or_read_back():
    board = Board(design(switch_latency_s=None).controller(), sensor=False, reports=False).chat(120)
    assert_keeps_budgets(board)
    assert board.share() > BLIND_SHARE


@pytest.mark.parametrize("model", [Model(), BY_ARITHMETIC])
def test_short_replies_settle_near_the_budget(model):
    board = Board(design(max_slowdown=0.1).controller(), models={0: model})
    replies = [slowdown(board.request(reply=25, idle_s=1.3)) for _ in range(80)][20:]
    assert np.mean(replies) == pytest.approx(0.1, abs=0.02)
    assert 0.05 < np.percentile(replies, 10) < np.percentile(replies, 90) < 0.15


def test_replies_of_about_four_tokens():
    board, rng = Board(design().controller()), random.Random(0)
    for _ in range(600):
        board.request(rng.randint(8, 64), rng.randint(2, 6), idle_s=0.5)
    assert_keeps_budgets(board)
    assert board.share() > SHORT_SHARE


@pytest.mark.parametrize(
    ("decode", "prefill"), [(0.05, None), (0.15, None), (0.1, 0.02), (0.02, 0.15)]
)
def test_each_phase_keeps_and_uses_its_own_budget(decode, prefill):
    controller = design(max_slowdown=decode, max_prefill_slowdown=prefill).controller()
    board = Board(controller, models={0: BY_ARITHMETIC._replace(compute_s=0.02)}, base_w=0.5)
    for _ in range(120):
        board.request(512, 25)
    prefill = prefill or decode
    assert_keeps_budgets(board, decode, prefill)
    assert slowdown(board.phase("decode")) > 0.75 * decode
    assert slowdown(board.phase("prefill")) > 0.6 * prefill


def test_long_prompts_have_their_turn_at_the_top():
    board, rng = Board(design().controller(), sensor=False), random.Random(0)
    for _ in range(2000):
        board.request(round(rng.lognormvariate(5, 0.9)), 3, idle_s=0.2)
    prompts = board.phase("prefill")[200:]
    probed = [step.tokens for step in prompts if step.setting == TOP]
    assert np.mean(np.array(probed) > np.median([step.tokens for step in prompts])) > 0.3


class LoadedBoard(Board):
    load = 1.0

    def cost(self, *work):
        time_s, power_w = super().cost(*work)
        return self.load * time_s, power_w


def test_probes_do_not_wait_for_a_lull_in_the_load():
    """The load's return would be taken for a slow top, and the other settings would seem free."""
    board, rng, loads = LoadedBoard(design().controller(), sensor=False), random.Random(0), []
    for _ in range(30_000):
        if rng.random() < 0.25:
            board.load = 2.4 - board.load
        board.step()
        loads.append(board.load)
    at_top = np.array([step.setting == TOP for step in board.steps])
    before_probes = np.array(loads)[:-1][at_top[1:] & ~at_top[:-1]]
    assert before_probes.mean() == pytest.approx(1.2, abs=0.03)
    assert slowdown(board.steps) < 0.05 + DECODE_POINTS


def test_a_phase_with_no_budget_stays_at_the_top():
    board = Board(design(max_prefill_slowdown=0).controller()).chat(20)
    assert all(step.setting == TOP for step in board.phase("prefill"))
    assert board.saving(board.phase("decode")) > 0.05


def test_batch_and_context_may_vary():
    board, rng = Board(design().controller()), random.Random(0)
    for _ in range(120):
        board.request(rng.choice([32, 256, 2000]), 40, batch=rng.choice([1, 2, 4, 16, 32]))
    assert_keeps_budgets(board)
    assert board.share(steps=board.phase("decode")) > CHAT_SHARE


def test_a_batch_that_changes_at_every_step():
    board, rng, batch = Board(design().controller()), random.Random(0), 8
    for _ in range(5000):
        batch = min(max(batch + rng.randint(-2, 2), 1), 32)
        board.step("decode", batch, 300 * batch)
    assert slowdown(board.steps) < 0.05 + DECODE_POINTS
    assert board.share() > CHAT_SHARE


def test_each_model_has_its_own_settings_and_budget():
    models = {"chat": Model(), "draft": BY_HOST, 7: BY_ARITHMETIC}
    board = Board(design().controller(), models=models)
    for _ in range(60):
        for name in models:
            board.request(reply=40, model=name)
    for name in models:
        assert_keeps_budgets(board, model=name)
    assert board.share() > CHAT_SHARE
    ids = {phase.model for phase in board.controller.explain().phases}
    assert ids == {tmpc.kernel_id("chat"), tmpc.kernel_id("draft"), 7}


def test_two_models_that_take_turns_within_a_reply():
    board = Board(design().controller(), models={"draft": BY_HOST, "target": Model()})
    for _ in range(800):
        for _ in range(4):
            board.step(model="draft")
        board.step(tokens=5, model="target")
    for name in board.models:
        assert slowdown(board.phase("decode", name)) < 0.05 + DECODE_POINTS
    assert board.saving() > 0


def test_more_models_than_it_remembers_keep_their_budgets():
    models = dict(enumerate([Model(), BY_HOST, BY_ARITHMETIC] * 2))
    board = Board(design().controller(), models=models)
    for _ in range(15):
        for name in models:
            board.request(reply=40, model=name)
    for name in models:
        assert_keeps_budgets(board, model=name)
    assert board.saving() > -0.01


def test_a_sensor_shows_that_the_top_is_best():
    """With no voltage to give up, a slower clock only draws the base power for longer."""
    told, blind = (
        Board(design().controller(), sensor=sensor, voltage_slope=0.0, base_w=15.0).chat(120)
        for sensor in (True, False)
    )
    assert told.best_saving() == pytest.approx(0, abs=1e-4)
    assert told.saving() > max(-0.01, blind.saving())
    assert slowdown(told.steps[len(told.steps) // 2 :]) < 0.01
    assert {phase.limit for phase in told.controller.explain().phases} == {"energy"}


# ---- What it has learned ----


@pytest.mark.parametrize("start_s", [0.0, 1e6])
def test_a_restart_carries_on_whatever_the_time(trained, start_s):
    board = Board(design().controller(learned=trained.controller.learned()), seed=1)
    board.now_s = board.reading_due_s = start_s
    board.chat(8)
    assert board.share() > 0.85
    assert_keeps_budgets(board)


def test_what_it_learned_survives_a_round_trip_and_a_new_budget(trained):
    learned = trained.controller.learned()
    kept = design().controller(learned=learned).learned()  # without the last run's credit
    assert np.mean(np.frombuffer(kept, "u8") == np.frombuffer(learned, "u8")) > 0.95
    for data in (kept, bytearray(learned), memoryview(learned)):
        assert design().controller(learned=data).learned() == kept
    board = Board(design(max_slowdown=0.02).controller(learned=learned)).chat(20)
    assert_keeps_budgets(board, 0.02, 0.02)


@pytest.mark.parametrize("seed", range(4))
def test_what_it_learned_of_other_work_does_not_break_the_budget(trained, seed):
    controller = design().controller(learned=trained.controller.learned())
    assert_keeps_budgets(Board(controller, models={0: BY_ARITHMETIC}, seed=seed).chat(120))


def flipped(data, index):
    return data[:index] + bytes([data[index] ^ 4]) + data[index + 1 :]


def with_a_nan(data):
    """Under a right checksum, which is FNV-1a."""
    body, checksum = data[:-16] + np.float64("nan").tobytes(), 0xCBF29CE484222325
    for byte in body:
        checksum = (checksum ^ byte) * 0x100000001B3 % 2**64
    return body + checksum.to_bytes(8, "little")


@pytest.mark.parametrize(
    ("spoil", "why"),
    [
        (lambda data: flipped(data, len(data) // 2), "damaged"),
        (lambda data: flipped(data, len(data) - 1), "damaged"),
        (lambda data: flipped(data, 8), "version"),
        (lambda data: data[:-1], "damaged"),
        (lambda data: data[: len(data) // 16 * 8], "damaged"),
        (lambda data: data + bytes(8), "damaged"),
        (with_a_nan, "damaged"),
        (lambda data: b"", "not what a tmpc controller"),
        (lambda data: data.hex(), "not bytes"),
    ],
)
def test_damaged_bytes_are_dropped_with_a_warning(trained, spoil, why):
    with pytest.warns(UserWarning, match=why):
        controller = design().controller(learned=spoil(trained.controller.learned()))
    assert controller.learned() == design().controller().learned()


@pytest.mark.parametrize(
    "clocks",
    [
        {"gpu": CLOCKS["gpu"]},
        CLOCKS | {"cpu": CLOCKS["cpu"][1:]},
        CLOCKS | {"gpu": [2 * hz for hz in CLOCKS["gpu"]]},
        dict(reversed(CLOCKS.items())),
    ],
)
def test_bytes_of_other_clocks_are_dropped_with_a_warning(trained, clocks):
    other = tmpc.design(clocks=clocks)
    with pytest.warns(UserWarning, match="other clocks"):
        controller = other.controller(learned=trained.controller.learned())
    assert controller.learned() == other.controller().learned()


# ---- Heat and clamps ----


def test_the_temperature_limit_takes_every_clock_that_it_needs():
    board = Board(design(temperature_limit_c=64).controller(), c_per_w=6.0)
    _, lowest_gpu_w = board.cost(0, "decode", 1, 0, TOP | {"gpu": CLOCKS["gpu"][0]})
    assert 40 + 6.0 * lowest_gpu_w > 70  # so the GPU's clock alone cannot hold it
    for _ in range(1500):
        board.step()
    assert board.peak_c < 65
    assert board.die_c > 61
    explanation = board.controller.explain()
    assert explanation.limit == "temperature"
    assert explanation.power_cap < 1


@pytest.mark.parametrize("reads_while_idle", [True, False])
def test_the_cap_follows_the_temperature_while_idle(reads_while_idle):
    board = Board(design(temperature_limit_c=70).controller()).chat(10)
    for _ in range(100):
        board.die_c = 75.0
        board.step()
    assert slowdown(board.steps[-10:]) > 0.5
    board.die_c = 40.0
    for _ in range(20):
        board.idle(1.0)
        if reads_while_idle:
            board.controller.temperature(board.now_s, 40.0)
    board.step("prefill", 256)
    assert slowdown(board.steps[-1:]) < 0.15


def test_each_idle_second_lapses_the_cap_only_once():
    board = Board(design(temperature_limit_c=70).controller()).chat(10)
    for _ in range(100):
        board.die_c = 75.0
        board.step()
    controller, now_s = board.controller, board.now_s
    first_cap = controller.explain().power_cap
    for _ in range(6):  # with no reading
        controller.request_end(now_s)
        controller.step_start(now_s := now_s + 1.0)
        controller.step_end(now_s := now_s + 0.05)
    # It lapses over 10 s, so each second takes less than a tenth of what is left.
    assert 0.9**6 < (1 - controller.explain().power_cap) / (1 - first_cap) < 0.7


@pytest.mark.parametrize("seed", range(4))
def test_it_saves_below_a_ceiling_and_returns_when_that_lifts(seed):
    board = Board(design().controller(), seed=seed)
    board.ceiling["gpu"] = board.in_force["gpu"] = 7e8
    board.chat(40)
    capped = TOP | {"gpu": 7e8}
    for phase, points in (("decode", DECODE_POINTS), ("prefill", PREFILL_POINTS)):
        steps = board.phase(phase)
        capped_s = sum(board.cost(*step[:4], capped)[0] for step in steps)
        assert sum(step.time_s for step in steps) / capped_s < 1.05 + points
    assert board.saving() > 0.05
    board.ceiling["gpu"] = TOP["gpu"]
    board.chat(10).steps.clear()
    assert_keeps_budgets(board.chat(40))
    assert slowdown(board.phase("prefill")) > 0.03


# ---- Bad readings ----

BAD_NUMBERS = [math.nan, math.inf, -math.inf, -1.0, 0.0, 1e300, None, "hot"]


class Spoiling:
    """Passes calls on, but spoils one argument of one of them now and then, 16 times."""

    def __init__(self, controller, call, argument):
        self.controller, self.call, self.argument = controller, call, argument
        self.rng, self.spoilt = random.Random(0), 0

    def __getattr__(self, name):
        return self.spoil if name == self.call else getattr(self.controller, name)

    def spoil(self, *values, **keywords):
        arguments = dict(enumerate(values)) | keywords
        if self.spoilt < 2 * len(BAD_NUMBERS) and self.rng.random() < 0.5 / (1 + self.spoilt % 2):
            arguments[self.argument] = BAD_NUMBERS[self.spoilt % len(BAD_NUMBERS)]
            self.spoilt += 1
        values = [arguments.pop(index) for index in range(len(values))]
        return getattr(self.controller, self.call)(*values, **arguments)


@pytest.mark.parametrize(
    ("call", "argument"),
    [
        ("step_start", 0),
        ("step_start", "tokens"),
        ("step_start", "context"),
        ("step_start", "phase"),
        ("step_end", 0),
        ("step_end", 1),
        ("power", 0),
        ("power", 1),
        ("level_applied", 0),
        ("level_applied", 1),
        ("request_end", 0),
    ],
)
def test_bad_readings_raise_nothing_and_do_no_lasting_harm(trained, call, argument):
    controller = design(temperature_limit_c=90).controller(learned=trained.controller.learned())
    board = Board(Spoiling(controller, call, argument))
    while board.controller.spoilt < 2 * len(BAD_NUMBERS):
        board.request(reply=10, idle_s=0.2)
    board.steps.clear()
    assert_keeps_budgets(board.chat(20))
    assert board.share() > CHAT_SHARE


def test_a_lost_report_is_not_taken_for_a_long_latency():
    controller, now_s, asked_hz = tmpc.design(CLOCKS["gpu"]).controller(), 0.0, TOP["gpu"]
    latencies_s, switches = [], 0
    for _ in range(3000):
        (hz,) = controller.step_start(now_s).values()
        switches += hz != asked_hz
        if hz != asked_hz and switches % 10:
            controller.level_applied(now_s + 1e-3, hz)
        asked_hz = hz
        now_s += 0.02 + 0.005 * TOP["gpu"] / hz
        controller.step_end(now_s)
        latencies_s.append(controller.explain().switch_latency_s)
    assert switches > 100
    assert np.percentile(latencies_s, 99) < 0.02


def test_a_frequency_far_off_the_ladder_is_no_clamp():
    board = Board(design().controller()).chat(5)
    board.controller.level_applied(board.now_s, 1e300, clock="cpu")
    assert board.controller.explain().limit != "clamp"


@pytest.mark.parametrize("seed", range(4))
def test_budget_that_is_left_over_tries_a_clock_that_seems_dear(seed):
    ladder_hz, rng = [510e6, 625e6, 918e6], random.Random(seed)
    controller = tmpc.design(
        clocks={"gpu": ladder_hz, "memory": ladder_hz}, max_slowdown=0.2
    ).controller()
    now_s, lowered = 0.0, []
    for _ in range(3000):
        hz = controller.step_start(now_s)
        now_s += (0.02 + 0.002 * sum(918e6 / each for each in hz.values())) * rng.gauss(1, 0.02)
        controller.step_end(now_s)
        lowered.append(hz["memory"] < 918e6)
    assert np.mean(lowered) > 0.5
    plan = controller.explain().phases[-1]  # of a plant so far from the prior
    slowdown = 0.002 * sum(918e6 / each - 1 for each in plan.slower_hz.values()) / 0.024
    assert plan.slowdown == pytest.approx(slowdown, abs=0.015)


@pytest.mark.parametrize("watts", [0.0, 7.0])
def test_a_stuck_sensor_keeps_the_budget_and_costs_no_energy(watts):
    class Stuck(Spoiling):
        def spoil(self, time_s, _):
            self.controller.power(time_s, watts)

    board = Board(Stuck(design().controller(), "power", 1)).chat(40)
    assert_keeps_budgets(board)
    assert board.saving() > -0.01


def test_a_clock_that_steps_back_to_zero_does_no_lasting_harm():
    board = Board(design().controller()).chat(40)
    board.now_s = board.reading_due_s = 0.0
    board.steps.clear()
    assert_keeps_budgets(board.chat(30))
    assert board.share() > CHAT_SHARE


# ---- Designs and explanations ----


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"clocks": {}}, "clocks: must map"),
        ({"clocks": [1e9, 2e9]}, "clocks: must map"),
        ({"clocks": {f"cpu{i}": [1e9] for i in range(7)}}, "from 1 to 6"),
        ({"clocks": {"emc": [1e9]}}, "'emc' must start with its kind"),
        ({"clocks": {0: [1e9]}}, "0 must start with its kind"),
        ({"clocks": {"gpu": []}}, "clocks.gpu"),
        ({"clocks": {"gpu": [1e9, math.nan]}}, "clocks.gpu"),
        ({"clocks": {"gpu": [1e9], "cpu": [-1e9]}}, "clocks.cpu"),
        ({"clocks": {"gpu": 1e9}}, "clocks.gpu"),
        ({"clocks": CLOCKS, "frequencies_hz": [1e9]}, "not both"),
        ({"clocks": CLOCKS, "switch_latency_s": {"gpus": 1e-3}}, "switch_latency_s.*gpus"),
        ({"clocks": CLOCKS, "switch_latency_s": {"cpu": -1}}, "switch_latency_s.cpu"),
        ({"clocks": CLOCKS, "voltages_v": [0.8, 1.0]}, "voltages_v: with clocks"),
        ({"clocks": CLOCKS, "voltages_v": {"cpu": [0.8]}}, "voltages_v.cpu: expected 5"),
        ({"clocks": CLOCKS, "max_prefill_slowdown": -0.1}, "max_prefill_slowdown"),
        ({"clocks": CLOCKS, "law": "turboinfer"}, "governs one clock"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(tmpc.DesignError, match=message):
        tmpc.design(**options)


def test_a_saved_design_makes_the_same_decisions(tmp_path):
    original = design(
        clocks={name: ladder[::-1] for name, ladder in CLOCKS.items()},
        switch_latency_s={"gpu": 5e-3, "cpu": None},
        voltages_v={"memory": [1.1, 1.0, 0.9, 0.9]},
        max_prefill_slowdown=0.02,
    )
    original.save(tmp_path / "design.json")
    loaded = tmpc.load_design(tmp_path / "design.json")
    assert loaded == original
    assert list(loaded.clocks.items()) == list(CLOCKS.items())
    first, second = (Board(each.controller()).chat(5).steps for each in (original, loaded))
    assert first == second


def test_every_request_ends_at_the_top():
    board = Board(design().controller()).chat(5)
    assert any(step.setting != TOP for step in board.steps)
    assert board.asked == board.in_force == TOP


def test_it_explains_each_phase_truly(trained):
    explanation = trained.controller.explain()
    assert explanation.latency_measured
    assert explanation.switch_latency_s == pytest.approx(8e-3, rel=0.1)
    assert explanation.sensor_lag_s == pytest.approx(0.3, rel=0.5)
    prefill, decode = explanation.phases
    assert (prefill.phase, prefill.steps) == ("prefill", 120)
    assert (decode.phase, decode.steps) == ("decode", len(trained.phase("decode")))
    recent = trained.phase("decode")[-1000:]
    assert decode.slowdown == pytest.approx(slowdown(recent), abs=0.02)
    assert decode.saving == pytest.approx(trained.saving(recent), abs=0.05)
    assert all(hz in CLOCKS[clock] for clock, hz in decode.slower_hz.items())
    assert "Decode of model 0" in str(explanation)
    assert design().controller().explain().limit == "learning"
