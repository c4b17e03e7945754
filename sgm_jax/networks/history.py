"""The fast series recipe's readers of the past: one of all channels together, and one of each channel alone."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from sgm_jax.networks.autoencoder import GRU
from sgm_jax.networks.layers import dense, swiglu, zero_dense


class HistoryEncoder(nn.Module):
    """Gives a projection of each row's features, a GRU's state over all of them so far, and a linear forecast."""

    width: int
    state_width: int
    forecasts: int

    @nn.compact
    def __call__(
        self,
        features: Float[Array, "batch time feature"],
        seasonal_weight: Float[Array, "batch time 1"] | None = None,
        state: Float[Array, "batch state"] | None = None,
    ) -> tuple[Float[Array, "batch time width"], Float[Array, "batch time state"], Float[Array, "batch time forecast"]]:
        projection = dense(self.width, "projection")(features)
        states = GRU(self.state_width, name="gru")(projection, state)
        if seasonal_weight is not None:
            # With a memory of earlier seasons, every other feature matters differently.
            features = jnp.concatenate([features, seasonal_weight * features], -1)
        forecast = zero_dense(self.forecasts, "forecast")(features) if self.forecasts else features[..., :0]
        return projection, states, forecast


class ChannelReader(nn.Module):
    """A small network that every channel shares, but for its last layer. It sees too little to single a row out."""

    width: int
    outputs: int

    @nn.compact
    def __call__(self, features: Float[Array, "channel batch feature"]) -> Float[Array, "batch channel output"]:
        biases = self.param("biases", nn.initializers.zeros, (len(features), 1, 2 * self.width))
        heads = self.param("heads", nn.initializers.zeros, (len(features), self.width, self.outputs))
        hidden = swiglu(dense(2 * self.width, "shared")(features) + biases)
        return (hidden @ heads).swapaxes(0, 1)
