"""Options, their errors, and designs on disk."""

import json
import math
import pickle

import numpy as np
import pytest

import tmpc

LADDER_HZ = [305e6, 400e6, 490e6, 587e6]


def test_a_ladder_in_any_order_keeps_its_voltages():
    design = tmpc.design(np.array([587e6, 305e6, 400e6, 587e6]), voltages_v=[0.8, 0.6, 0.7, 0.8])
    assert design.frequencies_hz == (305e6, 400e6, 587e6)
    assert design.options.voltages_v == (0.6, 0.7, 0.8)
    assert design.options.law == "tmpc"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"frequencies_hz": []}, "frequencies_hz: must be one or more"),
        ({"frequencies_hz": "587e6"}, "frequencies_hz: must be a list"),
        ({"frequencies_hz": [1e8, math.nan]}, "frequencies_hz: must be a finite number"),
        ({"frequencies_hz": [305, 587e6]}, "mixed units"),
        ({"frequencies_hz": range(1, 300)}, "at most 256"),
        ({"voltages_v": [0.6]}, "voltages_v: expected 4"),
        ({"voltages_v": [0.9, 0.8, 0.7, 0.6]}, "voltages_v: they fall"),
        ({"max_slowdown": -0.1}, "max_slowdown: must be from 0"),
        ({"max_slowdown": None}, "max_slowdown: must be a finite number"),
        ({"max_slowdwn": 0.1}, "the nearest is 'max_slowdown'"),
        ({"switch_latency_s": math.inf}, "switch_latency_s"),
        ({"horizon": 2.5}, "horizon: must be a whole number"),
        ({"law": "pid"}, "law: must be one of"),
        ({"sweet_spot": 100}, "only law='turboinfer'"),
        ({"disturbance": 1}, "disturbance: must be below"),
        ({"law": "turboinfer", "jump_limit": 0.1}, "widest step"),
    ],
)
def test_a_wrong_option_is_named(options, message):
    with pytest.raises(tmpc.DesignError, match=message):
        tmpc.design(**{"frequencies_hz": LADDER_HZ} | options)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_saved_design_opens_whole(tmp_path, encoding):
    design = tmpc.design(LADDER_HZ, law="turboinfer", sweet_spot=120, temperature_limit_c=45)
    path = tmp_path / "design.json"
    design.save(path)
    path.write_text(path.read_text(), encoding=encoding, newline="\r\n")
    assert tmpc.load_design(path) == design
    assert (
        tmpc.load_design(path).config == design.config == pickle.loads(pickle.dumps(design)).config
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3}, "version: this tmpc reads 1 or 2, not 3"),
        ({"format": "tmpc-run"}, "format: must be"),
        ({"options": []}, "options: expected an object"),
        ({"options": {}}, "frequencies_hz: is missing"),
        ({"options": {"frequencies_hz": [1e8], "max_slowdown": "5%"}}, "max_slowdown"),
    ],
)
def test_a_wrong_file_is_named_with_its_field(tmp_path, change, message):
    path = tmp_path / "design.json"
    tmpc.design(LADDER_HZ).save(path)
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(tmpc.DesignError, match=f"design.json: {message}"):
        tmpc.load_design(path)


def test_the_debt_problem_is_the_one_in_the_theory():
    """The general solver, given the problem as docs/theory.md states it, is the second opinion."""
    law = tmpc.design(LADDER_HZ, disturbance=0.4, input_weight=48).config.mpc
    gain = tmpc.TubeMPC([[1]], [[1]], [[1]], [[48]]).K.item()
    assert law.state_setpoint == pytest.approx(-0.4 / gain, abs=1e-5)
    assert law.state_setpoint + law.nominal_upper + law.tube_upper == pytest.approx(0, abs=1e-9)


def test_kernel_ids_are_the_same_in_every_process():
    # BLAKE2b with an 8-byte digest, as `printf gemv | b2sum -l 64` prints it.
    assert tmpc.kernel_id("gemv").to_bytes(8, "little").hex() == "138f149de820c7b8"


def test_designs_with_another_main_clock_differ():
    clocks = {"gpu": LADDER_HZ, "cpu": [1e9, 2e9]}
    assert tmpc.design(clocks=clocks) == tmpc.design(clocks=dict(clocks))
    assert tmpc.design(clocks=clocks) != tmpc.design(clocks=dict(reversed(clocks.items())))
