"""Starts `tmpc serve` in a folder of its own, and speaks its wire format by hand."""

import signal
import socket
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from waiting import PATIENCE_S, eventually

from runtime_bridge.service import read_status
from tmpc.errors import InputError

HELLO, EVENTS, STATUS = 1, 2, 3
REQUEST_START, PREFILL_START, DECODE_START, STEP_END, TOKEN_END, REQUEST_END = range(1, 7)


def message(kind, body=b"", version=1):
    return struct.pack("<4sHH", b"tmpc", version, kind) + body


def record(kind, *, generated=-1, time_s=None, tokens=1.0, context=0.0, cost_s=0.0, model=0):
    time_s = time.monotonic() if time_s is None else time_s
    return struct.pack("<Ii4dQ", kind, generated, time_s, tokens, context, cost_s, model)


class Service:
    """Use it in a `with` block. Its socket lies elsewhere, as such a path must be short."""

    def __init__(self, folder, profile_path, *flags):
        self._sockets = tempfile.TemporaryDirectory()
        Path(self._sockets.name).chmod(0o755)
        self.socket = f"{self._sockets.name}/tmpc.sock"
        self.state_dir, self.log = Path(folder) / "service", Path(folder) / "service.log"
        self.settings = self.state_dir / "settings.toml"
        self.command = [sys.executable, "-m", "tmpc", "serve", "--profile", profile_path]
        self.command += ["--socket", self.socket, "--state-dir", self.state_dir, *flags]

    def start(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log)
        self.wait_for(lambda _: True)

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        return self.process.wait(PATIENCE_S)

    def status(self):
        return read_status(self.socket)

    def wait_for(self, condition):
        def status_that_meets_it():
            assert self.process.poll() is None, self.log.read_text()
            try:
                return condition(status := self.status()) and status
            except InputError:
                return None

        return eventually(status_that_meets_it)

    def connect(self, name=None):
        connection = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        connection.connect(self.socket)
        if name is not None:
            connection.send(message(HELLO, name))
        return connection

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        with self._sockets, self.process:
            try:
                self.stop()
            finally:
                self.process.kill()
