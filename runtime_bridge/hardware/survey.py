"""`probe`: asks every family what a device offers, and makes its profile."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from runtime_bridge.hardware import (
    amdgpu,
    battery,
    bus_dcvs,
    cpufreq,
    devfreq,
    emc,
    ina3221,
    intel,
    kgsl,
    mali,
    managers,
    nvml,
    odpm,
    power,
    rapl,
    thermal,
)
from runtime_bridge.hardware.choosing import choose_clocks
from runtime_bridge.hardware.findings import Findings, Note
from runtime_bridge.hardware.nodes import Nodes
from runtime_bridge.hardware.parts import Clock
from runtime_bridge.hardware.phone import Phone
from runtime_bridge.hardware.profile import Profile
from runtime_bridge.hardware.sampling import NoNewDataError, NoReadingError, Samples
from runtime_bridge.hardware.targets import Target, open_target
from tmpc.files import StrPath

# In this order, since a family may ask what was found before it, and the first GPU is chosen.
_CLOCKS = (kgsl, mali, devfreq, nvml, amdgpu, intel, emc, bus_dcvs, cpufreq)
_FAMILIES = (managers, *_CLOCKS, thermal, ina3221, battery, odpm, rapl)
_COUNTING = ("odpm", "rapl", "nvml")
_WINDOW_S = 0.25  # NVML's counter steps about every 100 ms


@dataclass(frozen=True)
class Survey:
    profile: Profile
    celsius: dict[str, float]
    watts: dict[str, float | None]  # None where an energy counter stood still
    notes: tuple[Note, ...]
    managers: tuple[str, ...] = ()  # other programs that set the clocks


def probe(
    *,
    root: StrPath | None = None,
    adb: bool | str = False,
    clock: str | Sequence[str] | None = None,
) -> Survey:
    """What a device offers. It only reads.

    Args:
        root: A folder that holds the device's `sys/` and `dev/`. By default, this machine.
        adb: True for the one phone that adb lists, or a phone's serial.
        clock: The clocks to govern, by name or by kind. A CPU policy brings those of its class
            of core. By default, the GPU or else the NPU, with the CPUs and the memory.
    """
    names = [clock] if isinstance(clock, str) else clock or ()
    return survey(open_target(root=root, adb=adb), names)


def survey(target: Target, clock_names: Sequence[str] = ()) -> Survey:
    nodes = target.read([pattern for family in _FAMILIES for pattern in family.PATTERNS])
    found = Findings()
    if isinstance(target, Phone) and target.adb.way_to_root is None:
        found.note(
            "The phone gives no root, so some nodes may be hidden, and few can be written",
            "Run `adb root`, or allow su for the shell. `tmpc run --shadow` needs no root.",
        )
    for family in _FAMILIES:
        family.find(nodes, found)
    found.clocks.sort(key=lambda clock: clock.rank)
    chosen = choose_clocks(found, clock_names)
    clock = chosen[0] if chosen else None
    watts, usable = _read_power(found, _power_samples(target, found, nodes))
    thermometer = clock and thermal.nearest(clock, found.thermometers, nodes)
    profile = Profile(
        root=target.root,
        adb=target.serial,
        clock=clock.name if clock else None,
        further_clocks=tuple(each.name for each in chosen[1:]),
        thermometer=thermometer.name if thermometer else None,
        power=power.choose(found, clock, usable),
        counter=_choose_counter(found, clock) if clock else None,
        clocks=tuple(found.clocks),
        thermometers=tuple(found.thermometers),
        power_sensors=tuple(found.power_sensors),
        counters=tuple(found.counters),
    )
    celsius = {one.name: thermal.celsius(one, nodes) for one in found.thermometers}
    return Survey(profile, celsius, watts, (*_gaps(profile), *found.notes), tuple(found.managers))


def _choose_counter(found: Findings, clock: Clock) -> str | None:
    """The one that counts on the clock's own processor."""
    own = {"kgsl": clock.name == kgsl.NAME, "perf": clock.kind == "cpu"}
    return next((counter.name for counter in found.counters if own[counter.name]), None)


def _power_samples(target: Target, found: Findings, nodes: Nodes) -> Samples:
    if not any(sensor.family in _COUNTING for sensor in found.power_sensors):
        return [(0.0, nodes)]
    paths = sorted({path for sensor in found.power_sensors for path in sensor.nodes})
    first = time.monotonic(), target.read(paths)
    time.sleep(_WINDOW_S)
    return [first, (time.monotonic(), target.read(paths))]


def _read_power(found: Findings, samples: Samples) -> tuple[dict[str, float | None], set[str]]:
    """Each sensor's reading, and the names of those that could measure a run now."""
    watts: dict[str, float | None] = {}
    usable = set()
    for sensor in found.power_sensors:
        with found.trying(f"{sensor.name} gives no power", "Choose other `power` in the profile."):
            try:
                watts[sensor.name] = round(power.mean_watts(sensor, samples), 6)
                if sensor.family == "battery":
                    battery.require_status(sensor, samples)
            except NoNewDataError:
                watts[sensor.name] = None
            except NoReadingError as error:
                found.note(f"{sensor.name} cannot measure a run: {error.cause}", error.remedy)
                continue
            usable.add(sensor.name)
    return watts, usable


def _gaps(profile: Profile) -> list[Note]:
    gaps = []
    if not any(clock.kind == "gpu" for clock in profile.clocks):
        problem = "No GPU clock was found under KGSL, Mali, devfreq, NVML, i915, xe or amdgpu"
        remedy = (
            "tmpc may not know its driver. If that loads late, as a Jetson's does, or a container "
            "hides it, probe again on the device itself. `--clock NAME` chooses another clock, and "
            "`tmpc run --shadow` needs none."
        )
        gaps.append(Note(problem, remedy))
    if profile.clock is not None and profile.thermometer is None:
        remedy = "Only a temperature limit needs one. Name one as `thermometer` in the profile."
        gaps.append(Note("No thermometer was found for the clock", remedy))
    if not profile.power:
        remedy = (
            "`tmpc measure` will record time alone. Name sensors as `power` in the profile, "
            "or fill in power_w from an external meter."
        )
        gaps.append(Note("No power sensor was found for the device", remedy))
    return gaps
