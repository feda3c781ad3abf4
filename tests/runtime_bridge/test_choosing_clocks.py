"""Which clocks probing chooses to govern, and whether that choice serves a model on the CPU."""

import fake_boards as boards
import pytest

from runtime_bridge import probe
from tmpc.errors import InputError


def chosen(root, clock=None):
    governed = probe(root=root, clock=clock).profile.governed
    return {name: [clock.name for clock in group] for name, group in governed.items()}


@pytest.mark.parametrize(
    ("clock", "groups"),
    [
        (["memory", "npu"], {"npu": ["fdab0000.npu"], "memory": ["dmc"]}),
        (["dmc", "policy4"], {"cpu": ["policy6", "policy4"], "memory": ["dmc"]}),
        (["policy0", "cpu", "cpu"], {"cpu": ["policy6", "policy4"], "cpu2": ["policy0"]}),
    ],
)
def test_names_and_kinds_mix_in_any_order(tmp_path, clock, groups):
    assert list(chosen(boards.rk3588(tmp_path).root, clock).items()) == list(groups.items())


def test_a_kind_that_the_device_lacks_is_refused(tmp_path):
    with pytest.raises(InputError, match="shows no memory clock"):
        chosen(boards.intel_laptop(tmp_path).root, "memory")


def test_without_a_display_the_memory_may_fall_to_half(tmp_path):
    (boards.rk3588(tmp_path).root / "sys/class/drm/card0-HDMI-A-1/status").write_text(
        "disconnected"
    )
    assert probe(root=tmp_path).profile.ladders_hz["memory"] == (1068e6, 1560e6, 2112e6)


def test_memory_that_is_capped_under_its_floor_is_left_alone(tmp_path):
    board = boards.rk3588(tmp_path)
    board.roles["memory"][0].store("max_freq", "528000000")
    board.refresh()
    assert list(chosen(tmp_path)) == ["gpu", "cpu"]
    assert "under its safe floor" in str(probe(root=tmp_path).notes)


@pytest.mark.parametrize("name", ["orin", "pixel", "snapdragon", "intel_laptop", "amd_laptop"])
def test_a_model_on_the_cpu_is_governed_by_default(tmp_path, name):
    """The GPU's clock changes neither time nor power, so governing it alone saves nothing."""
    board, profile = getattr(boards, name)(tmp_path), probe(root=tmp_path).profile
    on_cpu = {
        "token_s": lambda gpu, cpu, memory: 0.025 / memory + 0.015 / cpu,
        "watts": lambda gpu, cpu, memory: boards.watts(0, cpu, memory),
    }
    saving, slowdown = board.decode(profile.design(max_slowdown=0.1), sensed=True, **on_cpu)
    assert saving > 0.03
    assert slowdown < 0.1
