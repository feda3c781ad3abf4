"""`tmpc run`."""

import argparse
import json
import os
import shlex
import signal
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, replace

from runtime_bridge import service
from runtime_bridge.commands import governing
from runtime_bridge.diagnosis import proxy_advice, why_no_hook
from runtime_bridge.hardware.jobs import RunReport
from runtime_bridge.hardware.phone import Phone
from runtime_bridge.hardware.profile import Profile, load_profile
from runtime_bridge.hardware.survey import probe
from runtime_bridge.hardware.targets import open_target, target_of
from runtime_bridge.plan import HookStyle
from runtime_bridge.status import Status, saving_lines
from tmpc.errors import InputError

_STDERR = 2


def add_flags(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--trace", metavar="F", help="record to this file, for `tmpc compare --trace`")
    add("--service", metavar="S", help="govern through this service (default: one that is running)")
    add("--model", metavar="NAME", help="the model's name, for the service")
    add("--no-compare", action="store_true", help="give no request to the stock governors")
    governing.add_program_flags(command)
    governing.add_governor_flags(command)
    add(
        "--opencl-proxy",
        action="store_true",
        help="stand in for a libOpenCL.so that takes no layers: Android's, or $TMPC_OPENCL",
    )


def run(arguments: argparse.Namespace) -> int:
    command = governing.command_of(arguments)
    arguments.service = _chosen_service(arguments)
    profile = _profile(arguments)
    target = target_of(profile, adb=arguments.adb) if profile else open_target(adb=arguments.adb)
    design = governing.chosen_design(arguments, profile)
    trace = None if arguments.trace is None else governing.writable(arguments.trace, "--trace")
    rows = governing.shim_plan(arguments, profile, design, trace)
    if arguments.service:
        rows.append(("service", arguments.service))
    elif design and design.options.law == "tmpc" and not (arguments.no_compare or arguments.shadow):
        rows.append(("compare", True))
    if arguments.model:
        rows.append(("model", arguments.model))
    if warning := governing.missing_counts(arguments, design, rows):
        governing.say(warning)
    if advice := proxy_advice(command[0]):  # now, since a server may run for days
        governing.say(f"hooks reach few builds of {command[0]}; if no token is counted, {advice}")

    stdout, proxy = _STDERR if arguments.json else None, arguments.opencl_proxy
    if isinstance(target, Phone):
        report = target.run(command, rows, trace=trace, stdout=stdout, proxy=proxy)
    else:
        report = target.run(command, rows, stdout=stdout, proxy=proxy, check=not arguments.shadow)
    if not report.sources:
        cause = why_no_hook(None if arguments.adb else command[0], failed=report.returncode != 0)
        report = replace(report, failures=(cause,))
    return _conclude(arguments, governing.chosen_hooks(arguments, design), report)


def _chosen_service(arguments: argparse.Namespace) -> str | None:
    """A running service is used, unless the flags ask for a governor of the run's own."""
    path, own_flags = service.socket_path(arguments.service), " or ".join(_own_flags(arguments))
    if own_flags and arguments.service:
        raise InputError(f"--service: it has its own device and settings, so give no {own_flags}")
    if own_flags:
        if os.path.exists(path) and not (arguments.shadow or arguments.adb):
            governing.say(
                f"with {own_flags}, this run does not use the service at {path}, "
                "whose options are in its settings file"
            )
        return None
    try:
        service.read_status(path)
    except service.ServiceAbsentError as absent:
        if not arguments.service:  # if it was named, the session says so and keeps trying
            governing.say(f"{absent}. This run will set the clocks itself")
            return None
    arguments.hooks = "tokens"
    return os.path.abspath(path)


def _own_flags(arguments: argparse.Namespace) -> Iterator[str]:
    yield from (f"--{name}" for name in ("profile", "shadow", "adb") if vars(arguments)[name])
    if arguments.no_compare:
        yield "--no-compare"
    if arguments.hooks not in (None, "tokens"):
        yield "--hooks"
    governing.add_design_flags(design := argparse.ArgumentParser())
    if any(vars(arguments)[key] != value for key, value in vars(design.parse_args([])).items()):
        yield "options of the governor"


def _profile(arguments: argparse.Namespace) -> Profile | None:
    if arguments.profile is not None:
        return load_profile(arguments.profile)
    if arguments.shadow or arguments.service:
        return None
    profile = probe(adb=arguments.adb).profile
    if profile.clock is None:
        raise InputError(
            "this device has no clock that tmpc can set; `tmpc probe` says why, "
            "and `tmpc run --shadow` records without one"
        )
    return profile


def _conclude(arguments: argparse.Namespace, hooks: HookStyle, report: RunReport) -> int:
    findings = _findings(arguments, report)
    for line in _summary(arguments, report, findings):
        governing.say(line)
    if arguments.json:
        extra = {"shadow": arguments.shadow, "hooks": hooks, "trace": arguments.trace}
        extra["service"] = arguments.service
        extra |= {key: findings and findings[key] for key in ("saving", "slowdown", "comparison")}
        counts = {key: value for key, value in asdict(report).items() if key != "findings"}
        print(json.dumps(counts | extra), flush=True)
    if report.returncode >= 0:
        return report.returncode
    if not arguments.adb:
        _die_of(-report.returncode)
    return 128 - report.returncode


def _findings(arguments: argparse.Namespace, report: RunReport) -> Status | None:
    """The service's are of all its traffic, not of this run alone."""
    if arguments.service:
        with suppress(InputError):
            return service.read_status(arguments.service)
    return report.findings


def _die_of(number: int) -> None:
    """Ends this process as the command ended, so that a shell's loop stops at Ctrl-C."""
    import resource

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # ours would replace the command's core file
    if number != signal.SIGKILL:
        signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)


def _summary(
    arguments: argparse.Namespace, report: RunReport, findings: Status | None
) -> Iterator[str]:
    if not report.sources:
        yield from report.failures
        return
    counts = f"{report.tokens:,} tokens" + (f", {report.kernels:,} kernels" * bool(report.kernels))
    action = "no clock was changed" if arguments.shadow else f"{report.switches:,} clock switches"
    if arguments.service and findings:
        action = f"sent to the service at {arguments.service}"
    elif arguments.service:
        action = f"no service answers at {arguments.service}, so they may have run ungoverned"
    yield f"{' and '.join(report.sources)}: {counts} in {report.work_s:.2f} s; {action}"
    if report.failures:
        yield "the counts stop where tmpc gave up, for the reason above; the command went on"
    elif report.tokens <= 1 and "OpenCL" in report.sources and arguments.token_end == "read":
        yield "if this program ends its tokens with clFinish, give --token-end finish"
    if arguments.trace is None and arguments.shadow:
        yield "add --trace FILE to record a trace for `tmpc compare`"
    elif arguments.trace is not None and not report.failures:
        yield f"for the likely saving: tmpc compare --trace {shlex.quote(arguments.trace)}"
    if findings:
        yield from saving_lines(findings)
    if report.findings and not report.findings["slowdown"]:
        yield "the run was too short to tell; use `tmpc measure`, or `tmpc serve` over many runs"
