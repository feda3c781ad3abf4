"""An `adb` whose phone is a folder. Scripts run in this machine's shell, with the phone's paths
moved into that folder, and its output has them moved back. No adb server is involved."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

_ON_THE_PHONE = re.compile(
    rb"(?<![\w/.-])/(?=sys/|proc/sys/|data/|dev/(kgsl|tmpc|nvidia)|system/|vendor/"
    rb"|(var/lib|run|etc|usr/libexec)/(nvpmodel|power-profiles|tlp|thermald))"
)
_SU = {
    "magisk": '[ "$1" = -c ] && [ $# = 2 ] && FAKE_UID=0 exec sh -c "$2"',
    "debug": '[ "$1" = 0 ] && shift && FAKE_UID=0 exec "$@"',
    None: "echo 'su: inaccessible or not found' >&2",
}


def install(
    root, monkeypatch, *, devices=None, su=None, uid=2000, crlf=False, launcher=False, env=None
):
    """Puts it first on the PATH. Returns the file in which it logs each call."""
    home = Path(root, "fake-adb")
    settings = {"devices": {"ABC123": "device"} if devices is None else devices, "crlf": crlf}
    settings["env"] = env or {}
    programs = {
        "host/adb": f'exec "{sys.executable}" -IS "{__file__}" "{root}" "$@"',
        "phone/su": f"{_SU[su]}\nexit 1",
        "phone/id": f"echo ${{FAKE_UID:-{uid}}}",
    }
    for name, script in programs.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(f"#!/bin/sh\n{script}\n")
        (home / name).chmod(0o755)
    (home / "settings").write_text(json.dumps(settings))
    monkeypatch.setenv("PATH", f"{home / 'host'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("ANDROID_SERIAL", raising=False)
    if launcher:
        built = Path(__file__).parents[2] / "runtime_bridge/lib"
        shutil.copytree(built, Path(root, "data/local/tmp/tmpc"), dirs_exist_ok=True)
    return home / "calls"


def use_a_phones_tools(root):
    """From now on scripts find only what Android has: mksh as `sh`, and toybox."""
    home = Path(root, "fake-adb")
    (home / "phone/sh").symlink_to(shutil.which("mksh"))
    for name in ("cat", "chmod", "env", "mv", "printf", "rm", "sleep", "tail", "timeout"):
        (home / "phone" / name).symlink_to(shutil.which("toybox"))


def main(root, *words):
    home = Path(root, "fake-adb")
    settings = json.loads((home / "settings").read_text())
    with open(home / "calls", "a") as calls:
        print(json.dumps(words), file=calls)

    def inside(data):
        return _ON_THE_PHONE.sub(os.fsencode(root + "/"), os.fsencode(data))

    def say(stream, data):
        data = data.replace(os.fsencode(root), b"")
        stream.buffer.write(data.replace(b"\n", b"\r\n") if settings["crlf"] else data)

    if words == ("devices",):
        rows = [f"{serial}\t{state}\n" for serial, state in settings["devices"].items()]
        say(sys.stdout, "".join(["List of devices attached\n", *rows, "\n"]).encode())
        return 0
    _, serial, verb, *rest = words
    if settings["devices"].get(serial) != "device":
        return f"adb: device '{serial}' not found"
    if verb == "push":
        Path(os.fsdecode(inside(rest[1]))).write_bytes(inside(Path(rest[0]).read_bytes()))
    elif verb == "pull":
        shutil.copyfile(inside(rest[0]), rest[1])
    else:
        others = "" if (home / "phone/sh").exists() else f":{os.environ['PATH']}"
        environment = os.environ | settings["env"] | {"PATH": f"{home / 'phone'}{others}"}
        # A session of its own: as on a phone, Ctrl-C on the laptop does not reach it.
        done = subprocess.run(
            ["sh", "-c", inside(" ".join(rest))],
            env=environment,
            cwd=root,
            capture_output=True,
            start_new_session=True,
        )
        say(sys.stdout, done.stdout)
        say(sys.stderr, done.stderr)
    return 0  # as an old adb does, whatever the script's status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
