"""What a program that was written against a release relies on."""

import os
import runpy
import sys
from pathlib import Path

import pytest
from c_programs import NATIVE, ROOT, STRICT, output_of

import tmpc

CC = os.environ.get("CC", "cc")
HERE = Path(__file__).parent
INTERFACE = runpy.run_path(HERE / "interface.py")


def test_python_names_signatures_and_flags():
    released = set((HERE / "interface.txt").read_text().splitlines())
    assert INTERFACE["broken"](released, INTERFACE["facts"]()) == []


@pytest.mark.parametrize(
    ("today", "is_kept"),
    [
        ({"f(x=None) at 0", "f(y=1) at 1"}, True),
        ({"f(x) at 0", "f(y=1) at 1", "f(z=2) by name", "g", "g(x) at 0"}, True),
        ({"f(x) at 0", "f(y) at 1"}, False),
        ({"f(x) at 0", "f(y=2) at 1"}, False),
        ({"f(x=None) at 1", "f(y=1) at 0"}, False),
        ({"f(x) at 0", "f(y=1) at 1", "f(z) by name"}, False),
    ],
)
def test_the_pins_allow_only_what_keeps_old_calls_working(today, is_kept):
    broken = INTERFACE["broken"]({"f", "f(x) at 0", "f(y=1) at 1"}, {"f", *today})
    assert (broken == []) == is_kept


@pytest.mark.skipif(sys.maxsize < 2**32, reason="the offsets are those of 64-bit targets")
def test_the_c_abi():
    includes = ["-I", ROOT / "tmpc/core", "-I", NATIVE]
    for pins in ("abi-v1.c", "abi-v1-steps.c"):
        output_of(CC, *STRICT, "-fsyntax-only", *includes, HERE / pins)


@pytest.mark.slow
def test_the_header_of_an_exported_tube_mpc(tmp_path):
    plant = [[1, 1], [0, 1]], [0.5, 1], [1, 0]
    bounds = {"noise": 0.01, "disturbance": 0.01, "state_bounds": (-9, 9), "input_bounds": (-3, 3)}
    tmpc.OutputTubeMPC(*plant, Q=1, R=1, horizon=3, **bounds).export_c(tmp_path)
    output_of(CC, *STRICT, "-fsyntax-only", "-I", tmp_path, HERE / "abi-tube-mpc.c")
