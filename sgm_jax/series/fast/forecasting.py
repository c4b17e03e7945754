"""Continuing real histories, and summing up the paths."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from jax import Array

from sgm_jax.data.codec.stages import FieldValues
from sgm_jax.data.columns.names import unused_name
from sgm_jax.data.time.order import RowOrder, counting_up, with_index_as_columns
from sgm_jax.data.time.series_codec import SeriesCodec
from sgm_jax.errors import InputError
from sgm_jax.runtime.keys import generator_from, subkey
from sgm_jax.series.fast.rollout import Request, span_rows
from sgm_jax.series.fast.seasons import seasonal_memory
from sgm_jax.series.fast.sequences import channel_values, make_sequences
lazy from sgm_jax.series.fast.model import FastSeriesModel


def forecast_paths(model: FastSeriesModel, key: Array, history: pd.DataFrame, horizon: int, paths: int) -> pd.DataFrame:
    series, recursion = model.series, model.recursion
    history = with_index_as_columns(history, series.names)
    past, arranged = series.arrange(history)
    observed = series.observed_fields(series.observe(arranged, past), past)
    first_rows, key = model.real_first_rows(subkey(key, 0), past, observed), subkey(key, 1)

    # The recursion runs through the last window of each entity's history, and on into the horizon.
    kept = np.minimum(past.lengths, series.window)
    order, is_future = _continued(past, kept, horizon, series.timeline.regular)
    past_rows = recursion.channels.centred(channel_values(series, observed))
    seasonal = seasonal_memory(recursion.features.seasons, recursion.channels, order, past, past_rows)
    sequences = make_sequences(
        series, order, past_rows[order.rows], seasonal, first_rows, rows_before=past.lengths - kept
    )

    entities = np.repeat(np.arange(len(kept)), paths)
    starts, lengths = order.firsts[entities], order.lengths[entities]
    rows = span_rows(starts, lengths)
    future = is_future[rows]
    wanted = np.broadcast_to(future[:, None], (len(rows), past_rows.shape[1]))
    request = Request(sequences, starts, lengths, entities, wanted, complete=True, extrapolate=True)
    drawn = FieldValues([cells[future] for cells in model.draw_later_rows(key, request, first_rows)])

    path, positions = np.repeat(np.arange(len(entities)), horizon), order.positions[rows[future]]
    if (gaps := series.gaps(drawn)) is not None:
        positions = positions + gaps.reshape(-1, horizon).cumsum(1).ravel()
    values = series.column_values(drawn, positions, path, bounded=False)
    frame = series.decode(values, positions, path, generator_from(key))
    _put_real_static_cells(series, frame, history.iloc[past.rows], past, entities[path])
    frame.insert(0, unused_name("path", frame.columns), path % paths)
    return frame


def path_quantiles(series: SeriesCodec, paths: pd.DataFrame, quantiles: Sequence[float]) -> pd.DataFrame:
    if len(quantiles) == 0 or not all(0 <= level <= 1 for level in quantiles):
        raise InputError(f"quantiles must lie between 0 and 1, and {list(quantiles)} don't")
    path_count = paths.iloc[:, 0].nunique()
    entity_count = paths[series.entity.name].nunique() if series.entity else 1
    rows = np.arange(len(paths)).reshape(entity_count, path_count, -1)

    # Where times are irregular, each step gets its median path's.
    by_time = np.argsort(series.timeline.axis.moments(paths)[rows], 1)
    median_rows = np.take_along_axis(rows, by_time[:, [path_count // 2] * len(quantiles)], 1)
    labels = [series.entity.name, *series.time_names] if series.entity else series.time_names
    summary = paths[labels].iloc[median_rows.ravel()].reset_index(drop=True)
    levels = np.resize(np.repeat(quantiles, rows.shape[2]), len(summary))
    summary.insert(0, unused_name("quantile", paths.columns), levels)
    for column in series.value_columns:
        if column.type.kind == "number":
            summary[column.name] = np.quantile(column.encode(paths)[rows], quantiles, axis=1).swapaxes(0, 1).ravel()
    return summary


def _continued(past: RowOrder, kept: np.ndarray, horizon: int, regular: bool) -> tuple[RowOrder, np.ndarray]:
    """Each entity's last `kept` rows and then its horizon, with a mask over the horizon.

    The order's `rows` point into the past, and a future one to its entity's last.
    """
    entities, steps = np.repeat(np.arange(len(kept)), kept + horizon), counting_up(kept + horizon)
    after_last = steps + 1 - kept[entities]
    rows = past.lasts[entities] + np.minimum(after_last, 0)
    positions = past.positions[rows] + np.maximum(after_last, 0) * regular
    return RowOrder(rows, entities, positions), after_last > 0


def _put_real_static_cells(
    series: SeriesCodec, frame: pd.DataFrame, history: pd.DataFrame, past: RowOrder, entities: np.ndarray
) -> None:
    """An entity keeps its own name and static cells, even ones that the model doesn't know."""
    for column in (*series.codec.columns, series.entity):
        if column and column.role in ("static", "entity"):
            real = history[column.name].groupby(past.entities).last().iloc[entities].reset_index(drop=True)
            frame[column.name] = real if real.notna().all() else real.combine_first(frame[column.name])
