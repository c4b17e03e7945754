"""Fitting the fast recipe to a table."""

from dataclasses import replace

import numpy as np
import pandas as pd
from jax import Array

from sgm_jax.data.codec import Codec, Values
from sgm_jax.data.marginal import MIN_SUPPORT
from sgm_jax.drawing import generator_from, subkey
from sgm_jax.rows.budget import MOST_TRAINING_ROWS
from sgm_jax.rows.courses import Course, Pool, pool_of, train_courses
from sgm_jax.rows.fitting import VALIDATION_ROWS, Examples, architecture_for, row_courses
from sgm_jax.rows.layout import Intervals, Layout
from sgm_jax.rows.model import DISTILLED_ROWS
from sgm_jax.tables.fast import FastTable, FastTableModel
from sgm_jax.training import Monitor

WORK = 1.5e13


def fit_fast(config: FastTable, codec: Codec, values: Values, key: Array, monitor: Monitor) -> FastTableModel:
    model, courses = prepare(config, codec, values, generator_from(key))
    weights = train_courses(courses, config.train.seconds, subkey(key, 0), monitor)
    if config.distil and courses:
        tokens = courses[0].data.rows.tokens
        tokens = tokens[generator_from(key).integers(len(tokens), size=DISTILLED_ROWS)]
        weights = model.row_model.distilled(weights, subkey(key, 1), tokens, np.zeros((len(tokens), 0), np.float32))
    return replace(model, weights=weights)


def prepare(
    config: FastTable, codec: Codec, values: Values, generator: np.random.Generator
) -> tuple[FastTableModel, list[Course]]:
    """The model without its weights, and the courses that give them."""
    if len(values[0]) > MOST_TRAINING_ROWS:
        kept = np.sort(generator.choice(len(values[0]), MOST_TRAINING_ROWS, replace=False))
        values = [column[kept] for column in values]
    layout, count = Layout(codec.fields), len(values[0])
    model = FastTableModel({}, codec, config, architecture_for(layout, count))
    if not model.row_model.parts:
        return model, []
    rows = layout.intervals(codec.split(values))
    examples, pool = Examples(rows, np.zeros((count, 0), np.float32)), _split_rows(rows, generator)
    courses = row_courses(model.row_model, examples, pool, WORK, config.train)
    if not config.train.brief:
        courses.append(model.guesser.course(rows, codec.parts(values), pool, config.train))
    return model, courses


def _split_rows(rows: Intervals, generator: np.random.Generator) -> Pool:
    """A row's few duplicates are held out with it, or learning by heart would look like progress."""
    parts = (pd.DataFrame(part, copy=False) for part in (rows.tokens, rows.low) if part.size)
    hashes = sum(pd.util.hash_pandas_object(part, index=False).to_numpy() for part in parts)
    _, first, group, counts = np.unique(hashes, return_index=True, return_inverse=True, return_counts=True)
    luck = generator.permutation(len(group))
    luck = np.where(counts[group] < MIN_SUPPORT, luck[first][group], luck)
    held = luck <= np.sort(luck)[min(len(luck) // 7, max(500, min(5000, len(luck) // 20)))]
    return pool_of(np.flatnonzero(~held), np.flatnonzero(held), np.flatnonzero(held), VALIDATION_ROWS)
