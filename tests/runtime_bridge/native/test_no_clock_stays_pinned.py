"""Locks, journals and the watcher, with real processes and real signals."""

import json
import os
import shutil
import signal
import sys
from pathlib import Path

import fake_adb
import pytest
from c_programs import ROOT
from device_trees import ORIN_HZ
from hardware_bench import Refusal
from waiting import eventually

from tmpc.__main__ import main

PINNED = (ORIN_HZ[2],) * 2


@pytest.fixture
def pinned(bench, orin):
    hardware = bench.open(orin.rows)
    hardware("set", 2)
    assert orin.limits() == PINNED
    return hardware


@pytest.fixture
def left_pinned(bench, orin, pinned):
    bench.kill_with_watchers(pinned.process)
    assert orin.limits() == PINNED
    return bench.journals()[0]


@pytest.fixture
def tmpc_restore(bench, monkeypatch, capsys):
    def run(*flags):
        status = main(["restore", *flags])
        return status, *capsys.readouterr()

    monkeypatch.setenv("TMPC_STATE_DIR", str(bench.state))
    return run


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_signal_to_the_whole_process_group(bench, orin, pinned, number):
    os.killpg(pinned.process.pid, number)
    eventually(lambda: not bench.journals())
    assert orin.is_stock()


def test_kill_9_puts_back_the_adrenos_bounds_and_gate(bench, phone):
    phone.write("max_pwrlevel", 1)
    phone.write("min_pwrlevel", 2)
    stock, hardware = phone.settings(), bench.open(phone.rows())
    hardware("set", 0)
    hardware.process.kill()
    eventually(lambda: not bench.journals())
    assert phone.settings() == stock


def test_the_watcher_restores_with_its_folder_deleted(bench, orin, pinned):
    shutil.rmtree(bench.state)
    pinned.process.kill()
    eventually(orin.is_stock)


def test_the_watcher_undoes_nothing_once_the_clock_is_back(bench, orin, pinned):
    pinned("restore")
    (orin.gpu / "max_freq").write_text(f"{ORIN_HZ[4]}\n")
    pinned.process.kill()
    eventually(lambda: not bench.watchers())
    assert orin.limits() == (ORIN_HZ[0], ORIN_HZ[4])


def test_a_watcher_that_was_killed_is_replaced_at_the_next_request(bench, orin, pinned):
    pinned("restore")
    os.kill(*bench.watchers(), signal.SIGKILL)
    eventually(lambda: not bench.watchers())
    pinned("set", 2)
    pinned.process.kill()
    eventually(orin.is_stock)


def test_the_watcher_outlasts_a_service_managers_sigterm(bench, orin, pinned):
    os.kill(*bench.watchers(), signal.SIGTERM)
    pinned.process.terminate()
    eventually(orin.is_stock)


def test_a_forked_child_does_not_keep_the_clock_or_its_lock(bench, orin, pinned):
    child = int(pinned("fork", 1))
    try:
        pinned.process.kill()
        eventually(orin.is_stock)
        bench.open(orin.rows)("set", 1)
    finally:
        os.kill(child, signal.SIGKILL)


def test_a_forked_child_cannot_move_or_free_its_parents_clock(bench, orin, pinned):
    pinned("fork", 0)
    assert (orin.limits(), len(bench.journals()), len(bench.watchers())) == (PINNED, 1, 1)


def test_exec_counts_as_an_end(orin, pinned):
    pinned.send("exec")
    eventually(orin.is_stock)


def test_the_watcher_holds_nothing_of_its_hosts(bench, pinned):
    pinned("restore")
    pinned("set", 1)
    (watcher,) = bench.watchers()
    process, host = Path(f"/proc/{watcher}"), pinned.process.pid
    assert (process / "exe").readlink().name == "tmpc-launch"
    assert (process / "cwd").readlink() == Path("/")
    held = [str(fd.readlink()) for fd in (process / "fd").iterdir()]
    assert len(held) == 6
    assert not [name for name in held if name.startswith("pipe:")]
    assert os.getsid(watcher) != os.getsid(host)
    assert f"PPid:\t{host}\n" not in (process / "status").read_text()
    pinned("close")
    eventually(lambda: not bench.watchers())


def test_no_watcher_means_no_pin(bench, orin):
    bench.environment["TMPC_LAUNCHER"] = str(bench.folder / "absent")
    with pytest.raises(Refusal, match="set TMPC_LAUNCHER"):
        bench.open(orin.rows)("set", 2)
    assert orin.is_stock()


def test_a_second_governor_is_refused_under_any_name_of_the_clock(bench, orin, pinned):
    with pytest.raises(Refusal, match=rf"another governor \(process {pinned.process.pid}\)"):
        bench.open([*orin.rows, ("clock.id", str(orin.gpu))])
    bench.environment["TMPC_STATE_DIR"] = str(bench.folder / "another user's")
    with pytest.raises(Refusal, match="another user's governor"):
        bench.open(orin.rows)
    assert orin.limits() == PINNED
    pinned("close")
    bench.open(orin.rows)


def test_a_run_straight_after_a_kill_saves_the_stock_settings(bench, orin, pinned):
    pinned.process.kill()
    pinned.process.wait()
    successor = bench.open(orin.rows)
    successor("set", 7)
    assert orin.limits() == (ORIN_HZ[7],) * 2
    successor("close")
    assert orin.is_stock()


def test_with_the_watcher_dead_too_the_next_run_restores(bench, orin, left_pinned):
    bench.open(orin.rows)
    assert orin.is_stock()


def test_with_the_watcher_dead_too_tmpc_restore_does(orin, left_pinned, tmpc_restore):
    status, output, _ = tmpc_restore("--json")
    assert (status, json.loads(output)["restored"]) == (0, [str(orin.gpu.resolve())])
    assert orin.is_stock()
    assert tmpc_restore()[1].startswith("Nothing to restore.")


def test_tmpc_restore_reaches_a_phone(bench, phone, tmpc_restore, monkeypatch):
    stock, hardware = phone.settings(), bench.open(phone.rows())
    hardware("set", 1)
    bench.kill_with_watchers(hardware.process)
    fake_adb.install(phone.root, monkeypatch, su="magisk", launcher=True, env=phone.environment())
    status, output, _ = tmpc_restore("--adb")
    assert (status, phone.settings()) == (0, stock)
    assert "Restored /sys/class/kgsl/kgsl-3d0\n" in output


def test_tmpc_restore_leaves_a_live_run_alone(orin, pinned, tmpc_restore):
    assert "a live run holds it" in tmpc_restore()[1]
    assert orin.limits() == PINNED


def test_a_restore_that_is_denied_can_be_tried_again(bench, orin, left_pinned):
    (orin.gpu / "max_freq").chmod(0o444)
    done = bench.launch("restore")
    assert done.returncode == 125
    assert "run `tmpc restore` as root" in done.stdout
    (orin.gpu / "max_freq").chmod(0o644)
    assert bench.launch("restore").returncode == 0
    assert orin.is_stock()


def test_a_journal_from_before_a_reboot_is_ignored(bench, orin, left_pinned, tmpc_restore):
    left_pinned.write_text(left_pinned.read_text().replace("boot\t", "boot\tearlier-"))
    assert tmpc_restore()[1].startswith("Nothing")
    bench.open(orin.rows)
    assert (orin.limits(), bench.journals()) == (PINNED, [])


@pytest.mark.parametrize(("old", "new"), [("journal\t1", "journal\t2"), ("tmpc-plan", "\0")])
def test_a_journal_that_cannot_be_read_is_kept(bench, orin, left_pinned, tmpc_restore, old, new):
    left_pinned.write_text(left_pinned.read_text().replace(old, new))
    status, _, errors = tmpc_restore()
    assert status == 1
    assert f"{left_pinned}: is damaged" in errors
    with pytest.raises(Refusal, match="is damaged"):
        bench.open(orin.rows)
    assert (orin.limits(), bench.journals()) == (PINNED, [left_pinned])


@pytest.mark.parametrize("fault", ["shared", "link"])
def test_a_folder_that_others_could_fill_is_not_replayed(bench, orin, left_pinned, fault):
    if fault == "shared":
        bench.state.chmod(0o777)
    else:
        bench.state.symlink_to(bench.state.rename(bench.folder / "elsewhere"))
    assert "a folder that only you can write" in bench.launch("restore").stdout
    assert orin.limits() == PINNED


def test_a_python_session_finds_its_watcher(bench, orin):
    orin.profile.save(bench.folder / "orin.toml")
    del bench.environment["TMPC_LAUNCHER"]
    bench.environment["PYTHONPATH"] = str(ROOT)
    script = """if True:
        import sys
        from runtime_bridge import Session
        session = Session(profile="orin.toml")
        session.kernel_start("a")
        sys.stdin.read()"""
    host = bench.start(sys.executable, "-c", script)
    eventually(lambda: host.poll() is not None or not orin.is_stock(), patience_s=60)
    assert host.poll() is None, host.stderr.read()
    host.kill()
    eventually(orin.is_stock)
