"""Conversions between the score and the other things that a network can predict.

Write a = atan(sigma) and u = x / hypot(m, d), so that u = cos(a) x_0 + sin(a) z has unit variance at every
noise level when x_0 has. The velocity is du/da = cos(a) z - sin(a) x_0 (Salimans and Ho 2022). Its expectation
is zero for standard normal data, so an untrained network that outputs zero is already a sensible model.
"""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array

from sgm_jax.diffusion.sde import SDE, ScoreFn

VelocityFn = Callable[[Array, Array], Array]
"""(u, log sigma) -> expected velocity, shaped like u."""


def score_from_velocity(sde: SDE, velocity: VelocityFn) -> ScoreFn:
    def score(x: Array, s: Array) -> Array:
        m, d = sde.scale(s), sde.noise(s)
        radius = jnp.hypot(m, d)
        return -x / radius**2 - m / (d * radius) * velocity(x / radius, jnp.log(d / m))

    return score


def denoise(sde: SDE, score: ScoreFn, x: Array, s: Array) -> Array:
    """The expected x_0 given x_s, by Tweedie's formula."""
    return (x + sde.noise(s) ** 2 * score(x, s)) / sde.scale(s)
