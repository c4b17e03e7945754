"""Training the recursion on windows, with the true rows as each step's past."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from sgm_jax.rows.budget import Budget, early_stopping, step_cost
from sgm_jax.rows.layout import Intervals
from sgm_jax.series.recursion import Recursion, Setting, next_known
from sgm_jax.training import Clock, Learner, Monitor, Optimiser, Params, train

BATCH_ROWS = 640
VALIDATION_ROWS = 6000
CONTEXT_NOISE = 0.8
FORESEEING = 0.25
"""The share of training windows that are shown some of their future, which is what imputing needs."""


class Series(NamedTuple):
    """Arrays with an entry for each row, and then the others."""

    rows: Any
    targets: Intervals
    second_row_tokens: Any
    phases: Any
    places: Any
    entities: Any
    entity_features: Any
    training: Any
    """Each window's start and stop, as is `held_out`."""
    held_out: Any


def train_recursion(
    recursion: Recursion,
    data: Series,
    window: int,
    work: float,
    budget: Budget,
    seconds: float | None,
    key: Array,
    monitor: Monitor,
) -> Params:
    rows = int(np.clip(len(data.rows) // 8, 128, BATCH_ROWS))
    window = min(window, int(np.diff(data.training).max()))
    batch = max(2, round(rows / np.mean(np.diff(data.training) - 1)))
    # Reading the past adds about two fifths to the row model's own cost.
    cost = 1.4 * sum(step_cost(recursion.rows, part, batch * window) for part in recursion.rows.parts)
    steps = budget.steps_for(len(data.rows) / rows, cost, work)
    optimiser = Optimiser(rate=3e-3, warmup=min(100, steps // 10), weight_decay=0.3, ema=0.998)
    update = partial(_step, recursion, optimiser, window, batch)
    validate = partial(_held_out_loss, recursion, window) if len(data.held_out) else None
    stage = early_stopping("steps", steps, update, (recursion, budget), validate, seconds)
    start_key, key = jax.random.split(key)
    learner = optimiser.start_from(
        partial(recursion.init, static_features=data.entity_features.shape[1] + data.places.shape[1]), start_key
    )
    return train(stage, learner, data, key, monitor).average


def teacher_forced(
    recursion: Recursion, params: Params, data: Series, index: Array, known: Array
) -> tuple[Intervals, Array]:
    """The rows after each window's first, as targets and their contexts, with windows and steps on one axis."""
    later = index[:, 1:]
    static = jnp.concatenate([data.entity_features[data.entities[later]], data.places[later]], -1)
    setting = Setting(data.phases[later], static, *next_known(jnp.where(known, data.rows[later], jnp.nan)))
    contexts = recursion.contexts(params, data.rows[index], setting)
    targets = data.targets.take(later)
    targets = targets._replace(tokens=targets.tokens.at[:, 0].set(data.second_row_tokens[later[:, 0]]))
    flat: tuple[Intervals, Array] = jax.tree.map(
        lambda part: part.reshape(later.size, part.shape[-1]), (targets, contexts)
    )
    return flat


def _loss(
    recursion: Recursion, params: Params, key: Array, data: Series, windows: Array, length: int, training: bool
) -> Array:
    known_key, tie_key, noise_key, *keys = jax.random.split(key, 5)
    index = windows[:, :1] + jnp.arange(length)[None]
    inside = (index < windows[:, 1:])[:, 1:]
    known = _foreseen(known_key, (len(windows), length - 1, data.rows.shape[1])) & inside[..., None] & training
    targets, contexts = teacher_forced(recursion, params, data, jnp.minimum(index, windows[:, 1:] - 1), known)
    if training:
        # A window's past singles it out, so the networks get only a blurred one to learn from.
        contexts *= 1 + CONTEXT_NOISE * jax.random.uniform(noise_key, contexts.shape, minval=-1)
    rows = targets.draw(tie_key)
    losses = [
        share * recursion.rows.loss(part, params[part], key, rows, contexts, training)
        for (part, share), key in zip(recursion.rows.shares.items(), keys, strict=False)
    ]
    return jnp.sum(sum(losses) * inside.ravel()) / inside.sum()


def _foreseen(key: Array, shape: tuple[int, int, int]) -> Array:
    """Some rows whole, as around a gap, or some channels throughout, as in a scenario, or both."""
    sort, row_rate, channel_rate = jax.random.uniform(key, (3, shape[0], 1, 1))
    sort /= FORESEEING
    rows = jax.random.uniform(jax.random.fold_in(key, 1), (*shape[:2], 1)) < 0.05 + row_rate**2
    channels = jax.random.uniform(jax.random.fold_in(key, 2), (shape[0], 1, shape[2])) < channel_rate
    return (rows & (sort < 0.7)) | (channels & (sort > 0.4) & (sort < 1))


def _step(
    recursion: Recursion,
    optimiser: Optimiser,
    length: int,
    batch: int,
    learner: Learner,
    key: Array,
    clock: Clock,
    data: Series,
) -> tuple[Learner, Array]:
    window_key, key = jax.random.split(key)
    windows = jax.random.choice(window_key, data.training, (batch,))
    return optimiser.step(learner, lambda params: _loss(recursion, params, key, data, windows, length, True), clock)


def _held_out_loss(recursion: Recursion, length: int, learner: Learner, data: Series) -> Array:
    windows = data.held_out[jnp.linspace(0, len(data.held_out) - 1, max(8, VALIDATION_ROWS // length)).astype(int)]
    return _loss(recursion, learner.average, jax.random.key(0), data, windows, length, False)
