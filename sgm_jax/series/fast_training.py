"""Training the recursion on windows, with the true rows as each step's past."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from sgm_jax.rows.budget import Budget, step_cost
from sgm_jax.rows.fitting import K
from sgm_jax.rows.layout import Intervals
from sgm_jax.series.recursion import Recursion, Setting, next_known
from sgm_jax.training import Clock, Learner, Monitor, Optimiser, Params, Stage, train

BATCH_ROWS = 640
VALIDATION_ROWS = 6000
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
    rows = int(np.clip(len(data.rows) // 8, 128, K.get("BR", BATCH_ROWS)))
    window = min(window, int(np.diff(data.training).max()))
    batch = max(2, round(rows / np.mean(np.diff(data.training) - 1)))
    cost = 1.4 * sum(step_cost(recursion.rows, part, batch * window) for part in recursion.rows.parts)
    useful = max(1000, 150 * len(data.rows) // rows)
    steps = budget.steps or K.get("s") or max(1000, min(useful, int(work / (cost or 1))))
    optimiser = Optimiser(
        rate=K.get("slr", 3e-3), warmup=min(100, steps // 10), weight_decay=K.get("swd", 0.1), ema=0.998
    )
    stage = Stage(
        "steps",
        steps,
        partial(_step, recursion, optimiser, window, batch),
        (recursion, budget),
        partial(_held_out_loss, recursion, window) if len(data.held_out) else None,
        validate_every=int(np.clip(steps // 20, 1, 500)),
        patience=K.get("spat", 4),
        steps_per_call=25,
        seconds=seconds,
    )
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
    known_key, tie_key, *keys = jax.random.split(key, 4)
    index = windows[:, :1] + jnp.arange(length)[None]
    inside = (index < windows[:, 1:])[:, 1:]
    known = _foreseen(known_key, (len(windows), length - 1, data.rows.shape[1])) & inside[..., None] & training
    targets, contexts = teacher_forced(recursion, params, data, jnp.minimum(index, windows[:, 1:] - 1), known)
    rows, layout = targets.draw(tie_key), recursion.rows.layout
    sizes = {"tokens": len(layout.choices), "numbers": 2 * len(layout.marginals)}
    losses = [
        sizes[part] / sum(sizes.values()) * recursion.rows.loss(part, params[part], key, rows, contexts, training)
        for part, key in zip(recursion.rows.parts, keys, strict=False)
    ]
    return jnp.sum(sum(losses) * inside.ravel()) / inside.sum()


def _foreseen(key: Array, shape: tuple[int, int, int]) -> Array:
    """Some rows whole, as around a gap, and some channels throughout, as in a scenario."""
    chosen, row_rate, channel_rate = jax.random.uniform(key, (3, shape[0], 1, 1))
    rows = jax.random.uniform(jax.random.fold_in(key, 1), (*shape[:2], 1)) < 1.2 * row_rate**2 - 0.05
    channels = jax.random.uniform(jax.random.fold_in(key, 2), (shape[0], 1, shape[2])) < 2 * channel_rate - 1
    return (chosen < K.get("fs", FORESEEING)) & (rows | channels)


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
