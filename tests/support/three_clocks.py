"""A small board of plain files with three clocks and a power sensor, all of which are governed."""

from pathlib import Path

import device_trees as trees

from runtime_bridge import probe

LADDERS_HZ = {
    "gpu": trees.ORIN_HZ,
    "cpu": (730_000_000, 960_000_000, 1_190_000_000, 1_500_000_000, 1_728_000_000),
    "memory": (1_600_000_000, 2_133_000_000, 2_750_000_000, 3_199_000_000),
}
_POLICIES = "sys/devices/system/cpu/cpufreq"


class ThreeClocks:
    """Each clock runs at its ceiling, as a busy one does. The CPU is a group of two policies."""

    ladders_hz = LADDERS_HZ

    def __init__(self, folder):
        self.root = root = Path(folder).resolve() / "board"
        trees.devfreq(root, "17000000.gpu", LADDERS_HZ["gpu"], "nvhost_podgov")
        trees.devfreq(root, "bwmgr", LADDERS_HZ["memory"])
        for number in (0, 4):
            trees.cpufreq(root, number, [hz // 1000 for hz in LADDERS_HZ["cpu"]])
            nodes = {"available_governors": "schedutil", "cur_freq": Path("scaling_min_freq")}
            trees.write(
                root, f"{_POLICIES}/policy{number}", **{f"scaling_{k}": v for k, v in nodes.items()}
            )
        trees.zone(root, 0, "gpu-thermal", 43000)
        trees.write(root, trees.ORIN_RAILS, in1_label="VDD_IN", in1_input=5000, curr1_input=1000)
        self.power_node = root / trees.ORIN_RAILS / "curr1_input"  # milliamps at 5 V
        self.nodes = {  # each with its hertz per unit
            "gpu": (root / trees.ORIN_GPU / "max_freq", 1),
            "cpu": (root / _POLICIES / "policy0/scaling_max_freq", 1000),
            "memory": (root / "sys/class/devfreq/bwmgr/max_freq", 1),
        }
        self.profile = probe(root=root, clock=list(LADDERS_HZ)).profile
        self.profile_path = root.with_name("profile.toml")
        self.profile.save(self.profile_path)
        self._stock = self._settings()

    def hz(self):
        return {name: int(path.read_text()) * unit for name, (path, unit) in self.nodes.items()}

    def show_watts(self, watts):
        """In place and at one width, so that a reader never finds the node empty."""
        with self.power_node.open("r+") as node:
            node.write(f"{round(watts / 5 * 1e3):<12}\n")

    def is_stock(self):
        return self._settings() == self._stock

    def _settings(self):
        return trees.contents(self.root) | {self.power_node: None}
