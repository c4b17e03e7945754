import jax
import jax.numpy as jnp
import numpy as np
from scipy.stats import multivariate_normal

from sgm_jax.diffusion import karras_times, log_likelihood, log_ratio_to_normal

POINTS = np.array([[0.0, 0.0], [1.0, -0.5], [-1.2, 0.9]], np.float32)


def test_exact_likelihood_of_a_mixture(sde, mixture_score):
    means = [[-1.0, 0.5], [1.0, -0.5]]
    expected = np.log(sum(0.5 * multivariate_normal(mean, 0.49).pdf(POINTS) for mean in means))
    score = mixture_score([0.5, 0.5], means, 0.7)
    np.testing.assert_allclose(log_likelihood(sde, score, POINTS), expected, atol=0.01)
    np.testing.assert_allclose(log_likelihood(sde, score, POINTS, times=karras_times(sde, 100)), expected, atol=0.02)


def test_hutchinson_is_unbiased_for_a_correlated_gaussian(sde):
    covariance = jnp.array([[1.0, 0.7], [0.7, 1.0]])

    def score(x, s):
        return -x @ jnp.linalg.inv(sde.scale(s) ** 2 * covariance + sde.noise(s) ** 2 * jnp.eye(2))

    estimates = log_likelihood(sde, score, jnp.repeat(POINTS, 2000, 0), key=jax.random.key(0)).reshape(3, -1)
    assert estimates.std(1).min() > 0.1
    np.testing.assert_allclose(estimates.mean(1), multivariate_normal(cov=covariance).logpdf(POINTS), atol=0.07)


def test_the_quick_ratio_matches_a_tightly_correlated_gaussian():
    covariance = np.array([[1.0, 0.98], [0.98, 1.0]], "f")
    points = np.random.default_rng(0).multivariate_normal([0, 0], covariance, 20).astype("f")

    def velocity(u, log_sigma):
        angle = jnp.arctan(jnp.exp(log_sigma))
        cos, sin = jnp.cos(angle), jnp.sin(angle)
        return sin * cos * u @ jnp.linalg.solve(cos**2 * covariance + sin**2 * jnp.eye(2), jnp.eye(2) - covariance)

    expected = multivariate_normal(cov=covariance).logpdf(points) - multivariate_normal(cov=np.eye(2)).logpdf(points)
    np.testing.assert_allclose(log_ratio_to_normal(velocity, points), expected, atol=0.03)
