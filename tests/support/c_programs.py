"""Builds test programs against the C core and the session, as strict C99."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
NATIVE = ROOT / "runtime_bridge/native"
CORE = sorted((ROOT / "tmpc/core").glob("*.c"))
SESSION = [*CORE, *sorted(NATIVE.glob("*.c")), *sorted(NATIVE.glob("hardware/*.c"))]
LAUNCHER = [*NATIVE.glob("launcher/*.c"), *NATIVE.glob("service/*.c"), *SESSION]
SERVICE_CORE = [path for path in LAUNCHER if path.stem not in ("main", "daemon", "sockets")]
STRICT = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-ffp-contract=off"]
SANITIZE = ["-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]


def output_of(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def build_c(program, sources, *flags):
    includes = ["-I", ROOT / "tmpc/core", "-I", NATIVE]
    libraries = ["-lm", "-ldl", "-lpthread"]
    output_of(
        os.environ.get("CC", "cc"), *STRICT, *flags, *includes, *sources, *libraries, "-o", program
    )
    return program
