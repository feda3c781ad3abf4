"""The estimator of the saving, on a toy device whose true saving is known by construction."""

import json
import math

import numpy as np
import pytest
from c_programs import NATIVE, ROOT, SANITIZE, build_c, output_of
from proof_toy import IDLE_W, Toy


def covers(interval, truth):
    return interval["low"] <= truth <= interval["high"]


def half_width(interval):
    return (interval["high"] - interval["low"]) / 2


def state(toy):
    return toy.proof.report()["comparison"]["state"]


@pytest.mark.parametrize(
    ("requests", "traffic"),
    [(200, {}), (200, {"models": 3}), (800, {"pause_s": 0})],
    ids=["one model", "three models", "never idle"],
)
def test_it_finds_the_saving_and_the_slowdown(requests, traffic):
    report = Toy(noise=0.01).serve(requests, **traffic)
    for name, truth in (("saving", 0.15), ("slowdown", 0.05)):
        assert report[name]["value"] == pytest.approx(truth, abs=0.015)
        assert half_width(report[name]) < 0.03  # though a request's cost varies by 80%


def test_nothing_is_known_at_first_and_the_first_requests_are_governed():
    for seed in range(30):
        toy = Toy(seed)
        report = toy.serve(6)
        assert not any(toy.arms)
        assert report["saving"] is report["slowdown"] is None


def test_the_stock_share_falls_as_the_interval_narrows():
    toy = Toy()
    early, late = toy.serve(200), toy.serve(1800)
    assert half_width(late["saving"]) < half_width(early["saving"])
    assert np.mean(toy.arms[8:208]) > 2 * np.mean(toy.arms[1000:]) > 0.02


def test_a_load_that_arrives_as_the_share_falls_is_not_blamed_on_the_governor():
    toy = Toy(noise=0.01)
    toy.serve(80)
    for _ in range(500):
        toy.load *= 1.002
        report = toy.serve(1)
    assert np.mean(toy.arms[:80]) > 3 * np.mean(toy.arms[300:])
    assert report["saving"]["value"] == pytest.approx(0.15, abs=0.02)


def test_a_governor_that_improves_is_given_its_mean_saving():
    values = []
    for seed in range(3):
        toy = Toy(seed, saving=0.0, noise=0.01)
        toy.serve(200)
        toy.saving = 0.2
        values.append(toy.serve(200)["saving"]["value"])
    assert np.mean(values) == pytest.approx(0.1, abs=0.02)


def test_requests_that_overlap_count_their_time_once():
    toy = Toy(noise=0.01)
    for _ in range(200):
        toy.proof.request_start(toy.now_s)
        for _ in range(toy.rng.randint(1, 3)):
            toy.request(model=0)
            toy.step(0.5, "decode", 1, 0, 1)
        toy.proof.request_end(toy.now_s)
        toy.spend(6.5, IDLE_W)
    assert toy.proof.report()["saving"]["value"] == pytest.approx(0.15, abs=0.015)


@pytest.mark.parametrize("pause_s", [3.0, 12.0])
def test_a_program_that_marks_no_request_is_not_charged_for_its_pauses(pause_s):
    """Its session ends a request after ten seconds of silence, and dates that end back."""
    toy = Toy()
    toy.proof.request_start(0.0)
    for index in range(600):
        for _ in range(toy.rng.randint(2, 20)):
            toy.proof.step_start(toy.now_s)
            toy.step(0.3, "decode", 1, 0, 0)
        worked_s, is_silent = toy.now_s, pause_s > 10 or index % 20 == 0
        toy.spend(10.0 if is_silent else pause_s, IDLE_W)
        if is_silent:
            toy.proof.request_end(worked_s)
            toy.spend(2.0, IDLE_W)
            toy.proof.request_start(toy.now_s)
    report = toy.proof.report()
    assert report["saving"]["value"] == pytest.approx(0.15, abs=0.015)
    assert report["slowdown"]["value"] == pytest.approx(0.05, abs=0.005)


def test_with_no_sensor_only_the_slowdown_is_known():
    toy = Toy(has_sensor=False, saving=-0.5)
    assert toy.proof.report()["comparison"]["power"] is None
    report = toy.serve(300)
    assert report["saving"] is None
    assert covers(report["slowdown"], 0.05)
    assert report["comparison"]["power"] is False
    assert report["comparison"]["stock_share"] < 0.25
    assert state(toy) == "measuring"


def test_it_stands_down_if_governing_is_worse_in_both_ways_and_tries_again_much_later():
    toy = Toy(saving=-0.15, slowdown=0.15)
    verdict = toy.serve(150)
    assert state(toy) == "stood down"
    assert verdict["saving"]["high"] < 0 < verdict["slowdown"]["low"]
    toy.saving = 0.3
    assert toy.serve(300) == verdict
    assert all(toy.arms[-300:])
    assert covers(toy.serve(400)["saving"], 0.3)
    assert state(toy) == "measuring"


@pytest.mark.parametrize(("saving", "slowdown"), [(-0.15, -0.1), (0.15, 0.3)])
def test_worse_in_one_way_is_no_reason_to_stand_down(saving, slowdown):
    toy = Toy(saving=saving, slowdown=slowdown)
    toy.serve(200)
    assert state(toy) == "measuring"


def test_each_budget_has_its_own_findings():
    toy = Toy(noise=0.01)
    toy.proof.set_budget(0.05, math.nan)
    first = toy.serve(100)
    toy.proof.set_budget(0.15, math.nan)
    toy.saving = 0.3
    assert toy.proof.report()["saving"] is None
    assert toy.serve(100)["saving"]["value"] == pytest.approx(0.3, abs=0.02)
    toy.proof.set_budget(0.05, math.nan)
    assert toy.proof.report() == first


def test_a_program_that_was_stopped_for_a_while_spoils_nothing():
    toy = Toy(noise=0.01)
    toy.serve(100)
    toy.load = 100.0
    toy.serve(1)
    toy.load = 1.0
    saving = toy.serve(30)["saving"]
    assert covers(saving, 0.15)
    assert half_width(saving) < 0.03


def test_the_evidence_outlasts_a_restart():
    before, after = Toy(1), Toy(2)
    known = before.serve(100)
    after.proof.load(before.proof.save())
    assert after.proof.report()["saving"] == known["saving"]
    assert half_width(after.serve(300)["saving"]) < half_width(known["saving"])


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda saved: b"", "not the evidence"),
        (lambda saved: saved[:8] + b"\2" + saved[9:], "version"),
        (lambda saved: saved[:-1], "damaged"),
        (lambda saved: saved + b"\0", "damaged"),
        (lambda saved: saved[:99] + bytes([saved[99] ^ 1]) + saved[100:], "damaged"),
    ],
)
def test_spoiled_evidence_is_refused_and_changes_nothing(spoil, reason):
    toy = Toy()
    toy.serve(20)
    saved = toy.proof.save()
    with pytest.raises(ValueError, match=reason):
        toy.proof.load(spoil(saved))
    assert toy.proof.save() == saved


@pytest.mark.slow
def test_looking_after_every_request_seldom_misleads():
    """Governing is slower here and saves nothing, which is the edge of standing down."""
    misled = stood_down = 0
    for seed in range(100):
        toy = Toy(seed, saving=0.0, noise=0.15)
        reports = [toy.serve(1) for _ in range(400)]
        misled += not all(covers(each["saving"], 0) for each in reports if each["saving"])
        stood_down += any(each["comparison"]["state"] == "stood down" for each in reports)
    assert misled <= 10
    assert stood_down <= 1


@pytest.mark.slow
def test_nonsense_upsets_neither_the_sanitizers_nor_the_estimate(tmp_path):
    sources = [ROOT / "tests/support/proof_driver.c", *NATIVE.glob("proof*.c")]
    saving = json.loads(output_of(build_c(tmp_path / "driver", sources, *SANITIZE)))["saving"]
    assert covers(saving, 0.2)
    assert half_width(saving) < 0.03
