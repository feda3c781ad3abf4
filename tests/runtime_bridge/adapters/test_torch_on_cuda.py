"""The PyTorch adapter on a real GPU, against torch.profiler. It only records, and sets no clock."""

import functools

import numpy as np
import pytest
from python_stacks import cuda_transformer, require
from recordings import kernels_of, records, steps_of

from runtime_bridge import Session, probe
from runtime_bridge.adapters import attach
from tmpc.trace import Power, Step

pytestmark = pytest.mark.stacks
LAYERS, PROMPT, TOKENS = 8, 4096, 64


@pytest.fixture(scope="module")
def torch():
    return require("torch")


@pytest.fixture(scope="module")
def model(torch):
    """The profiler is told where each part runs."""
    model = cuda_transformer(LAYERS)
    parts = {"embedding": [model.model.embed_tokens], "layer": model.model.layers}
    for name, modules in (parts | {"head": [model.lm_head]}).items():
        for module in modules:
            module.forward = functools.partial(marked, torch, name, module.forward)
    generate(torch, model)  # warms it up
    return model


def marked(torch, name, forward, *arguments, **keywords):
    with torch.profiler.record_function(name):
        return forward(*arguments, **keywords)


def generate(torch, model):
    return model.generate(torch.arange(1, 1 + PROMPT, device="cuda")[None], max_new_tokens=TOKENS)


def spans_s(profiler, name):
    """From the start of each marked part's first kernel on the GPU to the end of its last."""
    events = [e for e in profiler.events() if e.name == name and e.device_type.name == "CUDA"]
    return 1e-6 * np.array(sorted((e.time_range.start, e.time_range.end) for e in events))


def compare(label, ours_s, theirs_s):
    """The ratio of the totals."""
    ratio = ours_s.sum() / theirs_s.sum()
    print(
        f"{label}: {1e3 * ours_s.mean():.3f} ms against {1e3 * theirs_s.mean():.3f}, {ratio:.3f}; "
        f"median error {1e6 * np.median(abs(ours_s - theirs_s)):.0f} us"
    )
    return ratio


@pytest.mark.parametrize("hooks", ["tokens", "kernels", "synchronous"])
def test_steps_and_layers_take_the_profilers_times(torch, model, hooks, tmp_path):
    expected, profile = generate(torch, model), probe().profile
    session = Session(profile=profile, shadow=True, hooks=hooks, trace=tmp_path / "t")
    with session, attach(model, session), torch.profiler.profile() as profiler:
        assert torch.equal(generate(torch, model), expected)
    stats = session.stats
    assert (stats.tokens, stats.switches, stats.failure) == (TOKENS, 0, None)
    steps = records(tmp_path / "t", Step)
    sizes = [("prefill", PROMPT, 0), *(("decode", 1, PROMPT + n) for n in range(TOKENS - 1))]
    assert steps_of(tmp_path / "t") == sizes
    watts = [reading.watts for reading in records(tmp_path / "t", Power)]
    print(f"\n{hooks} on {torch.cuda.get_device_name()}, at {np.round(watts)} W")
    assert bool(watts) == bool(profile.power)

    # The law times a decode step from the end of the one before, so with the host's sampling.
    starts_s, ends_s = spans_s(profiler, "embedding")[:, 0], spans_s(profiler, "head")[:, 1]
    prefill_s = np.array([steps[0].end_s - steps[0].start_s])
    decode_s = np.diff([step.end_s for step in steps])
    ratios = [
        compare("prefill", prefill_s, ends_s[:1] - starts_s[:1]),
        compare("decode", decode_s, np.diff(ends_s)),
    ]
    if hooks != "tokens":
        runs = [run for run in kernels_of(tmp_path / "t") if "layers" in run.name]
        ours_s = np.array([run.end_s - run.start_s for run in runs]).reshape(TOKENS, LAYERS)
        # A layer lasts from the end of the one before, as the GPU may wait for its first launch.
        theirs_s = np.diff(spans_s(profiler, "layer")[:, 1].reshape(TOKENS, LAYERS))
        ratios.append(compare("prefill layer", ours_s[0, 1:], theirs_s[0]))
        ratios.append(compare("decode layer", ours_s[1:, 1:], theirs_s[1:]))
    assert ratios == pytest.approx([1.0] * len(ratios), abs=0.05)
