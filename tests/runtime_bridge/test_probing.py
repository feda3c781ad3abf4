"""Probing folders: other boards, and trees that are damaged or hostile."""

import json
import os
import random
import threading
from contextlib import nullcontext
from pathlib import Path

import device_trees as trees
import pytest

from runtime_bridge.hardware import folder, nvml, power
from runtime_bridge.hardware.findings import Findings
from runtime_bridge.hardware.local import Local
from runtime_bridge.hardware.nodes import Node, Nodes
from runtime_bridge.hardware.profile import Profile, load_profile
from runtime_bridge.hardware.survey import probe
from tmpc import InputError
from tmpc.__main__ import main


def said(found):
    return " ".join(f"{note.problem} {note.remedy}" for note in found.notes)


def test_the_command_prints_the_fixed_keys_and_changes_nothing(tmp_path, capsys):
    root = trees.jetson_orin(tmp_path / "orin")
    before = trees.contents(root)
    assert main(["probe", "--root", str(root), "--json", "--out", str(tmp_path / "p.toml")]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["clocks"][0]["name"] == "17000000.gpu"
    assert printed["clocks"][0]["frequencies_hz"] == list(trees.ORIN_HZ)
    assert {"name": "gpu-thermal", "celsius": 43.0} in printed["temperatures"]
    watts = {sensor["name"]: sensor["watts"] for sensor in printed["power"]}
    assert watts == {"VDD_IN": 5.0, "VDD_CPU_GPU_CV": 1.0, "VDD_SOC": 1.4}
    assert printed["chosen"]["power"] == ["VDD_IN"]
    assert load_profile(tmp_path / "p.toml") == probe(root=root).profile
    assert trees.contents(root) == before


def test_an_empty_device_says_what_is_missing(tmp_path, capsys):
    assert main(["probe", "--root", str(tmp_path)]) == 0
    printed = capsys.readouterr().out
    assert all(gap in printed for gap in ("No GPU clock", "No power sensor"))
    assert main(["probe", "--root", str(tmp_path / "typo")]) == 2
    assert "typo: is not a folder" in capsys.readouterr().err


def test_the_kernel_module_is_preferred(tmp_path):
    trees.write(trees.jetson_orin(tmp_path), "dev", **{"tmpc-17000000.gpu": ""})
    rows = probe(root=tmp_path).profile.plan_rows()
    assert {("clock", "module"), ("clock.device", f"{tmp_path}/dev/tmpc-17000000.gpu")} <= set(rows)
    assert not [row for row in rows if row[0] in ("clock.up", "clock.undo")]


def test_an_agx_orins_rails_are_summed_but_for_the_one_inside_another(tmp_path):
    monitors = {0: ("VDD_GPU_SOC", "VDD_CPU_CV", "VIN_SYS_5V0"), 1: ("NC", "VDDQ_VDD2_1V8AO")}
    for number, labels in monitors.items():
        for k, label in enumerate(labels, 1):
            nodes = {f"in{k}_label": label, f"in{k}_input": 5000, f"curr{k}_input": 400}
            trees.write(tmp_path, f"sys/class/hwmon/hwmon{number}", name="ina3221", **nodes)
    trees.write(tmp_path, "sys/class/hwmon/hwmon2", name="pmbus", in1_input=1, curr1_input=1)
    found = probe(root=tmp_path)
    assert (found.profile.power, len(found.watts)) == (monitors[0], 4)


def test_an_old_jetson_reports_milliwatts(tmp_path):
    monitor = "sys/bus/i2c/drivers/ina3221x/6-0040/iio:device0"
    trees.write(tmp_path, monitor, rail_name_0="POM_5V_IN", in_power0_input=2345)
    assert probe(root=tmp_path).watts == {"POM_5V_IN": 2.345}


def test_a_charging_pixel_uses_its_rails_wherever_their_channel_is(tmp_path):
    first = "t=9\nCH6(T=251741617)[S2S_VDD_G3D], 3702041607\nCH7(T=251741617)[S4M_VDD_CPUCL0], 5"
    later = "t=9\nCH0(T=251743617)[S2S_VDD_G3D], 3705041607\n"
    trees.write(tmp_path, "sys/bus/iio/devices/iio:device1", energy_value=first)
    sensor, cpu = probe(root=trees.battery(tmp_path, "Charging", 1, 4e6)).profile.chosen_power
    assert cpu.name == "S4M_VDD_CPUCL0"
    samples = [(0, Nodes({sensor.paths[0]: Node(text)})) for text in (first, later)]
    assert (sensor.name, power.mean_watts(sensor, samples)) == ("S2S_VDD_G3D", 1.5)


def test_rapl_packages_are_summed_without_their_cores(tmp_path):
    for zone, name in {"0": "package-0", "0:0": "core", "1": "package-1", "1:0": "core"}.items():
        trees.write(tmp_path, f"sys/class/powercap/intel-rapl:{zone}", name=name, energy_uj=7)
    found = probe(root=tmp_path)
    assert found.profile.power == ("package-0", "package-1")
    assert found.watts == dict.fromkeys(["package-0", "core", "package-1", "core #2"])


@pytest.mark.parametrize(("second_uj", "dies"), [(9_000_400_000, 1), (3_000_000_000, 2)])
def test_a_counter_that_two_dies_share_is_counted_once(tmp_path, second_uj, dies):
    for die, count_uj in enumerate((9_000_000_000, second_uj)):
        zone = f"sys/class/powercap/intel-rapl:{die}"
        trees.write(tmp_path, zone, name=f"package-0-die-{die}", energy_uj=count_uj)
    assert len(probe(root=tmp_path).profile.power) == dies


@pytest.mark.parametrize(("status", "chosen"), [("Discharging", "battery"), ("Full", "package-0")])
def test_a_discharging_battery_is_preferred_to_rapl(tmp_path, status, chosen):
    trees.write(tmp_path, "sys/class/powercap/intel-rapl:0", name="package-0", energy_uj=7)
    assert probe(root=trees.battery(tmp_path, status, 10**6, 11 * 10**6)).profile.power == (chosen,)


def test_two_packs_give_the_whole_power_whichever_one_drains(tmp_path):
    def snapshot(*statuses):
        for number, status in enumerate(statuses):
            nodes = {"type": "Battery", "power_now": 20_000_000 * (status != "Not charging")}
            trees.write(tmp_path, f"sys/class/power_supply/BAT{number}", status=status, **nodes)
        return Local(tmp_path).read(["/sys/class/power_supply/*/*"])

    samples = [
        (0, snapshot("Discharging", "Unknown")),
        (1, snapshot("Not charging", "Discharging")),
    ]
    found = probe(root=tmp_path)
    assert "Unplug" not in said(found)
    assert sum(power.mean_watts(pack, samples) for pack in found.profile.chosen_power) == 20
    snapshot("Not charging", "Charging")
    assert "Unplug" in said(probe(root=tmp_path))


@pytest.mark.parametrize("label", [{"label": "VIN"}, {}])
def test_a_thors_input_monitor_is_preferred_to_its_inner_rails(tmp_path, label):
    rail = {"in1_label": "VDD_CPU_SOC_MSS", "in1_input": 20000, "curr1_input": 300}
    trees.write(tmp_path, "sys/class/hwmon/hwmon4", name="ina3221", **rail)
    total = {"in1_input": 20000, "curr1_input": 1250, **label}
    found = probe(root=trees.write(tmp_path, "sys/class/hwmon/hwmon5", name="ina238", **total))
    assert [found.watts[name] for name in found.profile.power] == [25]


@pytest.mark.parametrize("top_khz", [2_800_000, 3_300_000])
def test_boost_levels_count_while_boost_is_on(tmp_path, top_khz):
    trees.cpufreq(tmp_path, 7, (600_000, 2_800_000))
    nodes = {"scaling_boost_frequencies": "3100000 3300000 ", "cpuinfo_max_freq": top_khz}
    trees.write(tmp_path, "sys/devices/system/cpu/cpufreq/policy7", **nodes)
    assert probe(root=tmp_path).profile.frequencies_hz[-1] == top_khz * 1000


@pytest.mark.parametrize(
    ("setting", "models", "visible"),
    [
        ("2,0", "aaa", "20"),
        ("GPU-1f", "abc", "1"),
        ("1,7,0", "aaa", "1"),
        ("", "aaa", ""),
        ("-1", "aaa", ""),
        ("1", "abc", "012"),  # CUDA's order is not known
    ],
)
def test_cuda_visible_devices_chooses_the_gpu(monkeypatch, setting, models, visible):
    nodes, found, everything = Nodes(), Findings(), Findings()
    for index, model in enumerate(models):
        answers = {"clocks_mhz": "210 1410", "uuid": f"GPU-{index}f3c", "model": model}
        nodes |= {f"/nvml/{index}/{key}": Node(text, "", True) for key, text in answers.items()}
    monkeypatch.delenv("CUDA_DEVICE_ORDER", raising=False)
    nvml.find(nodes, everything)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", setting)
    nvml.find(nodes, found)
    assert "".join(clock.device for clock in found.clocks) == visible
    assert "CUDA_VISIBLE_DEVICES" in said(found)

    monkeypatch.setattr(nvml, "read", lambda _: nodes)
    saved = Profile(clock="nvml:0", clocks=tuple(everything.clocks))
    with nullcontext() if "0" in visible else pytest.raises(InputError, match="is hidden by"):
        saved.plan_rows()


def test_links_resolve_inside_the_root(tmp_path):
    root, outside = tmp_path / "root", trees.zone(tmp_path / "outside", 0, "outside", 99000)
    for name, celsius in (("as-on-device", 41), ("spelt-out", 42)):
        trees.write(root, f"sys/devices/{name}", type=name, temp=celsius * 1000)
    elsewhere = "sys/class/thermal/thermal_zone0"
    trees.write(
        root,
        "sys/class/thermal",
        thermal_zone0=Path("/sys/devices/as-on-device"),
        thermal_zone1=root / "sys/devices/spelt-out",
        thermal_zone2=outside / elsewhere,
        thermal_zone3=Path("../../../../outside", elsewhere),
        thermal_zone4=root / "../outside" / elsewhere,
        thermal_zone5=Path("thermal_zone5"),
    )
    assert probe(root=root).celsius == {"as-on-device": 41, "spelt-out": 42}


def test_a_plan_never_leads_out_of_the_root(tmp_path):
    root = trees.jetson_orin(tmp_path / "root")
    profile = probe(root=root).profile
    trees.write(root, trees.ORIN_GPU, max_freq=trees.write(tmp_path, "", victim=1) / "victim")
    paths = [field for row in profile.plan_rows() for field in row if str(field).startswith("/")]
    assert len(paths) > 20
    assert all(os.path.realpath(path).startswith(f"{root}/") for path in paths)


def test_pipes_and_stuck_drivers_do_not_hang_it(tmp_path, monkeypatch):
    trees.zone(trees.jetson_orin(tmp_path), 2, "cv0-thermal", "stuck")
    (pipe := tmp_path / "sys/class/thermal/thermal_zone0/temp").unlink()
    os.mkfifo(pipe)
    released, real_read = threading.Event(), os.read

    def read(descriptor, size):
        if (data := real_read(descriptor, size)) == b"stuck\n":
            released.wait()
        return data

    monkeypatch.setattr(os, "read", read)
    found = probe(root=tmp_path)
    released.set()
    assert found.celsius == {"gpu-thermal": 43.0}
    assert "zone0/temp: it is not a regular file" in said(found)
    assert "zone2/temp: it does not answer" in said(found)


def test_a_missing_node_a_denied_write_and_an_unreadable_sensor_say_what_to_do(
    tmp_path, monkeypatch
):
    trees.jetson_orin(tmp_path)
    (tmp_path / "sys/devices/system/cpu/cpufreq/policy0/scaling_governor").unlink()
    (tmp_path / trees.ORIN_GPU / "max_freq").chmod(0o444)
    real_open = os.open

    def refuse(path, *rest):
        if path.endswith("curr1_input"):
            raise PermissionError(13, "Permission denied")
        return real_open(path, *rest)

    before = trees.contents(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(folder.os, "open", refuse)
        found = probe(root=tmp_path)
    remedies = {note.problem.rpartition("/")[2]: note.remedy for note in found.notes}
    assert "driver has loaded" in remedies["scaling_governor: it is missing"]
    assert "Run as root" in remedies["max_freq: writing is denied"]
    assert "Run as root" in remedies["curr1_input: permission denied"]
    assert "VDD_IN" not in found.watts
    assert trees.contents(tmp_path) == before


@pytest.mark.parametrize("make", [trees.jetson_orin, trees.adreno_phone])
def test_damage_never_crashes_it_and_the_profile_always_loads(tmp_path, capsys, make):
    root, out = make(tmp_path / "root"), tmp_path / "p.toml"
    files = {path: data for path, data in trees.contents(root).items() if isinstance(data, bytes)}
    junk = [b"", b"\n", b"0", b"-1", b"nan", b"1e9", b"9" * 5000, b"9" * 20, b"1 2 x", b"5 5"]
    junk += [b"\xff\xfe\0", b"\x1b[2J\"'\\\n=x", "٣²".encode(), b"-3 400000000", None]
    chance = random.Random(1)
    for _ in range(12):
        for path, data in files.items():
            path.unlink(missing_ok=True)
            if (text := chance.choice(junk) if chance.random() < 0.3 else data) is not None:
                path.write_bytes(text)
        assert main(["probe", "--root", str(root), "--out", str(out)]) == 0
        assert "\x1b" not in capsys.readouterr().out
        if (profile := load_profile(out)).clock is not None:
            assert ("clock", "files") in profile.plan_rows(counter=True)


def test_timing_a_switch_puts_the_clock_back(tmp_path, capsys):
    root, out = trees.jetson_orin(tmp_path / "orin"), tmp_path / "p.toml"
    before = trees.contents(root)
    assert main(["probe", "--root", str(root), "--time-switch", "--out", str(out)]) == 0
    timed_s = load_profile(out).design().options.switch_latency_s
    assert timed_s["gpu"] >= 5e-3  # a Jetson's GPU is given time to settle
    assert timed_s["cpu"] > 0
    assert trees.contents(root) == before
    assert main(["probe", "--root", str(root), "--time-counter"]) == 2
    assert "The counter was not timed" in capsys.readouterr().out


def test_an_idle_phones_microamps_are_not_taken_for_milliamps(tmp_path):
    trees.battery(tmp_path, "Discharging", -15_000, 4_000_000)
    assert probe(root=tmp_path).watts == {"battery": 0.06}


def test_an_iio_monitor_is_found_under_either_drivers_name(tmp_path):
    for driver, rail in (("ina3221", "GPU"), ("ina3221x", "CPU")):
        folder = f"sys/bus/i2c/drivers/{driver}/1-0040/iio:device0"
        trees.write(tmp_path, folder, rail_name_0=rail, in_power0_input=2500)
    assert probe(root=tmp_path).watts == {"GPU": 2.5, "CPU": 2.5}


@pytest.mark.parametrize("pinned_hz", [300_000_000, 900_000_000])
def test_a_userspace_governor_with_no_speed_gets_its_level_back(tmp_path, pinned_hz):
    trees.devfreq(tmp_path, "gpu", (300_000_000, 600_000_000, 900_000_000), "userspace")
    gpu = "sys/devices/platform/gpu/devfreq/gpu"
    trees.write(tmp_path, gpu, cur_freq=600_000_000, **{"userspace/set_freq": "undefined"})
    # The kernel's rule: that governor asks for the last level, which the limits then clamp.
    now_hz, limits = pinned_hz, {"min_freq": pinned_hz, "max_freq": pinned_hz}
    for undo in probe(root=tmp_path).profile.chosen_clock.undo:
        limits[undo.path.rpartition("/")[2]] = int(undo.text)
        now_hz = min(max(now_hz, limits["min_freq"]), limits["max_freq"])
    assert (now_hz, *limits.values()) == (600_000_000, 300_000_000, 900_000_000)
