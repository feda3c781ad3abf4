"""Whole sweeps as users start them, and as accidents end them."""

import json
import os
import shutil
import signal
import subprocess
import sys

import pandas as pd
import psutil
import pytest
from sweep_points import (
    GOVERNOR,
    ROOT,
    TINY,
    TINY_TOML,
    environment,
    finish,
    start,
    stored,
)
from waiting import eventually

pytestmark = pytest.mark.slow

NO_PLOTS = "plot = []\n"
SLEEP_S = 0.05
DWELLING = f"""{NO_PLOTS}{TINY_TOML}governor = "g.py:Level"
"g.py:Level".sleep_s = {SLEEP_S}
[grid]
"""


def wait_for(condition):
    return eventually(condition, 120, period_s=0.05)  # a cluster starts slowly


@pytest.fixture
def folder(tmp_path):
    """With a user's governor, and a package of their own that hides ours."""
    (tmp_path / "g.py").write_text(GOVERNOR)
    (tmp_path / "experiments").mkdir()
    (tmp_path / "experiments/__init__.py").write_text("raise SystemExit('the wrong package')")
    return tmp_path


@pytest.fixture
def scheduler(tmp_path_factory):
    """Dask's own commands, on loopback, with two workers in a folder of their own."""
    home = tmp_path_factory.mktemp("cluster")
    (home / "experiments.py").write_text("raise SystemExit('the wrong package')")
    common = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    common += ["--scheduler-file", "scheduler.json"]
    worker = ["worker", "--nthreads", "2", "--no-nanny", "--local-directory", str(home)]
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", "dask", *command, *common], cwd=home, env=environment()
        )
        for command in (["scheduler", "--port", "0"], worker, worker)
    ]
    file = home / "scheduler.json"
    try:
        wait_for(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        yield json.loads(file.read_text())["address"], processes[0]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def rows(folder):
    return pd.read_parquet(folder / "out/results.parquet")


def logged(log):
    return [int(pid) for pid in log.read_text().split()] if log.exists() else []


def test_one_worker_two_and_a_cluster_give_identical_rows(folder, scheduler):
    shutil.copy(ROOT / "plant_models/data/devices/galaxy-note-10.toml", folder / "d.toml")
    (folder / "s.toml").write_text(
        f'{NO_PLOTS}{TINY_TOML}device = "d.toml"\nbackground = "short-video"\n[grid]\n'
        'governor = ["tmpc", "msm-adreno-tz", "g.py:Level"]\n"g.py:Level".level = [1, 99]\n'
        "seed = { linear = [1, 10], step = 1 }"
    )
    frames = []
    for flags in (["--workers", "1"], ["--workers", "2"], ["--scheduler", scheduler[0]]):
        report = finish(start(folder, *flags))
        assert [report[key] for key in ("points", "computed", "failed")] == [60, 50, 10]
        frames.append(rows(folder))
        shutil.rmtree(folder / "out")
    for other in frames[1:]:
        pd.testing.assert_frame_equal(frames[0], other, check_exact=True)


def test_a_lost_scheduler_ends_the_sweep_with_its_points_kept(folder, scheduler):
    address, process = scheduler
    (folder / "s.toml").write_text(DWELLING + "seed = { linear = [1, 9999], step = 1 }")
    driver = start(folder, "--scheduler", address)
    kept = wait_for(lambda: stored(folder / "out"))
    process.kill()
    printed, errors = driver.communicate(timeout=120)
    assert "lost the scheduler" in json.loads(printed)["error"]
    assert "Traceback" not in errors
    assert stored(folder / "out") >= kept


def test_a_killed_sweep_resumes_and_a_killed_worker_loses_nothing(folder):
    (folder / "s.toml").write_text(DWELLING + "seed = { linear = [1, 120], step = 1 }")
    log = folder / "log"
    first = start(folder, "--workers", "2", POINT_LOG=str(log))
    wait_for(lambda: stored(folder / "out") >= 50)
    os.killpg(first.pid, signal.SIGKILL)
    first.communicate()
    begun = len(logged(log))
    assert 0 < len(pd.read_parquet(folder / "out")) <= begun
    assert rows(folder).attrs["complete"] is False

    second = start(folder, "--workers", "2", POINT_LOG=str(log))
    os.kill(wait_for(lambda: logged(log)[begun + 3 :])[-1], signal.SIGKILL)
    report = finish(second)
    assert report["reused"] >= 50
    assert (begun - report["reused"]) * SLEEP_S < 3
    assert (report["computed"] + report["reused"], report["failed"]) == (120, 0)
    assert rows(folder)["seed"].tolist() == list(range(1, 121))
    assert [path.name for path in (folder / "out").rglob("*.parquet")] == ["results.parquet"]


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGINT])
def test_no_worker_outlives_its_driver(folder, blow):
    (folder / "s.toml").write_text(DWELLING + "seed = { linear = [1, 9999], step = 1 }")
    driver = start(folder, "--workers", "1")
    wait_for(lambda: stored(folder / "out"))
    (worker,) = psutil.Process(driver.pid).children()
    driver.send_signal(blow)
    _, errors = driver.communicate(timeout=60)  # the worker holds this pipe until it ends
    assert "Traceback" not in errors
    wait_for(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)


def test_two_sweeps_share_a_folder(folder):
    ends = {"a": [1, 40], "b": [21, 60], "both": [1, 60]}
    for name, span in ends.items():
        (folder / f"{name}.toml").write_text(f"{DWELLING}seed = {{ linear = {span}, step = 1 }}")
    sweeps = [start(folder, "--workers", "1", file=f"{name}.toml") for name in "ab"]
    assert [finish(each)["failed"] for each in sweeps] == [0, 0]
    seeds = [list(range(ends[name][0], ends[name][1] + 1)) for name in "ab"]
    assert [
        pd.read_csv(folder / f"out/_reports/{n}/points.csv")["seed"].tolist() for n in "ab"
    ] == seeds
    assert sorted(pd.read_parquet(folder / "out")["seed"]) == list(range(1, 61))
    assert finish(start(folder, file="both.toml"))["reused"] == 60


def test_one_command_gives_figures_and_removes_those_of_earlier_rows(folder):
    grid = '[grid]\ngovernor = ["top", "tmpc"]\nmax_slowdown = [0.02, 0.1]\nseed = [0, 1]\n'
    (folder / "s.toml").write_text(f"{TINY_TOML}{grid}ambient_c = [20, 30]")
    finish(start(folder, "--workers", "1"))
    figures = {path.stem for path in (folder / "out/_reports/s").glob("*.pdf")}
    assert {name.split("-")[0] for name in figures} == {"line", "heatmap", "pareto"}
    assert figures == {path.stem for path in (folder / "out/_reports/s").glob("*.png")}

    (folder / "out/_reports/s/mine.pdf").write_text("a user's")
    (folder / "s.toml").write_text(f"{TINY_TOML}{grid}ambient_c = 20\n[[plot]]\nx = 'governor'")
    assert finish(start(folder))["reused"] == 8
    assert {path.stem for path in (folder / "out/_reports/s").glob("*.pdf")} == {
        "mine",
        "line-governor",
    }


def test_the_status_is_1_if_every_point_fails(folder):
    (folder / "s.toml").write_text(f"{DWELLING}level = [98, 99]")
    driver = start(folder, "--workers", "1")
    assert json.loads(driver.communicate(timeout=120)[0])["failed"] == 2
    assert driver.returncode == 1


def test_a_script_needs_no_main_guard_and_may_be_inside_an_event_loop(tmp_path):
    (tmp_path / "script.py").write_text(
        "import asyncio\n"
        "from experiments.sweeps import sweep\n"
        "print('started')\n"
        "async def cell():\n"
        f"    return sweep(fixed={TINY}, grid={{'seed': range(3)}}, workers=1)\n"
        "print(asyncio.run(cell())['seed'].tolist())\n"
    )
    command = [sys.executable, "script.py"]
    done = subprocess.run(command, cwd=tmp_path, env=environment(), capture_output=True, text=True)
    assert done.stdout == "started\n[0, 1, 2]\n", done.stderr
    assert os.listdir(tmp_path) == ["script.py"]
