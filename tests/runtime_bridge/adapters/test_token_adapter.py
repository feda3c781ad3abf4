"""What needs no stack: the token-level adapter, and the timer for asynchronous queues."""

import subprocess
import sys
import time

import pytest
from c_programs import ROOT
from recordings import kernels_of, models_of, outline, steps_of
from stretched_devices import Queue

from runtime_bridge import Session
from runtime_bridge.adapters import Adapter, attach
from runtime_bridge.adapters.timers import EventTimer
from tmpc.errors import InputError

pytestmark = pytest.mark.filterwarnings("error::runtime_bridge.SessionWarning")


def test_a_stream_passes_through_as_one_request_however_it_ends(tmp_path, capsys):
    def failing():
        yield "x"
        raise KeyError("the host's own")

    with Session(trace=tmp_path / "t") as session, Adapter(session) as adapter:
        assert list(adapter.stream("abc")) == ["a", "b", "c"]
        for _ in adapter.stream("abc"):
            break
        with pytest.raises(KeyError, match="host's own"):
            list(adapter.stream(failing()))
    assert outline(tmp_path / "t") == "(ttt)(t)(t)"
    assert capsys.readouterr().err == ""


def test_only_the_outermost_request_counts_and_a_detached_adapter_is_silent(tmp_path):
    with Session(trace=tmp_path / "t") as session:
        with Adapter(session) as adapter, adapter.request():
            list(adapter.stream("ab"))
            adapter.token_end()
        assert list(adapter.stream("ab")) == ["a", "b"]
        adapter.detach()
    assert outline(tmp_path / "t") == "(ttt)"


def test_a_requests_first_token_is_its_prefill(tmp_path):
    with Session(trace=tmp_path / "t") as session:
        list(Adapter(session, name="one").stream("abc", prompt_tokens=40))
        with Adapter(session, name="other") as adapter, adapter.request(prompt_tokens=7):
            adapter.token_end()
            adapter.token_end()
    one = [("prefill", 40, 0), ("decode", 1, 40), ("decode", 1, 41)]
    assert steps_of(tmp_path / "t") == [*one, ("prefill", 7, 0), ("decode", 1, 7)]
    assert (len(set(models_of(tmp_path / "t"))), session.stats.tokens) == (2, 5)


def test_wrong_arguments_are_named():
    with Session() as session, pytest.raises(InputError, match=r"model: a str .*torch\.nn\.Module"):
        attach("model.gguf", session)
    with pytest.raises(InputError, match="session: must be"):
        Adapter("run.trace")


def test_no_stack_is_imported():
    script = "import sys, runtime_bridge.adapters; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).split()
    assert "runtime_bridge.adapters" in loaded
    assert not {"torch", "tvm", "llama_cpp", "onnxruntime", "transformers"} & set(loaded)


def test_events_give_times_of_execution_and_not_of_submission(tmp_path):
    device, truth = Queue(), []

    def kernel():
        began_s = time.monotonic()
        time.sleep(0.05)
        truth.append((began_s, time.monotonic()))

    with Session(trace=tmp_path / "t") as session:
        timer = EventTimer(session, device, None)
        for name in "abcd":  # the second pass finds the queue busy, and keeps the first's anchor
            timer.start(name)
            device.submit(kernel)
            if name in "bd":
                timer.end()
        device.drain()
        timer.collect()
    device.close()
    runs = kernels_of(tmp_path / "t")
    assert [run.name for run in runs] == list("abcd")
    assert device.waits == 1
    for run, (began_s, ended_s) in zip(runs, truth, strict=True):
        assert run.end_s - run.start_s >= ended_s - began_s
        assert run.end_s == pytest.approx(ended_s, abs=0.04)
