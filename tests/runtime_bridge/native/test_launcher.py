"""tmpc-launch."""

import json
import signal
from pathlib import Path

import pytest
from device_trees import ORIN_HZ
from waiting import eventually

from runtime_bridge.launcher import launcher_path
from runtime_bridge.plan import session_rows


def hold(bench, rows, hz, *command):
    flags = ["--plan", bench.plan(rows), "--hz", hz, "--report", "report"]
    return ["hold", *flags, "--", *command]


def report_of(bench):
    return json.loads((bench.folder / "report").read_text())


def test_hold_pins_for_the_command_and_passes_its_status(bench, orin):
    script = 'cat "$0"/max_freq; sleep 0.05; exit 7'
    done = bench.launch(*hold(bench, orin.rows, 510e6, "sh", "-c", script, orin.gpu))
    assert (done.returncode, done.stdout, done.stderr) == (7, "510000000\n", "")
    assert orin.is_stock()
    report = report_of(bench)
    assert (report["requested_hz"], report["applied_hz"], report["held_share"]) == (510e6, 510e6, 1)
    assert report["end_s"] - report["start_s"] >= 0.05


def test_hold_tells_of_a_level_that_was_not_applied(bench, phone):
    phone.write("thermal_pwrlevel", 2)
    done = bench.launch(*hold(bench, phone.rows(), 587e6, "true"))
    assert "ran at 490 MHz, not 587" in done.stderr
    assert (report_of(bench)["applied_hz"], report_of(bench)["held_share"]) == (490e6, 0)


def test_samples_surround_the_command(bench, orin):
    (node := bench.folder / "rail").write_bytes(b't=1\n"a\\b" \xff\n')
    rows = [*orin.rows, ("sample", str(node)), ("sample", f"{node}-2"), ("sample.period_s", 0.01)]
    bench.launch(*hold(bench, rows, 510e6, "sleep", 0.05))
    report = report_of(bench)
    times, *_ = zip(*report["samples"], strict=True)
    assert times[0] <= report["start_s"] < report["end_s"] <= times[-1]
    assert {tuple(sample[1:]) for sample in report["samples"]} == {
        (0, 't=1\n"a\\b" ?\n'),
        (1, None),
    }


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_signals_reach_the_command_and_the_clock_is_back_on_return(bench, orin, number):
    words = hold(bench, orin.rows, 510e6, "sh", "-c", "echo up; exec cat")
    launcher = bench.start(launcher_path(), *words)
    launcher.stdout.readline()
    launcher.send_signal(number)
    assert launcher.wait(20) == 128 + number
    assert orin.is_stock()


@pytest.mark.slow
def test_a_signal_to_the_group_comes_once_even_as_the_command_starts(bench, orin):
    script = "trap 'echo term' TERM; kill -TERM 0; sleep 0.15"
    words = hold(bench, orin.rows, 510e6, "sh", "-c", script)
    assert [bench.launch(*words).stdout for _ in range(10)] == ["term\n"] * 10


def test_kill_9_of_the_launcher_frees_the_clock_though_its_command_lives(bench, orin):
    words = hold(bench, orin.rows, 510e6, "sh", "-c", "echo up; exec cat")
    launcher = bench.start(launcher_path(), *words)
    launcher.stdout.readline()
    launcher.kill()
    eventually(orin.is_stock)


def test_run_attaches_the_shims_and_says_when_they_saw_nothing(bench, orin):
    plan = bench.plan([*session_rows(orin.profile.design()), *orin.rows])
    done = bench.launch("run", "--plan", plan.name, "--", "env")
    settings = dict(line.partition("=")[::2] for line in done.stdout.splitlines())
    assert settings["TMPC_PLAN"] == str(plan)
    hooks = str(launcher_path().resolve().with_name("libtmpc_hooks.so"))
    assert settings["OPENCL_LAYERS"] == hooks
    assert "no hook saw any work" in done.stderr
    assert not Path(settings["TMPC_STATUS"]).parent.exists()


def test_run_refuses_before_starting_a_command_that_it_cannot_govern(bench, orin):
    (orin.gpu / "min_freq").chmod(0o444)
    done = bench.launch("run", "--plan", bench.plan(orin.rows), "--", "echo", "started")
    assert (done.returncode, done.stdout) == (125, "")
    assert "run as root" in done.stderr


def test_it_times_switches_and_reads(bench, phone):
    stock, flags = phone.settings(), ["--plan", bench.plan(phone.rows()), "--repeats", 4]
    switches = json.loads(bench.launch("time-switch", *flags).stdout)
    assert phone.history() == [305e6, 587e6] * 2
    assert all(0 < w <= e for w, e in zip(switches["write_s"], switches["effect_s"], strict=True))
    assert len(json.loads(bench.launch("time-counter", *flags).stdout)["read_s"]) == 4
    checked = json.loads(bench.launch("check", *flags[:2]).stdout)
    assert checked == {
        "version": 1,
        "hz": 587e6,
        "celsius": 42.4,
        "counter": True,
        "plain_file": True,
        "clocks": [{"hz": 587e6, "plain_file": True}],
        "watts": 2,
    }
    assert phone.settings() == stock


def test_a_read_back_that_is_stuck_gives_no_switch_time(bench, orin):
    (stuck := bench.folder / "cur_freq").write_text(f"{ORIN_HZ[-1]}\n")
    plan = bench.plan([("clock.readback", str(stuck)), *orin.rows])
    done = bench.launch("time-switch", "--plan", plan, "--repeats", 4)
    assert json.loads(done.stdout)["effect_s"] == [None] * 4


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["spin"], 125, "no command 'spin'"),
        (["hold", "--hz"], 125, "needs a value"),
        (["hold", "--hz", "fast", "--", "true"], 125, "--hz: must be a number"),
        (["hold", "--hz", "5e8", "--", "true"], 125, "must be one of 306000000 408000000"),
        (["hold", "--hz", "51e7", "--"], 125, "needs a command"),
        (["hold", "--hz", "51e7", "--", "./absent"], 127, "command not found"),
        (["hold", "--hz", "51e7", "--", "/"], 126, "cannot be run"),
        (["hold", "--hz", "51e7", "--report", "no/where", "--", "true"], 125, "cannot be written"),
        (["check", "--hz", "51e7"], 125, "does not take '--hz'"),
        (["check", "--plan", "absent"], 125, "plan absent: No such file"),
        (["time-counter"], 125, "no counter to time"),
        (["run", "--preload", "absent.so", "--", "true"], 125, "absent.so: No such file"),
    ],
)
def test_bad_use_is_explained_and_changes_nothing(bench, orin, words, status, message):
    done = bench.launch(words[0], "--plan", bench.plan(orin.rows), *words[1:])
    assert done.returncode == status
    assert message in done.stderr
    assert orin.is_stock()
