"""The fast series recipe's memory of the past."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from sgm_jax.networks.autoencoder import GRU


class HistoryEncoder(nn.Module):
    """Gives a summary of each row's features beside a GRU's state over all of them so far."""

    width: int
    state: int

    @nn.compact
    def __call__(
        self, features: Float[Array, "batch time feature"], state: Float[Array, "batch state"] | None = None
    ) -> tuple[Float[Array, "batch time context"], Float[Array, "batch time state"]]:
        summary = nn.Dense(self.width)(features)
        states = GRU(self.state)(summary, state)
        return jnp.concatenate([summary, states], -1), states
