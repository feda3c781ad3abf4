"""Builds the C fakes and drivers of this folder, once for each run of the tests."""

import atexit
import functools
import shutil
import tempfile
from pathlib import Path

from c_programs import NATIVE, SANITIZE, SESSION, build_c

SUPPORT = Path(__file__).parent


@functools.cache
def _folder():
    folder = Path(tempfile.mkdtemp(prefix="tmpc-builds-"))
    atexit.register(shutil.rmtree, folder)
    return folder


@functools.cache
def shared_library(name):
    return build_c(_folder() / f"lib{name}.so", [SUPPORT / f"{name}.c"], "-shared", "-fPIC")


@functools.cache
def session_driver(*flags):
    sources = [SUPPORT / "session_driver.c", *SESSION]
    return build_c(_folder() / f"session_driver{''.join(flags)}", sources, *flags)


@functools.cache
def sanitized_hardware_driver():
    """`hardware_driver.c` with the back ends."""
    sources = [
        SUPPORT / "hardware_driver.c",
        *(NATIVE / f"{name}.c" for name in ("plan", "basics", "handles")),
    ]
    sources += NATIVE.glob("hardware/*.c")
    return build_c(_folder() / "hardware_driver", sources, *SANITIZE)
