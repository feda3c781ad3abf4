"""`tmpc reproduce`: its inputs, its failures and its files."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typst
from json_keys import lost_keys
from reproduction_runs import LazyResults, lazy_results

from experiments import RunSpec
from experiments.cli import main
from experiments.reproduction import scope
from experiments.reproduction.facts import boards, robustness
from experiments.reproduction.markup import to_typst
from experiments.reproduction.observations.paper import t11
from experiments.reproduction.outputs import publish
from experiments.reproduction.plots import PLOTS, save_figures
from experiments.reproduction.points import points
from experiments.reproduction.report import DERIVATION
from experiments.reproduction.results import Results, collect
from experiments.reproduction.runs import EXPERIMENTS, tokens
from experiments.reproduction.runs.phones import READINGS, budget
from experiments.reproduction.runs.solvers import OneStateQP
from experiments.reproduction.scope import Scope
from experiments.sweeps import Cluster
from tmpc.reduction import ClockProblem, ReducedMPC

DATA = Path(__file__).parents[3] / "shared" / "data"
SHORTCUTS = {
    "ztt.power_weight": 0.8,
    "ztt.training_steps": 30,
    "workload.prompt_tokens": 2,
    "model.num_hidden_layers": 4,
}
TINY = scope.QUICK._replace(
    tokens=16,
    seeds=2,
    budgets=(0.05,),
    latencies=2,
    stall_powers=2,
    draws=2,
    plants=2,
    boards=2,
    requests=4,
    shortcuts=dict.fromkeys(scope.PHONES, SHORTCUTS),
)


def report_text(folder):
    """Every string that the report shows, each as Typst itself holds it."""
    probe = folder / "typst" / "probe.typ"
    rules = "#show text: it => [#it#metadata(it.text)<shown>]\n"
    probe.write_text(rules + '#include "report.typ"\n')
    found = typst.query(str(probe), "<shown>", field="value", root=str(folder))
    probe.unlink()
    return json.loads(found)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--set", "device.stall_power=1"], "stall_power_share"),
        (["--set", "stall_power_share=7"], "stall_power_share"),
        (["--set", "device=jetson-tx2"], "chooses this itself"),
        (["--set", "seed=3"], "use --seed"),
        (["--seed", "-1"], "seed"),
        (["--data", "no such folder"], "is not a folder"),
        (["--workers", "0"], "workers"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(flags, message, tmp_path, capsys):
    assert main(["reproduce", "--out", str(tmp_path / "out"), *flags]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_missing_data_files_are_named_and_an_unwritable_folder_is_refused(tmp_path, capsys):
    (tmp_path / "orin_nx_qwen").mkdir()
    blocker = tmp_path / "orin_nx_qwen" / "latency.csv"
    blocker.touch()
    flags = ["--json", "--data", str(tmp_path), "--out", str(blocker / "out")]
    assert main(["reproduce", *flags]) == 2
    printed = capsys.readouterr()
    assert "cannot be written" in json.loads(printed.out)["error"]
    assert "lacks orin_nx_qwen/power.csv, tx2_vgg19/latency.csv" in printed.err
    assert not Scope.of(data=tmp_path).data_files()
    assert not Scope.of().missing_data()


def test_a_setting_reaches_every_plant_but_leaves_the_quiet_runs_quiet():
    settings = {"leakage_w": 0.3, "background.quiet_load": 0.9}
    for name, keywords in points(Scope.of(quick=True, settings=settings)):
        if name not in ("ablation", "chat", "reduction", "heat_limits"):
            run = keywords.get("spec", keywords)
            assert run["settings"]["device.leakage_w"] == 0.3
            if "background" in run:
                is_loaded = run["background"] != "none"
                assert ("background.quiet_load" in run["settings"]) == is_loaded


def test_the_best_fixed_clock_is_held_only_to_the_whole_runs_budget():
    spec = Scope.of(quick=True).spec(num_hidden_layers=2, prompt_tokens=8, tokens=30)
    fixed = next(row for row in budget(spec, scope.PAPER) if row["governor"] == "best-fixed")
    assert spec.plant.saving(spec.run("best-fixed")) < fixed["saving"]
    assert fixed["slowdown"] <= spec.max_slowdown


def test_chat_is_summarised_by_board_and_either_phase_can_miss_the_budget():
    columns = [
        "seed",
        "governor",
        "saving",
        "optimum_saving",
        "prefill_slowdown",
        "decode_slowdown",
    ]
    rows = [
        (0, "tmpc", 0.18, 0.2, 0.08, 0.01),
        (1, "tmpc", 0.07, 0.1, 0.01, 0.07),
        (2, "tmpc", 0.0, 0.02, 0.05, 0.05),  # too little to save for a share
        *((seed, "best-fixed", 0.01, 0.1, 0.0, 0.0) for seed in range(3)),
    ]
    same = {"settings": 9, "requests": 5, "max_slowdown": 0.05, "first_token_slowdown": 0.0}
    runs = pd.DataFrame(rows, columns=columns).assign(**same)

    facts = boards.chat(Results(Scope.of(), {"chat": runs}))

    assert (facts["boards"], facts["worthwhile"], facts["behind_fixed"]) == (3, 2, 1)
    ours = facts["governors"]["tmpc"]
    assert (ours["saving"], ours["share"], ours["least_share"]) == ("7.0%", "80%", "70%")
    assert (ours["prefill"], ours["decode"]) == (["5.0%", "8.0%"], ["5.0%", "7.0%"])
    assert ours["kept"] == 1


@pytest.mark.slow
def test_the_changed_budget_reaches_the_boards_and_their_yardsticks_keep_it(monkeypatch):
    monkeypatch.setattr(scope, "QUICK", TINY)
    tight, wide = (lazy_results({"max_slowdown": limit})["chat"] for limit in (0.02, 0.2))
    for runs, limit in ((tight, 0.02), (wide, 0.2)):
        assert (runs["requests"] == TINY.requests).all()
        assert (runs.groupby("governor").size() == TINY.boards).all()
        searched = runs[runs["governor"].isin(["best-fixed", "step-oracle"])]
        assert searched[["prefill_slowdown", "decode_slowdown"]].max(axis=None) <= limit + 1e-9
        assert (searched["saving"] <= searched["optimum_saving"]).all()
    assert wide["optimum_saving"].sum() > tight["optimum_saving"].sum()


def test_the_derivation_becomes_typst():
    page = "# T\n\nSee. Then **a #b** $x_{i+1}^2 \\le \\frac{a}{bc}$.\n\n"
    page += "## H\n\n$$\n\\lvert w \\rvert\n$$"
    assert to_typst(page).split("\n\n") == [
        "Then #strong[a \\#b]; $x_(i + 1)^(2) <= frac(a, b c)$.",
        "== H",
        "$ abs( w ) $\n",
    ]
    with pytest.raises(ValueError, match="oint"):
        to_typst("# T\n\nSee. $\\oint$")


def test_the_derivations_gain_is_the_controllers():
    row = lazy_results({"turboinfer.input_weight": 3})["tube"].iloc[0]
    q, r = row["q"], row["r"]
    assert r"p = \frac{q + \sqrt{q^2 + 4 q r}}{2}, \quad k = \frac{p}{r + p}" in (
        DERIVATION.read_text(encoding="utf-8")
    )
    p = (q + (q**2 + 4 * q * r) ** 0.5) / 2
    assert (r, row["k"], row["radius"]) == pytest.approx((3, p / (r + p), row["W"] * (r + p) / p))


def test_the_tube_mpc_is_the_clipped_gain_as_the_derivation_says():
    rows = lazy_results().select("tube", law="turboinfer")
    assert rows["u"].abs().max() == pytest.approx(rows["U"].iloc[0])
    clipped = (rows["k"] * rows["s"]).clip(-rows["U"], rows["U"])
    assert list(rows["u"]) == pytest.approx(list(clipped), abs=1e-9)


def test_osqp_solves_the_same_reduced_problem_that_is_timed_against_it():
    problem = ClockProblem()
    exact, iterative = ReducedMPC(problem), OneStateQP(problem)
    states = np.random.default_rng(0).uniform([0, -1, 30], [problem.ladder_width, 1, 44], (50, 3))
    for state in states.tolist():
        assert iterative.step(*state) == pytest.approx(exact.step(*state), abs=1e-7)


def test_the_disturbance_is_the_change_of_kernel_unless_each_has_a_state():
    changes = {"tokens": 5, "num_hidden_layers": 2, "timing_noise": 0, "share_phase_ids": True}
    at_the_top = {f"{law}.sweet_spot": 1e-9 for law in READINGS}
    spec = RunSpec().updated(changes | at_the_top | {"prompt_tokens": 1})
    shared, own = tokens.disturbance(spec, "")
    assert shared["within"] < 0.6
    assert own["within"] > 0.95


def test_failures_and_changes_are_shown_as_plain_text(tmp_path):
    name, error = '#panic("x") *b* $_ <a> @c', '] #read("none") `\\ // no'
    stale = tmp_path / "figures" / "map.svg"
    stale.parent.mkdir()
    stale.write_text("an earlier run's")
    failures = dict.fromkeys([*EXPERIMENTS, "solver_times"], error)
    results = Results(Scope.of(settings={"model.name": name}), failures=failures)

    outcome = publish(results, tmp_path, {})

    statuses = {claim["id"]: claim["status"] for claim in outcome.claims}
    assert {key for key, status in statuses.items() if status != "failed"} == {"T7", "T8"}
    assert not stale.exists()
    shown = report_text(tmp_path)
    assert error in shown
    assert f"model.name={json.dumps(name)}" in shown
    assert "Missing" in shown


@pytest.mark.slow
def test_one_failed_point_fails_its_experiment_only(tmp_path, monkeypatch):
    queue = [("tube", {"spec": RunSpec(settings={"tokens": n}).to_json()}) for n in (1, 0)]
    queue.append(("reduction", {"seed": 0, "samples": 5}))
    monkeypatch.setattr("experiments.reproduction.results.points", lambda scope: queue)
    for reused in (0, 2):
        with Cluster(workers=1) as cluster:
            results, counts = collect(Scope.of(), tmp_path, cluster)
        assert (counts["reused"], counts["failed"]) == (reused, 1)
        assert list(results.frames) == ["reduction"]
        assert "tokens" in results.failures["tube"]


@pytest.mark.slow
def test_two_runs_agree_on_everything_but_timings(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(scope, "QUICK", TINY)
    for workers in "12":
        flags = ["--quick", "--json", "--seed", "4", "--set", "stall_power_share=0.9"]
        flags += ["--workers", workers, "--out", str(tmp_path / workers)]
        assert main(["reproduce", *flags]) == 0
    first, second = map(json.loads, capsys.readouterr().out.splitlines())
    one, two = tmp_path / "1", tmp_path / "2"

    assert len(first["claims"]) == 30
    assert lost_keys("reproduce", first) == []
    for ours, again in zip(first["claims"], second["claims"], strict=True):
        assert ours == again or (ours["id"], ours["status"]) == ("T12", again["status"])
    files = [one / "manifest.json", *one.glob("figures/*"), *one.glob("rows/*")]
    differing = [f.name for f in files if f.read_bytes() != (two / f.relative_to(one)).read_bytes()]
    assert differing == ["solver_times.csv"]

    drawn = set(PLOTS) - {"held_out", "heat"}
    assert {path.stem for path in one.glob("figures/*.svg")} == drawn
    assert all(len(pd.read_csv(one / "figures" / f"{name}.csv")) for name in drawn)
    manifest = json.loads((one / "manifest.json").read_text())
    assert manifest["settings"] == {"device.stall_power_share": 0.9}
    assert manifest["seeds"] == [4, 5]
    shown = report_text(one)
    assert {"device.stall_power_share=0.9", "Absent"} <= set(shown)
    assert "Missing" not in shown
    for table in ("headline", "paper_headline"):
        ours = next(row for row in first[table] if row["governor"] == "tmpc")
        assert f"{ours['saving']:.1%}" in shown
    chat = pd.read_csv(one / "rows" / "chat.csv").groupby("governor")["saving"].median()
    assert {f"{chat[name]:.1%}" for name in ("tmpc", "step-oracle")} <= set(shown)
    published, under_its_own, *_, under_the_pixels = first["power_savings"]
    assert (published["quiet"], published["loaded"]) == ([0.426], [0.483])
    assert under_its_own["quiet"][0] > 2 * under_the_pixels["quiet"][0] > 0


@pytest.mark.slow
@pytest.mark.skipif(not DATA.is_dir(), reason="the measured data sets are not beside the checkout")
def test_a_data_set_is_used_and_the_others_are_absent(tmp_path, monkeypatch):
    shutil.copytree(DATA / "tx2_vgg19", tmp_path / "data" / "tx2_vgg19")
    chosen = Scope.of(quick=True, data=tmp_path / "data")
    queue = [point for point in points(chosen) if point[0] == "validation"]
    with monkeypatch.context() as patch, Cluster(workers=1) as cluster:
        patch.setattr("experiments.reproduction.results.points", lambda scope: queue)
        results, _ = collect(chosen, tmp_path, cluster)

    absent = robustness.validation(results)["absent"]
    assert "orin_nx_qwen" in absent
    assert "tx2_vgg19" not in absent
    assert t11(LazyResults(chosen, results.frames))["board"] > 0.9
    assert {"held_out", "heat"} <= set(save_figures(results, tmp_path / "figures"))
