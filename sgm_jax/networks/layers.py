"""Layers that several networks share. All take any number of leading batch axes, none included."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float


def spread(x: Array, like: Array) -> Array:
    """x with enough leading axes of length one to broadcast against `like`."""
    return x.reshape((1,) * (like.ndim - x.ndim) + x.shape)


def dense(features: int) -> nn.Dense:
    """Starts from uniform numbers, which compile much faster than Flax's truncated normal ones."""
    return nn.Dense(features, kernel_init=nn.initializers.lecun_uniform())


def zero_dense(features: int, use_bias: bool = True, name: str | None = None) -> nn.Dense:
    """A layer that starts at zero, so that its branch starts switched off."""
    return nn.Dense(features, use_bias, kernel_init=nn.initializers.zeros, name=name)


class NoiseEmbedding(nn.Module):
    features: int

    @nn.compact
    def __call__(self, log_sigma: Float[Array, "*batch"]) -> Float[Array, "*batch features"]:
        level = log_sigma[..., None]
        phase = level * spread(jnp.geomspace(0.1, 3.0, 8), level)
        return nn.silu(dense(self.features)(jnp.concatenate([jnp.sin(phase), jnp.cos(phase)], -1)))


def gated(x: Float[Array, "*batch twice"]) -> Float[Array, "*batch width"]:
    """One half of the features gates the other, which lets a layer multiply one input by another."""
    gate, value = jnp.split(x, 2, -1)
    return nn.silu(gate) * value


def normalised(x: Array) -> Array:
    return x * jax.lax.rsqrt(jnp.mean(x * x, -1, keepdims=True) + 1e-6)


class ResidualMLP(nn.Module):
    blocks: int

    @nn.compact
    def __call__(self, h: Float[Array, "*batch width"]) -> Float[Array, "*batch width"]:
        width = h.shape[-1]
        for _ in range(self.blocks):
            h += zero_dense(width, use_bias=False)(gated(dense(2 * width)(normalised(h))))
        return h
