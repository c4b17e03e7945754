import numpy as np
import pytest
from scipy.optimize import minimize

from sgm_jax.training import SelfPaced, self_paced_weights


@pytest.mark.parametrize("seed", range(4))
def test_the_weights_minimise_the_regularised_loss(seed):
    rng = np.random.default_rng(seed)
    losses, alpha, beta = rng.lognormal(size=40), rng.uniform(0.1, 0.5), rng.uniform(0.6, 1)
    easy, hard = np.quantile(losses, [alpha, beta])
    best = minimize(
        lambda v: v @ losses + (hard - easy) * v @ v / 2 - hard * v.sum(),
        np.full(40, 0.5),
        bounds=[(0, 1)] * 40,
        tol=1e-12,
    )
    np.testing.assert_allclose(self_paced_weights(losses, alpha, beta), best.x, atol=1e-3)


def test_the_schedule_rises_from_its_start_and_ends_with_full_weights():
    pace, losses = SelfPaced(0.2, 0.9, steps=100), np.arange(1.0, 11.0)
    assert pace.thresholds(0) == pytest.approx((0.2, 0.9))
    assert pace.thresholds(30)[0] == pytest.approx(0.2 + np.log(1 + 0.3 * (np.e - 1) * 0.8))
    for step in (100, 10**6):
        assert pace.loss(losses, step) == pytest.approx(losses.mean())
