"""llama-cpp-python. Its kernels are hooked in C, since a Python callback costs 13% or more."""

import ctypes
from collections.abc import Generator
from typing import Any

from llama_cpp import llama_cpp as api

from runtime_bridge._session import GgmlHook
from runtime_bridge.adapters.base import Adapter, Function
from tmpc.errors import InputError


class LlamaAdapter(Adapter):
    _NO_KERNEL = 'no node of this model is named l_out; use hooks="tokens" or "synchronous"'
    _SEES_PASSES = True

    def _hook(self, llm: Any) -> None:
        if not llm._ctx.ctx:
            raise InputError("model: is closed")
        self._llm = llm
        self._name = self._name or " ".join(
            [llm.metadata.get("general.name", ""), llm._model.desc(), str(llm._model.size())]
        )
        self._sampled: int | None = None  # tokens so far, within `generate`
        self._start = self._guard(self._begin)
        self._native = None if self.session.hooks == "tokens" else self._hook_kernels(llm)
        self._wrap(llm, "generate", self._generate)
        self._wrap(llm, "embed", self._embed)
        self._wrap(llm._ctx, "decode", self._decode)
        self._wrap(llm._ctx, "get_logits", self._read_logits)
        self._wrap(llm, "sample", self._sample)

    def _hook_kernels(self, llm: Any) -> GgmlHook:
        own = llm.context_params
        accessors = api._lib.ggml_get_name, api._lib.ggml_op_desc, api._lib.ggml_nrows
        hook = GgmlHook(
            self.session, *map(_address, (*accessors, own.cb_eval, own.cb_eval_user_data))
        )
        hooked = type(own).from_buffer_copy(own)
        callback, hooked.cb_eval_user_data = hook.addresses
        hooked.cb_eval = type(own.cb_eval)(callback)
        _renew_context(llm, hooked, hook)
        self._undo.callback(self._unhook_kernels, llm)
        return hook

    def _unhook_kernels(self, llm: Any) -> None:
        try:
            if llm._ctx.ctx:
                _renew_context(llm, llm.context_params, None)
        except InputError as error:
            self.session.fail(str(error))  # the hook stays, and now reports to no one

    def _generate(
        self, method: Function, /, *arguments: Any, **keywords: Any
    ) -> Generator[int, Any, None]:
        with self.request():
            self._sampled = 0
            try:
                yield from method(*arguments, **keywords)
            finally:
                self._sampled = None

    def _embed(self, method: Function, /, *arguments: Any, **keywords: Any) -> Any:
        with self.request():
            embeddings = method(*arguments, **keywords)
            self._end_step(0)
            return embeddings

    def _decode(self, method: Function, /, *arguments: Any, **keywords: Any) -> Any:
        self._start(*arguments, *keywords.values())
        try:
            return method(*arguments, **keywords)
        except BaseException:
            self._end_request()
            raise
        finally:
            self._kernels += self._native.graph_end() if self._native else 0

    def _begin(self, batch: Any) -> None:
        if self._in_step:  # an earlier chunk, for which llama.cpp is about to wait
            api.llama_synchronize(self._llm.ctx)
            self._end_step(0)
        rows, context = batch.batch.n_tokens, batch.batch.pos[0]
        if self._sampled:  # any further rows are a draft
            self._start_step("decode", rows, context)
        else:
            self._start_pass((rows,), context)

    def _read_logits(self, method: Function, /, *arguments: Any, **keywords: Any) -> Any:
        """A step ends when the program's own wait for its logits does."""
        logits = method(*arguments, **keywords)
        if self._in_step and self._sampled is None:
            self._end_step(1)
        return logits

    def _sample(self, method: Function, /, *arguments: Any, **keywords: Any) -> Any:
        token = method(*arguments, **keywords)
        if self._in_step:
            self._end_step(1)
        elif self._sampled and self._active:  # a token of a draft was kept
            self.session.token_end()
        if self._sampled is not None:
            self._sampled += 1
        return token


def _address(pointer: Any) -> int:
    return ctypes.cast(pointer, ctypes.c_void_p).value or 0


def _renew_context(llm: Any, params: Any, hook: GgmlHook | None) -> None:
    """A context takes its callback only when it is made, so this moves its state to a new one."""
    old, new = llm._ctx.ctx, api.llama_init_from_model(llm.model, params)
    if not new or not (_copy_state(old, new) and _apply_lora(llm, new)):
        api.llama_free(new)
        raise InputError('model: a second context cannot be made; use hooks="tokens"')
    api.llama_set_n_threads(new, api.llama_n_threads(old), api.llama_n_threads_batch(old))
    llm._ctx.ctx, llm._ctx.memory = new, api.llama_get_memory(new)
    api.llama_free(old)
    if hook:
        llm._ctx.tmpc_hook = hook  # the context points to it, so it must live as long
    else:
        del llm._ctx.tmpc_hook


def _copy_state(old: Any, new: Any) -> bool:
    state = (ctypes.c_uint8 * api.llama_state_get_size(old))()
    size = api.llama_state_get_data(old, state, len(state))
    return bool(api.llama_state_set_data(new, state, size) == size)


def _apply_lora(llm: Any, context: Any) -> bool:
    if not llm._lora_adapter:
        return True
    if not hasattr(api, "llama_set_adapters_lora"):
        return not api.llama_set_adapter_lora(context, llm._lora_adapter, llm.lora_scale)
    adapters = (api.llama_adapter_lora_p_ctypes * 1)(llm._lora_adapter)
    return not api.llama_set_adapters_lora(
        context, adapters, 1, (ctypes.c_float * 1)(llm.lora_scale)
    )
