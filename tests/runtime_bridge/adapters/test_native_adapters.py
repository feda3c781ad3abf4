"""The parts in C and C++, as far as they can be checked with no stack."""

import re
import shutil

import pytest
from c_programs import NATIVE, ROOT, SANITIZE, build_c, output_of


def test_the_ggml_callback_brackets_all_work_and_names_each_kernel_once(tmp_path):
    sources = [ROOT / "tests/support/ggml_callback_driver.c", NATIVE / "ggml_callback.c"]
    assert output_of(build_c(tmp_path / "driver", sources, *SANITIZE)).splitlines() == [
        "[...=l_out-0][..=result_output]",
        "[...][..]",
        "[.....]",  # once the session has failed, it accepts no node
        "[.=embd][.=q][.=l_out-0][..=result_output]",
    ]


def test_both_tvm_instruments_have_the_same_rules():
    python = (ROOT / "runtime_bridge/adapters/relax.py").read_text()
    native = (NATIVE / "mlc/tmpc_mlc.h").read_text()

    def words(pattern, text):
        return re.findall(r"\w+", re.search(pattern, text, re.S)[1])

    assert words(r"WORKING_BUILTINS = \((.*?)\)", python) == words(r"part : \{(.*?)\}", native)
    assert words(r"LAUNCHES_PER_WAIT = (\d+)", python) == words(r"PerWait = (\d+)", native)


@pytest.mark.slow
def test_mlcs_header_counts_chunks_and_drafts_rightly(tmp_path):
    if not shutil.which("c++"):
        pytest.skip("needs a C++ compiler")
    (tmp_path / "tvm/runtime").mkdir(parents=True)
    for name in ("c_runtime_api", "module", "packed_func"):  # the driver has what is needed
        (tmp_path / f"tvm/runtime/{name}.h").touch()
    includes = [f"-I{folder}" for folder in (tmp_path, NATIVE, ROOT / "tmpc/core")]
    flags = ["-std=c++17", "-Wall", "-Wextra", "-Werror", *SANITIZE, *includes]
    output_of("c++", *flags, ROOT / "tests/support/mlc_driver.cc", "-o", tmp_path / "driver")
    assert output_of(tmp_path / "driver").splitlines() == [
        "[p64+0][p6+64]t[d1+70]t",  # a prompt in two chunks
        "[p5+0]t[d4+5]ttt[d4+8]t",  # a draft, checked by each sampler
        "tt",  # a mode of the engine that reports no steps
    ]
