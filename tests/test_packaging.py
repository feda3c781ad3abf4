"""The distribution, installed as users install it and run outside the checkout."""

import functools
import json
import os
import shutil
import subprocess
import sys
import tarfile
import warnings
import zipfile
from pathlib import Path

import pytest
from device_trees import jetson_orin
from shim_programs import decoder_on_fake_driver
from sweep_points import TINY_TOML

pytestmark = pytest.mark.packaging

ROOT = Path(__file__).parents[1]


def run(*command, cwd=None, **env):
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, env=os.environ | env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """What pip can be given, each made from a repository of the working tree's files."""
    work = tmp_path_factory.mktemp("dist")
    repository = work / "repository"
    listed = run("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=ROOT)
    for name in listed.split("\0"):
        if (ROOT / name).is_file():
            (repository / name).parent.mkdir(parents=True, exist_ok=True)
            (repository / name).write_bytes((ROOT / name).read_bytes())
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for step in (("init",), ("add", "."), ("commit", "--no-gpg-sign", "-m", "test")):
        run("git", *identity, *step, cwd=repository)
    run(sys.executable, "-m", "build", "--outdir", work, repository)
    return {
        "wheel": f"{next(work.glob('*.whl'))}[all]",
        "sdist": next(work.glob("*.tar.gz")),
        "git": f"git+{repository.as_uri()}",
    }


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    run(sys.executable, "-m", "venv", folder)
    return folder / "bin"


@pytest.fixture(scope="module")
def install(sources, environment):
    """Installs from one source in place of the last, and returns the `tmpc` command."""

    @functools.lru_cache(maxsize=1)
    def install(source):
        for step in (("uninstall", "-y", "tmpc"), ("install", sources[source])):
            run(environment / "python", "-m", "pip", *step, cwd=environment)
        return environment / "tmpc"

    return install


@pytest.fixture(autouse=True)
def _own_experiments(tmp_path):
    (tmp_path / "experiments").mkdir()
    (tmp_path / "experiments/__init__.py").write_text("raise SystemExit('the wrong experiments')")


@pytest.fixture
def answer(install, tmp_path):
    """The JSON of one of the wheel's commands, run beside the user's `experiments`."""

    def answer(command, *flags, within=()):
        words = (*within, install("wheel"), command, "--json", *flags)
        return json.loads(run(*words, cwd=tmp_path, PYTHONPATH=str(tmp_path)))

    return answer


def offline():
    """The words that run a command with no network but a loopback of its own."""
    loopback = (
        "import fcntl, os, socket, struct, sys;"
        "fcntl.ioctl(socket.socket(), 0x8914, struct.pack('16sH22x', b'lo', 1));"  # sets it up
        "os.execvp(sys.argv[1], sys.argv[1:])"
    )
    words = ("unshare", "--map-root-user", "--net", sys.executable, "-c", loopback)
    if shutil.which("unshare") and not subprocess.run([*words, "true"]).returncode:
        return words
    warnings.warn("no network namespace is allowed here, so the run is not cut off", stacklevel=2)
    return ()


# The wheel comes last, so that the others show that the extra is not needed.
@pytest.mark.parametrize("source", ["sdist", "git", "wheel"])
def test_runs_beside_a_users_own_experiments(source, install, environment, tmp_path):
    python = environment / "python"
    flags = ("compare", "--json", "--governors", "top,turboinfer,tmpc", "--out", "out")
    for command in ((install(source),), (python, "-m", "tmpc")):
        printed = run(*command, *flags, cwd=tmp_path, PYTHONPATH=str(tmp_path))
        top, *ours = json.loads(printed)["results"]
        assert all(row["energy_j_per_token"] < top["energy_j_per_token"] for row in ours)
    assert list((tmp_path / "out").glob("*.png"))

    script = (
        "import tmpc, plant_models, runtime_bridge;"
        "mpc = tmpc.TubeMPC([[1]], [[-1]], [[1]], [[1]], input_bounds=1, disturbance=0.1);"
        "print(mpc.control([3.0])[0])"
    )
    assert float(run(python, "-c", script, cwd=tmp_path)) == pytest.approx(1)
    if source == "wheel":
        installed = run(python, "-m", "pip", "list", "--format=freeze", cwd=tmp_path).lower()
        assert "cvxpy==" in installed
        assert not any(stack in installed for stack in ("torch", "llama", "tvm", "onnx"))


def test_the_wheel_reproduces_the_paper_offline_and_resumes(answer, tmp_path):
    first, again = (answer("reproduce", "--quick", "--out", "r", within=offline()) for _ in "12")
    assert (first["failures"], len(first["claims"])) == ({}, 30)
    assert (again["computed"], again["reused"]) == (0, first["points"])
    assert again["headline"] == first["headline"]
    assert (tmp_path / "r/report.pdf").read_bytes().startswith(b"%PDF")
    # The typesetter fetches any package that a page imports.
    assert not any('"@' in page.read_text("utf-8") for page in tmp_path.glob("r/typst/*.typ"))


def test_the_wheel_sweeps(answer, tmp_path):
    (tmp_path / "s.toml").write_text(f"{TINY_TOML}\n[grid]\nmax_slowdown = [0.05, 0.1]\n")
    swept = answer("sweep", "s.toml", "--out", "study", "--workers", 1)
    assert (swept["points"], swept["computed"], swept["failed"]) == (2, 2, 0)


def test_the_wheel_records_an_unmodified_program(answer, tmp_path):
    seen = answer("run", "--shadow", "--trace", "t", "--", decoder_on_fake_driver(), 12, 5)
    assert (seen["tokens"], seen["kernels"]) == (12, 12 * 5 * 2)
    assert (tmp_path / "t").stat().st_size


def test_the_wheel_exports_every_source_that_the_checkout_does(answer, tmp_path):
    profile = ROOT / "tests/released/files/profile-v1.toml"
    answer("export", "--profile", profile, "--out", "wheel")
    flags = ("export", "--profile", profile, "--out", tmp_path / "checkout")
    run(sys.executable, "-m", "tmpc", *flags, cwd=ROOT)
    wheel, checkout = (
        {path.relative_to(top): path.read_bytes() for path in top.rglob("*") if path.is_file()}
        for top in (tmp_path / "wheel", tmp_path / "checkout")
    )
    assert {Path("core/tmpc.h"), Path("native/magisk/service.sh")} <= wheel.keys()
    assert wheel == checkout


def test_the_wheel_installs_a_service_that_opens_the_clocks(answer, tmp_path):
    board = jetson_orin(tmp_path / "board")
    assert "gpu" in answer("install", "--root", board)["clocks"]
    assert json.loads(run(board / "usr/local/lib/tmpc/tmpc-launch", "check"))["clocks"]


def test_the_wheel_holds_no_gpl_file(sources):
    mark = b"SPDX-License-Identifier: GPL"
    assert mark in (ROOT / "runtime_bridge/kernel_module/tmpc_clock.c").read_bytes()
    with zipfile.ZipFile(sources["wheel"].removesuffix("[all]")) as wheel:
        names = wheel.namelist()
        assert not [name for name in names if "kernel_module" in name or mark in wheel.read(name)]


def test_the_sdist_holds_the_licence_and_the_c_core(sources):
    with tarfile.open(sources["sdist"]) as archive:
        names = {name.split("/", 1)[-1] for name in archive.getnames()}
    assert {"LICENSE", "tmpc/core/tmpc.h", "tmpc/core/budget.h"} <= names
