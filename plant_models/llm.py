"""The kernels that a language model launches, as a fused runtime such as MLC-LLM would."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Annotated, NamedTuple

from plant_models.architectures import ARCHITECTURES
from plant_models.catalogue import shipped
from plant_models.contexts import interleave
from plant_models.device import Device, load_device
from plant_models.fallback import fall_back
from plant_models.shapes import Matrix, ModelShape
from plant_models.workload import PHASES, Duration, Kernel, Phase, Workload
from tmpc.errors import InputError
from tmpc.parameters import Checked, Count, Delay, Range, Share, unknown

_VALUE_BYTES = 2  # activations and the KV cache are fp16
_OPS_PER_VALUE = 8  # in norms, activations and other elementwise kernels

# Checking the kernels' fields is most of a workload's cost, and a sweep repeats them.
_shared_kernel = lru_cache(maxsize=8192)(Kernel)


@dataclass(frozen=True, kw_only=True)
class Generation(Checked):
    """What is asked of the model, and how the runtime stores, names and places things."""

    tokens: Count = 150
    prompt_tokens: Annotated[int, Range(1, 2**17)] = 64
    requests: Count = 1
    idle_s: Duration = 1.0
    weight_bits: Annotated[float, Range(1, 32)] = 4.5
    unpack_ops: Annotated[float, Range(0, 100)] = 6.0  # per weight, beside its multiply and add
    share_layer_ids: bool = False
    share_phase_ids: bool = False

    batch: Annotated[int, Range(1, 4096)] = 1  # sequences that share each launch
    contexts: Annotated[int, Range(1, 32)] = 1  # each launches kernels of its own
    context_switch_s: Annotated[float, Range(1e-6, 1)] = 20e-6
    segment_tokens: Count = 100
    pause_s: Duration = 0.0  # between segments

    fallback_operators: tuple[str, ...] = ()  # with only a share, all of a layer's
    fallback_share: Share | None = None  # of the layers; with only operators, every layer
    fallback_device: str = "snapdragon-8-gen-3-cpu"  # a shipped one
    handoff_s: Delay = 100e-6  # for each crossing to or from the CPU

    def __post_init__(self) -> None:
        if isinstance(names := getattr(self, "fallback_operators"), str):  # noqa: B009
            object.__setattr__(self, "fallback_operators", names.replace(",", " ").split())
        super().__post_init__()


def as_stored(shape: ModelShape) -> Generation:
    """The default generation, with the weights' size that the model's file gives, if any."""
    if not (bits := shape.stored_bits):
        return Generation()
    unpack_ops = Generation.unpack_ops if bits < 16 else 0.0
    return Generation(weight_bits=min(bits, 32), unpack_ops=unpack_ops)


class _Step(NamedTuple):
    operator: str
    work: float
    bytes: float
    work_per_context: float = 0.0
    bytes_per_context: float = 0.0
    window: int | None = None
    layer: int | None = None


def llm_workload(
    shape: ModelShape, device: Device, generation: Generation | None = None
) -> Workload:
    """The device supplies each kernel's set-up cost and the CPU's gaps."""
    generation = generation or Generation()
    steps = [(phase, step) for phase in PHASES for step in _steps(shape, generation, phase)]
    workload = Workload(
        tuple(_kernel(phase, step, device, generation) for phase, step in steps),
        tokens=generation.tokens,
        prompt_tokens=generation.prompt_tokens,
        requests=generation.requests,
        idle_s=generation.idle_s,
        name=shape.name,
        sequences=generation.batch,
        segment_tokens=generation.segment_tokens if generation.pause_s else None,
        pause_s=generation.pause_s,
    )
    if moved := _falling_back([step for _, step in steps], shape, generation):
        cpu = _fallback_device(generation)
        on_cpu = {index: _kernel(*steps[index], cpu, generation) for index in moved}
        workload = fall_back(workload, on_cpu, cpu, handoff_s=generation.handoff_s)
    copies = [workload] * generation.contexts
    return interleave(device, copies, switch_s=generation.context_switch_s)


def llm_operations(shape: ModelShape, generation: Generation) -> float:
    """The model's own arithmetic in a whole run, without dequantising or set-up: for TOPS/W."""
    useful = replace(generation, unpack_ops=0.0)
    prompt, later = generation.prompt_tokens, generation.tokens - 1

    def one_pass(phase: Phase, context: float) -> float:
        steps = _steps(shape, useful, phase)
        return sum(
            step.work + step.work_per_context * min(context, step.window or context)
            for step in steps
        )

    request = one_pass("prefill", prompt) + later * one_pass("decode", prompt + (later + 1) / 2)
    return request * generation.requests * generation.contexts


def llm_memory_bytes(shape: ModelShape, generation: Generation) -> float:
    """One copy of the weights, and a full KV cache for each sequence of each context."""
    length = generation.prompt_tokens + generation.tokens
    cached = sum(min(length, shape.window(n) or length) for n in range(shape.num_hidden_layers))
    kv_bytes = cached * generation.batch * generation.contexts * shape.kv_values * _VALUE_BYTES
    return shape.parameters * generation.weight_bits / 8 + kv_bytes


def _kernel(phase: Phase, step: _Step, device: Device, generation: Generation) -> Kernel:
    parts = [] if generation.share_phase_ids else [str(phase)]
    if step.layer is not None:
        parts.append("layer" if generation.share_layer_ids else f"layer{step.layer}")
    return _shared_kernel(
        ".".join([*parts, step.operator]),
        work=step.work + device.kernel_setup_cycles * device.ops_per_cycle,
        bytes=step.bytes,
        gap_s=device.sampling_s if step.operator == "softmax" else device.dispatch_s,
        phase=phase,
        work_per_context=step.work_per_context,
        bytes_per_context=step.bytes_per_context,
        context_limit=step.window,
    )


def _falling_back(steps: list[_Step], shape: ModelShape, generation: Generation) -> list[int]:
    """The positions of the steps that run on the CPU."""
    named = generation.fallback_operators
    operators = dict.fromkeys(step.operator for step in steps)
    for name in named:
        if name not in operators:
            raise InputError(f"fallback_operators: {unknown('operator', name, operators)}")
    share = float(bool(named)) if generation.fallback_share is None else generation.fallback_share
    layers = math.floor(share * shape.num_hidden_layers + 0.5)

    def falls_back(step: _Step) -> bool:
        if step.layer is None:
            return share > 0 and step.operator in named
        return step.layer < layers and (not named or step.operator in named)

    return [index for index, step in enumerate(steps) if falls_back(step)]


def _fallback_device(generation: Generation) -> Device:
    name = generation.fallback_device
    if name not in shipped("device"):
        raise InputError(f"fallback_device: {unknown('shipped device', name, shipped('device'))}")
    return load_device(name)


def _steps(shape: ModelShape, generation: Generation, phase: Phase) -> Iterator[_Step]:
    batch = generation.batch
    length = generation.prompt_tokens if phase == "prefill" else 1
    rows = batch * length
    hidden, queries = shape.hidden_size, shape.num_attention_heads * shape.head_dim

    def elementwise(name: str, values: int) -> _Step:
        return _Step(name, _OPS_PER_VALUE * values, 2 * _VALUE_BYTES * values)

    def product(name: str, matrix: Matrix, rows: int) -> _Step:
        weights, passed = matrix.inputs * matrix.outputs, rows * matrix.used
        read = matrix.copies_read(rows)
        values = passed * (matrix.inputs + matrix.outputs)
        traffic = read * weights * generation.weight_bits / 8 + _VALUE_BYTES * values
        return _Step(name, weights * (2 * passed + read * generation.unpack_ops), traffic)

    def attention(window: int | None) -> _Step:
        # Under the causal mask, a prompt's token sees half of the prompt on average. In a prompt
        # longer than the window, most see the whole window.
        seen = min(length, window or length)
        rows_per_key = batch * (length - (seen - 1) / 2)
        return _Step(
            "attention",
            work=0.0,
            bytes=2 * _VALUE_BYTES * rows * queries,
            work_per_context=4 * queries * rows_per_key,
            bytes_per_context=_VALUE_BYTES * batch * shape.kv_values,
            window=window,
        )

    def layer(index: int) -> Iterator[_Step]:
        matrices = shape.matrices(index)
        has_post_norms = ARCHITECTURES[shape.model_type].has_post_norms
        yield elementwise("attention_norm", rows * hidden)
        yield product("qkv", matrices.pop("qkv"), rows)
        yield elementwise("rope", rows * (queries + shape.kv_values))
        yield attention(shape.window(index))
        yield product("attention_out", matrices.pop("attention_out"), rows)
        if has_post_norms:
            yield elementwise("attention_post_norm", rows * hidden)
        yield elementwise("mlp_norm", rows * hidden)
        down = matrices.pop("mlp_down")
        yield from (product(name, matrix, rows) for name, matrix in matrices.items())
        yield elementwise("activation", rows * down.used * down.inputs)
        yield product("mlp_down", down, rows)
        if has_post_norms:
            yield elementwise("mlp_post_norm", rows * hidden)

    yield elementwise("embedding", rows * hidden)
    for index in range(shape.num_hidden_layers):
        yield from (step._replace(layer=index) for step in layer(index))
    yield elementwise("final_norm", batch * hidden)
    yield product("output_head", Matrix(hidden, shape.vocab_size), batch)
    yield elementwise("softmax", batch * shape.vocab_size)
