"""`tmpc status`, against a stand-in that gives one answer."""

import copy
import json
import os
import pty
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import urllib.request
from contextlib import contextmanager, suppress

import pytest
from prometheus_client.parser import text_string_to_metric_families

from runtime_bridge.status import saving_lines
from tmpc.__main__ import main

HOSTILE = 'a\x1b[2J\x9b\u202e"\\\n} 9\ntmpc_up{'
COMPARISON = {"state": "measuring", "power": True, "trials": 1200, "stock_trials": 90}
STATUS = {
    "version": 1,
    "uptime_s": 3725.2,
    "tokens": 48213,
    "limit": "budget",
    "max_slowdown": 0.05,
    "max_prefill_slowdown": None,
    "min_tokens_per_s": None,
    "temperature_limit_c": None,
    "on_battery": False,
    "settings_error": None,
    "power_w": 11.25,
    "temperature_c": None,
    "clocks": [
        {"name": "gpu", "hz": 612e6, "governed": True},
        {"name": "cpu", "hz": None, "governed": False},
    ],
    "clients": [{"pid": 41, "name": HOSTILE, "model": "qwen3", "tokens": 7, "active": True}],
    "models": [
        {"name": name, "tokens": 5, "limit": "idle"} for name in ("qwen3", "qwen3", HOSTILE)
    ],
    "saving": {"value": 0.142, "low": 0.12, "high": 0.163},
    "slowdown": None,
    "comparison": COMPARISON | {"stock_share": 0.04},
}


@pytest.fixture
def service():
    with (
        tempfile.TemporaryDirectory() as folder,  # a socket's path must be short
        socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener,
    ):
        listener.bind(path := f"{folder}/s")
        listener.listen()

        def answer():
            with suppress(OSError):
                while True:
                    with listener.accept()[0] as connection:
                        connection.recv(64)
                        connection.send(json.dumps(STATUS).encode())

        (thread := threading.Thread(target=answer)).start()
        yield path
        listener.shutdown(socket.SHUT_RDWR)
        thread.join()


@contextmanager
def running(*flags, stdout=subprocess.PIPE):
    command = [sys.executable, "-m", "tmpc", "status", *flags]
    with subprocess.Popen(command, stdout=stdout, text=True) as process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGTERM)


def samples(text):
    found = [each for family in text_string_to_metric_families(text) for each in family.samples]
    by_series = {(each.name, *each.labels.values()): each.value for each in found}
    assert len(by_series) == len(found)
    return by_series


def test_it_shows_everything_and_no_name_steers_the_terminal(service, capsys):
    assert main(["status", "--service", service]) == 0
    shown = capsys.readouterr().out
    for part in ("1:02:05", "48,213", "budget binds", "gpu 612 MHz, cpu (stock), 11.2 W", "qwen3"):
        assert part in shown
    assert "Saving: 14.2% (12.0% to 16.3%)" in shown
    assert "Slowdown: not known yet" in shown
    assert shown.replace("\n", "").isprintable()
    assert "\ntmpc_up" not in shown


def test_json_is_the_services_own(service, capsys):
    assert main(["status", "--service", service, "--json"]) == 0
    shown = capsys.readouterr().out
    assert json.loads(shown) == STATUS
    assert shown.strip().isprintable()


@pytest.mark.parametrize(
    ("saving", "comparison", "words"),
    [
        (None, {}, "Saving: not known yet"),
        (None, {"stock_share": 0}, "50 trials. A trial ends after 4 s of rest, or 20 s of work"),
        (None, {"power": False}, "no power sensor"),
        (None, {"state": "off"}, "comparison with the stock governors is off"),
        ((0.01, -0.02, 0.04), {}, "Saving: none has been shown"),
        ((-0.1, -0.12, -0.08), {}, "none. Governing uses 10.0% (8.0% to 12.0%) more energy"),
        ((-0.1, -0.12, -0.08), {"state": "stood down"}, "Stood down"),
    ],
)
def test_it_says_plainly_when_it_has_no_saving_to_show(saving, comparison, words):
    status = copy.deepcopy(STATUS)
    status["saving"] = saving and dict(zip(("value", "low", "high"), saving, strict=True))
    status["comparison"] |= comparison
    assert words in "\n".join(saving_lines(status))


@pytest.mark.parametrize("flag", ["--json", "--watch", "--metrics"])
def test_with_no_service_it_says_how_to_start_one(flag, tmp_path, capsys):
    assert main(["status", "--service", str(tmp_path / "s"), flag]) == 2
    assert "start one with `tmpc serve`" in capsys.readouterr().err


@pytest.mark.parametrize(("mode", "advice"), [(0o660, "join the group"), (0o600, "--group")])
def test_a_refused_user_is_sent_only_to_a_group_that_may_connect(
    mode, advice, service, monkeypatch, capsys
):
    def refuse(*_):
        raise PermissionError

    os.chmod(service, mode)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    assert main(["status", "--service", service]) == 2
    assert advice in capsys.readouterr().err


def test_the_metrics_parse_whatever_the_names(service, capsys):
    assert main(["status", "--service", service, "--metrics"]) == 0
    found = samples(capsys.readouterr().out)
    assert found["tmpc_up",] == 1
    assert found["tmpc_tokens_total",] == 48213
    assert found["tmpc_saving_ratio", "low"] == 0.12
    assert found["tmpc_clock_hertz", "gpu"] == 612e6
    assert found["tmpc_model_tokens_total", "qwen3"] == 10
    assert found["tmpc_model_tokens_total", 'a?[2J??"\\?} 9?tmpc_up{'] == 5
    assert not any(name == "tmpc_slowdown_ratio" for name, *_ in found)


def test_a_textfile_keeps_no_stale_figure_and_another_user_may_read_it(service, tmp_path):
    file, umask = tmp_path / "tmpc.prom", os.umask(0o022)
    try:
        assert main(["status", "--service", service, "--metrics-file", str(file)]) == 0
    finally:
        os.umask(umask)
    assert samples(file.read_text())["tmpc_clients",] == 1
    assert file.stat().st_mode & 0o044 == 0o044
    assert main(["status", "--service", f"{service}-gone", "--metrics-file", str(file)]) == 0
    assert samples(file.read_text()) == {("tmpc_up",): 0}


def test_a_scraper_is_served_on_loopback(service, capsys):
    with running("--service", service, "--metrics-port", "0") as server:
        url = server.stdout.readline().split()[-1]
        assert url.startswith("http://127.0.0.1:")
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(url) as answer:
            assert samples(answer.read().decode())["tmpc_saving_ratio", "value"] == 0.142
        assert main(["status", "--metrics-port", url.split(":")[2].split("/")[0]]) == 2
        assert "in use" in capsys.readouterr().err


@pytest.mark.slow
def test_watching_redraws_and_outlasts_the_service(service):
    ours, theirs = pty.openpty()
    with running("--service", service, "--watch", stdout=theirs), open(ours) as terminal:
        os.close(theirs)
        assert terminal.readline().startswith("\x1b[H\x1b[JUp for")
        os.unlink(service)
        assert any("no service is running" in line for line in terminal)
