"""The compiled simulator against the same source in the interpreter, both with the C governor."""

import timeit

import tmpc
from plant_models import llm_workload, load_background, load_device, load_model, simulate


def test_compiled_against_plain_python(benchmark, capsys):
    device, background = load_device("oneplus-8"), load_background("short-video")
    workload = llm_workload(load_model("qwen2.5-1.5b"), device)
    design = tmpc.design(device.frequencies_hz, law="turboinfer", sweet_spot=330)

    def run(compiled=True):
        governor = design.controller()
        return simulate(device, workload, governor, background=background, compiled=compiled)

    result = benchmark(run)
    compiled_s = min(timeit.repeat(run, number=1, repeat=20))
    plain_s = min(timeit.repeat(lambda: run(compiled=False), number=1, repeat=3))
    benchmark.extra_info["speed_up"] = plain_s / compiled_s
    with capsys.disabled():
        print(
            f"\nsimulator: {1e9 * compiled_s / result.kernels:.0f} ns a kernel compiled, "
            f"{1e9 * plain_s / result.kernels:.0f} ns in plain Python: "
            f"{plain_s / compiled_s:.0f} times faster (target 20)"
        )
    assert result.kernels == run(compiled=False).kernels
