"""The exported Magisk module, run by Android's shell and tools on a fake board."""

import os
import shutil
import signal
import subprocess
import tempfile
import zipfile
from dataclasses import replace

import psutil
import pytest
from c_programs import output_of
from shim_programs import decoder_on_fake_driver
from three_clocks import ThreeClocks
from waiting import eventually

from runtime_bridge.launcher import launcher_path
from runtime_bridge.service import read_status
from tmpc import __version__
from tmpc.__main__ import main
from tmpc.errors import InputError

pytestmark = pytest.mark.system

SOCKET = "/data/local/tmp/tmpc.sock"
# What Magisk gives to customize.sh, as far as the module uses it.
INSTALLER = 'set_perm() { chmod "$4" "$1"; }; ui_print() { echo "$1"; }; . "$MODPATH/customize.sh"'


@pytest.fixture
def board(tmp_path):
    return ThreeClocks(tmp_path)


@pytest.fixture
def module(board, tmp_path):
    """Unpacked, with /sys and /data moved into the test's folder, and our group as the shell's."""
    if not all(map(shutil.which, ("cmake", "mksh", "toybox"))):
        assert not os.environ.get("CI"), ".ci/install-cross has not run"
        pytest.skip("needs cmake, mksh and toybox: run .ci/install-cross")
    project, module = tmp_path / "an export", tmp_path / "module"
    profile = tmp_path / "phone.toml"
    replace(board.profile, root=None, adb="ABC123").save(profile)
    assert main(["export", "--profile", str(profile), "--out", str(project)]) == 0
    output_of("cmake", "-S", project, "-B", project / "build", "-DCMAKE_BUILD_TYPE=Debug")
    output_of("cmake", "--build", project / "build", "--target", "tmpc-magisk")
    with zipfile.ZipFile(project / "build/tmpc-magisk.zip") as archive:
        archive.extractall(module)
    plan = module / "device.plan"
    plan.write_text(plan.read_text().replace("\t/sys/", f"\t{board.root}/sys/"))
    assert str(board.nodes["gpu"][0]) in plan.read_text()
    for script in module.glob("*.sh"):
        text = script.read_text().replace("/data/", f"{tmp_path}/data/")
        script.write_text(text.replace("=2000", f"={os.getegid()}"))
    return module


@pytest.fixture
def phone(module, tmp_path):
    """The environment of its scripts."""
    (tools := tmp_path / "bin").mkdir()
    for name in ("chmod", "cp", "mkdir", "rm", "sleep"):
        (tools / name).symlink_to(shutil.which("toybox"))
    (tools / "resetprop").symlink_to(shutil.which("true"))
    with tempfile.TemporaryDirectory() as short:
        places = {"TMPC_SERVICE": f"{short}/tmpc.sock", "TMPC_STATE_DIR": str(tmp_path / "run")}
        yield places | {"PATH": str(tools), "MODPATH": str(module)}


def test_the_module_serves_every_clock_and_comes_back_after_a_kill(module, phone, tmp_path):
    def status():
        try:
            return read_status(phone["TMPC_SERVICE"])
        except InputError:
            return None

    def signal_the_service(number):
        assert len(eventually(status)["clocks"]) == 3
        (service,) = psutil.Process(boot.pid).children()
        service.send_signal(number)
        eventually(lambda: not service.is_running())

    def generate():
        plan = tmp_path / "an export/build/client.plan"
        plan.write_text(plan.read_text().replace(SOCKET, phone["TMPC_SERVICE"]))
        hooks = launcher_path().with_name("libtmpc_hooks.so")
        run = ["run", "--plan", plan, "--preload", hooks, "--", decoder_on_fake_driver()]
        output_of(module / "tmpc-launch", *run, "8", "4")

    mksh, state = shutil.which("mksh"), tmp_path / "data/adb/tmpc"
    assert f"\nversion={__version__}\n" in (module / "module.prop").read_text()
    installed = subprocess.run([mksh, "-c", INSTALLER], env=phone, capture_output=True, text=True)
    assert installed.stdout + installed.stderr == ""
    with subprocess.Popen([mksh, module / "service.sh"], env=phone, start_new_session=True) as boot:
        try:
            signal_the_service(signal.SIGKILL)
            (state / "settings.toml").write_text('max_slowdown = "20%"\n')
            assert eventually(status)["max_slowdown"] == 0.2
            generate()
            eventually(lambda: status()["tokens"] == 8)
            signal_the_service(signal.SIGTERM)
            assert boot.wait(30) == 0
        finally:
            if boot.poll() is None:
                os.killpg(boot.pid, signal.SIGKILL)
    subprocess.run([mksh, module / "uninstall.sh"], env=phone, check=True)
    assert not state.exists()
