"""TSGM's conditional score network: a U-Net that convolves along the latent vector."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from sgm_jax.networks.layers import (
    NOISE_FREQUENCIES,
    Frequencies,
    NoiseEmbedding,
    ResidualMLP,
    broadcastable,
    zero_dense,
)


def neighbourhoods(x: Float[Array, "*batch length channel"]) -> Float[Array, "*batch length 3*channel"]:
    """Each position beside its two neighbours, so that a dense layer on top is a convolution of width 3.

    On a CPU, the gradient of `lax.conv` inside a compiled loop is many times slower than this.
    """
    padded = jnp.pad(x, [(0, 0)] * (x.ndim - 2) + [(1, 1), (0, 0)])
    return jnp.concatenate([padded[..., :-2, :], x, padded[..., 2:, :]], -1)


class ConvBlock(nn.Module):
    @nn.compact
    def __call__(self, h: Array, time: Array) -> Array:
        shift = broadcastable(nn.Dense(h.shape[-1], name="shift")(time)[..., None, :], h)
        return h + zero_dense(h.shape[-1], "convolution")(neighbourhoods(nn.silu(h + shift)))


class UNet(nn.Module):
    """Each level halves the length. At the bottom, dense blocks let every coordinate see every other."""

    channels: tuple[int, ...]
    """One entry a level: its length is the depth."""
    time_features: int
    blocks: int
    """Convolutions at each level, on the way down and again on the way up."""
    middle_width: int
    middle_blocks: int
    noise_frequencies: Frequencies = NOISE_FREQUENCIES

    @nn.compact
    def __call__(
        self, x: Float[Array, "*batch latent"], log_sigma: Array, previous: Float[Array, "*batch latent"]
    ) -> Float[Array, "*batch latent"]:
        *batch, size = x.shape
        time = NoiseEmbedding(self.time_features, self.noise_frequencies, name="noise")(log_sigma)
        padding = -size % 2 ** (len(self.channels) - 1)
        h = jnp.pad(jnp.stack([x, previous], -1), [(0, 0)] * len(batch) + [(0, padding), (0, 0)])

        skips = []
        for level, channels in enumerate(self.channels):
            h = nn.Dense(channels, name=f"down_{level}")(h.reshape(*batch, h.shape[-2] // 2, -1) if level else h)
            if level == 0:
                # Unlike pixels, latent coordinates are not interchangeable.
                h += broadcastable(self.param("position", nn.initializers.normal(0.1), h.shape[-2:]), h)
            for block in range(self.blocks):
                h = ConvBlock(name=f"down_{level}_block_{block}")(h, time)
            skips.append(h)

        flat = h.reshape(*batch, -1)
        middle = nn.Dense(self.middle_width, name="middle_input")(flat)
        middle += broadcastable(nn.Dense(self.middle_width, name="middle_shift")(time), middle)
        middle = ResidualMLP(self.middle_blocks, name="middle")(middle)
        h += nn.Dense(flat.shape[-1], name="middle_output")(middle).reshape(h.shape)

        for level, skip in reversed(list(enumerate(skips[:-1]))):
            h = skip + nn.Dense(2 * skip.shape[-1], name=f"up_{level}")(h).reshape(skip.shape)
            for block in range(self.blocks):
                h = ConvBlock(name=f"up_{level}_block_{block}")(h, time)
        return zero_dense(1, "output")(h)[..., :size, 0]
