"""The `tmpc` command."""

import argparse
import json
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

import tmpc
from experiments.comparison import compare
from experiments.governors import GOVERNORS
from experiments.spec import RunSpec
from plant_models import shipped
from tmpc.errors import InputError

_DEFAULT_OUT = "out/compare"
_WORDS = {"true": True, "false": False, "none": None, "null": None}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see `{self.prog} --help`)")


def main(argv: Sequence[str]) -> int:
    """Runs a command. The exit status is 0, 2 for bad input, or 130 after Ctrl-C."""
    parser = _parser()
    try:
        arguments = parser.parse_args(argv or ["--help"])
        arguments.run(arguments)
    except (InputError, KeyboardInterrupt) as error:
        message = " ".join(str(error).splitlines()) or "interrupted"
        if "--json" in argv:
            print(json.dumps({"error": message}))
        print(f"tmpc: {message}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 130
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="tmpc", description=tmpc.__doc__, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"tmpc {tmpc.__version__}")
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")

    summary = "simulate governors side by side on one workload"
    command = commands.add_parser("compare", help=summary, description=summary, allow_abbrev=False)
    command.set_defaults(run=_compare)
    defaults = RunSpec()
    for kind, files in (
        ("device", "a TOML file"),
        ("model", "a config.json or its folder"),
        ("background", "a TOML file"),
    ):
        choices = f"{', '.join(shipped(kind))}, or {files}"  # type: ignore[arg-type]
        text = f"{choices} (default: {getattr(defaults, kind)})"
        command.add_argument(f"--{kind}", metavar=kind[0].upper(), help=text)
    command.add_argument("--governors", metavar="A,B", help=f"any of {', '.join(GOVERNORS)}")
    command.add_argument(
        "--max-slowdown",
        metavar="X",
        type=_fraction,
        help=f"the budget against the top clock, as 0.05 or 5%% (default: {defaults.max_slowdown})",
    )
    command.add_argument("--seed", metavar="N", type=int, help="for noise and background load")
    command.add_argument(
        "--set",
        metavar="KEY=VALUE",
        type=_setting,
        action="append",
        default=[],
        help="any parameter, such as workload.tokens=300, device.switch_latency_s=5e-3, "
        "hooks.instructions=false, turboinfer.sweet_spot=300 or objective=gpu; may be repeated",
    )
    command.add_argument(
        "--out",
        metavar="DIR",
        help=f"for the plots and results.json (default: {_DEFAULT_OUT}; with --json, nowhere)",
    )
    command.add_argument("--json", action="store_true", help="print one JSON object, not a table")
    return parser


def _compare(arguments: argparse.Namespace) -> None:
    flags = ("device", "model", "background", "governors", "max_slowdown", "seed")
    given = {flag: value for flag in flags if (value := getattr(arguments, flag)) is not None}
    comparison = compare(RunSpec(**given).updated(dict(arguments.set)))
    if arguments.json:
        if arguments.out is not None:
            comparison.save(arguments.out)
        print(json.dumps(comparison.to_json(), allow_nan=False))
    else:
        print(comparison, flush=True)
        paths = comparison.save(_DEFAULT_OUT if arguments.out is None else arguments.out)
        print("\nWrote", ", ".join(map(str, paths)))


def _fraction(text: str) -> float:
    try:
        value = float(text.removesuffix("%"))
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected 0.05 or 5%, not {text!r}") from None
    if value > 1 and not text.endswith("%"):
        raise argparse.ArgumentTypeError(f"{text} would be {value:.0%}; did you mean {text}%?")
    return value / 100 if text.endswith("%") else value


def _setting(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"expected KEY=VALUE, not {text!r}")
    return key.strip(), _value(value.strip())


def _value(text: str) -> Any:
    """A number, a word such as `true`, a list in brackets or with commas, or else the text."""
    if "," in text or text.startswith("["):
        return [_value(item.strip()) for item in text.strip("[]").split(",")]
    for number in (int, float):
        try:
            return number(text)
        except ValueError:
            continue
    return _WORDS.get(text.lower(), text)
