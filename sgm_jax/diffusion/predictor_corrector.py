"""The predictor-corrector sampler (Song et al. 2021).

A predictor moves one example from time s back to t < s. It takes the score's value and returns the mean and
the deviation of the Gaussian that the next point is drawn from.
"""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from sgm_jax.diffusion.sde import SDE, ScoreFn

Predictor = Callable[[SDE, Array, Array, Array, Array], tuple[Array, Array]]


def euler_maruyama(sde: SDE, x: Array, score: Array, s: Array, t: Array) -> tuple[Array, Array]:
    g = sde.diffusion(s)
    return x - (s - t) * (sde.drift(x, s) - g**2 * score), g * jnp.sqrt(s - t)


def reverse_diffusion(sde: SDE, x: Array, score: Array, s: Array, t: Array) -> tuple[Array, Array]:
    """Mirrors the forward chain's own step from t to s."""
    a, b = sde.transition(t, s)
    return (2 - a) * x + b**2 * score, b


def ancestral(sde: SDE, x: Array, score: Array, s: Array, t: Array) -> tuple[Array, Array]:
    """Draws from the forward chain's posterior, with x_0 at its expected value."""
    a, b = sde.transition(t, s)
    return (x + b**2 * score) / a, b * sde.noise(t) / sde.noise(s)


def langevin(
    x: Float[Array, "batch dim"],
    score: Float[Array, "batch dim"],
    z: Float[Array, "batch dim"],
    snr: float,
    retention: Array | float = 1.0,
) -> Float[Array, "batch dim"]:
    """One corrector step, of size 2 retention (snr |z| / |score|)^2.

    Both norms are means over the batch, as in Song et al.'s code. An example's own score can be near zero in
    few dimensions, which would make its step unbounded.
    """
    noise_norm, score_norm = (jax.vmap(jnp.linalg.norm)(rows).mean() for rows in (z, score))
    size = 2 * retention * (snr * noise_norm / score_norm) ** 2
    return x + size * score + jnp.sqrt(2 * size) * z


def predictor_corrector(
    key: Array,
    sde: SDE,
    score: ScoreFn,
    x: Float[Array, "batch dim"],
    times: Float[Array, " points"],
    predictor: Predictor = reverse_diffusion,
    snr: float = 0.16,
) -> Float[Array, "batch dim"]:
    """Runs x down the falling `times`. The last step adds no noise, and snr = 0 leaves the corrector out."""
    predict = jax.jit(jax.vmap(partial(predictor, sde), in_axes=(0, 0, None, None), out_axes=(0, None)))

    def step(carry: tuple[Array, Array], inputs: tuple[Array, Array, Array]) -> tuple[tuple[Array, Array], None]:
        (x, _), (key, s, t) = carry, inputs
        corrector_key, predictor_key = jax.random.split(key)
        if snr > 0:
            retention = sde.transition(t, s)[0] ** 2
            x = langevin(x, score(x, s), jax.random.normal(corrector_key, x.shape), snr, retention)
        mean, deviation = predict(x, score(x, s), s, t)
        return (mean + deviation * jax.random.normal(predictor_key, x.shape), mean), None

    (_, mean), _ = jax.lax.scan(step, (x, x), (jax.random.split(key, len(times) - 1), times[:-1], times[1:]))
    return mean
