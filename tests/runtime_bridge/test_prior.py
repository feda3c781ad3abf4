"""A device model as the prior of `tmpc run` and `tmpc serve`."""

import fake_boards as boards
import pytest

from runtime_bridge import probe
from runtime_bridge.commands.governing import chosen_design
from runtime_bridge.commands.serve import service_design, service_plan
from runtime_bridge.plan import session_rows
from runtime_bridge.prior import device_prior
from tmpc.__main__ import parser_for
from tmpc.errors import InputError

MODEL = """
frequencies_hz = [306e6, 714e6, 1020e6]
voltages_v = [0.3, 0.7, 1.0]
dynamic_power_w = { value = 6, origin = "fitted" }
base_power_w = 2
switch_latency_s = { value = 0.005, origin = "assumed" }

[clocks.cpu]
frequencies_hz = [729.6e6, 1728e6]
dynamic_power_w = 3

[clocks.memory]
frequencies_hz = [2133e6, 3199e6]
dynamic_power_w = 1.5
switch_latency_s = 0.02
"""


@pytest.fixture
def board(tmp_path):
    board = boards.orin(tmp_path / "orin")
    board.profile = probe(root=board.root).profile
    return board


def model(board, old="", new=""):
    assert old in MODEL
    (path := board.root / "device.toml").write_text(MODEL.replace(old, new, 1))
    return str(path)


def arguments(command, *flags):
    return parser_for([command]).parse_args([command, *flags])


def test_what_was_fitted_is_taken_and_what_was_assumed_is_not(board):
    prior = device_prior(model(board), board.profile)
    assert prior.pop("voltages_v") == {"gpu": pytest.approx([0.3, 0.5, 0.7, 0.9, 1.0])}
    assert prior == {
        "gpu_power_w": 6,
        "base_power_w": 2,
        "further_powers_w": {"cpu": 3, "memory": 1.5},
        "switch_latency_s": {"memory": 0.02},
    }


def test_clocks_that_are_not_governed_count_as_base_power(board):
    assert device_prior(model(board), board.profile.main_only())["base_power_w"] == 2 + 3 + 1.5


def test_with_no_sensor_it_keeps_the_top_where_slowing_down_costs_energy(board):
    def watts(gpu, cpu, memory):
        return 200 + boards.watts(gpu, cpu, memory)

    savings = []
    for flags in ([], ["--device", model(board, "base_power_w = 2", "base_power_w = 202")]):
        design = chosen_design(arguments("run", "--max-slowdown", "20%", *flags), board.profile)
        savings.append(board.decode(design, sensed=False, watts=watts)[0])
    without, with_prior = savings
    assert without < -0.05
    assert with_prior > -0.01


def test_the_service_gets_the_same_design_and_a_flag_outranks_the_model(board):
    flags = ["--device", model(board), "--set", "base_power_w=7"]
    design = chosen_design(arguments("run", *flags), board.profile)
    assert (design.options.gpu_power_w, design.options.base_power_w) == (6, 7)
    rows = list(session_rows(design))
    served = service_design(arguments("serve", *flags), board.profile)
    assert service_plan(served, board.profile)[: len(rows)] == rows


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("306e6, 714e6, 1020e6", "305e6, 587e6, 670e6", "not the levels of 17000000.gpu"),
        ("0.3, 0.7, 1.0", "0.3, 1.0", "voltages_v: must have one for each"),
        ("value = 6,", "", "dynamic_power_w: a table here must have a `value`"),
        ("dynamic_power_w = 3", "dynamic_power_w = -3", "clocks.cpu.dynamic_power_w: must be"),
        ("frequencies_hz = [2133e6, 3199e6]", "", "clocks.memory.frequencies_hz: is missing"),
    ],
)
def test_a_mistake_is_named(board, old, new, message):
    with pytest.raises(InputError, match=r"device\.toml: ") as raised:
        device_prior(model(board, old, new), board.profile)
    assert message in str(raised.value)
