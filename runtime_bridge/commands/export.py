"""`tmpc export`."""

import argparse
import json
import shlex
from pathlib import Path

from runtime_bridge.commands import governing
from runtime_bridge.export import export
from runtime_bridge.hardware.phone import FOLDER, LAUNCHER
from runtime_bridge.hardware.profile import load_profile
from runtime_bridge.launch import IDLE_S
from runtime_bridge.plan import session_rows
from runtime_bridge.service import DEFAULT_SOCKET
from tmpc.errors import InputError

_PHONE_SOCKET = "/data/local/tmp/tmpc.sock"  # as in native/service/sockets.c
_NDK_FLAGS = (
    "-DANDROID_ABI=arm64-v8a -DANDROID_PLATFORM=android-28 \\\n"
    '      -DCMAKE_TOOLCHAIN_FILE="$ANDROID_NDK/build/cmake/android.toolchain.cmake"'
)


def add_flags(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--profile", metavar="P", required=True, help="from `tmpc probe --out`")
    add("--out", metavar="DIR", required=True, help="for the CMake project and its plans")
    add("--trace", metavar="F", help="record each run to this absolute path on the device")
    governing.add_governor_flags(command)


def run(arguments: argparse.Namespace) -> None:
    if not arguments.out:
        raise InputError("--out: must name a folder")
    if arguments.trace is not None and not arguments.trace.startswith("/"):
        raise InputError(f"--trace: must be an absolute path on the device, as in {FOLDER}/trace")
    profile = load_profile(arguments.profile)
    design = governing.chosen_design(arguments, profile)
    rows = governing.shim_plan(arguments, profile, design, arguments.trace)
    is_phone = profile.adb is not None
    socket = _PHONE_SOCKET if is_phone else DEFAULT_SOCKET
    client = [*session_rows(None, idle_s=IDLE_S, service=socket)]
    written = export(rows, [*client, ("opencl.token_end", arguments.token_end)], arguments.out)
    if warning := governing.missing_counts(arguments, design, rows):
        governing.say(warning)
    if arguments.json:
        answer = {
            "out": arguments.out,
            "files": [path.name for path in written],
            "clock": profile.clock,
            "clocks": governing.governed_clocks(profile, design),
            "law": design and design.options.law,
            "hooks": governing.chosen_hooks(arguments, design),
        }
        print(json.dumps(answer))
        return
    print(f"Wrote {', '.join(path.name for path in written)} in {arguments.out}. Next:")
    for step in _next_steps(Path(arguments.out), is_phone=is_phone):
        print(f"  {step}")


def _next_steps(folder: Path, *, is_phone: bool) -> list[str]:
    steps = [
        f"cd {shlex.quote(str(folder.absolute()))}",
        f"cmake -S . -B build {_NDK_FLAGS if is_phone else ''}".strip(),
        "cmake --build build",
    ]
    if not is_phone:
        return [*steps, "sudo build/tmpc-launch run -- COMMAND    # or `serve`, for the service"]
    return [
        *steps,
        "cmake --install build --strip --prefix tmpc",
        f"adb push tmpc {FOLDER.removesuffix('tmpc')}",
        f"adb shell chmod +x {LAUNCHER}",
        f"adb shell su -c \"'{LAUNCHER} run -- COMMAND'\"",
        "cmake --build build --target tmpc-magisk    # the service, as a Magisk module",
    ]
