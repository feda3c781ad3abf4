"""How a recorded step's time divides among several clocks: as assumed, unless its clocks moved."""

from typing import NamedTuple

import numpy as np

from plant_models.calibration.model import smooth_max
from plant_models.device import Device
from plant_models.equations import HOST_EXPONENT, bandwidth_share
from plant_models.importers.launches import Flags, Floats
from plant_models.importers.recording import Recording

_STEP_NOISE, _SHARE_DOUBT = 0.1, 0.3  # weigh the steps against the assumed shares


class Split(NamedTuple):
    memory_bound: float
    host_share: float  # of the host's time and the kernel's, added up at the top


class AtTop(NamedTuple):
    """What a recorded second becomes with every clock at its top."""

    kernel: float  # of a launch, in the kernel
    host: float  # of a launch, on the host
    gap: float  # of a gap


class Steps:
    """Each step's time in launches, and the speed of each kind of clock as a share of its top."""

    def __init__(self, recording: Recording, device: Device, main_speeds: Floats) -> None:
        """`main_speeds` has a value for each launch."""
        self._device, firsts = device, recording.cuts[:-1]
        lengths_s = recording.launches["end_s"] - recording.launches["start_s"]
        self._busy_s = np.add.reduceat(lengths_s, firsts) + 1e-12
        self._gaps_s = np.maximum(recording.step_times_s - self._busy_s, 1e-12)
        main = np.add.reduceat(main_speeds, firsts) / np.diff(recording.cuts)
        self._speeds = np.array([main, _speeds(recording, "cpu"), _speeds(recording, "memory")])

    def fitted(self, steps: Flags, assumed: Split) -> Split:
        """The shares that best explain these steps' times. A host's share of 0 is held."""
        from scipy.optimize import least_squares

        if not np.ptp(self._speeds[:, steps], axis=1).any():
            return assumed
        free = 1 + bool(assumed.host_share)

        def misfit(shares: Floats) -> Floats:
            errors = np.log(self._busy_s[steps] / self._stretch(steps, split_of(shares)))
            doubts = (shares - assumed[:free]) / _SHARE_DOUBT
            return np.append((errors - errors.mean()) / _STEP_NOISE, doubts)

        def split_of(shares: Floats) -> Split:
            return Split(*shares.tolist(), *assumed[free:])

        # The loss is robust, since a step may straddle a switch or be held up.
        bounds = [0.0] * free, [1.0, 0.99][:free]
        return split_of(least_squares(misfit, assumed[:free], bounds=bounds, loss="soft_l1").x)

    def at_top(self, steps: Flags, split: Split) -> AtTop:
        """At the recorded clocks, these steps then take the time that they took."""
        scale = float(1 / self._stretch(steps, split).mean())
        gap = float(np.average(self._speeds[1, steps], weights=self._gaps_s[steps]))
        return AtTop((1 - split.host_share) * scale, split.host_share * scale, gap)

    def _stretch(self, steps: Flags, split: Split) -> Floats:
        """The simulator's equations, for a kernel and a host that add up to 1 s at the top."""
        main, cpu, memory = self._speeds[:, steps]
        device, power = self._device, self._device.overlap_exponent
        bandwidth = memory * bandwidth_share(device.dram_holdback, main)
        compute_s = (1 - split.memory_bound) ** (1 / power) / main
        memory_s = split.memory_bound ** (1 / power) / bandwidth
        kernel_s = (1 - split.host_share) * smooth_max(compute_s, memory_s, power)
        host_s, overlap = split.host_share / cpu, device.host_overlap
        overlapped_s = smooth_max(host_s, kernel_s, HOST_EXPONENT)
        return np.asarray((1 - overlap) * (kernel_s + host_s) + overlap * overlapped_s)


def _speeds(recording: Recording, kind: str) -> Floats:
    """Of several clocks of one kind, the slowest counts. One that was not read is at its top."""
    shares = [
        np.nan_to_num(hz / recording.ladders[name][-1], nan=1.0)
        for name, hz in recording.step_clocks_hz.items()
        if name.startswith(kind)
    ]
    return np.asarray(np.min([np.ones(recording.steps), *shares], axis=0))
