"""TSGM's recurrent autoencoder:  h_t = e(h_{t-1}, x_t)  from h_0 = 0,  and  x_t = d(h_t)."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float


class GRU(nn.Module):
    """The input's share of every gate is one matmul over all steps, outside the recurrence."""

    features: int

    @nn.compact
    def __call__(
        self, x: Float[Array, "batch time channel"], state: Array | None = None
    ) -> Float[Array, "batch time features"]:
        recurrent = self.param("recurrent", nn.initializers.orthogonal(), (self.features, 3 * self.features))

        def step(state: Array, driven: Array) -> tuple[Array, Array]:
            reset, keep, new = jnp.split(driven, 3, -1)
            h_reset, h_keep, h_new = jnp.split(state @ recurrent, 3, -1)
            candidate = jnp.tanh(new + nn.sigmoid(reset + h_reset) * h_new)
            state = candidate + nn.sigmoid(keep + h_keep) * (state - candidate)
            return state, state

        driven = nn.Dense(3 * self.features, name="input")(x.swapaxes(0, 1))
        first = jnp.zeros((len(x), self.features)) if state is None else state
        _, states = jax.lax.scan(step, first, driven)
        return states.swapaxes(0, 1)


class RNNAutoencoder(nn.Module):
    channels: int
    latent: int

    def setup(self) -> None:
        self.recurrence = GRU(self.latent)
        self.shortcut = nn.Dense(self.latent, kernel_init=nn.initializers.orthogonal())
        self.readout = nn.Dense(self.channels)

    def encode(self, x: Float[Array, "batch time channel"]) -> Float[Array, "batch time latent"]:
        # A slow series moves by a thousandth of its range a step. The linear path keeps that much precision.
        return self.recurrence(x) + self.shortcut(x)

    def decode(self, h: Float[Array, "*batch latent"]) -> Float[Array, "*batch channel"]:
        return self.readout(h)

    def __call__(self, x: Float[Array, "batch time channel"]) -> Float[Array, "batch time channel"]:
        return self.decode(self.encode(x))
