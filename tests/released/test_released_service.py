"""A service that is upgraded keeps its plan, its settings, its state and its old clients."""

import json
import os
import shutil
import struct
import subprocess
from pathlib import Path

import clocked_decoder
import pytest
import services as wire
from json_keys import lost_keys
from prometheus_client.parser import text_string_to_metric_families
from services import Service
from three_clocks import ThreeClocks

from runtime_bridge.launcher import launcher_path
from tmpc.__main__ import main

FILES = Path(__file__).with_name("files")


def fnv(data, seed=0):
    value = seed ^ 0xCBF29CE484222325
    for byte in data:
        value = (value ^ byte) * 0x100000001B3 % 2**64
    return value


def saved_names(ladders_hz, uid, model_name):
    """Of the evidence, and of what was learned of a model."""
    device = key = 0
    for ladder_hz in ladders_hz.values():
        device = fnv(struct.pack(f"<{len(ladder_hz)}d", *ladder_hz), device)
    for part in (struct.pack("<I", uid), bytes(8), model_name):
        key = fnv(part, key)
    return f"{device:016x}.evidence", f"{uid}-{key ^ device:016x}.learned"


def placed(name, folder, **places):
    text = (FILES / name).read_text()
    for word, place in places.items():
        text = text.replace(word, str(place))
    (folder / name).write_text(text)
    return folder / name


@pytest.fixture
def board(tmp_path):
    return ThreeClocks(tmp_path)


@pytest.fixture
def service(tmp_path, board):
    service = Service(tmp_path, board.profile_path)
    plan = placed("plan-v1-clocks.plan", tmp_path, ROOT=board.root)
    service.command = [launcher_path(), "serve", "--plan", plan]
    service.command += ["--socket", service.socket, "--state-dir", service.state_dir]
    service.state_dir.mkdir(mode=0o700)
    evidence, learned = saved_names(board.ladders_hz, os.getuid(), b"tiny")
    shutil.copy(FILES / "evidence-v1.evidence", service.state_dir / evidence)
    shutil.copy(FILES / "learned-v1.learned", service.state_dir / learned)
    shutil.copy(FILES / "service-settings-v1.toml", service.settings)
    with service:
        yield service


def test_a_plan_for_three_clocks(tmp_path, board):
    plan = placed("plan-v1-clocks.plan", tmp_path, ROOT=board.root)
    setting_hz = {"gpu": 510_000_000, "cpu": 960_000_000, "memory": 2_133_000_000}
    nodes = [path for path, _ in board.nodes.values()]
    follower = nodes[1].parents[1] / "policy4/scaling_max_freq"
    hold = ["hold", "--plan", plan, "--hz", ",".join(map(str, setting_hz.values()))]
    shown = subprocess.check_output([launcher_path(), *hold, "--", "cat", *nodes, follower])
    assert list(map(int, shown.split())) == [510_000_000, 960_000, 2_133_000_000, 960_000]
    assert board.is_stock()


def test_settings_state_and_messages(service, capsys):
    with service.connect() as client:
        for line in (FILES / "service-messages-v1.hex").read_text().split():
            client.send(bytes.fromhex(line))
        service.wait_for(lambda status: status["tokens"] == 4)
        # It reads its sensors only during work.
        client.send(wire.message(wire.EVENTS, wire.record(wire.PREFILL_START)))
        service.wait_for(lambda status: status["power_w"] and status["temperature_c"])
        assert main(["status", "--service", service.socket, "--json"]) == 0
        assert main(["status", "--service", service.socket, "--metrics"]) == 0
    answer, metrics = capsys.readouterr().out.split("\n", 1)
    status = json.loads(answer)

    assert (status["settings_error"], status["max_prefill_slowdown"]) == (None, 0.1)
    assert [clock["name"] for clock in status["clocks"]] == ["17000000.gpu", "policy0", "bwmgr"]
    assert [(each["model"], each["tokens"]) for each in status["clients"]] == [("tiny", 4)]
    assert status["comparison"]["trials"] >= 142
    assert status["saving"] == pytest.approx(
        {"value": 0.153, "low": 0.126, "high": 0.179}, abs=0.01
    )
    assert status["models"][0]["steps"] >= 2 * 820
    assert "dropped" not in service.log.read_text()

    assert lost_keys("status", status) == []
    samples = (s for family in text_string_to_metric_families(metrics) for s in family.samples)
    assert lost_keys("status --metrics", {each.name: each.labels for each in samples}) == []


@pytest.mark.slow
def test_a_clients_plan(service, board, tmp_path):
    plan = placed("plan-v1-client.plan", tmp_path, SOCKET=service.socket)
    program = [clocked_decoder.build(tmp_path), "board", tmp_path, "5"]
    (tmp_path / "token_s").write_text("0.02")
    subprocess.run([launcher_path(), "run", "--plan", plan, "--", *program], check=True)
    assert (
        service.wait_for(lambda status: status["tokens"] and not status["clients"])["tokens"] == 5
    )
