"""Filling the gaps in real sequences. Each draw is shown the next observed value, so a gap joins both of its ends."""

import numpy as np
import pandas as pd
from jax import Array

from sgm_jax.data.codec.stages import take_observed
from sgm_jax.data.time.order import runs
from sgm_jax.rows.imputation import best_of_draws, filled_frames
from sgm_jax.runtime.keys import generator_from, subkey
from sgm_jax.series.fast.rollout import Request
from sgm_jax.series.fast.sequences import real_sequences
lazy from sgm_jax.series.fast.model import FastSeriesModel


def impute_series(
    model: FastSeriesModel, key: Array, frame: pd.DataFrame, draws: int, best: bool
) -> list[pd.DataFrame]:
    """A frame for each of the draws, or one of the `best` guesses from them."""
    series = model.series
    order, arranged = series.arrange(frame)
    observed_columns = series.observe(arranged, order)
    observed = series.observed_fields(observed_columns, order)
    first_rows, key = model.real_first_rows(subkey(key, 0), order, observed, draws), subkey(key, 1)
    sequences = real_sequences(series, model.recursion, order, observed, first_rows)

    # Every draw has a copy of each entity, since its static cells may be drawn too.
    rows = np.tile(np.arange(len(frame)), draws)
    entities = order.entities[rows] + np.repeat(np.arange(draws) * len(order.lengths), len(frame))
    starts, stops = runs(order.follows(series.timeline)[rows])
    wanted = np.isnan(sequences.rows)[rows]
    request = Request(
        sequences,
        rows[starts],
        stops - starts,
        entities[starts],
        wanted,
        complete=True,
        extrapolate=True,
        lookahead=True,
    )
    drawn = model.draw_later_rows(key, request, first_rows)
    values = series.column_values(
        drawn, order.positions[rows], entities, take_observed(observed_columns, rows), bounded=False
    )
    if best:
        values = best_of_draws(series.codec, values, observed_columns)
    return filled_frames(series.codec, frame, order.rows, values, 1 if best else draws, generator_from(key))
