"""`tmpc export`, as far as it goes without a compiler."""

import json

import pytest
from device_trees import contents
from three_clocks import ThreeClocks

from tmpc.__main__ import main


@pytest.fixture
def export(bench, phone, capsys):
    phone.profile().save(bench.folder / "phone.toml")

    def run(*flags, out="out"):
        places = ["--profile", str(bench.folder / "phone.toml"), "--out", str(bench.folder / out)]
        return main(["export", *places, *flags]), *capsys.readouterr()

    return run


def plan_of(folder):
    rows = (line.split("\t") for line in (folder / "device.plan").read_text().splitlines())
    return {key: fields for key, *fields in rows}


def test_the_plan_has_the_governor_that_was_asked_for(bench, export):
    status, output, _ = export("--max-slowdown", "10%", "--temperature-limit", "60", "--json")
    assert (status, json.loads(output)["law"]) == (0, "tmpc")
    plan = plan_of(bench.folder / "out")
    assert float(plan["design.max_slowdown"][0]) == 0.1
    assert (plan["design.temperature_limit_c"], plan["hooks"]) == (["60"], ["tokens"])
    assert "counter" not in plan
    checked = bench.launch("check", "--plan", "out/device.plan")
    assert json.loads(checked.stdout)["hz"] == 587e6


def test_the_plan_has_every_clock_and_the_power_sensor(bench):
    board = ThreeClocks(bench.folder)
    main(["export", "--profile", str(board.profile_path), "--out", str(bench.folder / "out")])
    checked = json.loads(bench.launch("check", "--plan", "out/device.plan").stdout)
    assert [each["hz"] for each in checked["clocks"]] == [306e6, 730e6, 1600e6]
    assert checked["watts"] == 5


def test_it_names_only_the_clocks_that_the_law_governs(bench, capsys):
    places = ["--profile", str(ThreeClocks(bench.folder).profile_path), "--out", str(bench.folder)]
    for law, clocks in (("tmpc", ["gpu", "cpu", "memory"]), ("turboinfer", ["gpu"])):
        assert main(["export", *places, "--law", law, "--json"]) == 0
        assert json.loads(capsys.readouterr().out)["clocks"] == clocks


def test_the_papers_law_gets_its_counter_or_a_warning(bench, export):
    assert "without --sweet-spot and --hooks synchronous" in export("--law", "turboinfer")[2]
    assert not export("--law", "turboinfer", "--sweet-spot", "150", "--hooks", "synchronous")[2]
    assert plan_of(bench.folder / "out")["counter"] == ["kgsl"]


def test_exporting_again_replaces_its_own_files_only(bench, export):
    export()
    out = bench.folder / "out"
    (out / "notes.txt").write_text("mine")
    first = contents(out)
    (out / "core/retired.c").touch()
    assert export()[0] == 0
    assert contents(out) == first


@pytest.mark.parametrize("name", ["CMakeLists.txt", "core/main.c"])
def test_someone_elses_project_is_left_alone(bench, export, name):
    (theirs := bench.folder / "out" / name).parent.mkdir(parents=True)
    theirs.write_text("theirs")
    status, _, errors = export()
    assert (status, contents(bench.folder / "out")) == (2, {theirs: b"theirs"})
    assert "is not from an earlier export" in errors


@pytest.mark.parametrize(
    ("flags", "out", "message"),
    [
        (["--max-slowdown", "-1"], "out", "max_slowdown"),
        (["--trace", "run.trace"], "out", "must be an absolute path"),
        (["--profile", "absent.toml"], "out", "absent.toml: cannot be read"),
        ([], "phone.toml", "cannot be written"),
    ],
)
def test_bad_input_writes_nothing(bench, export, flags, out, message):
    before = contents(bench.folder)
    status, _, errors = export(*flags, out=out)
    assert (status, contents(bench.folder)) == (2, before)
    assert message in errors


def test_the_patch_for_mlc_llm_comes_with_its_header(bench, export):
    export()
    assert {path.suffix for path in (bench.folder / "out/native/mlc").iterdir()} == {".h", ".patch"}
