"""STaSy's self-paced learning: easy rows first, with soft weights.

With l_i a row's loss and Q the losses' quantile function, the weights minimise

    sum v_i l_i + (Q(beta) - Q(alpha)) sum v_i^2 / 2 - Q(beta) sum v_i      over 0 <= v_i <= 1.
"""

import math
from dataclasses import dataclass
from typing import Annotated

import jax
import jax.numpy as jnp
from annotated_types import Ge, Le
from jax import Array
from jax.typing import ArrayLike
from jaxtyping import Float
from pydantic import PositiveInt

from sgm_jax.runtime.settings import Checked


def self_paced_weights(losses: Float[Array, " batch"], alpha: ArrayLike, beta: ArrayLike) -> Float[Array, " batch"]:
    """1 up to Q(alpha), falling in a straight line to 0 at Q(beta). No gradient flows through them."""
    losses = jax.lax.stop_gradient(losses)
    easy, hard = jnp.quantile(losses, jnp.array([alpha, beta]))
    # Once alpha and beta reach 1 the line has no width, and the first case covers every row.
    return jnp.where(losses <= easy, 1, jnp.clip((hard - losses) / jnp.maximum(hard - easy, 1e-30), 0, 1))


@dataclass(frozen=True)
class SelfPaced(Checked):
    """With alpha = 1, every row has full weight from the start."""

    alpha: Annotated[float, Ge(0), Le(1)] = 0.25
    beta: Annotated[float, Ge(0), Le(1)] = 0.95
    steps: PositiveInt = 10_000
    """S, the pace at which both thresholds rise."""

    def thresholds(self, step: ArrayLike) -> tuple[Array, Array]:
        def rise(start: float) -> Array:
            return jnp.minimum(1, start + jnp.log1p(step / self.steps * (math.e - 1) * (1 - start)))

        return rise(self.alpha), rise(self.beta)

    def loss(self, losses: Float[Array, " batch"], step: ArrayLike) -> Array:
        return jnp.mean(self_paced_weights(losses, *self.thresholds(step)) * losses)
