"""The kernels that a language model launches, as a fused runtime such as MLC-LLM would."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple

from plant_models.device import Device
from plant_models.parameters import Checked, Count, Range
from plant_models.shapes import ModelShape
from plant_models.workload import Duration, Kernel, Workload

_VALUE_BYTES = 2  # activations and the KV cache are fp16
_OPS_PER_VALUE = 8  # in norms, activations and other elementwise kernels


@dataclass(frozen=True, kw_only=True)
class Generation(Checked):
    """What is asked of the model, and how the runtime stores and names things."""

    tokens: Count = 150
    prompt_tokens: Annotated[int, Range(1, 2**17)] = 64
    requests: Count = 1
    idle_s: Duration = 1.0
    weight_bits: Annotated[float, Range(1, 32)] = 4.5
    unpack_ops: Annotated[float, Range(0, 100)] = 6.0  # per weight, beside its multiply and add
    share_layer_ids: bool = False
    share_phase_ids: bool = False


class _Step(NamedTuple):
    name: str
    work: float
    bytes: float
    work_per_context: float = 0.0
    bytes_per_context: float = 0.0


def llm_workload(
    shape: ModelShape, device: Device, generation: Generation | None = None
) -> Workload:
    """The device supplies each kernel's set-up cost and the CPU's gaps."""
    generation = generation or Generation()
    setup_work = device.kernel_setup_cycles * device.ops_per_cycle
    kernels = []
    phases: tuple[Literal["prefill", "decode"], ...] = ("prefill", "decode")
    for phase in phases:
        steps = list(_steps(shape, generation, prefill=phase == "prefill"))
        kernels += [
            Kernel(
                step.name if generation.share_phase_ids else f"{phase}.{step.name}",
                work=step.work + setup_work,
                bytes=step.bytes,
                gap_s=device.sampling_s if step is steps[-1] else device.dispatch_s,
                phase=phase,
                work_per_context=step.work_per_context,
                bytes_per_context=step.bytes_per_context,
            )
            for step in steps
        ]
    return Workload(
        tuple(kernels),
        tokens=generation.tokens,
        prompt_tokens=generation.prompt_tokens,
        requests=generation.requests,
        idle_s=generation.idle_s,
        name=shape.name,
    )


def _steps(shape: ModelShape, generation: Generation, *, prefill: bool) -> Iterator[_Step]:
    rows = generation.prompt_tokens if prefill else 1
    hidden, queries = shape.hidden_size, shape.num_attention_heads * shape.head_dim

    def elementwise(name: str, values: int) -> _Step:
        return _Step(name, _OPS_PER_VALUE * values, 2 * _VALUE_BYTES * values)

    def product(name: str, inputs: int, outputs: int, rows: int) -> _Step:
        weights = inputs * outputs
        traffic = weights * generation.weight_bits / 8 + _VALUE_BYTES * rows * (inputs + outputs)
        return _Step(name, weights * (2 * rows + generation.unpack_ops), traffic)

    matrix = {name: product(name, *size, rows) for name, size in shape.layer_matrices.items()}
    # Under the causal mask, a prompt's token sees half of the prompt on average.
    rows_per_key = (rows + 1) / 2
    attention = _Step(
        "attention",
        work=0.0,
        bytes=2 * _VALUE_BYTES * rows * queries,
        work_per_context=4 * queries * rows_per_key,
        bytes_per_context=_VALUE_BYTES * shape.kv_values,
    )
    has_post_norms = shape.model_type == "gemma2"
    layer = [
        elementwise("attention_norm", rows * hidden),
        matrix["qkv"],
        elementwise("rope", rows * (queries + shape.kv_values)),
        attention,
        matrix["attention_out"],
        *[elementwise("attention_post_norm", rows * hidden)] * has_post_norms,
        elementwise("mlp_norm", rows * hidden),
        matrix["mlp_up"],
        elementwise("activation", rows * shape.intermediate_size),
        matrix["mlp_down"],
        *[elementwise("mlp_post_norm", rows * hidden)] * has_post_norms,
    ]
    yield elementwise("embedding", rows * hidden)
    for index in range(shape.num_hidden_layers):
        prefix = "layer" if generation.share_layer_ids else f"layer{index}"
        yield from (step._replace(name=f"{prefix}.{step.name}") for step in layer)
    yield elementwise("final_norm", hidden)
    yield product("output_head", hidden, shape.vocab_size, 1)
    yield elementwise("softmax", shape.vocab_size)
