"""Denoising score matching: the expectation over s and z of  lambda(s) (score(m x + d z, s) + z / d)^2."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import jax
import jax.numpy as jnp
from annotated_types import Ge
from jax import Array
from jaxtyping import Float

from sgm_jax.diffusion.sde import SDE, ScoreFn
from sgm_jax.runtime.settings import Checked, checked

Weighting = Literal["noise", "likelihood", "velocity"]
EARLIEST_TIME = 1e-5


def loss_weight(sde: SDE, s: Array, weighting: Weighting) -> Array:
    """lambda(s): d^2, g^2, or the one that makes the loss a plain squared error of the velocity."""
    match checked("weighting", weighting, Weighting):
        case "noise":
            return sde.noise(s) ** 2
        case "likelihood":
            return sde.diffusion(s) ** 2
        case _:
            return sde.noise(s) ** 2 * (1 + sde.sigma(s) ** 2)


def example_loss(
    sde: SDE,
    score: ScoreFn,
    x: Float[Array, " dim"],
    s: Float[Array, ""],
    z: Float[Array, " dim"],
    weighting: Weighting = "noise",
) -> Float[Array, " dim"]:
    """One example's loss in each coordinate, at a given time and noise."""
    error = score(sde.scale(s) * x + sde.noise(s) * z, s) + z / sde.noise(s)
    return loss_weight(sde, s, weighting) * error**2


@dataclass(frozen=True)
class Objective(Checked):
    """Which noise levels training visits, and how it weighs them. The default is Song et al.'s."""

    weighting: Weighting = "noise"
    log_sigma: tuple[float, Annotated[float, Ge(0)]] | None = None
    """Mean and deviation of a normal log sigma (Karras et al. 2022). With None, s is uniform."""

    def draw_times(self, key: Array, sde: SDE, count: int) -> Float[Array, " count"]:
        if self.log_sigma is None:
            return jax.random.uniform(key, (count,), minval=EARLIEST_TIME)
        mean, deviation = self.log_sigma
        sigma = jnp.exp(mean + deviation * jax.random.normal(key, (count,)))
        return jnp.clip(sde.time_at(sigma), EARLIEST_TIME, 1)


def batch_loss(
    key: Array,
    sde: SDE,
    score_given: Callable[[Any], ScoreFn],
    x: Float[Array, "batch dim"],
    context: Any = None,
    objective: Objective = Objective(),
) -> Float[Array, "batch dim"]:
    """`example_loss` for every row, each at its own random time. Row i is scored by score_given(context[i])."""
    time_key, noise_key = jax.random.split(key)

    def loss(x: Array, s: Array, z: Array, context: Any) -> Array:
        return example_loss(sde, score_given(context), x, s, z, objective.weighting)

    times = objective.draw_times(time_key, sde, len(x))
    return jax.vmap(loss)(x, times, jax.random.normal(noise_key, x.shape), context)
