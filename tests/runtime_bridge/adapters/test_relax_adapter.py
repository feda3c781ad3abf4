"""The real Relax VM, on a tiny decoder."""

import re

import numpy as np
import pytest
from python_stacks import greedy, relax_decoder, require
from recordings import kernels_of, outline, steps_of

from runtime_bridge import Session, SessionWarning
from runtime_bridge.adapters import attach

pytestmark = pytest.mark.stacks
PROMPTS = ([5, 6, 7], [9, 1], [40, 3, 3, 80, 11])


@pytest.fixture(scope="module")
def decoder():
    return relax_decoder()


def launches_in(listing):
    return re.findall(r"call +(?!vm\.builtin|shape_func)(\w+)", listing)


@pytest.mark.parametrize("hooks", ["tokens", "kernels", "synchronous"])
def test_output_is_identical_and_the_kernels_are_the_listings(decoder, hooks, tmp_path, recwarn):
    vm, logits, listing = decoder
    expected = [greedy(logits, prompt, 3) for prompt in PROMPTS]
    with Session(trace=tmp_path / "t", hooks=hooks) as session:
        with attach(vm, session) as adapter:
            for prompt, rows in zip(PROMPTS, expected, strict=True):
                with adapter.request(prompt_tokens=len(prompt)):
                    assert np.array_equal(greedy(logits, prompt, 3, adapter.token_end), rows)
        calls = adapter._calls
        assert np.array_equal(greedy(logits, PROMPTS[0], 3), expected[0])
        assert adapter._calls == calls
    launches, runs = [] if hooks == "tokens" else launches_in(listing), kernels_of(tmp_path / "t")
    assert len(launches_in(listing)) > 20
    assert [run.name.split()[0] for run in runs] == launches * 9
    assert len({run.kernel_id for run in runs}) == len(launches) * 4  # three prefills, one decode
    assert outline(tmp_path / "t") == f"({('k' * len(launches) + 't') * 3})" * 3
    assert steps_of(tmp_path / "t")[:3] == [("prefill", 3, 0), ("decode", 1, 3), ("decode", 1, 4)]
    assert not [each for each in recwarn if each.category is SessionWarning]


@pytest.mark.parametrize(("hooks", "group"), [("kernels", 16), ("synchronous", 1)])
def test_on_a_device_each_boundary_waits(decoder, hooks, group, monkeypatch):
    vm, logits, listing = decoder
    waits, launches = [], len(launches_in(listing))
    monkeypatch.setattr(
        "runtime_bridge.adapters.relax._wait_for", lambda _: lambda: waits.append(1)
    )
    with Session(hooks=hooks) as session, attach(vm, session) as adapter:
        greedy(logits, [1], 1, adapter.token_end)
    assert session.stats.kernels == -(-launches // group)
    assert len(waits) == session.stats.kernels + launches // group


def test_attention_is_a_kernel_and_a_relax_function_is_not(tmp_path):
    tvm = require("tvm")
    attention = "vm.builtin.test_cache_attention_with_fused_qkv"
    tvm.register_global_func(attention, lambda x: x, override=True)
    builder = tvm.relax.ExecBuilder()
    for function, callees in {"layer": [attention] * 2, "main": ["layer"]}.items():
        with builder.function(function, num_inputs=1):
            for callee in callees:
                builder.emit_call(callee, args=[builder.r(0)], dst=builder.r(1))
            builder.emit_ret(builder.r(1))
    vm = tvm.relax.VirtualMachine(builder.get(), tvm.cpu())
    with Session(trace=tmp_path / "t") as session, attach(vm, session) as adapter:
        vm["main"](tvm.runtime.empty([4]))
        adapter.token_end()
    assert [run.name for run in kernels_of(tmp_path / "t")] == [
        f"{attention} #{n} 4" for n in (0, 1)
    ]


def test_a_vm_that_shows_no_kernel_is_complained_of_once():
    vm, logits, _ = relax_decoder(exec_mode="compiled")
    with Session() as session, attach(vm, session) as adapter:
        with pytest.warns(SessionWarning, match="bytecode") as caught:
            greedy(logits, [1], 3, adapter.token_end)
        assert (len(caught), session.stats.tokens) == (1, 3)


def test_a_loop_that_ends_no_token_is_complained_of(decoder):
    vm, logits, _ = decoder
    with Session() as session, pytest.warns(SessionWarning, match="no token"), attach(vm, session):
        logits([1])


def test_the_adapters_own_error_skips_no_kernel(decoder, monkeypatch):
    vm, logits, _ = decoder
    expected = greedy(logits, PROMPTS[0], 3)
    logits([2, 4, 8])  # so that the pooled buffers hold something else
    monkeypatch.setattr("runtime_bridge.adapters.relax._wait_for", None)
    with pytest.warns(SessionWarning, match="failed"), Session() as session, attach(vm, session):
        assert np.array_equal(greedy(logits, PROMPTS[0], 3), expected)
