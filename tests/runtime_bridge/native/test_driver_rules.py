"""Every level of every governed clock, on fakes that keep their drivers' rules."""

from functools import partial

import fake_boards as boards
import pytest
import sysfs_drivers as drivers

from runtime_bridge import probe

# Each device, and the levels in MHz that its GPU or its memory should get.
CASES = {
    "i915": (boards.intel_laptop, "gpu", range(400, 1501, 100)),
    "xe": (
        lambda root: boards.intel_laptop(root, drivers.Xe(400, 1500)),
        "gpu",
        range(400, 1501, 100),
    ),
    "amd apu": (
        lambda root: boards.amd_laptop(root, drivers.AmdApu((500, 2700))),
        "gpu",
        range(500, 2701, 200),
    ),
    "amd card": (
        lambda root: boards.amd_laptop(root, drivers.AmdCard((300, 700, 1100, 1400))),
        "gpu",
        (300, 700, 1100, 1400),
    ),
    "jetpack 5": (partial(boards.orin, jetpack=5), "memory", (2133, 2750, 3199)),
    "jetpack 6": (boards.orin, "memory", (2133, 2750, 3199)),
    "rockchip": (boards.rk3588, "memory", (1560, 2112)),  # 1068 is over half, but too slow to show
    "tensor": (boards.pixel, "memory", (2028, 2730, 3744)),
    "snapdragon": (boards.snapdragon, "memory", (2736, 3187, 4224)),
}


@pytest.mark.parametrize("name", CASES)
def test_each_level_is_the_real_clock_and_all_goes_back(bench, name):
    make, kind, levels_mhz = CASES[name]
    bench.preload("fake_sysfs")
    with make(bench.folder / "device") as board:
        stock, stock_hz = board.state(), board.hz()
        profile = probe(root=board.root, clock=kind).profile
        assert profile.chosen_clock.kind == kind
        assert profile.frequencies_hz == tuple(mhz * 10**6 for mhz in levels_mhz)
        hardware, levels = bench.open(profile.plan_rows()), list(enumerate(levels_mhz))
        for level, mhz in (*levels, *levels[::-1], levels[-1], levels[0]):
            hardware("set", level)
            assert board.hz() == stock_hz | {kind: mhz * 10**6}
        hardware("close")
        assert (board.state(), board.hz(), board.refusals) == (stock, stock_hz, [])
    assert min(hz[kind] for hz in board.history) == levels_mhz[0] * 10**6


@pytest.mark.parametrize("jetpack", [5, 6])
def test_an_orins_memory_stays_under_its_power_mode(tmp_path, jetpack):
    board = boards.orin(tmp_path, jetpack)
    board.roles["memory"][0].mode_cap = 2_133_000_000
    board.refresh()
    found = probe(root=tmp_path)
    assert found.profile.frequencies_hz[-1] == 1020e6
    assert "memory" not in found.profile.governed  # one safe level leaves nothing to choose
    assert probe(root=tmp_path, clock="memory").profile.frequencies_hz == (2133e6,)
