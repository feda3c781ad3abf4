"""Runs each of the manual's examples of an adapter on a tiny model of its stack."""

import re

import numpy as np
import pytest
from gguf_models import write_tiny_gguf
from manual import blocks
from python_stacks import onnx_decoder, relax_decoder, require, tiny_transformer
from recordings import outline

from runtime_bridge import Session
from runtime_bridge.adapters import attach

pytestmark = pytest.mark.stacks


def for_transformers():
    return {"model": tiny_transformer(), "input_ids": require("torch").tensor([[1, 2]])}


def for_llama():
    path = write_tiny_gguf("tiny.gguf")
    return {"llm": require("llama_cpp").Llama(path, n_threads=1, n_threads_batch=1, verbose=False)}


def for_relax():
    vm, logits, _ = relax_decoder()
    return {"vm": vm, "run_and_read": logits, "ids": [1, 2]}


def for_onnx():
    return {"model": onnx_decoder(), "ids": np.array([1, 2])}


SETUPS = [for_transformers, for_llama, for_relax, for_onnx]
EXAMPLES = blocks("adapters.md", "py")


@pytest.mark.parametrize(
    ("setup", "example"), [*zip(SETUPS, EXAMPLES, strict=True)], ids=[f.__name__ for f in SETUPS]
)
def test_the_example_records_one_request(setup, example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(example, {"Session": Session, "attach": attach, **setup()})
    assert re.fullmatch(r"\((k+t){32}\)", outline("run.trace"))
