"""Whole fake devices: drivers that keep their rules, sensors, and the time that a token takes.

A process meets the drivers if it has `fake_sysfs.c` preloaded. All figures are made up.
"""

import errno
import math
import mmap
import socket
import threading
import time
from contextlib import suppress
from pathlib import Path

import device_trees as trees
import sysfs_drivers as drivers
from native_builds import shared_library

_ROOM = 60  # for a node's text to grow


def token_s(gpu, cpu, memory):
    """At these shares of each clock's top."""
    return 1e-3 * (math.hypot(3 / gpu, 5 / memory) + 1 / cpu)


def watts(gpu, cpu, memory):
    return 2 + 6 * gpu**3 + 3 * cpu**3 + 1.5 * memory


def by_role(setting_hz):
    """The slower of two CPU groups paces the host."""
    cpus_hz = [hz for name, hz in setting_hz.items() if name.startswith("cpu")]
    return {name: hz for name, hz in setting_hz.items() if name != "cpu2"} | {"cpu": min(cpus_hz)}


class Board:
    """`roles` gives the drivers that pace the GPU, the CPU and the memory. Use it in `with`."""

    def __init__(self, root, sensor, others=(), **roles):
        self.root, self.roles, self._sensor = Path(root).resolve(), roles, sensor
        self.drivers = [*others, *(driver for each in roles.values() for driver in each)]
        self.refusals, self.history = [], []  # writes that failed; each setting that was in force
        self._pages, self._joules, self._time_s, self._watts = {}, 0.0, time.monotonic(), 0.0
        self._lock, self._is_open = threading.Lock(), True
        self.environment = {"LD_PRELOAD": str(shared_library("fake_sysfs"))}
        self.refresh()

    def hz(self):
        return {role: min(driver.hz for driver in each) for role, each in self.roles.items()}

    def shares(self, hz):
        tops = {role: min(d.table[-1] * d.unit_hz for d in ds) for role, ds in self.roles.items()}
        return {"memory": 1.0} | {role: min(hz[role] / tops[role], 1.0) for role in tops}

    def decode(self, design, *, sensed, token_s=token_s, watts=watts, tokens=3000):
        """The saving and the slowdown against the top, in simulated time with instant switches."""
        controller, time_s, energy_j, read = design.controller(), 0.0, 0.0, (0.0, 0.0)
        for _ in range(tokens):
            shares = self.shares(by_role(controller.step_start(time_s, phase="decode")))
            time_s += token_s(**shares)
            energy_j += token_s(**shares) * watts(**shares)
            controller.step_end(time_s)
            if sensed and time_s > read[0] + 0.1:
                controller.power(time_s, (energy_j - read[1]) / (time_s - read[0]))
                read = time_s, energy_j
        top_s = tokens * token_s(1, 1, 1)
        return 1 - energy_j / (top_s * watts(1, 1, 1)), time_s / top_s - 1

    def state(self):
        with self._lock:
            return [dict(driver.state) for driver in self.drivers]

    def refresh(self):
        """Call it after changing a driver, as the kernel or another program would."""
        with self._lock:
            now_s, hz = time.monotonic(), self.hz()
            self._joules += self._watts * (now_s - self._time_s)
            self._time_s, self._watts = now_s, watts(**self.shares(hz))
            self.history += [hz] * (self.history[-1:] != [hz])
            nodes = {f"{d.folder}/{k}": v for d in self.drivers for k, v in d.shown().items()}
            nodes |= self._sensor(self._watts, self._joules, now_s)
            for path, value in (nodes | {"token_s": token_s(**self.shares(hz))}).items():
                self._show(path, str(value))

    def _show(self, path, text):
        """Through a mapping, since inotify reports no change in what a kernel's node shows."""
        if path not in self._pages:
            (self.root / path).parent.mkdir(parents=True, exist_ok=True)
            (self.root / path).write_text(f"{text.ljust(len(text) + _ROOM)}\n")
            with open(self.root / path, "r+b") as file:
                self._pages[path] = mmap.mmap(file.fileno(), 0)
        page = self._pages[path]
        if page[:-1] != (padded := text.encode().ljust(len(page) - 1)):
            page[:-1] = padded

    def _store(self, path, text):
        driver = next(d for d in self.drivers if path.startswith(f"{d.folder}/"))
        try:
            with self._lock:
                driver.store(path.removeprefix(f"{driver.folder}/"), text.strip())
        except drivers.RefusedError:
            self.refusals.append((path, text.strip()))
            return errno.EINVAL
        self.refresh()
        return 0

    def _serve(self, listener):
        with listener:
            while self._is_open:
                try:
                    connection, _ = listener.accept()
                except TimeoutError:
                    self.refresh()
                    continue
                with connection, suppress(ConnectionError):
                    if message := connection.recv(8192).decode():
                        connection.send(bytes([self._store(*message.split("\n", 1))]))

    def __enter__(self):
        listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        listener.bind(f"\0tmpc-board-{self.root.stat().st_ino}")
        listener.listen()
        listener.settimeout(0.01)
        self._thread = threading.Thread(target=self._serve, args=[listener])
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._is_open = False
        self._thread.join()


def _table(unit, *mhz):
    return [round(each * unit) for each in mhz]


def _hz(*mhz):
    return _table(1e6, *mhz)


def _khz(*mhz):
    return _table(1e3, *mhz)


def orin(root, jetpack=6):
    def rails(watts, *_):
        nodes = {"in1_label": "VDD_IN", "in1_input": 5000, "curr1_input": round(200 * watts)}
        nodes |= {"in2_label": "VDD_SOC", "in2_input": 5000, "curr2_input": 280}
        return {f"{trees.ORIN_RAILS}/{name}": value for name, value in nodes.items()}

    trees.write(trees.zone(root, 0, "gpu-thermal", 43000), "var/lib/nvpmodel", status="pmode:0002")
    gpu = "17000000.ga10b" if jetpack == 5 else "17000000.gpu"
    return Board(
        root,
        rails,
        gpu=[drivers.Devfreq(gpu, _hz(306, 510, 714, 918, 1020), "nvhost_podgov")],
        cpu=[drivers.Cpufreq(first, _khz(729.6, 1190.4, 1497.6, 1728)) for first in (0, 4)],
        memory=[drivers.Emc(_hz(204, 665.6, 2133, 2750, 3199), jetpack)],
    )


def rk3588(root):
    """It has no power sensor, as most have not. Its display needs the memory at 1560 MHz."""
    trees.write(root, "sys/class/drm/card0-HDMI-A-1", status="connected")
    big = {4: 2256, 6: 2304}
    return Board(
        root,
        lambda *_: {},
        [drivers.Cpufreq(0, _khz(408, 1800)), drivers.Devfreq("fdab0000.npu", _hz(300, 1000))],
        gpu=[drivers.Devfreq("fb000000.gpu", _hz(300, 500, 700, 900, 1000))],
        cpu=[drivers.Cpufreq(first, _khz(816, 1416, 1800, top)) for first, top in big.items()],
        memory=[drivers.Devfreq("dmc", _hz(528, 1068, 1560, 2112), "dmc_ondemand", 1_560_000_000)],
    )


def pixel(root):
    """It is plugged in, so its rails stand for it. L2S_PLL hangs on one of the others."""

    def rails(_, joules, time_s):
        shares = {"S2S_VDD_G3D": 0.5, "S2M_VDD_CPUCL2": 0.3, "S1M_VDD_MIF": 0.2, "L2S_PLL": 0.1}
        lines = (
            f"CH{channel}(T={time_s * 1e3:.0f})[{rail}], {share * joules * 1e6:.0f}"
            for channel, (rail, share) in enumerate(shares.items())
        )
        return {"sys/bus/iio/devices/iio:device0/energy_value": "\n".join(["t=1", *lines])}

    trees.write(trees.battery(root, "Charging", 10**6, 4 * 10**6), "system", **{"build.prop": ""})
    return Board(
        root,
        rails,
        [drivers.Cpufreq(0, _khz(324, 1704))],
        gpu=[drivers.Mali(_khz(302, 467, 649, 807, 890))],
        cpu=[
            drivers.Cpufreq(8, _khz(1164, 1885, 2556, 2914)),
            drivers.Cpufreq(4, _khz(910, 1572, 2130, 2367)),
        ],
        memory=[drivers.TensorDevfreq("17000010.devfreq_mif", _khz(421, 2028, 2730, 3744))],
    )


def snapdragon(root):
    def gauge(watts, *_):
        return {f"{trees.BATTERY}/current_now": -round(watts / 4 * 1e3)}  # in mA, as some are

    trees.write(trees.battery(root, "Discharging", 0, 4 * 10**6), "system", **{"build.prop": ""})
    monitors = {
        "24091000.qcom,bwmon-ddr": _khz(547, 4224),
        "soc:qcom,memlat:ddr:gold": _khz(2736, 4224),
        "soc:qcom,memlat:ddr:silver": _khz(547, 1555),
    }
    big = {2: 3148.8, 7: 3302.4}
    return Board(
        root,
        gauge,
        [drivers.Cpufreq(0, _khz(364.8, 2265.6))],
        gpu=[drivers.Kgsl(_hz(231, 310, 500, 680, 834, 903))],
        cpu=[drivers.Cpufreq(first, _khz(1248, 1920, 2630.4, top)) for first, top in big.items()],
        memory=[drivers.BusDcvs(_khz(547, 1555, 2736, 3187, 4224), monitors)],
    )


def intel_laptop(root, gpu=None):
    def rapl(_, joules, __):
        zones = {"0": ("package-0", 0.9), "0:0": ("uncore", 0.5), "0:1": ("dram", 0.1)}
        return {
            f"sys/class/powercap/intel-rapl:{zone}/{node}": value
            for zone, (name, share) in zones.items()
            for node, value in (("name", name), ("energy_uj", round(share * joules * 1e6)))
        }

    trees.write(root, "var/lib/power-profiles-daemon", **{"state.ini": "[State]\nProfile=balanced"})
    table = range(1_400_000, 4_700_001, 100_000)
    cpus = [drivers.Cpufreq(number, table, "intel_pstate") for number in range(8)]
    return Board(root, rapl, gpu=[gpu or drivers.I915(400, 1500)], cpu=cpus)


def amd_laptop(root, gpu=None):
    def hwmon(watts, *_):
        nodes = {"power1_average": round(watts * 1e6), "temp1_input": 47000}
        return {f"{gpu.folder}/hwmon/hwmon3/{name}": value for name, value in nodes.items()}

    trees.write(root, "run/tlp", last_pwr=0)
    gpu, table = gpu or drivers.AmdApu((800, 2700)), range(1_400_000, 4_700_001, 100_000)
    cpus = [drivers.Cpufreq(number, table, "amd-pstate-epp") for number in range(4)]
    return Board(root, hwmon, gpu=[gpu], cpu=cpus)
