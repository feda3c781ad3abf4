"""The llama.cpp hook, on the real llama.cpp."""

import re
import sys
import time
from collections import Counter
from contextlib import contextmanager

import pytest
from c_programs import output_of
from device_trees import jetson_orin
from gguf_models import STACKS, TINY_LAYERS, write_tiny_gguf
from recordings import models_of, records, steps_of
from shim_programs import (
    SHARED,
    build,
    llama,
    llama_loop,
    llama_paths,
    llama_server,
    printed,
    require_pocl,
    tiny_model,
    tmpc_json,
    watch,
)
from waiting import eventually

from runtime_bridge import probe
from tmpc.trace import KernelRun, RequestEnd, RequestStart, TokenEnd

pytestmark = pytest.mark.stacks

TOKENS = 12


def tool(name, *words):
    return [llama(name), "-m", tiny_model(), "-t", "1", *map(str, words)]


def completion(*words, prompt="hello"):
    return tool("completion", "-p", prompt, "-n", TOKENS, *words)


def loop(*words):
    return [llama_loop(), tiny_model(), str(TOKENS), *words]


@pytest.mark.parametrize("hooks", ["tokens", "kernels", "synchronous"])
def test_the_logits_are_the_same_and_the_counts_are_exact(hooks, capfd, tmp_path):
    report = watch(loop(), hooks=hooks, trace=tmp_path / "t")
    out = capfd.readouterr().out
    assert out == output_of(*loop())
    assert (report.sources, report.failures) == (("llama.cpp",), ())
    assert report.tokens == 1 + printed("decoded", out) == TOKENS  # the prompt gives the first
    nodes = int(printed("working_nodes", output_of(*loop("callback")))) // TOKENS
    each = {"tokens": 0, "kernels": TINY_LAYERS + 1, "synchronous": nodes}[hooks]
    assert report.kernels == each * TOKENS
    assert steps_of(tmp_path / "t") == reply_steps(5)
    # The prompt's kernels run once, and those of decoding recur.
    launches = Counter(run.kernel_id for run in records(tmp_path / "t", KernelRun))
    assert sorted(launches.values()) == [1] * each + [TOKENS - 1] * each


def test_the_token_hook_leaves_graphs_whole(capfd, monkeypatch):
    monkeypatch.setenv("LD_PRELOAD", build("ggml_backend", *SHARED))
    pieces = {}
    for hooks in ("tokens", "kernels"):
        watch(completion("--no-warmup"), hooks=hooks)
        pieces[hooks] = printed("pieces", capfd.readouterr().err)
    assert pieces == {"tokens": TOKENS, "kernels": TOKENS * (TINY_LAYERS + 1)}


def test_a_prompt_in_several_batches_is_one_token_of_one_request(tmp_path):
    report = watch(completion("-b", 64, "-ub", 32, prompt="x" * 100), trace=tmp_path / "t")
    assert report.tokens == TOKENS
    assert steps_of(tmp_path / "t") == [("prefill", 64, 0), *reply_steps(104, cached=64)]
    assert report.kernels == (TOKENS + 3) * (TINY_LAYERS + 1)
    assert len(records(tmp_path / "t", RequestStart)) == 1


def test_a_programs_own_callback_sees_what_it_saw_before(capfd):
    report = watch(loop("callback"))
    out = capfd.readouterr().out
    assert out == output_of(*loop("callback"))
    assert printed("products", out) == TOKENS * (7 * TINY_LAYERS + 1)
    assert report.kernels == TOKENS * (TINY_LAYERS + 1)


def test_llama_bench():
    report = watch(tool("bench", "-p", 16, "-n", TOKENS, "-r", 2, "--no-warmup"))
    assert (report.returncode, report.tokens) == (0, 2 * (1 + TOKENS))


def test_llama_cli(capfd):
    command = tool("cli", "-p", "hello", "-n", TOKENS, "--temp", 0, "-st", "--no-show-timings")
    report = watch(command)
    answers = (
        re.findall(rf"[a-z]{{{TOKENS}}}$", text, re.MULTILINE)
        for text in (capfd.readouterr().out, output_of(*command))
    )
    assert next(answers) == next(answers) != []
    assert report.tokens == TOKENS  # without its trial of the model as it starts


@contextmanager
def serving(trace, *flags):
    """Gives a function that asks for a reply, or for one to each of several prompts at once."""
    with llama_server(["--shadow", "--trace", trace], *flags) as post:
        yield lambda prompt, tokens=TOKENS: post("/completion", prompt=prompt, n_predict=tokens)


def reply_steps(prompt, cached=0):
    decoding = [("decode", 1, prompt + token) for token in range(TOKENS - 1)]
    return [("prefill", prompt - cached, cached), *decoding]


@pytest.mark.parametrize("flags", [(), ("-np", 8, "-bs")], ids=["plain", "samplers in the graph"])
def test_llama_server_has_a_request_for_each_prompt_and_none_while_idle(tmp_path, flags):
    with serving(tmp_path / "t", *flags) as reply:
        reply([1, 50, 51, 52, 53])
        reply([1, 50, 51, 60, 61, 62, 63])
        eventually(lambda: len(records(tmp_path / "t", RequestEnd)) == 2)
        noticed_s = time.monotonic()
    assert len(records(tmp_path / "t", TokenEnd)) == 2 * TOKENS
    assert steps_of(tmp_path / "t") == reply_steps(5) + reply_steps(7, cached=3)
    *_, last_token, end = records(tmp_path / "t", TokenEnd | RequestEnd)
    assert end.time_s == pytest.approx(last_token.time_s, abs=0.1)
    assert end.time_s < noticed_s - 0.9


def test_parallel_slots_and_chunked_prompts_count_as_the_server_counts(tmp_path):
    prompts = ["a", "b" * 40, "c" * 150, "d" * 7]
    with serving(tmp_path / "t", "-np", 4, "-b", 32, "-ub", 16) as reply:
        timings = [answer["timings"] for answer in reply(prompts)]
    generated = sum(each["predicted_n"] for each in timings)
    assert len(records(tmp_path / "t", TokenEnd)) == generated == 4 * TOKENS
    steps = steps_of(tmp_path / "t")
    rows = Counter()
    for phase, tokens, _ in steps:
        rows[phase] += tokens
    prompt_tokens = sum(each["prompt_n"] for each in timings)
    assert rows.total() == prompt_tokens + generated - len(prompts)  # a last token never goes in
    assert rows["prefill"] > prompt_tokens  # so some batches were mixed
    assert max(tokens for phase, tokens, _ in steps if phase == "decode") > 1
    assert len(records(tmp_path / "t", RequestStart)) == 1


@pytest.mark.parametrize("is_good", [True, False], ids=["kept", "mostly rejected"])
def test_speculative_decoding_counts_the_tokens_that_are_kept(tmp_path, is_good):
    model = tiny_model() if is_good else write_tiny_gguf(tmp_path / "draft.gguf", layers=1)
    draft = ["-md", model, "--spec-type", "draft-simple", "--spec-draft-n-max", 3]
    with serving(tmp_path / "t", *draft, "--spec-draft-p-min", 0, "--temp", 0) as reply:
        timings = [reply(prompt, 40)["timings"] for prompt in ("one", "another")]
    drafted, kept = (sum(each[key] for each in timings) for key in ("draft_n", "draft_n_accepted"))
    assert (kept > 0.8 * drafted) == is_good
    assert len(records(tmp_path / "t", TokenEnd)) == 2 * 40
    assert len(records(tmp_path / "t", RequestStart)) == 2
    rounds = [tokens for phase, tokens, _ in steps_of(tmp_path / "t") if phase == "decode"]
    assert (sum(rounds) - len(rounds), 2 + len(rounds) + kept) == (drafted, 2 * 40)
    assert len(set(models_of(tmp_path / "t"))) == 1


@pytest.mark.parametrize("pooling", ["mean", "none"])
def test_an_embedding_is_a_prefill_with_no_token(tmp_path, pooling):
    flags = ["--shadow", "--trace", tmp_path / "t"]
    with llama_server(flags, "--embeddings", "--pooling", pooling) as post:
        for tokens in (5, 9):
            assert post("/embedding", content=[50 + tokens] * tokens)[0]["embedding"]
    assert steps_of(tmp_path / "t") == [("prefill", 5, 0), ("prefill", 9, 0)]
    assert not records(tmp_path / "t", TokenEnd)


def test_a_models_id_recurs_wherever_its_file_is_and_differs_from_anothers(tmp_path):
    ids = []
    for name, layers in {"one": 2, "copy": 2, "other": 3}.items():
        model = write_tiny_gguf(tmp_path / name, layers=layers)
        watch([llama_loop(), model, 2], trace=tmp_path / f"{name}.trace")
        ids += set(models_of(tmp_path / f"{name}.trace"))
    one, copy, other = ids
    assert one == copy != other


def variant(kind):
    return build("llama_variant", *SHARED, *llama_paths(), f"-D{kind}")


def test_steps_need_no_names_of_nodes(monkeypatch, tmp_path):
    monkeypatch.setenv("LD_PRELOAD", variant("NAMELESS"))
    assert watch(loop(), trace=tmp_path / "t").tokens == TOKENS
    assert steps_of(tmp_path / "t") == reply_steps(5)
    assert [run.name for run in records(tmp_path / "t", KernelRun)] == ["node"] * TOKENS


def test_newer_builds_batches_are_read_as_they_are_filled(capfd, tmp_path):
    program = llama_loop(variant("NEW_BATCHES"), "-Dllama_decode=decode_by_rows")
    assert watch([program, *loop()[1:]], trace=tmp_path / "t").tokens == TOKENS
    assert capfd.readouterr().out == output_of(*loop())
    assert steps_of(tmp_path / "t") == reply_steps(5)


def test_graphs_stand_for_batches_that_are_out_of_sight(monkeypatch, tmp_path):
    monkeypatch.setenv("LD_PRELOAD", variant("HIDDEN_CALLS"))
    assert watch(loop(), trace=tmp_path / "t").tokens == TOKENS
    assert steps_of(tmp_path / "t") == [(phase, rows, None) for phase, rows, _ in reply_steps(5)]


def test_a_warm_up_that_is_not_announced_is_no_token():
    assert watch(loop("trial")).tokens == TOKENS


def test_a_first_prompt_as_short_as_a_warm_up_still_gives_its_token(tmp_path):
    with serving(tmp_path / "t") as reply:
        reply([1, 107])
    assert len(records(tmp_path / "t", TokenEnd)) == TOKENS
    assert steps_of(tmp_path / "t") == reply_steps(2)


@pytest.mark.parametrize(("clock", "warnings"), [("gpu", 1), ("cpu", 0), (["gpu", "cpu"], 0)])
def test_a_model_on_the_cpu_under_a_gpus_clock_is_told_at_once(tmp_path, clock, warnings):
    probe(root=jetson_orin(tmp_path), clock=clock).profile.save(tmp_path / "p.toml")
    _, err = tmpc_json("--profile", tmp_path / "p.toml", "--", *loop())
    assert err.count("this model runs") == err.count("on the CPU, but the clock") == warnings


@pytest.mark.parametrize("hooks", ["kernels", "synchronous"])
def test_on_opencl_tokens_come_from_one_hook_and_kernels_from_the_other(
    hooks, capfd, monkeypatch, tmp_path
):
    require_pocl()
    monkeypatch.setenv("LD_PRELOAD", build("ggml_backend", *SHARED, "-DON_OPENCL", "-lOpenCL"))
    report = watch(completion(), ("opencl.token_end", "finish"), hooks=hooks, trace=tmp_path / "t")
    err = capfd.readouterr().err
    assert (report.sources, report.tokens) == (("llama.cpp",), TOKENS)
    assert report.kernels == printed("launches", err) == 3 * (1 + TOKENS)
    assert {run.name for run in records(tmp_path / "t", KernelRun)} == {"gemv"}


def test_under_python_which_opens_libraries_locally(tmp_path):
    script = """if True:
        import ctypes as c, sys
        class Parameters(c.Structure):
            _fields_ = [("opaque", c.c_void_p * 64)]
        llama = c.CDLL(sys.argv[1])
        def call(name, result, *arguments):
            function = getattr(llama, "llama_" + name)
            function.restype = result
            return function(*arguments)
        settings = call("model_default_params", Parameters)
        model = call("model_load_from_file", c.c_void_p, sys.argv[2].encode(), settings)
        settings = call("context_default_params", Parameters)
        context = c.c_void_p(call("init_from_model", c.c_void_p, c.c_void_p(model), settings))
        token = c.c_int32(5)
        for _ in range(3):
            batch = call("batch_get_one", Parameters, c.byref(token), 1)
            assert call("decode", c.c_int, context, batch) == 0
            call("synchronize", None, context)
        call("free", None, context)
    """
    llama("cli")
    library = STACKS / "llama.cpp/lib/libllama.so"
    report = watch([sys.executable, "-c", script, library, tiny_model()], trace=tmp_path / "t")
    assert (report.returncode, report.tokens, report.kernels) == (0, 3, 3 * (TINY_LAYERS + 1))
    assert steps_of(tmp_path / "t") == reply_steps(1)[:3]
