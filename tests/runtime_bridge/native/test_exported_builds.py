"""The exported project, built by CMake for this machine and for aarch64."""

import json
import math
import os
import shutil
from types import SimpleNamespace

import pytest
from c_programs import LAUNCHER, SANITIZE, build_c, output_of
from fake_kgsl import FakeKgsl
from manual import blocks
from native_builds import SUPPORT
from toy_plant import ToyPlant

import tmpc
from runtime_bridge.plan import session_rows
from tmpc.__main__ import main
from tmpc.trace import KernelRun, LevelApplied, Temperature, TokenEnd, TraceReader, TraceWriter

pytestmark = pytest.mark.system

CROSS = "aarch64-linux-gnu"
QEMU = ("qemu-aarch64", "-L", f"/usr/{CROSS}")
HOST_PROJECT = f"""cmake_minimum_required(VERSION 3.16)
project(app C)
set(CMAKE_BUILD_TYPE Release)
add_executable(your_program "{SUPPORT}/replay_trace.c")
{blocks("android.md", "cmake")[0]}"""


def cmake(source, *flags):
    output_of("cmake", "-S", source, "-B", source / "build", "-DCMAKE_C_FLAGS=-Werror", *flags)
    output_of("cmake", "--build", source / "build")
    return source / "build"


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    if missing := [tool for tool in ("cmake", f"{CROSS}-gcc", QEMU[0]) if not shutil.which(tool)]:
        assert not os.environ.get("CI"), ".ci/install-cross has not run"
        pytest.skip(f"needs {', '.join(missing)}: run .ci/install-cross")
    folder = tmp_path_factory.mktemp("an export")
    phone = FakeKgsl(folder / "phone")
    phone.profile().save(folder / "phone.toml")
    places = ["--profile", str(folder / "phone.toml"), "--out", str(folder / "out")]
    law = ["--law", "turboinfer", "--sweet-spot", "250", "--hooks", "synchronous"]
    assert main(["export", *places, *law]) == 0
    return SimpleNamespace(project=folder / "out", phone=phone)


@pytest.fixture(scope="module")
def aarch64(exported, tmp_path_factory):
    """As part of someone's own project."""
    app = tmp_path_factory.mktemp("app")
    shutil.copytree(exported.project, app / "phone", ignore=shutil.ignore_patterns("build"))
    (app / "CMakeLists.txt").write_text(HOST_PROJECT)
    toolchain = f"set(CMAKE_SYSTEM_NAME Linux)\nset(CMAKE_C_COMPILER {CROSS}-gcc)\n"
    (app / "cross.cmake").write_text(toolchain)
    return cmake(app, f"-DCMAKE_TOOLCHAIN_FILE={app}/cross.cmake")


def opencl_program(folder):
    shims, compiler = SUPPORT / "shims", os.environ.get("CC", "cc")
    driver, program = folder / "libOpenCL.so", folder / "decoder"
    output_of(compiler, "-shared", "-fPIC", shims / "fake_opencl.c", "-o", driver)
    output_of(compiler, shims / "opencl_decoder.c", driver, "-o", program)
    output_of(compiler, shims / "opencl_decoder.c", "-DOPENED", "-ldl", "-o", f"{program}-opens")
    return driver, program


def test_the_installed_launcher_governs_a_program_with_no_python(exported, bench):
    home, phone = bench.folder / "on the phone", exported.phone
    output_of("cmake", "--install", cmake(exported.project), "--strip", "--prefix", home)
    driver, program = opencl_program(bench.folder)
    del bench.environment["TMPC_LAUNCHER"]
    bench.preload("fake_kgsl")
    bench.environment |= {"TMPC_OPENCL": str(driver), "OPENCL_LIBRARY": "libOpenCL.so"}
    stock = phone.settings()
    for words in (["--", program], ["--proxy", "--", f"{program}-opens"]):
        switches = len(phone.history())
        done = bench.launch("run", *words, 300, 4, program=home / "tmpc-launch")
        assert done.returncode == 0, done.stderr
        assert "OpenCL: 2400 kernels, 300 tokens" in done.stderr
        assert len(phone.history()) > switches
        assert phone.settings() == stock


def test_the_binaries_keep_the_rules_of_androids_linker(exported):
    """It needs segments aligned for 16 kB pages, and finds a needed library by its SONAME."""
    built = cmake(exported.project)
    for name in ("tmpc-launch", "libtmpc_hooks.so", "proxy/libOpenCL.so"):
        lines = output_of("readelf", "--wide", "--segments", built / name).splitlines()
        assert min(int(line.split()[-1], 16) for line in lines if " LOAD " in line) >= 16384
    assert "soname: [libOpenCL.so]" in output_of("readelf", "-d", built / "proxy/libOpenCL.so")


def test_the_launcher_is_clean_under_the_sanitizers(bench, phone):
    sources = LAUNCHER
    program = build_c(bench.folder / "tmpc-launch", sources, *SANITIZE)
    bench.environment["TMPC_LAUNCHER"] = str(program)
    rows = [*session_rows(phone.profile().design()), *phone.rows(), ("sample", str(phone.device))]
    plan, stock = ["--plan", bench.plan(rows)], phone.settings()
    command = ["--report", "report", "--", "true"]
    for words in (
        ["hold", *plan, "--hz", 4e8, *command],
        ["run", *plan, "--preload", phone.library, *command],
        ["check", *plan],
        ["time-switch", *plan],
        ["time-counter", *plan],
        ["restore", "--json"],
    ):
        done = bench.launch(*words, program=program)
        assert done.returncode == 0, done.stderr
    bench.launch("hold", *plan, "--hz", 4e8, "--", "sh", "-c", "kill -9 $PPID", program=program)
    assert bench.launch("restore", program=program).returncode == 0
    assert phone.settings() == stock


class Recorder:
    """Records a run of the toy plant, with instruction counts and a temperature that swings."""

    def __init__(self, design, writer):
        self.controller, self.writer, self.celsius = design.controller(), writer, None

    def kernel_start(self, kernel_id, time_s):
        self.running = kernel_id, "", time_s
        return self.controller.kernel_start(kernel_id, time_s)

    def kernel_end(self, time_s, *_):
        count = 2e7 * (1 + self.running[0] % 5)
        self.writer.write(KernelRun(*self.running, time_s, None, count))
        return self.controller.kernel_end(time_s, count, self.celsius)

    def token_end(self, time_s):
        self.celsius = 55 + 8 * math.sin(time_s / 2)
        self.writer.write(Temperature(time_s, self.celsius))
        self.writer.write(TokenEnd(time_s))
        return self.controller.token_end(time_s, self.celsius)

    def level_applied(self, time_s, hz):
        self.writer.write(LevelApplied(time_s, self.controller.frequencies_hz.index(hz)))
        self.controller.level_applied(time_s, hz)


def decisions_here(design, trace):
    controller, celsius, decided_hz = design.controller(), None, []
    with TraceReader(trace) as reader:
        for record in reader:
            match record:
                case KernelRun(kernel_id, _, start_s, end_s, _, count):
                    decided_hz.append(controller.kernel_start(kernel_id, start_s))
                    decided_hz.append(controller.kernel_end(end_s, count, celsius))
                case TokenEnd(time_s):
                    decided_hz.append(controller.token_end(time_s, celsius))
                case LevelApplied(time_s, level):
                    controller.level_applied(time_s, design.frequencies_hz[level])
                case Temperature():
                    celsius = record.celsius
    return [design.frequencies_hz.index(hz) for hz in decided_hz], controller


@pytest.mark.parametrize(
    "options",
    [
        {"switch_latency_s": 2.5e-6},
        {"switch_latency_s": 5e-3, "temperature_limit_c": 60},
        {"switch_latency_s": 2.5e-6, "law": "turboinfer", "sweet_spot": 200},
    ],
)
def test_aarch64_decides_as_this_machine_does(aarch64, bench, options):
    plant, trace = ToyPlant(seed=3, tokens=200, kernels=60), bench.folder / "run.trace"
    design = tmpc.design(plant.frequencies_hz, **options)
    with TraceWriter(trace, frequencies_hz=design.frequencies_hz, source="toy") as writer:
        plant.run(Recorder(design, writer), options["switch_latency_s"], reports=True)

    plan = bench.plan(session_rows(design))
    *levels, debt_s = output_of(*QEMU, aarch64 / "your_program", plan, trace).split()
    expected, controller = decisions_here(design, trace)
    assert (len(expected), len(set(expected)) >= 3) == (24_200, True)
    assert list(map(int, levels)) == expected
    if design.options.law == "tmpc":
        assert float.fromhex(debt_s) == controller.explain().debt_s


def controller_sizes(aarch64):
    """Of instructions, constants and unwind tables; of data; and of zeroed data."""
    listing = output_of(f"{CROSS}-size", "--totals", aarch64 / "phone/libtmpc_controller.a")
    return [int(size) for size in listing.splitlines()[-1].split()[:3]]


def test_the_controller_has_no_data(aarch64):
    assert controller_sizes(aarch64)[1:] == [0, 0]


@pytest.mark.xfail(strict=True, reason="the step law and the kernel law together take about 77 kB")
def test_the_controllers_code_is_under_32_kb(aarch64):
    assert 10_000 < controller_sizes(aarch64)[0] < 32_000


def test_the_aarch64_launcher_speaks_kgsl(aarch64, exported, bench):
    fake, phone = bench.folder / "libfake.so", exported.phone
    output_of(f"{CROSS}-gcc", "-shared", "-fPIC", SUPPORT / "fake_kgsl.c", "-o", fake)
    launcher = [*QEMU[1:], "-E", f"LD_PRELOAD={fake}", aarch64 / "phone/tmpc-launch"]
    stock = phone.settings()
    done = bench.launch(*launcher, "time-switch", "--repeats", 2, program=QEMU[0])
    assert None not in json.loads(done.stdout)["effect_s"]
    assert phone.history()[-2:] == [305e6, 587e6]
    assert json.loads(bench.launch(*launcher, "check", program=QEMU[0]).stdout)["counter"]
    assert phone.settings() == stock
