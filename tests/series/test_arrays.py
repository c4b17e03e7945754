import numpy as np
import pytest

import sgm_jax


def test_a_single_channel_keeps_its_steps_and_resets():
    rng = np.random.default_rng(0)
    wear = np.zeros((300, 24, 1), np.float32)
    wear[:, 0] = rng.integers(0, 100, (300, 1))
    for t in range(1, 24):
        wear[:, t] = np.where(wear[:, t - 1] > 100, 0, wear[:, t - 1] + rng.choice([2, 5], (300, 1)))
    windows = sgm_jax.fit_series(wear, steps=400).sample_array(300, seed=0)
    assert windows.shape == wear.shape and windows.dtype == np.float32
    steps, reset = np.diff(windows, axis=1), windows[:, 1:] == 0
    assert (np.isin(steps, [2, 5]) | reset).mean() > 0.98
    assert reset.mean() == pytest.approx((wear[:, 1:] == 0).mean(), rel=0.3)
