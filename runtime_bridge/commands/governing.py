"""The flags that choose a governor and its hooks, which `run`, `measure` and `export` share."""

import argparse
import os
import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, get_args

import tmpc
from runtime_bridge.hardware.profile import Profile
from runtime_bridge.launch import IDLE_S
from runtime_bridge.plan import HookStyle, PlanRow, default_hooks, session_rows
from runtime_bridge.prior import device_prior
from tmpc.errors import InputError
from tmpc.files import StrPath
from tmpc.flags import fraction, setting
from tmpc.options import LAWS

_DESIGN_FLAGS = (
    "law",
    "max_slowdown",
    "max_prefill_slowdown",
    "min_tokens_per_s",
    "temperature_limit_c",
    "sweet_spot",
)


def add_program_flags(command: argparse.ArgumentParser) -> None:
    command.usage = "%(prog)s [OPTIONS] -- COMMAND [ARGUMENT ...]"
    add = command.add_argument
    add("command", nargs=argparse.REMAINDER, help="llama.cpp, an OpenCL program, or a script")
    add("--profile", metavar="P", help="from `tmpc probe --out` (default: probe now)")
    add("--adb", action="store_true", help="run the command on a phone")


def command_of(arguments: argparse.Namespace) -> list[str]:
    words: list[str] = arguments.command
    command = words[1:] if words[:1] == ["--"] else words
    if not command or not command[0]:
        raise InputError("give a command after `--`, as in `-- llama-cli -m model.gguf`")
    return command


def add_governor_flags(command: argparse.ArgumentParser, *, shadow: bool = True) -> None:
    add = command.add_argument
    if shadow:
        add("--shadow", action="store_true", help="only watch: change no clock, and need no root")
    add(
        "--hooks",
        choices=get_args(HookStyle),
        help="synchronous waits for each kernel and reads the counter, as the paper does "
        "(default: kernels in shadow mode or with a fast switch, otherwise tokens)",
    )
    add(
        "--token-end",
        choices=("read", "finish"),
        default="read",
        help="what ends a token in plain OpenCL: reading a result (the default), or clFinish",
    )
    add_design_flags(command)


def add_design_flags(command: argparse.ArgumentParser) -> None:
    command.set_defaults(shadow=False)
    add = command.add_argument_group("the governor").add_argument
    add("--law", choices=LAWS, help="ours (the default), or the paper's")
    add("--max-slowdown", metavar="X", type=fraction, help="as 0.05 or 5%% (default: 5%%)")
    add("--max-prefill-slowdown", metavar="X", type=fraction, help="if prefill's should differ")
    add("--min-tokens-per-s", metavar="N", type=float, help="a floor on speed, in its place")
    add(
        "--temperature-limit",
        dest="temperature_limit_c",
        metavar="C",
        type=float,
        help="in Celsius",
    )
    add("--sweet-spot", metavar="S", type=float, help="instructions per cycle, for turboinfer")
    add("--device", metavar="F", help="the model that `tmpc calibrate` fitted, as the prior")
    add("--design", metavar="F", help="a saved design, which the other options override")
    add(
        "--set",
        metavar="KEY=VALUE",
        type=setting,
        action="append",
        default=[],
        help="any keyword of tmpc.design, such as base_power_w=5; may be repeated",
    )


def chosen_design(arguments: argparse.Namespace, profile: Profile | None) -> tmpc.Design | None:
    """In shadow mode a design only gives the trace its ladder."""
    saved = None if arguments.design is None else tmpc.load_design(arguments.design)
    options: dict[str, Any] = asdict(saved.options) if saved else {}
    for key in ("frequencies_hz", "clocks"):
        options.pop(key, None)
        if key in dict(arguments.set):
            raise InputError(f"--set {key}: the clocks come from the profile; edit them there")
    if profile is None or (arguments.shadow and profile.clock is None):
        return None
    if saved and len(saved.clocks) == 1:
        profile = profile.main_only()
    if arguments.device is not None:
        options |= (prior := device_prior(arguments.device, profile))
        if "gpu_power_w" not in prior:
            say(f"{arguments.device} has no fitted powers, so they are assumed; measure power_w")
    options |= arguments.set
    options |= {key: value for key in _DESIGN_FLAGS if (value := vars(arguments)[key]) is not None}
    if saved and list(saved.clocks.values()) != list(profile.ladders_hz.values()):
        raise InputError(f"{arguments.design}: frequencies_hz: these are not the profile's clocks")
    return profile.design(**options)


def governed_clocks(profile: Profile, design: tmpc.Design | None) -> list[str]:
    """The paper's law, or a saved design for one clock, leaves the profile's others alone."""
    return list(profile.governed)[: len(design.clocks) if design else 0]


def chosen_hooks(arguments: argparse.Namespace, design: tmpc.Design | None) -> HookStyle:
    return arguments.hooks or default_hooks(None if arguments.shadow else design)


def shim_plan(
    arguments: argparse.Namespace,
    profile: Profile | None,
    design: tmpc.Design | None,
    trace: StrPath | None,
) -> list[PlanRow]:
    hooks = chosen_hooks(arguments, design)
    rows = session_rows(
        design, shadow=arguments.shadow, hooks=hooks, trace=trace, append=True, idle_s=IDLE_S
    )
    counts = hooks == "synchronous"
    hardware = profile.plan_rows(clock=design is not None, counter=counts) if profile else []
    return [*rows, ("opencl.token_end", arguments.token_end), *hardware]


def missing_counts(
    arguments: argparse.Namespace, design: tmpc.Design | None, rows: Sequence[PlanRow]
) -> str | None:
    """A warning, if the paper's law was chosen without the counts that it tracks."""
    if design is None or design.options.law == "tmpc" or arguments.shadow:
        return None
    is_synchronous = chosen_hooks(arguments, design) == "synchronous"
    lacks = {
        "--sweet-spot": design.options.sweet_spot is None,
        "--hooks synchronous": not is_synchronous,
        "a counter in the profile": is_synchronous and all(row[0] != "counter" for row in rows),
    }
    missing = " and ".join(name for name, lacking in lacks.items() if lacking)
    return f"without {missing}, turboinfer runs every kernel at the top level" if missing else None


def say(message: str) -> None:
    print(f"tmpc: {message}", file=sys.stderr, flush=True)


def writable(name: str, flag: str) -> Path:
    """Checks a path now, without touching an older file, and fixes it against a later `cd`."""
    path = Path(os.path.realpath(name))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.is_dir():
            raise InputError(f"{flag} {name}: is a folder; name a file")
        if not os.access(path if path.exists() else path.parent, os.W_OK):
            raise InputError(f"{flag} {name}: cannot be written: permission denied")
    except OSError as error:
        raise InputError(f"{flag} {name}: cannot be written: {error.strerror}") from None
    return path
