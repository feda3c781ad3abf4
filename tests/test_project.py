"""Promises about the project as a whole: its imports, and its manual's examples."""

import graphlib
import re
import subprocess
import sys

import grimp
import pytest
from manual import PAGES, ROOT, blocks, pages_with

# Where each kind of example is run. Any page may have the first three.
ANYWHERE = {"python", "sh", "text"}  # here; test_manual_commands.py; equations and sample tables
ELSEWHERE = {
    ("adapters.md", "py"): "runtime_bridge/adapters/test_adapter_examples.py",
    ("android.md", "cmake"): "runtime_bridge/native/test_exported_builds.py",
    ("session.md", "c"): "runtime_bridge/test_session_in_c.py",
    ("formats.md", "json"): "test_manual_commands.py",
    ("research.md", "py"): "test_manual_commands.py",
    ("research.md", "toml"): "test_manual_commands.py",
    ("service.md", "toml"): "runtime_bridge/commands/test_install.py",
    ("sweeps.md", "py"): "test_manual_commands.py",
    ("sweeps.md", "toml"): "test_manual_commands.py",
}


def python(script):
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_imports_run_one_way():
    script = "from importlinter.cli import lint_imports as lint; exit(lint(no_cache=True))"
    assert "1 kept, 0 broken" in python(script)


@pytest.mark.slow
def test_the_tests_of_signals_pass_in_a_background_job():
    tests = "tests/runtime_bridge/native/test_launcher.py -k signals_reach --timeout 60"
    script = f'trap "" INT HUP QUIT; exec "$0" -m pytest -q {tests}'
    done = subprocess.run(["sh", "-c", script, sys.executable], cwd=ROOT, capture_output=True)
    assert done.returncode == 0, done.stdout.decode()


def test_no_modules_import_each_other_in_a_circle():
    """Imports inside functions, and those for types alone, count too."""
    packages = ("tmpc", "plant_models", "runtime_bridge", "experiments")
    graph = grimp.build_graph(*packages, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert "experiments.plots" in imports["experiments.comparison"]
    graphlib.TopologicalSorter(imports).prepare()  # its error lists a circle
    for package in filter(graph.find_children, graph.modules):  # nor do whole subpackages
        assert not graph.nominate_cycle_breakers(package)


def test_importing_and_designing_load_no_heavy_library():
    loaded = python("import sys, tmpc; tmpc.design([1e8, 2e8]).controller(); print(*sys.modules)")
    assert "tmpc._native" in loaded.split()
    assert not {"cvxpy", "control", "matplotlib", "scipy", "osqp"} & set(loaded.split())


def test_the_commands_that_act_on_a_device_load_none_of_the_research_stack():
    names = ["run", "probe", "measure", "restore", "export", "proxy", "install"]
    script = f"import sys, tmpc.__main__ as m; m.parser_for({names}); print(*sys.modules)"
    loaded = set(python(script).split())
    assert {f"runtime_bridge.commands.{name}" for name in names} <= loaded
    research = {"experiments", "plant_models", "matplotlib", "pandas", "scipy", "dask", "control"}
    assert not research & loaded


@pytest.mark.parametrize("page", pages_with("python"))
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    exec(compile("\n".join(blocks(page, "python")), page, "exec"), {"__name__": "__main__"})


def test_every_kind_of_example_has_its_test():
    fenced = {
        (page, language)
        for page, text in PAGES.items()
        for language in re.findall(r"^ *```(.*)", text, re.M)[::2]
    }
    assert {each for each in fenced if each[1] not in ANYWHERE} == ELSEWHERE.keys()
    for (page, _), test in ELSEWHERE.items():
        assert page in (ROOT / "tests" / test).read_text(encoding="utf-8")


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    folder = ROOT if page == "README.md" else ROOT / "docs"
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", PAGES[page])
    assert [target for target in targets if not (folder / target).exists()] == []


@pytest.mark.parametrize("page", PAGES)
def test_the_source_files_named_exist(page):
    packages = "tmpc|plant_models|runtime_bridge|experiments|tests|examples|\\.ci"
    named = re.findall(rf"`((?:{packages})/[\w./-]*)`", PAGES[page])
    built = {"experiments/paper/"}  # only in a wheel
    assert [path for path in named if path not in built and not (ROOT / path).exists()] == []
