"""The command that rewrites the manual's tables."""

import math
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from manual import PAGES, ROOT

from experiments.study import step_replays, tables
from experiments.study.figures.__main__ import BLOCKS, main
from experiments.study.figures.blocks import Manual
from experiments.study.figures.layout import POINTS, Measure
from experiments.study.figures.plants import TABLES
from tmpc.errors import InputError


def marked(name, text=""):
    return f"<!-- begin figures: {name} -->\n{text}<!-- end figures: {name} -->\n"


def contents(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


@pytest.fixture
def copy(tmp_path):
    shutil.copy(ROOT / "README.md", tmp_path)
    shutil.copytree(ROOT / "docs", tmp_path / "docs")
    return tmp_path


def test_only_the_named_blocks_change(tmp_path):
    def page(a):
        b = marked("b", "kept\n")
        return f"µ before\n{marked('a', a)}between\n{b}{marked('a', a)}<!-- a remark -->\nafter"

    (readme := tmp_path / "README.md").write_text(page("old\nlines\n"), encoding="utf-8")
    for _ in range(2):
        Manual(tmp_path, ["a", "b"]).rewrite({"a": r"new \1"})
        assert readme.read_text(encoding="utf-8") == page("\nnew \\1\n\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("<!-- begin figures: a -->\nprose\n", "line 1: a begins here, but has no end"),
        ("prose\n<!-- end figures: a -->\n", "line 2: a ends here, but has no begin"),
        ("<!-- begin figures: a -->\nprose\n" + marked("a"), "line 1: a begins here"),
        ("<!-- begin figures: a -->\nprose\n<!-- end figures: b -->\n", "line 1: a begins here"),
        (marked("a").replace("a -->", "a ->", 1), "line 1: a damaged marker"),
        (marked("a").replace("<!-- end", "<!- end"), "line 1: a begins here"),
        (marked("c"), "line 1: no block is named c"),
        (marked("a"), "no page has the marker <!-- begin figures: b -->"),
    ],
)
def test_a_marker_that_is_amiss_is_named(tmp_path, text, message):
    (tmp_path / "README.md").write_text(text)
    with pytest.raises(InputError, match=message):
        Manual(tmp_path, ["a", "b"])


def test_a_damaged_marker_stops_the_command_before_any_page_changes(copy):
    page = copy / "docs/results.md"
    page.write_text(PAGES[page.name].replace("<!-- end figures: thermal -->", ""), encoding="utf-8")
    before = contents(copy)
    with pytest.raises(SystemExit, match=r"results\.md: line \d+: thermal begins here"):
        main(["saving", "--plants", "1", "--root", str(copy)])
    assert contents(copy) == before


@pytest.mark.slow
def test_the_command_rewrites_a_table_with_its_method(copy, capsys):
    before = contents(copy)
    main(["ablation", "--plants", "1", "--workers", "1", "--root", str(copy)])
    (page,) = (path for path, data in contents(copy).items() if data != before[path])
    text = page.read_text(encoding="utf-8")
    run = tables.score(tables.FIRST_SEED, tables.ABLATION["without learning"])
    assert f"| Without learning | {run.share:.0%} |" in text
    assert "seeds 400,000 to 400,000. Made by `./run.sh figures ablation --plants 1`" in text
    assert "| ablation: 1 plants |" in capsys.readouterr().out


def test_the_manual_has_every_block_and_the_study_every_row():
    Manual(ROOT, BLOCKS)
    for part, table in TABLES.items():
        assert table.cases.keys() <= tables.PARTS[part].cases.keys()
        assert {*table.least} <= {(case, each) for case in table.cases for each in table.measures}


def test_a_figure_that_misses_its_aim_is_bold():
    scores = [SimpleNamespace(x=x) for x in (0.01, math.nan, 0.03)]
    assert Measure("x").cell(scores) == "2"
    assert Measure("x", 50, least=0.019, most=0.021).cell(scores) == "2%"
    assert Measure("x", 0, least=0.02).cell(scores) == "**1%**"
    assert Measure("x", 100, POINTS, most=0.02).cell(scores) == "**+3.00**"
    assert Measure("x", 50).cell(scores[1:2]) == "none"


@pytest.mark.parametrize(("budget", "saving"), [(0.03, 0.0), (0.05, 0.168), (0.25, 0.4)])
def test_the_best_fixed_clock_keeps_the_budget(budget, saving):
    hz, time_s = np.array([[5e8], [8e8], [1e9]]), np.array([0.06, 0.052, 0.05])
    curve = step_replays.Curve(["gpu"], hz, time_s, np.array([5.0, 8.0, 10.0]))
    assert step_replays.best_fixed_saving(curve, budget) == pytest.approx(saving)
