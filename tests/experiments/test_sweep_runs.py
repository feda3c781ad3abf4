"""Running points on one shared cluster: rows, reuse, files and failures."""

import json
import shutil
import signal

import pandas as pd
import psutil
import pytest
from sweep_points import GOVERNOR, ROOT, TINY, TINY_TOML, fatal_at, needs, powers, read

from experiments import compare
from experiments.sweeps import (
    Cluster,
    InputFile,
    Sweep,
    content,
    run_points,
    runner,
    simulation,
    summarise,
)
from experiments.sweeps.parquet import write_parquet
from experiments.sweeps.store import CACHE
from tmpc.errors import InputError


@pytest.fixture(scope="module")
def cluster():
    with Cluster(workers=1) as shared:
        yield shared


@pytest.fixture
def run(cluster, tmp_path):
    return lambda function, points: run_points(function, points, tmp_path / "out", cluster=cluster)


@pytest.fixture
def study(cluster, tmp_path):
    def run(grid, **fixed):
        tables = {"fixed": TINY | fixed, "grid": grid}
        return Sweep.parse(tables, folder=tmp_path).run(tmp_path / "out", cluster=cluster)

    return run


def counts(outcome):
    return outcome.computed, outcome.reused, outcome.failed


def test_only_missing_points_are_computed_and_only_current_ones_listed(run):
    first = run(powers, ({"x": x, "count": 2} for x in (2, 3)))
    second = run(powers, [{"count": 2.0, "x": x} for x in (5, 3.0, 5)])
    assert (counts(first), counts(second)) == ((2, 0, 0), (1, 1, 0))
    assert pd.read_parquet(second.path)["value"].tolist() == [5, 25, 3, 9]
    assert first.frame()["value"].tolist() == [2, 4, 3, 9]


def test_progress_in_a_log_is_rare_plain_lines(run, capsys, monkeypatch):
    run(powers, [{"x": x} for x in range(3)])
    assert not capsys.readouterr().err
    monkeypatch.setattr(runner, "_LOG_PERIOD_S", 1e-6)
    run(powers, [{"x": x} for x in range(6)])
    log = capsys.readouterr().err
    assert "\r" not in log
    assert log.splitlines()[-1].startswith("results: 100% 3/3 ")


def test_a_failed_point_is_recorded_and_tried_again(run, tmp_path):
    points = [{"path": str(tmp_path / "late"), "x": x} for x in (1, 0)]
    first = run(needs, points)
    assert counts(first) == (1, 0, 1)
    assert first.frame()["error"][0].startswith("FileNotFoundError")
    (tmp_path / "late").write_text("7")
    second = run(needs, points)
    assert counts(second) == (1, 1, 0)
    assert second.frame()["value"].tolist() == [7, 0]
    assert second.frame()["error"].isna().all()


def test_a_file_is_sent_and_keyed_by_its_content(run, tmp_path):
    for text, expected in (("a", (1, 0, 0)), ("b", (1, 0, 0)), ("a", (0, 1, 0))):
        (tmp_path / "f.txt").write_text(text)
        outcome = run(read, [{"path": InputFile(tmp_path / "f.txt")}])
        assert (counts(outcome), outcome.frame()["text"][0]) == (expected, text)
        assert not outcome.frame()["folder"][0].startswith(str(tmp_path))


def test_a_file_that_changes_after_it_is_keyed_is_refused(run, tmp_path):
    (tmp_path / "f.txt").write_text("keyed")
    file = InputFile(tmp_path / "f.txt")
    (tmp_path / "f.txt").write_text("edited")
    with pytest.raises(InputError, match="changed during the sweep"):
        run(read, [{"path": file}])


def test_columns_of_mixed_types_lose_nothing(run):
    frame = run(powers, [{"x": x, "count": 1} for x in (2**64 - 1, "text", [1, 2])]).frame()
    assert frame["x"].tolist() == [str(2**64 - 1), "text", "[1, 2]"]


def test_late_rows_may_widen_a_column_or_add_one(tmp_path):
    rows = [{"x": 1, "flag": None}] * 5000 + [{"x": 0.5, "flag": True, "new": "text"}]
    with open(tmp_path / "rows", "wb") as file:
        write_parquet(file, lambda: rows, {"version": 1})
    frame = pd.read_parquet(tmp_path / "rows")
    assert (frame["x"].sum(), frame.attrs) == (5000.5, {"version": 1})
    assert frame.iloc[-1].dropna().to_dict() == rows[-1]


def test_what_cannot_be_run_or_read_is_explained(run, tmp_path):
    with pytest.raises(InputError, match="must be like tcp://"):
        Cluster(scheduler="127.0.0.1")
    with pytest.raises(InputError, match="top level"):
        run(lambda: {}, [{}])
    (tmp_path / "out" / CACHE).parent.mkdir(parents=True)
    (tmp_path / "out" / CACHE).write_text("not a database" * 100)
    with pytest.raises(InputError, match="delete it"):
        run(powers, [{"x": 1}])


def test_every_server_listens_on_loopback(run):
    run(powers, [{"x": 1}])
    ours = [psutil.Process(), *psutil.Process().children(recursive=True)]
    listening = [s for each in ours for s in each.net_connections() if s.status == "LISTEN"]
    assert len(listening) >= 4  # a Dask port and an HTTP port, for the scheduler and the worker
    assert {socket.laddr.ip for socket in listening} == {"127.0.0.1"}


def test_rows_are_those_of_compare(study):
    names = ["oracle", "msm-adreno-tz", "tmpc"]
    grid = {"governor": names, "seed": [0, 1], "max_slowdown": [0.02, 0.2]}
    frame = study(grid, background="short-video", horizon=3).frame()
    assert len(frame) == 12
    settings = TINY | {"tmpc.horizon": 3, "background": "short-video", "governors": names}
    for (seed, budget), rows in frame.groupby(["seed", "max_slowdown"]):
        expected = compare(seed=seed, max_slowdown=budget, **settings).to_json()["results"]
        columns = ["governor", "energy_j_per_token", "slowdown", "saving", "decode_p95_s", "note"]
        assert rows[columns].to_dict("records") == [{c: r[c] for c in columns} for r in expected]
    assert {"tokens", "workload.tokens", "device.ambient_c", "tmpc_version"} < set(frame)
    unset = {"workload.weight_bits": 4.5, "model.hidden_size": 1536, "tmpc.kernel_capacity": 8192}
    assert frame[frame["governor"] == "tmpc"].iloc[0][list(unset)].to_dict() == unset


def test_a_folder_holds_the_latest_run_of_each_sweep_and_each_point_once(cluster, tmp_path):
    def run(file, text):
        (tmp_path / file).parent.mkdir(exist_ok=True)
        (tmp_path / file).write_text(f"{TINY_TOML}governor = 'top'\n{text}")
        own = Sweep.load(tmp_path / file).run(tmp_path / "out", cluster=cluster).frame()
        return own["seed"].tolist(), pd.read_parquet(tmp_path / "out")

    run("a.toml", "[grid]\nseed = [0, 1]")
    own, rows = run("b.toml", "[grid]\nseed = [1, 2]")
    assert (own, rows["seed"].tolist()) == ([1, 2], [0, 1, 2])
    assert rows["sweeps"].tolist() == ['["a"]', '["a", "b"]', '["b"]']
    assert run("a.toml", "[grid]\nseed = [3]")[1]["seed"].tolist() == [1, 2, 3]
    _, rows = run("other/a.toml", "ambient_c = 40\n[grid]\nseed = [3]")
    assert rows["sweeps"].tolist()[-2:] == ['["a"]', '["a-2"]']
    assert summarise(rows)["runs"].tolist() == [3, 1]


def test_an_edited_file_leaves_no_stale_row_under_another_sweeps_name(cluster, tmp_path):
    for name, base_w in (("a", 1), ("b", 2)):
        header = 'format = "tmpc-device"\nversion = 1\nfrequencies_hz = [3e8, 6e8]\n'
        (tmp_path / "d.toml").write_text(f"{header}base_power_w = {base_w}")
        study = Sweep.parse({"fixed": TINY | {"device": "d.toml"}}, name, tmp_path)
        study.run(tmp_path / "out", cluster=cluster)
    assert pd.read_parquet(tmp_path / "out")["device.base_power_w"].tolist() == [2]


def test_governors_at_one_point_share_the_oracles_search():
    simulation._references.cache_clear()
    grid = {"governor": ["top", "oracle", "tmpc"], "seed": [0, 1]}
    for point in Sweep.parse({"fixed": TINY, "grid": grid}).space.points():
        simulation.simulate_point(**point.keywords)
    assert simulation._references.cache_info().misses == 2


@pytest.mark.parametrize(
    ("device", "governor", "up_share"),
    [("oneplus-8", "msm-adreno-tz-1s", 0.5), ("oneplus-8-paper", "msm-adreno-tz", 0.05)],
)
def test_a_row_holds_the_options_that_the_adreno_governor_ran_with(device, governor, up_share):
    row = simulation.simulate_point(TINY | {"device": device}, 0, 0.05, governor, {})
    assert "1000 ms window" in row["note"]
    assert (row[f"{governor}.window_s"], row[f"{governor}.up_share"]) == (1.0, up_share)


def test_another_governors_option_repeats_a_row_but_not_its_work(study):
    outcome = study({"governor": ["top", "tmpc"], "tmpc.disturbance": [0, 0.5]})
    assert counts(outcome) == (4, 0, 0)
    assert outcome.frame().groupby("governor")["key"].nunique().to_dict() == {"top": 1, "tmpc": 2}
    assert counts(study({"governor": ["top", "tmpc"], "tmpc.disturbance": [0.2]})) == (1, 1, 0)


def test_the_stock_governors_options_reach_every_rows_comparison(study):
    plant = {"device": "jetson-agx-xavier", "tokens": 200}
    frame = study({"governor": ["top", "stock"], "stock.spins": [True, False]}, **plant).frame()
    swept = frame[frame["governor"] == "top"].set_index("stock.spins")["slowdown_against_stock"]
    assert swept[True] != swept[False]
    for spins in (True, False):
        compared = compare(governors=["top", "stock"], **TINY | plant | {"stock.spins": spins})
        assert swept[spins] == pytest.approx(compared["top"].slowdown_against_stock)


def test_a_changed_device_or_model_file_is_computed_again(study, tmp_path):
    device = (ROOT / "plant_models/data/devices/oneplus-8.toml").read_text()
    (tmp_path / "d.toml").write_text(device)
    config = {"model_type": "llama", "num_hidden_layers": 1, "num_attention_heads": 4}
    config |= {"hidden_size": 64, "intermediate_size": 64, "vocab_size": 100}
    (tmp_path / "llm").mkdir()
    (tmp_path / "llm/config.json").write_text(json.dumps(config))
    grid = {"device": ["oneplus-8", "d.toml"], "model": ["gemma2-2b", "llm"]}
    assert counts(study(grid, governor="top")) == (4, 0, 0)

    (tmp_path / "d.toml").write_text(device.replace("value = 1.3,", "value = 2.3,"))
    outcome = study(grid, governor="top")
    assert counts(outcome) == (2, 2, 0)
    assert outcome.frame()["device.base_power_w"].tolist() == [1.3, 1.3, 2.3, 2.3]
    (tmp_path / "llm/config.json").write_text(json.dumps(config | {"vocab_size": 200}))
    assert counts(study(grid, governor="top")) == (2, 2, 0)


def test_a_trace_is_replayed_and_keyed_by_its_content(cluster, tmp_path):
    energies_j = []
    for duration_us in (1000, 3000):
        lines = [f"k{n % 2},{5000 * n},{duration_us}" for n in range(12)]
        (tmp_path / "t.csv").write_text("\n".join(["name,start_us,duration_us", *lines]))
        study = Sweep.parse({"fixed": {"trace": "t.csv", "tokens": 4}}, folder=tmp_path)
        outcome = study.run(tmp_path / "out", cluster=cluster)
        assert counts(outcome) == (1, 0, 0)
        energies_j.append(outcome.frame()["gpu_energy_j_per_token"][0])
    assert energies_j[0] < energies_j[1]


def test_a_users_governor_travels_with_what_it_imports_and_reads(study, tmp_path):
    (tmp_path / "base.py").write_text(GOVERNOR)
    (tmp_path / "level.txt").write_text("0")
    (tmp_path / "g.py").write_text(
        "import base, pathlib\n"
        "def Mine(ladder, more):\n"
        "    level = int((pathlib.Path(__file__).parent / 'level.txt').read_text())\n"
        "    return base.Level(ladder, level + more)\n"
    )
    grid = {"governor": ["g.py:Mine"], "g.py:Mine.more": [0, 99]}
    first = study(grid)
    assert counts(first) == (1, 0, 1)
    assert first.frame()["governor"].tolist() == ["g.py:Mine"] * 2
    assert first.frame()["error"][1].startswith("base.py: line 11: IndexError")

    (tmp_path / "level.txt").write_text("4")
    assert study(grid).frame()["slowdown"][0] < first.frame()["slowdown"][0]
    (tmp_path / "base.py").write_text(GOVERNOR + "# edited")
    assert counts(study(grid)) == (1, 0, 1)
    assert counts(study(grid)) == (0, 1, 1)


def test_the_fingerprint_follows_code_and_data_but_not_figures(tmp_path, monkeypatch):
    for package in ("tmpc", "plant_models", "experiments"):
        ignored = shutil.ignore_patterns("__pycache__", "*.so")
        shutil.copytree(ROOT / package, tmp_path / package, ignore=ignored)
    seen = [content.source_fingerprint(__file__)]
    monkeypatch.setattr(content, "_ROOT", tmp_path)
    edited = ["plant_models/engine/run.py", "plant_models/data/devices/oneplus-8.toml"]
    for name in ["experiments/plots.py", *edited, "tmpc/core/budget.c", "experiments/search.py"]:
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes() + b"\n")
        seen.append(content.source_fingerprint(__file__))
    assert seen[0] == seen[1]
    assert len(set(seen)) == 5


def test_a_worker_with_other_code_is_refused(run, monkeypatch):
    monkeypatch.setattr(content, "source_fingerprint", lambda file: "another")
    with pytest.raises(InputError, match="has other code"):
        run(powers, [{"x": 1}])


@pytest.mark.slow
def test_a_point_that_kills_its_worker_fails_alone(run):
    outcome = run(fatal_at, [{"x": x, "fatal": 12} for x in range(40)])
    assert counts(outcome) == (39, 0, 1)
    assert outcome.frame().dropna(subset="error")["x"].tolist() == [12]


def test_a_class_with_no_file_is_swept_by_its_name_and_keyed_by_its_code(cluster, tmp_path):
    def run(source):
        cell = {"__name__": "__main__"}
        exec(source, cell)
        grid = {"governor": ["top", cell["Level"]], "Level.level": [0, 1]}
        study = Sweep.parse({"fixed": TINY, "grid": grid}, own={"mine": cell["Level"]})
        rows = study.run(tmp_path, cluster=cluster).frame()
        table = compare(own={"mine": cell["Level"]}, governors="top", **TINY).frame()
        assert set(table) <= set(rows)
        assert set(rows.governor) == {"top", "Level", "mine"}
        assert rows.attrs["options"] == {"Level.level": ["Level"]}
        assert rows[rows.governor == "mine"].saving.tolist() == [table.saving[1]] * 2
        return rows[rows.governor == "Level"].slowdown.tolist()

    first, edited = run(GOVERNOR), run(GOVERNOR.replace("ladder[level]", "ladder[1 - level]"))
    assert first[0] > first[1]
    assert edited == first[::-1]


def test_ctrl_c_in_a_finalizer_still_stops_the_sweep(run, request):
    class Interrupted:
        def __del__(self):
            signal.raise_signal(signal.SIGINT)

    def points():
        for x in range(2000):
            if x == 3:
                Interrupted()
            yield {"x": x}

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    with pytest.raises(KeyboardInterrupt):
        run(powers, points())
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_a_sweep_too_large_to_finish_is_refused_at_once():
    million = {"linear": [0, 1], "count": 10**6}
    with pytest.raises(InputError, match=r"has 1,000,000,000,000 points .* of seed"):
        Sweep.parse({"grid": {"seed": range(10**6), "stall_power_share": million}})


def test_requests_and_further_clocks_are_swept_as_compare_runs_them(cluster, tmp_path):
    (tmp_path / "r.csv").write_text("arrival_s,prompt_tokens,output_tokens\n0,9,3\n1,20,4\n")
    (tmp_path / "d.toml").write_text(
        "frequencies_hz = [3e8, 6e8]\n[clocks.cpu]\nfrequencies_hz = [1e9, 2e9]"
    )
    fixed = {"device": "d.toml", "num_hidden_layers": 1, "workload.requests": 2, "seed": 5}
    grid = {"requests": ["r.csv", "short-turns"], "clocks.cpu.dynamic_power_w": [0, 3]}
    nested = {"requests": grid["requests"], "clocks": {"cpu": {"dynamic_power_w": [0, 3]}}}
    tables = {"fixed": fixed | {"governor": "step-oracle"}, "grid": nested}
    rows = Sweep.parse(tables, folder=tmp_path).run(tmp_path / "out", cluster=cluster).frame()
    assert rows.energy_j_per_token.nunique() == 4
    last = {name: values[-1] for name, values in grid.items()} | {"device": tmp_path / "d.toml"}
    wanted = compare(governors="step-oracle", **fixed | last).frame().iloc[0]
    assert rows.iloc[-1][wanted.index].to_dict() == pytest.approx(wanted.to_dict())
