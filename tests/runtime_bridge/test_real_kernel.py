"""The kernel module and the devfreq back end, on a real Linux kernel under qemu."""

import os
import shutil
from dataclasses import replace

import pytest
import qemu_guest
from c_programs import LAUNCHER, ROOT, SESSION, build_c, output_of

from runtime_bridge import probe
from runtime_bridge.plan import plan_bytes, session_rows

pytestmark = pytest.mark.system

GPU = "17000000.gpu"
NODE = f"/dev/tmpc-{GPU}"
DEVFREQ = f"/sys/class/devfreq/{GPU}"
MEMORY = "/sys/class/devfreq/dmc"
STATE = "/sys/module/test_gpu/parameters"
LOW, MIDDLE, HIGH, TOP = 306_000_000, 510_000_000, 624_750_000, 918_000_000


@pytest.fixture(scope="module")
def booted(tmp_path_factory):
    if not qemu_guest.kernel():
        assert not os.environ.get("CI"), ".ci/install-kernel has not run"
        pytest.skip("needs qemu and a kernel: run .ci/install-kernel")
    folder = tmp_path_factory.mktemp("guest")
    modules = shutil.copytree(ROOT / "runtime_bridge/kernel_module", folder / "modules")
    shutil.copy(ROOT / "tests/support/guest/test_gpu.c", modules)
    with open(modules / "Makefile", "a") as makefile:
        makefile.write("obj-m += test_gpu.o\nccflags-y += -Werror\n")
    output_of("make", "-C", modules, f"KERNEL={qemu_guest.kernel()[1]}")
    pin = build_c(folder / "pin", [ROOT / "tests/support/guest/pin.c"], "-static", "-I", modules)
    launcher = build_c(folder / "tmpc-launch", LAUNCHER, "-static")
    decoder = build_c(
        folder / "decoder", [ROOT / "tests/support/guest/decoder.c", *SESSION], "-static"
    )
    guest = qemu_guest.Guest(folder, [pin, launcher, decoder, *modules.glob("*.ko")])
    try:
        guest.run("insmod /bin/governor_simpleondemand.ko && insmod /bin/test_gpu.ko")
        yield guest
        assert guest.run("dmesg | grep -cE 'BUG|WARNING:|Oops' || true") == "0"
    finally:
        guest.close()


@pytest.fixture
def guest(booted):
    """An idle GPU, which its own governor holds at the lowest level."""
    booted.run(f"echo 0 >{STATE}/load_percent")
    settles_at(booted, LOW)
    yield booted
    booted.run("killall -9 pin sleep decoder; true")
    booted.run("for c in /sys/class/thermal/cool*; do echo 0 >$c/cur_state; done")


@pytest.fixture
def with_module(guest):
    guest.run(f"insmod /bin/tmpc_clock.ko device={GPU}")
    yield guest
    guest.run("killall -9 pin sleep; until rmmod tmpc_clock; do usleep 50000; done")


def clock_hz(guest):
    return int(guest.run(f"cat {STATE}/clock_hz"))


def until(guest, condition):
    guest.run(f"for i in $(seq 400); do {condition} && break; usleep 50000; done; {condition}")


def settles_at(guest, hz):
    until(guest, f"grep -q {hz} {STATE}/clock_hz")


def hold(guest, *words):
    """Starts a process that pins these in turn, and returns the clocks that it read."""
    guest.run(f"rm -f /tmp/out; pin {NODE} {' '.join(map(str, words))} >/tmp/out & holder=$!")
    until(guest, "grep -qs holding /tmp/out")
    return [int(word) for word in guest.run("cat /tmp/out").split()[:-1]]


def cool(guest, kind, state):
    found = guest.run(f"grep -lx {kind} /sys/class/thermal/cooling_device*/type")
    guest.run(f"echo {state} >{found.replace('/type', '/cur_state')}")


def test_the_ioctl_moves_the_clock_once_for_each_request(with_module):
    with_module.run(f"echo 0 >{STATE}/changes")
    assert hold(with_module, TOP, MIDDLE, HIGH, LOW, HIGH) == [TOP, MIDDLE, HIGH, LOW, HIGH]
    assert with_module.run(f"cat {STATE}/changes") == "5"
    with_module.run(f"echo 100 >{STATE}/load_percent; usleep 200000")
    assert clock_hz(with_module) == HIGH


def test_it_refuses_a_clock_off_the_table_and_a_second_holder(with_module):
    assert "Invalid argument" in with_module.run(f"pin {NODE} 400000000", check=False)
    hold(with_module, HIGH)
    assert "busy" in with_module.run(f"pin {NODE} {TOP}", check=False)
    assert clock_hz(with_module) == HIGH


def test_the_module_refuses_a_device_that_is_not_there(guest):
    assert "No such device" in guest.run("insmod /bin/tmpc_clock.ko device=npu", check=False)


@pytest.mark.parametrize("kind", [f"devfreq-{GPU}", "tmpc"])
def test_a_thermal_cap_wins_over_the_ioctl(with_module, kind):
    cool(with_module, kind, 2)
    assert hold(with_module, TOP, LOW, TOP) == [MIDDLE, LOW, MIDDLE]
    cool(with_module, kind, 0)
    assert clock_hz(with_module) == TOP


def test_kill_9_ends_the_ioctls_request_though_a_child_lives(with_module):
    assert hold(with_module, TOP, "fork") == [TOP]
    with_module.run("kill -9 $holder")
    settles_at(with_module, LOW)
    with_module.run(f"pidof pin && echo 100 >{STATE}/load_percent")
    settles_at(with_module, TOP)


def profile_of(guest, folder, *devices):
    """From probing a copy of the guest's nodes."""
    nodes = " ".join(f"{device}/*" for device in devices)
    listing = guest.run(f"grep -s '' {nodes}; ls {NODE} 2>/dev/null; true")
    for path, _, text in (line.partition(":") for line in listing.splitlines()):
        copy = folder / path.lstrip("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_text(text + "\n")
    names = [device.rpartition("/")[2] for device in devices]
    return replace(probe(root=folder, clock=names).profile, root=None)


@pytest.fixture(params=["files", "module"])
def probed(request, tmp_path):
    """The guest, with a plan in /tmp/plan."""
    guest = request.getfixturevalue("guest" if request.param == "files" else "with_module")
    profile = profile_of(guest, tmp_path, DEVFREQ)
    assert profile.frequencies_hz == (LOW, MIDDLE, HIGH, TOP)
    assert profile.chosen_clock.driver == request.param
    guest.write("/tmp/plan", plan_bytes(profile.plan_rows()))
    return guest


def start_holding(guest, hz):
    command = "sh -c 'touch /tmp/out; exec sleep 600'"
    guest.run(
        f"rm -f /tmp/out; tmpc-launch hold --plan /tmp/plan --hz {hz} -- {command} & holder=$!"
    )
    until(guest, "test -e /tmp/out")


def assert_free(guest):
    for load_percent, hz in ((0, LOW), (100, TOP)):
        guest.run(f"echo {load_percent} >{STATE}/load_percent")
        settles_at(guest, hz)


def test_a_probed_back_end_sets_each_level(probed):
    for load_percent, hz in ((0, TOP), (100, LOW), (0, HIGH), (100, MIDDLE)):
        probed.run(f"echo {load_percent} >{STATE}/load_percent")
        command = f"sh -c 'usleep 100000; cat {STATE}/clock_hz'"
        assert probed.run(f"tmpc-launch hold --plan /tmp/plan --hz {hz} -- {command}") == str(hz)
    assert_free(probed)


def test_a_thermal_cap_wins_over_a_back_end_and_does_not_outlast_itself(probed):
    cool(probed, f"devfreq-{GPU}", 2)
    start_holding(probed, TOP)
    assert clock_hz(probed) == MIDDLE
    probed.run("kill $holder; wait $holder; true")
    cool(probed, f"devfreq-{GPU}", 0)
    assert_free(probed)


@pytest.mark.parametrize("probed", ["files"], indirect=True)
def test_a_floor_that_is_raised_behind_the_pin_is_obeyed_and_kept(probed):
    """The kernel shows no floor above the ceiling, so the node's reading never changes."""
    start_holding(probed, MIDDLE)
    probed.run("kill -STOP $holder")  # or it might be looking behind its ceiling just as we read
    shown = probed.run(f"echo {HIGH} >{DEVFREQ}/min_freq; cat {DEVFREQ}/min_freq")
    probed.run("kill -CONT $holder; usleep 400000")
    settles_at(probed, HIGH)
    probed.run("kill $holder; wait $holder; true")
    limits = probed.run(f"cat {DEVFREQ}/min_freq {DEVFREQ}/max_freq; echo 0 >{DEVFREQ}/min_freq")
    assert (shown, limits) == (str(MIDDLE), f"{HIGH}\n{TOP}")


def test_two_clocks_are_governed_together_and_freed_by_kill_9(guest, tmp_path):
    """The stock governor keeps a busy device at the top, so any lower level is tmpc's."""
    profile = profile_of(guest, tmp_path, DEVFREQ, MEMORY)
    # The law tries no level that its prior finds wasteful, so this one gives each clock a gain.
    powers = {"base_power_w": 0, "gpu_power_w": 4, "further_powers_w": {"memory": 10}}
    design = profile.design(max_slowdown=0.2, switch_latency_s=2e-3, **powers)
    guest.write("/tmp/plan", plan_bytes([*session_rows(design), *profile.plan_rows()]))
    limits = f"cat {DEVFREQ}/m??_freq {MEMORY}/m??_freq"
    guest.run(f"rm -f /tmp/out; {limits} >/tmp/stock")
    guest.run(f"echo 100 >{STATE}/load_percent; decoder /tmp/plan >/tmp/out & holder=$!")
    until(guest, "grep -qs 'both are lowered' /tmp/out")
    guest.run("kill -9 $holder")
    until(guest, f"{limits} | cmp -s /tmp/stock")
    until(guest, f"grep -q {TOP} {STATE}/memory_hz")
    assert_free(guest)


def test_kill_9_frees_a_back_ends_clock(probed):
    start_holding(probed, HIGH)
    assert clock_hz(probed) == HIGH
    probed.run("kill -9 $holder")
    assert_free(probed)


@pytest.mark.parametrize("probed", ["files"], indirect=True)
@pytest.mark.parametrize("comes_first", [True, False])
def test_a_throttle_ends_and_a_user_space_cap_stays(probed, comes_first):
    def hold_the_top_under(cap):
        probed.run(cap if comes_first else "true")
        start_holding(probed, TOP)
        probed.run(f"{'true' if comes_first else cap}; usleep 400000")
        assert clock_hz(probed) == MIDDLE
        probed.run("kill $holder; wait $holder; true")

    cooler = "$(dirname $(grep -l devfreq /sys/class/thermal/cooling_device*/type))/cur_state"
    hold_the_top_under(f"echo 2 >{cooler}")
    probed.run(f"echo 0 >{cooler}")
    assert_free(probed)
    hold_the_top_under(f"echo {MIDDLE} >{DEVFREQ}/max_freq")
    assert probed.run(f"cat {DEVFREQ}/min_freq {DEVFREQ}/max_freq") == f"{LOW}\n{MIDDLE}"
    probed.run(f"echo 0 >{DEVFREQ}/max_freq")
