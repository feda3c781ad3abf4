"""What `tmpc install` writes, under the real systemd and a real kernel's devfreq, in qemu."""

import json
import os
import re
import shutil
from dataclasses import replace
from pathlib import Path

import device_trees
import pytest
import qemu_guest
from c_programs import ROOT, SESSION, build_c, output_of

from runtime_bridge import probe
from runtime_bridge.installing.unit import Places
from tmpc.__main__ import main

pytestmark = pytest.mark.system

SYSTEMD = "/lib/systemd/systemd"
LADDER_HZ = (306_000_000, 510_000_000, 624_750_000, 918_000_000)
LIMITS = "/sys/class/devfreq/17000000.gpu/m??_freq"
FREE = f"[ $(cat {LIMITS} | tr -d '\\n') = {LADDER_HZ[-1]}{LADDER_HZ[0]} ]"
MAIN_PID = "$(systemctl show --value -p MainPID tmpc)"


def install(folder):
    """Into the guest's root, with the paths as the guest will see them."""
    root = folder / "root"
    device_trees.devfreq(folder / "board", "17000000.gpu", LADDER_HZ)
    replace(probe(root=folder / "board").profile, root=None).save(folder / "profile.toml")
    assert main(["install", "--root", str(root), "--profile", str(folder / "profile.toml")]) == 0
    places = Places().under(root)
    places.unit.write_text(places.unit.read_text().replace(str(root), ""))
    places.settings.write_text("compare = false\n")
    return places


def add_systemd(root, *others):
    programs = [SYSTEMD, *map(shutil.which, ("systemctl", "systemd-sysusers", "setpriv"))]
    libraries = re.findall(r"(/\S+) \(0x", output_of("ldd", *programs, *others))
    for path in {*programs, *libraries}:
        (root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, root / path[1:])
    for name in ("sysinit", "basic", "multi-user"):
        (root / f"etc/systemd/system/{name}.target").write_text("[Unit]\nAllowIsolate=yes\n")
    (root / "var/tmp").mkdir()
    (root / "etc/group").write_text("root:x:0:\n")


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    if not (qemu_guest.kernel() and Path(SYSTEMD).exists()):
        assert not os.environ.get("CI"), ".ci/install-kernel or install-systemd has not run"
        pytest.skip("needs qemu, a kernel and systemd: run .ci/install-kernel and install-systemd")
    folder, sources = tmp_path_factory.mktemp("guest"), ROOT / "tests/support/guest"
    places = install(folder)
    client = build_c(folder / "generate", [sources / "generate.c", *SESSION])
    add_systemd(folder / "root", places.program, client)
    (module := folder / "module").mkdir()
    shutil.copy(sources / "test_gpu.c", module)
    (module / "Makefile").write_text("obj-m += test_gpu.o\n")
    output_of("make", "-C", qemu_guest.kernel()[1], f"M={module}", "modules")
    boot = (
        "insmod /bin/governor_simpleondemand.ko; insmod /bin/test_gpu.ko; "
        "/usr/bin/systemd-sysusers 2>/dev/null; "
        "ln -sf null /dev/console; "  # or systemd would reset the port of our shell
        f"exec env container=test {SYSTEMD} --unit=multi-user.target "
        "--show-status=0 --log-target=kmsg"
    )
    guest = qemu_guest.Guest(folder, [client, module / "test_gpu.ko"], init=f"sh -c '{boot}'")
    try:
        guest.run("PATH=$PATH:/usr/local/lib/tmpc")
        until(guest, "tmpc-launch status")
        yield guest
    finally:
        guest.close()


def until(guest, condition):
    guest.run(f"for i in $(seq 600); do {condition} && break; usleep 100000; done; {condition}")


def as_user(groups):
    return f"/usr/bin/setpriv --reuid 1000 --regid 1000 --groups {groups}"


def test_it_starts_at_boot_governs_for_its_group_and_never_leaves_a_clock_pinned(guest):
    member = as_user("$(grep ^tmpc: /etc/group | cut -d: -f3)")
    assert "denied" in guest.run(f"{as_user(1000)} tmpc-launch status", check=False)
    guest.run(f"{FREE} && {{ {member} generate 2>/dev/null & }}")
    whole_unit = "$(cat /sys/fs/cgroup/system.slice/tmpc.service/cgroup.procs)"
    for ending in (
        f"kill -9 {MAIN_PID}",
        f"all={whole_unit}; kill -STOP $all; kill -9 $all",
        "systemctl stop tmpc",
    ):
        until(guest, f"! {FREE}")  # after a kill, systemd has started it again
        (client,) = json.loads(guest.run(f"{member} tmpc-launch status"))["clients"]
        assert client["uid"] == 1000
        guest.run(ending)
        until(guest, FREE)
    assert guest.run("systemctl show --no-pager --value -p Result tmpc") == "success"
    assert guest.run("ls /var/lib/tmpc")
