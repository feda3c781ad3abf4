"""The clocks, counters and thermometers other than the Adreno's."""

import errno
import math
import random
import shutil

import device_trees
import pytest
from c_programs import build_c
from device_trees import ORIN_HZ
from hardware_bench import Refusal
from native_builds import SUPPORT, shared_library
from waiting import eventually

from runtime_bridge.hardware.survey import probe

LOWEST, TOP = ORIN_HZ[0], ORIN_HZ[-1]
LEVELS = [("clock.level", hz) for hz in (210e6, 705e6, 1410e6)]


def nvml_rows():
    library = ("nvml.library", str(shared_library("fake_drivers")))
    clock = [("clock", "nvml"), ("clock.id", "nvml:0"), ("clock.device", 0), *LEVELS]
    return [*clock, library, ("thermometer", "nvml", 0)]


def test_devfreq_is_pinned_restored_and_taken_again(bench, orin):
    hardware = bench.open(orin.rows)
    assert orin.is_stock()
    for level in (7, 0, 3):
        hardware("set", level)
        assert orin.limits() == (ORIN_HZ[level],) * 2
        assert (orin.gpu / "max_freq").read_text() == f"{ORIN_HZ[level]}\n"
        assert hardware("get") == level
        if level != 7:
            hardware("restore")
            hardware("restore")
            assert orin.is_stock()
            assert not bench.journals()


def test_field_report_4_mali_gets_kilohertz(bench):
    root, folder = bench.folder / "pixel", "sys/devices/platform/1c500000.mali"
    nodes = {"hint_min_freq": 0, "hint_max_freq": 940000, "cur_freq": 151000}
    device_trees.write(root, folder, available_frequencies="940000 572000 151000 ", **nodes)
    stock, hardware = device_trees.contents(root), bench.open(probe(root=root).profile.plan_rows())
    hardware("set", 2)
    assert (root / folder / "hint_min_freq").read_text() == "940000\n"
    assert hardware("get") == 0  # it did not hold, and that is what the controller hears
    hardware("close")
    assert device_trees.contents(root) == stock


@pytest.mark.parametrize("speed", ["<unsupported>", "1190400"])
def test_cpufreq_gets_its_governor_back_and_any_speed_that_was_set(bench, orin, speed):
    policy = orin.root / "sys/devices/system/cpu/cpufreq/policy0"
    governor = "userspace" if speed.isdigit() else "schedutil"
    device_trees.write(policy, "", scaling_setspeed=speed, scaling_governor=governor)
    hardware = bench.open(probe(root=orin.root, clock="policy0").profile.plan_rows())
    hardware("set", 2)
    assert (policy / "scaling_governor").read_text() == "userspace\n"
    assert hardware("get") == 2
    hardware("close")
    assert (policy / "scaling_governor").read_text() == f"{governor}\n"
    assert (policy / "scaling_setspeed").read_text() == f"{speed}\n"


def test_a_power_mode_is_never_exceeded_and_is_put_back(bench, orin):
    (orin.gpu / "max_freq").write_text("624750000\n")  # off the table
    hardware = bench.open(orin.rows)
    hardware("set", 7)
    assert orin.limits() == (612e6, 612e6)
    hardware("restore")
    assert orin.limits() == (LOWEST, 624_750_000)


@pytest.mark.parametrize("comes_first", [True, False])
def test_a_kernels_throttle_is_not_made_permanent(bench, orin, comes_first):
    bench.preload("fake_drivers")
    hardware = bench.open(orin.rows)
    if not comes_first:
        hardware("set", 6)
    (bench.folder / "throttle").write_text("510000000")
    for level in (5, 1, 7):
        hardware("set", level)
        hardware("get")
        assert orin.limits() == (ORIN_HZ[level],) * 2  # the kernel does the capping
    hardware("restore")
    assert orin.is_stock()


def test_a_daemons_cap_holds_until_the_daemon_ends_it(bench, orin):
    hardware = bench.open(orin.rows)
    hardware("set", 6)
    (orin.gpu / "max_freq").write_text("510000000\n")
    hardware("set", 7)
    assert orin.limits() == (510e6, 510e6)
    (orin.gpu / "max_freq").write_text(f"{TOP}\n")
    hardware("set", 7)
    assert orin.limits() == (TOP, TOP)
    (orin.gpu / "max_freq").write_text("408000000\n")
    hardware("get")
    hardware.process.kill()
    eventually(lambda: not bench.journals())
    assert orin.limits() == (LOWEST, 408e6)


@pytest.mark.parametrize("ending", ["close", "kill"])
def test_a_floor_that_another_program_sets_meanwhile_is_obeyed_and_kept(bench, orin, ending):
    hardware = bench.open(orin.rows)
    hardware("set", 3)
    for floor_hz in (918_000_000, 816_000_000):
        (orin.gpu / "min_freq").write_text(f"{floor_hz}\n")
        for level in (2, 1):
            hardware("set", level)
            assert orin.limits() == (floor_hz,) * 2
    hardware("close") if ending == "close" else hardware.process.kill()
    eventually(lambda: not bench.journals())
    assert orin.limits() == (816e6, TOP)


def test_a_write_to_the_floor_that_changed_nothing_does_not_make_the_pin_last(bench, orin):
    hardware = bench.open(orin.rows)
    hardware("set", 3)
    (orin.gpu / "min_freq").write_text(f"{ORIN_HZ[3]}\n")
    hardware("close")
    assert orin.is_stock()


def test_a_stale_reading_of_its_own_pin_is_not_taken_for_a_cap(bench, orin):
    bench.preload("fake_drivers")
    hardware = bench.open(orin.rows)
    hardware("set", 1)
    (bench.folder / "stale").write_text(str(ORIN_HZ[1]))
    for level in (3, 5):
        hardware("set", level)
        hardware("get")
    assert orin.limits() == (ORIN_HZ[5],) * 2
    hardware("restore")
    assert orin.is_stock()


def test_shadow_mode_needs_no_lock_and_no_right_to_write(bench, orin):
    governor = bench.open(orin.rows)
    governor("set", 3)
    (orin.gpu / "max_freq").chmod(0o444)
    shadow = bench.open([("shadow", 1), *orin.rows])
    assert (shadow("can-set"), shadow("get"), shadow("celsius")) == (0, 3, 43)
    (orin.gpu / "max_freq").chmod(0o644)


@pytest.mark.parametrize("node", ["min_freq", "max_freq"])
def test_a_missing_node_says_what_to_do(bench, orin, node):
    (orin.gpu / node).unlink()
    before = device_trees.contents(orin.root)
    with pytest.raises(Refusal, match=r"No such file or directory; .*run `tmpc probe` again"):
        bench.open(orin.rows)
    assert device_trees.contents(orin.root) == before


def test_a_denied_write_says_what_to_do(bench, orin):
    (orin.gpu / "max_freq").chmod(0o444)
    with pytest.raises(Refusal, match="max_freq: cannot be written: Permission denied; run as"):
        bench.open(orin.rows)
    assert orin.is_stock()


def test_a_denial_half_way_undoes_the_writes_before_it(bench, orin):
    (orin.gpu / "min_freq").write_text("510000000\n")
    hardware = bench.open(orin.rows)
    (orin.gpu / "max_freq").chmod(0o444)
    with pytest.raises(Refusal, match="max_freq: cannot be written: Permission denied"):
        hardware("set", 4)
    assert (orin.limits(), bench.journals()) == ((510e6, TOP), [])


def test_a_value_that_the_driver_rejects_undoes_the_writes_before_it(bench, phone):
    rows, stock = phone.rows(counter=False), phone.settings()
    hardware = bench.open([*rows, ("clock.up", 2, f"{phone.nodes}/devfreq/governor", "userspace")])
    with pytest.raises(Refusal, match="governor: cannot be set to userspace: Invalid argument"):
        hardware("set", 2)
    assert (phone.settings(), bench.journals()) == (stock, [])


@pytest.mark.parametrize("fault", ["missing", "denied", "folder", "text", "offline"])
def test_an_unreadable_sensor_says_what_to_do(bench, orin, fault):
    temp = orin.root / "sys/class/thermal/thermal_zone1/temp"
    temp.unlink()
    if fault == "folder":
        temp.mkdir()
    elif fault != "missing":
        temp.write_text({"text": "N/A\n", "offline": "-256000\n", "denied": "1\n"}[fault])
        temp.chmod(0o200 if fault == "denied" else 0o444)
    with pytest.raises(Refusal, match=r"thermal_zone1/temp: .*(`tmpc probe`|run as root)"):
        bench.open([*orin.rows, ("design.temperature_limit_c", 70)])
    assert (orin.limits(), bench.journals()) == ((LOWEST, TOP), [])


def test_a_zone_that_sleeps_gives_no_reading_and_never_headroom(bench, orin):
    bench.preload("fake_drivers")
    hardware = bench.open([*orin.rows, ("design.temperature_limit_c", 70)])
    (bench.folder / "errno").write_text(str(errno.EAGAIN))
    assert math.isnan(hardware("celsius"))
    (bench.folder / "errno").unlink()
    assert hardware("celsius") == 43
    (orin.root / "sys/class/thermal/thermal_zone1/temp").write_text("-256000\n")
    assert math.isnan(hardware("celsius"))


def test_nvml_is_locked_and_unlocked_even_after_kill_9(bench):
    locked, hardware = bench.folder / "locked", bench.open(nvml_rows())
    assert (hardware("celsius"), hardware("get")) == (61, -1)
    hardware("set", 1)
    assert (locked.read_text(), hardware("get")) == ("705\n", 1)
    hardware("restore")
    assert locked.read_text() == "0\n"
    hardware("set", 2)
    hardware.process.kill()
    eventually(lambda: not bench.journals())
    assert locked.read_text() == "0\n"


@pytest.mark.parametrize("call", ["NEW", "NO"])
def test_nvml_needs_none_of_its_older_temperature_call(bench, call):
    flags = ["-shared", "-fPIC", f"-D{call}_TEMPERATURE"]
    library = build_c(bench.folder / "nvml.so", [SUPPORT / "fake_drivers.c"], *flags)
    rows = [row for row in nvml_rows() if call == "NEW" or row[0] != "thermometer"]
    hardware = bench.open([*rows, ("nvml.library", str(library))])
    hardware("set", 1)
    assert hardware("get") == 1
    assert call == "NO" or hardware("celsius") == 62


@pytest.mark.parametrize(("code", "advice"), [(4, "run as root"), (3, "use the devfreq clock")])
def test_nvmls_refusals_say_what_to_do(bench, code, advice):
    (bench.folder / "refusal").write_text(str(code))
    with pytest.raises(Refusal, match=advice):
        bench.open(nvml_rows())("set", 0)
    assert not bench.journals()
    with pytest.raises(Refusal, match="install or update the NVIDIA driver"):
        bench.open([*nvml_rows(), ("nvml.library", str(bench.folder / "absent.so"))])


def test_the_module_is_asked_in_hertz(bench):
    node = bench.folder / "tmpc-gpu"
    node.touch()
    rows = [("clock", "module"), ("clock.id", "gpu"), ("clock.device", str(node)), *LEVELS]
    with pytest.raises(Refusal, match="tmpc-gpu: cannot be used"):
        bench.open(rows)
    bench.preload("fake_drivers")
    hardware = bench.open(rows)
    hardware("set", 2)
    hardware("fork", 0)
    assert (node.read_text(), hardware("get")) == ("1410000000\n", 2)
    hardware("restore")
    assert node.read_text() == "0\n"


def test_perf_counts_threads_from_before_and_after_it_opened(bench):
    """By the task clock, a software event, which a virtual machine has too."""
    try:
        hardware = bench.open([("counter", "perf"), ("counter.event", 1, 1, 1e-6)])
    except Refusal as refusal:
        pytest.skip(str(refusal))
    for verb in ("close", "thread", "thread", "open", "thread"):
        hardware(verb)
    before_ms = hardware("count")
    hardware("burn")
    assert hardware("count") - before_ms > 85  # 30 ms for each


def test_perf_explains_an_event_that_it_lacks(bench):
    with pytest.raises(Refusal, match=r"perf_event_open failed: .*timing alone"):
        bench.open([("counter", "perf"), ("counter.event", 1, 9999)])


def test_levels_must_be_the_designs(bench, orin):
    with pytest.raises(Refusal, match="frequencies are not the clock's"):
        bench.open([*orin.rows, *(("design.level", hz, 1) for hz in ORIN_HZ[1:])])
    with pytest.raises(Refusal, match="no level 8"):
        bench.open(orin.rows)("set", 8)


def test_damaged_plans_are_refused_or_restored(bench, phone):
    """Numbers, modes and counts of fields are damaged. Paths stay inside the fake."""
    rng, rows, stock, refused = random.Random(1), phone.rows(), phone.settings(), 0
    for _ in range(30):
        index = rng.randrange(len(rows))
        row = list(rows[index])
        if rng.random() < 0.5 or row[0] == "clock.undo" or str(row[-1]).startswith("/"):
            row = row[: rng.randrange(1, len(row))]
        else:
            row[-1] = rng.choice([-1, 1e300, math.nan, "x", "9" * 300])
        if row[0] == "counter.device":
            continue  # the default is this machine's own
        try:
            hardware = bench.open([*rows[:index], tuple(row), *rows[index + 1 :]])
        except Refusal:
            refused += 1
        else:
            hardware("close")
        assert phone.settings() == stock
    assert refused >= 10


def test_a_device_that_vanishes_leaves_no_journal(bench, orin):
    hardware = bench.open(orin.rows)
    hardware("set", 2)
    shutil.rmtree(orin.root)
    hardware("restore")
    assert not bench.journals()
