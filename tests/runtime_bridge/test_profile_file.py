"""Profiles as people edit and save them."""

import device_trees as trees
import pytest

from runtime_bridge.hardware.profile import Profile, load_profile
from runtime_bridge.hardware.survey import probe
from runtime_bridge.hardware.targets import target_of
from tmpc.errors import InputError


@pytest.fixture
def saved(tmp_path):
    probe(root=trees.adreno_phone(tmp_path / "phone")).profile.save(tmp_path / "p.toml")
    return tmp_path / "p.toml"


def edited(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, 1))
    return load_profile(path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_reads_the_same(saved, encoding):
    clean = load_profile(saved)
    saved.write_bytes(saved.read_text().replace("\n", "\r\n").encode(encoding))
    assert load_profile(saved) == clean


def test_the_clock_and_the_counter_ids_can_be_changed(saved):
    assert ("counter.event", 10, 56, 1) in edited(saved, "= 40 ", "= 56 ").plan_rows(counter=True)
    profile = edited(saved, 'clock = "kgsl-3d0"', 'clock = "policy0"')
    assert profile.design(max_slowdown=0.1).frequencies_hz == (691.2e6, 1804.8e6)
    assert ("clock.level", 691.2e6, 691200, 691200) in profile.plan_rows()


def test_a_relative_root_is_beside_the_profile(saved):
    rows = load_profile(saved).plan_rows()
    assert edited(saved, f'"{saved.parent}/phone"', '"phone"').plan_rows() == rows


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("version = 2", "version = 3", "version: this tmpc reads 1 or 2, not 3"),
        ("tmpc-profile", "other", 'format: must be "tmpc-profile"'),
        ('clock = "kgsl-3d0"', 'clock = "kgsl"', "clock: unknown name 'kgsl'; the nearest is"),
        ("cells = 1", "cell = 2", "power_sensors #1: unknown field 'cell'; the nearest is 'cells'"),
        ("cells = 1", "cells = 0", "power_sensors #1: cells: must be from 1 to 16"),
        ('"auto"', '"amps"', "current_unit: must be one of auto, uA, mA"),
        ("hz = 305000000", "hz = 305", "clocks #1: levels #1: hz: must be from"),
        ("hz = 305000000", "hz = 905000000", "levels: must be ascending"),
        ('up = [\n    "/sys', 'up = [\n    "/other', "undo: has no entry for /other"),
        ("levels = [", "levels = [3,", "levels #1: must be a table"),
        ("[[clocks]]", "[[clocks]", "not valid TOML"),
    ],
)
def test_a_mistake_is_named(saved, old, new, message):
    with pytest.raises(InputError, match=r"p\.toml: ") as raised:
        edited(saved, old, new)
    assert message in str(raised.value)


def test_a_profile_acts_only_where_it_was_made(saved):
    with pytest.raises(InputError, match="add --adb"):
        target_of(Profile(adb="ABC123"), adb=False)
    with pytest.raises(InputError, match="is of the folder"):
        target_of(load_profile(saved), adb=True)


def test_a_temperature_limit_needs_a_thermometer(saved):
    assert load_profile(saved).design(temperature_limit_c=70).options.temperature_limit_c == 70
    with pytest.raises(InputError, match="needs a `thermometer`"):
        edited(saved, "thermometer =", "#").design(temperature_limit_c=70)


def test_a_misspelt_clock_is_named_though_only_one_is_governed(saved):
    with pytest.raises(InputError, match="switch_latency_s: unknown clock 'gup'"):
        load_profile(saved).main_only().design(switch_latency_s={"gup": 1e-3})
