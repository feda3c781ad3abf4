"""`tmpc uninstall`."""

import argparse
import json

from runtime_bridge.commands.install import add_root_flag, system_of


def add_flags(command: argparse.ArgumentParser) -> None:
    add_root_flag(command)
    command.add_argument(
        "--purge", action="store_true", help="also remove edited settings, and what was learned"
    )


def run(arguments: argparse.Namespace) -> None:
    removed, kept = system_of(arguments).uninstall(purge=arguments.purge)
    if arguments.json:
        print(json.dumps({"removed": list(map(str, removed)), "kept": list(map(str, kept))}))
        return
    print("\n".join(f"Removed {path}" for path in removed) or "The service is not installed.")
    for path in kept:
        print(f"Kept {path}; --purge removes it")
