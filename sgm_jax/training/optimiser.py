"""Gradient steps, their schedule and the running average of the weights."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple

import jax
import jax.numpy as jnp
import optax
from annotated_types import Ge, Gt, Lt
from jax import Array
from jaxtyping import Bool, Float, Int
from pydantic import AllowInfNan

from sgm_jax.runtime.arrays import Params, Tensor
from sgm_jax.runtime.compiling import compiled
from sgm_jax.runtime.settings import Checked
from sgm_jax.training.soap import scale_by_soap


class Clock(NamedTuple):
    step: Int[Tensor, ""]
    progress: Float[Tensor, ""]
    """From 0 to 1. Under a time limit it can run ahead of the steps, so that the schedule still ends."""
    cooldown: Bool[Tensor, ""] = False
    """See `Stage.cooldown`."""


class Learner(NamedTuple):
    params: Params
    average: Params
    """The exponential moving average of `params`."""
    optimiser_state: optax.OptState


@dataclass(frozen=True)
class Optimiser(Checked):
    method: Literal["soap", "adam"] = "soap"
    rate: Annotated[float, Gt(0)] = 3e-3
    warmup: Annotated[int, Ge(0)] = 100
    """In steps, and at most a tenth of the schedule."""
    anneal: bool = True
    """Lower the rate in a straight line, to zero at the end."""
    weight_decay: Annotated[float, Ge(0)] = 0.0
    clip: Annotated[float, Gt(0), AllowInfNan()] = 1.0
    """The largest gradient norm."""
    ema: Annotated[float, Ge(0), Lt(1)] = 0.999
    """At step k the average decays by min(ema, (1 + k) / (10 + k))."""

    def start(self, params: Params) -> Learner:
        return Learner(params, params, self._direction().init(params))

    def start_from(self, initialise: Callable[[Array], Params], key: Array) -> Learner:
        learner: Learner = compiled(lambda key: self.start(initialise(key)), optimised=False)(key)
        return learner

    def step(self, learner: Learner, loss: Callable[[Params], Array], clock: Clock) -> tuple[Learner, Array]:
        value, gradients = jax.value_and_grad(loss)(learner.params)
        direction, state = self._direction().update(gradients, learner.optimiser_state, learner.params)
        warmed_by_progress = jnp.minimum(10 * clock.progress, 1)
        rate = self.rate * jnp.clip((clock.step + 1) / (self.warmup + 1), warmed_by_progress, 1)
        if self.anneal:
            rate *= 1 - clock.progress
        params = jax.tree.map(lambda param, change: param - rate * change, learner.params, direction)
        decay = jnp.minimum(self.ema, (1 + clock.step) / (10 + clock.step))
        return Learner(params, optax.incremental_update(params, learner.average, 1 - decay), state), value

    def _direction(self) -> optax.GradientTransformation:
        scale = scale_by_soap() if self.method == "soap" else optax.scale_by_adam()
        return optax.chain(optax.clip_by_global_norm(self.clip), scale, optax.add_decayed_weights(self.weight_decay))
