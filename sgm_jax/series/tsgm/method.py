"""TSGM's two losses and its recursive sampler.

An autoencoder turns rows x_1..x_T into latents h_1..h_T, and a score network M(s, h_t^s, h_{t-1}) learns
p(h_t | h_{t-1}) with h_0 = 0:

    L_ed    = E |d(h_t) - x_t|^2                                           (equation 3)
    L_score = E sum_t lambda(s) |M - grad log p(h_t^s | h_t)|^2            (equation 5)

Sampling draws each h_t given the last, then decodes them all.
"""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from sgm_jax.diffusion import ScoreFn, batch_loss, score_from_velocity
from sgm_jax.series.tsgm.settings import TSGM
from sgm_jax.series.tsgm.whitening import Whitening
from sgm_jax.training import Params


def encode(config: TSGM, params: Params, windows: Float[Array, "batch time channel"]) -> Any:
    return config.autoencoder(windows.shape[-1]).apply(params, windows, method="encode")


def reconstruction_loss(config: TSGM, params: Params, windows: Float[Array, "batch time channel"]) -> Array:
    decoded: Any = config.autoencoder(windows.shape[-1]).apply(params, windows)
    return jnp.mean((decoded - windows) ** 2)


def conditional_score(config: TSGM, params: Params, context: Array) -> ScoreFn:
    def velocity(u: Array, log_sigma: Array) -> Any:
        return config.unet().apply(params, u, log_sigma, context)

    return score_from_velocity(config.process(), velocity)


def consecutive(latents: Float[Array, "batch time latent"]) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
    """The pairs (h_{t-1}, h_t): those with t = 1, and all the later ones."""
    size = latents.shape[-1]
    first = latents[:, 0]
    return (jnp.zeros_like(first), first), (latents[:, :-1].reshape(-1, size), latents[:, 1:].reshape(-1, size))


def score_loss(
    config: TSGM, params: Params, whitenings: tuple[Whitening, Whitening], latents: Array, key: Array, pairs: int | None
) -> Array:
    pick_key, loss_key = jax.random.split(key)
    first, later = consecutive(latents)
    if pairs is not None:
        picked = jax.random.randint(pick_key, (pairs * len(latents),), 0, len(later[0]))
        later = later[0][picked], later[1][picked]
    contexts = [
        whitening.context(previous) for whitening, (previous, _) in zip(whitenings, (first, later), strict=True)
    ]
    targets = [whitenings[0].innovation(first[1], contexts[0]), whitenings[1].innovation(later[1], contexts[1])]
    score_given = partial(conditional_score, config, params)
    x, context = jnp.concatenate(targets), jnp.concatenate(contexts)
    return batch_loss(loss_key, config.process(), score_given, x, context, config.train.objective).mean()


def generate(
    config: TSGM, weights: dict[str, Any], key: Array, count: int, length: int, channels: int
) -> Float[Array, "count length channels"]:
    whitenings = Whitening(**weights["whitenings"])

    def step(previous: Array, inputs: tuple[Array, Array]) -> tuple[Array, Array]:
        key, t = inputs
        whitening = jax.tree.map(lambda pair: pair[jnp.minimum(t, 1)], whitenings)
        context = whitening.context(previous)
        score = conditional_score(config, weights["score"], context)
        latent = whitening.latent(config.sampler(key, config.process(), score, previous.shape), context)
        return latent, latent

    start = jnp.zeros((count, config.network.d_in))
    _, latents = jax.lax.scan(step, start, (jax.random.split(key, length), jnp.arange(length)))
    rows: Any = config.autoencoder(channels).apply(weights["autoencoder"], latents.swapaxes(0, 1), method="decode")
    return rows
