"""PyTorch and transformers. A forward pass is a step, and is cut into kernels at its layers."""

import contextlib
import functools
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch.nn.parameter import is_lazy

from runtime_bridge.adapters.base import Adapter, Function, call_cost_s, sequence_count
from runtime_bridge.adapters.timers import EventTimer, HostTimer
from tmpc.errors import InputError

_TIMED_BY_EVENTS = ("cuda", "xpu")
_INPUTS = ("decoder_input_ids", "input_ids", "inputs_embeds")


class TorchAdapter(Adapter):
    _NO_KERNEL = 'name the modules as layers=, or use hooks="tokens" if the model is compiled'
    _SEES_PASSES = True

    def _hook(self, model: Any, *, layers: Iterable[Any] | None = None) -> None:
        self._model = model
        self._name = self._name or _describe(model)
        self._device: Any = None
        self._timer: HostTimer | EventTimer | None = None
        self._batch: str | None = None  # the input's shape, during a forward pass
        self._generated = 0  # by the latest pass
        self._draft: tuple[Any, int] | None = None  # a cache, and its length if none of it is kept
        self._prompt_tokens = 0  # within `generate`
        self._passes = 0
        if self.session.hooks != "tokens":
            self._hook_layers(list(_stacked_layers(model) if layers is None else layers))
        self._keep(model.register_forward_pre_hook(self._eager(self._begin), with_kwargs=True))
        self._keep(model.register_forward_hook(self._eager(self._finish), always_call=True))
        if hasattr(model, "generate"):
            self._wrap(model, "generate", self._generate)
        self._call_s = self._time_hook()

    def _hook_layers(self, layers: list[Any]) -> None:
        names = {id(module): name for name, module in self._model.named_modules() if name}
        if not all(id(layer) in names for layer in layers):
            raise InputError("layers: each must be a module within the model")
        for layer in layers:
            self._keep(layer.register_forward_pre_hook(self._cut_hook(names[id(layer)])))
        if layers:
            self._keep(layers[-1].register_forward_hook(self._cut_hook("head")))

    def _keep(self, handle: Any) -> None:
        self._undo.callback(handle.remove)

    def _eager(self, hook: Function) -> Function:
        """Keeps a hook out of compiled graphs, where it would break them."""
        guarded = self._guard(hook)
        return lambda *arguments: None if torch.compiler.is_compiling() else guarded(*arguments)

    def _cut_hook(self, name: str) -> Function:
        return self._eager(functools.partial(self._cut, name))

    def _time_hook(self) -> float:
        bare, hooked = torch.nn.Identity(), torch.nn.Identity()
        hooked.register_forward_pre_hook(self._cut_hook(""))
        cost_s = max(0.0, call_cost_s(lambda: hooked(None)) - call_cost_s(lambda: bare(None)))
        self._calls = 0
        return cost_s

    def _generate(self, method: Function, /, *arguments: Any, **keywords: Any) -> Any:
        passes = self._passes
        prompt = _first_tensor(keywords.get("input_ids"), keywords.get("inputs"), *arguments[:1])
        with self.request():
            self._prompt_tokens = prompt.shape[-1] if _is_ids(prompt) else 0
            output = method(*arguments, **keywords)
        if self._active and self._passes == passes:
            self._complain(
                "`generate` ran no forward pass that tmpc could see: attach to the model that "
                "this one wraps, or call `token_end` of an `Adapter(session)` from a streamer"
            )
        return output

    def _begin(self, _: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        self._end_pass()
        self._calls += 2
        self._passes += 1
        inputs = [keywords.get(name) for name in _INPUTS]
        tensor = _first_tensor(*inputs, *arguments, *keywords.values())
        self._batch = "" if tensor is None else " " + "x".join(map(str, tensor.shape))
        if (device := _device_of(self._model)) != self._device:
            self._device, self._timer = device, self._timer_for(device)
        self._start_forward(tensor, keywords)
        if self._timer:
            self._timer.start(f"input{self._batch}")

    def _start_forward(self, tensor: Any, keywords: dict[str, Any]) -> None:
        shape = tuple(tensor.shape) if _is_ids(tensor) else None
        embeddings: Any = keywords.get("inputs_embeds")
        if embeddings is not None and embeddings is tensor:
            shape = tuple(embeddings.shape[:-1])
        # The cache's keyword differs among models, and among versions of transformers.
        cache = next((each for each in keywords.values() if hasattr(each, "get_seq_length")), None)
        context, checked = _cached_tokens(cache), keywords.get("logits_to_keep")
        self._generated = sequence_count(shape)
        if shape and context is not None:
            if isinstance(checked, int) and checked > 1 and self._open_requests:
                self._generated, self._draft = 0, (cache, context + shape[-1] - checked)
                if context and checked == shape[-1]:
                    self._start_step("decode", checked, context)
                    return
            elif context + shape[-1] < self._prompt_tokens and "decoder_input_ids" not in keywords:
                self._generated = 0  # more of the prompt follows
        self._start_pass(shape, context)

    def _cut(self, name: str, *_: Any) -> None:
        self._calls += 1
        if self._timer and self._batch is not None:
            self._kernels += 1
            self._timer.start(name + self._batch)

    def _finish(self, _: Any, __: Any, output: Any) -> None:
        if self._batch is None:
            return
        self._batch = None
        if self._timer:
            self._timer.end()
        if output is None:  # the pass raised
            self._in_step, self._draft = False, None
            self._end_request()
        elif self._device.type == "cpu" or isinstance(self._timer, HostTimer):
            self._end_step(self._generated)

    def _end_pass(self) -> None:
        """By its next pass, or the end of the request, the host has waited for the last one, and
        has cut from the cache what it rejected of a draft."""
        if self._in_step and self._batch is None:
            self._end_step(self._generated)
        if self._draft:
            (cache, before), self._draft = self._draft, None
            for _ in range((_cached_tokens(cache) or 0) - before):
                self.session.token_end()

    def _end_request(self) -> None:
        self._guard(self._end_pass)()
        self._prompt_tokens, self._batch = 0, None
        super()._end_request()

    def _settle(self) -> None:
        if self._timer:
            self._timer.collect()
        super()._settle()

    def _timer_for(self, device: Any) -> HostTimer | EventTimer | None:
        if self.session.hooks == "tokens":
            return None
        if device.type == "cpu":
            return HostTimer(self.session)
        if self.session.hooks == "kernels" and device.type in _TIMED_BY_EVENTS:
            return EventTimer(self.session, torch.get_device_module(device), device)
        return HostTimer(self.session, lambda: torch.accelerator.synchronize(device))


def _describe(model: Any) -> str:
    weights_bytes = sum(
        each.numel() * each.element_size() for each in model.parameters() if not is_lazy(each)
    )
    return f"{getattr(model, 'name_or_path', '')} {type(model).__name__} {weights_bytes}"


def _first_tensor(*values: Any) -> Any:
    return next(filter(torch.is_tensor, values), None)


def _is_ids(tensor: Any) -> bool:
    return tensor is not None and tensor.ndim > 0 and tensor.dtype in (torch.int32, torch.int64)


def _cached_tokens(cache: Any) -> int | None:
    """A static cache keeps its length on the device, and to read that would wait."""
    length = None if cache is None else cache.get_seq_length()
    return length if isinstance(length, int) else None


def _stacked_layers(module: Any) -> Iterator[Any]:
    """The members of the outermost lists of modules, which in a transformer are its layers."""
    if isinstance(module, torch.nn.ModuleList | torch.nn.Sequential):
        yield from module.children()
    else:
        for child in module.children():
            yield from _stacked_layers(child)


def _device_of(model: Any) -> Any:
    with contextlib.suppress(StopIteration):
        if (device := next(model.parameters()).device).type != "meta":  # offloaded weights
            return device
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
