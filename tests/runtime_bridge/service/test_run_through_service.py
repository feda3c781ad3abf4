"""`tmpc run` through the service."""

import os
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from gguf_models import write_tiny_gguf
from services import Service
from shim_programs import (
    TMPC,
    ask,
    decoder_on_fake_driver,
    fake_driver,
    llama,
    tmpc_json,
)
from stretched_board import StretchedBoard, saving, slowdown
from unprivileged import AS_NOBODY, GROUP, NOBODY, needs_root
from waiting import eventually

from tmpc.__main__ import main

BUDGET = 0.2


@pytest.mark.slow
def test_a_running_service_is_used_by_itself(service, board, monkeypatch):
    monkeypatch.setenv("TMPC_SERVICE", service.socket)
    monkeypatch.setenv("TMPC_OPENCL", fake_driver())
    command = ["--", decoder_on_fake_driver(), 8, 4]
    report, said = tmpc_json("--opencl-proxy", "--model", "tiny", *command)
    assert (report["service"], report["failures"]) == (service.socket, [])
    assert f"sent to the service at {service.socket}" in said
    status = service.wait_for(lambda status: status["tokens"] == report["tokens"] > 0)
    assert [model["name"] for model in status["models"]] == ["tiny"]
    assert tmpc_json("--shadow", "--opencl-proxy", *command)[0]["service"] is None


@pytest.mark.parametrize("flags", [["--max-slowdown", "1%"], ["--shadow"], ["--hooks", "kernels"]])
def test_a_service_takes_no_flags_of_a_governor(flags, tmp_path, capsys):
    assert main(["run", "--service", str(tmp_path / "s"), *flags, "--", "true"]) == 2
    assert "--service: it has its own device and settings" in capsys.readouterr().err


@pytest.mark.slow
def test_it_claims_no_service_that_was_not_there(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPC_OPENCL", fake_driver())
    command = ["--opencl-proxy", "--", decoder_on_fake_driver(), 8, 4]
    _, said = tmpc_json("--service", tmp_path / "s", *command)
    assert "may have run ungoverned" in said
    assert "sent to the service" not in said


def test_it_says_so_when_it_goes_on_without_a_service(board, tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("TMPC_SERVICE", str(tmp_path / "s"))
    monkeypatch.setattr("runtime_bridge.commands.run.probe", lambda **_: board)
    assert main(["run", "--", "true"]) == 0
    assert f"{tmp_path / 's'}: no service is running" in capfd.readouterr().err
    assert main(["run", "--profile", str(board.profile_path), "--", "true"]) == 0
    assert "service" not in capfd.readouterr().err.replace(str(tmp_path), "")


def replies_of_router(prefix, models, environment, rounds):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [*prefix, llama("server"), "--models-dir", models, "--host", "127.0.0.1"]
    command += ["--port", str(port), "-t", "1", "--offline", "--log-disable"]
    body = {"prompt": "hello", "n_predict": 30, "temperature": 0, "ignore_eos": True}
    with subprocess.Popen(command, env=os.environ | environment, process_group=0) as server:
        try:
            eventually(lambda: ask(port, "/health").get("status") == "ok", 120)
            answers = [ask(port, "/completion", body | {"model": name}) for name in "ab" * rounds]
        finally:
            os.killpg(server.pid, signal.SIGTERM)
    return [answer["content"] for answer in answers]


@pytest.mark.stacks
@needs_root
def test_a_router_with_two_models_is_governed_without_root(tmp_path):
    board, models, rounds = StretchedBoard(tmp_path), tmp_path / "models", 6
    models.mkdir()
    write_tiny_gguf(models / "a.gguf")
    write_tiny_gguf(models / "b.gguf", width=32)
    environment = board.environment()
    for name in ("BOARD_SENSOR", "BOARD_LOG"):
        Path(environment[name]).chmod(0o666)
    gpu_node = board.nodes["gpu"][0]
    assert subprocess.run([*AS_NOBODY, "tee", "-a", gpu_node], input=b"").returncode

    flags = ["--group", str(GROUP), "--max-slowdown", str(BUDGET), "--no-compare"]
    with Service(tmp_path, board.profile_path, *flags) as service:
        run = [*AS_NOBODY, *TMPC, "--service", service.socket, "--"]
        governed = replies_of_router(run, models, environment, rounds)
        status = service.wait_for(lambda status: not status["clients"])
    assert board.is_stock()
    assert governed == replies_of_router([], models, {}, 1) * rounds
    assert governed[0] != governed[1]
    assert [(m["uid"], m["tokens"]) for m in status["models"]] == [(NOBODY, 30 * rounds)] * 2

    passes = board.passes()[-2 * rounds * 30 :]
    for model in (0, 1):
        own = [each for index, each in enumerate(passes) if index // 30 % 2 == model]
        decoding = [each for each in own if each.tokens == 1]
        print(f"model {model}: {slowdown(decoding):.1%} slower, {saving(own):.1%} less energy")
        assert slowdown(decoding) < 1.1 * BUDGET
        assert saving(own) > 0.03
