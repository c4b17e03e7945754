"""STaSy's score network (Kim et al. 2023):  h_i = ELU([H_i(h_{i-1}, c); h_{i-1}]),  with c the noise level."""

from typing import Literal

import flax.linen as nn
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from sgm_jax.networks.layers import broadcastable, zero_dense

LayerType = Literal["concatsquash", "squash", "concat"]


class ConditionedLayer(nn.Module):
    """concat: W h + b + w c.  squash: (W h + b) sigmoid(u c + u_0).  concatsquash: the same, plus w c."""

    features: int
    layer_type: LayerType

    @nn.compact
    def __call__(self, h: Array, level: Array) -> Array:
        h = nn.Dense(self.features, name="linear")(h)
        if self.layer_type != "concat":
            h *= broadcastable(nn.sigmoid(nn.Dense(self.features, name="gate")(level[..., None])), h)
        if self.layer_type != "squash":
            h += broadcastable(nn.Dense(self.features, use_bias=False, name="shift")(level[..., None]), h)
        return h


class TabularMLP(nn.Module):
    widths: tuple[int, ...]
    layer_type: LayerType = "concatsquash"

    @nn.compact
    def __call__(self, x: Float[Array, "*batch dim"], level: Array) -> Float[Array, "*batch dim"]:
        h = x
        for index, width in enumerate(self.widths):
            layer = ConditionedLayer(width, self.layer_type, name=f"layer_{index}")
            h = nn.elu(jnp.concatenate([layer(h, level), h], -1))
        return zero_dense(x.shape[-1], "output")(h)
