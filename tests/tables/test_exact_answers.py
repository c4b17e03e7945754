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
    return sgm_jax.fit_table(FRAME, steps=2000)


def test_moments(model, assert_within_noise):
    assert len(model.weights["distilled_steps"]) <= 4
    rows, deviations = model.sample(8000, seed=0), np.sqrt(np.diag(COVARIANCE))
    # The training rows' noise adds to the sample's.
    noise = np.sqrt(1 / len(FRAME) + 1 / len(rows))
    assert_within_noise(rows.mean(), MEAN, deviations * noise)
    assert_within_noise(rows.std(), deviations, deviations * noise / np.sqrt(2))
    pairs = np.triu_indices(3, 1)
    correlations = (COVARIANCE / np.outer(deviations, deviations))[pairs]
    assert_within_noise(np.arctanh(rows.corr().to_numpy()[pairs]), np.arctanh(correlations), noise)


def test_conditional_means_and_variances(model, assert_within_noise):
    rows = model.sample(4000, seed=0, given={"a": 12.0})[["b", "c"]]
    gain = COVARIANCE[1:, 0] / COVARIANCE[0, 0]
    deviations = np.sqrt(np.diag(COVARIANCE)[1:] - gain * COVARIANCE[1:, 0])
    noise = np.sqrt(1 / len(FRAME) + 1 / len(rows))
    np.testing.assert_allclose((rows.mean() - MEAN[1:] - 2 * gain) / deviations, 0, atol=0.12)
    assert_within_noise(rows.std(), deviations, deviations * noise / np.sqrt(2))


def test_the_best_guess_is_near_the_conditional_mean(model):
    guesses = model.impute(FRAME.head(500).assign(b=np.nan), best=True, seed=0)["b"]
    assert np.std(guesses - FRAME["b"].head(500)) == pytest.approx(np.linalg.inv(COVARIANCE)[1, 1] ** -0.5, rel=0.12)


def test_log_densities_match_and_go_on_falling_beyond_the_range(model):
    errors = model.log_prob(FRAME.head(500)) - multivariate_normal(MEAN, COVARIANCE).logpdf(FRAME.head(500))
    assert abs(errors.mean()) < 0.05 and errors.std() < 0.3
    far = pd.DataFrame({"a": [14, 20, 50, 1e6], "b": -5.0, "c": 0.0})
    assert model.log_prob(far).diff()[1:].lt(0).all() and model.log_prob(far).equals(model.log_prob(far))
