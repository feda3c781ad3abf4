"""The programs and stacks that the shims are tested on, and ways to run them."""

import functools
import json
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path

import device_trees
import pytest
from c_programs import ROOT, build_c
from gguf_models import STACKS, write_tiny_gguf
from waiting import eventually

from runtime_bridge.hardware.survey import probe
from runtime_bridge.launch import IDLE_S, run_program
from runtime_bridge.plan import session_rows

SOURCES = Path(__file__).with_name("shims")
TMPC = [sys.executable, "-m", "tmpc", "run"]
SHARED = ("-shared", "-fPIC")

_SCRATCH = tempfile.TemporaryDirectory(prefix="tmpc-shims-")


def require(is_there, what):
    if not is_there:
        assert not os.environ.get("CI"), f"{what} is missing: .ci/install-shim-stacks has not run"
        pytest.skip(f"needs {what}, from .ci/install-shim-stacks")


def require_pocl():
    parts = ("/etc/OpenCL/vendors/pocl.icd", "/usr/include/CL/cl_layer.h")
    require(all(map(os.path.exists, parts)), "PoCL")


def llama(tool):
    path = STACKS / "llama.cpp/bin" / f"llama-{tool}"
    require(path.exists(), "llama.cpp")
    return str(path)


@functools.cache
def build(source, *flags, name=None):
    product = Path(tempfile.mkdtemp(dir=_SCRATCH.name), name or source)
    # These stand for other people's programs, so they are not held to our warnings.
    return str(build_c(product, [SOURCES / f"{source}.c", *flags], "-std=gnu11", "-w", "-O1"))


@functools.cache
def tiny_model():
    return str(write_tiny_gguf(Path(_SCRATCH.name, "tiny.gguf")))


def llama_paths():
    home = Path(llama("cli")).parents[1]
    return f"-I{home}/include", f"-L{home}/lib", f"-Wl,-rpath,{home}/lib"


def llama_loop(*flags):
    return build("llama_loop", *flags, *llama_paths(), "-lllama", "-Wl,--allow-shlib-undefined")


def fake_driver():
    return build("fake_opencl", *SHARED, name="libOpenCL.so")


def decoder_on_fake_driver():
    return build("opencl_decoder", fake_driver())


def decoder_on_pocl():
    require_pocl()
    return build("opencl_decoder", "-lOpenCL")


def decoder_that_opens():
    return build("opencl_decoder", "-DOPENED")


def watch(command, *rows, hooks="kernels", trace=None, **options):
    """Runs a command in shadow mode, from this process."""
    plan = [*session_rows(None, hooks=hooks, trace=trace, append=True, idle_s=IDLE_S), *rows]
    return run_program([str(word) for word in command], plan, **options)


def start_tmpc(*words, environment=None, **options):
    """`tmpc run` as a user starts it."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    environment = os.environ | {"PYTHONPATH": str(ROOT)} | (environment or {})
    command = [*TMPC, *map(str, words)]
    return subprocess.Popen(command, env=environment, text=True, **pipes | options)


def tmpc_json(*words):
    """The answer of `tmpc run --json`, and what went to standard error."""
    with start_tmpc("--json", *words) as run:
        out, err = run.communicate()
    assert run.returncode == 0, err[-1500:]
    return json.loads(out), err


def ask(port, path, body=None):
    connection = HTTPConnection("127.0.0.1", port, timeout=120)
    try:
        connection.request("POST" if body else "GET", path, body and json.dumps(body))
        return json.load(connection.getresponse())
    except ConnectionError:
        return {}
    finally:
        connection.close()


@contextmanager
def llama_server(run_flags, *server_flags, environment=None):
    """The tiny model's server, under `tmpc run`. Gives a function that posts a body to a path."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [llama("server"), "-m", tiny_model(), "-t", 1, "--host", "127.0.0.1", "--port", port]
    words = [*run_flags, "--", *command, "--log-disable", *server_flags]
    with start_tmpc(*words, environment=environment, process_group=0) as server:
        try:
            eventually(lambda: ask(port, "/health").get("status") == "ok", 120)
            yield lambda path, **body: ask(port, path, body)
        finally:
            os.killpg(server.pid, signal.SIGTERM)  # a second one would abort it
        _, err = server.communicate()
    assert server.returncode == 0, err[-1500:]


def printed(name, text):
    """The number that a test program printed as `name=NUMBER`."""
    return float(re.search(rf"\b{name}=(\S+)", text)[1])


class StretchingJetson:
    """A fake Orin whose clock node the `stretch` programs obey."""

    def __init__(self, folder, monkeypatch):
        self.root = device_trees.jetson_orin(folder / "orin")
        self.clock = self.root / device_trees.ORIN_GPU / "cur_freq"
        self.profile = folder / "orin.toml"
        probe(root=self.root, clock="gpu").profile.save(self.profile)
        self._before = device_trees.contents(self.root)
        monkeypatch.setenv("STRETCH_CLOCK", str(self.clock))
        monkeypatch.setenv("STRETCH_TOP_HZ", str(device_trees.ORIN_HZ[-1]))

    def is_unchanged(self):
        return device_trees.contents(self.root) == self._before
