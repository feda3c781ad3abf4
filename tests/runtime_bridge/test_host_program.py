"""Whatever a governed program does, tmpc does it no harm, and its clocks go back."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest
from c_programs import output_of
from native_builds import shared_library
from recordings import records
from shim_programs import (
    SOURCES,
    decoder_on_fake_driver,
    start_tmpc,
    tmpc_json,
    watch,
)
from three_clocks import ThreeClocks

from runtime_bridge import Session
from runtime_bridge.launcher import launcher_path
from tmpc import InputError
from tmpc.trace import LevelApplied, Power, TokenEnd

COUNT_SIGTERMS = """if True:
    import os, signal, sys
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    if sys.argv[1] == "a group that it has left":
        os.setsid()
    print(flush=True)
    signal.sigwait([signal.SIGTERM])
    print("twice" if signal.sigtimedwait([signal.SIGTERM], 0.4) else "once")
"""


@pytest.fixture
def board(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return ThreeClocks(tmp_path)


@pytest.mark.slow
def test_every_clock_is_set_under_a_posix_spawn_that_forks_as_androids_does(board, monkeypatch):
    monkeypatch.setenv("LD_PRELOAD", str(shared_library("android_spawn")))
    command = [decoder_on_fake_driver(), 200, 2, "slow"]
    answer, _ = tmpc_json("--profile", board.profile_path, "--trace", "t", "--", *command)
    assert (answer["failures"], board.is_stock()) == ([], True)
    assert {record.clock for record in records("t", LevelApplied)} == {0, 1, 2}
    assert {record.watts for record in records("t", Power)} == {5}


@pytest.mark.parametrize("first_fd", [0, 3])
def test_files_that_take_the_numbers_of_ours_are_neither_written_nor_closed(
    board, monkeypatch, first_fd
):
    monkeypatch.setenv("FIRST_FD", str(first_fd))
    command = [decoder_on_fake_driver(), 40, 2, "slow", "reopen"]
    answer, err = tmpc_json("--profile", board.profile_path, "--trace", "t", "--", *command)
    assert board.is_stock()
    assert answer["switches"] >= 3
    assert "the program has closed tmpc's files" in answer["failures"][0]
    assert ("closed tmpc's files" in err) == (first_fd > 2)
    assert os.path.getsize("the host's") == 0


@pytest.mark.parametrize("habit", ["pthread_exit", "hand-over"])
def test_a_program_whose_main_thread_leaves_ends_with_its_last_thread(board, habit):
    command = [decoder_on_fake_driver(), 20, 2, "slow", habit]
    answer, _ = tmpc_json("--profile", board.profile_path, "--", *command)
    assert (answer["tokens"], answer["failures"]) == (20 + (habit == "hand-over"), [])
    assert board.is_stock()


@pytest.mark.parametrize("to", ["tmpc", "the group", "each process", "a group that it has left"])
def test_a_signal_arrives_once_however_it_is_sent(to):
    command = [sys.executable, "-S", "-c", COUNT_SIGTERMS, to]
    with start_tmpc("--shadow", "--", *command, process_group=0) as run:
        run.stdout.readline()
        if "group" in to:
            os.killpg(run.pid, signal.SIGTERM)
        else:
            others = psutil.Process(run.pid).children(recursive=True) * (to == "each process")
            for process in (run, *others):
                process.terminate()
        assert run.communicate(timeout=30)[0] == "once\n"


def test_a_signal_that_was_ignored_stays_ignored():
    def ignore():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)

    command = ["--shadow", "sh", "-c", "echo; exec cat"]
    with start_tmpc(*command, stdin=subprocess.PIPE, preexec_fn=ignore, process_group=0) as run:
        run.stdout.readline()
        os.killpg(run.pid, signal.SIGHUP)
        assert (run.communicate("alive")[0], run.returncode) == ("alive", 0)


def test_a_second_run_is_refused_the_trace_even_before_the_first_records(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path)
    command = ["sh", "-c", 'echo; read go; exec "$0" 4 2', decoder_on_fake_driver()]
    with start_tmpc("--shadow", "--trace", tmp_path / "t", *command, stdin=subprocess.PIPE) as run:
        run.stdout.readline()
        with pytest.raises(InputError, match="another run is recording"):
            watch(["true"], trace=tmp_path / "link/t")
        run.communicate("go\n")
    assert len(records(tmp_path / "t", TokenEnd)) == 4


def test_a_sessions_trace_is_safe_from_a_run_that_starts_before_or_after_it(tmp_path):
    command = ["sh", "-c", 'echo; read go; exec "$0" 4 2', decoder_on_fake_driver()]
    with start_tmpc("--shadow", "--trace", tmp_path / "t", *command, stdin=subprocess.PIPE) as run:
        run.stdout.readline()
        with Session(trace=tmp_path / "t") as session:
            assert "another process is recording" in run.communicate("go\n")[1]
            with pytest.raises(InputError, match="another run is recording"):
                watch(["true"], trace=tmp_path / "t")
            session.token_end()
    assert len(records(tmp_path / "t", TokenEnd)) == 1


@pytest.mark.skipif(os.geteuid() != 0 or not shutil.which("setpriv"), reason="needs root, setpriv")
def test_a_command_that_drops_root_is_governed_if_it_may_be_and_else_told_why(monkeypatch):
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name)).chmod(0o755)
        shutil.copytree(launcher_path().parent, folder / "lib")
        monkeypatch.setenv("TMPC_LAUNCHER", f"{folder}/lib/tmpc-launch")
        sources = SOURCES / "opencl_decoder.c", folder / "libOpenCL.so"
        output_of("cc", "-w", "-shared", "-fPIC", SOURCES / "fake_opencl.c", "-o", sources[1])
        output_of("cc", "-w", *sources, "-lpthread", "-o", folder / "decoder")
        board = ThreeClocks(folder)
        command = ["--profile", board.profile_path, "--", "env", f"TMPC_STATE_DIR={folder}/state"]
        command += ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
        command += [folder / "decoder", 4, 2, "linger"]

        answer, err = tmpc_json(*command)
        assert "Permission denied; run as root" in answer["failures"][0]
        assert err.index("Permission denied") < err.index("driver launches")  # before its exit
        assert "static" not in err

        output_of("chown", "-R", "65534", folder)
        answer, _ = tmpc_json(*command)
        assert (answer["tokens"], answer["failures"]) == (4, [])
        assert answer["switches"] >= 3
        assert board.is_stock()
