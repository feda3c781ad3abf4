"""`tmpc probe`."""

import argparse
import json
from collections.abc import Iterator
from typing import Any

from runtime_bridge.commands.governing import writable
from runtime_bridge.hardware.survey import Survey, survey
from runtime_bridge.hardware.targets import open_target
from runtime_bridge.hardware.timing import time_counter, time_switch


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
        help="the clock to govern (default: the GPU's); repeat it to set CPU policies together",
    )
    command.add_argument("--out", metavar="F", help="save the profile, as TOML")
    command.add_argument(
        "--time-switch", action="store_true", help="change the clock to time it, then put it back"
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


def _to_json(found: Survey) -> dict[str, Any]:
    profile = found.profile
    return {
        "clocks": [
            {"name": c.name, "frequencies_hz": c.frequencies_hz, "kind": c.kind, "driver": c.driver}
            for c in profile.clocks
        ],
        "temperatures": [{"name": name, "celsius": c} for name, c in found.celsius.items()],
        "power": [{"name": name, "watts": watts} for name, watts in found.watts.items()],
        "counters": [counter.name for counter in profile.counters],
        "chosen": {k: getattr(profile, k) for k in ("clock", "thermometer", "power", "counter")}
        | {"clocks": [profile.clock, *profile.further_clocks] if profile.clock else []},
        "switch_latency_s": profile.switch_latency_s,
        "counter_read_s": profile.counter_read_s,
        "notes": [note._asdict() for note in found.notes],
    }


def _lines(found: Survey) -> Iterator[str]:
    profile = found.profile
    clocks = {
        c.name: f"{c.kind}, through {c.driver}: "
        f"{' '.join(f'{hz / 1e6:g}' for hz in c.frequencies_hz)} MHz"
        for c in profile.clocks
    }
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
    if profile.switch_latency_s is not None:
        yield f"\nA switch takes {profile.switch_latency_s * 1e3:.3g} ms."
    elif profile.clock is not None:
        yield "\nThe switch time is unknown, so a slow one is assumed. `--time-switch` measures it."
    if profile.counter_read_s is not None:
        yield f"A counter read takes {profile.counter_read_s * 1e3:.3g} ms."
    yield from ["\nNotes"] if found.notes else []
    for problem, remedy in found.notes:
        yield f"- {problem}.\n  {remedy}"
