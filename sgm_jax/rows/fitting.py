"""Fitting the row model to independent rows: a table's, or the first rows of sequences."""

from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from sgm_jax.rows.budget import Budget, early_stopping, step_cost
from sgm_jax.rows.layout import Intervals, Layout
from sgm_jax.rows.model import Architecture, Part, RowModel, Size
from sgm_jax.training import Clock, Learner, Monitor, Optimiser, Params, train

VALIDATION_ROWS = 8192
REVEALING = 0.25


class Examples(NamedTuple):
    rows: Intervals
    context: Any
    training: Any
    """Row numbers, as is `held_out`."""
    held_out: Any


def architecture_for(layout: Layout, rows: int) -> Architecture:
    width, blocks = (64, 2) if rows < 2000 else (128, 3)
    for_many_numbers = min(256, 32 * (len(layout.marginals) // 16))
    dropout = 0.25 if rows < 2000 else 0.1 if rows < 100_000 else 0.03
    return Architecture(Size(width, 2), Size(max(width, for_many_numbers), blocks), REVEALING, dropout)


def fit_rows(
    model: RowModel, data: Examples, work: float, budget: Budget, key: Array, monitor: Monitor, prefix: str = ""
) -> dict[str, Params]:
    """`work` is the most multiplications to spend. Each network stops early once its held-out loss stops falling."""
    batch = int(np.clip(len(data.training) // 24, 64, 768))
    data = data._replace(held_out=np.resize(data.held_out, min(VALIDATION_ROWS, 100 * len(data.held_out))))
    weights: dict[str, Params] = {}
    for (part, share), part_key in zip(model.shares.items(), jax.random.split(key), strict=False):
        steps = budget.steps_for(len(data.training) / batch, step_cost(model, part, batch), share * work)
        optimiser = Optimiser(rate=4e-3, warmup=min(100, steps // 10), weight_decay=0.1, ema=0.998)
        stage = early_stopping(
            prefix + part,
            steps,
            partial(_step, model, part, optimiser, batch),
            (model, budget),
            partial(_held_out_loss, model, part) if len(data.held_out) else None,
            budget.seconds(share),
        )
        start_key, training_key = jax.random.split(part_key)
        learner = optimiser.start_from(partial(model.init, part, context_size=data.context.shape[1]), start_key)
        weights[part] = train(stage, learner, data, training_key, monitor).average
    return weights


def _loss(
    model: RowModel, part: Part, params: Params, key: Array, data: Examples, index: Array, training: bool
) -> Array:
    tie_key, key = jax.random.split(key)
    return model.loss(part, params, key, data.rows.take(index).draw(tie_key), data.context[index], training).mean()


def _step(
    model: RowModel,
    part: Part,
    optimiser: Optimiser,
    batch: int,
    learner: Learner,
    key: Array,
    clock: Clock,
    data: Examples,
) -> tuple[Learner, Array]:
    row_key, key = jax.random.split(key)
    index = jax.random.choice(row_key, data.training, (batch,))
    return optimiser.step(learner, lambda params: _loss(model, part, params, key, data, index, True), clock)


def _held_out_loss(model: RowModel, part: Part, learner: Learner, data: Examples) -> Array:
    return _loss(model, part, learner.average, jax.random.key(0), data, data.held_out, False)
