"""The distribution, installed as users install it and run outside the checkout."""

import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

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


# The wheel comes last, so that the others show that the extra is not needed.
@pytest.mark.parametrize("source", ["sdist", "git", "wheel"])
def test_runs_beside_a_users_own_experiments(source, sources, environment, tmp_path):
    python = environment / "python"
    run(python, "-m", "pip", "uninstall", "-y", "tmpc", cwd=tmp_path)
    run(python, "-m", "pip", "install", sources[source], cwd=tmp_path)
    (tmp_path / "experiments").mkdir()
    (tmp_path / "experiments/__init__.py").write_text("raise SystemExit('the wrong experiments')")

    flags = ("compare", "--json", "--governors", "top,turboinfer,tmpc", "--out", "out")
    for command in ((environment / "tmpc",), (python, "-m", "tmpc")):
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


def test_the_sdist_holds_the_licence_and_the_c_core(sources):
    with tarfile.open(sources["sdist"]) as archive:
        names = {name.split("/", 1)[-1] for name in archive.getnames()}
    assert {"LICENSE", "tmpc/core/tmpc.h", "tmpc/core/budget.h"} <= names
