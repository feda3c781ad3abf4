"""NVIDIA's desktop and server GPUs. NVML's answers are shown as nodes under /nvml."""

import functools
import os
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

from runtime_bridge.hardware.findings import Findings, add
from runtime_bridge.hardware.ladders import add_clock, ladder
from runtime_bridge.hardware.nodes import DENIED, Node, Nodes, last_part
from runtime_bridge.hardware.parts import Clock, PowerSensor, Thermometer
from runtime_bridge.hardware.sampling import Samples, mean_of, rate_of
from tmpc.errors import InputError

PREFIX = "/nvml/"
_DRIVER = "/dev/nvidiactl"
_LIBRARY = f"{PREFIX}library"
PATTERNS = (f"{PREFIX}*", _DRIVER)
_ENERGY = "energy_mj"
_VISIBLE = "CUDA_VISIBLE_DEVICES"


def read(patterns: Collection[str]) -> Nodes:
    """The nodes named, or all of them for `PATTERNS`. "Not supported" is a fault, never a 0."""
    if not (wanted := {pattern for pattern in patterns if pattern.startswith(PREFIX)}):
        return Nodes()
    if isinstance(library := _library(), str):
        return Nodes({_LIBRARY: Node(fault=library)})
    questions: dict[str, Callable[[Any], object]] = {
        "clocks_mhz": lambda gpu: " ".join(map(str, _clocks_mhz(library, gpu))),
        "celsius": lambda gpu: _celsius(library, gpu),
        "power_mw": library.nvmlDeviceGetPowerUsage,
        _ENERGY: library.nvmlDeviceGetTotalEnergyConsumption,
    }
    if _VISIBLE in os.environ:
        questions |= {"uuid": library.nvmlDeviceGetUUID, "model": library.nvmlDeviceGetName}
    nodes = Nodes()
    try:
        count = library.nvmlDeviceGetCount()
    except library.NVMLError as error:
        return Nodes({_LIBRARY: Node(fault=str(error).lower())})
    for index in range(count):
        for name, ask in questions.items():
            if (path := f"{PREFIX}{index}/{name}") in wanted or PATTERNS[0] in wanted:
                try:
                    answer = ask(library.nvmlDeviceGetHandleByIndex(index))
                    nodes[path] = Node(str(answer), writable=_is_root())
                except library.NVMLError as error:
                    nodes[path] = Node(fault=str(error).lower())
    return nodes


def find(nodes: Nodes, found: Findings) -> None:
    if _LIBRARY in nodes and _DRIVER in nodes:
        found.note(
            f"An NVIDIA driver is loaded, but NVML cannot be used: {nodes[_LIBRARY].fault}",
            "A Jetson does not need it. Otherwise run `pip install nvidia-ml-py`, and check that "
            "`nvidia-smi` works.",
        )
    for folder in _visible(nodes, found):
        index, listing = last_part(folder), f"{folder}/clocks_mhz"
        name = f"nvml:{index}"
        found.cards.add(name)
        with found.trying(f"{name} has no clock", "On a Jetson, devfreq sets it instead."):
            levels = ladder(listing, nodes.integers(listing), 10**6)
            clock = Clock(
                name=name, kind="gpu", driver="nvml", lock=name, device=index, levels=levels
            )
            add_clock(found, nodes, clock)
            if not nodes[listing].writable:
                found.obstacles[name] = DENIED
                found.note(f"{name} cannot be set: only root may lock its clock", "Run with sudo.")
        if nodes.optional_integer(path := f"{folder}/celsius"):
            add(found.thermometers, Thermometer(name, path, 1.0))
        for path in (f"{folder}/{_ENERGY}", f"{folder}/power_mw"):
            if nodes.optional_integer(path) is not None:
                add(found.power_sensors, PowerSensor(name, "nvml", (path,)))
                break


def refuse_hidden(clock: Clock) -> None:
    """A saved profile may name a GPU that CUDA will not use now."""
    if clock.driver != "nvml" or _VISIBLE not in os.environ:
        return
    nodes = read(PATTERNS)
    hidden = set(nodes.folders(f"{PREFIX}*")) - set(_visible(nodes, Findings()))
    if f"{PREFIX}{clock.device}" in hidden:
        raise InputError(f"{clock.name}: is hidden by {_VISIBLE}; probe again with that setting")


def _visible(nodes: Nodes, found: Findings) -> list[str]:
    """The GPUs that CUDA shows, in its order. Its list ends at the first word that names none."""
    folders = nodes.folders(f"{PREFIX}*")
    if not folders or _VISIBLE not in os.environ:
        return folders
    words = [word.strip() for word in os.environ[_VISIBLE].split(",")]
    # NVML numbers GPUs by their place on the bus, and CUDA by default puts the fastest first.
    is_mixed = len({nodes.label(f"{folder}/model") for folder in folders}) > 1
    is_by_speed = is_mixed and os.environ.get("CUDA_DEVICE_ORDER") != "PCI_BUS_ID"
    if words[0].startswith("MIG-") or (words[0].isdecimal() and is_by_speed):
        remedy = "Set CUDA_DEVICE_ORDER=PCI_BUS_ID, list UUIDs, or choose with `--clock`."
        found.note(f"{_VISIBLE} does not tell which of NVML's GPUs it means", remedy)
        return folders
    visible = []
    for word in words:
        by_uuid = [f for f in folders if word and nodes.label(f"{f}/uuid").startswith(word)]
        named = by_uuid or [folder for folder in folders if last_part(folder) == word]
        if len(named) != 1 or named[0] in visible:
            break
        visible += named
    if len(visible) < len(folders):
        hidden = ", ".join(f"nvml:{last_part(f)}" for f in folders if f not in visible)
        found.note(f"{_VISIBLE} hides {hidden}", "Unset it to govern a hidden GPU.")
    return visible


def mean_watts(sensor: PowerSensor, samples: Samples) -> float:
    (path,) = sensor.paths
    average = rate_of if path.endswith(_ENERGY) else mean_of
    return average(samples, lambda nodes: nodes.integer(path)) / 1e3


@functools.cache
def _library() -> Any:
    """pynvml, started, or why it cannot be."""
    try:
        import pynvml
    except ImportError:
        return "nvidia-ml-py is not installed"
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError as error:
        return str(error).lower()
    return pynvml


def _clocks_mhz(library: Any, gpu: Any) -> list[int]:
    memory_mhz = max(library.nvmlDeviceGetSupportedMemoryClocks(gpu), default=0)
    return list(library.nvmlDeviceGetSupportedGraphicsClocks(gpu, memory_mhz))


def _celsius(library: Any, gpu: Any) -> object:
    """NVML is replacing the older call, and either the driver or the binding may lack one."""
    for name in ("nvmlDeviceGetTemperatureV", "nvmlDeviceGetTemperature"):
        with suppress(AttributeError, library.NVMLError):
            return getattr(library, name)(gpu, 0)
    return ""


def _is_root() -> bool:
    return hasattr(os, "geteuid") and os.geteuid() == 0
