"""On a correlated Gaussian table, every question has a closed form."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal

import sgm_jax

MEAN = np.array([10.0, -5.0, 0.0])
COVARIANCE = np.array([[4.0, 1.6, -3.0], [1.6, 1.0, -1.0], [-3.0, -1.0, 9.0]])
FRAME = pd.DataFrame(np.random.default_rng(0).multivariate_normal(MEAN, COVARIANCE, 8000), columns=list("abc"))


@pytest.fixture(scope="module")
def model():
    return sgm_jax.fit_table(FRAME, steps=1000)


def test_moments(model):
    assert len(model.weights["leaps"]) <= 4
    rows = model.sample(8000, seed=0)
    np.testing.assert_allclose(rows.std(), np.sqrt(np.diag(COVARIANCE)), rtol=0.05)
    np.testing.assert_allclose(rows.corr(), FRAME.corr(), atol=0.04)


def test_conditional_means_and_variances(model):
    rows = model.sample(4000, seed=0, given={"a": 12.0})[["b", "c"]]
    gain = COVARIANCE[1:, 0] / COVARIANCE[0, 0]
    deviations = np.sqrt(np.diag(COVARIANCE)[1:] - gain * COVARIANCE[1:, 0])
    np.testing.assert_allclose((rows.mean() - MEAN[1:] - 2 * gain) / deviations, 0, atol=0.12)
    np.testing.assert_allclose(rows.std(), deviations, rtol=0.08)


def test_the_best_guess_is_near_the_conditional_mean(model):
    guesses = model.impute(FRAME.head(500).assign(b=np.nan), best=True, seed=0)["b"]
    assert np.std(guesses - FRAME["b"].head(500)) == pytest.approx(np.linalg.inv(COVARIANCE)[1, 1] ** -0.5, rel=0.12)


def test_log_densities_match_and_go_on_falling_beyond_the_range(model):
    errors = model.log_prob(FRAME.head(500)) - multivariate_normal(MEAN, COVARIANCE).logpdf(FRAME.head(500))
    assert abs(errors.mean()) < 0.05 and errors.std() < 0.3
    far = pd.DataFrame({"a": [14, 20, 50, 1e6], "b": -5.0, "c": 0.0})
    assert model.log_prob(far).diff()[1:].lt(0).all() and model.log_prob(far).equals(model.log_prob(far))
