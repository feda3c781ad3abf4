"""What the native shims cost, while governing a fake Jetson and recording a trace."""

import subprocess
from collections import defaultdict
from statistics import median

import pytest
from gguf_models import SMOLLM2_LAYERS, smollm2_gguf, write_tiny_gguf
from shim_programs import (
    SHARED,
    StretchingJetson,
    build,
    decoder_on_fake_driver,
    llama_loop,
    printed,
    tmpc_json,
)

ROUNDS = 3


@pytest.fixture
def govern(tmp_path, monkeypatch):
    jetson = StretchingJetson(tmp_path, monkeypatch)
    flags = ["--profile", jetson.profile, "--trace", tmp_path / "t"]
    return lambda hooks, command: tmpc_json(*flags, "--hooks", hooks, "--", *command)


@pytest.mark.parametrize("model", ["SmolLM2-135M", "a tiny model as deep"])
def test_llama_cpp(model, benchmark, govern, monkeypatch, capsys, tmp_path):
    """Whole tokens vary by far more than a hook costs, so the arithmetic is timed and left out.

    SmolLM2 on the CPU leaves the caches cold for each hook. The tiny model disturbs them less.
    """
    if model == "SmolLM2-135M":
        command = [llama_loop(), smollm2_gguf(), "30"]
    else:
        tiny = write_tiny_gguf(tmp_path / "tiny.gguf", layers=SMOLLM2_LAYERS, width=32)
        command = [llama_loop(), tiny, "300"]
    monkeypatch.setenv("LD_PRELOAD", build("ggml_timer", *SHARED))
    logs = defaultdict(list)

    def one_round():
        for name, setting in (("no hook", []), ("empty layer hook", ["EMPTY_HOOK=1"])):
            done = subprocess.run(["env", *setting, *command], capture_output=True, text=True)
            logs[name].append(done.stderr)
        for hooks in ("tokens", "kernels", "synchronous"):
            logs[f"--hooks {hooks}"].append(govern(hooks, command)[1])

    benchmark.pedantic(one_round, rounds=ROUNDS)
    token_us = median(printed("token_us", log) for log in logs["no hook"])
    outside_us = {name: median(printed("outside_us", log) for log in logs[name]) for name in logs}
    benchmark.extra_info["token"] = token_us / 1e6
    with capsys.disabled():
        print(f"\n{model} takes {token_us / 1e3:.1f} ms of CPU time a token. Added to that:")
        for name, time_us in outside_us.items():
            added_us = time_us - outside_us["no hook"]
            benchmark.extra_info[name] = added_us / 1e6
            print(f"  {name:<24}{added_us:>8.0f} us{added_us / token_us:>10.2%}")


def test_opencl_on_a_driver_that_does_nothing(benchmark, govern, capsys):
    command = [decoder_on_fake_driver(), 1000, 200]
    answers = benchmark.pedantic(
        lambda: {hooks: govern(hooks, command)[0] for hooks in ("tokens", "kernels")}, rounds=1
    )
    with capsys.disabled():
        print("\nAn OpenCL launch, with the program's and the driver's own time:")
        for hooks, answer in answers.items():
            print(f"  --hooks {hooks:<16}{1e6 * answer['work_s'] / answer['kernels']:>8.2f} us")
