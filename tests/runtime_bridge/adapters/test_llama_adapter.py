"""The real llama-cpp-python, on a tiny Llama."""

import ctypes
import gc

import numpy as np
import pytest
from gguf_models import TINY_LAYERS, write_tiny_gguf
from python_stacks import require
from recordings import kernels_of, models_of, outline, steps_of

from runtime_bridge import Session, SessionWarning
from runtime_bridge.adapters import attach
from tmpc.errors import InputError

pytestmark = [
    pytest.mark.stacks,
    pytest.mark.filterwarnings("error::runtime_bridge.SessionWarning"),
]
PROMPTS = ("one", "a longer one", "z")
IDLE = {b"NONE", b"VIEW", b"RESHAPE", b"PERMUTE", b"TRANSPOSE"}


@pytest.fixture
def api():
    return require("llama_cpp").llama_cpp


@pytest.fixture
def load(api, tmp_path):
    path = str(write_tiny_gguf(tmp_path / "tiny.gguf"))
    threads = {"n_threads": 1, "n_threads_batch": 1}
    return lambda **options: require("llama_cpp").Llama(path, verbose=False, **threads, **options)


@pytest.fixture
def load_watched(api, load, monkeypatch):
    """Loads a model with a callback of the program's own, which lists every node that ran."""
    text = ctypes.CFUNCTYPE(ctypes.c_char_p, ctypes.c_void_p)
    name, operation = text(("ggml_get_name", api._lib)), text(("ggml_op_desc", api._lib))
    nodes, params = [], api.llama_context_default_params()

    def on_node(node, ask, _):
        if not ask:
            nodes.append((name(node), operation(node)))
        return True

    params.cb_eval = api.ggml_backend_sched_eval_callback(on_node)
    monkeypatch.setattr(api, "llama_context_default_params", lambda: params)
    return lambda: (load(), nodes)


def complete(llm, prompt=PROMPTS[0], tokens=5):
    return llm(prompt, max_tokens=tokens, seed=1, temperature=1.0)["choices"][0]["text"]


def logits(llm, tokens):
    llm.eval(tokens)
    return np.ctypeslib.as_array(llm._ctx.get_logits(), (llm.n_vocab(),)).copy()


@pytest.mark.parametrize("hooks", ["tokens", "kernels", "synchronous"])
def test_output_is_identical_and_detaching_leaves_nothing(load, hooks, tmp_path, capfd):
    plain, llm = load(), load()
    expected = [complete(plain, prompt) for prompt in PROMPTS]
    assert len(set(expected)) == 3
    before = set(vars(llm)), set(vars(llm._ctx)), llm.ctx
    with Session(trace=tmp_path / "t", hooks=hooks) as session:
        with attach(llm, session):
            assert (llm.ctx == before[2]) == (hooks == "tokens")
            assert [complete(llm, prompt) for prompt in PROMPTS] == expected
        assert (set(vars(llm)), set(vars(llm._ctx))) == before[:2]
        assert complete(llm) == complete(plain)
    assert outline(tmp_path / "t").replace("k", "") == "(ttttt)" * 3
    assert (session.stats.kernels == 0) == (hooks == "tokens")
    assert "tmpc" not in capfd.readouterr().err


@pytest.mark.parametrize("hooks", ["kernels", "synchronous"])
def test_the_counts_are_those_of_the_programs_own_callback(load_watched, hooks):
    llm, nodes = load_watched()
    complete(llm)
    expected = nodes.copy()
    nodes.clear()
    llm.reset()
    with Session(hooks=hooks) as session, attach(llm, session):
        complete(llm)
    assert nodes == expected
    graphs = sum(name == b"result_output" for name, _ in nodes)
    working = sum(operation not in IDLE for _, operation in nodes)
    assert session.stats.tokens == graphs == 5
    assert session.stats.kernels == (graphs * (TINY_LAYERS + 1) if hooks == "kernels" else working)


def test_ids_recur_in_decoding_and_a_long_prompt_is_one_token(load, tmp_path):
    llm = load(n_batch=64, n_ubatch=64)
    with Session(trace=tmp_path / "t") as session, attach(llm, session):
        complete(llm, "x" * 150, tokens=3)
    runs = kernels_of(tmp_path / "t")
    assert outline(tmp_path / "t") == f"({'kkk' * 3}tkkktkkkt)"
    assert [run.name for run in runs] == ["l_out-0", "l_out-1", "result_output"] * 5
    ids = [tuple(run.kernel_id for run in runs[at : at + 3]) for at in range(0, 15, 3)]
    assert ids[0] == ids[1] != ids[2] != ids[3] == ids[4]
    prefill = [("prefill", 64, 0), ("prefill", 64, 64), ("prefill", 26, 128)]
    assert steps_of(tmp_path / "t") == [*prefill, ("decode", 1, 154), ("decode", 1, 155)]


def test_a_draft_counts_the_tokens_that_are_kept(load, tmp_path):
    lookup = require("llama_cpp.llama_speculative").LlamaPromptLookupDecoding(num_pred_tokens=3)
    llm = load(draft_model=lookup, logits_all=True)
    with Session(trace=tmp_path / "t", hooks="tokens") as session, attach(llm, session):
        usage = llm("abcabc", max_tokens=60, temperature=0)["usage"]
    phases, sizes, _ = zip(*steps_of(tmp_path / "t"), strict=True)
    assert session.stats.tokens == usage["completion_tokens"] > len(phases)
    assert (phases.count("prefill"), max(sizes[1:])) == (1, 1 + 3)
    assert 0 not in models_of(tmp_path / "t")


def write_lora(path):
    import gguf

    writer, generator = gguf.GGUFWriter(path, "llama"), np.random.default_rng(0)
    writer.add_type("adapter")
    writer.add_string("adapter.type", "lora")
    for part, shape in {"a": (2, 64), "b": (64, 2)}.items():
        values = generator.standard_normal(shape, np.float32)
        writer.add_tensor(f"blk.0.attn_v.weight.lora_{part}", values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return str(path)


def test_the_cache_and_the_lora_survive_attaching_and_detaching(load, tmp_path):
    lora, steps = write_lora(tmp_path / "lora.gguf"), ([1, 70, 80, 90], [100], [110], [120])
    base, plain, llm = load(), load(lora_path=lora), load(lora_path=lora)
    expected = [logits(plain, step) for step in steps]
    assert not np.allclose(logits(base, steps[0]), expected[0])
    found = [logits(llm, steps[0])]
    with Session() as session, attach(llm, session):
        found += [logits(llm, step) for step in steps[1:3]]
    assert np.array_equal([*found, logits(llm, steps[3])], expected)
    assert session.stats.tokens == 2


def test_embedding_is_a_request_with_no_token(api, load, tmp_path):
    llm = load(embedding=True, pooling_type=api.LLAMA_POOLING_TYPE_MEAN)
    expected = llm.embed("text")
    with Session(trace=tmp_path / "t") as session, attach(llm, session):
        assert llm.embed("text") == expected
    assert outline(tmp_path / "t").replace("k", "") == "()"
    assert [phase for phase, *_ in steps_of(tmp_path / "t")] == ["prefill"]
    assert session.stats.kernels > TINY_LAYERS


@pytest.mark.filterwarnings("default::runtime_bridge.SessionWarning")
def test_it_outlives_a_failed_session_and_a_closed_model(load):
    llm, expected = load(), complete(load())
    session = Session()
    adapter = attach(llm, session)
    with pytest.warns(SessionWarning, match="on purpose"):  # noqa: PT031
        session.fail("on purpose")
        session.close()
    del session
    gc.collect()
    assert complete(llm) == expected
    llm.close()
    adapter.detach()
    with pytest.raises(InputError, match="model: is closed"):
        attach(llm, adapter.session)


def test_a_context_that_cannot_be_made_loses_nothing(api, load, monkeypatch):
    llm, expected = load(), complete(load())
    monkeypatch.setattr(api, "llama_init_from_model", lambda *_: None)
    with Session() as session, pytest.raises(InputError, match="second context"):
        attach(llm, session)
    assert complete(llm) == expected
