"""Says why the shims saw no work in a program, and what to do about it."""

import mmap
import os
import re
import shutil
import stat
import struct
import sys
from contextlib import suppress

_PT_INTERP = 3
_SHARED_BUILD = "build llama.cpp with -DBUILD_SHARED_LIBS=ON, or use the cb_eval in tmpc_ggml.h"
_ADAPTERS = "call runtime_bridge.Session from your code, or use an adapter (docs/adapters.md)"
_NOTHING_SEEN = "ran no llama.cpp graph and no OpenCL kernel that tmpc could see"
_SERVER_PORTS = {"ollama": 11434, "vllm": 8000, "lms": 1234, "mlc_llm": 8000}
_ADVICE = f"""
  If it is a static build, {_SHARED_BUILD}.
  If it starts the work through sudo, a container or `env -i`, put `tmpc run` inside that.
  If it changes its user, install tmpc where that user can read it.
  If it opens an OpenCL driver that takes no layers, give --opencl-proxy.
  If it is a server that streams, as Ollama does, put `tmpc proxy` before it (docs/proxy.md).
  For other stacks, {_ADAPTERS}."""


def why_no_hook(program: str | None, *, failed: bool = False) -> str:
    """`program` is the command's first word, or None if it is not on this machine."""
    if advice := proxy_advice(program or ""):
        return f"no hook attached: to govern {program}, {advice}"
    if path := program and shutil.which(program):
        with suppress(OSError, ValueError, struct.error):
            if cause := _inspect(path):
                return f"no hook attached: {program} {cause}"
    if failed:
        return f"no hook attached: the command failed, and {_NOTHING_SEEN}"
    return f"no hook attached: the command {_NOTHING_SEEN}.{_ADVICE}"


def proxy_advice(program: str) -> str | None:
    """For a server whose usual builds no hook reaches."""
    name = os.path.basename(program)
    if not (port := _SERVER_PORTS.get(name)):
        return None
    if name == "ollama" and (moved := re.search(r":(\d{1,5})$", os.environ.get("OLLAMA_HOST", ""))):
        port = int(moved[1])
    return (
        "start it plainly while the service runs, and point its clients at "
        f"`tmpc proxy --upstream http://127.0.0.1:{port} --port {port + 1}` (docs/proxy.md)"
    )


def _inspect(path: str) -> str | None:
    if os.stat(path).st_mode & (stat.S_ISUID | stat.S_ISGID):
        return "is setuid or setgid, so the shims are kept out; put it before `tmpc run` instead"
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as image:
        if image[:4] != b"\x7fELF":
            return None
        with open(sys.executable, "rb") as ours:
            if _architecture(image[:20]) != _architecture(ours.read(20)):
                return "is built for another architecture; build the shims for it by `tmpc export`"
        if not _has_interpreter(image):
            return (
                f"is linked statically, so it loads no shim; link it dynamically: {_SHARED_BUILD}"
            )
        # A file name in ggml's assertions, which only its own code has.
        if image.find(b"ggml-backend.c") >= 0:
            return f"has ggml linked statically, out of the shim's reach; {_SHARED_BUILD}"
    return None


def _architecture(header: bytes) -> bytes:
    return header[4:6] + header[18:20]


def _has_interpreter(image: mmap.mmap) -> bool:
    layout = "=32xQ14xHH" if image[4] == 2 else "=28xI10xHH"
    table, size, count = struct.unpack_from(layout, image)
    kinds = (struct.unpack_from("=I", image, table + size * index)[0] for index in range(count))
    return _PT_INTERP in kinds
