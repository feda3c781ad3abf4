"""The real PyTorch and transformers, on a tiny Llama. A GPU is played by a queue on a thread."""

import random
import time
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
from python_stacks import TINY, require, tiny_transformer
from recordings import kernels_of, models_of, outline, steps_of
from stretched_devices import LADDER_HZ, Queue, StretchingClock

import tmpc
from runtime_bridge import Session, SessionWarning
from runtime_bridge.adapters import attach
from tmpc.errors import InputError

pytestmark = pytest.mark.stacks
PROMPTS = ([5, 6, 7], [9], [40, 3, 3, 80, 11])
KERNELS = TINY.layers + 2


@pytest.fixture
def torch():
    return require("torch")


@pytest.fixture
def model():
    return tiny_transformer()


@pytest.fixture
def gpu(torch, monkeypatch):
    device = Queue()
    device_of = "runtime_bridge.adapters.pytorch._device_of"
    monkeypatch.setattr(device_of, lambda _: torch.device("cuda", 0))
    monkeypatch.setattr(torch, "get_device_module", lambda _: device)
    monkeypatch.setattr(torch.accelerator, "synchronize", device.synchronize)
    yield device
    device.close()


def generate(model, prompt=PROMPTS[0], tokens=4, **options):
    ids = require("torch").tensor([prompt])
    options |= {"output_logits": True, "return_dict_in_generate": True}
    return np.array(
        [row.numpy() for row in model.generate(ids, max_new_tokens=tokens, **options).logits]
    )


def reading(device):
    """Options for `generate` that make the host wait for each token, as sampling on a GPU does."""
    return {"logits_processor": [lambda _, scores: device.drain() or scores]}


def hooks_of(model):
    return [
        (set(vars(module)), len(module._forward_hooks), len(module._forward_pre_hooks))
        for module in model.modules()
    ]


@pytest.mark.parametrize("hooks", ["tokens", "kernels", "synchronous"])
def test_output_is_identical_and_the_counts_are_the_profilers(
    torch, model, hooks, tmp_path, recwarn
):
    with torch.profiler.profile() as profiler:
        expected = [generate(model, prompt) for prompt in PROMPTS]
    operators = Counter(event.name for event in profiler.events())
    tokens, layers = operators["aten::embedding"], operators["aten::silu"]
    before = hooks_of(model)
    with Session(trace=tmp_path / "t", hooks=hooks) as session:
        with attach(model, session):
            assert np.array_equal([generate(model, prompt) for prompt in PROMPTS], expected)
        assert hooks_of(model) == before
        generate(model)
    assert session.stats.tokens == tokens == 12
    assert session.stats.kernels == (0 if hooks == "tokens" else layers + 2 * tokens)
    token = "t" if hooks == "tokens" else "k" * KERNELS + "t"
    assert outline(tmp_path / "t") == f"({token * 4})" * 3
    assert not [each for each in recwarn if each.category is SessionWarning]


def test_ids_recur_in_decoding_and_differ_in_the_prefill(model, tmp_path):
    with Session(trace=tmp_path / "t") as session, attach(model, session):
        generate(model)
    names = ["input", *(f"model.layers.{layer}" for layer in range(TINY.layers)), "head"]
    expected = [f"{name} {shape}" for shape in ["1x3", "1x1", "1x1", "1x1"] for name in names]
    assert [run.name for run in kernels_of(tmp_path / "t")] == expected


@pytest.mark.parametrize(
    ("sequences", "options", "prefill"),
    [(1, {}, [(5, 0)]), (3, {}, [(15, 0)]), (1, {"prefill_chunk_size": 3}, [(3, 0), (2, 3)])],
)
def test_batches_and_chunks_count_rightly(torch, model, sequences, options, prefill, tmp_path):
    with Session(trace=tmp_path / "t") as session, attach(model, session):
        model.generate(torch.tensor([PROMPTS[2]] * sequences), max_new_tokens=3, **options)
    decode = [("decode", sequences, sequences * context) for context in (5, 6)]
    assert steps_of(tmp_path / "t") == [("prefill", *size) for size in prefill] + decode
    assert session.stats.tokens == 3 * sequences


@pytest.mark.parametrize("draft_layers", [TINY.layers, 1])
def test_assisted_decoding_counts_the_tokens_that_are_kept(torch, model, draft_layers, tmp_path):
    draft = tiny_transformer(draft_layers)
    draft.generation_config.update(num_assistant_tokens=3, assistant_confidence_threshold=0)
    streamed = []  # the prompt's length, and then what each round kept
    streamer = SimpleNamespace(put=lambda ids: streamed.append(ids.numel()), end=lambda: None)
    with Session(trace=tmp_path / "t") as session, attach(model, session):
        generate(model, PROMPTS[2], 20, assistant_model=draft, streamer=streamer)
    assert (np.mean(streamed[1:]) > 3) == (draft_layers == TINY.layers)
    assert session.stats.tokens == sum(streamed[1:]) == 20
    first, *rounds = steps_of(tmp_path / "t")
    assert (first, rounds[0][1]) == (("prefill", 5 + 3, 0), 1 + 3)
    expected = [("decode", known - 1) for known in np.cumsum(streamed)[1:-1]]
    assert [(phase, context) for phase, _, context in rounds] == expected


def test_a_models_id_recurs_and_differs_from_anothers(tmp_path):
    with Session(trace=tmp_path / "t") as session:
        for layers, name in ((2, None), (2, None), (1, None), (2, "mine")):
            with attach(model := tiny_transformer(layers), session, name=name):
                generate(model, tokens=1)
    first, again, *others = models_of(tmp_path / "t")
    assert first == again
    assert len({first, *others}) == 3


def test_layers_can_be_named_and_finding_none_is_said_once(torch):
    model = torch.nn.Module()
    model.inner = torch.nn.Linear(2, 2)
    model.forward = lambda x: model.inner(x)
    with Session() as session:
        with pytest.raises(InputError, match="layers: each"):
            attach(model, session, layers=[torch.nn.ReLU()])
        with attach(model, session, layers=[model.inner]):
            with pytest.raises(InputError, match="already has an adapter"):
                attach(model, session)
            model(torch.ones(2))
        assert session.stats.kernels == 3
        with attach(model, session), pytest.warns(SessionWarning, match="no kernel") as caught:
            [model(torch.ones(2)) for _ in range(3)]
    assert len(caught) == 1


def test_a_compiled_model_still_compiles_whole(torch):
    inner = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.ReLU())
    model, x = torch.compile(inner, backend="eager", fullgraph=True), torch.ones(2)
    expected = inner(x)
    with Session() as session, attach(model, session), pytest.warns(SessionWarning, match="compil"):
        assert torch.equal(model(x), expected)
    assert (session.stats.tokens, session.stats.failure) == (1, None)


def test_the_models_own_error_passes_and_ends_the_request(torch, model, tmp_path):
    with Session(trace=tmp_path / "t") as session, attach(model, session):
        with pytest.raises(IndexError):
            model(torch.tensor([[TINY.vocabulary]]))
        generate(model, tokens=1)
    assert outline(tmp_path / "t") == f"(k)({'k' * KERNELS}t)"


def test_the_adapters_own_error_stays_out_of_the_model(model, gpu):
    expected = generate(model)
    gpu.Event = None
    warns = pytest.warns(SessionWarning, match="the adapter failed")
    with warns as caught, Session() as session, attach(model, session):
        assert np.array_equal(generate(model), expected)
    assert len(caught) == 1


def test_the_hooks_are_charged_for(model):
    charges = []

    class Accounting(Session):
        charge = staticmethod(charges.append)

    with Accounting() as session, attach(model, session):
        generate(model)
    assert sum(charge > 0 for charge in charges) == 4


@pytest.mark.parametrize(
    ("hooks", "waits", "events"),
    [
        ("tokens", 0, 0),
        ("kernels", 1, 1 + 4 * (KERNELS + 1)),
        ("synchronous", 4 * (KERNELS + 1), 0),
    ],
)
def test_on_a_queue_it_waits_only_if_asked_and_tokens_end_after_the_work(
    model, gpu, hooks, waits, events, tmp_path
):
    for layer in model.model.layers:
        layer.mlp.register_forward_hook(lambda *_: gpu.submit(lambda: time.sleep(0.02)))
    ends_idle = []

    class Watching(Session):
        def step_end(self, **keywords):
            ends_idle.append(gpu.query())
            super().step_end(**keywords)

    with Watching(trace=tmp_path / "t", hooks=hooks) as session, attach(model, session):
        generate(model, **reading(gpu))
    assert (gpu.waits, gpu.events, ends_idle) == (waits, events, [True] * 4)
    layers_s = [
        run.end_s - run.start_s for run in kernels_of(tmp_path / "t") if "layers" in run.name
    ]
    assert len(layers_s) == (0 if hooks == "tokens" else 4 * TINY.layers)
    assert all(time_s >= 0.02 for time_s in layers_s)


class Reordering(Session):
    """Holds reports back, and passes them on in a random order."""

    def observe(self, *report):
        held = vars(self).setdefault("held", [])
        held.append(report)
        if len(held) == 12:
            for each in random.Random(0).sample(held, len(held)):
                super().observe(*each)
            held.clear()


@pytest.mark.parametrize("mode", ["tokens", "kernels", "synchronous", "late reports"])
def test_the_closed_loop_lowers_the_clock_and_keeps_the_budget(model, mode, request):
    budget, tokens = 0.10, 300
    clock = StretchingClock(top_s=4e-3)
    gpu = request.getfixturevalue("gpu") if mode in ("synchronous", "late reports") else None
    began_s = []

    def run(compute_share):
        if gpu:
            gpu.submit(lambda: clock.stretch(compute_share, time.monotonic()))
        else:
            clock.stretch(compute_share, began_s.pop())

    expected = generate(model, tokens=tokens)
    # The lowest level would take 47% longer.
    for layer, share in zip(model.model.layers, (0.1, 0.5, 0.1), strict=True):
        layer.self_attn.register_forward_pre_hook(lambda *_: began_s.append(time.monotonic()))
        layer.mlp.register_forward_hook(lambda *_, share=share: run(share))
    if mode == "late reports":
        gpu.delay_s = 0.03
    design = tmpc.design(LADDER_HZ, max_slowdown=budget, switch_latency_s=1e-4)
    kind, hooks = (Reordering, "kernels") if mode == "late reports" else (Session, mode)
    with (
        kind(design, clock=clock, hooks=hooks) as session,
        attach(model, session),
    ):
        start_s = time.monotonic()
        logits = generate(model, tokens=tokens, **(reading(gpu) if gpu else {}))
        total_s = time.monotonic() - start_s
    slowdown = clock.added_s / (total_s - clock.added_s)
    mean_level = np.mean(clock.levels_hz) / LADDER_HZ[-1]
    print(f"{mode}: mean clock {mean_level:.0%} of the top, slowdown {slowdown:.1%}")
    assert np.array_equal(logits, expected)
    assert (session.stats.failure, clock.restored) == (None, True)
    assert mean_level < 0.97
    assert slowdown < budget + 0.02
