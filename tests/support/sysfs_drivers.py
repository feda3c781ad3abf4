"""The rules of clock drivers: what each node shows, and what a write to it does or is refused for.

A driver has `shown()`, the nodes in its `folder`; `store(node, text)`; `state`, all that a write
can change; and `hz`, the real clock under load. fake_boards.py puts them behind files.
"""

import re


class RefusedError(Exception):
    """EINVAL."""


def require(condition):
    if not condition:
        raise RefusedError


def number(text):
    require(text.isdecimal())
    return int(text)


def listed(values):
    return " ".join(map(str, values))


class Driver:
    unit_hz = 1

    def __init__(self, folder, table, **state):
        self.folder, self.table, self.state = folder, sorted(table), state

    def at_most(self, value):
        return max((level for level in self.table if level <= value), default=self.table[0])

    def at_least(self, value):
        return min((level for level in self.table if level >= value), default=self.table[-1])

    def store(self, node, text):
        require(node in self.state)
        self.state[node] = number(text)

    @property
    def hz(self):
        return self.value() * self.unit_hz


class Devfreq(Driver):
    """Limits may cross, and the ceiling wins. Each shows the tightest request, on the table."""

    floor, ceiling = "min_freq", "max_freq"

    def __init__(self, name, table, governor="simple_ondemand", demand=None):
        limits = {self.floor: min(table), self.ceiling: max(table)}
        super().__init__(f"sys/class/devfreq/{name}", table, **limits)
        self.governor, self.demand, self.throttle = governor, demand or max(table), max(table)

    def limits(self):
        most = self.at_most(min(self.state[self.ceiling], self.throttle))
        return min(self.at_least(self.state[self.floor]), most), most

    def value(self):
        least, most = self.limits()
        return min(max(self.demand, least), most)

    def shown(self):
        return dict(zip((self.floor, self.ceiling), self.limits(), strict=True)) | {
            "available_frequencies": listed(self.table),
            "governor": self.governor,
            "cur_freq": self.value(),
        }


class TensorDevfreq(Devfreq):
    """In kHz, with a further pair of votes that show only themselves."""

    unit_hz = 1000
    votes = tuple(f"exynos_data/debug_scaling_devfreq_{end}" for end in ("min", "max"))

    def __init__(self, name, table):
        super().__init__(name, table, "interactive")
        self.state |= dict(zip(self.votes, (0, 2**31 - 1), strict=True))

    def value(self):
        least, most = (self.state[vote] for vote in self.votes)
        return min(max(super().value(), self.at_least(least)), self.at_most(most))

    def shown(self):
        soft_cap = {"exynos_data/soft_max_freq": self.table[-1]}
        return super().shown() | soft_cap | {vote: self.state[vote] for vote in self.votes}


class Cpufreq(Devfreq):
    """As devfreq, in kHz. A speed is taken only under `userspace`, which pstate drivers lack."""

    unit_hz, floor, ceiling = 1000, "scaling_min_freq", "scaling_max_freq"

    def __init__(self, first_cpu, table, pstate=None):
        super().__init__("", table)
        self.folder, self.pstate = f"sys/devices/system/cpu/cpufreq/policy{first_cpu}", pstate
        self.governors = ["powersave", "performance"] if pstate else ["schedutil", "userspace"]
        self.state["scaling_governor"] = self.governors[0]

    def store(self, node, text):
        if node == "scaling_governor":
            require(text in self.governors)
            self.state[node], self.demand = text, self.table[-1]
        elif node == "scaling_setspeed":
            require(self.state["scaling_governor"] == "userspace")
            self.demand = self.at_least(number(text))
        else:
            super().store(node, text)

    def shown(self):
        is_set = self.state["scaling_governor"] == "userspace"
        table = {} if self.pstate else {"scaling_available_frequencies": listed(self.table)}
        return dict(zip((self.floor, self.ceiling), self.limits(), strict=True)) | {
            **table,
            "scaling_driver": self.pstate or "cpufreq-dt",
            "scaling_available_governors": listed(self.governors),
            "scaling_governor": self.state["scaling_governor"],
            "scaling_setspeed": self.demand if is_set else "<unsupported>",
            "scaling_cur_freq": 1_234_567 if self.pstate else self.value(),  # a measured average
            "cpuinfo_min_freq": self.table[0],
            "cpuinfo_max_freq": self.table[-1],
        }


class Emc(Driver):
    """A rate rounds up. It holds only while locked and halted, and then beats the power mode."""

    rate, lock, halt = (
        f"debug/bpmp/debug/{node}"
        for node in ("clk/emc/rate", "clk/emc/mrq_rate_locked", "bwmgr/bwmgr_halt")
    )

    def __init__(self, table, jetpack=6):
        super().__init__("sys/kernel", table, **{self.lock: 0, self.halt: 0})
        self.jetpack, self.mode_cap, self.asked = jetpack, max(table), max(table)

    def store(self, node, text):
        if node == self.rate:
            self.asked = self.at_least(number(text))
        else:
            super().store(node, text)

    def value(self):
        return self.asked if all(self.state.values()) else self.at_most(self.mode_cap)

    def shown(self):
        is_capped = self.mode_cap < self.table[-1]
        caps = {
            5: {"nvpmodel_emc_cap/emc_iso_cap": self.mode_cap * is_capped},
            6: {"nvpmodel_clk_cap/emc": self.value()},
        }
        return self.state | {
            **caps[self.jetpack],
            self.rate: self.asked if self.state[self.lock] else self.value(),
            "debug/bpmp/debug/emc/possible_rates": listed(hz // 1000 for hz in self.table)
            + " (kHz)",
        }


class Mali(Driver):
    """A Pixel's, in kHz. A value off the table is refused."""

    unit_hz = 1000

    def __init__(self, table):
        limits = {"scaling_min_freq": min(table), "scaling_max_freq": max(table)}
        super().__init__("sys/devices/platform/1f000000.mali", table, **limits)

    def store(self, node, text):
        require(number(text) in self.table)
        super().store(node, text)

    def value(self):
        return self.state["scaling_max_freq"]

    def shown(self):
        fastest_first = listed(self.table[::-1])
        return self.state | {"available_frequencies": fastest_first, "cur_freq": self.value()}


class Kgsl(Driver):
    """Indices, with 0 the fastest. A bound that would cross the other is silently cut to it."""

    def __init__(self, table):
        super().__init__("sys/class/kgsl/kgsl-3d0", table, max_pwrlevel=0)
        self.slowest = self.state["min_pwrlevel"] = len(table) - 2  # the last may not render

    def store(self, node, text):
        super().store(node, text)
        fast, slow = self.state["max_pwrlevel"], min(self.state["min_pwrlevel"], self.slowest)
        self.state[node] = min(fast, slow) if node == "max_pwrlevel" else max(fast, slow)

    def value(self):
        return self.table[-1 - self.state["max_pwrlevel"]]

    def shown(self):
        fastest_first = {"gpu_available_frequencies": listed(self.table[::-1])}
        return self.state | fastest_first | {"gpuclk": self.value(), "thermal_pwrlevel": 0}


class BusDcvs(Driver):
    """The highest vote wins. Each monitor's limits are cut to each other and to its own range."""

    unit_hz = 1000

    def __init__(self, table, monitors):
        super().__init__("sys/devices/system/cpu/bus_dcvs/DDR", table, boost_freq=min(table))
        self.monitors = monitors
        for name, (least, most) in monitors.items():
            self.state |= {f"{name}/min_freq": least, f"{name}/max_freq": most}

    def store(self, node, text):
        name, _, limit = node.rpartition("/")
        if name:
            least, most = self.monitors[name]
            least = self.state[f"{name}/min_freq"] if limit == "max_freq" else least
            most = self.state[f"{name}/max_freq"] if limit == "min_freq" else most
        else:
            least, most = self.table[0], self.table[-1]
            require(number(text) <= most)
        super().store(node, str(min(max(number(text), least), most)))

    def value(self):
        return self.at_least(max(self.state.values()))

    def shown(self):
        return self.state | {"available_frequencies": listed(self.table), "cur_freq": self.value()}


class I915(Driver):
    """MHz, in steps of 50. Crossed limits are refused, and a waiting program gets the boost."""

    unit_hz = 10**6

    def __init__(self, least, most):
        limits = {"rps_min_freq_mhz": least, "rps_max_freq_mhz": most, "rps_boost_freq_mhz": most}
        super().__init__("sys/class/drm/card0/gt/gt0", range(least, most + 1, 50), **limits)

    def store(self, node, text):
        mhz = round(number(text) / 50) * 50
        after = self.state | {node: mhz}
        require(mhz in self.table and after["rps_min_freq_mhz"] <= after["rps_max_freq_mhz"])
        super().store(node, str(mhz))

    def value(self):
        return max(self.state.values())

    def shown(self):
        ends = {"rps_RPn_freq_mhz": self.table[0], "rps_RP0_freq_mhz": self.table[-1]}
        return self.state | ends | {"rps_act_freq_mhz": self.value()}


class Xe(Driver):
    """MHz, in steps of 50. A limit outside the hardware's range is refused."""

    unit_hz = 10**6

    def __init__(self, least, most):
        folder, table = "sys/class/drm/card0/device/tile0/gt0/freq0", range(least, most + 1, 50)
        super().__init__(folder, table, min_freq=least, max_freq=most)

    def store(self, node, text):
        require(self.table[0] <= number(text) <= self.table[-1])
        super().store(node, str(self.at_most(number(text))))

    def value(self):
        return self.state["max_freq"]

    def shown(self):
        ends = {"rpn_freq": self.table[0], "rp0_freq": self.table[-1]}
        return self.state | ends | {"act_freq": self.value()}


class AmdCard(Driver):
    """Takes the indices of its levels, only in manual mode. Any other mode forgets them."""

    unit_hz, mode = 10**6, "power_dpm_force_performance_level"

    def __init__(self, table):
        ends = (min(table), max(table))
        super().__init__("sys/class/drm/card1/device", table, mode="auto", limits=ends, staged=ends)
        self.ends = ends

    def store(self, node, text):
        if node != self.mode:
            require(self.state["mode"] == "manual")
            return self.command(node, text)
        require(text in ("auto", "low", "high", "manual"))
        self.state["mode"] = text
        if text != "manual":
            self.state |= {"limits": self.ends, "staged": self.ends}

    def command(self, node, text):
        indices = sorted(map(number, text.split()))
        require(node == "pp_dpm_sclk" and indices[-1] < len(self.table))
        self.state["limits"] = self.table[indices[0]], self.table[indices[-1]]

    def value(self):
        return self.table[0] if self.state["mode"] == "low" else self.state["limits"][1]

    def shown(self):
        rows = (f"{i}: {mhz}Mhz {'*' * (mhz == self.value())}" for i, mhz in enumerate(self.table))
        clock = {"hwmon/hwmon3/freq1_input": self.hz, "pp_dpm_sclk": "\n".join(rows)}
        return clock | {self.mode: self.state["mode"]}


class AmdApu(AmdCard):
    """Refuses indices. Limits are staged, and act on `c`, which refuses crossed ones."""

    def command(self, node, text):
        require(node == "pp_od_clk_voltage")
        staged = list(self.state["staged"])
        if text == "c":
            require(staged[0] <= staged[1])
            self.state["limits"] = tuple(staged)
        elif text == "r":
            staged = self.ends
        else:
            require(match := re.fullmatch(r"s ([01]) (\d+)", text))
            require(self.ends[0] <= int(match[2]) <= self.ends[1])
            staged[int(match[1])] = int(match[2])
        self.state["staged"] = tuple(staged)

    def shown(self):
        text = "OD_SCLK:\n0: {:10}Mhz\n1: {:10}Mhz\nOD_RANGE:\nSCLK: {:7}Mhz {:10}Mhz"
        overdrive = text.format(*self.state["staged"], *self.ends)
        return super().shown() | {"pp_od_clk_voltage": overdrive}
