"""Runs the manual's shell lines and data files, taken from the pages themselves.

A page's lines run in order, in one shell and one folder. The device is a fake Jetson or a fake
phone, and the user's program is a small OpenCL decoder on a fake driver.
"""

import ast
import json
import os
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import device_trees
import fake_adb
import pytest
from manual import PAGES, ROOT, blocks, pages_with, saved_files
from sample_traces import torch_events, write_json
from shim_programs import decoder_on_fake_driver
from sweep_points import environment

from experiments import RunSpec, compare
from experiments.sweeps import Sweep
from runtime_bridge import probe
from tmpc.__main__ import COMMANDS, parser_for

NOT_RUN = {
    r"\./run\.sh ": "network, to build .venv; CI runs each task",
    r"(pip|micromamba|python examples/)": "network",
    r"tmpc reproduce": "long; test_reproduction.py runs it",
    r"diff .*/claims\.csv": "reads what two reproductions wrote",
    r".*out/smollm2\.": "needs llama.cpp; the stacks tests run it, in test_run_command.py",
    r"(cd phone|cmake |adb )": "a device and the NDK; the system tests build the export for Linux",
    r"(make |sudo insmod )": "root; the system tests build and load the module under qemu",
    r'(sudo "|newgrp |.* &$|tmpc status --watch)': "root; test_install.py runs the service's guide",
    r"tmpc proxy ": "needs Ollama; the stacks tests run it, in test_proxy_governs.py",
    r"git apply ": "network, for a checkout of MLC-LLM",
    r"(dask |tmpc sweep .* --scheduler )": "network; test_sweep_processes.py uses a local cluster",
    r"tmpc calibrate \w+/": "data not shipped; test_validation.py runs it",
}

# It keeps every command off this machine's own clocks, and makes the long ones short.
TMPC = f"""verb=$1; shift
case "$verb $*" in
    *--adb* | *--root* | *--profile* | *--shadow*) ;;
    probe*) set -- --root board "$@" ;;
    run* | measure*) echo "this would govern the test's own machine" >&2; exit 1 ;;
esac
case "$verb $*" in
    compare*--trace* | compare*--device\\ *.csv*) ;;
    compare*--requests*) set -- "$@" --set requests=2 --set num_hidden_layers=2 ;;
    compare*) set -- --set tokens=5 --set num_hidden_layers=2 --set ztt.training_steps=10 \
        --set geardvfs.training_steps=10 "$@" ;;
    measure*) set -- --repeats 1 --warm-up 0 "$@" ;;
esac
exec {shlex.quote(sys.executable)} -m tmpc "$verb" "$@"
"""
CONFIG = {
    "model_type": "llama",
    "hidden_size": 576,
    "intermediate_size": 1536,
    "num_hidden_layers": 30,
    "num_attention_heads": 9,
    "vocab_size": 49152,
}


def shell_lines(page):
    text = "".join(blocks(page, "sh")).replace("\\\n", "")
    return [line for line in text.splitlines() if line]


def is_run(line):
    return not any(re.match(pattern, line) for pattern in NOT_RUN)


def write_program(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


def tegrastats_log():
    lines, celsius = [], 40.0
    for second in range(120):
        watts = 16 if second // 20 % 2 else 8
        celsius += (25 + 2 * watts - celsius) / 30
        lines.append(f"RAM 1/2MB gpu@{celsius:.2f}C VDD_IN {watts}000mW/{watts}000mW\n")
    return "".join(lines)


@pytest.fixture
def samples(tmp_path, monkeypatch):
    """The files that the examples name, in the current folder. The manual itself gives most."""
    monkeypatch.chdir(tmp_path)
    examples = "".join(block for page in PAGES for block in blocks(page, "python"))
    for name, text in re.findall(
        r'Path\("([\w.]+)"\)\.write_text\((""".*?"""|".*?")\)', examples, re.S
    ):
        Path(name).write_text(ast.literal_eval(text))
    sweeps = {path.stem: path.read_text() for path in ROOT.glob("experiments/sweeps/examples/*")}
    for name, text in sweeps.items():
        Path(name).write_text(text.replace("[fixed]", "[fixed]\nnum_hidden_layers = 1"))  # shorter
    for name, text in saved_files("research.md").items():
        Path(name).write_text(text.replace("tokens = 3000", "tokens = 30"))
    Path("sweep.csv").write_text(blocks("calibrate.md", "text")[0])
    Path("tegrastats.log").write_text(tegrastats_log())
    Path("config.json").write_text(json.dumps(CONFIG))
    write_json(Path("profile.json"), torch_events())
    Path("profile.json.gz").symlink_to("profile.json")


@pytest.fixture
def devices(tmp_path, monkeypatch):
    """Puts the programs on the PATH, and returns the root of each fake."""
    board = device_trees.jetson_orin(tmp_path / "board")
    phone = device_trees.adreno_phone(tmp_path / "android")
    probe(root=board).profile.save(tmp_path / "profile.toml")
    (tmp_path / "DIR").symlink_to(board)
    fake_adb.install(phone, monkeypatch, su="magisk", launcher=True)
    decoder = f"exec {shlex.quote(decoder_on_fake_driver())} 8 4 linger"
    write_program(phone / "data/local/tmp/llama/llama-bench", decoder)
    programs = dict.fromkeys(("llama-bench", "llama-server", "COMMAND"), decoder)
    for name, script in (programs | {"tmpc": TMPC, "sudo": 'exec "$@"'}).items():
        write_program(tmp_path / "bin" / name, script)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    return board, phone


@pytest.mark.slow
@pytest.mark.usefixtures("samples")
@pytest.mark.parametrize("page", [page for page in PAGES if any(map(is_run, shell_lines(page)))])
def test_the_commands_run(page, devices):
    before = [device_trees.contents(root / "sys") for root in devices]
    script = "\n".join(filter(is_run, shell_lines(page)))
    done = subprocess.run(
        ["sh", "-evc", script], env=environment(), input="", capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert not re.search(r"Traceback|no hook|[1-9]\d* failed", done.stdout + done.stderr, re.I)
    assert [device_trees.contents(root / "sys") for root in devices] == before


@pytest.mark.parametrize("page", pages_with("sh"))
def test_every_command_parses(page):
    for line in shell_lines(page):
        words = shlex.split(line, comments=True)
        program, *flags = words[1:] if words[0] == "sudo" else words
        if program == "tmpc" or (program == "./run.sh" and flags[0] in COMMANDS):
            parser_for(flags[:1]).parse_args(flags)


def test_the_flags_in_the_text_exist(capsys):
    text = "".join(PAGES.values())
    for command in COMMANDS:
        with pytest.raises(SystemExit):
            parser_for([command]).parse_args([command, "--help"])
        offered = re.findall(r"--[\w-]+", capsys.readouterr().out)
        for flags in re.findall(rf"`(?:tmpc )?{command} ([^`]*)`", text):
            if not flags.startswith("-- "):
                assert set(re.findall(r"--[\w-]+", flags.partition(" -- ")[0])) <= set(offered)


@pytest.mark.parametrize("pattern", NOT_RUN)
def test_each_exemption_is_still_needed(pattern):
    assert any(re.match(pattern, line) for page in PAGES for line in shell_lines(page))


@pytest.mark.usefixtures("samples")
@pytest.mark.parametrize("block", blocks("sweeps.md", "toml"), ids=lambda text: text.split()[0])
def test_the_sweep_files_pass_their_checks(block):
    tables = tomllib.loads(block)
    if list(tables) == ["plot"]:
        grid = {"switch_latency_s": [1e-6, 1e-3], "stall_power_share": [0, 1]}
        tables["grid"] = grid | {"max_slowdown": [0.05, 0.1]}
    assert Sweep.parse(tables).space.size > 1


def test_the_run_specification_runs(tmp_path):
    (block,) = blocks("formats.md", "json")
    (tmp_path / "run.json").write_text(block)
    table = compare(RunSpec.load(tmp_path / "run.json"), tokens=2)
    assert table["oracle"].saving > 0


@pytest.mark.slow
def test_any_function_is_swept(tmp_path):
    (block,) = blocks("sweeps.md", "py")
    (tmp_path / "my_study.py").write_text("def settle(gain, seed): return {'time': seed / gain}")
    (tmp_path / "script.py").write_text(f"{block}assert rows['time'].count() == 200")
    subprocess.run([sys.executable, "script.py"], cwd=tmp_path, env=environment(), check=True)
