"""The real ONNX Runtime, on a tiny decoder."""

import json
from pathlib import Path

import numpy as np
import pytest
from python_stacks import greedy, onnx_decoder, require
from recordings import kernels_of, models_of, outline, steps_of

from runtime_bridge import Session
from runtime_bridge.adapters import attach

pytestmark = pytest.mark.stacks
PROMPTS = ([5, 6, 7], [9, 1], [40, 3, 3, 80, 11])


def logits_of(model):
    return lambda ids: model.run(None, {"input_ids": np.array(ids)})[0]


@pytest.mark.parametrize("hooks", ["tokens", "kernels"])
def test_output_is_identical_and_the_count_is_the_profilers(hooks, tmp_path):
    expected = [greedy(logits_of(onnx_decoder()), prompt, 3) for prompt in PROMPTS]
    model = onnx_decoder(enable_profiling=True, profile_file_prefix=str(tmp_path / "profile"))
    before = set(vars(model))
    with Session(trace=tmp_path / "t", hooks=hooks) as session, attach(model, session) as adapter:
        for prompt, rows in zip(PROMPTS, expected, strict=True):
            with adapter.request():
                assert np.array_equal(greedy(logits_of(model), prompt, 3), rows)
    assert set(vars(model)) == before
    events = json.loads(Path(model.end_profiling()).read_text())
    assert session.stats.tokens == sum(event["name"] == "model_run" for event in events) == 9
    assert outline(tmp_path / "t") == ("(ttt)" if hooks == "tokens" else "(ktktkt)") * 3
    sizes = [size for ids in PROMPTS for size in (("prefill", len(ids)), *[("decode", 1)] * 2)]
    assert [step[:2] for step in steps_of(tmp_path / "t")] == sizes
    assert 0 not in models_of(tmp_path / "t")


def test_every_way_to_run_is_a_token_and_a_failed_run_is_none(tmp_path):
    model, ids = onnx_decoder(), np.array([1, 2])
    binding = model.io_binding()
    binding.bind_cpu_input("input_ids", ids)
    binding.bind_output("logits")
    value = require("onnxruntime").OrtValue.ortvalue_from_numpy(ids)
    with Session(trace=tmp_path / "t") as session, attach(model, session):
        model.run(output_names=None, input_feed={"input_ids": ids})
        model.run_with_ort_values(None, {"input_ids": value})
        model.run_with_iobinding(binding)
        with pytest.raises(ValueError, match="missing"):
            model.run(None, {})
    assert outline(tmp_path / "t") == "(ktktktk)"
    assert [run.name for run in kernels_of(tmp_path / "t")] == ["run 2", "run 2", "run", "run"]
