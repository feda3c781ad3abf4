"""Finds the Python inference stacks, and builds decoders with random weights for them."""

import importlib
import importlib.util
import os
import sys
from dataclasses import dataclass

import numpy as np
import pytest
from gguf_models import STACKS

PACKAGES = f"lib/python{sys.version_info.major}.{sys.version_info.minor}/site-packages"


@dataclass(frozen=True)
class Shape:
    layers: int
    width: int
    hidden: int
    vocabulary: int


TINY = Shape(layers=3, width=32, hidden=64, vocabulary=100)
SMOLLM2 = Shape(layers=30, width=576, hidden=1536, vocabulary=49152)


def require(name):
    """Imports a stack: this environment's own, or else what .ci/install-python-stacks left."""
    for folder in (STACKS / "python" / PACKAGES, STACKS / "llama-cpp-python" / PACKAGES):
        if str(folder) not in sys.path:
            sys.path.append(str(folder))
    if not (spec := importlib.util.find_spec(name)):
        assert not os.environ.get("CI"), ".ci/install-python-stacks has not run"
        pytest.skip(f"needs {name}: run .ci/install-python-stacks, and use Python 3.11")
    with pytest.MonkeyPatch.context() as patch:
        if spec.origin.startswith(str(STACKS)):
            patch.setenv("LLAMA_CPP_LIB_PATH", str(STACKS / "llama-cpp-python/lib"))
        patch.setenv("TVM_NUM_THREADS", "1")
        return importlib.import_module(name)


def tiny_transformer(layers=TINY.layers):
    torch, transformers = require("torch"), require("transformers")
    torch.set_num_threads(1)
    torch.manual_seed(0)
    config = transformers.LlamaConfig(
        num_hidden_layers=layers,
        hidden_size=TINY.width,
        intermediate_size=TINY.hidden,
        vocab_size=TINY.vocabulary,
        num_attention_heads=2,
        initializer_range=0.5,
        eos_token_id=None,
        pad_token_id=0,
    )
    return transformers.LlamaForCausalLM(config).eval()


def cuda_transformer(layers):
    """Layers of an 8B Llama, with random weights."""
    torch = require("torch")
    if not torch.cuda.is_available():
        pytest.skip("needs a CUDA GPU")
    transformers = require("transformers")
    config = transformers.LlamaConfig(
        num_hidden_layers=layers,
        num_key_value_heads=8,
        intermediate_size=14336,
        max_position_embeddings=8192,
        eos_token_id=None,
        pad_token_id=0,
    )
    with torch.device("cuda"):
        return transformers.LlamaForCausalLM(config).to(torch.bfloat16).eval()


def _weights(shape):
    """One layer's matrices, which every layer shares, and the embeddings."""
    generator = np.random.default_rng(0)
    width, hidden = shape.width, shape.hidden
    sizes = {"embed": (shape.vocabulary, width), "head": (width, shape.vocabulary)}
    sizes |= {"mix": (width, width), "gate": (width, hidden), "up": (width, hidden)}
    sizes |= {"down": (hidden, width)}
    return {
        name: generator.standard_normal(size, np.float32) / np.float32(size[0] ** 0.5)
        for name, size in sizes.items()
    }


def _logits(ids, weights, layers, op):
    """Llama's matrix products with no attention, as a graph of `op(name, *inputs)`."""
    x = op("Gather", weights["embed"], ids)
    for _ in range(layers):
        x = op("Tanh", op("Add", x, op("MatMul", x, weights["mix"])))
        gate = op("Sigmoid", op("MatMul", x, weights["gate"]))
        hidden = op("Mul", gate, op("MatMul", x, weights["up"]))
        x = op("Add", x, op("MatMul", hidden, weights["down"]))
    return op("MatMul", x, weights["head"])


def relax_decoder(shape=TINY, exec_mode="bytecode"):
    """Returns the VM, a function from token ids to logits, and the executable's listing."""
    tvm = require("tvm")
    from tvm import relax

    functions = {"Gather": lambda table, ids: relax.op.take(table, ids, axis=0, mode="clip")}
    functions |= {"Add": relax.op.add, "Mul": relax.op.multiply, "MatMul": relax.op.matmul}
    functions |= {"Tanh": relax.op.tanh, "Sigmoid": relax.op.sigmoid}
    arrays = _weights(shape)
    builder = relax.BlockBuilder()
    ids = relax.Var("ids", relax.TensorType([tvm.tirx.Var("n", "int64")], "int64"))
    weights = {
        name: relax.Var(name, relax.TensorType(array.shape, "float32"))
        for name, array in arrays.items()
    }
    with builder.function("forward", [ids, *weights.values()]):
        builder.emit_func_output(
            _logits(ids, weights, shape.layers, lambda name, *x: builder.emit(functions[name](*x)))
        )
    executable = relax.build(builder.get(), target="llvm", exec_mode=exec_mode)
    vm = relax.VirtualMachine(executable, tvm.cpu())
    forward, tensors = vm["forward"], [*map(tvm.runtime.tensor, arrays.values())]

    def logits(tokens):
        return forward(tvm.runtime.tensor(np.array(tokens, np.int64)), *tensors).numpy()

    return vm, logits, executable.as_text()


def onnx_decoder(shape=TINY, **settings):
    """An InferenceSession from `input_ids` to `logits`. `settings` are its SessionOptions."""
    onnx, onnxruntime = require("onnx"), require("onnxruntime")
    helper, kinds, nodes = onnx.helper, onnx.TensorProto, []

    def op(name, *inputs):
        nodes.append(helper.make_node(name, inputs, [f"value{len(nodes)}"]))
        return nodes[-1].output[0]

    arrays = _weights(shape)
    _logits("input_ids", {name: name for name in arrays}, shape.layers, op)
    nodes[-1].output[0] = "logits"
    graph = helper.make_graph(
        nodes,
        "decoder",
        [helper.make_tensor_value_info("input_ids", kinds.INT64, ["n"])],
        [helper.make_tensor_value_info("logits", kinds.FLOAT, ["n", shape.vocabulary])],
        [onnx.numpy_helper.from_array(array, name) for name, array in arrays.items()],
    )
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 17)])
    options = onnxruntime.SessionOptions()
    for name, value in {"intra_op_num_threads": 1, **settings}.items():
        setattr(options, name, value)
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def greedy(logits, prompt, tokens, token_end=lambda: None):
    """A hand-written loop. Returns the last row of each step's logits."""
    rows = []
    for _ in range(tokens):
        rows.append(logits(prompt)[-1])
        token_end()
        prompt = [int(rows[-1].argmax())]
    return np.array(rows)
