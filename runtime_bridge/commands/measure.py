"""`tmpc measure`."""

import argparse
import json
import math
import os
import random
import time
from collections.abc import Callable, Sequence
from functools import partial

from runtime_bridge.commands import governing
from runtime_bridge.hardware.jobs import Job, stopping_as_at_ctrl_c
from runtime_bridge.hardware.local import Local
from runtime_bridge.hardware.nodes import printable
from runtime_bridge.hardware.profile import Profile, load_profile
from runtime_bridge.hardware.survey import probe
from runtime_bridge.hardware.targets import target_of
from runtime_bridge.measuring.runs import FIXED, STOCK, Bench, Condition
from runtime_bridge.measuring.serving import ServerBench
from runtime_bridge.measuring.settings import Setting, informative_settings
from runtime_bridge.measuring.summary import Measurement, runs_path
from tmpc.errors import InputError

_MOST_SETTINGS = 300


def add_flags(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--out", metavar="F", required=True, help="the CSV table, for `tmpc calibrate`")
    add("--workload", metavar="NAME", help="its name in the table (default: the program's)")
    add("--repeats", metavar="N", type=int, default=5, help="runs of each kind (default: 5)")
    add("--warm-up", metavar="N", type=int, default=1, help="runs to discard first (default: 1)")
    add("--rest", metavar="S", type=float, default=0.0, help="seconds to cool before each run")
    add("--settings", metavar="N", type=int, default=36, help="at most this many (default: 36)")
    add("--levels", metavar="MHZ,MHZ", help="only these levels of the main clock, and its top")
    add("--client", metavar="TEXT", help="a shell command to time, against COMMAND as a server")
    add("--whole-command", action="store_true", help="time loading too, not only the tokens")
    add("--opencl-proxy", action="store_true", help="as in `tmpc run`; only with --adb")
    governing.add_program_flags(command)
    governing.add_governor_flags(command, shadow=False)


def run(arguments: argparse.Namespace) -> None:
    command = governing.command_of(arguments)
    _check_flags(arguments)
    if arguments.profile is None:
        profile = probe(adb=arguments.adb).profile
    else:
        profile = load_profile(arguments.profile)
    target = target_of(profile, adb=arguments.adb)
    swept = profile if arguments.levels is None else profile.main_only()
    settings = _settings(arguments, swept)
    design = governing.chosen_design(arguments, profile)
    assert design is not None  # only shadow mode has none
    out = governing.writable(arguments.out, "--out")
    rows = governing.shim_plan(arguments, profile, design, None)
    governed = Job(words=["run", *["--proxy"] * arguments.opencl_proxy], rows=rows, command=command)
    law = design.options.law
    if arguments.client is None:
        bench = Bench(target, swept, law, governed, whole=arguments.whole_command)
    else:
        assert isinstance(target, Local)  # as the flags were checked
        bench = ServerBench(target, swept, law, governed, ["sh", "-c", arguments.client])
    if warning := governing.missing_counts(arguments, design, rows):
        bench.notes.append(f"Note that {warning}.")
    result = Measurement(
        workload=printable(arguments.workload or os.path.basename(command[0])),
        power_sensors=profile.power,
        top_setting=settings[-1],
        max_slowdown=design.options.max_slowdown,
        runs=bench.runs,
        bench_notes=bench.notes,
        clocks=bench.check(),
    )
    conditions = [*(Condition(FIXED, each) for each in settings), Condition(STOCK), Condition(law)]
    try:
        with stopping_as_at_ctrl_c():
            _measure(arguments, bench, conditions, save=lambda: result.save(out))
    except (InputError, KeyboardInterrupt) as error:
        if not result.table():
            raise
        result.save(out)
        kept = f"{len(result.table())} finished rows are in {arguments.out}"
        raise type(error)(f"{str(error) or 'interrupted'}; {kept}") from None
    if arguments.json:
        print(json.dumps(result.to_json(), allow_nan=False))
    else:
        print(f"{result}\n\nWrote {arguments.out}, and {runs_path(out).name} beside it")


def _check_flags(arguments: argparse.Namespace) -> None:
    for flag, least in (("repeats", 1), ("warm_up", 0), ("rest", 0), ("settings", 2)):
        if not least <= vars(arguments)[flag] <= 1e6:
            raise InputError(f"--{flag.replace('_', '-')}: must be from {least} to a million")
    if arguments.settings > _MOST_SETTINGS:
        raise InputError(f"--settings: must be at most {_MOST_SETTINGS}")
    if arguments.opencl_proxy and not arguments.adb:
        raise InputError("--opencl-proxy: is for a phone; add --adb")
    if arguments.client is not None and (arguments.adb or not arguments.client.strip()):
        raise InputError("--client: must be a command on this machine, so not with --adb")
    if arguments.profile and os.path.realpath(arguments.profile) == os.path.realpath(arguments.out):
        raise InputError(f"--out {arguments.out}: is the profile; name another file")


def _measure(
    arguments: argparse.Namespace,
    bench: Bench,
    conditions: Sequence[Condition],
    save: Callable[[], None],
) -> None:
    """Every condition once in each repeat, in a new order, so that drift favours none."""

    def pause(repeat: int, condition: Condition) -> None:
        save()
        place = f"{len(bench.runs) + 1} of {arguments.repeats * len(conditions)}"
        governing.say(f"run {place}, in repeat {repeat + 1}: {condition}")
        time.sleep(arguments.rest)

    for _ in range(arguments.warm_up):
        governing.say(
            "warming up" if arguments.client is None else "waiting until the client succeeds"
        )
        bench.warm_up()
    for note in bench.notes:
        governing.say(note)
    order = random.Random(0)
    for repeat in range(arguments.repeats):
        bench.measure(order.sample(conditions, len(conditions)), repeat, partial(pause, repeat))
    save()


def _settings(arguments: argparse.Namespace, profile: Profile) -> list[Setting]:
    offered_hz = profile.frequencies_hz
    if arguments.levels is not None:
        return [(hz,) for hz in _levels_hz(arguments.levels, offered_hz)]
    return informative_settings(list(profile.ladders_hz.values()), arguments.settings)


def _levels_hz(listed_mhz: str, offered_hz: Sequence[int]) -> list[int]:
    chosen = {offered_hz[-1]}
    for word in listed_mhz.split(","):
        try:
            wanted_hz = float(word) * 1e6
        except ValueError:
            wanted_hz = math.nan
        nearest_hz = min(offered_hz, key=lambda hz: abs(hz - wanted_hz))
        if not abs(nearest_hz - wanted_hz) < 1e6:
            offered = ", ".join(f"{hz / 1e6:g}" for hz in offered_hz)
            raise InputError(f"--levels: {word!r} is not one of {offered}")
        chosen.add(nearest_hz)
    return sorted(chosen)
