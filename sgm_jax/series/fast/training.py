"""Training the recursion on windows, with the true rows as each step's past."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from sgm_jax.rows.encoding import Intervals
from sgm_jax.rows.model import DISTILLED_ROWS
from sgm_jax.rows.settings import Budget, step_cost
from sgm_jax.runtime.batches import generator_from, subkey
from sgm_jax.runtime.compiling import compiled
from sgm_jax.runtime.devices import replicated, scaled_for_device
from sgm_jax.series.fast.recursion import Context, Recursion, setting_of
from sgm_jax.series.fast.seasons import Seasons
from sgm_jax.training import Params
from sgm_jax.training.jobs import Course, Pool

BATCH_ROWS = 640
DISTILLED_STEPS = 12
CONTEXT_NOISE = 0.8
RIDGE = 0.1
FORESEEING = 0.35
"""The share of training windows that are shown some of their future, which is what imputing needs."""


class Series(NamedTuple):
    """All but `entity_features` have an entry for each row."""

    rows: Any
    targets: Intervals
    second_row_tokens: Any
    phases: Any
    places: Any
    seasons: Seasons
    entities: Any
    entity_features: Any
    counted: Any = None
    """Where single rows are held out: a mask over those that count in validation, above one for training."""


def recursion_course(recursion: Recursion, data: Series, pool: Pool, work: float, budget: Budget) -> Course:
    """The pool holds each window's start and stop."""
    rows, lengths = int(np.clip(len(data.rows) // 8, 128, scaled_for_device(BATCH_ROWS))), np.diff(pool.members)
    window, batch = int(lengths.max()), max(2, round(rows / np.mean(lengths - 1)))
    # Reading the past adds about two fifths to the row model's own cost.
    cost = 1.4 * sum(step_cost(recursion.rows, part, batch * window) for part in recursion.rows.parts)
    init = partial(recursion.init, static_features=data.entity_features.shape[1] + data.places.shape[1])
    steps, loss = budget.steps_for(len(data.rows) / rows, cost, work), partial(_loss, recursion, window)
    return Course(
        "steps",
        init,
        loss,
        data,
        pool,
        batch,
        steps,
        pool.owners / rows,
        (recursion, budget),
        rate=3e-3,
        weight_decay=0.3,
    )


def distilled(recursion: Recursion, params: Params, course: Course, key: Array) -> Params:
    """With leaps that suit the training windows' contexts."""
    members, generator = course.pool.members, generator_from(key)
    length = min(int(np.diff(members).max()), DISTILLED_STEPS)
    windows = generator.choice(members, DISTILLED_ROWS // (length - 1))
    examples = compiled(partial(_examples, recursion, length))
    targets, contexts, _ = examples(params, subkey(key, 0), replicated(course.data), windows, True)
    return recursion.rows.distilled(params, subkey(key, 1), targets.tokens, contexts.seen, contexts.guide)


def teacher_forced(
    recursion: Recursion, params: Params, data: Series, index: Array, known: Array, remembers: Any = True
) -> tuple[Intervals, Context]:
    """The rows after each window's first, as targets and their contexts, with windows and steps on one axis."""
    later = index[:, 1:]
    static = jnp.concatenate([data.entity_features[data.entities[later]], data.places[later]], -1)
    seasons = Seasons(*(part[later] for part in data.seasons))
    seasons = seasons._replace(weight=remembers * seasons.weight)
    setting = setting_of(data.phases[later], static, jnp.where(known, data.rows[later], jnp.nan), seasons)
    contexts = recursion.contexts(params, data.rows[index], setting)
    targets = data.targets.take(later)
    targets = targets._replace(tokens=targets.tokens.at[:, 0].set(data.second_row_tokens[later[:, 0]]))
    return Intervals(*(part.reshape(later.size, part.shape[-1]) for part in targets)), contexts


def _examples(
    recursion: Recursion, length: int, params: Params, key: Array, data: Series, windows: Array, foresee: Any
) -> tuple[Intervals, Context, Array]:
    """Targets, their contexts, and whether each is inside its window. Every other window remembers no seasons."""
    index = windows[:, :1] + jnp.arange(length)[None]
    inside = (index < windows[:, 1:])[:, 1:]
    known = _foreseen(key, (len(windows), length - 1, data.rows.shape[1])) & inside[..., None] & foresee
    remembers = jnp.arange(len(windows)).reshape(-1, 1, 1, 1) % 2
    index = jnp.minimum(index, windows[:, 1:] - 1)
    return *teacher_forced(recursion, params, data, index, known, remembers), inside.ravel()


def _loss(
    recursion: Recursion, length: int, params: Params, key: Array, data: Series, windows: Array, training: bool
) -> Array:
    known_key, tie_key, noise_key, *keys = jax.random.split(key, 5)
    targets, contexts, inside = _examples(recursion, length, params, known_key, data, windows, training)
    if data.counted is not None:
        index = jnp.minimum(windows[:, :1] + jnp.arange(1, length)[None], windows[:, 1:] - 1)
        inside &= data.counted[int(training), index].ravel()
    rows, shares = targets.draw(tie_key), recursion.rows.shares
    if training:
        # A window's past singles it out, so the networks get only a blurred one to learn from.
        blur = 1 + CONTEXT_NOISE * jax.random.uniform(noise_key, contexts.summary.shape, minval=-1)
        contexts = contexts._replace(summary=blur * contexts.summary)
    losses = sum(
        share * recursion.rows.loss(part, params[part], key, rows, contexts.seen, training, contexts.guide)
        for (part, share), key in zip(shares.items(), keys, strict=False)
    )
    if "numbers" in shares:
        # Centres and scales learn by their own likelihood, which needs far fewer rows than score matching does.
        weights = params["history"]["params"]["forecast"]["kernel"]
        ridge = training * RIDGE * len(weights) / len(data.rows) * jnp.sum(weights**2)
        surprise = jnp.sum(recursion.rows.holds_number(rows) * contexts.guide.surprises(rows.numbers), 1)
        losses += shares["numbers"] * (surprise + ridge) / rows.numbers.shape[1]
    return jnp.sum(losses * inside) / jnp.maximum(inside.sum(), 1)


def _foreseen(key: Array, shape: tuple[int, int, int]) -> Array:
    """Some rows whole, as around a gap, or some channels throughout, as in a scenario, or both."""
    sort, row_rate, channel_rate = jax.random.uniform(key, (3, shape[0], 1, 1))
    sort /= FORESEEING
    rows = jax.random.uniform(jax.random.fold_in(key, 1), (*shape[:2], 1)) < 0.05 + row_rate**2
    channels = jax.random.uniform(jax.random.fold_in(key, 2), (shape[0], 1, shape[2])) < 0.2 + 0.7 * channel_rate
    return (rows & (sort < 0.6)) | (channels & (sort > 0.45) & (sort < 1))
