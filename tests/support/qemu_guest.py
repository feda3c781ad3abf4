"""Debian's kernel under qemu, with a busybox shell on its serial port."""

import base64
import os
import select
import shutil
import subprocess
import time
from pathlib import Path

CACHE = Path(os.environ.get("TMPC_STACKS", Path.home() / ".cache/tmpc-stacks")) / "kernel"
INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc; mount -t sysfs sys /sys; mount -t devtmpfs dev /dev
stty -echo raw
echo "@@ 0"
# A job that ends would interrupt this shell's own `read`, and cut the line in two.
(while line=$(head -n 1); do eval "$line" </dev/null 2>&1; echo "@@ $?"; done)"""


def kernel():
    """The image and the headers that it was built from, or None."""
    for image in CACHE.glob("boot/vmlinuz-*"):
        headers = Path("/usr/src") / image.name.replace("vmlinuz", "linux-headers")
        if headers.exists() and shutil.which("qemu-system-x86_64"):
            return image, headers
    return None


class Guest:
    def __init__(self, folder, files, init=None):
        """Boots with `files` in /bin, and what `folder`/root holds. `init` becomes process 1."""
        root = folder / "root"
        for name in ("bin", "dev", "proc", "run", "sys", "tmp"):
            (root / name).mkdir(parents=True, exist_ok=True)
        for path in [*files, shutil.which("busybox"), *CACHE.rglob("*.ko")]:
            shutil.copy(path, root / "bin")
        (root / "init").write_text(
            f"{INIT} </dev/ttyS0 &\nexec {init}" if init else f"{INIT}; true"
        )
        (root / "init").chmod(0o755)
        pack = "find . | cpio --quiet -o -H newc >../initrd"
        subprocess.run(pack, shell=True, cwd=root, check=True)
        machine = "-m 256 -nodefaults -display none -serial stdio -no-reboot".split()  # noqa: SIM905
        options = "console=ttyS0 loglevel=0 panic=-1 no_timer_check cryptomgr.notests"
        boot = ["-kernel", kernel()[0], "-initrd", folder / "initrd", "-append", options]
        self.process = subprocess.Popen(
            ["qemu-system-x86_64", *machine, *boot], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self._answer(timeout_s=300)

    def run(self, line, *, check=True):
        self.process.stdin.write(line.encode() + b"\n")
        self.process.stdin.flush()
        output, status = self._answer(timeout_s=120)
        assert (status == 0) == check, f"{line}: status {status}: {output}"
        return output.strip()

    def write(self, path, data):
        self.run(f"echo {base64.b64encode(data).decode()} | base64 -d >{path}")

    def close(self):
        self.process.kill()
        self.process.communicate()

    def _answer(self, timeout_s):
        text, deadline_s = "", time.monotonic() + timeout_s
        while not ("@@ " in text and text.endswith("\n")):
            wait_s = max(deadline_s - time.monotonic(), 0)
            ready = select.select([self.process.stdout], [], [], wait_s)[0]
            chunk = ready and os.read(self.process.stdout.fileno(), 1 << 16)
            assert chunk, f"the guest stopped answering after: {text}"
            text += chunk.decode(errors="replace")
        output, _, status = text.rpartition("@@ ")
        return output, int(status)
