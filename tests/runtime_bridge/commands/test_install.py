"""`tmpc install` and `tmpc uninstall`, in a folder that stands for the machine."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest
from device_trees import ORIN_GPU, contents, jetson_orin
from manual import blocks
from shim_programs import SHARED, build, decoder_on_fake_driver
from sweep_points import environment
from three_clocks import ThreeClocks
from unprivileged import needs_root
from waiting import eventually

from runtime_bridge.commands import install, uninstall
from runtime_bridge.installing import system
from runtime_bridge.installing.unit import Places
from tmpc.__main__ import main


@pytest.fixture
def board(tmp_path):
    return ThreeClocks(tmp_path / "board")


@pytest.fixture
def root(tmp_path):
    return tmp_path / "a 100%n $HOME"


@pytest.fixture
def places(root):
    return Places().under(root)


@pytest.fixture
def tmpc(board, root, capsys):
    def run(command, *flags, status=0):
        profile = ["--profile", str(board.profile_path)] * (command == "install")
        ended = main([command, "--root", str(root), "--json", *profile, *flags])
        answer = json.loads(capsys.readouterr().out)
        assert ended == status, answer
        return answer

    return run


def test_it_names_only_the_clocks_that_a_saved_design_governs(tmpc, board, tmp_path):
    board.profile.main_only().design().save(tmp_path / "d.json")
    assert tmpc("install", "--design", str(tmp_path / "d.json"))["clocks"] == ["gpu"]


def test_it_writes_only_inside_the_root_and_is_undone(tmpc, root, places, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")  # so nothing can be run
    before, mask = contents(tmp_path), os.umask(0)
    try:
        answer = tmpc("install", "--max-slowdown", "12.5%")
    finally:
        os.umask(mask)
    assert (answer["clocks"], answer["started"]) == (["gpu", "cpu", "memory"], False)
    assert all(path.is_relative_to(root) for path in contents(tmp_path).keys() - before.keys())
    assert not [path for path in root.rglob("*") if path.stat().st_mode & 0o022]
    assert places.link.resolve() == places.unit
    assert places.group.read_text() == "g tmpc -\n"
    assert float(re.search(r"design.max_slowdown\t(.*)", places.plan.read_text())[1]) == 0.125
    assert tmpc("uninstall")["kept"] == []
    assert contents(tmp_path) == before
    assert not list(root.rglob("*tmpc*"))
    assert tmpc("uninstall")["removed"] == []


def test_edited_settings_and_what_was_learned_go_only_with_purge(tmpc, root, places):
    tmpc("install")
    places.settings.write_text("max_slowdown = 0.1")
    (places.state / "model").write_text("learned")
    tmpc("install")
    assert tmpc("uninstall")["kept"] == [str(places.settings), str(places.state)]
    assert set(contents(root).values()) == {b"max_slowdown = 0.1", b"learned"}
    tmpc("uninstall", "--purge")
    assert not list(root.rglob("*tmpc*"))


def test_with_no_profile_it_probes_the_root(board):
    assert main(["install", "--root", str(board.root)]) == 0
    assert str(board.root) in Places().under(board.root).plan.read_text()


def test_someone_elses_unit_is_left_alone(tmpc, root, places):
    places.unit.parent.mkdir(parents=True)
    places.unit.write_text("[Service]")
    for command in ("install", "uninstall"):
        assert "not from `tmpc install`" in tmpc(command, status=2)["error"]
    assert contents(root) == {places.unit: b"[Service]"}


def test_a_link_cannot_lead_out_of_the_root(tmpc, root, tmp_path):
    for folder in (root, tmp_path / "outside"):
        folder.mkdir()
    (root / "etc").symlink_to(tmp_path / "outside")
    assert "leads out of" in tmpc("install", status=2)["error"]
    assert not list((tmp_path / "outside").iterdir())


def test_bad_input_writes_nothing(tmpc, root):
    assert "max_slowdown" in tmpc("install", "--max-slowdown", "-1", status=2)["error"]
    assert "no quote" in tmpc("install", "--root", f"{root}\nUser=x", status=2)["error"]
    assert not root.exists()


@pytest.fixture
def calls(root, tmp_path, monkeypatch):
    """Makes the root a live machine, whose programs only log their calls."""
    (root / "run/systemd/system").mkdir(parents=True)
    (tmp_path / "bin").mkdir()
    log = tmp_path / "calls"
    log.touch()
    for name in ("systemctl", "systemd-sysusers", "gpasswd", "groupdel"):
        script = f'echo {name} "$1" $2 >>"{log}"; [ "$FAIL" != {name} ] || ! echo "no luck" >&2'
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "bin" / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("SUDO_USER", "ada")
    monkeypatch.setattr(system, "read_status", lambda _: {})
    for command in (install, uninstall):
        monkeypatch.setattr(command, "system_of", lambda _: system.System(root, is_live=True))
    return lambda: log.read_text().splitlines()


@needs_root
def test_on_a_live_machine_it_makes_the_group_and_starts(tmpc, root, places, calls):
    assert tmpc("install")["started"]
    (root / "etc/group").write_text("tmpc:x:999:ada\n")
    tmpc("uninstall")
    assert calls() == [
        f"systemd-sysusers {places.group}",
        "systemctl daemon-reload",
        "systemctl restart tmpc.service",
        "gpasswd --add ada",
        "systemctl stop tmpc.service",
        "groupdel tmpc",
        "systemctl daemon-reload",
    ]


@needs_root
@pytest.mark.slow
def test_it_says_which_switch_it_could_not_time(root, calls, capsys):
    readback = jetson_orin(root) / ORIN_GPU / "cur_freq"
    readback.unlink()
    readback.write_text("408000000\n")
    assert main(["install", "--root", str(root)]) == 0
    assert "tmpc: The switch was not timed: the writes succeeded" in capsys.readouterr().err


@needs_root
def test_a_group_that_was_there_before_stays(tmpc, root, calls):
    (root / "etc").mkdir()
    (root / "etc/group").write_text("tmpc:x:999:\n")
    tmpc("install")
    tmpc("uninstall")
    assert "groupdel tmpc" not in calls()


@needs_root
def test_a_service_that_will_not_stop_is_not_removed(tmpc, places, calls, monkeypatch):
    tmpc("install")
    monkeypatch.setenv("FAIL", "systemctl")
    assert "`systemctl stop tmpc.service` failed: no luck" in tmpc("uninstall", status=2)["error"]
    assert places.program.exists()


@needs_root
@pytest.mark.parametrize("loosen", [lambda path: path.chmod(0o775), lambda p: os.chown(p, 1, 1)])
def test_root_is_never_given_a_program_that_others_can_replace(tmpc, root, calls, loosen):
    (root / "usr/local").mkdir(parents=True)
    loosen(root / "usr/local")
    assert "usr/local: other users can change it" in tmpc("install", status=2)["error"]
    assert (contents(root), calls()) == ({}, [])


@pytest.mark.system
def test_systemd_accepts_the_unit_without_a_remark(tmpc, places):
    if not shutil.which("systemd-analyze"):
        assert not os.environ.get("CI"), ".ci/install-systemd has not run"
        pytest.skip("needs systemd: run .ci/install-systemd")
    tmpc("install")
    unit = places.unit

    def verify():
        done = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
        return done.returncode, done.stderr

    assert verify() == (0, "")
    places.program.unlink()
    assert f"{places.program} is not executable" in verify()[1]


# In place of sudo and systemd: installs into the fake board, and runs the unit's own command.
SUDO = """"$@" --root "$BOARD" || exit
export LD_PRELOAD="$FAST_TIME"
eval "$(sed -n 's/^ExecStart=://p' "$BOARD/etc/systemd/system/tmpc.service")" &
unset LD_PRELOAD
until [ -S "$TMPC_SERVICE" ]; do sleep 0.05; done"""
SAVING = r"(?s)not known yet.*Saving: \S+ \((\S+)% to (\S+)%\) of the energy"


@pytest.mark.system  # those run one at a time, and quickened time magnifies each wait for a core
def test_the_five_commands_of_the_guide_lead_to_a_measured_saving(tmp_path):
    """The service and the model run in quickened time, since the answer takes ten minutes."""
    guide = blocks("service.md", "sh")[0]
    assert len(guide.splitlines()) == 5
    preloads = f"$LD_PRELOAD:$FAST_TIME:{build('stretch_tokens', *SHARED)}"
    programs = {
        "pipx": "true",
        "newgrp": "true",
        "sudo": SUDO,
        "tmpc": f'exec {shlex.quote(sys.executable)} -m tmpc "$@"',
        "llama-server": f'LD_PRELOAD="{preloads}" exec {decoder_on_fake_driver()} 99999 1 >tokens',
    }
    for name, script in programs.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    with tempfile.TemporaryDirectory() as short, open(tmp_path / "screen", "w") as screen:
        board = ThreeClocks(short)
        machine = {
            "PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}",
            "BOARD": str(board.root),
            "TMPC_SERVICE": str(Places().under(board.root).socket),
            "FAST_TIME": build("fast_time", *SHARED),
            "STRETCH_CLOCK": str(board.nodes["gpu"][0]),
            "STRETCH_TOP_HZ": str(board.ladders_hz["gpu"][-1]),
            "STRETCH_SENSOR": str(board.power_node),
        }
        options = {"env": environment() | machine, "stdout": screen, "start_new_session": True}
        with subprocess.Popen(["sh", "-ec", guide], cwd=tmp_path, **options) as shell:
            try:
                eventually(lambda: re.search(SAVING, Path(screen.name).read_text()), 600)
                (example,) = blocks("service.md", "toml")
                Places().under(board.root).settings.write_text(example.replace('"5%"', '"7%"'))
                eventually(lambda: "Budget: 7% slower" in Path(screen.name).read_text(), 60)
            finally:
                family = psutil.Process(shell.pid).children(recursive=True)
                os.killpg(shell.pid, signal.SIGTERM)
                psutil.wait_procs(family, 30)
    low, high = map(float, re.search(SAVING, Path(screen.name).read_text()).groups())
    assert low < 24  # no clock of this board saves more
    assert high > 10
