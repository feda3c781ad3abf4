"""Runs a command on a real device: at fixed settings, under the stock governor and under ours."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from runtime_bridge.hardware import battery, power
from runtime_bridge.hardware.jobs import Hold, Job, Outcome
from runtime_bridge.hardware.nodes import NodeError
from runtime_bridge.hardware.profile import Profile
from runtime_bridge.hardware.sampling import NoReadingError, Samples
from runtime_bridge.hardware.targets import Target, ask_launcher
from runtime_bridge.measuring.settings import Setting
from tmpc.errors import InputError

FIXED, STOCK = "fixed", "stock"
_SHORTEST_RUN_S = 1.0


class Condition(NamedTuple):
    governor: str  # FIXED, STOCK, or the name of our law
    setting: Setting = ()

    def __str__(self) -> str:
        levels = "/".join(f"{hz / 1e6:g}" for hz in self.setting)
        return f"{levels} MHz" if levels else self.governor


Pause = Callable[[Condition], None]  # called before each run


class ClockState(NamedTuple):
    name: str  # as a design has it
    cap_hz: int | None = None  # the fastest level that its limits allow
    is_plain_file: bool = False  # its read-back, which then need not follow writes


@dataclass(frozen=True)
class Run:
    condition: Condition
    repeat: int
    time_s: float
    power_w: float | None
    holds: Sequence[Hold] = ()

    @property
    def energy_j(self) -> float | None:
        return None if self.power_w is None else self.power_w * self.time_s

    def applied_hz(self, clock: int) -> int | None:
        return self.holds[clock].applied_hz if self.holds else None


class Bench:
    """One command on one device. `notes` gathers all that a reader of its runs should know."""

    def __init__(
        self, target: Target, profile: Profile, law: str, governed: Job, *, whole: bool = False
    ) -> None:
        """`governed` runs the command under `law`; the other conditions take its command.

        `whole` times all of the command, and not only the work that the shims see.
        """
        self.runs: list[Run] = []
        self.notes: list[str] = []
        self._target, self._law, self._governed, self._whole = target, law, governed, whole
        self._profile, self._sensors = profile, profile.chosen_power
        self._hooks_attach = True
        if not self._sensors:
            self._note(
                "The profile names no power sensor, so only time is measured. "
                "Fill in power_w from a meter before you calibrate."
            )

    def check(self) -> list[ClockState]:
        """Fails now, with nothing changed, if a clock could not be set later."""
        answer = ask_launcher(self._target, ["check"], self._profile.plan_rows())
        states = []
        for (name, (clock, *_)), seen in zip(
            self._profile.governed.items(), answer.get("clocks") or [answer], strict=True
        ):
            nodes = self._target.read(clock.limits)
            caps_hz = (clock.hz_under(nodes.optional_integer(path)) for path in clock.limits)
            states.append(ClockState(name, min(caps_hz, default=None), seen["plain_file"]))
        return states

    def warm_up(self) -> None:
        """Fills caches, and settles the unit of a battery's current while it is under load."""
        samples = self._execute(Condition(STOCK)).samples
        self._sensors = tuple(battery.with_unit(sensor, samples) for sensor in self._sensors)
        self._power_w(samples)

    def measure(self, conditions: Sequence[Condition], repeat: int, pause: Pause) -> None:
        """Adds to `runs`. A run that our governor failed to govern only repeats the stock one."""
        for condition in conditions:
            if condition.governor != self._law or self._hooks_attach:
                pause(condition)
                done = self._execute(condition)
                if condition.governor != self._law or self._was_governed(done):
                    self.runs.append(self._run_of(done, condition, repeat))

    def _run_of(self, done: Outcome, condition: Condition, repeat: int) -> Run:
        time_s, samples = self._window(done)
        if time_s < _SHORTEST_RUN_S and self._sensors:
            self._note("Runs under 1 s are too short for most power sensors; lengthen the command.")
        holds = done.holds if condition.governor == FIXED else ()
        return Run(condition, repeat, time_s, self._power_w(samples), holds)

    def _window(self, done: Outcome) -> tuple[float, Samples]:
        """The time that counts, and the samples from it."""
        if self._whole or (span := done.work_span_s) is None:
            self._note("Times are of the whole command, loading included.")
            return done.wall_s, done.samples
        self._note("Times run from the first kernel to the last token, so without loading.")
        first_s, last_s = span
        within = [sample for sample in done.samples if first_s <= sample[0] <= last_s]
        return last_s - first_s, within if len(within) > 1 else done.samples

    def _job(self, condition: Condition) -> Job:
        job = self._governed
        if condition.governor == self._law:
            return job
        # The shims attach in the same way, but only count tokens.
        words = ["hold", *job.words[1:]]
        rows = [row for row in job.rows if row[0] == "opencl.token_end"]
        if condition.setting:
            words += ["--hz", ",".join(map(str, condition.setting))]
            rows += self._profile.plan_rows()
        return replace(job, words=words, rows=rows)

    def _execute(self, condition: Condition) -> Outcome:
        return self._sampled(self._job(condition), condition)

    def _sampled(self, job: Job, condition: Condition) -> Outcome:
        watch = sorted({path for sensor in self._sensors for path in sensor.nodes})
        done = self._target.execute(replace(job, watch=watch))
        if done.returncode:
            said = f": {done.last_words}" if done.last_words else ""
            raise InputError(f"the {condition} run ended with status {done.returncode}{said}")
        return done

    def _was_governed(self, done: Outcome) -> bool:
        report = done.report
        for failure in report.failures:
            self._note(f"A run under {self._law} is left out, since the governor failed: {failure}")
        if not report.sources:
            self._hooks_attach = False
            self._note(
                f"No hook attached to the command, so {self._law} was not measured. "
                "It needs a program that uses OpenCL or a shared llama.cpp; see `tmpc run`."
            )
        return bool(report.sources) and not report.failures

    def _power_w(self, samples: Samples) -> float | None:
        total_w = 0.0
        for sensor in self._sensors:
            try:
                if sensor.family == "battery":
                    battery.require_status(sensor, samples)
                total_w += power.mean_watts(sensor, samples)
            except NodeError as error:
                self._note(f"No power from {sensor.name}: {error}. `tmpc probe` says what to do.")
                return None
            except NoReadingError as error:
                self._note(f"No power from {sensor.name}: {error}")
                return None
        if self._sensors and total_w <= 0:
            self._note("The power read 0 W. Choose other sensors as `power` in the profile.")
        return total_w if total_w > 0 else None

    def _note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)
