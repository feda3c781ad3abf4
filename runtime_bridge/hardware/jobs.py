"""One use of the launcher, told in the same way to any device."""

import json
import re
import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from runtime_bridge.hardware.nodes import Node, Nodes, printable
from runtime_bridge.hardware.parts import Locate
from runtime_bridge.hardware.sampling import Samples
from runtime_bridge.plan import PlanRow, plan_bytes
from tmpc.errors import InputError

SAMPLE_PERIOD_S = 0.1
_STATUS_LINE = re.compile(r"^1\t([^\t\n]*)" + r"\t(\d+)" * 6 + r"\t(.*)$", re.MULTILINE)
_FINDINGS_LINE = re.compile(r"^\{.*", re.MULTILINE)


class Hold(NamedTuple):
    """What was read back from a clock while it was held."""

    applied_hz: int | None = None  # the median
    share: float | None = None  # at the requested level


def _hold(report: dict[str, Any] | None) -> Hold:
    hz, share = ((report or {}).get(key) for key in ("applied_hz", "held_share"))
    return Hold(hz and round(hz), share)


@dataclass(frozen=True, kw_only=True)
class Job:
    words: Sequence[str]  # the launcher's verb and flags
    rows: Sequence[PlanRow] = ()
    command: Sequence[str] = ()
    watch: Sequence[str] = ()  # nodes to sample before, during and after the command

    def plan(self, locate: Locate) -> bytes:
        sampled = [("sample", locate(path)) for path in self.watch]
        return plan_bytes([*self.rows, *sampled, ("sample.period_s", SAMPLE_PERIOD_S)])

    def argv(self, launcher_path: str, stem: str) -> list[str]:
        """The job's files are `stem` with a suffix."""
        words = [launcher_path, *self.words]
        if self.rows or self.command:
            words += ["--plan", f"{stem}.plan"]
        if self.command:
            words += ["--status", f"{stem}.status", "--report", f"{stem}.report"]
            words += ["--", *self.command]
        return words

    def outcome(self, returncode: int, output: str, report: str, status: str) -> "Outcome":
        """There is no report if the command never ran."""
        content = read_answer(report) if report.strip() else {}
        samples: list[tuple[float, Nodes]] = []
        for time_s, index, text in content.get("samples", ()):
            if index == 0:
                samples.append((time_s, Nodes()))
            samples[-1][1][self.watch[index]] = Node(text, "it cannot be read" * (text is None))
        return Outcome(
            returncode=-content["signal"] if content.get("signal") else returncode,
            has_run=bool(content),
            output=output,
            status=status,
            wall_s=content.get("end_s", 0.0) - content.get("start_s", 0.0),
            holds=tuple(map(_hold, content.get("clocks") or [content])),
            samples=samples,
        )


@dataclass(frozen=True)
class RunReport:
    """Totals over all the command's processes."""

    returncode: int  # negative if a signal killed it
    wall_s: float
    kernels: int
    tokens: int
    switches: int
    hook_s: float  # governing time that was charged to the budget
    work_s: float  # from the first kernel to the last, so without loading
    sources: tuple[str, ...]  # the hooks that attached
    failures: tuple[str, ...]
    findings: dict[str, Any] | None = field(default=None, hash=False)  # as in docs/status.md


@dataclass(frozen=True, kw_only=True)
class Outcome:
    returncode: int  # negative if a signal killed the command
    has_run: bool  # whether there was a command, and it started
    output: str  # the end of standard output and standard error
    status: str  # what the shims wrote
    wall_s: float  # timed on the device, around the command alone
    holds: tuple[Hold, ...]  # for each clock of the plan
    samples: Samples

    @property
    def work_span_s(self) -> tuple[float, float] | None:
        """When the shims saw the first work and the last, in the samples' time."""
        spans = [(int(line[5]), int(line[6])) for line in _STATUS_LINE.findall(self.status)]
        if not any(first < last for first, last in spans):
            return None
        return min(first for first, _ in spans) / 1e6, max(last for _, last in spans) / 1e6

    @property
    def report(self) -> RunReport:
        """The status has a line for each process that did any work."""
        lines = _STATUS_LINE.findall(self.status)
        kernels, tokens, switches, hook_us, first_us, last_us = (
            sum(int(line[column]) for line in lines) for column in range(1, 7)
        )
        return RunReport(
            returncode=self.returncode,
            wall_s=self.wall_s,
            kernels=kernels,
            tokens=tokens,
            switches=switches,
            hook_s=hook_us / 1e6,
            work_s=(last_us - first_us) / 1e6,
            sources=tuple(dict.fromkeys(line[0] for line in lines)),
            failures=tuple(dict.fromkeys(filter(None, (line[-1].strip() for line in lines)))),
            findings=self.findings,
        )

    @property
    def findings(self) -> dict[str, Any] | None:
        """Of the process that compared the most trials with the stock governors, if any did."""
        found = []
        for line in _FINDINGS_LINE.findall(self.status):
            with suppress(ValueError):  # a kill tore it
                found.append(json.loads(line))
        return max(found, key=lambda each: each["comparison"]["trials"], default=None)

    @property
    def last_words(self) -> str:
        lines = self.output.strip().splitlines()[-3:]
        return printable(" | ".join(line.removeprefix("tmpc-launch: ") for line in lines)[-800:])

    def refusal(self) -> InputError:
        return InputError(self.last_words or f"the launcher ended with status {self.returncode}")


@contextmanager
def stopping_as_at_ctrl_c() -> Iterator[None]:
    """So that `kill` and a hang-up also end the job and free the clock, here or on the phone."""
    names = ("SIGTERM", "SIGHUP") if threading.current_thread() is threading.main_thread() else ()
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    # What is ignored, as under nohup, or handled by the host, stays so.
    numbers = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


def last_answer(done: Outcome) -> dict[str, Any]:
    """The JSON that a verb printed, which may follow its complaints."""
    answers = [line for line in done.output.split("\n") if line.startswith("{")]
    if not answers:
        raise done.refusal()
    return read_answer(answers[-1])


def read_answer(text: str) -> dict[str, Any]:
    try:
        answer = json.loads(text, strict=False)
    except ValueError:
        answer = None
    if not isinstance(answer, dict) or answer.get("version") != 1:
        raise InputError("the launcher's answer is of another version; export and build it again")
    return answer
