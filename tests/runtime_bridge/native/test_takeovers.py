"""Other power managers: finding them, and what they change besides a limit during a run."""

import device_trees as trees
import pytest

from runtime_bridge import probe

BPMP = "sys/kernel/debug/bpmp/debug"
POLICY = "sys/devices/system/cpu/cpufreq/policy0"


@pytest.mark.parametrize(
    ("path", "text", "said"),
    [
        ("var/lib/nvpmodel/status", "pmode:0002", "nvpmodel also manages the clocks, in mode 2"),
        ("var/lib/power-profiles-daemon/state.ini", "Profile=balanced", "in mode balanced"),
        ("run/tlp/last_pwr", "1", "TLP also"),
        ("run/thermald/thermald.pid", "812", "thermald also"),
        ("vendor/etc/powerhint.json", "{}", "Android's power service also"),
        (f"{trees.ORIN_GPU}/min_freq", trees.ORIN_HZ[-1], "jetson_clocks"),
    ],
)
def test_probing_names_each_manager(tmp_path, path, text, said):
    root = trees.jetson_orin(tmp_path)
    assert not probe(root=root).managers
    found = probe(root=trees.write(root, "", **{path: text}))
    assert len(found.managers) == 1
    assert any(said in note.problem for note in found.notes)


def test_a_governor_that_another_chooses_has_the_clock_until_the_next_request(bench):
    root = trees.cpufreq(bench.folder / "laptop", 0, (400_000, 800_000, 1_200_000))
    hardware = bench.open(probe(root=root).profile.plan_rows())
    governor = root / POLICY / "scaling_governor"
    hardware("set", 0)
    governor.write_text("userspace\n")  # no change
    hardware("set", 1)
    assert hardware("get") == 1
    governor.write_text("powersave\n")
    hardware("set", 2)
    assert (governor.read_text(), bench.journals()) == ("powersave\n", [])
    hardware("restore")
    hardware("set", 2)
    assert (governor.read_text(), hardware("get")) == ("userspace\n", 2)
    hardware("close")
    assert governor.read_text() == "powersave\n"


@pytest.fixture
def emc(bench):
    """An Orin's memory, pinned at its lowest safe level through a node that refuses `pwrite`."""
    bench.preload("fake_drivers")
    root = trees.jetson_orin(bench.folder / "orin")
    trees.write(root, "sys/kernel/nvpmodel_clk_cap", emc=3_199_000_000)
    trees.write(root, f"{BPMP}/clk/emc", rate=2_133_000_000, mrq_rate_locked=0)
    trees.write(root, f"{BPMP}/bwmgr", bwmgr_halt=0)
    trees.write(root, f"{BPMP}/emc", possible_rates="204000 1600000 2133000 3199000 (kHz)")
    hardware = bench.open(probe(root=root, clock="emc").profile.plan_rows())
    hardware("set", 0)
    names = ("clk/emc/mrq_rate_locked", "bwmgr/bwmgr_halt", "clk/emc/rate")
    return hardware, root / "sys/kernel/nvpmodel_clk_cap/emc", [root / BPMP / n for n in names]


def shown(nodes):
    return [int(node.read_text()) for node in nodes]


def test_what_jetson_clocks_does_meanwhile_stays(emc):
    hardware, _, nodes = emc
    for node, value in zip(nodes, (1, 1, 3_199_000_000), strict=True):
        node.write_text(f"{value}\n")
    hardware("set", 1)
    hardware("close")
    assert shown(nodes) == [1, 1, 3_199_000_000]


def test_a_new_power_mode_frees_the_memory_and_then_caps_it(emc):
    hardware, cap, nodes = emc
    cap.write_text("2133000000\n")
    hardware("get")
    assert shown(nodes)[:2] == [0, 0]
    hardware("restore")
    hardware("set", 2)
    assert shown(nodes) == [1, 1, 2_133_000_000]
