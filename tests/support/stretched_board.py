"""A three-clock board on which the real llama-server runs as slowly as the clocks in force say."""

import itertools
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar
from shim_programs import SHARED, build, llama_paths
from three_clocks import ThreeClocks

TOP_W = {"gpu": 8.0, "cpu": 3.0, "memory": 2.0}


class Pass(NamedTuple):
    """One batch, as the board ran it."""

    size: float  # of the model, against the first
    tokens: int
    context: int
    noise: float  # a factor on its time
    time_s: float
    energy_j: float

    def cost(self, gpu=1.0, cpu=1.0, memory=1.0):
        """Its time and energy at these shares of the top clocks, as in stretch_board.c."""
        shares = {"gpu": gpu, "cpu": cpu, "memory": memory}
        work_s = {"gpu": 0.008 * (0.8 + 0.2 * self.tokens), "cpu": 0.003}
        work_s["memory"] = 0.024 * (1 + self.context / 8000)
        busy_s = {name: self.size * self.noise * work_s[name] / shares[name] for name in shares}
        overlapping = busy_s["gpu"], busy_s["memory"]
        time_s = np.maximum(*overlapping) + 0.15 * np.minimum(*overlapping) + busy_s["cpu"]
        energy_j = 2.0 * time_s
        for name, share in shares.items():
            watts = TOP_W[name] * share * (0.55 + 0.45 * share) ** 2
            energy_j = energy_j + watts * (0.4 * time_s + 0.6 * busy_s[name])
        return time_s, energy_j


class StretchedBoard(ThreeClocks):
    """Start `tmpc run ... -- llama-server` with `environment()` added to its own."""

    def __init__(self, folder):
        super().__init__(folder)
        self._log = self.root.with_name("passes")
        self._log.touch()

    def environment(self, *, virtual_idle_s=None):
        """With `virtual_idle_s`, the hooks run in virtual time, and that much precedes a prompt."""
        preloads = [build("stretch_board", *SHARED, llama_paths()[0])]
        if virtual_idle_s is not None:
            preloads.insert(0, build("virtual_time", *SHARED))
        clocks = {
            f"BOARD_{name.upper()}": f"{self.ladders_hz[name][-1] / unit} {path}"
            for name, (path, unit) in self.nodes.items()
        }
        return clocks | {
            "BOARD_SENSOR": str(self.power_node),
            "BOARD_LOG": str(self._log),
            "BOARD_IDLE_S": str(virtual_idle_s),
            "LD_PRELOAD": ":".join(preloads),
        }

    def passes(self):
        return [Pass(*map(float, line.split())) for line in self._log.read_text().splitlines()]

    def best_saving(self, phases, clocks=tuple(TOP_W)):
        """The most that these clocks could save, with free switches. A phase is its passes and
        their budget. It is the Lagrangian dual's value, so no governor can beat it."""
        ladders = [np.divide(self.ladders_hz[name], self.ladders_hz[name][-1]) for name in clocks]
        grid = dict(zip(clocks, np.array(list(itertools.product(*ladders))).T, strict=True))
        least_j = top_j = 0.0
        for passes, budget in phases:
            times_s, energies_j = np.array([each.cost(**grid) for each in passes]).swapaxes(0, 1)
            least_j += _least_energy_j(times_s, energies_j, (1 + budget) * times_s[:, -1].sum())
            top_j += energies_j[:, -1].sum()
        return 1 - least_j / top_j


def _least_energy_j(times_s, energies_j, allowed_s):
    def negative_dual(price_w):
        return price_w * allowed_s - (energies_j + price_w * times_s).min(axis=1).sum()

    return -minimize_scalar(negative_dual, bounds=(0, 200)).fun


def slowdown(passes):
    return sum(each.time_s for each in passes) / sum(each.cost()[0] for each in passes) - 1


def saving(passes):
    return 1 - sum(each.energy_j for each in passes) / sum(each.cost()[1] for each in passes)
