"""The `tmpc` command: the one place that knows all four packages."""

import argparse
import importlib
import importlib.util
import io
import json
import os
import sys
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path
from types import ModuleType
from typing import NoReturn

import tmpc
from tmpc.errors import InputError

# Each is the module PACKAGE.commands.NAME.
COMMANDS = {
    "reproduce": ("experiments", "run every experiment, and build the report"),
    "compare": ("experiments", "simulate governors side by side on one workload"),
    "sweep": ("experiments", "run a parameter study"),
    "calibrate": ("experiments", "fit a device model to measurements"),
    "run": ("runtime_bridge", "govern or record an unmodified program"),
    "serve": ("runtime_bridge", "govern every program that connects, all day"),
    "status": ("runtime_bridge", "show what the service is doing, and what it has saved"),
    "proxy": ("runtime_bridge", "report the steps of Ollama, vLLM or another server"),
    "install": ("runtime_bridge", "start the service at every boot, under systemd"),
    "uninstall": ("runtime_bridge", "undo `tmpc install`"),
    "probe": ("runtime_bridge", "say what this device offers, and save a profile"),
    "measure": ("runtime_bridge", "time and power at each level, and under each governor"),
    "restore": ("runtime_bridge", "free the clocks that a killed run left pinned"),
    "export": ("runtime_bridge", "write the C library, shims, launcher and service for one device"),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see `{self.prog} --help`)")


def main(argv: Sequence[str] | None = None) -> int:
    """Runs a command. The exit status is 0, 2 for bad input, or 130 after Ctrl-C."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for names the terminal cannot show
    try:
        status = _run(sys.argv[1:] if argv is None else argv)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has left, as `head` does. Keep the flush at exit from complaining.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    return status


def parser_for(names: Sequence[str]) -> argparse.ArgumentParser:
    """Lists every command, but imports only the named ones, to start quickly."""
    parser = _Parser(prog="tmpc", description=tmpc.__doc__, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"tmpc {tmpc.__version__}")
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    for name, (package, summary) in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name in names:
            module = _import_command(package, name)
            command.set_defaults(run=module.run)
            module.add_flags(command)
            command.add_argument("--json", action="store_true", help="print one JSON object only")
    return parser


def _run(argv: Sequence[str]) -> int:
    try:
        arguments = parser_for(argv[:1]).parse_args(argv or ["--help"])
        return int(arguments.run(arguments) or 0)
    except InputError as error:
        status, message = 2, str(error)
    except MemoryError:
        status, message = 2, "ran out of memory; give it a smaller input, or more memory"
    except KeyboardInterrupt as error:
        status, message = 130, str(error) or "interrupted"
    message = " ".join(message.splitlines())
    if "--json" in takewhile(lambda word: word != "--", argv):
        print(json.dumps({"error": message}))
    print(f"tmpc: {message}", file=sys.stderr)
    return status


def _import_ours(package: str) -> None:
    """By location, since a user's own `experiments` often comes first on the path."""
    source = Path(__file__).parent.parent / package / "__init__.py"
    if getattr(sys.modules.get(package), "__file__", None) != str(source):
        spec = importlib.util.spec_from_file_location(package, source)
        if spec is None or spec.loader is None:
            raise ImportError(f"cannot load {source}")
        for theirs in [each for each in sys.modules if each.startswith(f"{package}.")]:
            del sys.modules[theirs]
        sys.modules[package] = ours = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(ours)


def _import_command(package: str, name: str) -> ModuleType:
    _import_ours(package)
    return importlib.import_module(f"{package}.commands.{name}")


if __name__ == "__main__":
    sys.exit(main())
