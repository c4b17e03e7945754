"""Layers that several networks share. All take any number of leading batch axes, none included.

Every layer has a name, since saved weights are found by it.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

Frequencies = tuple[float, float, int]
"""The lowest, the highest and how many, spaced evenly in their logs."""
NOISE_FREQUENCIES: Frequencies = (0.1, 3.0, 8)


def broadcastable(x: Array, like: Array) -> Array:
    """x with enough leading axes of length one to broadcast against `like`."""
    return x.reshape((1,) * (like.ndim - x.ndim) + x.shape)


def dense(features: int, name: str) -> nn.Dense:
    """Starts from uniform numbers, which compile much faster than Flax's truncated normal ones."""
    return nn.Dense(features, kernel_init=nn.initializers.lecun_uniform(), name=name)


def zero_dense(features: int, name: str, use_bias: bool = True) -> nn.Dense:
    """A layer that starts at zero, so that its branch starts switched off."""
    return nn.Dense(features, use_bias, kernel_init=nn.initializers.zeros, name=name)


def swiglu(x: Float[Array, "*batch twice"]) -> Float[Array, "*batch width"]:
    """One half of the features gates the other, which lets a layer multiply one input by another."""
    gate, value = jnp.split(x, 2, -1)
    return nn.silu(gate) * value


def rms_norm(x: Array) -> Array:
    return x * jax.lax.rsqrt(jnp.mean(x * x, -1, keepdims=True) + 1e-6)


class NoiseEmbedding(nn.Module):
    features: int
    frequencies: Frequencies = NOISE_FREQUENCIES

    @nn.compact
    def __call__(self, log_sigma: Float[Array, "*batch"]) -> Float[Array, "*batch features"]:
        level = log_sigma[..., None]
        phase = level * broadcastable(jnp.geomspace(*self.frequencies), level)
        waves = jnp.concatenate([jnp.sin(phase), jnp.cos(phase)], -1)
        return nn.silu(dense(self.features, "projection")(waves))


class ResidualMLP(nn.Module):
    blocks: int

    @nn.compact
    def __call__(self, h: Float[Array, "*batch width"]) -> Float[Array, "*batch width"]:
        width = h.shape[-1]
        for block in range(self.blocks):
            hidden = swiglu(dense(2 * width, f"expand_{block}")(rms_norm(h)))
            h += zero_dense(width, f"project_{block}", use_bias=False)(hidden)
        return h
