"""What the recursion remembers of the rows so far, and the features that its networks see."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array
from jaxtyping import Float

from sgm_jax.series.fast.channel_codec import ChannelTables, Row
from sgm_jax.series.fast.seasons import Seasons

MAX_CONTRASTS = 32
QUICK, SLOW = 0.6, 0.88
"""How much of itself a running mean keeps at each step."""
LONGEST_HOLD, LONGEST_REACH = 12, 48


class Habits(NamedTuple):
    """Of each channel's steps, in typical steps. All but the last two are running means that start from zero."""

    weight: Row
    recent: Row
    trend: Row
    activity: Row
    stillness: Row
    move: Row
    """The last that wasn't zero."""
    held: Row
    """How many in a row have been the same since they last changed, or 0 before they have."""


class Memory(NamedTuple):
    last: Row
    """The latest value that wasn't missing."""
    step: Row
    """The step that reached the latest row, or NaN if that is not known."""
    missing: Row
    habits: Habits
    usual: Row
    """A running mean of the values."""
    line: Float[Array, "batch reach channel"]
    """The latest values, oldest first. The first row stands in for those before it."""
    age: Float[Array, "batch 1"]
    """The share of the line that has been filled."""


class Features(NamedTuple):
    own: list[Row]
    """With a column for each channel."""
    shared: list[Float[Array, "batch feature"]]


def begin(row: Any, window: int, fallback: Any = None) -> Memory:
    last = jnp.nan_to_num(row if fallback is None else jnp.where(jnp.isnan(row), fallback, row))
    habits = Habits(*[jnp.zeros_like(row)] * len(Habits._fields))
    line = last[:, None].repeat(min(window - 1, LONGEST_REACH), 1)
    age = jnp.full((len(row), 1), 1 / line.shape[1], row.dtype)
    return Memory(last, jnp.full_like(row, jnp.nan), jnp.isnan(row), habits, last, line, age)


def remember(tables: ChannelTables, memory: Memory, row: Row) -> Memory:
    missing, old = jnp.isnan(row), memory.habits
    step = jnp.where(missing | memory.missing, jnp.nan, tables.step(memory.last, row))
    size, change = _in_steps(tables, step), jnp.abs(step - memory.step) / tables.each("step_size")

    def blend(mean: Row, value: Any, kept: float = SLOW) -> Row:
        return jnp.where(jnp.isnan(step), mean, kept * mean + (1 - kept) * value)

    habits = Habits(
        blend(old.weight, 1),
        blend(old.recent, size, QUICK),
        blend(old.trend, size),
        blend(old.activity, jnp.abs(size)),
        blend(old.stillness, step == 0),
        jnp.where(size == 0, old.move, size),
        jnp.where(change > 0.01, 1, jnp.minimum(old.held + (old.held > 0), LONGEST_HOLD)),
    )
    last, kept = jnp.where(missing, memory.last, row), 0.5 + (SLOW - 0.5) * jnp.sqrt(old.weight)
    line, age = jnp.concatenate([memory.line[:, 1:], last[:, None]], 1), memory.age + 1 / memory.line.shape[1]
    return Memory(last, step, missing, habits, kept * memory.usual + (1 - kept) * last, line, jnp.minimum(age, 1))


def of_habits(memory: Memory) -> list[Row]:
    weight, recent, trend, activity, stillness, move, held = memory.habits
    trend, activity, stillness = (mean / (weight + 0.1) for mean in (trend, activity, stillness))
    sizes = jnp.abs(recent), jnp.log(activity + 0.2 - 0.15 * weight) + 0.5
    return [
        weight + memory.age - 1,
        memory.age**4 + 0 * weight,
        recent,
        2 * trend,
        *sizes,
        2 * stillness,
        memory.step == 0,
        move,
        held / 4,
        held == 1,
    ]


def of_last_row(tables: ChannelTables, memory: Memory, absolute: Any) -> Features:
    """`absolute` is how much is shown of the persistent channels' levels, from 0 to 1."""
    step, (field, value) = _in_steps(tables, memory.step), tables.levels
    size = jnp.stack([jnp.where(memory.missing, jnp.nan, memory.last), memory.step], -1).reshape(len(step), -1)
    tolerance = np.where(field % 2, 0.01 * tables.each("step_size")[0, field // 2], 0)
    at_level = jnp.abs(size[:, field] - value[None]) <= tolerance[None]
    weights = np.array(tables.contrasts, np.float32)
    contrasts = absolute * _squash(_scaled(tables, memory.last) @ weights[:-1] + weights[-1:])
    missing, unknown = memory.missing[:, np.flatnonzero(tables.each("gappy"))], jnp.isnan(memory.step).mean(1)
    usual, oldest = (_in_steps(tables, tables.step(memory.last, to) / 2) for to in (memory.usual, memory.line[:, 0]))
    return Features(
        [_standard(tables, memory.last, absolute), step, jnp.abs(step), usual, memory.age**2 * oldest],
        [contrasts, missing, at_level, unknown[:, None], memory.age],
    )


def of_foresight(tables: ChannelTables, memory: Memory, upcoming: Row, wait: Row, absolute: Any) -> Features:
    """Of each channel's next known value, which comes `wait` rows after the one being drawn."""
    nearness = jnp.where(jnp.isnan(upcoming), 0, 1 / (1 + wait))
    target = jnp.where(jnp.isnan(upcoming), memory.last, upcoming)
    pace = _in_steps(tables, nearness * tables.step(memory.last, target) / 2)
    field, value = (part[tables.levels[0] % 2 == 0] for part in tables.levels)
    at_level = (target[:, field // 2] == value[None]) * nearness[:, field // 2]
    level = jnp.sqrt(nearness) * _standard(tables, target, absolute)
    return Features([nearness, nearness == 1, pace, level], [at_level])


def of_season(tables: ChannelTables, memory: Memory, season: Seasons, ahead: Row, wait: Row) -> Features:
    """The season's own step here, how far the last row is off its course, what the two foretell, and so on."""
    weight, before, at, carry, scatter = season
    steps = (
        tables.step(before, at),
        tables.step(memory.last, before) / 2,
        tables.step(memory.last, at + carry * (memory.last - before)),
        tables.step(before, before + 2 * scatter),
        tables.step(before, ahead) / (1 + wait) / 2,
    )
    return Features([weight * _in_steps(tables, step) for step in steps], [jnp.mean(weight, 1, keepdims=True)])


def fit_contrasts(tables: ChannelTables, rows: np.ndarray) -> np.ndarray:
    """The combinations of levels that hardly vary, such as a day's high less its low, stretched to unit size.

    They must be seen to be kept, and are lost in the channels' own wide ranges. The last row is the offset.
    """
    scaled = np.nan_to_num(np.asarray(_scaled(tables, pd.DataFrame(rows).ffill().to_numpy()), float))
    variances, directions = np.linalg.eigh(np.atleast_2d(np.cov(scaled.T)))
    narrow = np.flatnonzero((variances > 1e-9) & (variances < 0.1))[:MAX_CONTRASTS]
    weights = directions[:, narrow] / np.sqrt(variances[narrow] + 1e-6)
    return np.vstack([weights, -scaled.mean(0) @ weights])


def _scaled(tables: ChannelTables, row: Any) -> Row:
    """Held within the training range, so that beyond it the networks behave as at its edge."""
    (low, high, _), relative = tables.bounds(), tables.each("relative")
    row, centre = jnp.clip(row, low[None], high[None]), np.where(relative, tables.each("centre"), 1)
    logarithmic = centre * jnp.log(jnp.maximum(1 + row / centre, 1e-6)) if relative.any() else row
    return jnp.where(relative, logarithmic, row) / tables.each("spread")


def _standard(tables: ChannelTables, row: Row, absolute: Any) -> Row:
    return jnp.where(tables.each("persistent"), absolute, 1) * 4 * _squash(_scaled(tables, row) / 4)


def _in_steps(tables: ChannelTables, step: Row) -> Row:
    return _squash(jnp.nan_to_num(step) / tables.each("step_size"))


def _squash(x: Array) -> Array:
    """Linear near zero, and logarithmic far from it."""
    return jnp.sign(x) * jnp.log(jnp.abs(x) + jnp.sqrt(jnp.minimum(x * x, 1e30) + 1))
