"""`tmpc run` as a user meets it: streams, signals, traces, flags and messages."""

import json
import os
import pty
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import device_trees
import fake_adb
import pytest
from c_programs import ROOT, output_of
from gguf_models import SMOLLM2_LAYERS, smollm2_gguf
from manual import blocks
from recordings import records
from shim_programs import (
    StretchingJetson,
    decoder_on_fake_driver,
    decoder_that_opens,
    fake_driver,
    llama,
    start_tmpc,
    tmpc_json,
    watch,
)
from waiting import eventually

import tmpc
from runtime_bridge.diagnosis import why_no_hook
from runtime_bridge.hardware.survey import probe
from tmpc.__main__ import main
from tmpc.trace import KernelRun, LevelRequested, TokenEnd, TraceReader


@pytest.fixture
def decoder():
    return [decoder_on_fake_driver(), "4", "2"]


@pytest.fixture
def jetson(tmp_path, monkeypatch):
    return StretchingJetson(tmp_path, monkeypatch)


@pytest.fixture
def run(capfd):
    def run(*words):
        return main(["run", *map(str, words)]), *capfd.readouterr()

    return run


def test_standard_output_is_the_childs_alone_or_else_the_json_alone(run, decoder):
    alone = subprocess.run(decoder, capture_output=True, text=True).stdout
    status, out, err = run("--shadow", *decoder)
    assert (status, out) == (0, alone)
    assert "4 tokens, 16 kernels" in err
    _, out, err = run("--shadow", "--json", "--", *decoder)
    assert (json.loads(out)["kernels"], json.loads(out)["tokens"]) == (16, 4)
    assert alone in err


def test_words_and_the_status_pass_through(run):
    words = ["--json", "--", "a b", "$HOME", ""]
    status, out, _ = run("--shadow", "--", "sh", "-c", 'printf "%s|" "$@"; exit 7', "sh", *words)
    assert (status, out) == (7, "--json|--|a b|$HOME||")


def test_input_and_other_open_files_pass_through(tmp_path):
    (tmp_path / "prompt").write_text("from a file")
    with open(tmp_path / "prompt") as file:
        options = {"stdin": subprocess.PIPE, "pass_fds": [file.fileno()]}
        with start_tmpc("--shadow", "cat", "-", f"/dev/fd/{file.fileno()}", **options) as run:
            assert run.communicate("typed, ")[0] == "typed, from a file"


def test_other_preloads_and_layers_are_kept(run, monkeypatch):
    monkeypatch.setenv("LD_PRELOAD", "libm.so.6")
    monkeypatch.setenv("OPENCL_LAYERS", "/theirs.so")
    out = run("--shadow", "--", "printenv", "LD_PRELOAD", "OPENCL_LAYERS")[1]
    assert [line.split(":")[0] for line in out.splitlines()] == ["libm.so.6", "/theirs.so"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_signal_reaches_the_child_and_we_die_as_it_does(number, decoder, jetson):
    with start_tmpc("--json", "--profile", jetson.profile, "--", *decoder, "hang") as run:
        eventually(lambda: not jetson.is_unchanged())
        assert run.stderr.readline()  # it flushes after its last token
        run.send_signal(number)
        answer = json.loads(run.communicate()[0])
    assert (run.returncode, answer["returncode"], answer["tokens"]) == (-number, -number, 4)
    assert jetson.is_unchanged()


def test_the_child_is_suspended_and_continued_with_us():
    def is_stopped(pid):
        return ") T " in Path(f"/proc/{pid}/stat").read_text()

    command = ["--shadow", "sh", "-c", "echo $$; exec cat"]
    with start_tmpc(*command, stdin=subprocess.PIPE, process_group=0) as run:
        child = int(run.stdout.readline())
        try:
            run.send_signal(signal.SIGTSTP)
            eventually(lambda: is_stopped(run.pid) and is_stopped(child))
        finally:
            run.send_signal(signal.SIGCONT)
        assert run.communicate("awake", timeout=30)[0] == "awake"


def test_the_terminals_ctrl_c_reaches_the_child_once():
    script = """if True:
        import signal
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        print(flush=True)
        signal.sigwait([signal.SIGINT])
        print("twice" if signal.sigtimedwait([signal.SIGINT], 0.5) else "once")
    """
    keyboard, terminal = pty.openpty()

    def take_the_terminal():
        os.login_tty(os.dup(terminal))

    with start_tmpc("--shadow", sys.executable, "-c", script, preexec_fn=take_the_terminal) as run:
        screen = os.read(keyboard, 100)
        os.write(keyboard, b"\x03")
        assert run.wait(30) == 0
        while b"ce" not in screen:
            screen += os.read(keyboard, 1000)
    os.close(keyboard)
    os.close(terminal)
    assert b"once" in screen


def test_a_recording_that_is_killed_outright_opens_and_the_child_goes_too(decoder, tmp_path):
    trace = tmp_path / "t"
    with start_tmpc("--shadow", "--trace", trace, "--", *decoder, "hang") as run:
        eventually(lambda: trace.exists() and trace.stat().st_size > 16 * 48)
        eventually(lambda: len(records(trace, TokenEnd)) == 4)
        run.kill()
        run.communicate(timeout=30)  # the pipes close only once the child has gone
    assert len(records(trace, KernelRun)) == 16


def test_a_scripts_programs_share_one_trace_which_replaces_an_older_one(
    run, decoder, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    script = f"cd /; {shlex.join(decoder)}; {shlex.join(decoder)}"
    for _ in range(2):
        out = run("--shadow", "--json", "--trace", "new folder/a b", "--", "sh", "-c", script)[1]
        assert json.loads(out)["tokens"] == len(records("new folder/a b", TokenEnd)) == 8
    assert os.listdir("new folder") == ["a b"]


def test_of_two_programs_at_once_the_second_runs_unrecorded(decoder, tmp_path, capfd):
    trace, one = tmp_path / "t", shlex.join(decoder)
    first = f"(sh -c 'echo $PPID'; exec {one} hang)"
    script = f"{first} | (read pid; read token; {one}; kill $pid)"
    report = watch(["sh", "-c", script], trace=trace)
    assert (report.returncode, report.tokens) == (0, 4)
    assert "another process is recording" in report.failures[0]
    assert len(capfd.readouterr().out.split()) == 4


def test_a_run_that_records_nothing_keeps_the_older_trace(run, decoder, jetson, tmp_path):
    (trace := tmp_path / "t").write_text("older")
    assert run("--shadow", "--trace", trace, "--", "false")[0] == 1
    assert run("--shadow", "--trace", trace, "--", "no-such-program")[0] == 2
    node = jetson.clock.parent / "max_freq"
    script = f"rm {shlex.quote(str(node))}; {shlex.join(decoder)}"
    flags = ["--json", "--profile", jetson.profile, "--trace", trace]
    status, out, err = run(*flags, "--", "sh", "-c", script)
    assert status == 0
    assert "max_freq" in json.loads(out)["failures"][0]
    assert err.count("max_freq") == 1
    assert trace.read_text() == "older"


def test_a_clock_that_cannot_be_had_is_refused_before_the_command_starts(run, jetson):
    (jetson.clock.parent / "max_freq").unlink()
    status, out, err = run("--profile", jetson.profile, "--", "echo", "started")
    assert (status, out) == (2, "")
    assert "max_freq" in err


def test_shadow_mode_records_the_ladder_and_changes_nothing(run, decoder, jetson, tmp_path):
    written_ns = jetson.clock.stat().st_mtime_ns
    assert run("--shadow", "--profile", jetson.profile, "--trace", tmp_path / "t", *decoder)[0] == 0
    with TraceReader(tmp_path / "t") as trace:
        assert (trace.frequencies_hz, trace.source) == (device_trees.ORIN_HZ, "OpenCL")
    assert records(tmp_path / "t", LevelRequested) == []
    assert jetson.clock.stat().st_mtime_ns == written_ns


@pytest.mark.parametrize(
    ("latency_s", "hooks"), [("none", "tokens"), (5e-3, "tokens"), (3e-6, "kernels")]
)
def test_the_hooks_follow_the_switch_time(run, decoder, jetson, latency_s, hooks):
    flags = ["--json", "--profile", jetson.profile, "--set", f"switch_latency_s={latency_s}"]
    answer = json.loads(run(*flags, "--", *decoder)[1])
    assert (answer["hooks"], answer["failures"]) == (hooks, [])
    assert answer["hook_s"] > 0
    assert jetson.is_unchanged()


def test_flags_override_a_saved_design(run, jetson, tmp_path):
    tmpc.design(device_trees.ORIN_HZ, max_slowdown=0.5, hook_cost_s=0.25).save(tmp_path / "d")
    flags = ["--profile", jetson.profile, "--design", tmp_path / "d", "--max-slowdown", "20%"]
    out = run(*flags, "--temperature-limit", 70, "--", "sh", "-c", 'cat "$TMPC_PLAN"')[1]
    plan = dict(line.split("\t", 1) for line in out.splitlines())
    keys = ("max_slowdown", "hook_cost_s", "temperature_limit_c")
    assert [float(plan[f"design.{key}"]) for key in keys] == [0.2, 0.25, 70]


def test_turboinfer_says_what_it_lacks(run, jetson):
    err = run("--profile", jetson.profile, "--law", "turboinfer", "--", "true")[2]
    assert "without --sweet-spot and --hooks synchronous" in err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--shadow", "give a command"),
        ("--shadow -- nothing-here", "nothing-here: command not found"),
        ("--shadow -- orin.toml", "did you mean ./orin.toml"),
        ("--shadow -- ./orin.toml", "cannot be run: Permission denied"),
        ("--shadow --trace . true", "is a folder"),
        ("--shadow --trace orin.toml/t true", "cannot be written"),
        ("--profile missing true", "missing: cannot be read"),
        ("--profile orin.toml --adb true", "make one with --adb"),
        ("--profile orin.toml --sweet-spot 3 true", "only law='turboinfer'"),
        ("--profile orin.toml --max-slowdown nan true", "max_slowdown"),
        ("--profile orin.toml --set horizn=3 true", "the nearest is 'horizon'"),
        ("--profile orin.toml --set frequencies_hz=1,2 true", "come from the profile"),
        ("--profile orin.toml --design other.json true", "not the profile's clocks"),
    ],
)
def test_bad_input_is_named(run, jetson, monkeypatch, words, message):
    monkeypatch.chdir(jetson.profile.parent)
    tmpc.design([1e8, 2e8]).save("other.json")
    status, out, _ = run("--json", *words.split())
    assert status == 2
    assert message in json.loads(out)["error"]


def test_a_device_with_no_clock_is_told_to_record_instead(run, monkeypatch, tmp_path):
    monkeypatch.setattr("runtime_bridge.commands.run.probe", lambda adb: probe(root=tmp_path))
    status, _, err = run("--", "true")
    assert status == 2
    assert "this device has no clock" in err


def test_a_command_that_failed_gets_no_advice_on_linking(run):
    assert "static build" in run("--shadow", "true")[2]
    assert "static build" not in run("--shadow", "false")[2]


def compiled(path, source, *flags):
    subprocess.run(["cc", *flags, "-xc", "-", "-o", path], input=source, text=True, check=True)
    return path


def test_a_static_build_runs_and_is_named_as_the_cause(tmp_path):
    program = compiled(tmp_path / "static", "int main() { return 0; }", "-static")
    answer, err = tmpc_json("--shadow", "--", program)
    assert (answer["kernels"], answer["tokens"], answer["sources"]) == (0, 0, [])
    assert "no hook attached" in err
    assert "linked statically" in err
    assert "BUILD_SHARED_LIBS=ON" in err


def test_other_causes_of_no_hook(tmp_path):
    source = 'const char *file = "ggml/src/ggml-backend.cpp"; int main() { return 0; }'
    program = compiled(tmp_path / "program", source)
    assert "has ggml linked statically" in why_no_hook(str(program))
    image = program.read_bytes()
    program.write_bytes(image[:18] + b"\x28" + image[19:])  # 32-bit Arm
    assert "another architecture" in why_no_hook(str(program))
    program.chmod(0o4755)
    assert "setuid" in why_no_hook(str(program))
    for content in (b"", b"#!/bin/sh\n", image[:30]):
        (script := Path(tmp_path, "script")).write_bytes(content)
        script.chmod(0o755)
        assert "ran no llama.cpp graph" in why_no_hook(str(script))


@pytest.mark.slow
def test_on_a_phone_through_the_proxy(run, monkeypatch, tmp_path):
    root = device_trees.adreno_phone(tmp_path / "phone")
    fake_adb.install(root, monkeypatch, su="magisk", launcher=True)
    folder = root / "data/local/tmp/tmpc"
    (folder / "proxy").mkdir()
    (folder / "libtmpc_proxy.so").rename(folder / "proxy/libOpenCL.so")
    before = device_trees.contents(root / "sys")
    settings = ["OPENCL_LIBRARY=libOpenCL.so", f"TMPC_OPENCL={fake_driver()}"]
    flags = ["--adb", "--json", "--opencl-proxy", "--hooks", "kernels", "--trace", tmp_path / "t"]
    status, out, _ = run(*flags, "--", "env", *settings, decoder_that_opens(), 4, 2, "linger")
    answer = json.loads(out)
    assert (status, answer["kernels"], answer["tokens"], answer["failures"]) == (0, 16, 4, [])
    assert answer["switches"] > 0
    assert len(records(tmp_path / "t", KernelRun)) == 16
    assert device_trees.contents(root / "sys") == before


@pytest.mark.stacks
def test_the_manuals_walk_through(tmp_path):
    """From the converted model on. The steps before it are those of `smollm2_gguf`."""
    _, record, compare, _, govern, *_ = blocks("run.md", "sh")
    (tmp_path / "out").mkdir()
    (tmp_path / "out/llama").symlink_to(Path(llama("cli")).parents[1])
    (tmp_path / "out/smollm2.gguf").symlink_to(smollm2_gguf())

    def shell(script):
        ours = f'tmpc() {{ PYTHONPATH={shlex.quote(str(ROOT))} "$0" -m tmpc "$@"; }}'
        script = (
            f"{ours}; cd {tmp_path}; export LLAMA_ARG_THREADS=1; exec </dev/null 2>&1; {script}"
        )
        return output_of("sh", "-ec", script, sys.executable)

    texts = shell(record), shell(record.partition(" -- ")[2])
    watched, alone = (re.search(r"The sky is blue.*(?=\[ Prompt)", text, re.S)[0] for text in texts)
    assert watched == alone
    assert f"32 tokens, {32 * (SMOLLM2_LAYERS + 1):,} kernels" in texts[0]
    assert re.search("likely saving|no saving expected", shell(compare))
    governed = shell(f"{govern.strip()} -t 1")
    assert re.search(r"9 tokens in .* [1-9]\d* clock switches", governed)
