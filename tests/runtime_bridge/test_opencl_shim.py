"""The OpenCL hook, on a fake vendor's driver and on PoCL."""

import ctypes.util
import re
import shutil
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from c_programs import NATIVE, SANITIZE, SESSION, build_c, output_of
from recordings import records, steps_of
from shim_programs import (
    SHARED,
    decoder_on_fake_driver,
    decoder_on_pocl,
    decoder_that_opens,
    fake_driver,
    printed,
    require_pocl,
    watch,
)

import tmpc
from runtime_bridge.launch import run_program
from runtime_bridge.launcher import launcher_path
from runtime_bridge.plan import session_rows
from tmpc.trace import KernelRun, RequestEnd, TokenEnd

LIBRARIES = launcher_path().parent
HOOKS = ("tokens", "kernels", "synchronous")
TOKENS, LAYERS = 5, 3
KERNELS = 2 * LAYERS * TOKENS


@pytest.fixture(params=["fake", pytest.param("pocl", marks=pytest.mark.stacks)])
def decoder(request):
    program = decoder_on_pocl() if request.param == "pocl" else decoder_on_fake_driver()
    return [program, str(TOKENS), str(LAYERS)]


@pytest.fixture
def fake_decoder():
    return [decoder_on_fake_driver(), TOKENS, LAYERS]


def expected_output():
    state, lines = 1, []
    for _ in range(TOKENS):
        for _ in range(LAYERS):
            state = (state * 1664525 + 1013904223) % 2**32
        lines.append(f"{state}\n")
    return "".join(lines)


def assert_all_was_seen(report, capfd):
    assert (report.returncode, report.failures, report.sources) == (0, (), ("OpenCL",))
    assert (report.kernels, report.tokens) == (KERNELS, TOKENS)
    out, err = capfd.readouterr()
    assert out == expected_output()
    return err


@pytest.mark.parametrize("hooks", HOOKS)
def test_the_output_is_the_same_and_the_counts_are_exact(decoder, hooks, capfd, tmp_path):
    assert output_of(*decoder) == expected_output()
    assert_all_was_seen(watch(decoder, hooks=hooks, trace=tmp_path / "t"), capfd)
    names = Counter((run.name, run.kernel_id) for run in records(tmp_path / "t", KernelRun))
    expected = [] if hooks == "tokens" else ["compute_bound", "memory_bound"]
    assert [name for name, _ in names] == expected
    assert set(names.values()) <= {KERNELS // 2}
    assert len(records(tmp_path / "t", TokenEnd)) == TOKENS
    unsized = [("prefill", None, None), *[("decode", None, None)] * (TOKENS - 1)]
    assert steps_of(tmp_path / "t") == unsized


@pytest.mark.parametrize("habit", ["map", "queued-read", "properties", "user-event", "fork"])
def test_other_habits_give_the_same_counts(decoder, habit, capfd):
    assert_all_was_seen(watch([*decoder, habit]), capfd)


def test_recorded_times_are_the_devices_own_on_the_monotonic_clock(decoder, capfd, tmp_path):
    err = assert_all_was_seen(
        watch([*decoder, "events", "properties"], trace=tmp_path / "t"), capfd
    )
    launches = re.findall(r"^launch (\S+) (\S+) (\d+)$", err, re.MULTILINE)
    for run, (before_s, after_s, ns) in zip(
        records(tmp_path / "t", KernelRun), launches, strict=True
    ):
        assert float(before_s) <= run.start_s <= run.end_s <= float(after_s) + 1e-4
        assert run.end_s - run.start_s == pytest.approx(int(ns) / 1e9, abs=1e-8)


def test_a_program_that_never_reads_can_end_tokens_by_waiting(decoder):
    assert watch([*decoder, "no-read"]).tokens == 0
    assert watch([*decoder, "no-read"], ("opencl.token_end", "finish")).tokens == TOKENS


@pytest.mark.parametrize("hooks", HOOKS)
@pytest.mark.parametrize(("ending", "status"), [("return", 0), ("_exit", 3), ("kill", -9)])
def test_the_last_launch_is_counted_however_the_program_ends(
    fake_decoder, hooks, ending, status, tmp_path
):
    report = watch([*fake_decoder, "unread-launch", ending], hooks=hooks, trace=tmp_path / "t")
    assert (report.returncode, report.kernels, report.tokens) == (status, KERNELS + 1, TOKENS)
    if hooks != "tokens" and ending != "kill":
        assert len(records(tmp_path / "t", KernelRun)) == KERNELS + 1


@pytest.mark.parametrize("hooks", HOOKS[1:])
def test_a_launch_that_is_refused_is_no_kernel(decoder, hooks, capfd, tmp_path):
    assert_all_was_seen(watch([*decoder, "refused"], hooks=hooks, trace=tmp_path / "t"), capfd)
    assert len(records(tmp_path / "t", KernelRun)) == KERNELS


def test_a_trace_that_outgrows_the_limit_on_files_does_not_end_the_program(tmp_path):
    command = ["sh", "-c", 'ulimit -f 8; exec "$0" 1 5000', decoder_on_fake_driver()]
    report = watch(command, trace=tmp_path / "t", stdout=subprocess.DEVNULL)
    assert report.returncode == 0
    assert "File too large" in report.failures[0]


@pytest.mark.parametrize("hooks", HOOKS)
@pytest.mark.parametrize("habit", ["none", "drop-events"])
def test_no_event_leaks_and_only_the_synchronous_mode_waits(fake_decoder, hooks, habit, capfd):
    err = assert_all_was_seen(watch([*fake_decoder, habit], hooks=hooks), capfd)
    assert (printed("launches", err), printed("live_events", err)) == (KERNELS, 0)
    assert (printed("waits", err) > 0) == (hooks == "synchronous")


def test_the_synchronous_mode_gives_up_where_it_could_hang(decoder, capfd):
    report = watch([*decoder, "user-event"], hooks="synchronous")
    assert "user events" in report.failures[0]
    assert capfd.readouterr().out == expected_output()


def test_submission_times_never_stand_in_for_missing_ones(
    fake_decoder, capfd, monkeypatch, tmp_path
):
    monkeypatch.setenv("FAKE_OPENCL_NO_PROFILING", "1")
    report = watch(fake_decoder, trace=tmp_path / "t")
    out, err = capfd.readouterr()
    assert (records(tmp_path / "t", KernelRun), out) == ([], expected_output())
    assert len(report.failures) == 1
    assert err.count("gives no kernel times") == 1
    assert printed("live_events", err) == 0


def test_an_exit_from_a_signal_handler_does_not_hang_on_the_drivers_lock(fake_decoder, monkeypatch):
    monkeypatch.setenv("FAKE_OPENCL_ALARM", "1")
    assert watch([*fake_decoder, "exit-at-alarm"]).returncode == signal.SIGALRM


def test_the_proxy_reaches_a_driver_that_takes_no_layers(capfd, monkeypatch):
    command = [decoder_that_opens(), TOKENS, LAYERS]
    monkeypatch.setenv("OPENCL_LIBRARY", "libOpenCL.so")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(Path(fake_driver()).parent))
    assert watch(command).sources == ()
    assert capfd.readouterr().out == expected_output()
    monkeypatch.setenv("TMPC_OPENCL", fake_driver())
    assert_all_was_seen(watch([*command, "map"], proxy=True), capfd)


def test_the_proxy_is_found_by_a_command_that_sets_its_own_search_path(capfd, monkeypatch):
    monkeypatch.setenv("OPENCL_LIBRARY", "libOpenCL.so")
    monkeypatch.setenv("TMPC_OPENCL", fake_driver())
    search = f"LD_LIBRARY_PATH={Path(fake_driver()).parent}"
    command = ["env", search, decoder_that_opens(), TOKENS, LAYERS]
    assert_all_was_seen(watch(command, proxy=True), capfd)


def test_the_proxy_says_when_there_is_no_driver(capfd, monkeypatch):
    monkeypatch.setenv("OPENCL_LIBRARY", "libOpenCL.so")
    monkeypatch.setenv("TMPC_OPENCL", str(LIBRARIES / "libtmpc_proxy.so"))
    assert watch([decoder_that_opens(), 1, 1], proxy=True).returncode == 70
    assert "set TMPC_OPENCL" in capfd.readouterr().err


@pytest.mark.stacks
@pytest.mark.parametrize("way", ["name", "path", "proxy"])
def test_a_program_that_opens_and_closes_the_library(way, capfd, monkeypatch):
    path = re.search(r"libOpenCL\S* => (\S+)", output_of("ldd", decoder_on_pocl()))[1]
    monkeypatch.setenv(
        "OPENCL_LIBRARY", path if way == "path" else ctypes.util.find_library("OpenCL")
    )
    monkeypatch.setenv("TMPC_OPENCL", path)
    command = [decoder_that_opens(), TOKENS, LAYERS, "close"]
    assert_all_was_seen(watch(command, proxy=way == "proxy"), capfd)


@pytest.mark.stacks
@pytest.mark.parametrize("without", ["LD_PRELOAD", "OPENCL_LAYERS"])
def test_the_layer_and_the_preload_each_work_alone(without, capfd):
    assert_all_was_seen(watch(["env", "-u", without, decoder_on_pocl(), TOKENS, LAYERS]), capfd)


@pytest.mark.stacks
def test_the_slots_are_those_of_the_khronos_header():
    require_pocl()
    check = """
        #include <CL/cl_icd.h>
        #include "shims/opencl_slots.h"
        #define CHECK(name, slot) \\
            _Static_assert(__builtin_offsetof(cl_icd_dispatch, name) == slot * sizeof(size_t), "");
        OPENCL_FUNCTIONS(CHECK)
    """
    command = ["cc", "-w", "-fsyntax-only", "-I", NATIVE, "-xc", "-"]
    subprocess.run(command, input=check, text=True, check=True)


@pytest.mark.slow
def test_a_pause_ends_the_request(fake_decoder, tmp_path):
    watch([*fake_decoder, "pause"], trace=tmp_path / "t")
    assert len(records(tmp_path / "t", RequestEnd)) == 2
    assert "".join(phase[0] for phase, *_ in steps_of(tmp_path / "t")) == "pddpd"


@pytest.mark.slow
def test_memory_stays_flat_over_ten_million_kernels(capfd):
    report = watch([decoder_on_fake_driver(), 1000, 5000, "memory"], trace="/dev/null")
    early_kb, late_kb = map(int, re.findall(r"peak_kb (\d+)", capfd.readouterr().err))
    assert (report.kernels, report.failures) == (10_000_000, ())
    assert late_kb - early_kb < 256


@pytest.mark.slow
def test_the_shims_are_strict_c_and_clean_under_sanitizers(capfd, monkeypatch, tmp_path):
    flags = [*SHARED, *SANITIZE, "-fvisibility=hidden"]
    build_c(tmp_path / "libtmpc_hooks.so", [*NATIVE.glob("shims/hooks/*.c"), *SESSION], *flags)
    build_c(tmp_path / "libtmpc_proxy.so", NATIVE.glob("shims/proxy/*.c"), *flags)
    monkeypatch.setenv("TMPC_LAUNCHER", shutil.copy(launcher_path(), tmp_path))
    commands = {False: decoder_on_fake_driver(), True: decoder_that_opens()}
    monkeypatch.setenv("OPENCL_LIBRARY", "libOpenCL.so")
    monkeypatch.setenv("TMPC_OPENCL", fake_driver())
    monkeypatch.setenv("LD_PRELOAD", output_of("cc", "-print-file-name=libasan.so").strip())
    for hooks in HOOKS:
        for proxy, program in commands.items():
            command = [program, TOKENS, LAYERS, "drop-events", "properties"]
            assert_all_was_seen(
                watch(command, hooks=hooks, trace=tmp_path / "t", proxy=proxy), capfd
            )


def test_the_shims_may_be_installed_under_a_path_with_spaces(
    fake_decoder, capfd, monkeypatch, tmp_path
):
    folder = shutil.copytree(LIBRARIES, tmp_path / "a b:c")
    monkeypatch.setenv("TMPC_LAUNCHER", str(folder / "tmpc-launch"))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "a b:c"))
    assert_all_was_seen(watch(fake_decoder), capfd)


@pytest.mark.parametrize(
    ("latency_s", "shadow", "is_timed"),
    [(None, False, False), (5e-3, False, False), (3e-6, False, True), (5e-3, True, True)],
)
def test_a_plan_that_names_no_hooks_gets_the_sessions_default(
    tmp_path, latency_s, shadow, is_timed
):
    design = tmpc.design([3e8, 6e8], switch_latency_s=latency_s)
    rows = session_rows(design, shadow=shadow, trace=tmp_path / "t")
    run_program([decoder_on_fake_driver(), "4", "2"], [row for row in rows if row[0] != "hooks"])
    assert len(records(tmp_path / "t", KernelRun)) == 16 * is_timed
