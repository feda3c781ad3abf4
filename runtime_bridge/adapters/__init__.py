"""Attaches a session to a model that is already loaded. No stack is imported until it is met."""

import importlib
import sys
from typing import Any

from runtime_bridge.adapters.base import Adapter
from runtime_bridge.session import Session
from tmpc.errors import InputError

__all__ = ["Adapter", "attach"]

# The stack's module and class, then ours.
_STACKS = (
    ("llama_cpp", "Llama", "llama", "LlamaAdapter"),
    ("torch.nn", "Module", "pytorch", "TorchAdapter"),
    ("tvm.runtime.vm", "VirtualMachine", "relax", "RelaxAdapter"),
    ("onnxruntime", "InferenceSession", "ort", "OnnxAdapter"),
)


def attach(model: object, session: Session, *, name: str | None = None, **options: Any) -> Adapter:
    """Hooks `model` until the adapter's `detach`, or the end of its `with` block.

    Args:
        model: A `llama_cpp.Llama`, a `torch.nn.Module`, a Relax `VirtualMachine` or an
            `onnxruntime.InferenceSession`.
        session: It governs or records, and its `hooks` says what to hook.
        name: Tells this model from others in the session. By default the model's own.
        options: For PyTorch, `layers`: the modules that count as kernels.
    """
    for stack, kind, module, adapter in _STACKS:
        if isinstance(model, getattr(sys.modules.get(stack), kind, ())):
            make = getattr(importlib.import_module(f"{__name__}.{module}"), adapter)
            attached: Adapter = make(session, name=name)
            attached._attach(model, **options)
            return attached
    kinds = ", ".join(f"{stack}.{kind}" for stack, kind, *_ in _STACKS)
    raise InputError(
        f"model: a {type(model).__name__} is none of {kinds}. Pass the model that it holds, "
        "or report tokens through `Adapter(session)`"
    )
