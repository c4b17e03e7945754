"""The fast series recipe's readers of the past: one of all channels together, and one of each channel alone."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from sgm_jax.networks.autoencoder import GRU
from sgm_jax.networks.layers import dense, gated, zero_dense


class HistoryEncoder(nn.Module):
    """Gives a summary of each row's features, a GRU's state over all of them so far, and a linear forecast."""

    width: int
    state: int
    forecasts: int

    @nn.compact
    def __call__(
        self,
        features: Float[Array, "batch time feature"],
        remembers: Array | None = None,
        state: Float[Array, "batch state"] | None = None,
    ) -> tuple[Array, Array, Array]:
        summary = dense(self.width)(features)
        states = GRU(self.state)(summary, state)
        if remembers is not None:
            # With a memory of earlier seasons, every other feature matters differently.
            features = jnp.concatenate([features, remembers * features], -1)
        forecast = zero_dense(self.forecasts, name="forecast")(features) if self.forecasts else features[..., :0]
        return summary, states, forecast


class ChannelReader(nn.Module):
    """A small network that every channel shares, but for its last layer. It sees too little to single a row out."""

    width: int
    outputs: int

    @nn.compact
    def __call__(self, features: Float[Array, "channel batch feature"]) -> Float[Array, "batch channel output"]:
        own = self.param("own", nn.initializers.zeros, (len(features), 1, 2 * self.width))
        heads = self.param("heads", nn.initializers.zeros, (len(features), self.width, self.outputs))
        return (gated(dense(2 * self.width)(features) + own) @ heads).swapaxes(0, 1)
