"""TSGM (Lim et al. 2023): its settings, its two losses and its recursive sampler.

An autoencoder turns rows x_1..x_T into latents h_1..h_T, and a score network M(s, h_t^s, h_{t-1}) learns
p(h_t | h_{t-1}) with h_0 = 0:

    L_ed    = E |d(h_t) - x_t|^2                                           (equation 3)
    L_score = E sum_t lambda(s) |M - grad log p(h_t^s | h_t)|^2            (equation 5)

Sampling draws each h_t given the last, then decodes them all.
"""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

import jax
import jax.numpy as jnp
from annotated_types import Ge, Lt
from jax import Array
from jaxtyping import Float
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from sgm_jax.diffusion import Objective, Sampler, ScoreFn, SDEName, batch_loss, named_sde, score_from_velocity
from sgm_jax.networks import RNNAutoencoder, UNet
from sgm_jax.runtime.settings import Checked
from sgm_jax.series.tsgm.whitening import Frame
from sgm_jax.training import Optimiser, Params


@dataclass(frozen=True)
class TSGMNetwork(Checked):
    d_in: PositiveInt = 24
    """The size of a latent."""
    d_t: PositiveInt = 96
    """The size of the diffusion time's embedding."""
    depth: PositiveInt = 4
    channels: PositiveInt = 8
    """At the U-Net's top level. Each level below has twice the last's, up to `max_channels`."""
    max_channels: PositiveInt = 32
    blocks: PositiveInt = 1
    middle_width: PositiveInt = 128
    middle_blocks: NonNegativeInt = 3
    whiten: bool = True
    """Diffuse the whitened innovation (see `latent_frame`) in place of h_t itself."""


@dataclass(frozen=True)
class TSGMTraining(Checked):
    pretrain_steps: NonNegativeInt = 3000
    """iter_pre. With 0, all three networks learn together from scratch: the paper's ablation."""
    steps: PositiveInt = 8000
    """iter_main"""
    use_alt: bool = True
    batch: PositiveInt = 64
    """Windows in a step."""
    pairs: PositiveInt | None = 3
    """How many of a window's later time steps enter L_score, beside its first. With None, all do."""
    objective: Objective = Objective("velocity", log_sigma=(-0.4, 1.6))
    optimiser: Optimiser = Optimiser(rate=3e-3)
    autoencoder_optimiser: Optimiser = Optimiser(rate=3e-3)
    alt_rate: Annotated[float, Ge(0)] = 1e-5
    """The autoencoder's learning rate once it has been pre-trained."""
    held_out: Annotated[float, Ge(0), Lt(0.5)] = 0.04
    """The share of rows, in time blocks, that picks the best checkpoint."""
    validate_every: PositiveInt = 500
    minutes: PositiveFloat | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.pretrain_steps and self.alt_rate == 0:
            # An optimiser needs a rate, and the autoencoder would stand still anyway.
            object.__setattr__(self, "use_alt", False)


@dataclass(frozen=True)
class TSGM(Checked):
    window: Annotated[int, Ge(2)] = 24
    sde: SDEName = "vp"
    network: TSGMNetwork = TSGMNetwork()
    train: TSGMTraining = TSGMTraining()
    sampler: Sampler = Sampler("dpm", steps=12)

    def autoencoder(self, channels: int) -> RNNAutoencoder:
        return RNNAutoencoder(channels, self.network.d_in)

    def unet(self) -> UNet:
        sizes = self.network
        channels = tuple(min(sizes.channels * 2**level, sizes.max_channels) for level in range(sizes.depth))
        return UNet(channels, sizes.d_t, sizes.blocks, sizes.middle_width, sizes.middle_blocks)


def encode(config: TSGM, params: Params, windows: Float[Array, "batch time channel"]) -> Any:
    return config.autoencoder(windows.shape[-1]).apply(params, windows, method="encode")


def reconstruction_loss(config: TSGM, params: Params, windows: Float[Array, "batch time channel"]) -> Array:
    decoded: Any = config.autoencoder(windows.shape[-1]).apply(params, windows)
    return jnp.mean((decoded - windows) ** 2)


def conditional_score(config: TSGM, params: Params, context: Array) -> ScoreFn:
    def velocity(u: Array, log_sigma: Array) -> Any:
        return config.unet().apply(params, u, log_sigma, context)

    return score_from_velocity(named_sde(config.sde), velocity)


def consecutive(latents: Float[Array, "batch time latent"]) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
    """The pairs (h_{t-1}, h_t): those with t = 1, and all the later ones."""
    size = latents.shape[-1]
    first = latents[:, 0]
    return (jnp.zeros_like(first), first), (latents[:, :-1].reshape(-1, size), latents[:, 1:].reshape(-1, size))


def score_loss(
    config: TSGM, params: Params, frames: tuple[Frame, Frame], latents: Array, key: Array, pairs: int | None
) -> Array:
    pick_key, loss_key = jax.random.split(key)
    first, later = consecutive(latents)
    if pairs is not None:
        picked = jax.random.randint(pick_key, (pairs * len(latents),), 0, len(later[0]))
        later = later[0][picked], later[1][picked]
    contexts = [frame.context(previous) for frame, (previous, _) in zip(frames, (first, later), strict=True)]
    targets = [frames[0].innovation(first[1], contexts[0]), frames[1].innovation(later[1], contexts[1])]
    score_given = partial(conditional_score, config, params)
    x, context = jnp.concatenate(targets), jnp.concatenate(contexts)
    return batch_loss(loss_key, named_sde(config.sde), score_given, x, context, config.train.objective).mean()


def generate(
    config: TSGM, weights: dict[str, Any], key: Array, count: int, length: int, channels: int
) -> Float[Array, "count length channels"]:
    frames = Frame(**weights["frames"])

    def step(previous: Array, inputs: tuple[Array, Array]) -> tuple[Array, Array]:
        key, t = inputs
        frame = jax.tree.map(lambda pair: pair[jnp.minimum(t, 1)], frames)
        context = frame.context(previous)
        score = conditional_score(config, weights["score"], context)
        latent = frame.latent(config.sampler(key, named_sde(config.sde), score, previous.shape), context)
        return latent, latent

    start = jnp.zeros((count, config.network.d_in))
    _, latents = jax.lax.scan(step, start, (jax.random.split(key, length), jnp.arange(length)))
    rows: Any = config.autoencoder(channels).apply(weights["autoencoder"], latents.swapaxes(0, 1), method="decode")
    return rows
