"""`tmpc install`."""

import argparse
import json
import os
import sys
from pathlib import Path

from runtime_bridge.commands import governing
from runtime_bridge.commands.serve import service_design, service_plan
from runtime_bridge.hardware.profile import load_profile
from runtime_bridge.hardware.survey import survey
from runtime_bridge.hardware.targets import open_target
from runtime_bridge.hardware.timing import time_switch
from runtime_bridge.installing.system import System
from runtime_bridge.service import DEFAULT_GROUP
from tmpc.errors import InputError


def add_flags(command: argparse.ArgumentParser) -> None:
    add_root_flag(command)
    add = command.add_argument
    add("--profile", metavar="P", help="from `tmpc probe --out` (default: probe and time now)")
    add(
        "--user",
        metavar="NAME",
        action="append",
        help="who may use the service (default: whoever ran sudo); may be repeated",
    )
    governing.add_design_flags(command)


def add_root_flag(command: argparse.ArgumentParser) -> None:
    command.add_argument("--root", metavar="DIR", help="a folder that stands for /; starts nothing")


def system_of(arguments: argparse.Namespace) -> System:
    root = Path(os.path.realpath(arguments.root or "/"))
    if arguments.root is not None and root == Path("/"):
        raise InputError("--root: must name a folder other than /")
    return System(root, is_live=arguments.root is None)


def run(arguments: argparse.Namespace) -> None:
    system = system_of(arguments)
    found = survey(open_target(root=arguments.root)) if arguments.profile is None else None
    profile = found.profile if found else load_profile(arguments.profile)
    design = service_design(arguments, profile)
    system.check(service_plan(design, profile))
    with system.paused():
        if found and system.is_live:
            timed = time_switch(open_target(root=arguments.root), found)
            profile, design = timed.profile, service_design(arguments, timed.profile)
            for note in timed.notes:
                if note not in found.notes:
                    print(f"tmpc: {note.problem}", file=sys.stderr)
        drivers = {clock.driver for clocks in profile.governed.values() for clock in clocks}
        rows = service_plan(design, profile)
        needs_devices = drivers != {"files"} or any("nvml" in row for row in rows)
        written = system.install(rows, needs_devices=needs_devices)
    caller = os.environ.get("SUDO_USER", "root")
    users = arguments.user or [caller] * (caller != "root")
    system.start(users)

    clocks = governing.governed_clocks(profile, design)
    if arguments.json:
        answer = {"files": list(map(str, written)), "clocks": clocks}
        print(json.dumps(answer | {"started": system.is_live}))
        return
    print(*(f"Wrote {path}" for path in written), sep="\n")
    state = "is running" if system.is_live else "was not started"
    print(f"The service {state}. Its clocks: {', '.join(clocks)}.")
    if not profile.power:
        print("There is no power sensor, so `tmpc status` will show a slowdown but no saving.")
    if system.is_live:
        members = f"{' and '.join(users)} joined it" if users else "add users with --user"
        print(f"The group {DEFAULT_GROUP} may use it; {members}.")
        print(f"Next: `newgrp {DEFAULT_GROUP}`, or log in again; then `tmpc run -- COMMAND`.")
