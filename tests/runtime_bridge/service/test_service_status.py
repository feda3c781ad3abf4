"""`tmpc status` on the running service. A toy device supplies the hours of evidence."""

import json
import shutil
from contextlib import contextmanager

import pytest
from prometheus_client.parser import text_string_to_metric_families
from proof_toy import Toy
from services import Service

from runtime_bridge import Session, probe
from tmpc.__main__ import main

pytestmark = pytest.mark.slow

BUDGET = 0.1


@pytest.fixture
def serving(tmp_path, board, capsys):
    """Gives the service, and a function that runs `tmpc status` on it."""

    @contextmanager
    def serving(*flags):
        service = Service(tmp_path, board.profile_path, "--max-slowdown", str(BUDGET), *flags)

        def status(*flags):
            assert main(["status", "--service", service.socket, *flags]) == 0
            return capsys.readouterr().out

        with service:
            yield service, status

    return serving


@contextmanager
def mid_step(service, model="tiny"):
    with Session(service=service.socket, model=model) as session:
        for _ in range(3):
            session.step_start()
        service.wait_for(lambda status: status["tokens"] == 2 and status["limit"] != "idle")
        yield


def test_a_new_service_knows_nothing_yet_and_a_models_name_stays_text(serving):
    with serving() as (service, status), mid_step(service, 'a\x1b[2J\u202e"\\\n模型'):
        shown, metrics, answer = status(), status("--metrics"), json.loads(status("--json"))
    for part in ("Saving: not known yet", "Budget: 10% slower", "generating", 'a?[2J?"\\?模型'):
        assert part in shown
    assert shown.replace("\n", "").isprintable()
    families = {each.name: each for each in text_string_to_metric_families(metrics)}
    assert families["tmpc_model_tokens"].samples[0].labels == {"model": 'a?[2J?"\\?模型'}
    assert "tmpc_saving_ratio" not in families
    assert (len(answer["clients"]), answer["saving"], answer["slowdown"]) == (1, None, None)
    assert all({"name", "hz"} <= set(clock) for clock in answer["clocks"])


def test_it_says_that_there_is_no_sensor(serving, board):
    shutil.rmtree(board.root / "sys/bus")
    probe(root=board.root, clock=list(board.ladders_hz)).profile.save(board.profile_path)
    with serving() as (service, status), mid_step(service):
        assert "Saving: not known, as no power sensor" in status()


@pytest.mark.parametrize(
    ("toy", "words"),
    [
        ({"saving": 0.15}, "of the energy that the stock governors use"),
        ({"saving": 0.0}, "Saving: none has been shown"),
        ({"saving": -0.15, "slowdown": 0.15}, "Stood down"),
    ],
)
def test_it_gives_its_verdict_after_a_restart(serving, board, toy, words):
    device = Toy(**toy)
    device.proof.set_budget(BUDGET, BUDGET)
    device.serve(150)
    with serving() as (service, status):
        with mid_step(service):
            service.stop()
        (evidence,) = service.state_dir.glob("*.evidence")
        evidence.write_bytes(device.proof.save())
        service.start()
        with mid_step(service):
            assert words in status()
            answer = json.loads(status("--json"))
            assert answer["saving"]["low"] < toy["saving"] < answer["saving"]["high"]
            if words == "Stood down":
                assert answer["limit"] == "stock"
                assert board.is_stock()


def test_a_floor_on_speed_and_a_heat_limit_are_shown(serving):
    with serving("--temperature-limit", "70") as (service, status):
        service.settings.write_text("min_tokens_per_s = 20")
        service.wait_for(lambda status: status["min_tokens_per_s"])
        shown = status()
        assert "tmpc_budget_ratio" not in status("--metrics")
    assert "Budget: at least 20 tokens a second; at most 70 °C." in shown
    assert "would not keep the temperature limit" in shown
