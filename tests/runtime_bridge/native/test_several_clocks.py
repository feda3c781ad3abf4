"""Three clocks at once: the launcher, kills, failed writes, and other power managers."""

import json
import os
import random
import shutil
import signal
import time

import device_trees as trees
import pytest
from c_programs import SANITIZE
from native_builds import session_driver, shared_library
from three_clocks import ThreeClocks
from waiting import eventually

from plant_models import load_trace
from runtime_bridge import Session, probe
from runtime_bridge.launcher import launcher_path
from runtime_bridge.plan import clock_rows, session_rows
from tmpc.trace import LevelApplied, Power, TraceReader

SETTING_HZ = {"gpu": 510_000_000, "cpu": 960_000_000, "memory": 2_133_000_000}
SETTING = ",".join(map(str, SETTING_HZ.values()))
SOME_OR_MANY = pytest.mark.parametrize("count", [4, pytest.param(50, marks=pytest.mark.slow)])


@pytest.fixture
def board(bench):
    return ThreeClocks(bench.folder)


@pytest.fixture
def plan(bench, board):
    return bench.plan(board.profile.plan_rows())


def test_hold_pins_the_clocks_that_it_is_given(bench, board, plan):
    nodes = [path for path, _ in board.nodes.values()]
    flags = ["--plan", plan, "--report", "report.json", "--hz", "510e6,0,2133e6"]
    done = bench.launch("hold", *flags, "--", "cat", *nodes)
    assert done.stdout.split() == ["510000000", "1728000", "2133000000"]
    report = json.loads((bench.folder / "report.json").read_text())
    assert [each and each["applied_hz"] for each in report["clocks"]] == [510e6, None, 2133e6]
    assert {watts for _, watts in report["watts"]} == {5}
    assert board.is_stock()


@pytest.mark.parametrize(
    ("hz", "cause"),
    [
        ("510e6,5", "must be one of 730000000"),
        ("0,0,0,1e9", "no clock number 4"),
        ("1,,2", "not ''"),
    ],
)
def test_hold_refuses_a_setting_that_the_plan_lacks(bench, board, plan, hz, cause):
    done = bench.launch("hold", "--plan", plan, "--hz", hz, "--", "true")
    assert (done.returncode, cause in done.stderr, board.is_stock()) == (125, True, True)


def test_each_clock_is_checked(bench, board, plan):
    checked = json.loads(bench.launch("check", "--plan", plan).stdout)
    assert [each["hz"] for each in checked["clocks"]] == [hz[0] for hz in board.ladders_hz.values()]


def test_a_design_for_one_clock_leaves_the_others_alone(bench, board):
    design = board.profile.main_only().design()
    hardware = bench.open([*session_rows(design), *board.profile.plan_rows()])
    hardware("clock", 1)
    assert not hardware("can-set")


def test_a_profiles_clocks_and_power_reach_the_trace(bench, board, monkeypatch):
    def recorded(kind):
        with TraceReader(bench.folder / "t") as reader:
            return [record for record in reader if isinstance(record, kind)]

    monkeypatch.setenv("TMPC_STATE_DIR", str(bench.state))
    with Session(profile=board.profile, trace=bench.folder / "t") as session:
        session.step_start()
        board.show_watts(7.5)
        eventually(lambda: {record.clock for record in recorded(LevelApplied)} == {0, 1, 2})
        eventually(lambda: 7.5 in (record.watts for record in recorded(Power)))
        session.step_end()
    assert (session.stats.failure, board.is_stock()) == (None, True)
    assert load_trace(bench.folder / "t").ladders == board.ladders_hz


def assert_restored_after_kill(bench, board, process):
    process.kill()
    process.wait()
    eventually(lambda: not bench.watchers() and board.is_stock())
    assert not bench.journals()


@SOME_OR_MANY
def test_kill_9_at_random_moments_of_a_session(bench, board, count):
    chance, pinned = random.Random(count), 0
    plan = bench.plan([*session_rows(board.profile.design()), *board.profile.plan_rows()])
    while pinned < count:
        process = bench.start(session_driver(*SANITIZE), plan, "repeat")
        assert process.stdout.readline() == "open\n"
        time.sleep(chance.uniform(0, 0.05))
        pinned += bool(bench.journals())
        assert_restored_after_kill(bench, board, process)


@SOME_OR_MANY
def test_kill_9_at_random_moments_of_switching(bench, board, count):
    chance = random.Random(count)
    for _ in range(count):
        hardware = bench.open(board.profile.plan_rows())
        for _ in range(2000):
            hardware.send(f"clock {chance.randrange(3)}\nset {chance.randrange(4)}")
        time.sleep(chance.uniform(0, 0.02))
        assert_restored_after_kill(bench, board, hardware.process)


def pin_all(hardware, count=3):
    for index in range(count):
        hardware("clock", index)
        hardware("set", 1)
        assert hardware("get") == 1


def test_every_watcher_restores_with_the_folder_deleted(bench, board):
    pin_all(hardware := bench.open(board.profile.plan_rows()))
    shutil.rmtree(bench.state)
    assert_restored_after_kill(bench, board, hardware.process)


def test_with_every_watcher_dead_too_restore_frees_every_clock(bench, board):
    pin_all(hardware := bench.open(board.profile.plan_rows()))
    bench.kill_with_watchers(hardware.process)
    assert len(json.loads(bench.launch("restore", "--json").stdout)["restored"]) == 3
    assert board.is_stock()


def test_sigterm_to_the_group_comes_once_and_frees_every_clock(bench, board, plan):
    script = "trap 'echo term' TERM; echo; read line; sleep 0.3"
    flags = ["--plan", plan, "--hz", SETTING]
    process = bench.start(launcher_path(), "hold", *flags, "--", "sh", "-c", script)
    process.stdout.readline()
    assert board.hz() == SETTING_HZ
    os.killpg(process.pid, signal.SIGTERM)
    assert (process.communicate()[0], board.is_stock()) == ("term\n", True)


def test_an_nvidia_gpu_is_one_clock_among_others(bench, board):
    gpu = [("clock", "nvml"), ("clock.id", "nvml:0"), ("clock.device", 0)]
    gpu += [("clock.level", hz) for hz in (210e6, 705e6)]
    library = ("nvml.library", str(shared_library("fake_drivers")))
    pin_all(hardware := bench.open([*board.profile.plan_rows(), *clock_rows(3, gpu), library]), 4)
    assert (bench.folder / "locked").read_text() == "705\n"
    assert_restored_after_kill(bench, board, hardware.process)
    assert (bench.folder / "locked").read_text() == "0\n"


def test_an_adreno_beside_a_cpu_keeps_its_gate_and_its_slowest_level(bench, phone):
    root = trees.cpufreq(phone.root, 4, (710_400, 1_286_400, 2_419_200))
    profile = probe(root=root, clock=["gpu", "cpu"]).profile
    phone.keep_from_rendering(2)
    stock, written_at = phone.settings(), (phone.nodes / "perfcounter").stat().st_mtime_ns
    hardware = bench.open([*session_rows(profile.design()), *profile.plan_rows(counter=True)])
    for index, lowest in ((1, 0), (0, 2)):
        hardware("clock", index)
        hardware("set", 0)
        assert hardware("get") == lowest
    hardware.process.kill()
    eventually(lambda: not bench.journals())
    assert phone.settings() == stock
    assert (phone.nodes / "perfcounter").stat().st_mtime_ns == written_at


def test_whichever_write_fails_every_clock_is_as_it_was(bench, board, plan):
    bench.preload("fake_drivers")
    refused = 0
    for number in range(1, 36):
        (bench.folder / "failing_write").write_text(str(number))
        done = bench.launch("hold", "--plan", plan, "--hz", SETTING, "--", "true")
        refused += "Input/output error" in done.stderr
        assert (board.is_stock(), bench.journals()) == (True, []), number
    assert refused >= 12  # three writes to take and pin each of four devices
    assert done.returncode == 0  # it has run out of writes


@pytest.mark.parametrize("ending", ["close", "kill"])
@pytest.mark.parametrize(("index", "name"), [*enumerate(SETTING_HZ)])
def test_anothers_cap_and_floor_hold_on_each_clock_and_stay(bench, board, index, name, ending):
    hardware, (ceiling, unit_hz) = bench.open(board.profile.plan_rows()), board.nodes[name]
    floor = ceiling.with_name(ceiling.name.replace("max", "min"))
    values = [hz // unit_hz for hz in board.ladders_hz[name]]
    hardware("clock", index)
    hardware("set", 0)
    ceiling.write_text(f"{values[2]}\n")
    floor.write_text(f"{values[1]}\n")
    assert hardware("get") == 1
    for asked, allowed in ((3, 2), (0, 1)):
        hardware("set", asked)
        assert [int(floor.read_text()), int(ceiling.read_text())] == [values[allowed]] * 2
    hardware("close") if ending == "close" else hardware.process.kill()
    eventually(lambda: not bench.journals())
    assert [int(floor.read_text()), int(ceiling.read_text())] == values[1:3]


def test_a_cap_that_is_lifted_lets_the_clock_up_with_no_new_request(bench, board):
    hardware, ceiling = bench.open(board.profile.plan_rows()), board.nodes["gpu"][0]
    ceiling.write_text("510000000\n")
    hardware("set", 5)
    ceiling.write_text(f"{board.ladders_hz['gpu'][-1]}\n")
    assert hardware("get") == 5
    assert int(ceiling.with_name("min_freq").read_text()) == board.ladders_hz["gpu"][5]
    hardware("close")
    assert board.is_stock()


def test_a_floor_that_is_lifted_lets_the_clock_down_again(bench, board):
    hardware = bench.open(board.profile.plan_rows())
    floor = board.nodes["gpu"][0].with_name("min_freq")
    hardware("set", 1)
    floor.write_text("700000000\n")
    assert hardware("get") == 4
    hardware("restore")
    hardware("set", 1)
    assert hardware("get") == 4
    floor.write_text("306000000\n")
    assert hardware("get") == 1
    hardware("close")
    assert board.is_stock()
