"""The manual's tables from tests/benchmarks, which leave their figures in `extra_info`."""

import os
import platform
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from experiments.study.figures.layout import block, seed_range
from tmpc.errors import InputError
from tmpc.files import read_json_object

_SOLVERS, _GOVERNOR = "test_solver_speed.py::test_", "test_governor_speed.py::test_"
_DAQP = f"{_GOVERNOR}warm_daqp"
_CALLS = {
    "`ScalarTubeMPC.control`": f"{_SOLVERS}scalar_c",
    "A kernel's two calls, `turboinfer`": f"{_GOVERNOR}kernel_start_and_end[turboinfer-6]",
    "A kernel's two calls, 6 levels": f"{_GOVERNOR}kernel_start_and_end[tmpc-6]",
    "A kernel's two calls, 12 levels": f"{_GOVERNOR}kernel_start_and_end[tmpc-12]",
    "`TubeMPC.control`, two states": "test_tube_speed.py::test_mayne",
    "A step, three clocks of 16 levels and a sensor": f"{_GOVERNOR}step_on_three_clocks[sensor]",
    "A warm DAQP solve": _DAQP,
    "The same problem in cvxpy": f"{_SOLVERS}cvxpy",
}
_KERNEL_AIM, _STEP_AIM = 25.0, 0.5  # times faster than DAQP
_AIMS = {
    f"{_GOVERNOR}kernel_start_and_end[tmpc-6]": _KERNEL_AIM,
    f"{_GOVERNOR}kernel_start_and_end[tmpc-12]": _KERNEL_AIM,
    f"{_GOVERNOR}step_on_three_clocks[sensor]": _STEP_AIM,
}

# Each row's benchmark, and the key of its figure in seconds.
_SHIM = "test_shim_cost.py::test_llama_cpp[SmolLM2-135M]"
_ADAPTER = "test_adapter_speed.py::test_the_cost_of_an_adapter[{}-smollm2]"
_HOOKS = {
    **{
        f"`tmpc run --hooks {hooks}`": (_SHIM, f"--hooks {hooks}")
        for hooks in ("tokens", "kernels", "synchronous")
    },
    "llama-cpp-python's adapter": (_ADAPTER.format("llama_cpp"), "tmpc"),
    "PyTorch's adapter": (_ADAPTER.format("pytorch"), "tmpc"),
    "TVM's adapter": (_ADAPTER.format("relax"), "tmpc"),
    "ONNX Runtime's adapter": (_ADAPTER.format("onnx_runtime"), "tmpc"),
}
_TASKS = {
    "An event sent to the service, which it wakes": "test_service_cost.py::test_an_event",
    "A token through `tmpc proxy`": "test_proxy_cost.py::test_a_token_through_the_proxy",
    "A sweep's typical point": "test_sweep_speed.py::test_a_typical_point",
    "Simulating an hour of chat on three clocks": (
        "test_simulator_speed.py::test_an_hour_of_chat_on_three_clocks"
    ),
    "Loading a Chrome trace of a million events": (
        "test_import_speed.py::test_a_million_events[write_chrome]"
    ),
}
_OUTLOOK = "test_outlook_coverage.py::test_random_plants[{}]"
_SWITCHES = {"2.5 µs": _OUTLOOK.format(2.5e-6), "5 ms": _OUTLOOK.format(5e-3)}


def _run(root: Path, tests: Iterable[str]) -> tuple[Mapping[str, Any], str]:
    """Each benchmark's record, and the kind of machine in words."""
    paths = {test: f"tests/benchmarks/{test}" for test in tests}
    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder, "benchmarks.json")
        flags = ["-q", "--benchmark-only", "--benchmark-timer=time.process_time"]
        command = [sys.executable, "-m", "pytest", *flags, f"--benchmark-json={saved}"]
        if subprocess.run([*command, *paths.values()], cwd=root).returncode:
            raise InputError("a benchmark failed, so its table is left as it was")
        report = read_json_object(saved) if saved.stat().st_size else {"benchmarks": []}
    records = {each["fullname"]: each for each in report["benchmarks"]}
    if skipped := [path for path in paths.values() if path not in records]:
        raise InputError(f"{skipped[0]}: was skipped, so its table is left as it was")
    processor = report["machine_info"]["cpu"].get("brand_raw", platform.machine())
    python = ".".join(platform.python_version_tuple()[:2])
    processor = re.sub(r" \d+-Core Processor", "", processor)
    machine = (
        f"{os.cpu_count()} cores of {processor} under {platform.system()}, "
        f"with Python {python} and a load average of {os.getloadavg()[0]:.0f}"
    )
    return {test: records[path] for test, path in paths.items()}, machine


def _two_digits(value: float) -> str:
    return f"{float(f'{value:.2g}'):,g}"


def _duration(time_s: float) -> str:
    units = (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6))
    unit, size_s = next((each for each in units if abs(time_s) >= each[1]), units[-1])
    return f"{_two_digits(time_s / size_s)} {unit}"


def law_speed(root: Path) -> str:
    records, machine = _run(root, _CALLS.values())
    times_s = {
        test: each["stats"]["min"] / each["extra_info"]["calls"] for test, each in records.items()
    }
    rows = [["Called from Python", "Time", "Speed against DAQP"]]
    for label, test in _CALLS.items():
        ratio = times_s[_DAQP] / times_s[test]
        stress = "**" * (ratio < _AIMS.get(test, 0.0))
        rows.append([label, _duration(times_s[test]), f"{stress}{_two_digits(ratio)}{stress}"])
    return block(rows, f"Measured as the fastest round's CPU time, on {machine}.", "law-speed")


def hook_cost(root: Path) -> str:
    records, machine = _run(root, (test for test, _ in _HOOKS.values()))
    rows = [["Hook", "Added to a token", "Share of the token"]]
    for label, (test, key) in _HOOKS.items():
        figures_s = records[test]["extra_info"]
        added_s = figures_s[key]
        rows.append([label, _duration(added_s), f"{added_s / figures_s['token']:z.1%}"])
    return block(rows, f"Measured as median CPU time, on {machine}.", "hook-cost")


def task_speed(root: Path) -> str:
    records, machine = _run(root, _TASKS.values())
    rows = [
        [label, _duration(records[test]["extra_info"]["cpu_s"])] for label, test in _TASKS.items()
    ]
    return block([["Task", "CPU time"], *rows], f"Measured on {machine}.", "task-speed")


def outlook(root: Path) -> str:
    records, _ = _run(root, _SWITCHES.values())
    rows = [["Switch time", "Plants whose true saving is in the range", "Median width, points"]]
    for label, test in _SWITCHES.items():
        found = records[test]["extra_info"]
        rows.append([label, str(found["inside"]), f"{100 * found['width']:.0f}"])
    plants, first = found["plants"], found["first_seed"]
    method = (
        f"Simulated on {plants} random plants, with {seed_range(range(first, first + plants))}."
    )
    return block(rows, method, "outlook")
