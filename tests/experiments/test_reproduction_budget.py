"""A budget that looks like a percentage is pointed out before the long run starts."""

import pytest

from experiments.reproduction import reproduce


@pytest.mark.parametrize(
    ("budget", "note"),
    [(5, "tmpc: max_slowdown=5 allows 500% more time; 5% is 0.05\n"), (0.1, "")],
)
def test_a_budget_in_percent_gets_a_note(budget, note, tmp_path, monkeypatch, capsys):
    def interrupt(**_):
        raise KeyboardInterrupt

    monkeypatch.setattr("experiments.sweeps.Cluster", interrupt)
    with pytest.raises(KeyboardInterrupt):
        reproduce(tmp_path, quick=True, settings={"max_slowdown": budget})
    assert capsys.readouterr().err == note
