"""Real stacks under the governor, with a test clock that stretches their kernels.

All but the paper's loop run in virtual time, so a busy machine changes nothing. The slowdown is the
time that the clock added, over the time at the top level.
"""

from itertools import pairwise
from statistics import median, mode

import pytest
from c_programs import output_of
from fake_kgsl import INSTRUCTIONS_PER_CYCLE, FakeKgsl
from recordings import records
from shim_programs import (
    SHARED,
    StretchingJetson,
    build,
    decoder_on_pocl,
    llama,
    printed,
    tiny_model,
    tmpc_json,
)

from tmpc.trace import KernelRun, LevelRequested

pytestmark = pytest.mark.stacks

BUDGET = 0.10
TOKENS = 200


@pytest.fixture
def govern(tmp_path, monkeypatch):
    jetson = StretchingJetson(tmp_path, monkeypatch)

    def govern(hooks, *command, preloads=()):
        monkeypatch.setenv("LD_PRELOAD", ":".join([build("virtual_time", *SHARED), *preloads]))
        flags = ["--profile", jetson.profile, "--max-slowdown", BUDGET, "--hooks", hooks]
        answer, err = tmpc_json(*flags, "--trace", tmp_path / "t", "--", *command)
        slowdown, clock = printed("slowdown", err), printed("mean_clock", err)
        print(f"{hooks}: slowdown {slowdown:.2%}, mean clock {clock:.2%}")
        assert (answer["tokens"], answer["failures"]) == (TOKENS, [])
        assert slowdown <= BUDGET + 0.01
        assert clock < 0.9
        assert jetson.is_unchanged()
        return records(tmp_path / "t", KernelRun)

    return govern


@pytest.fixture
def decoder(monkeypatch):
    command = [decoder_on_pocl(), TOKENS, 4, "linger"]
    monkeypatch.setenv("OPENCL_LAYERS", build("stretch_opencl", *SHARED))
    return command


@pytest.mark.parametrize("hooks", ["tokens", "kernels", "synchronous"])
def test_opencl(govern, decoder, hooks):
    govern(hooks, *decoder)


def test_a_run_in_virtual_time_repeats_to_the_last_bit(govern, decoder, tmp_path):
    govern("kernels", *decoder)
    first = (tmp_path / "t").read_bytes()
    govern("kernels", *decoder)
    assert (tmp_path / "t").read_bytes() == first


def test_opencl_with_reports_delayed_and_reordered(govern, decoder, monkeypatch):
    monkeypatch.setenv("STRETCH_DELAY_S", "0.05")
    runs = govern("kernels", *decoder)
    assert len(runs) == 8 * TOKENS
    assert sum(later.start_s < run.start_s for run, later in pairwise(runs)) > TOKENS / 2


@pytest.mark.parametrize("hooks", ["tokens", "kernels"])
def test_llama_cpp(govern, hooks):
    command = [llama("completion"), "-m", tiny_model(), "-t", 1, "-p", "hello", "-n", TOKENS]
    govern(hooks, *command, "--no-warmup", preloads=[build("ggml_backend", *SHARED)])


def test_the_papers_loop(decoder, monkeypatch, tmp_path):
    """OpenCL, the KGSL counter and `turboinfer`. Every level is above the counter's knee, so the
    tracker has one place to settle, however late a busy machine makes the writes."""
    knee_hz, sweet_hz = 300e6, 441.6e6
    phone = FakeKgsl(tmp_path / "phone", knee_hz=knee_hz)
    phone.profile().save(tmp_path / "phone.toml")
    before, command = phone.settings(), [decoder[0], "20", "4"]
    monkeypatch.setenv("STRETCH_CLOCK", str(phone.nodes / "gpuclk"))
    monkeypatch.setenv("STRETCH_TOP_HZ", str(phone.frequencies_hz[-1]))
    alone = output_of(*command)
    for name, value in phone.environment().items():
        monkeypatch.setenv(name, value)

    instructions_per_s = 2 * INSTRUCTIONS_PER_CYCLE * knee_hz  # the profile sums two countables
    flags = ["--law", "turboinfer", "--sweet-spot", instructions_per_s / sweet_hz]
    flags += ["--hooks", "synchronous", "--profile", tmp_path / "phone.toml"]
    answer, err = tmpc_json(*flags, "--trace", tmp_path / "t", "--", *command)

    assert (answer["kernels"], answer["tokens"], answer["failures"]) == (160, 20, [])
    assert alone in err
    runs = records(tmp_path / "t", KernelRun)
    rates = [run.instructions / (run.end_s - run.start_s) for run in runs]
    assert median(rates) == pytest.approx(instructions_per_s, rel=0.15)
    asked_hz = [
        phone.frequencies_hz[each.level] for each in records(tmp_path / "t", LevelRequested)
    ]
    stall_hz = phone.frequencies_hz[0]
    assert mode(hz for hz in asked_hz if hz != stall_hz) == sweet_hz
    assert asked_hz.count(stall_hz) > len(runs) / 2
    assert {stall_hz, sweet_hz} <= set(phone.history())
    assert phone.settings() == before
