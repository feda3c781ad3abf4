"""The keys that scripts read. Other tests hold those of `proxy`, `reproduce` and `status`."""

import json
from pathlib import Path

import clocked_decoder
import device_trees
import pytest
import sweep_points
from json_keys import lost_keys
from three_clocks import ThreeClocks

from runtime_bridge import probe
from tmpc.__main__ import main

pytestmark = pytest.mark.slow

FILES = Path(__file__).with_name("files")


@pytest.fixture
def check(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)

    def check(command, *words):
        assert main([command, "--json", *map(str, words)]) == 0
        assert lost_keys(command, json.loads(capfd.readouterr().out)) == []

    return check


def test_the_commands_that_set_a_device_up(check, tmp_path):
    board = ThreeClocks(tmp_path)
    check("probe", "--root", device_trees.jetson_orin(tmp_path / "orin"))  # it has notes
    check("export", "--profile", board.profile_path, "--out", "exported")
    check("install", "--profile", board.profile_path, "--root", "machine")
    check("uninstall", "--root", "machine")
    check("restore")


def test_the_commands_that_run_a_program(check, tmp_path):
    root = device_trees.jetson_orin(tmp_path / "orin")
    probe(root=root, clock="gpu").profile.save("p.toml")
    program = ["--profile", "p.toml", "--", clocked_decoder.build(tmp_path), "orin", root, 30]
    check("run", "--trace", "run.trace", *program)
    check("measure", "--out", "m.csv", "--levels", 510, "--repeats", 2, "--warm-up", 0, *program)


def test_the_commands_that_simulate(check, tmp_path):
    check("calibrate", FILES / "measurement-v1-clocks.csv")
    check("compare", "--trace", FILES / "timeline-v1.perfetto.json", "--governors", "top")
    (tmp_path / "s.toml").write_text(f'{sweep_points.TINY_TOML}governor = "top"\n')
    check("sweep", "s.toml", "--out", "swept", "--workers", 1)
