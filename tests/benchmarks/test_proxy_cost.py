"""What `tmpc proxy` adds to a token, while the service governs a fake board."""

import json
import time
from statistics import median, quantiles

import psutil
from http_streams import running_proxy, scripted_server, send
from services import Service
from three_clocks import ThreeClocks

TOKENS, PERIOD_S, ROUNDS = 200, 0.01, 5


def script(exchange):
    exchange.begin_stream("text/event-stream")
    for _ in range(TOKENS):
        time.sleep(PERIOD_S)
        choice = {"index": 0, "delta": {"content": " word"}, "finish_reason": None}
        event = {"object": "chat.completion.chunk", "model": "m", "choices": [choice]}
        exchange.chunk(b"data: %s\n\n" % json.dumps(event | {"sent_s": time.monotonic()}).encode())
    exchange.chunk(b"")


def delays_s(port):
    reply = send(port, "/v1/chat/completions", b'{"model": "m", "stream": true}')
    return [time.monotonic() - json.loads(line[5:])["sent_s"] for line in reply if line.strip()]


def test_a_token_through_the_proxy(benchmark, tmp_path, capsys):
    direct_s, proxied_s = [], []
    with (
        Service(tmp_path, ThreeClocks(tmp_path).profile_path, "--no-compare") as service,
        scripted_server() as server,
        running_proxy(server.server_port, service.socket) as proxy,
    ):

        def one_round():
            direct_s.extend(delays_s(server.server_port))
            proxied_s.extend(delays_s(proxy.port))

        server.script, process = script, psutil.Process(proxy.pid)
        before_s = sum(process.cpu_times()[:2])
        benchmark.pedantic(one_round, rounds=ROUNDS)
        cpu_s = sum(process.cpu_times()[:2]) - before_s
        service.wait_for(lambda status: status["tokens"] == len(proxied_s))
    benchmark.extra_info["cpu_s"] = cpu_s / len(proxied_s)
    with capsys.disabled():
        print("\nFrom the server's write to the client's read, at the median and the 90th centile:")
        for name, times_s in (("direct", direct_s), ("through the proxy", proxied_s)):
            middle_s, tail_s = median(times_s), quantiles(times_s, n=10)[-1]
            print(f"  {name:<20}{1e6 * middle_s:>6.0f} us{1e6 * tail_s:>6.0f} us")
        print(f"The proxy's CPU time is {1e6 * cpu_s / len(proxied_s):.0f} us a token.")
