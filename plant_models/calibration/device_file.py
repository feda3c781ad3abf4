"""A calibration as a device model, and as the file that holds one."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Annotated, Any

import numpy as np

from plant_models.calibration.model import level_speeds, voltages
from plant_models.calibration.result import Calibration
from plant_models.catalogue import locate, read_fields
from plant_models.device import UNDETERMINED, WORKLOADS_KEY, Clock, Device, Origin, load_device
from plant_models.llm import Generation, as_stored, llm_workload
from plant_models.shapes import ModelShape, load_model
from plant_models.workload import Duration, Kernel, Workload
from tmpc.errors import InputError
from tmpc.files import StrPath, write_text
from tmpc.formats import header
from tmpc.parameters import Checked, Range, T, build, hints_of, unknown

_STAND_IN_MODEL = "qwen2.5-1.5b"
_ASSUMED_RISE_C = {"die_c_per_w": 5.0, "body_c_per_w": 20.0}

Entry = tuple[Any, Origin]

# A default that suits the assumed phones would add what was not measured, or flatter a governor.
_NEUTRAL: dict[str, Entry] = {
    "kernel_setup_cycles": (0.0, Origin(note="Counted in the compute time.")),
    "leakage_doubling_c": (1e6, Origin(note="The table's power already holds its own warming.")),
    "throttle_c": (200.0, Origin(note="No throttle. Set your device's trip point.")),
    "switch_latency_s": (5e-3, Origin(note="As through sysfs on a Jetson Orin. Set your own.")),
}
_SWITCH_LATENCIES_S = {"cpu": 1.2e-3, "memory": 8e-3}
_SWITCH_NOTE = "As through sysfs on a Jetson Orin Nano. Set your own."


@dataclass(frozen=True)
class _FittedKernel(Checked):
    compute_s: Duration
    memory_s: Duration
    gap_s: Duration
    activity: Annotated[float, Range(0, 100)] = 1.0
    base_ratio: Annotated[float, Range(0, 100)] = 1.0  # its base power over the device's


def fitted_device(
    calibration: Calibration, name: str = "device", *, model: ModelShape | None = None
) -> Device:
    """`model` says that the first workload's time is that of one of its decode tokens."""
    entries = _NEUTRAL | _fitted(calibration, Device, "")
    entries |= _speeds(calibration, model)
    powers_w = [point.power_w for point in calibration.measurements.points if point.power_w > 0]
    if calibration.heat:
        entries["sensor_lag_s"] = 0.0, Origin(note="Counted in die_time_s.")
    elif powers_w:
        for key, rise_c in _ASSUMED_RISE_C.items():
            origin = Origin(note=f"No temperature log: {rise_c:g} C at the highest power.")
            entries[key] = _rounded(min(rise_c / max(powers_w), 1e3)), origin
    origins = {key: origin for key, (_, origin) in entries.items()}
    clocks = []
    for clock in calibration.curves.ladders:
        own = _further_clock(calibration, clock)
        origins |= {f"clocks.{clock}.{key}": origin for key, (_, origin) in own.items()}
        clocks.append(_built(Clock, own, name=clock))
    clock_name = calibration.measurements.clock_name
    return _built(Device, entries, name=name, clock_name=clock_name, clocks=clocks, origins=origins)


def _built(cls: type[T], entries: Mapping[str, Entry], **more: object) -> T:
    values = {key: value for key, (value, _) in entries.items()}
    return build(cls, values | more, "the fit is implausible: ")


def _fitted(calibration: Calibration, cls: type, clock: str) -> dict[str, Entry]:
    """The fields of the device, or of its further clock of this name, that were fitted."""
    curves, prefix = calibration.curves, clock and f"{clock}."
    levels_hz = curves.ladders.get(clock) or calibration.measurements.levels_hz
    entries: dict[str, Entry] = {"frequencies_hz": (levels_hz, Origin("measured"))}
    names = {prefix + name: name for name in hints_of(cls)}
    for each in calibration.parameters:
        if each.name in names:
            origin = _fitted_origin(
                f"Standard error {each.standard_error:.2g}.", each.is_determined
            )
            entries[names[each.name]] = _rounded(each.value), origin
    if (slope := (f"{prefix}voltage_slope", None)) in curves.values:
        volts = voltages(curves.of(None), np.array(levels_hz) / levels_hz[-1], prefix)
        note = "Inferred from power, as shares of the top level's."
        origin = _fitted_origin(note, slope not in curves.undetermined)
        entries["voltages_v"] = list(map(_rounded, volts)), origin
    return entries


def _further_clock(calibration: Calibration, clock: str) -> dict[str, Entry]:
    curves, kind = calibration.curves, "cpu" if clock.startswith("cpu") else "memory"
    entries = _fitted(calibration, Clock, clock)
    entries["switch_latency_s"] = _SWITCH_LATENCIES_S[kind], Origin(note=_SWITCH_NOTE)
    if kind == "memory" and _kernels(calibration):
        speeds = level_speeds(curves.of(None), clock, curves.ladders[clock])
        origin = Origin("fitted", "Bandwidth, as shares of the top level's.")
        entries["speeds"] = list(map(_rounded, speeds)), origin
    return entries


def _speeds(calibration: Calibration, model: ModelShape | None) -> dict[str, Entry]:
    """Rates at which a model's decode has the first workload's compute, memory and stall times."""
    kernels, curves = _kernels(calibration), calibration.curves
    if not kernels:
        return {}
    workload, kernel = next(iter(kernels.items()))
    plain = Device(frequencies_hz=(curves.top_hz,), kernel_setup_cycles=0.0)
    generation = as_stored(model) if model else Generation()
    decode = llm_workload(model or load_model(_STAND_IN_MODEL), plain, generation).phase("decode")
    context = generation.prompt_tokens + generation.tokens / 2
    cycles = sum(k.work + k.work_per_context * context for k in decode) / curves.top_hz
    traffic = sum(k.bytes + k.bytes_per_context * context for k in decode)

    def origin(parameter: str) -> Origin:
        if model is None:
            return Origin(note="Set so that an LLM's decode follows the clock as was measured.")
        note = f"To a decode token of {model.name} ({workload})."
        return _fitted_origin(note, (parameter, workload) not in curves.undetermined)

    # The size of the work is unknown without a model, so the default device's pace stands in.
    plain_s = cycles / plain.ops_per_cycle + traffic / plain.memory_bytes_per_s
    scale = 1.0 if model else plain_s / (kernel.compute_s + kernel.memory_s + kernel.gap_s)
    ops_per_cycle = np.clip(cycles / (scale * kernel.compute_s), 0.1, 1e7)
    bytes_per_s = np.clip(traffic / (scale * kernel.memory_s), 1e8, 1e15)
    gap = _rounded(scale * kernel.gap_s / len(decode)), origin("gap_s")
    return {
        "ops_per_cycle": (_rounded(ops_per_cycle), origin("compute_s")),
        "memory_bytes_per_s": (_rounded(bytes_per_s), origin("memory_s")),
        "dispatch_s": gap,
        "sampling_s": gap,
    }


def _kernels(calibration: Calibration) -> dict[str, _FittedKernel]:
    """The timed workloads. One with a measured power comes first, as the device's reference."""
    points = sorted(calibration.measurements.points, key=lambda point: not point.power_w > 0)
    names = [field.name for field in fields(_FittedKernel)]
    kernels = {}
    for workload in dict.fromkeys(point.workload for point in points):
        values = calibration.curves.of(workload)
        if "gap_s" in values:
            kernels[workload] = _FittedKernel(*(_rounded(values.get(key, 1.0)) for key in names))
    return kernels


def _fitted_origin(note: str, is_determined: bool) -> Origin:
    return Origin("fitted", note if is_determined else f"{note} {UNDETERMINED}")


def _rounded(value: float) -> float:
    return float(f"{value:.6g}")


def save_device(device: Device, calibration: Calibration, path: StrPath) -> None:
    """Writes every parameter with its origin, and the fitted workloads."""
    import tomlkit

    document = tomlkit.document()
    document.update(header("device"))
    document.add(tomlkit.nl())
    document.update(_entries(device, device.origins, ""))
    if device.clocks:
        document["clock_name"] = device.clock_name
        document["clocks"] = {
            clock.name: _entries(clock, device.origins, f"clocks.{clock.name}.")
            for clock in device.clocks
        }
    workloads = tomlkit.table()
    workloads.comment("Each as one kernel and a stall, at the top level. Fitted.")
    workloads.update({name: _one_line(asdict(k)) for name, k in _kernels(calibration).items()})
    document[WORKLOADS_KEY] = workloads
    write_text(path, tomlkit.dumps(document))


def _entries(part: Device | Clock, origins: Mapping[str, Origin], prefix: str) -> dict[str, Any]:
    entries = {}
    for key in (field.name for field in fields(part)):
        origin = {
            k: text for k, text in asdict(origins.get(prefix + key, Origin())).items() if text
        }
        value = getattr(part, key)
        if value is not None and key not in ("name", "clock_name", "clocks", "origins"):
            entries[key] = _one_line({"value": value} | origin)
    return entries


def _one_line(values: Mapping[str, Any]) -> Any:
    import tomlkit

    table = tomlkit.inline_table()
    table.update({key: _in_millions(value) for key, value in values.items()})
    return table


def _in_millions(value: Any) -> Any:
    """510e6 is read more easily than 510000000.0."""
    import tomlkit

    if isinstance(value, tuple):
        return list(map(_in_millions, value))
    is_large = isinstance(value, float) and 1e6 <= value < 1e12 and value.is_integer()
    return tomlkit.value(f"{value / 1e6:.12g}e6") if is_large else value


def load_fitted_workloads(source: StrPath, *, tokens: int = 150) -> dict[str, Workload]:
    """The workloads to which a device was fitted. Each token is one run of the measured work."""
    device, workloads = load_device(source), {}
    for name, fitted in _saved_kernels(source).items():
        values = {key: value for key, value in asdict(fitted).items() if key != "base_ratio"}
        workloads[name] = Workload(
            (Kernel.from_seconds(device, name, **values),), tokens, name=name
        )
    return workloads


def load_fitted_device(source: StrPath, workload: str) -> Device:
    """The device, with the base power that it drew under one of its fitted workloads."""
    device, kernels = load_device(source), _saved_kernels(source)
    if workload not in kernels:
        raise unknown("fitted workload", workload, kernels)
    return replace(device, base_power_w=device.base_power_w * kernels[workload].base_ratio)


def _saved_kernels(source: StrPath) -> dict[str, _FittedKernel]:
    path = locate("device", source)
    entries = read_fields("device", path).get(WORKLOADS_KEY, {})
    if not isinstance(entries, dict) or not all(isinstance(e, dict) for e in entries.values()):
        raise InputError(f"{path}: {WORKLOADS_KEY}: must be a table of tables")
    return {
        name: build(_FittedKernel, entry, f"{path}: {WORKLOADS_KEY}.{name}.")
        for name, entry in entries.items()
    }
