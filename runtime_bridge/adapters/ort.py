"""ONNX Runtime. It has no kernel hook, so each run is one step, and one kernel."""

import os
from typing import Any

from runtime_bridge.adapters.base import Adapter, Function, sequence_count


class OnnxAdapter(Adapter):
    _SEES_PASSES = True

    def _hook(self, model: Any) -> None:
        inputs = {each.name: each for each in model.get_inputs()}
        self._input = "input_ids" if "input_ids" in inputs else next(iter(inputs), "")
        self._takes_ids = bool(inputs) and "int" in inputs[self._input].type
        self._name = self._name or _describe(model)
        self._sequences = 1
        self._has_run = False  # in this request
        self._start = self._guard(self._begin)
        for name in ("run", "run_with_ort_values", "run_with_iobinding"):
            self._wrap(model, name, self._run)

    def _run(self, method: Function, /, *arguments: Any, **keywords: Any) -> Any:
        self._start(*arguments, *keywords.values())
        try:
            outputs = method(*arguments, **keywords)
        except BaseException:
            self._end_request()
            raise
        self._end_step(self._sequences)
        return outputs

    def _begin(self, *arguments: Any) -> None:
        feed = next((each for each in arguments if isinstance(each, dict)), {})
        shape, mask = _shape(feed.get(self._input)), _shape(feed.get("attention_mask"))
        ids_shape = shape if self._takes_ids else None
        self._sequences = sequence_count(ids_shape)
        if not ids_shape and self._open_requests and not self._has_run:
            self._start_step("prefill", None, 0)  # a binding does not show its inputs
        else:
            self._start_pass(ids_shape, mask[-1] - shape[-1] if mask and shape else None)
        self._has_run = True
        if self.session.hooks != "tokens":
            self.session.kernel_start(f"run {'x'.join(map(str, shape))}".strip())

    def _end_request(self) -> None:
        self._has_run = False
        super()._end_request()


def _shape(value: Any) -> tuple[int, ...]:
    shape = getattr(value, "shape", ())
    return tuple(shape() if callable(shape) else shape)


def _describe(model: Any) -> str:
    path = model._model_path
    size = os.path.getsize(path) if path and os.path.exists(path) else len(model._model_bytes or "")
    return f"{model.get_modelmeta().graph_name} {size}"
