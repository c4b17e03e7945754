"""Fitting the row model to independent rows: a table's, or the first rows of sequences."""

from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from sgm_jax.privacy.splits import Split
from sgm_jax.rows.encoding import Intervals, Layout
from sgm_jax.rows.model import Architecture, Part, RowModel, Size
from sgm_jax.rows.settings import MOST_PASSES, Budget, step_cost
from sgm_jax.runtime.devices import scaled_for_device
from sgm_jax.training import Params
from sgm_jax.training.jobs import Course, Pool, pool_of

VALIDATION_ROWS = 8192
REVEALING = 0.25


class Examples(NamedTuple):
    rows: Intervals
    context: Any


def architecture_for(layout: Layout, rows: int) -> Architecture:
    width, blocks = (64, 2) if rows < 2000 else (128, 3 if len(layout.marginals) > 7 else 2)
    for_many_numbers = min(256, 32 * (len(layout.marginals) // 16))
    dropout = 0.25 if rows < 2000 else 0.1 if rows < 100_000 else 0.03
    return Architecture(Size(width, 0), Size(max(width, for_many_numbers), blocks), REVEALING, dropout)


def pool_of_rows(split: Split) -> Pool:
    held_out = np.flatnonzero(split.held_out)
    return pool_of(np.flatnonzero(~split.held_out), held_out, held_out, VALIDATION_ROWS, split.owners)


def batch_for(pool: Pool) -> int:
    return int(np.clip(pool.training // 24, 64, scaled_for_device(768)))


def row_courses(
    model: RowModel,
    data: Examples,
    pool: Pool,
    work: float,
    budget: Budget,
    prefix: str = "",
    passes: int = MOST_PASSES,
) -> list[Course]:
    """One for each of the model's parts. `work` is the most multiplications to spend. Tokens need half the passes."""
    batch = batch_for(pool)
    return [
        Course(
            prefix + part,
            partial(model.init, part, context_size=data.context.shape[1]),
            partial(_loss, model, part),
            data,
            pool,
            batch,
            budget.steps_for(
                pool.training / batch,
                step_cost(model, part, batch),
                share * work,
                passes // (2 if part == "tokens" else 1),
            ),
            pool.owners / batch,
            (model, budget),
        )
        for part, share in model.shares.items()
    ]


def _loss(
    model: RowModel, part: Part, params: Params, key: Array, data: Examples, index: Array, training: bool
) -> Array:
    tie_key, key = jax.random.split(key)
    return model.loss(part, params, key, data.rows.take(index).draw(tie_key), data.context[index], training).mean()
