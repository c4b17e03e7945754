import numpy as np
import pytest
from scipy.signal import lfilter

from sgm_jax.evaluation.window_scores import score_windows
from sgm_jax.series.windows import all_windows


def windows(seed, memory=0.9):
    rows = lfilter([np.sqrt(1 - memory**2)], [1, -memory], np.random.default_rng(seed).normal(size=(3000, 4)), axis=0)
    return all_windows(rows, 6)


def test_fresh_windows_from_the_same_process_score_as_chance():
    scores = score_windows(windows(0), windows(1), seeds=2)
    assert scores["discriminative"] < 0.06 and scores["copied"] == 0
    assert (scores["texture"], scores["novelty"]) == pytest.approx((0.5, 1), abs=0.08)
    # The other channels tell nothing of the last, so the best forecast is its median.
    last = windows(0)[:, 0, -1]
    assert scores["predictive"] == pytest.approx(np.abs(last - np.median(last)).mean() / np.ptp(last), rel=0.05)


def test_shifted_copies_are_caught():
    scores = score_windows(windows(0), windows(0) + 2, seeds=2)
    assert scores["discriminative"] > 0.4 and scores["copied"] == 1 and scores["novelty"] < 0.01
