import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from sgm_jax.diffusion import VE, VP, Objective, SubVP, batch_loss, example_loss, score_from_velocity

TIMES = np.array([0.01, 0.2, 0.6, 1.0])


def test_drift_and_diffusion_are_the_published_ones():
    beta, integral = 0.1 + 19.9 * TIMES, 0.1 * TIMES + 9.95 * TIMES**2
    squares = {
        VP(): beta,
        SubVP(): beta * (1 - np.exp(-2 * integral)),
        VE(): 2 * (0.01 * 5000**TIMES) ** 2 * np.log(5000),
    }
    for sde, square in squares.items():
        np.testing.assert_allclose(sde.diffusion(TIMES) ** 2, square, rtol=1e-4)
        np.testing.assert_allclose(sde.drift(jnp.ones(4), TIMES), 0 if sde == VE() else -beta / 2, rtol=1e-4)


def test_time_at_inverts_sigma(sde):
    np.testing.assert_allclose(sde.time_at(sde.sigma(TIMES)), TIMES, rtol=1e-4)


def test_zero_velocity_is_the_score_of_standard_normal_data(sde, mixture_score):
    x = jnp.array([[0.3, -2.0]])
    for s in jnp.array(TIMES):
        score = score_from_velocity(sde, lambda u, _: 0 * u)
        chex.assert_trees_all_close(score(x, s), mixture_score([1.0], [[0.0, 0.0]], 1.0)(x, s), rtol=1e-4)


@pytest.mark.parametrize("weighting", ["noise", "likelihood", "velocity"])
def test_the_exact_score_has_the_closed_form_loss(sde, weighting):
    s = jnp.array(0.3)
    m, d, g = sde.scale(s), sde.noise(s), sde.diffusion(s)
    x, z = jax.random.normal(jax.random.key(0), (2, 40_000, 1))
    losses = jax.vmap(lambda x, z: example_loss(sde, lambda x, _: -x / (m**2 + d**2), x, s, z, weighting))(x, z)
    noise_loss = m**2 / (m**2 + d**2)
    expected = {"noise": noise_loss, "likelihood": noise_loss * g**2 / d**2, "velocity": 1}[weighting]
    assert losses.mean() == pytest.approx(float(expected), rel=0.03)


def test_each_row_is_scored_with_its_own_context(sde):
    centres = jnp.arange(12.0).reshape(6, 2) / 10

    def point_mass(centre):
        return lambda x, s: (sde.scale(s) * centre - x) / sde.noise(s) ** 2

    losses = batch_loss(jax.random.key(0), sde, point_mass, centres, centres, Objective(log_sigma=(0.0, 1.0)))
    chex.assert_shape(losses, (6, 2))
    assert losses.max() < 1e-6
