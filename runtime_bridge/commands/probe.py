"""`tmpc probe`."""

import argparse
import json
from collections.abc import Iterator
from typing import Any

from runtime_bridge.commands.governing import writable
from runtime_bridge.hardware.parts import Clock
from runtime_bridge.hardware.profile import Profile
from runtime_bridge.hardware.survey import Survey, survey
from runtime_bridge.hardware.targets import open_target
from runtime_bridge.hardware.timing import time_counter, time_switch

_MOST_ALIKE = 4  # a server has hundreds of CPU policies


def add_flags(command: argparse.ArgumentParser) -> None:
    where = command.add_mutually_exclusive_group()
    where.add_argument("--root", metavar="DIR", help="a folder that holds a device's sys/ and dev/")
    where.add_argument(
        "--adb", action="store_true", help="the phone that adb lists; ANDROID_SERIAL chooses one"
    )
    command.add_argument(
        "--clock",
        metavar="NAME",
        action="append",
        default=[],
        help="a clock to govern, by name or kind (gpu, npu, cpu, memory); may be repeated "
        "(default: the GPU with the CPUs and the memory)",
    )
    command.add_argument("--out", metavar="F", help="save the profile, as TOML")
    command.add_argument(
        "--time-switch", action="store_true", help="change each clock to time it, then put it back"
    )
    command.add_argument(
        "--time-counter", action="store_true", help="read the instruction counter to time it"
    )


def run(arguments: argparse.Namespace) -> int:
    out = None if arguments.out is None else writable(arguments.out, "--out")
    target = open_target(root=arguments.root, adb=arguments.adb)
    found = survey(target, arguments.clock)
    if arguments.time_switch:
        found = time_switch(target, found)
    if arguments.time_counter:
        found = time_counter(target, found)
    if out is not None:
        found.profile.save(out)
    if arguments.json:
        print(json.dumps(_to_json(found), allow_nan=False))
    else:
        print("\n".join(_lines(found)))
        print(f"\nWrote {arguments.out}" if arguments.out else "\n`--out F` saves this profile.")
    untimed = (arguments.time_switch and found.profile.switch_latency_s is None) or (
        arguments.time_counter and found.profile.counter_read_s is None
    )
    return 2 if untimed else 0


def _switch_latencies_s(profile: Profile) -> dict[str, float | None]:
    timed_s = profile.switch_latencies_s
    return {group[0].name: timed_s[name] for name, group in profile.governed.items()}


def _to_json(found: Survey) -> dict[str, Any]:
    profile = found.profile
    return {
        "clocks": [
            {key: getattr(c, key) for key in ("name", "frequencies_hz", "kind", "driver", "group")}
            for c in profile.clocks
        ],
        "temperatures": [{"name": name, "celsius": c} for name, c in found.celsius.items()],
        "power": [{"name": name, "watts": watts} for name, watts in found.watts.items()],
        "counters": [counter.name for counter in profile.counters],
        "chosen": {k: getattr(profile, k) for k in ("clock", "thermometer", "power", "counter")}
        | {"clocks": [clock.name for group in profile.governed.values() for clock in group]},
        "managers": found.managers,
        "switch_latency_s": profile.switch_latency_s,
        "switch_latencies_s": _switch_latencies_s(profile),
        "counter_read_s": profile.counter_read_s,
        "notes": [note._asdict() for note in found.notes],
    }


def _lines(found: Survey) -> Iterator[str]:
    profile = found.profile
    clocks = {clock.name: _described(clock) for clock in profile.clocks}
    celsius = {name: f"{value:.1f} C" for name, value in found.celsius.items()}
    watts = {name: "no new data" if w is None else f"{w:.4g} W" for name, w in found.watts.items()}
    counters = {
        counter.name: "events " + ", ".join(f"{e.group}:{e.countable}" for e in counter.events)
        for counter in profile.counters
    }
    yield "* marks what tmpc will use."
    for title, rows, chosen in (
        ("Clocks", clocks, [profile.clock, *profile.further_clocks]),
        ("Temperatures", celsius, [profile.thermometer]),
        ("Power", watts, profile.power),
        ("Counters", counters, [profile.counter]),
    ):
        yield f"\n{title}{'' if rows else ': none'}"
        for name, text in rows.items():
            yield f"{'*' if name in chosen else ' '} {name:{max(map(len, rows))}}  {text}"
    timed_s = _switch_latencies_s(profile)
    yield from [""] if timed_s else []
    for name, seconds in timed_s.items():
        yield from [] if seconds is None else [f"A switch of {name} takes {seconds * 1e3:.3g} ms."]
    if None in timed_s.values():
        yield "A switch that is not timed is assumed to be slow. `--time-switch` measures it."
    if profile.counter_read_s is not None:
        yield f"A counter read takes {profile.counter_read_s * 1e3:.3g} ms."
    yield from ["\nNotes"] if found.notes else []
    for remedy in dict.fromkeys(note.remedy for note in found.notes):
        problems = [note.problem for note in found.notes if note.remedy == remedy]
        yield from (f"- {problem}." for problem in problems[:_MOST_ALIKE])
        if len(problems) > _MOST_ALIKE:
            yield f"- Likewise {len(problems) - _MOST_ALIKE} more, which --json lists."
        yield f"  {remedy}"


def _described(clock: Clock) -> str:
    if clock.group not in (None, clock.name):
        return f"{clock.kind}, set with {clock.group}"
    levels = " ".join(f"{hz / 1e6:g}" for hz in clock.frequencies_hz)
    return f"{clock.kind}, through {clock.driver}: {levels} MHz"
