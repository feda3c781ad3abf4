"""What a plain `tmpc run` says that it saved, on a fake Jetson whose stock clock is the top."""

import device_trees
import pytest
from shim_programs import (
    SHARED,
    StretchingJetson,
    build,
    decoder_on_fake_driver,
    printed,
    tmpc_json,
)

pytestmark = pytest.mark.slow


@pytest.fixture
def run(tmp_path, monkeypatch):
    """A token takes half a second of virtual time."""
    jetson = StretchingJetson(tmp_path, monkeypatch)
    preloads = [build("virtual_time", *SHARED), build("stretch_tokens", *SHARED)]
    rails = jetson.root / device_trees.ORIN_RAILS
    monkeypatch.setenv("STRETCH_SENSOR", str(rails / "curr1_input"))
    monkeypatch.setenv("STRETCH_CLOCK", str(jetson.clock.with_name("max_freq")))

    def run(tokens, *flags):
        command = [decoder_on_fake_driver(), tokens, 1]
        (rails / "curr1_input").write_text("1000\n")
        with monkeypatch.context() as patch:
            patch.setenv("LD_PRELOAD", ":".join(preloads))
            return tmpc_json("--profile", jetson.profile, *flags, "--", *command)

    return run


def test_a_long_run_measures_what_a_run_without_stock_work_saves(run):
    unmeasured, truth = run(1000, "--no-compare")
    assert unmeasured["saving"] is unmeasured["comparison"] is None
    assert "Saving" not in truth
    answer, err = run(3000)
    for name in ("saving", "slowdown"):
        assert answer[name]["value"] == pytest.approx(printed(f"true_{name}", truth), abs=0.01)
    assert f"tmpc: Saving: {answer['saving']['value']:.1%} (" in err
    assert 0.7 < printed("true_saving", err) / printed("true_saving", truth) < 0.98


def test_a_short_run_is_wholly_governed_and_says_that_it_cannot_tell(run):
    (answer, err), (_, alone) = run(300), run(300, "--no-compare")
    assert printed("true_saving", err) == printed("true_saving", alone) > 0.1
    assert answer["saving"] is None
    assert "Saving: not known yet" in err
    assert "too short to tell" in err


@pytest.mark.parametrize("flags", [("--temperature-limit", 70), ("--law", "turboinfer")])
def test_a_heat_limit_and_the_papers_law_never_hand_work_to_the_stock_governor(run, flags):
    answer, _ = run(4, *flags)
    assert (answer["tokens"], answer["comparison"]) == (4, None)
