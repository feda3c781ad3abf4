"""CPU policies that are set together."""

import json
from dataclasses import replace

import device_trees as trees
import pytest
from hardware_bench import Refusal
from waiting import eventually

from runtime_bridge import load_profile, probe
from tmpc.__main__ import main

POLICIES = "sys/devices/system/cpu/cpufreq"


def x86_laptop(root, threads=8):
    """intel_pstate lists no levels. Two threads belong to a core that is favoured."""
    for number in range(threads):
        top_khz = 4_800_000 if number in (2, 3) else 4_600_000
        limits = {"scaling_min_freq": 400_000, "scaling_max_freq": top_khz}
        span = {"cpuinfo_min_freq": 400_000, "cpuinfo_max_freq": top_khz}
        others = {"scaling_driver": "intel_pstate", "scaling_cur_freq": 400_000}
        trees.write(root, f"{POLICIES}/policy{number}", **limits, **span, **others)
    return root


def rk3588(root):
    """Its two big clusters are binned apart."""
    trees.cpufreq(root, 0, (408_000, 1_200_000, 1_800_000))
    trees.cpufreq(root, 4, (408_000, 1_200_000, 1_800_000, 2_256_000))
    return trees.cpufreq(root, 6, (408_000, 1_200_000, 1_800_000, 2_304_000))


def shown(root, node):
    return [path.read_text().strip() for path in sorted(root.glob(f"{POLICIES}/*/{node}"))]


def test_every_thread_of_a_laptop_is_set_and_comes_back_after_a_kill(bench):
    root = x86_laptop(bench.folder / "laptop")
    stock, profile = trees.contents(root), probe(root=root).profile
    hardware = bench.open(profile.plan_rows())
    hardware("set", 0)
    assert shown(root, "scaling_max_freq") == ["400000"] * 8
    hardware("set", top := len(profile.frequencies_hz) - 1)
    assert shown(root, "scaling_min_freq") == shown(root, "cpuinfo_max_freq")
    assert hardware("get") == top  # not the average of an idle core
    assert len(bench.watchers()) == 1
    hardware.process.kill()
    eventually(lambda: trees.contents(root) == stock)


@pytest.mark.parametrize("named", [None, "policy4"])
def test_both_big_clusters_are_set_and_the_little_one_is_left(bench, named):
    root = rk3588(bench.folder / "board")
    stock = trees.contents(root)
    hardware = bench.open(probe(root=root, clock=named).profile.plan_rows())
    for level, speeds in ((1, ["1200000"] * 2), (3, ["2256000", "2304000"])):
        hardware("set", level)
        assert shown(root, "scaling_setspeed") == ["<unsupported>", *speeds]
    hardware("close")
    assert trees.contents(root) == stock


def test_a_cap_on_one_policy_holds_only_that_one_and_is_kept(bench):
    root = x86_laptop(bench.folder / "laptop", threads=2)
    hardware = bench.open(probe(root=root).profile.plan_rows())
    hardware("set", 0)
    (root / POLICIES / "policy1/scaling_max_freq").write_text("1250000\n")
    hardware("set", 11)
    assert shown(root, "scaling_max_freq") == ["4600000", "1200000"]
    hardware("close")
    assert shown(root, "scaling_max_freq") == ["4600000", "1250000"]


def test_a_write_that_fails_on_the_last_policy_undoes_all(bench):
    root = x86_laptop(bench.folder / "laptop")
    trees.write(root, f"{POLICIES}/policy0", scaling_min_freq=800_000)
    stock, hardware = trees.contents(root), bench.open(probe(root=root).profile.plan_rows())
    (root / POLICIES / "policy7/scaling_max_freq").chmod(0o444)
    with pytest.raises(Refusal, match="policy7/scaling_max_freq: cannot be written"):
        hardware("set", 3)
    assert (trees.contents(root), bench.journals()) == (stock, [])


def test_a_follower_is_locked_too(bench):
    root = rk3588(bench.folder / "board")
    profile = probe(root=root).profile
    bench.open(profile.plan_rows())
    with pytest.raises(Refusal, match="policy4: is in use"):
        bench.open(replace(profile, clock="policy4", further_clocks=()).plan_rows())


def test_a_repeated_flag_keeps_every_clock_and_each_class_of_core_is_a_group(tmp_path, capsys):
    root, out = trees.devfreq(rk3588(tmp_path), "gpu", (3 * 10**8, 10**9)), tmp_path / "p.toml"
    flags = [word for name in ("policy0", "policy4", "gpu") for word in ("--clock", name)]
    assert main(["probe", "--root", str(root), "--json", "--out", str(out), *flags]) == 0
    chosen = json.loads(capsys.readouterr().out)["chosen"]["clocks"]
    assert chosen == ["gpu", "policy6", "policy4", "policy0"]
    tops_hz = {name: ladder[-1] for name, ladder in load_profile(out).design().clocks.items()}
    assert tops_hz == {"gpu": 1e9, "cpu": 2.304e9, "cpu2": 1.8e9}
