"""Fuzzes the C step and the plan's parser. TMPC_FUZZ_S sets the seconds of a longer search."""

import os
import random
import shutil
from itertools import product

import pytest
from c_programs import CORE, NATIVE, ROOT, SANITIZE, build_c, output_of

import tmpc
from runtime_bridge.plan import plan_bytes, session_rows

pytestmark = pytest.mark.system

LAWS = [{}, {"min_tokens_per_s": 50}, {"law": "turboinfer", "sweet_spot": 5}]


def test_no_input_upsets_the_sanitizers(tmp_path, monkeypatch):
    if not shutil.which("clang") and not os.environ.get("CI"):
        pytest.skip("needs clang and its libFuzzer")
    monkeypatch.setenv("CC", "clang")
    sources = [ROOT / "tests/fuzz/step.c", *NATIVE.glob("plan*.c"), *CORE]
    fuzzer = build_c(tmp_path / "fuzzer", sources, "-O1", *SANITIZE, "-fsanitize=fuzzer")
    corpus, rng = tmp_path / "corpus", random.Random(0)
    corpus.mkdir()
    for index, (levels, latency_s, law) in enumerate(product([1, 6, 20], [None, 2e-6, 1e-3], LAWS)):
        options = {"switch_latency_s": latency_s, "temperature_limit_c": 60, "kernel_capacity": 16}
        design = tmpc.design([1e8 * (3 + level) for level in range(levels)], **options, **law)
        script = rng.randbytes(600)
        (corpus / str(index)).write_bytes(plan_bytes(session_rows(design)) + b"\0" + script)
    seconds = os.environ.get("TMPC_FUZZ_S")
    effort = f"-max_total_time={seconds}" if seconds else "-runs=3000"
    output_of(fuzzer, corpus, effort, "-seed=1", f"-artifact_prefix={tmp_path}/")
