"""`tmpc serve`."""

import argparse
import os
import tempfile
from contextlib import suppress
from typing import NoReturn

from runtime_bridge import service
from runtime_bridge.commands import governing
from runtime_bridge.hardware.profile import Profile, load_profile
from runtime_bridge.hardware.survey import probe
from runtime_bridge.launcher import launcher_path
from runtime_bridge.plan import PlanRow, plan_bytes, session_rows
from tmpc import Design
from tmpc.errors import InputError


def add_flags(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--profile", metavar="P", help="from `tmpc probe --out` (default: probe now)")
    add("--socket", metavar="S", help=f"(default: $TMPC_SERVICE, or {service.DEFAULT_SOCKET})")
    add(
        "--state-dir",
        metavar="D",
        default=service.DEFAULT_STATE_DIR,
        help="keeps what is learned (default: %(default)s)",
    )
    add("--group", metavar="G", help=f"whose users may connect (default: {service.DEFAULT_GROUP})")
    add("--settings", metavar="F", help="overrides these flags (default: D/settings.toml)")
    add("--no-compare", action="store_true", help="run nothing under the stock governors")
    governing.add_design_flags(command)


def run(arguments: argparse.Namespace) -> NoReturn:
    profile = probe().profile if arguments.profile is None else load_profile(arguments.profile)
    rows = service_plan(service_design(arguments, profile), profile)
    with suppress(OSError):  # the service says why
        os.makedirs(arguments.state_dir, 0o700)
    words = ["serve", "--socket", service.socket_path(arguments.socket)]
    for flag in ("state_dir", "group", "settings"):
        if (value := vars(arguments)[flag]) is not None:
            words += [f"--{flag.replace('_', '-')}", value]
    words += ["--no-compare"] * arguments.no_compare
    launcher = launcher_path()
    with tempfile.TemporaryFile(buffering=0) as plan:
        plan.write(plan_bytes(rows))
        os.set_inheritable(plan.fileno(), True)
        os.execv(launcher, [str(launcher), *words, "--plan", f"/proc/self/fd/{plan.fileno()}"])


def service_design(arguments: argparse.Namespace, profile: Profile) -> Design:
    """From the flags of `add_design_flags`, if the service can run it on this device."""
    if profile.adb is not None:
        raise InputError("this profile is a phone's; `tmpc export` writes the service for it")
    if profile.clock is None:
        raise InputError("this device has no clock that tmpc can set; `tmpc probe` says why")
    design = governing.chosen_design(arguments, profile)
    if design is None or design.options.law != "tmpc":
        raise InputError("--law: the paper's law needs kernels, which only `tmpc run` follows")
    return design


def service_plan(design: Design, profile: Profile) -> list[PlanRow]:
    """The plan that `tmpc-launch serve` needs."""
    supplies = os.path.join(profile.root or "/", "sys/class/power_supply")
    return [*session_rows(design), *profile.plan_rows(), ("supplies", supplies)]
