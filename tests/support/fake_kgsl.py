"""A phone whose KGSL driver keeps the real one's rules. `fake_kgsl.c` has them."""

import ctypes
import os
from pathlib import Path

import device_trees
from native_builds import shared_library

from runtime_bridge.hardware.survey import probe

SETTINGS = ("max_pwrlevel", "min_pwrlevel", "thermal_pwrlevel", "perfcounter", "pwrscale")
INSTRUCTIONS_PER_CYCLE = 100  # on each countable


class FakeKgsl:
    """An Adreno 650 by default. Above `knee_hz`, its instructions come no faster."""

    def __init__(self, root, frequencies_hz=device_trees.ADRENO_HZ, knee_hz=0.0):
        self.root = device_trees.adreno_phone(Path(root).resolve())
        self.nodes = self.root / device_trees.KGSL
        self.device = self.root / "dev/kgsl-3d0"
        self.frequencies_hz = tuple(frequencies_hz)
        device_trees.write(
            self.root,
            device_trees.KGSL,
            gpu_available_frequencies="".join(f"{hz} " for hz in reversed(frequencies_hz)),
            num_pwrlevels=len(frequencies_hz),
            min_pwrlevel=len(frequencies_hz) - 1,
            gpuclk=frequencies_hz[-1],
            max_gpuclk=frequencies_hz[-1],
            pwrscale=1,
            idle_timer=80,
            force_no_nap=0,
            devfreq=Path("../../devfreq/3d00000.qcom,kgsl-3d0"),
        )
        (self.root / "kgsl.state").touch()
        (self.root / "kgsl.history").touch()
        self.library = shared_library("fake_kgsl")
        self._driver = ctypes.CDLL(str(self.library), use_errno=True)
        self._event("knee", knee_hz)

    def environment(self):
        """What a process needs in its environment to meet the driver, and not plain files."""
        return {"LD_PRELOAD": str(self.library)}

    def profile(self):
        return probe(root=self.root, clock="gpu").profile

    def rows(self, counter=True):
        return self.profile().plan_rows(counter=counter)

    def read(self, name):
        return int((self.nodes / name).read_text())

    def settings(self):
        return {name: self.read(name) for name in SETTINGS}

    def history(self):
        """Each clock that was applied, in Hz."""
        return [int(hz) for hz in (self.root / "kgsl.history").read_text().split()]

    def write(self, name, value):
        """Writes a node through the driver, as a shell or a daemon would."""
        data = f"{value}\n".encode()
        with open(self.nodes / name, "r+b", buffering=0) as node:
            self._checked(self._driver.write(node.fileno(), data, ctypes.c_size_t(len(data))))

    def ioctl(self, fd, number, payload):
        self._checked(self._driver.ioctl(fd, ctypes.c_ulong(number), ctypes.byref(payload)))

    def close(self, fd):
        self._checked(self._driver.close(fd))

    def govern(self, hz):
        """The stock governor asks for this clock."""
        self._event("govern", hz)

    def keep_from_rendering(self, slowest_levels):
        """As recent drivers do, through `min_render_pwrlevel`."""
        self._event("unrendered", slowest_levels)
        self.write("min_pwrlevel", len(self.frequencies_hz) - 1)

    def submit(self):
        self._event("submit")

    def reset_counters(self):
        self._event("reset")

    def tear_next_read(self):
        self._event("tear")

    def _event(self, name, value=0.0):
        root = os.fsencode(self.root)
        self._checked(self._driver.fake_kgsl_event(root, name.encode(), ctypes.c_double(value)))

    @staticmethod
    def _checked(result):
        if result < 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
