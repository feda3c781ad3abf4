"""Runs the C back ends and the launcher as processes of their own, on fake devices."""

import ctypes
import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

from native_builds import sanitized_hardware_driver, shared_library
from waiting import eventually

from runtime_bridge.launcher import launcher_path
from runtime_bridge.plan import plan_bytes

_PR_CAPBSET_DROP, _CAP_DAC_OVERRIDE, _CAP_DAC_READ_SEARCH = 24, 1, 2
_PRCTL = ctypes.CDLL(None).prctl


class Refusal(Exception):
    """A message from the C side."""


def _obey_file_modes():
    """Root keeps its files, but may no longer pass over their modes."""
    for capability in (_CAP_DAC_OVERRIDE, _CAP_DAC_READ_SEARCH):
        _PRCTL(_PR_CAPBSET_DROP, ctypes.c_ulong(capability), 0, 0, 0)


class Bench:
    """Everything that it starts shares one folder of journals, and is gone after `close`."""

    def __init__(self, folder):
        self.folder = Path(folder).resolve()
        self.state = self.folder / "state"
        self.environment = {
            **os.environ,
            "TMPC_STATE_DIR": str(self.state),
            "TMPC_LAUNCHER": str(launcher_path()),
            "FAKE_DRIVERS": str(self.folder),
            "ASAN_OPTIONS": "verify_asan_link_order=0",
        }
        self.preload("android_spawn")  # the stricter of the two; the other tests meet glibc's
        self._started = []
        self._plans = 0

    def preload(self, name):
        others = self.environment.get("LD_PRELOAD", "")
        self.environment["LD_PRELOAD"] = f"{others} {shared_library(name)}".strip()

    def plan(self, rows):
        self._plans += 1
        path = self.folder / f"{self._plans}.plan"
        path.write_bytes(plan_bytes(rows))
        return path

    def start(self, *command):
        process = subprocess.Popen(
            list(map(str, command)),
            env=self.environment,
            cwd=self.folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
            start_new_session=True,
            preexec_fn=_obey_file_modes,
        )
        self._started.append(process)
        return process

    def launch(self, *words, program=None):
        """Runs the launcher to its end."""
        process = self.start(program or launcher_path(), *words)
        output, errors = process.communicate(timeout=60)
        return subprocess.CompletedProcess(words, process.returncode, output, errors)

    def open(self, rows):
        hardware = Hardware(self.start(sanitized_hardware_driver(), self.plan(rows)))
        hardware("open")
        return hardware

    def journals(self):
        return sorted(self.state.glob("*.journal"))

    def watchers(self):
        """The ids of the watchers that hold this bench's own folder of journals."""
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                is_watcher = (process / "cmdline").read_bytes().startswith(b"tmpc-launch\0watch\0")
                if is_watcher and str((process / "fd/5").readlink()).startswith(str(self.state)):
                    found.append(int(process.name))
        return found

    def kill_with_watchers(self, process):
        for watcher in self.watchers():
            os.kill(watcher, signal.SIGKILL)
        eventually(lambda: not self.watchers())
        process.kill()
        process.wait()

    def close(self):
        """Fails if a sanitizer had anything to say."""
        for process in self._started:
            if process.returncode is None:
                _, errors = process.communicate(timeout=60)
                assert "Sanitizer" not in errors, errors
                assert "runtime error" not in errors, errors
            for pipe in (process.stdin, process.stdout, process.stderr):
                pipe.close()
        eventually(lambda: not self.watchers())


class Hardware:
    """`hardware("set", 2)` sends one line to `hardware_driver.c`."""

    def __init__(self, process):
        self.process = process

    def send(self, *words):
        print(*words, file=self.process.stdin, flush=True)

    def __call__(self, *words):
        self.send(*words)
        answer = self.process.stdout.readline()
        assert answer, self.process.stderr.read()
        if answer.startswith("! "):
            raise Refusal(answer[2:].strip())
        return float(answer)
