"""Device files and Hugging Face configurations, right and wrong."""

import re
from dataclasses import fields

import pytest
from manual import PAGES

from plant_models import Device, Kernel, Workload, load_device, shipped
from tmpc import InputError

HEAD = 'format = "tmpc-device"\nversion = 1\n'
LADDER = HEAD + "frequencies_hz = [6e8, 3e8]\n"


@pytest.mark.parametrize("name", shipped("device"))
def test_every_shipped_value_has_an_origin(name):
    device = load_device(name)
    parts = {"": device} | {f"clocks.{clock.name}.": clock for clock in device.clocks}
    given = {
        prefix + field.name
        for prefix, part in parts.items()
        for field in fields(part)
        if getattr(part, field.name) != field.default
        and field.name not in ("name", "origins", "clocks")
    }
    assert set(device.origins) >= given


def test_the_manual_explains_every_device_parameter():
    named = set(re.findall(r"\w+", PAGES["simulator.md"]))
    assert {field.name for field in fields(Device)} - named <= {"name", "origins"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_users_device_file(tmp_path, encoding):
    text = LADDER + 'voltages_v = [0.9, 0.6]\nbase_power_w = { value = 4, origin = "measured" }\n'
    (tmp_path / "mine.toml").write_text(text, encoding=encoding, newline="\r\n")
    device = load_device(tmp_path / "mine.toml")
    assert (device.name, device.base_power_w) == ("mine", 4.0)
    assert (device.frequencies_hz, device.voltages_v) == ((3e8, 6e8), (0.6, 0.9))
    assert device.origins["base_power_w"].origin == "measured"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "frequencies_hz: is missing"),
        ('format = "tmpc-profile"', 'format: must be "tmpc-device"'),
        ("= 3", "not valid TOML: .*line 1"),
        (HEAD, "frequencies_hz: is missing"),
        (LADDER.replace("= 1", "= 2"), "version: this tmpc reads 1, not 2"),
        (HEAD + "frequencies_hz = [300, 600]", r"frequencies_hz: must be from 1e\+06"),
        (HEAD + "frequencies_hz = []", "frequencies_hz: must list at least one"),
        (LADDER + "base_power = 1", "unknown field 'base_power'; the nearest is 'base_power_w'"),
        (LADDER + "base_power_w = nan", "base_power_w: must be a finite number"),
        (LADDER + "base_power_w = true", "base_power_w: must be a finite number"),
        (LADDER + "stall_power_share = 50", "stall_power_share: must be from 0 to 1"),
        (LADDER + "voltages_v = [0.6]", "voltages_v: has 1 values for 2"),
        (LADDER + "voltages_v = [0.6, 0.9]", "voltages_v: must not fall"),
        (LADDER + "leakage_w = { value = 1, origin = 'guess' }", "leakage_w.origin: must be one"),
        (LADDER + "[device]\nleakage_w = 1", "device: a table here must have a `value`"),
    ],
)
def test_a_bad_device_file_names_the_file_field_and_cause(tmp_path, text, message):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(InputError, match=r"bad\.toml: " + message):
        load_device(tmp_path / "bad.toml")


def test_an_empty_workload_is_refused():
    with pytest.raises(InputError, match="needs work, bytes or times_s"):
        Kernel("nothing")
    with pytest.raises(InputError, match="must include a decode kernel"):
        Workload([Kernel("prompt", work=1, phase="prefill")])
