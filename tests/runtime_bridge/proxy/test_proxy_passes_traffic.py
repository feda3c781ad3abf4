"""`tmpc proxy` between a client and a scripted server, with no service to report to."""

import gzip
import hashlib
import json
import random
import socket
import subprocess
import threading
from http.client import IncompleteRead

import psutil
import pytest
from http_streams import running_proxy, scripted_server, send, send_raw

from tmpc.__main__ import main

TOKEN = b'{"response": "a", "done": false}\n'


@pytest.fixture(scope="module")
def server():
    with scripted_server() as server:
        yield server


@pytest.fixture(scope="module")
def proxy(server, tmp_path_factory):
    with running_proxy(server.server_port, tmp_path_factory.mktemp("proxy") / "absent") as proxy:
        yield proxy


def test_each_piece_of_a_stream_arrives_before_the_next_is_sent(server, proxy):
    pieces = [b": ping\r\n\r\n", b'data: {"choices": [{"text": "\xc3', b'\xa9"}]}\n\n', b"\xff{["]
    received = threading.Semaphore(0)

    def script(exchange):
        exchange.begin_stream("text/event-stream")
        for piece in [*pieces, b""]:
            assert received.acquire(timeout=60)
            exchange.chunk(piece)

    server.script = script
    reply = send(proxy.port, "/v1/completions", b'{"model": "m", "stream": true}')
    for piece in [*pieces, b""]:
        received.release()
        assert reply.read(len(piece) or 1) == piece


@pytest.mark.parametrize("status", ["200 Fine", "307 Elsewhere", "404 No", "503 Busy"])
def test_status_headers_and_compression_pass_both_ways(server, proxy, status):
    body, seen = gzip.compress(TOKEN), []
    headers = {"Host": "a.test", "Authorization": "Bearer x", "Content-Encoding": "gzip"}
    theirs = ["Set-Cookie: a=1", "Set-Cookie: b=2", "Location: /b", "Content-Encoding: gzip"]

    def script(exchange):
        seen.append((exchange.path, dict(exchange.headers), exchange.read_body()))
        exchange.reply(body, *theirs, "Date: Thu, 01 Jan 2026 00:00:00 GMT", status=status)

    server.script = script
    answers = []
    for port in (server.server_port, proxy.port):
        reply = send(port, "/a%2Fb/%0a/..//api/chat?q=%20+&q&%zz", body, headers=headers)
        kept = [header for header in reply.getheaders() if header[0] != "Connection"]
        answers.append((reply.status, reply.reason, kept, reply.read()))
    direct, proxied = seen
    assert proxied == direct
    assert answers[1] == answers[0]


def test_a_head_request_keeps_the_length(server, proxy):
    server.script = lambda exchange: exchange.begin("Content-Length: 17")
    reply = send(proxy.port, "/", None, method="HEAD")
    assert (reply.getheader("Content-Length"), reply.read()) == ("17", b"")


def test_an_offer_of_http_2_is_declined_and_the_body_kept(server, proxy):
    server.script = lambda exchange: exchange.reply(exchange.read_body())
    offer = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AA"}
    assert send(proxy.port, body=TOKEN, headers=offer).read() == TOKEN


def test_a_big_upload_is_not_held_in_memory(server, proxy):
    block, blocks = random.Random(0).randbytes(1 << 20), 64
    process = psutil.Process(proxy.pid)
    sizes = [process.memory_info().rss]

    def upload():
        yield from [block] * blocks
        sizes.append(process.memory_info().rss)

    server.script = lambda exchange: exchange.reply(hashlib.sha1(exchange.read_body()).digest())
    reply = send(proxy.port, "/api/blobs/x", upload(), headers={"Expect": "100-continue"})
    assert reply.read() == hashlib.sha1(block * blocks).digest()
    assert sizes[1] - sizes[0] < 16 << 20


@pytest.mark.parametrize("has_begun", [False, True])
def test_a_hang_up_reaches_the_server(server, proxy, has_begun):
    waiting, dropped = threading.Event(), threading.Event()

    def script(exchange):
        if has_begun:
            exchange.begin_stream()
            exchange.chunk(TOKEN)
        waiting.set()
        exchange.rfile.read()
        dropped.set()

    server.script = script
    with socket.create_connection(("127.0.0.1", proxy.port)) as client:
        client.sendall(b"POST /api/chat HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\n{}")
        assert waiting.wait(60)
        assert not has_begun or client.recv(1)
    assert dropped.wait(60)


def test_a_stream_that_is_cut_short_does_not_look_whole(server, proxy):
    server.script = lambda exchange: (exchange.begin_stream(), exchange.chunk(TOKEN))
    with pytest.raises(IncompleteRead) as cut:
        send(proxy.port).read()
    assert cut.value.partial == TOKEN


def test_many_streams_run_at_once(server, proxy):
    count = 120  # aiohttp's default is 100
    together = threading.Barrier(count, timeout=60)

    def script(exchange):
        exchange.begin_stream()
        together.wait()
        exchange.chunk(TOKEN)
        exchange.chunk(b"")

    server.script = script
    bodies = [json.dumps({"model": f"m{index % 12}"}).encode() for index in range(count)]
    replies = [send(proxy.port, body=body) for body in bodies]
    assert [reply.read() for reply in replies] == [TOKEN] * count


@pytest.mark.parametrize("line", ["GET http://{}/x", "GET //{}/x", "GET /@{}/x", "CONNECT {}"])
def test_a_request_cannot_choose_another_server(server, proxy, line):
    server.script = lambda exchange: exchange.reply(b"ours")
    with socket.create_server(("127.0.0.1", 0)) as other:
        address = f"127.0.0.1:{other.getsockname()[1]}"
        request = f"{line.format(address)} HTTP/1.0\r\nHost: {address}\r\n\r\n"
        answer = send_raw(proxy.port, request.encode())
        other.setblocking(False)
        with pytest.raises(BlockingIOError):
            other.accept()
    assert answer.endswith(b"ours") == line.startswith("GET")


def test_a_server_that_is_down_gives_an_error_and_no_prompt_is_logged(tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        port = unused.getsockname()[1]
        with running_proxy(port, tmp_path / "absent", stderr=subprocess.PIPE) as proxy:
            reply = send(proxy.port, "/api/chat?secret", b'{"prompt": "secret"}')
            assert reply.status == 502
            assert f"{port} did not answer: Connection refused" in json.load(reply)["error"]
            assert b" 400 " in send_raw(proxy.port, b"POST / HTTP/1.1\r\nsecret secret\r\n\r\n")
            assert send(proxy.port, headers={"Upgrade": "websocket"}).status == 501
            proxy.terminate()
            assert b"secret" not in b"".join(proxy.communicate())
            assert proxy.wait() == 0


@pytest.mark.parametrize(
    ("upstream", "port", "message"),
    [
        ("localhost:{}", "0", "expected a URL such as"),
        ("http://[", "0", "expected a URL such as"),
        ("http://127.0.0.1:{}/v1", "0", "give only http://127.0.0.1:"),
        ("http://localhost:{}", "{}", "is the upstream's own"),
        ("http://127.0.0.1:{}", "70000", "from 0 to 65535"),
        ("http://127.0.0.1:{}", "{busy}", "Address already in use"),
    ],
)
def test_bad_flags_are_explained(server, proxy, tmp_path, capsys, upstream, port, message):
    flags = ["--upstream", upstream, "--port", port, "--service", str(tmp_path / "absent")]
    assert (
        main(["proxy", *(flag.format(server.server_port, busy=proxy.port) for flag in flags)]) == 2
    )
    assert message in capsys.readouterr().err
