import os
import signal

import pytest
from c_programs import CORE, ROOT, build_c, output_of

LONG_TESTS = ("packaging", "slow", "stacks", "system")
LONG_LIMIT_S = 3600


def pytest_configure():
    """A background job, or nohup, ignores signals that tests send to their children. Children
    inherit an ignored signal, but not a handler that does nothing."""
    for name in ("SIGINT", "SIGHUP", "SIGQUIT", "SIGTERM", "SIGTSTP"):
        if (number := getattr(signal, name, None)) and signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def pytest_collection_modifyitems(items):
    for item in items:
        if "benchmarks" in item.path.parts or any(map(item.get_closest_marker, LONG_TESTS)):
            item.add_marker(pytest.mark.timeout(LONG_LIMIT_S))


@pytest.fixture(autouse=True)
def _repeat_the_time_limit():
    """A test that is out of time may block again as it unwinds, as `with Popen()` does."""
    if hasattr(signal, "setitimer") and (left_s := signal.getitimer(signal.ITIMER_REAL)[0]):
        signal.setitimer(signal.ITIMER_REAL, left_s, 10)


@pytest.fixture(scope="session", autouse=True)
def _private_environment(tmp_path_factory):
    """Keeps locks and journals out of the machine's own folder, and its service out of reach."""
    os.environ.pop("CUDA_VISIBLE_DEVICES", None)  # it would hide the fake GPUs
    os.environ["TMPC_STATE_DIR"] = str(tmp_path_factory.mktemp("state"))
    os.environ["TMPC_SERVICE"] = str(tmp_path_factory.mktemp("absent") / "s")


@pytest.fixture
def run_c_driver(tmp_path):
    """Builds the C core and tests/support/driver.c as strict C99, and returns what it prints."""

    def run(task, *flags):
        sources = [ROOT / "tests/support/driver.c", *CORE]
        return output_of(build_c(tmp_path / "driver", sources, *flags), task)

    return run
