"""What the recursion remembers of the rows so far, beside its GRU's state. None of it is learned."""

from dataclasses import dataclass
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool, Float

from sgm_jax.runtime.arrays import Tensor
from sgm_jax.series.fast.channel_codec import ChannelCodec, Row

LONGEST_REACH = 48
SAME_STEP = 0.01
"""In typical steps."""


class StepStatistics(NamedTuple):
    """Of each channel's steps, in typical steps. The means are running ones that start from zero."""

    weight: Row
    """The running mean of 1, which tells how much of the other means is still their start."""
    fast_mean: Row
    slow_mean: Row
    mean_size: Row
    share_still: Row
    last_move: Row
    """The last that wasn't zero."""
    repeats: Row
    """How many in a row have been the same since they last changed, or 0 before they have."""


class History(NamedTuple):
    last: Row
    """The latest value that wasn't missing."""
    step: Row
    """The step that reached the latest row, or NaN if that is not known."""
    missing: Bool[Array, "*batch channel"]
    statistics: StepStatistics
    mean: Row
    """A running mean of the values."""
    recent: Float[Array, "*batch reach channel"]
    """The latest values, oldest first. The first row stands in for those before it."""
    age: Float[Array, "*batch 1"]
    """The share of `recent` that has been filled."""


@dataclass(frozen=True)
class Memory:
    """How a history is kept."""

    reach: int
    """How many of the latest values."""
    fast_decay: float = 0.6
    slow_decay: float = 0.88
    """How much of itself a running mean keeps at each step."""
    most_repeats: int = 12

    def begin(self, row: Row, fallback: Row | None = None) -> History:
        """`fallback` stands in for the row's missing cells."""
        last = jnp.nan_to_num(row if fallback is None else jnp.where(jnp.isnan(row), fallback, row))
        return History(
            last=last,
            step=jnp.full_like(row, jnp.nan),
            missing=jnp.isnan(row),
            statistics=StepStatistics(*[jnp.zeros_like(row)] * len(StepStatistics._fields)),
            mean=last,
            recent=last[:, None].repeat(self.reach, 1),
            age=jnp.full((len(row), 1), 1 / self.reach, row.dtype),
        )

    def remember(self, channels: ChannelCodec, history: History, row: Row) -> History:
        missing = jnp.isnan(row)
        last = jnp.where(missing, history.last, row)
        step = jnp.where(missing | history.missing, jnp.nan, channels.step(history.last, row))
        # At first the mean is of a few values, and has to follow them sooner.
        decay = 0.5 + (self.slow_decay - 0.5) * jnp.sqrt(history.statistics.weight)
        return History(
            last=last,
            step=step,
            missing=missing,
            statistics=self._updated(channels, history, step),
            mean=decay * history.mean + (1 - decay) * last,
            recent=jnp.concatenate([history.recent[:, 1:], last[:, None]], 1),
            age=jnp.minimum(history.age + 1 / self.reach, 1),
        )

    def _updated(self, channels: ChannelCodec, history: History, step: Row) -> StepStatistics:
        old, size = history.statistics, in_typical_steps(channels, step)
        changed = jnp.abs(step - history.step) / channels.arrays.typical_step > SAME_STEP

        def blended(mean: Row, value: Tensor, decay: float = self.slow_decay) -> Row:
            return jnp.where(jnp.isnan(step), mean, decay * mean + (1 - decay) * value)

        return StepStatistics(
            weight=blended(old.weight, 1),
            fast_mean=blended(old.fast_mean, size, self.fast_decay),
            slow_mean=blended(old.slow_mean, size),
            mean_size=blended(old.mean_size, jnp.abs(size)),
            share_still=blended(old.share_still, step == 0),
            last_move=jnp.where(size == 0, old.last_move, size),
            repeats=jnp.where(changed, 1, jnp.minimum(old.repeats + (old.repeats > 0), self.most_repeats)),
        )


def in_typical_steps(channels: ChannelCodec, step: Row) -> Row:
    """0 where it is not known."""
    return arcsinh(jnp.nan_to_num(step) / channels.arrays.typical_step)


def arcsinh(x: Array) -> Array:
    """Linear near zero, and logarithmic far from it. This form is quicker than `jnp.arcsinh`."""
    return jnp.sign(x) * jnp.log(jnp.abs(x) + jnp.sqrt(jnp.minimum(x * x, 1e30) + 1))
