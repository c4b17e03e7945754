"""The coordinates in which TSGM diffuses h_t, given h_{t-1}.

A latent differs from the last by very little, and mostly in a few directions. So the network is given the
innovation  u = S^(-1/2) (h_t - forecast(h_{t-1})),  where the forecast is the best affine one and S the
covariance of its error. Given h_{t-1} the map is affine and invertible: it changes how easily
p(h_t | h_{t-1}) is learned, not what is learned. The first step, from h_0 = 0, has a map of its own.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

VARIANCE_FLOOR = 1e-3
"""As a share of the mean variance. Directions that hardly vary are not stretched to full size."""


class Whitening(NamedTuple):
    centre: Float[Array, " latent"]
    to_context: Float[Array, "latent latent"]
    forecast: Float[Array, "latent latent"]
    offset: Float[Array, " latent"]
    whiten: Float[Array, "latent latent"]
    colour: Float[Array, "latent latent"]

    def context(self, previous: Float[Array, "batch latent"]) -> Array:
        """h_{t-1} as the network sees it."""
        return (previous - self.centre[None]) @ self.to_context

    def innovation(self, latent: Array, context: Array) -> Array:
        return (latent - self.offset[None] - context @ self.forecast) @ self.whiten

    def latent(self, innovation: Array, context: Array) -> Array:
        return innovation @ self.colour + self.offset[None] + context @ self.forecast


def no_whitening(size: int) -> Whitening:
    """The paper's choice: diffuse h_t itself."""
    zeros, eye = jnp.zeros(size), jnp.eye(size)
    return Whitening(zeros, eye, jnp.zeros_like(eye), zeros, eye, eye)


def fit_first_whitening(latent: Float[Array, "pair latent"]) -> Whitening:
    """Shows h_0 to the network as all ones, since zeros would pass for an average later latent."""
    whitening, offset = no_whitening(latent.shape[1]), latent.mean(0)
    whiten, colour = _roots(latent - offset[None])
    return whitening._replace(centre=whitening.centre - 1, offset=offset, whiten=whiten, colour=colour)


def fit_whitening(previous: Float[Array, "pair latent"], latent: Float[Array, "pair latent"]) -> Whitening:
    centre, offset = previous.mean(0), latent.mean(0)
    to_context, _ = _roots(previous - centre[None])
    context, target = (previous - centre[None]) @ to_context, latent - offset[None]
    gram = context.T @ context / len(context) + 1e-4 * jnp.eye(len(centre))
    forecast = jnp.linalg.solve(gram, context.T @ target / len(context))
    return Whitening(centre, to_context, forecast, offset, *_roots(target - context @ forecast))


def _roots(centred: Array) -> tuple[Array, Array]:
    """The covariance to the powers -1/2 and 1/2."""
    values, vectors = jnp.linalg.eigh(centred.T @ centred / len(centred))
    roots = jnp.sqrt(jnp.maximum(values, 0) + VARIANCE_FLOOR * values.mean() + 1e-12)[None]
    return (vectors / roots) @ vectors.T, (vectors * roots) @ vectors.T
