"""The measured saving on the simulator's random boards, under the real law."""

from dataclasses import replace

import numpy as np
import pytest

from experiments.study.proof_trials import HARD, ProofConditions, proof_score

pytestmark = pytest.mark.slow

SEEDS = range(100_000, 100_010)  # the manual's figures come from other seeds


def test_the_interval_covers_the_true_saving_and_is_worth_having():
    scores = [proof_score(seed, ProofConditions(requests=80, gap_s=20.0)) for seed in SEEDS]
    assert np.nansum([score.covers_saving for score in scores]) >= 9
    assert np.nansum([score.covers_slowdown for score in scores]) >= 9
    half_widths = np.nan_to_num([score.half_width for score in scores], nan=np.inf)  # not known yet
    assert np.median(half_widths) < 0.05
    assert np.isnan([score.wrongly_down for score in scores]).all()


def test_a_worse_governor_is_stood_down():
    score = proof_score(SEEDS[0], replace(HARD["a worse governor"], requests=80))
    assert score.saving < -0.1
    assert score.stood_down < 80
