"""The settings file of a running service."""

import signal
from dataclasses import replace

import device_trees
import pytest
import services as wire
from services import Service
from three_clocks import ThreeClocks

from runtime_bridge.service import SETTINGS_TEMPLATE

FROM_THE_FLAG = 0.3


@pytest.fixture(scope="module")
def board(tmp_path_factory):
    return ThreeClocks(tmp_path_factory.mktemp("board"))


@pytest.fixture(scope="module")
def service(board):
    with Service(board.root.parent, board.profile_path, "--max-slowdown", "30%") as running:
        yield running


def test_it_names_the_file_that_it_watches(service):
    assert f"watching {service.settings} for settings" in service.log.read_text()


def after_saving(service, content, condition):
    service.settings.with_suffix(".new").write_bytes(content)
    service.settings.with_suffix(".new").replace(service.settings)
    service.process.send_signal(signal.SIGHUP)
    return service.wait_for(condition)


def set_budget(service, budget, text="max_slowdown = {}", encoding="utf-8"):
    content = text.format(budget).encode(encoding)
    status = after_saving(service, content, lambda status: status["max_slowdown"] == budget)
    assert status["settings_error"] is None
    return status


@pytest.mark.parametrize(
    ("budget", "text", "encoding"),
    [
        (0.11, "# für alle\r\n\r\nmax_slowdown = {}  # é\r\n", "utf-8-sig"),
        (0.12, "# für alle ਊ\r\nmax_slowdown={}\r\n", "utf-16"),
        (0.13, "\ufeffmax_slowdown={}", "utf-16-be"),
        (0.14, '# für alle\r\tMax_Slowdown\t= "14%"\r', "cp1252"),
        (0.15, "[ mains ]\n'max_slowdown' = 15 %\n[battery]\nmax_slowdown = 1", "utf-8"),
        (FROM_THE_FLAG, SETTINGS_TEMPLATE, "utf-8"),
    ],
)
def test_a_file_is_read_as_people_save_it(service, budget, text, encoding):
    set_budget(service, budget, text, encoding)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\nmax_slowdown = 5", 'line 2: max_slowdown: must be a share such as 0.05 or "5%", not'),
        (b"max_slowdown = 0,05", "not '0,05'"),
        (b"max_slowdown = nan", "not 'nan'"),
        (b"max_slowdwon = 0.1", "line 1: max_slowdwon: is no setting"),
        (b"compare = true\ncompare = false", "line 2: compare: is given twice"),
        (b"version = 2\nnew = 1", "line 1: version: this tmpc reads only 1"),
        (b"[night]", "[night]: must be [battery] or [mains]"),
        (b"max_slowdown: 0.1", "must be of the form key = value"),
        (b"max_slowdown = 0.1\0", "is not text"),
        pytest.param(b"#" * 70_000, "File too large", id="large"),
    ],
)
def test_a_bad_edit_keeps_the_old_settings_and_says_why(service, content, cause):
    set_budget(service, 0.2)
    status = after_saving(service, content, lambda status: status["settings_error"])
    assert status["max_slowdown"] == 0.2
    assert status["settings_error"].startswith(f"{service.settings}: ")
    assert cause in status["settings_error"]
    assert service.log.read_text().count(status["settings_error"]) == 1


def test_a_start_with_a_mistake_keeps_the_sound_lines(tmp_path):
    service = Service(tmp_path, ThreeClocks(tmp_path).profile_path)
    lines = ["compar = true", "max_slowdown = 0.2", "[battery", "max_prefill_slowdown = 0.5"]
    lines += ["[mains]", "temperature_limit_c = 70"]
    service.settings.parent.mkdir(mode=0o700)
    service.settings.write_text("\n".join([*lines, "[night]", "max_prefill_slowdown = 1"]))
    with service:
        status = service.wait_for(lambda status: status["settings_error"])
        later = after_saving(service, b"\nx = 1", lambda now: "line 2" in now["settings_error"])
    assert later["max_slowdown"] == 0.2
    assert "line 1: compar: is no setting" in status["settings_error"]
    assert (status["max_slowdown"], status["max_prefill_slowdown"]) == (0.2, None)
    assert status["comparison"]["state"] == "off"  # as the temperature limit is in force


def test_a_new_budget_keeps_what_was_learned(service):
    set_budget(service, 0.05)
    with service.connect(b"tiny") as connection:

        def has_learned(status):
            connection.send(wire.message(wire.EVENTS, wire.record(wire.DECODE_START)))
            return status["models"] and status["models"][0]["steps"] >= 5

        (before,) = service.wait_for(has_learned)["models"]
        (after,) = set_budget(service, 0.1)["models"]
    assert after["steps"] >= before["steps"]


def test_prefill_has_a_budget_of_its_own_only_if_one_is_set(service):
    text = "max_slowdown = {}\nmax_prefill_slowdown = 0"
    assert set_budget(service, 0.06, text)["max_prefill_slowdown"] == 0
    assert set_budget(service, 0.07)["max_prefill_slowdown"] is None


def test_the_comparison_stops_on_request_or_with_a_temperature_limit(service):
    for budget, line, state in [
        (0.01, "compare = false", "off"),
        (0.02, "", "measuring"),
        (0.03, "temperature_limit_c = 70", "off"),
    ]:
        status = set_budget(service, budget, "max_slowdown = {}\n" + line)
        assert status["comparison"]["state"] == state


@pytest.mark.slow
def test_the_budget_follows_the_battery_by_itself(service, board):
    def supply(name, **nodes):
        device_trees.write(board.root, f"sys/class/power_supply/{name}", type="Battery", **nodes)

    supply("mouse", scope="Device", status="Discharging")
    set_budget(service, 0.04, "max_slowdown = {}\n[battery]\nmax_slowdown = 0.25")
    supply("BAT0", status="Discharging")
    assert service.wait_for(lambda status: status["on_battery"])["max_slowdown"] == 0.25
    supply("BAT0", status="Charging")
    assert service.wait_for(lambda status: not status["on_battery"])["max_slowdown"] == 0.04


@pytest.mark.slow
def test_a_temperature_limit_is_refused_without_a_thermometer(tmp_path):
    other = ThreeClocks(tmp_path)
    replace(other.profile, thermometer=None).save(other.profile_path)
    with Service(tmp_path, other.profile_path) as service:
        content = b"[battery]\ntemperature_limit_c = 70"
        status = after_saving(service, content, lambda status: status["settings_error"])
    assert status["settings_error"].endswith("the profile has no thermometer")
