"""Layers that several networks share. All take any number of leading batch axes, none included."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float


def spread(x: Array, like: Array) -> Array:
    """x with enough leading axes of length one to broadcast against `like`."""
    return x.reshape((1,) * (like.ndim - x.ndim) + x.shape)


def zero_dense(features: int) -> nn.Dense:
    """A layer that starts at zero, so that its branch starts switched off."""
    return nn.Dense(features, kernel_init=nn.initializers.zeros)


class NoiseEmbedding(nn.Module):
    features: int

    @nn.compact
    def __call__(self, log_sigma: Float[Array, "*batch"]) -> Float[Array, "*batch features"]:
        level = log_sigma[..., None]
        phase = level * spread(jnp.geomspace(0.1, 3.0, 8), level)
        return nn.silu(nn.Dense(self.features)(jnp.concatenate([jnp.sin(phase), jnp.cos(phase)], -1)))


class ResidualMLP(nn.Module):
    """Residual blocks with a gated hidden layer, which can multiply one input by another."""

    blocks: int

    @nn.compact
    def __call__(self, h: Float[Array, "*batch width"]) -> Float[Array, "*batch width"]:
        width = h.shape[-1]
        for _ in range(self.blocks):
            normed = nn.RMSNorm(use_scale=False)(h)
            h += zero_dense(width)(nn.silu(nn.Dense(width)(normed)) * nn.Dense(width)(normed))
        return h
