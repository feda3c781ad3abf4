"""This machine, or a folder that stands for a device."""

import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from runtime_bridge.hardware import nvml
from runtime_bridge.hardware.folder import Folder
from runtime_bridge.hardware.jobs import SAMPLE_PERIOD_S, Job, Outcome, RunReport
from runtime_bridge.hardware.nodes import Nodes
from runtime_bridge.launcher import Stream, launcher_path, stand_in_for_launcher, start_launcher
from runtime_bridge.plan import PlanRow
from tmpc.files import StrPath

Meanwhile = Callable[[Callable[[], bool]], None]  # it may ask whether the job still runs

_OUTPUT_BYTES = 1 << 16
_PATIENCE_S = 10.0


class Local:
    serial: str | None = None

    def __init__(self, root: StrPath | None = None) -> None:
        self._folder = Folder("/" if root is None else root)
        self.root = None if root is None or self._folder.root == "/" else self._folder.root

    def read(self, patterns: Collection[str]) -> Nodes:
        nodes = self._folder.read(patterns)
        if self.root is None:
            nodes.update(nvml.read(patterns))
        return nodes

    def execute(self, job: Job) -> Outcome:
        if any(path.startswith(nvml.PREFIX) for path in job.watch):
            return self._execute_sampling_here(job)
        return self._execute(job, _call_quietly)

    def serve(self, job: Job, meanwhile: Meanwhile) -> Outcome:
        """Runs the job for as long as `meanwhile` does, and then stops it."""
        return self._execute(job, partial(_call_quietly, meanwhile=meanwhile))

    def run(
        self,
        command: Sequence[str],
        rows: Iterable[PlanRow],
        *,
        stdout: Stream = None,
        proxy: bool = False,
        check: bool = True,
    ) -> RunReport:
        """Runs a command in our place. `check` refuses to start it if it could not be governed."""

        def call(argv: list[str], log: Path) -> int:
            return stand_in_for_launcher([*argv[:2], "--messages", str(log), *argv[2:]], stdout)

        words = ["run", *["--proxy"] * proxy, *["--no-check"] * (not check)]
        done = self._execute(Job(words=words, rows=list(rows), command=command), call)
        if not done.has_run and done.returncode >= 0:
            raise done.refusal()
        if done.last_words:
            print(f"tmpc: {done.last_words}", file=sys.stderr)
        return done.report

    def _execute(self, job: Job, call: Callable[[list[str], Path], int]) -> Outcome:
        with tempfile.TemporaryDirectory(prefix="tmpc-") as scratch:
            stem = f"{scratch}/job"
            plan, log, *results = (Path(f"{stem}.{s}") for s in ("plan", "log", "report", "status"))
            plan.write_bytes(job.plan(self._folder.locate))
            log.touch(0o600)
            # The command may change its user, and must still read the plan.
            plan.chmod(0o644)
            plan.parent.chmod(0o711)
            returncode = call(job.argv(str(launcher_path()), stem), log)
            with log.open("rb") as file:
                file.seek(max(0, log.stat().st_size - _OUTPUT_BYTES))
                texts = [file.read(), *(p.read_bytes() if p.exists() else b"" for p in results)]
        return job.outcome(returncode, *(text.decode(errors="replace") for text in texts))

    def _execute_sampling_here(self, job: Job) -> Outcome:
        """The launcher samples only files, and NVML has none."""
        samples: list[tuple[float, Nodes]] = []
        done = threading.Event()

        def sample() -> None:
            samples.append((time.monotonic(), self.read(job.watch)))

        def keep_sampling() -> None:
            while not done.wait(SAMPLE_PERIOD_S):
                sample()

        sample()
        sampler = threading.Thread(target=keep_sampling, daemon=True)
        sampler.start()
        try:
            outcome = self.execute(replace(job, watch=()))
        finally:
            done.set()
            sampler.join()
        sample()
        return replace(outcome, samples=samples)


def _call_quietly(argv: list[str], log: Path, meanwhile: Meanwhile | None = None) -> int:
    with log.open("wb") as output:
        child = start_launcher(argv, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    try:
        if meanwhile is None:
            child.wait()
        else:
            meanwhile(lambda: child.poll() is None)
    finally:
        # After Ctrl-C the launcher needs a moment to put the clock back.
        child.terminate()
        try:
            child.wait(_PATIENCE_S)
        except subprocess.TimeoutExpired:
            child.kill()
    return child.wait()
