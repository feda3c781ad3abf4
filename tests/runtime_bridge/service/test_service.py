"""The running service on a fake board, with good clients and bad ones."""

import grp
import json
import os
import random
import re
import resource
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
import services as wire
from services import Service
from unprivileged import GROUP, NOBODY, needs_root
from waiting import eventually

from runtime_bridge import Session, SessionWarning
from runtime_bridge.launcher import launcher_path


@contextmanager
def decoding(service, board, model="tiny"):
    """A program that decodes until the block ends. Only the memory's clock slows it."""
    done = threading.Event()

    def decode():
        while not done.is_set():
            session.step_start()
            with suppress(ValueError):  # a plain file is empty while it is being written
                time.sleep(0.01 * board.ladders_hz["memory"][-1] / board.hz()["memory"])
            session.step_end()

    with Session(service=service.socket, model=model) as session:
        thread = threading.Thread(target=decode)
        thread.start()
        try:
            yield session
        finally:
            done.set()
            thread.join()


def is_lowered(board):
    with suppress(ValueError):
        return any(hz < board.ladders_hz[name][-1] for name, hz in board.hz().items())


def steps_learned(status):
    return sum(model["steps"] for model in status["models"])


def start_step(connection):
    connection.send(wire.message(wire.EVENTS, wire.record(wire.PREFILL_START)))


def test_a_session_is_governed_and_idleness_frees_the_clocks(service, board):
    assert board.is_stock()
    with decoding(service, board) as session:
        eventually(lambda: is_lowered(board))
        status = service.status()
    (client,) = status["clients"]
    assert (client["pid"], client["uid"], client["model"]) == (os.getpid(), os.getuid(), "tiny")
    assert [clock["governed"] for clock in status["clocks"]] == [True] * 3
    eventually(board.is_stock)
    status = service.status()
    assert (status["tokens"], status["limit"]) == (session.stats.tokens, "idle")
    assert status["clients"] == []
    idle_hz = [ladder[0] for ladder in board.ladders_hz.values()]
    assert [clock["hz"] for clock in status["clocks"]] == idle_hz
    native = subprocess.check_output([launcher_path(), "status", "--socket", service.socket])
    assert json.loads(native)["tokens"] == status["tokens"]
    assert service.stop() == 0
    assert not os.path.exists(service.socket)


@pytest.mark.slow
def test_a_killed_service_frees_the_clocks_and_returns_with_what_it_learned(service, board):
    with decoding(service, board) as session:
        learned = steps_learned(service.wait_for(lambda status: steps_learned(status) > 150))
        (saved,) = eventually(lambda: list(service.state_dir.glob("*.learned")))
        earlier = saved.read_bytes()
        eventually(lambda: saved.read_bytes() != earlier)  # what came after the last save is lost
        eventually(lambda: is_lowered(board))
        service.stop(signal.SIGKILL)
        eventually(board.is_stock)
        tokens = session.stats.tokens
        eventually(lambda: session.stats.tokens > tokens + 10)
        service.start()
        status = service.wait_for(steps_learned)
        assert steps_learned(status) - status["tokens"] > 0.9 * learned
        eventually(lambda: is_lowered(board))
        assert session.stats.failure is None


@pytest.mark.slow
def test_a_damaged_copy_is_dropped_with_a_message(service, board):
    with decoding(service, board):
        service.wait_for(steps_learned)
    service.stop()
    (saved,) = service.state_dir.glob("*.learned")
    saved.write_bytes(saved.read_bytes()[:-8])
    service.start()
    with decoding(service, board):
        service.wait_for(steps_learned)
    assert (
        f"{saved}: is dropped, and will be learned again: it is damaged" in service.log.read_text()
    )


@pytest.mark.slow
def test_a_full_disk_is_reported_once_and_the_save_is_made_when_there_is_room(service, board):
    def allow_files_of(size):
        resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    allow_files_of(4096)
    with decoding(service, board):
        eventually(lambda: "cannot be saved: No space left" in service.log.read_text())
        eventually(lambda: is_lowered(board))
    eventually(board.is_stock)
    assert not list(service.state_dir.glob("*.learned"))
    allow_files_of(resource.RLIM_INFINITY)
    eventually(lambda: list(service.state_dir.glob("*.learned")))
    assert service.log.read_text().count("cannot be saved") == 1


@pytest.mark.slow
def test_a_broken_sensor_ends_the_service_only_if_a_limit_needs_it(service, board):
    with decoding(service, board):
        service.wait_for(lambda status: status["temperature_c"] == 43)
        board.power_node.write_text("broken")
        (board.root / "sys/class/thermal/thermal_zone0/temp").write_text("broken")
        service.wait_for(lambda status: status["temperature_c"] is None)
        eventually(lambda: is_lowered(board))
        service.settings.write_text("temperature_limit_c = 70")
        assert service.process.wait(wire.PATIENCE_S) != 0
    *_, of_power, of_heat = service.log.read_text().splitlines()
    assert of_power.endswith("goes on without the power")
    assert of_heat.count("thermal_zone0") == service.log.read_text().count("without the power") == 1
    assert not is_lowered(board)


def test_a_session_warns_once_and_goes_on_without_a_service(tmp_path):
    with pytest.warns(SessionWarning, match="no service") as warnings:
        session = Session(service=tmp_path / "absent")
    with session:
        session.step_start()
        session.step_end()
    assert (session.stats.tokens, session.stats.failure, len(warnings)) == (1, None, 1)


@pytest.mark.slow
def test_a_stopped_service_never_blocks_a_client(service, board):
    with Session(service=service.socket) as session:
        service.process.send_signal(signal.SIGSTOP)
        for _ in range(20_000):
            session.step_start()
            session.step_end()
        service.process.send_signal(signal.SIGCONT)
        assert session.stats.failure is None
    with decoding(service, board):
        eventually(lambda: is_lowered(board))


@pytest.mark.slow
def test_a_burst_of_events_loses_no_token(service):
    with Session(service=service.socket) as session:
        for _ in range(500):
            session.step_start()
            session.step_end()
        service.wait_for(lambda status: status["tokens"] == 500)


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_a_client_that_ends_or_stops_within_a_step_lets_go(service, board, number):
    script = f"""import runtime_bridge, time
session = runtime_bridge.Session(service={service.socket!r})
session.step_start(phase="prefill")
time.sleep(100)"""
    with subprocess.Popen([sys.executable, "-c", script]) as client:
        try:
            service.wait_for(lambda status: status["limit"] != "idle")
            client.send_signal(number)
            start_s = time.monotonic()
            with decoding(service, board):
                eventually(lambda: is_lowered(board))
            assert time.monotonic() - start_s < 25  # a live one's step may last for 30 s
        finally:
            client.kill()


@pytest.mark.slow
def test_garbage_is_disconnected_and_writes_nowhere(service, board, tmp_path):
    rng, step = random.Random(0), wire.record(wire.DECODE_START)
    garbage = [b"x", rng.randbytes(56), rng.randbytes(60_000), wire.message(9)]
    garbage += [wire.message(wire.HELLO), wire.message(wire.EVENTS, step, version=2)]
    garbage += [wire.message(wire.EVENTS, each) for each in (step[1:], step * 65, wire.record(77))]
    with decoding(service, board):
        for each in garbage:
            with service.connect(b"bad") as connection:
                connection.send(each)
                assert connection.recv(1) == b""
        with service.connect(b'../../x"\x1b[2J\xff\xc3\xa9') as connection:
            wild = wire.record(wire.DECODE_START, time_s=1e300, tokens=1e18, cost_s=-1)
            connection.send(wire.message(wire.EVENTS, wild * 64))
            status = service.wait_for(lambda status: len(status["models"]) == 2)
        assert {model["name"] for model in status["models"]} == {"tiny", '../../x"?[2J?é'}
        eventually(lambda: is_lowered(board))
    service.stop()
    assert sorted(os.listdir(tmp_path)) == ["board", "profile.toml", "service", "service.log"]
    assert all(re.fullmatch(r"\d+-\w{16}\.learned", name) for name in os.listdir(service.state_dir))
    assert service.log.read_text().count("was disconnected") == 1


@pytest.mark.slow
def test_a_flood_is_read_at_the_stated_rate_and_others_are_still_served(service, board):
    flood = wire.message(wire.EVENTS, wire.record(wire.TOKEN_END) * 64)
    with decoding(service, board) as session, service.connect(b"flood") as connection:
        connection.setblocking(False)
        start_s = time.monotonic()
        while time.monotonic() < start_s + 1:
            with suppress(BlockingIOError):
                connection.send(flood)
        sent = session.stats.tokens
        status = service.wait_for(
            lambda status: any(
                each["model"] == "tiny" and each["tokens"] >= sent for each in status["clients"]
            )
        )
        assert 5000 < status["tokens"] < 5000 * (time.monotonic() - start_s + 2.1)


@pytest.mark.slow
def test_connecting_again_does_not_renew_a_clients_rate(service):
    flood = wire.message(wire.EVENTS, wire.record(wire.TOKEN_END) * 64)
    start_s = time.monotonic()
    for _ in range(1000):
        with suppress(ConnectionError), service.connect(b"flood") as connection:
            connection.send(flood)
            connection.shutdown(socket.SHUT_WR)
            connection.recv(1)  # until the service hangs up
        if time.monotonic() > start_s + 1:
            break
    assert 0 < service.status()["tokens"] < 5000 * (time.monotonic() - start_s + 2.1)


@pytest.mark.slow
def test_a_crowd_of_connections_displaces_only_its_own(service, board):
    script = f"""import socket, sys
crowd = [socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) for _ in range(300)]
for each in crowd:
    each.connect({service.socket!r})
    each.send({wire.message(wire.HELLO, b"crowd")})
print(flush=True)
sys.stdin.read()"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        service.connect(b"quiet"),
        subprocess.Popen([sys.executable, "-c", script], **pipes) as run,
    ):
        run.stdout.readline()
        status = service.wait_for(lambda status: len(status["clients"]) >= 17)
    assert sorted(each["model"] for each in status["clients"]) == ["crowd"] * 16 + ["quiet"]


@pytest.mark.slow
def test_a_host_that_closes_its_descriptors_is_unharmed_and_reconnects(service, tmp_path):
    script = f"""import os, socket, time, runtime_bridge
session = runtime_bridge.Session(service={service.socket!r})
os.closerange(3, 1024)
pairs = [socket.socketpair(type=socket.SOCK_STREAM | socket.SOCK_NONBLOCK) for _ in range(300)]
from runtime_bridge.service import read_status
while not read_status({service.socket!r})["tokens"]:
    session.token_end()
    time.sleep(0.02)
if not os.fork():
    session.token_end()
    os._exit(0)
assert os.wait()[1] == 0
session.close()
for near, far in pairs:
    near.send(b"a"), far.send(b"b")
    assert (far.recv(99), near.recv(99)) == (b"a", b"b")"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=60)


@needs_root
@pytest.mark.slow
def test_only_the_groups_users_may_connect(tmp_path, board):
    def may_connect(groups):
        if (child := os.fork()) == 0:
            os.setgroups(groups), os.setgid(NOBODY), os.setuid(NOBODY)
            try:
                os._exit(0 if service.status() else 2)
            except Exception as error:
                os._exit(1 if "permission denied" in str(error) else 2)
        return {0: True, 1: False}[os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])]

    with Service(tmp_path, board.profile_path, "--group", str(GROUP)) as service:
        assert may_connect([GROUP])
        assert not may_connect([GROUP + 1])
        assert "only root may connect" not in service.log.read_text()


@needs_root
@pytest.mark.slow
@pytest.mark.skipif(any(g.gr_name == "tmpc" for g in grp.getgrall()), reason="tmpc is installed")
def test_it_says_when_no_group_may_connect(service):
    assert os.stat(service.socket).st_mode & 0o777 == 0o600
    assert "only root may connect" in service.log.read_text()


@pytest.mark.slow
def test_a_second_service_is_refused_and_the_first_goes_on(service, board, tmp_path):
    def refusal(*flags):
        done = subprocess.run(
            [*service.command, *flags], capture_output=True, text=True, timeout=60
        )
        assert done.returncode == 2
        return done.stderr

    other = type(board)(tmp_path / "other")
    elsewhere = ["--state-dir", tmp_path / "second"]
    assert f"process {service.process.pid}" in refusal("--socket", f"{service.socket}2", *elsewhere)
    assert "another service is listening" in refusal("--profile", other.profile_path, *elsewhere)
    assert "another service uses it" in refusal("--profile", other.profile_path)
    mine = ["--profile", other.profile_path, *elsewhere, "--socket", other.profile_path]
    assert "is not a socket" in refusal(*mine)
    assert "no such group" in refusal(*mine, "--group", "no such")
    assert service.status()["limit"] == "idle"


@pytest.mark.slow
def test_an_idle_service_is_small_and_seldom_wakes(service, board):
    def total(field, files):
        return sum(int(n) for f in files for n in re.findall(rf"{field}:\s+(\d+)", f.read_text()))

    def is_ours(folder):
        with suppress(OSError):
            return os.environ["TMPC_STATE_DIR"] in (folder / "environ").read_text() and (
                (folder / "cmdline").read_bytes().startswith(b"tmpc-launch\0watch")
            )

    for model in "abcdef":  # more than it keeps in memory
        with decoding(service, board, model):
            service.wait_for(lambda status: any(c["tokens"] > 10 for c in status["clients"]))
    with Session(service=service.socket):
        eventually(board.is_stock)
        watchers = list(filter(is_ours, Path("/proc").glob("[0-9]*")))
        processes = [Path(f"/proc/{service.process.pid}"), *watchers]
        threads = [path for each in processes for path in each.glob("task/*/status")]
        time.sleep(0.5)
        before, start_s = total(r"\bvoluntary_ctxt_switches", threads), time.monotonic()
        time.sleep(4)
        wakes = total(r"\bvoluntary_ctxt_switches", threads) - before
    resident_kb = total("VmRSS", [each / "status" for each in processes])
    print(f"{wakes} wake-ups, {resident_kb} kB resident, {len(watchers)} watchers")
    assert watchers
    assert wakes <= time.monotonic() - start_s
    assert resident_kb < 10_000
