"""Intel's and AMD's GPUs, and the memory clocks of boards and phones, on plain files."""

import device_trees as trees
import pytest

from runtime_bridge import load_profile, probe

CARD = "sys/class/drm/card1"
BPMP = "sys/kernel/debug/bpmp/debug"
APU_RANGE = (
    "OD_SCLK:\n0:        800Mhz\n1:       2700Mhz\nOD_RANGE:\nSCLK:     800Mhz       2700Mhz"
)


def held(bench, root, level, folder, clock=None):
    """The profile, and the nodes in `folder` at that level. Afterwards they are as they were."""
    stock = trees.contents(root)
    probe(root=root, clock=clock).profile.save(bench.folder / "p.toml")
    profile = load_profile(bench.folder / "p.toml")
    hardware = bench.open(profile.plan_rows())
    hardware("set", level)
    nodes = {
        path.name: path.read_text().strip() for path in (root / folder).rglob("*") if path.is_file()
    }
    hardware("close")
    assert trees.contents(root) == stock
    return profile, nodes


@pytest.mark.parametrize(
    ("folder", "spelling", "ends", "pinned"),
    [
        ("gt/gt0", "rps_{}_freq_mhz", ("RPn", "RP0"), ("min", "max", "boost")),
        ("device/tile0/gt0/freq0", "{}_freq", ("rpn", "rp0"), ("min", "max")),
    ],
    ids=["i915", "xe"],
)
def test_an_intel_gpu_is_chosen_before_the_cpu_and_pinned(bench, folder, spelling, ends, pinned):
    root = trees.zone(
        trees.cpufreq(bench.folder / "laptop", 0, (400_000, 4_000_000)), 0, "x86_pkg_temp", 50000
    )
    mhz = dict.fromkeys(pinned, 1400) | {ends[0]: 300, ends[1]: 1400, "min": 300, "act": 0}
    trees.write(root, f"{CARD}/{folder}", **{spelling.format(k): value for k, value in mhz.items()})
    profile, nodes = held(bench, root, 2, CARD)
    assert profile.frequencies_hz == tuple(range(300 * 10**6, 1401 * 10**6, 10**8))
    assert {nodes[spelling.format(name)] for name in pinned} == {"500"}
    assert profile.thermometer == "x86_pkg_temp"


def amd_gpu(root, overdrive):
    sensors = {"hwmon/hwmon3/freq1_input": 800_000_000, "hwmon/hwmon3/temp1_input": 47000}
    nodes = {"power_dpm_force_performance_level": "auto", "pp_od_clk_voltage": overdrive}
    return trees.write(root, f"{CARD}/device", **nodes, **sensors)


def test_an_amd_apu_is_sent_its_commands_and_reset(bench):
    found = probe(root=amd_gpu(bench.folder / "laptop", APU_RANGE))
    assert (found.profile.clock, found.celsius) == ("amdgpu-card1", {"amdgpu-card1": 47})
    rows = found.profile.plan_rows()
    commands = [row[3] for row in rows if row[:2] == ("clock.up", 11)]
    assert commands == ["s 0 2700", "s 1 2700", "c"]
    hardware = bench.open(rows)
    hardware("set", 0)
    assert hardware("get") == 0
    steps = [line.split("\t") for line in bench.journals()[0].read_text().splitlines()]
    assert [step[2] for step in steps if step[0] == "write"] == [
        rf"{text}\n" for text in ("manual", "r", "c", "auto")
    ]


def test_a_discrete_amd_card_is_named_and_never_overclocked(tmp_path):
    found = probe(root=amd_gpu(tmp_path, f"{APU_RANGE}\nMCLK:     97Mhz       1500Mhz"))
    assert found.profile.clocks == ()
    assert any("amdgpu-card1 is left out" in note.problem for note in found.notes)


def test_an_orins_memory_is_locked_between_a_safe_floor_and_its_power_mode(bench):
    bench.preload("fake_drivers")
    root = trees.jetson_orin(bench.folder / "orin")
    trees.write(root, "sys/kernel/nvpmodel_clk_cap", emc=2_133_000_000)
    assert any("Probe as root" in note.remedy for note in probe(root=root).notes)
    trees.write(root, f"{BPMP}/clk/emc", rate=2_133_000_000, mrq_rate_locked=0)
    trees.write(root, f"{BPMP}/bwmgr", bwmgr_halt=0)
    trees.write(root, f"{BPMP}/emc", possible_rates="204000 665600 1600000 2133000 3199000 (kHz)")
    assert probe(root=root).profile.clock == "17000000.gpu"
    profile, nodes = held(bench, root, 0, BPMP, clock="emc")
    assert (profile.chosen_clock.kind, profile.frequencies_hz) == ("memory", (1600e6, 2133e6))
    assert [nodes[name] for name in ("rate", "mrq_rate_locked", "bwmgr_halt")] == [
        "1600000000",
        "1",
        "1",
    ]


@pytest.mark.parametrize(("name", "unit_hz"), [("17000010.devfreq_mif", 1000), ("dmc", 1)])
def test_tensor_counts_in_kilohertz_and_rockchip_in_hertz(bench, name, unit_hz):
    values = [mhz * 10**6 // unit_hz for mhz in (421, 2028, 3744)]
    root = trees.devfreq(bench.folder / "device", name, values)
    profile, nodes = held(bench, root, 0, "sys/devices", clock=name)
    assert (profile.chosen_clock.kind, profile.frequencies_hz) == ("memory", (2028e6, 3744e6))
    assert nodes["max_freq"] == str(values[1])
