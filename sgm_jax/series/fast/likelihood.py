"""The log-density of real rows: a first row's by the first-row model, and a later one's given those before it."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import jax
import numpy as np
import pandas as pd
from jax import Array

from sgm_jax.data.codec.constraints import contradictions
from sgm_jax.data.codec.fields import tokenise_fields
from sgm_jax.data.codec.stages import FieldValues
from sgm_jax.data.time.order import RowOrder, counting_up, runs
from sgm_jax.rows.encoding import IMPOSSIBLE
from sgm_jax.runtime.arrays import Weights
from sgm_jax.runtime.batches import map_batches
from sgm_jax.runtime.compiling import KEPT_INSTANCES, compiled_over_rows
from sgm_jax.runtime.devices import replicated
from sgm_jax.runtime.keys import key_from
from sgm_jax.series.fast.recursion import Context, Recursion
from sgm_jax.series.fast.sequences import FIRST_ROW_ROLES, Sequences, channel_values, first_row_context
from sgm_jax.series.fast.training import series_examples, teacher_forced_contexts
lazy from sgm_jax.series.fast.model import FastSeriesModel

ROWS_PER_CALL = 4096


def series_log_prob(model: FastSeriesModel, frame: pd.DataFrame) -> np.ndarray:
    """In the frame's order."""
    series = model.series
    order, arranged = series.arrange(frame)
    columns = series.codec.encode(arranged)
    values = series.field_values(columns, order)
    run_starts, _ = runs(order.follows(series.timeline))
    total = _later_rows_log_prob(model, order, values)
    total[run_starts] = _first_rows_log_prob(model, order, values, run_starts)
    total += IMPOSSIBLE * contradictions(series.codec, columns)
    return total[np.argsort(order.rows)]


def _first_rows_log_prob(model: FastSeriesModel, order: RowOrder, values: FieldValues, rows: np.ndarray) -> np.ndarray:
    encoding = model.first_row.encoding
    first_rows = FieldValues([values[place][rows] for place in model.series.fields_with(*FIRST_ROW_ROLES)])
    tokenised = tokenise_fields(encoding.fields, first_rows)
    context = first_row_context(model.series, model.recursion, order.positions[rows])
    joint = model.first_rows.log_prob(model.weights["first_row"], encoding.encode(tokenised).middles(), context)
    return joint + encoding.independent_log_prob(first_rows, tokenised)


def _later_rows_log_prob(model: FastSeriesModel, order: RowOrder, values: FieldValues) -> np.ndarray:
    """For every row, though it means nothing for the first of a run."""
    series, recursion, weights = model.series, model.recursion, model.weights["recursion"]
    examples, follows = series_examples(series, recursion, order, values), order.follows(series.timeline)
    starts, stops = runs(follows)
    steps = counting_up(stops - starts)
    context = _contexts(recursion, weights, examples.sequences, steps, series.window)
    tokens = np.where((steps == 1)[:, None], examples.second_row_tokens, examples.targets.tokens)
    rows = examples.targets._replace(tokens=tokens).middles()
    joint = model.later_rows.log_prob(weights, rows, context.vector(np), context.baseline)
    return joint + recursion.channels.independent_log_prob(channel_values(series, values), follows)


def _contexts(recursion: Recursion, weights: Weights, sequences: Sequences, steps: np.ndarray, window: int) -> Context:
    """From windows that overlap by half, so that each row comes after at least half a window of its past."""
    rows, half = np.arange(len(steps)), (window + 1) // 2
    halves_skipped = np.maximum((steps - 1) // half - 1, 0)
    window_starts = rows - steps + halves_skipped * half
    starts, which_window = np.unique(window_starts, return_inverse=True)
    windows = np.minimum(starts[:, None] + np.arange(2 * half + 1), len(rows) - 1)

    read = partial(_compiled_contexts(recursion), weights, replicated(sequences))
    batch = max(1, ROWS_PER_CALL // (window + 1))
    by_window = map_batches(lambda _, windows: read(windows), key_from(0), windows, batch)
    place_in_window = np.maximum(rows - window_starts - 1, 0)
    context: Context = jax.tree.map(lambda array: array[which_window, place_in_window], by_window)
    return context


@lru_cache(KEPT_INSTANCES)
def _compiled_contexts(recursion: Recursion) -> Callable[..., Context]:
    def contexts(weights: Weights, sequences: Sequences, windows: Array) -> Any:
        flat = teacher_forced_contexts(recursion, weights, sequences, windows)
        return jax.tree.map(lambda array: array.reshape(len(windows), windows.shape[1] - 1, array.shape[1]), flat)

    return compiled_over_rows(contexts)
