"""Shapes against published sizes, and devices against figures measured on other phones.

The devices' assumed values were set with those figures in view, so the checks on speed and power
show consistency, not prediction. The figures are from FUSE (arXiv 2507.02135; a Pixel 7), arXiv
2603.23640 (a Galaxy S24 Ultra) and github.com/amai-gsu/LM-Meter (a Pixel 8 Pro).
The Snapdragon 8 Gen 3 figures are also from Qualcomm AI Hub, arXiv 2410.03613, the Llama README of
github.com/pytorch/executorch, and pull request 319 of github.com/mlc-ai/relax.
"""

from dataclasses import replace

import pytest

from plant_models import (
    FixedClock,
    Generation,
    Workload,
    llm_workload,
    load_device,
    load_model,
    simulate,
)

PHONE = load_device("oneplus-8")


def decode(device, model, hz=None):
    work = llm_workload(load_model(model), device)
    work = replace(work, kernels=work.phase("decode"), tokens=10)
    return simulate(device, work, FixedClock(hz or device.top_hz))


@pytest.mark.parametrize(
    ("model", "billions", "weights_mb", "head_share", "kv_kib"),
    [
        ("qwen2.5-1.5b", 1.544, 868, 0.15, 28),
        ("gemma2-2b", 2.614, 1470, 0.23, 104),
        ("redpajama-3b", 2.775, 1488, 0.05, 320),
        ("llama-2-7b", 6.738, 3716, 0.02, 512),
        ("llama-3-8b", 8.030, 4221, 0.07, 128),
        ("tinyllama-1.1b", 1.100, 582, 0.06, 22),
    ],
)
def test_kernels_move_the_models_bytes(model, billions, weights_mb, head_share, kv_kib):
    shape = load_model(model)
    kernels = llm_workload(shape, PHONE).phase("decode")
    traffic = sum(kernel.bytes for kernel in kernels)
    (head,) = (kernel for kernel in kernels if kernel.name == "decode.output_head")
    assert shape.parameters / 1e9 == pytest.approx(billions, abs=5e-4)
    assert weights_mb < traffic / 1e6 < 1.01 * weights_mb  # activations add a little
    assert head.bytes / traffic == pytest.approx(head_share, abs=0.006)
    assert sum(kernel.bytes_per_context for kernel in kernels) == kv_kib * 1024


def test_prefill_does_two_operations_for_each_weight_and_token():
    shape = load_model("qwen2.5-1.5b")
    kernels = llm_workload(shape, PHONE, Generation(prompt_tokens=512)).phase("prefill")
    in_layers = 1.544e9 - 151936 * 1536
    assert sum(kernel.work for kernel in kernels) == pytest.approx(2 * in_layers * 512, rel=0.02)


def test_ids_differ_unless_shared():
    def ids(**options):
        work = llm_workload(load_model("qwen2.5-1.5b"), PHONE, Generation(**options))
        return len({kernel.kernel_id for kernel in work.kernels})

    assert ids() == 2 * (28 * 9 + 4)
    assert ids(share_phase_ids=True) == 28 * 9 + 4
    assert ids(share_layer_ids=True) == 2 * (9 + 4)


@pytest.mark.parametrize("model", ["qwen2.5-1.5b", "gemma2-2b", "redpajama-3b"])
@pytest.mark.parametrize("name", ["oneplus-8", "galaxy-note-10"])
def test_gaps_power_and_clock_response_are_like_a_phones(name, model):
    device = load_device(name)
    top, low = decode(device, model), decode(device, model, device.frequencies_hz[0])
    assert 0.29 <= top.stall_share <= 0.47  # Pixel 7
    assert top.power_w == pytest.approx(3.12, rel=0.1)  # Pixel 7 at its top clock
    assert low.energy_j == pytest.approx(
        top.energy_j, rel=0.15
    )  # Pixel 7: unchanged at half the clock


def test_qwen_is_slower_than_on_a_newer_adreno_and_as_sensitive_to_the_clock():
    top, cut = decode(PHONE, "qwen2.5-1.5b"), decode(PHONE, "qwen2.5-1.5b", 441.6e6)
    assert 4.36 < top.tokens_per_s < 12.21  # Pixel 7; Galaxy S24 Ultra
    # On the S24 Ultra, a quarter off the clock cost 15% of the speed.
    assert 1 - cut.tokens_per_s / top.tokens_per_s == pytest.approx(0.15, abs=0.04)


@pytest.mark.parametrize(
    ("kernel", "pixel_8_pro_ms"),
    [
        ("layer0.qkv", 0.364),
        ("layer0.attention_out", 0.206),
        ("layer0.mlp_up", 1.381),
        ("layer0.mlp_down", 0.686),
        ("output_head", 18.44),
    ],
)
def test_gemmas_matrix_kernels_are_a_little_slower_than_on_a_newer_phone(kernel, pixel_8_pro_ms):
    kernels = llm_workload(load_model("gemma2-2b"), PHONE).kernels
    alone = Workload([each for each in kernels if each.name == f"decode.{kernel}"], tokens=50)
    ms = 1e3 * simulate(PHONE, alone, FixedClock(PHONE.top_hz)).busy_s / 50
    assert 1.0 < ms / pixel_8_pro_ms < 1.4


@pytest.mark.parametrize(
    ("model", "billions"), [("smollm2-135m", 0.134), ("llama-3.2-1b", 1.24), ("llama-3.2-3b", 3.21)]
)
def test_the_other_shapes_have_their_nominal_size(model, billions):
    assert load_model(model).parameters / 1e9 == pytest.approx(billions, rel=0.005)


def snapdragon_speed(unit, model, prompt, hz, phase):
    device = replace(load_device(f"snapdragon-8-gen-3-{unit}"), timing_noise=0)
    work = llm_workload(load_model(model), device, Generation(tokens=16, prompt_tokens=prompt))
    run = simulate(device, work, FixedClock(hz))
    return prompt / run.prefill_s if phase == "prefill" else 15 / (run.time_s - run.prefill_s)


@pytest.mark.parametrize(
    ("case", "published_per_s"),
    [
        (("npu", "llama-2-7b", 1024, 1300e6, "prefill"), 1024 / 1.496),
        (("npu", "llama-2-7b", 1024, 1300e6, "decode"), 12.85),
        (("gpu", "llama-2-7b", 64, 903e6, "prefill"), 46),
        (("gpu", "qwen2.5-1.5b", 64, 1000e6, "decode"), 12.21),
        (("cpu", "llama-3.2-3b", 64, 3148.8e6, "prefill"), 89.7),
    ],
)
def test_the_snapdragon_models_have_the_speeds_that_they_were_fitted_to(case, published_per_s):
    assert snapdragon_speed(*case) == pytest.approx(published_per_s, rel=0.01)


TOO_SLOW = pytest.mark.xfail(
    strict=True, reason="large models decode too slowly: docs/conditions.md"
)


@pytest.mark.parametrize(
    ("case", "published_per_s"),
    [
        (("gpu", "qwen2.5-1.5b", 64, 720e6, "decode"), 10.38),
        (("cpu", "llama-3.2-3b", 64, 3148.8e6, "decode"), 19.7),
        pytest.param(("gpu", "llama-2-7b", 64, 903e6, "decode"), 10, marks=TOO_SLOW),
        pytest.param(("cpu", "llama-3-8b", 64, 3148.8e6, "decode"), 10.85, marks=TOO_SLOW),
    ],
)
def test_they_predict_other_speeds_within_the_claims_tolerance(case, published_per_s):
    assert snapdragon_speed(*case) == pytest.approx(published_per_s, rel=0.2)
