"""Functions for workers to run, and ways to start and watch a sweep."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from experiments.sweeps.store import CACHE

ROOT = Path(__file__).parents[2]
TINY = {"tokens": 3, "prompt_tokens": 1, "num_hidden_layers": 1}
TINY_TOML = "[fixed]\n" + "".join(f"{key} = {value}\n" for key, value in TINY.items())

# Logs its process at each point, which it can also be made to dwell on.
GOVERNOR = """
import os, time

class Level:
    def __init__(self, ladder, level=0, sleep_s=0):
        print("chatter")
        if log := os.environ.get("POINT_LOG"):
            with open(log, "a") as file:
                print(os.getpid(), file=file)
        time.sleep(sleep_s)
        self.hz = ladder[level]

    def kernel_start(self, kernel_id, time_s):
        return self.hz

    def kernel_end(self, time_s, instructions, temperature_c):
        return self.hz
"""


def powers(x, count=1):
    return [{"power": n, "value": x**n} for n in range(1, count + 1)]


def read(path):
    return {"text": Path(path).read_text(), "folder": str(Path(path).parent)}


def needs(path, x):
    return {"value": int(Path(path).read_text()) if x else 0}


def fatal_at(x, fatal):
    if x == fatal:
        os.kill(os.getpid(), signal.SIGKILL)
    return {"value": x}


def environment(root=ROOT, **more):
    return os.environ | {"PYTHONPATH": str(root), **more}


def start(folder, *flags, file="s.toml", root=ROOT, **variables):
    """`tmpc sweep --json` into `folder/out`, in a process group of its own."""
    return subprocess.Popen(
        [sys.executable, "-m", "tmpc", "sweep", file, "--json", "--out", "out", *flags],
        cwd=folder,
        env=environment(root, **variables),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # A shell's background job, such as a run of these tests, ignores Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def finish(process):
    """What it printed, and nothing may have gone wrong."""
    printed, errors = process.communicate(timeout=240)
    assert process.returncode == 0, errors
    assert "Traceback" not in errors
    return json.loads(printed)


def stored(folder):
    """How many points a folder's cache holds."""
    if not (folder / CACHE).exists():
        return 0
    with closing(sqlite3.connect(folder / CACHE, timeout=60)) as database:
        if not database.execute("SELECT name FROM sqlite_master WHERE name = 'done'").fetchall():
            return 0
        return database.execute("SELECT count(*) FROM done").fetchone()[0]
