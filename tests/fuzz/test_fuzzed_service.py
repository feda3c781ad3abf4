"""Fuzzes the service's messages and settings. TMPC_FUZZ_S sets the seconds of a longer search."""

import os
import re
import shutil

import pytest
import services as wire
from c_programs import ROOT, SANITIZE, SERVICE_CORE, build_c, output_of
from three_clocks import LADDERS_HZ

import tmpc
from runtime_bridge.plan import plan_bytes, session_rows
from runtime_bridge.service import SETTINGS_TEMPLATE

pytestmark = pytest.mark.system


def script(actors):
    kinds = [wire.REQUEST_START, wire.PREFILL_START, *[wire.STEP_END, wire.DECODE_START] * 4]
    kinds += [wire.TOKEN_END, wire.REQUEST_END]
    messages = [wire.message(wire.HELLO, 'é"\n'.encode())]
    for index, kind in enumerate(kinds):
        messages.append(wire.message(wire.EVENTS, wire.record(kind, time_s=100 + index / 50)))
    messages.append(wire.message(wire.STATUS))
    return b"".join(bytes([24 + a, 20, len(each)]) + each for each in messages for a in actors)


def test_no_input_upsets_the_sanitizers_or_names_a_file(tmp_path, monkeypatch):
    if not shutil.which("clang") and not os.environ.get("CI"):
        pytest.skip("needs clang and its libFuzzer")
    monkeypatch.setenv("CC", "clang")
    monkeypatch.setenv("TMPC_FUZZ_PLAN", str(tmp_path / "plan"))
    monkeypatch.setenv("TMPC_FUZZ_STATE", str(tmp_path / "state"))
    (tmp_path / "plan").write_bytes(plan_bytes(session_rows(tmpc.design(clocks=LADDERS_HZ))))
    sources = [ROOT / "tests/fuzz/service.c", *SERVICE_CORE]
    fuzzer = build_c(tmp_path / "fuzzer", sources, *SANITIZE, "-fsanitize=fuzzer")
    corpus = tmp_path / "corpus"
    corpus.mkdir()
    settings = re.sub(r"# (?=\w+ =|\[)", "", SETTINGS_TEMPLATE)
    seeds = [script([0]), script([0, 1, 2]), settings.encode(), settings.encode("utf-16")]
    for index, seed in enumerate(seeds):
        (corpus / str(index)).write_bytes(seed)
    seconds = os.environ.get("TMPC_FUZZ_S")
    effort = f"-max_total_time={seconds}" if seconds else "-runs=2000"
    output_of(fuzzer, corpus, effort, "-seed=1", f"-artifact_prefix={tmp_path}/")
    names = os.listdir(tmp_path / "state")
    assert 1 < len(names) <= 2 * 32 + 1
    assert all(re.fullmatch(r"([01]-)?[0-9a-f]{16}\.(learned|evidence)", name) for name in names)
