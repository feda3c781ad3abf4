"""Whatever ends `tmpc measure` or `tmpc run --adb` ends the command, and frees the clock."""

import signal
import subprocess
import sys
from pathlib import Path

import device_trees as trees
import fake_adb
import pytest
from waiting import eventually

from runtime_bridge.hardware.survey import probe

pytestmark = pytest.mark.slow
LINGER = "echo $$ > ../pid.new; mv ../pid.new ../pid; exec sleep 100"


def is_running(pid):
    try:
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return False


@pytest.fixture
def interrupt(tmp_path, monkeypatch):
    """Signals tmpc once its command lingers, and returns its status and its messages."""

    def run(words, script, number, *, adb):
        root = trees.jetson_orin(tmp_path / "orin")
        fake_adb.install(root, monkeypatch, su="magisk", launcher=True)
        probe(**{"adb": True} if adb else {"root": root}).profile.save(tmp_path / "p.toml")
        before = trees.contents(root / "sys")
        words = [*words, "--profile", tmp_path / "p.toml", *["--adb"] * adb]
        with subprocess.Popen(
            [sys.executable, "-m", "tmpc", *words, "--", "sh", "-c", f"cd {root}; {script}"],
            cwd=Path(__file__).parents[3],
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: number == signal.SIGKILL or signal.signal(number, signal.SIG_DFL),
        ) as child:
            eventually(lambda: (tmp_path / "pid").exists() or child.poll() is not None)
            child.send_signal(number)
            said = child.communicate(timeout=60)[1]
        eventually(lambda: not is_running(int((tmp_path / "pid").read_text())))
        eventually(lambda: trees.contents(root / "sys") == before)
        return child.returncode, said

    return run


@pytest.mark.parametrize(
    ("name", "adb"),
    [("INT", False), ("TERM", False), ("HUP", False), ("KILL", False), ("INT", True)],
)
def test_measure_keeps_its_finished_rows(tmp_path, interrupt, name, adb):
    script = f"grep -q 306 {trees.ORIN_GPU}/max_freq && [ -e ../m.csv ] || exit 0; {LINGER}"
    words = ["measure", "--out", tmp_path / "m.csv", "--levels", "306"]
    status, said = interrupt(words, script, signal.Signals[f"SIG{name}"], adb=adb)
    expected = (-9, False) if name == "KILL" else (130, True)
    assert (status, "finished rows are in" in said) == expected
    assert len((tmp_path / "m.csv").read_text().splitlines()) > 1


def test_closing_the_terminal_ends_a_run_on_the_phone(interrupt):
    assert interrupt(["run"], LINGER, signal.SIGHUP, adb=True)[0] == 130
