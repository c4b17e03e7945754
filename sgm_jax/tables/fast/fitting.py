"""Fitting the fast recipe to a table."""

from dataclasses import replace

import numpy as np
import pandas as pd
from jax import Array

from sgm_jax.data.codec.codec import Codec
from sgm_jax.data.codec.fields import Cells
from sgm_jax.privacy.linking import joined
from sgm_jax.privacy.owners import MIN_SUPPORT, Grouping, Owners
from sgm_jax.privacy.splits import split_by_owner
from sgm_jax.rows.encoding import Intervals, Layout
from sgm_jax.rows.fitting import Examples, architecture_for, pool_of_rows, row_courses
from sgm_jax.rows.model import DISTILLED_ROWS
from sgm_jax.runtime.batches import generator_from, subkey
from sgm_jax.tables.fast.model import FastTable, FastTableModel
from sgm_jax.training import Monitor
from sgm_jax.training.jobs import Course, Pool, train_courses

WORK = 1.5e13


def fit_fast(
    config: FastTable, codec: Codec, cells: Cells, owners: Owners, seconds: float | None, key: Array, monitor: Monitor
) -> FastTableModel:
    model, courses = prepare(config, codec, cells, owners, generator_from(key))
    weights = train_courses(courses, seconds, subkey(key, 0), monitor)
    if config.distil and courses:
        tokens = courses[0].data.rows.tokens
        tokens = tokens[generator_from(key).integers(len(tokens), size=DISTILLED_ROWS)]
        weights = model.row_model.distilled(weights, subkey(key, 1), tokens, np.zeros((len(tokens), 0), np.float32))
    return replace(model, weights=weights)


def prepare(
    config: FastTable, codec: Codec, cells: Cells, owners: Owners, generator: np.random.Generator
) -> tuple[FastTableModel, list[Course]]:
    """The model without its weights, and the courses that give them."""
    layout, count = Layout(codec.fields), len(cells.tokens)
    model = FastTableModel({}, codec, config, architecture_for(layout, count))
    if not model.row_model.parts:
        return model, []
    rows = layout.intervals(cells)
    examples, pool = Examples(rows, np.zeros((count, 0), np.float32)), _split_rows(rows, owners, generator)
    courses = row_courses(model.row_model, examples, pool, WORK, config.train)
    if not config.train.brief:
        parts = codec.parts(codec.join(cells, bounded=False).values)
        courses.append(model.guesser.course(rows, parts, pool, config.train))
    return model, courses


def _split_rows(rows: Intervals, owners: Owners, generator: np.random.Generator) -> Pool:
    """A row's few duplicates are held out with it, or learning by heart would look like progress."""
    parts = (pd.DataFrame(part, copy=False) for part in (rows.tokens, rows.low) if part.size)
    alike = pd.factorize(sum(pd.util.hash_pandas_object(part, index=False).to_numpy() for part in parts))[0]
    few = joined([np.where(np.bincount(alike)[alike] < MIN_SUPPORT, alike, -1)])
    owners = replace(owners, groupings=(*owners.groupings, Grouping(few, "equal rows", duplicates=True)))
    return pool_of_rows(split_by_owner(owners, len(alike), generator))
