"""The fast series recipe's memory of the past."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from sgm_jax.networks.autoencoder import GRU
from sgm_jax.networks.layers import dense, zero_dense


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
    ) -> tuple[Float[Array, "batch time context"], Float[Array, "batch time state"]]:
        summary = dense(self.width)(features)
        states = GRU(self.state)(summary, state)
        if remembers is not None:
            # With a memory of earlier seasons, every other feature matters differently.
            features = jnp.concatenate([features, remembers * features], -1)
        forecast = [zero_dense(self.forecasts, name="forecast")(features)] if self.forecasts else []
        return jnp.concatenate([summary, states, *forecast], -1), states
