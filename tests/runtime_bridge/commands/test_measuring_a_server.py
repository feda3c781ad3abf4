"""`tmpc measure --client`, on a decoder that answers through named pipes."""

import json
import os

import clocked_decoder
import fake_boards
import pytest

from runtime_bridge import probe
from tmpc.__main__ import main

pytestmark = pytest.mark.slow
TOKENS = 20
CLIENT = f"test -e ready && echo {TOKENS} > requests && read reply < replies"


@pytest.fixture
def board(tmp_path, monkeypatch):
    with fake_boards.orin(tmp_path / "orin") as board:
        stock = board.state()
        monkeypatch.setenv("LD_PRELOAD", board.environment["LD_PRELOAD"])
        monkeypatch.chdir(board.root)
        probe(root=board.root).profile.save("p.toml")
        yield board
        assert board.state() == stock


def measure(capfd, client, *server):
    flags = ["--profile", "p.toml", "--out", "m.csv", "--settings", "4", "--repeats", "1"]
    status = main(["measure", "--json", *flags, "--client", client, "--", *map(str, server)])
    return status, json.loads(capfd.readouterr().out)


def test_one_server_answers_at_every_setting(board, tmp_path, capfd):
    for name in ("requests", "replies"):
        os.mkfifo(name)
    load = 'sleep 0.3; echo >> starts; exec "$0" board . serve'
    status, result = measure(capfd, CLIENT, "sh", "-c", load, clocked_decoder.build(tmp_path))
    assert status == 0, result
    assert [one["governor"] for one in result["results"]] == [*["fixed"] * 4, "stock", "tmpc"]
    assert (board.root / "starts").read_text() == "\n\n"  # once more, under our governor
    for run in (run for run in result["runs"] if run["governor"] == "fixed"):
        assert run["applied_setting_hz"] == run["setting_hz"]
        assert run["time_s"] >= TOKENS * fake_boards.token_s(**board.shares(run["setting_hz"]))


def test_a_server_that_ends_is_reported_with_its_last_words(board, capfd):
    status, result = measure(capfd, "false", "sh", "-c", "echo no such model >&2; exit 3")
    assert status == 2
    assert "ended by itself, with status 3: no such model" in result["error"]
