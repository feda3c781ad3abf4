"""run.sh, in an empty project with a stand-in for Python."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SOURCES = (
    "pyproject.toml setup.py tmpc/core runtime_bridge/native tmpc/a.pyx tmpc/a.pxd "
    "plant_models/equations.py plant_models/engine/a.py"
)
# An install lasts until its input ends.
PYTHON = '#!/bin/sh\n[ "$3" != install ] || { echo installing; cat; }\n'


@pytest.fixture
def script(tmp_path):
    for name in SOURCES.split():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    return shutil.copy(ROOT / "run.sh", tmp_path)


def start(script, *words, **environment):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([script, *words], text=True, env=os.environ | environment, **pipes)


@pytest.mark.parametrize("words", [[], ["-h"], ["--help"]])
def test_help_lists_the_tasks_and_installs_nothing(script, tmp_path, words):
    run = start(script, *words)
    assert "./run.sh test | slow" in run.communicate()[0]
    assert run.returncode == 0
    assert not (tmp_path / ".venv").exists()


def test_a_missing_python_is_not_replaced_by_another(script, tmp_path):
    run = start(script, "reproduce", PYTHON="/no such/python")
    assert "PYTHON is /no such/python" in run.communicate()[1]
    assert run.returncode == 1
    assert not (tmp_path / ".venv").exists()


@pytest.mark.skipif(not shutil.which("flock"), reason="needs flock")
def test_a_second_run_waits_for_the_first_ones_install(script, tmp_path):
    folder = tmp_path / ".venv" / "bin"
    folder.mkdir(parents=True)
    for name, text in {"python": PYTHON, "tmpc": '#!/bin/sh\necho ran "$1"\n'}.items():
        (folder / name).write_text(text)
        (folder / name).chmod(0o755)
    with start(script, "reproduce") as first:
        assert "Setting up" in first.stderr.readline()
        with start(script, "compare") as second:
            assert "Waiting" in second.stderr.readline()
            assert first.communicate() == ("ran reproduce\n", "installing\n")
            assert second.communicate() == ("ran compare\n", "")
