"""`tmpc reproduce`."""

import argparse
import json
import sys

from experiments.reproduction import reproduce
from tmpc.flags import setting


def add_flags(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--quick",
        action="store_true",
        help="fewer seeds and points: a minute or two on two cores",
    )
    command.add_argument(
        "--data", metavar="DIR", help="the measured data sets, to check the plant against"
    )
    command.add_argument(
        "--out",
        metavar="DIR",
        help="for report.pdf, the claims, figures and rows; points that it has seen are reused "
        "(default: out/reproduce)",
        default="out/reproduce",
    )
    command.add_argument("--seed", metavar="N", type=int, default=0, help="the first seed")
    command.add_argument(
        "--set",
        metavar="KEY=VALUE",
        type=setting,
        action="append",
        default=[],
        help="change an assumption everywhere, such as device.stall_power_share=0.9 or "
        "max_slowdown=0.1; may be repeated",
    )
    where = command.add_mutually_exclusive_group()
    where.add_argument(
        "--workers", metavar="N", type=int, help="local workers (default: one for each core)"
    )
    where.add_argument("--scheduler", metavar="ADDRESS", help="join a Dask cluster instead")


def run(arguments: argparse.Namespace) -> int:
    """The exit status is 1 if anything failed, though the report is still written."""
    outcome = reproduce(
        arguments.out,
        quick=arguments.quick,
        data=arguments.data,
        seed=arguments.seed,
        settings=dict(arguments.set),
        workers=arguments.workers,
        scheduler=arguments.scheduler,
    )
    print(json.dumps(outcome.to_json(), allow_nan=False) if arguments.json else outcome)
    for name, error in outcome.failures.items():
        print(f"tmpc: {name} failed: {error}", file=sys.stderr)
    return 1 if outcome.failures else 0
