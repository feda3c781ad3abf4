"""The inference thread's CPU time for a token: no hook, an empty one, and tmpc governing kernels.

An empty hook stops where tmpc's does. The arms take turns on one model. The narrow models have
SmolLM2's 30 layers and almost no arithmetic, so they resolve what a whole token's noise hides.
"""

import contextlib
import ctypes
import dataclasses
import random
import time
import timeit

import numpy as np
import pytest
from c_programs import build_c
from device_trees import jetson_orin
from gguf_models import smollm2_gguf, write_tiny_gguf
from python_stacks import (
    SMOLLM2,
    TINY,
    cuda_transformer,
    onnx_decoder,
    relax_decoder,
    require,
    tiny_transformer,
)

from runtime_bridge import Session, probe
from runtime_bridge.adapters import attach

NARROW = dataclasses.replace(TINY, layers=SMOLLM2.layers)
SECONDS = {NARROW: 20, SMOLLM2: 30}  # of CPU time
TOKENS_IN_A_TURN = 3  # after one that is not timed; in short turns the arms meet the same load
EMPTY_CALLBACK = """
#include <stdbool.h>
#include <string.h>
bool empty(void *node, bool ask, const char *(*name)(void *))
{
    return !ask || (name(node)[0] == 'l' && !strncmp(name(node), "l_out", 5));
}
"""


def llama_cpp(shape, folder):
    """Each stack gives its model, a function that makes a token, and its empty hook."""
    binding = require("llama_cpp")
    from runtime_bridge.adapters.llama import _renew_context

    path = (
        smollm2_gguf() if shape is SMOLLM2 else write_tiny_gguf(folder / "m", layers=shape.layers)
    )
    llm = binding.Llama(str(path), n_threads=1, n_threads_batch=1, verbose=False)
    (folder / "empty.c").write_text(EMPTY_CALLBACK)
    library = ctypes.CDLL(build_c(folder / "empty.so", [folder / "empty.c"], "-shared", "-O2"))
    params = type(llm.context_params).from_buffer_copy(llm.context_params)
    params.cb_eval = ctypes.cast(library.empty, type(params.cb_eval))
    params.cb_eval_user_data = ctypes.cast(binding.llama_cpp._lib.ggml_get_name, ctypes.c_void_p)

    def token():
        llm.reset()
        llm.eval([1])
        llm._ctx.get_logits()

    def empty_hook(undo):
        _renew_context(llm, params, library)
        undo.callback(_renew_context, llm, llm.context_params, None)

    return llm, token, empty_hook


def pytorch(shape, _):
    torch, model = require("torch"), tiny_transformer(shape.layers)
    if shape is SMOLLM2:
        load = require("transformers").AutoModelForCausalLM.from_pretrained
        model = load("HuggingFaceTB/SmolLM2-135M-Instruct", dtype=torch.float32)

    def empty_hook(undo):
        for module in (model, *model.model.layers):
            undo.enter_context(module.register_forward_pre_hook(nothing))
        for module in (model, model.model.layers[-1]):
            undo.enter_context(module.register_forward_hook(nothing))

    return model, torch.no_grad()(lambda: model(torch.tensor([[1]]))), empty_hook


def relax(shape, _):
    vm, logits, _ = relax_decoder(shape)

    def empty_hook(undo):
        vm.set_instrument(nothing)
        undo.callback(vm.set_instrument, None)

    return vm, lambda: logits([1]), empty_hook


def onnx_runtime(shape, _):
    model = onnx_decoder(shape)
    return model, lambda: model.run(None, {"input_ids": np.array([1])}), nothing


def nothing(*_):
    pass


def median_difference(after_s, before_s):
    """In microseconds, with a 95% bootstrap interval."""
    differences = 1e6 * (np.array(after_s) - before_s)
    resampled = np.random.default_rng(0).choice(differences, (2000, len(differences)))
    return np.median(differences), *np.percentile(np.median(resampled, axis=1), [2.5, 97.5])


@pytest.mark.parametrize("shape", [NARROW, SMOLLM2], ids=["narrow", "smollm2"])
@pytest.mark.parametrize("stack", [llama_cpp, pytorch, relax, onnx_runtime])
def test_the_cost_of_an_adapter(benchmark, stack, shape, tmp_path, capsys, request):
    model, token, empty_hook = stack(shape, tmp_path)
    profile = probe(root=jetson_orin(tmp_path), clock="gpu").profile
    session = Session(profile=profile, switch_latency_s=1e-4, trace=tmp_path / "trace")
    arms = {
        "no hook": nothing,
        "empty hook": empty_hook,
        "tmpc": lambda undo: undo.enter_context(attach(model, session)),
    }
    times_s, order = {arm: [] for arm in arms}, random.Random(0)

    def take_turns():
        for arm in order.sample(list(arms), len(arms)):
            with contextlib.ExitStack() as undo:
                adapter, turn_s = arms[arm](undo), []
                for _ in range(1 + TOKENS_IN_A_TURN):
                    began_s = time.thread_time()
                    token()
                    if adapter and stack is relax:
                        adapter.token_end()
                    turn_s.append(time.thread_time() - began_s)
            times_s[arm].append(np.median(turn_s[1:]))

    with session:
        rounds = int(SECONDS[shape] / timeit.timeit(take_turns, timer=time.thread_time, number=1))
        benchmark.pedantic(take_turns, rounds=min(max(rounds, 5), 500))
    assert session.stats.failure is None
    assert session.stats.tokens == len(times_s["tmpc"]) * (1 + TOKENS_IN_A_TURN)
    token_us = 1e6 * np.median(times_s["no hook"])
    benchmark.extra_info["token"] = token_us / 1e6
    kernels = session.stats.kernels / session.stats.tokens
    with capsys.disabled():
        print(f"\n{request.node.callspec.id}: {token_us:.0f} us and {kernels:.0f} kernels a token")
        for arm, base in (("empty hook", "no hook"), ("tmpc", "empty hook")):
            cost, low, high = median_difference(times_s[arm], times_s[base])
            benchmark.extra_info[arm] = cost / 1e6
            print(f"  {arm} adds {cost:.0f} us ({low:.0f} to {high:.0f}), {cost / token_us:.2%}")


def test_the_cost_of_pytorchs_adapter_on_a_gpu(benchmark, tmp_path, capsys):
    """Wall time, which has the waits too. It only records, and sets no clock."""
    model, tokens = cuda_transformer(layers=32), 16
    prompt, profile = require("torch").tensor([[1, 2, 3]], device="cuda"), probe().profile
    times_s = {hooks: [] for hooks in (None, "tokens", "kernels", "synchronous")}
    order = random.Random(0)

    def reply():
        return model.generate(prompt, max_new_tokens=tokens).tolist()

    def take_turns():
        for hooks in order.sample(list(times_s), len(times_s)):
            with contextlib.ExitStack() as undo:
                if hooks:
                    options = {"profile": profile, "hooks": hooks, "trace": tmp_path / "trace"}
                    session = undo.enter_context(Session(shadow=True, **options))
                    undo.enter_context(attach(model, session))
                times_s[hooks].append(timeit.timeit(reply, number=1) / tokens)
            assert not hooks or (session.stats.tokens, session.stats.failure) == (tokens, None)

    reply()
    benchmark.pedantic(take_turns, rounds=30)
    alone_s = times_s.pop(None)
    token_us = 1e6 * np.median(alone_s)
    with capsys.disabled():
        print(f"\na token takes {token_us:.0f} us")
        for hooks, hooked_s in times_s.items():
            cost, low, high = median_difference(hooked_s, alone_s)
            print(f"  {hooks} adds {cost:.0f} us ({low:.0f} to {high:.0f}), {cost / token_us:.2%}")
