"""Servers behind `tmpc proxy`, governed by the service on a fake board with three clocks."""

import hashlib
import json
import os
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import psutil
import pytest
from gguf_models import STACKS, write_tiny_gguf
from http_streams import running_proxy, scripted_server, send
from services import Service
from shim_programs import SHARED, build, llama_paths, start_tmpc
from stretched_board import StretchedBoard, saving, slowdown
from three_clocks import ThreeClocks
from unprivileged import AS_NOBODY, GROUP, NOBODY, needs_root
from waiting import eventually

OLLAMA = STACKS / "ollama/bin/ollama"
TOKENS, ROUNDS, BUDGET = 40, 4, 0.2
STORY = [{"role": "user", "content": "Tell a story."}]


def lowered(board):
    with suppress(ValueError):  # a node that is being written
        return {name for name, hz in board.hz().items() if hz < board.ladders_hz[name][-1]}
    return set()


@pytest.mark.slow
def test_a_service_that_comes_late_governs_the_stream(tmp_path):
    board, moved = ThreeClocks(tmp_path), set()

    def script(exchange):
        exchange.begin_stream()
        for _ in range(40):
            time.sleep(0.02)
            moved.update(lowered(board))
            exchange.chunk(b'{"response": "a"}\n')
        exchange.chunk(b"")

    def ask(port):
        body = json.dumps({"model": "é\t\ud800" * 100}).encode()
        assert send(port, body=body).read() == b'{"response": "a"}\n' * 40

    service = Service(tmp_path, board.profile_path, "--no-compare")
    with scripted_server() as server, running_proxy(server.server_port, service.socket) as proxy:
        server.script = script
        ask(proxy.port)
        assert not moved
        with service:
            eventually(lambda: ask(proxy.port) or moved, 60)
            eventually(board.is_stock)
            before = service.status()["tokens"]
            ask(proxy.port)
            service.wait_for(lambda status: status["tokens"] == before + 40)
        ask(proxy.port)


@pytest.mark.slow
def test_run_points_ollamas_user_to_the_proxy_at_the_start_and_at_the_end(tmp_path):
    (program := tmp_path / "ollama").write_text("#!/bin/sh\necho serving >&2\n")
    program.chmod(0o755)
    with start_tmpc("--shadow", "--", program, environment={"OLLAMA_HOST": "127.0.0.1:700"}) as run:
        before, after = run.communicate()[1].split("serving")
    advice = "`tmpc proxy --upstream http://127.0.0.1:700 --port 701`"
    assert advice in before
    assert advice in after


def post(port, path, **request):
    return send(port, path, json.dumps({"model": "tiny"} | request).encode())


@contextmanager
def ollama(home, environment):
    """Its port. Any request for the outside would come to `outside`, which is its HTTP proxy."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    outside = socket.create_server(("127.0.0.1", 0))
    settings = dict.fromkeys(
        ("HTTP_PROXY", "HTTPS_PROXY"), f"http://127.0.0.1:{outside.getsockname()[1]}"
    )
    settings |= {"HOME": str(home), "OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_NO_CLOUD": "1"}
    command = [*AS_NOBODY, OLLAMA, "serve"]
    with outside, psutil.Popen(command, env=settings | environment) as server:
        try:
            eventually(lambda: any(c.laddr.port == port for c in server.net_connections()), 120)
            yield port
            for member in (server, *server.children(recursive=True)):
                assert set(member.uids()) == {NOBODY}
                assert {each.laddr.ip for each in member.net_connections()} <= {"127.0.0.1"}
            outside.setblocking(False)
            with pytest.raises(BlockingIOError):
                outside.accept()
        finally:
            server.terminate()


def create_model(port, folder):
    weights = write_tiny_gguf(folder / "tiny.gguf").read_bytes()
    digest = f"sha256:{hashlib.sha256(weights).hexdigest()}"
    assert send(port, f"/api/blobs/{digest}", weights).status == 201
    options = {"temperature": 0, "num_thread": 1, "num_ctx": 512, "num_predict": TOKENS}
    made = post(port, "/api/create", files={"tiny.gguf": digest}, parameters=options)
    assert b"success" in made.read()


def chat(port):
    return [json.loads(line)["message"] for line in post(port, "/api/chat", messages=STORY)]


def complete(port):
    reply = post(port, "/v1/chat/completions", messages=STORY, stream=True, temperature=0)
    return [json.loads(line[5:])["choices"] for line in reply if line.startswith(b"data: {")]


@pytest.mark.stacks
@needs_root
def test_the_real_ollama_is_governed_without_root_and_its_output_is_unchanged(tmp_path):
    if not OLLAMA.exists():
        assert not os.environ.get("CI"), ".ci/install-ollama has not run"
        pytest.skip("needs Ollama, from .ci/install-ollama")
    board, home = StretchedBoard(tmp_path), tmp_path / "home"
    environment = board.environment()
    environment["LD_PRELOAD"] = build("stretch_ollama", *SHARED, llama_paths()[0])
    home.mkdir()
    for path in (home, environment["BOARD_SENSOR"], environment["BOARD_LOG"]):
        os.chown(path, NOBODY, NOBODY)
    flags = ["--group", str(GROUP), "--max-slowdown", str(BUDGET), "--no-compare"]
    with (
        Service(tmp_path, board.profile_path, *flags) as service,
        ollama(home, environment) as port,
        running_proxy(port, service.socket, prefix=AS_NOBODY) as proxy,
        ThreadPoolExecutor() as pool,
    ):
        create_model(port, tmp_path)
        direct = [chat(port), complete(port)]
        assert len(direct[0]) > TOKENS
        ungoverned = board.passes()
        assert saving(ungoverned) == pytest.approx(0, abs=1e-4)
        for _ in range(ROUNDS):
            assert [chat(proxy.port), complete(proxy.port)] == direct
        # One of these waits in Ollama's queue.
        assert list(pool.map(lambda ask: ask(proxy.port), (chat, complete))) == direct
        status = service.wait_for(lambda status: status["tokens"] == 2 * (ROUNDS + 1) * TOKENS)
        eventually(board.is_stock)
    assert [(model["name"], model["uid"]) for model in status["models"]] == [("tiny", NOBODY)]
    governed = board.passes()[len(ungoverned) :]
    print(f"{slowdown(governed):.1%} slower than the top clocks, on {saving(governed):.1%} less")
    assert slowdown(governed) < 1.1 * BUDGET
    assert saving(governed) > 0.03
