"""Sequences as the recursion reads them: for training, for scoring, and for filling in."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from sgm_jax.data.codec.column import Role
from sgm_jax.data.codec.fields import tokenise_fields
from sgm_jax.data.codec.stages import FieldValues, ObservedFields
from sgm_jax.data.time.order import RowOrder, counting_up
from sgm_jax.data.time.series_codec import SeriesCodec
from sgm_jax.rows.encoding import RowEncoding
from sgm_jax.runtime.arrays import Tensor
from sgm_jax.series.fast.recursion import Recursion
from sgm_jax.series.fast.seasons import Seasonal, nothing_seasonal, seasonal_memory

CHANNEL_ROLES: tuple[Role, ...] = "varying", "gap"
FIRST_ROW_ROLES: tuple[Role, ...] = "varying", "static", "length"
_WINDOWS_COUNTED = 4
"""An entity's age stops growing at this many, so that a long sample isn't strange to the networks."""


class Sequences(NamedTuple):
    """Every entity's rows, end to end."""

    rows: Float[Tensor, "row channel"]
    phases: Float[Tensor, "row cycle"]
    progress: Float[Tensor, "row feature"]
    seasonal: Seasonal
    entities: Int[Tensor, " row"]
    static: Float[Tensor, "entity feature"]

    def without_seasons(self) -> "Sequences":
        return self._replace(seasonal=nothing_seasonal(*self.seasonal.weight.shape))


def channel_values(series: SeriesCodec, values: FieldValues | ObservedFields) -> list[np.ndarray]:
    return [values[place] for place in series.fields_with(*CHANNEL_ROLES)]


def make_sequences(
    series: SeriesCodec,
    order: RowOrder,
    rows: np.ndarray,
    seasonal: Seasonal,
    first_rows: FieldValues,
    *,
    rows_before: np.ndarray | None = None,
) -> Sequences:
    """`first_rows` has the static cells of each entity. With `rows_before` for each, entities are under way."""
    steps = counting_up(order.lengths)
    # Where times are irregular, a row's own is not known until its gap is drawn.
    timed_rows = np.arange(len(steps)) - (0 if series.timeline.regular else steps > 0)
    rows_left = order.lengths[order.entities] - 1 - steps
    if rows_before is not None:
        steps, rows_left = steps + rows_before[order.entities], rows_left + series.window // 2
    return Sequences(
        rows,
        series.timeline.phases(order.positions[timed_rows]),
        _progress_features(series, steps, rows_left),
        seasonal,
        order.entities.astype(np.int32),
        _static_features(series, first_rows),
    )


def real_sequences(
    series: SeriesCodec,
    recursion: Recursion,
    order: RowOrder,
    values: FieldValues | ObservedFields,
    first_rows: FieldValues | None = None,
) -> Sequences:
    """Whole entities, which remember their own earlier seasons."""
    rows = recursion.channels.centred(channel_values(series, values))
    seasonal = seasonal_memory(recursion.features.seasons, recursion.channels, order, order, rows)
    first_rows = first_rows or FieldValues([cells[order.firsts] for cells in values])
    return make_sequences(series, order, rows, seasonal, first_rows)


def first_row_context(series: SeriesCodec, recursion: Recursion, positions: np.ndarray) -> np.ndarray:
    return np.asarray(recursion.features.calendar.features(series.timeline.phases(positions), np), np.float32)


def _progress_features(series: SeriesCodec, steps: np.ndarray, rows_left: np.ndarray) -> np.ndarray:
    """Where each row stands among its entity's. One long series has no beginning or end."""
    if series.entity is None:
        return np.zeros((len(steps), 0), np.float32)
    age = np.log1p(np.minimum(steps, _WINDOWS_COUNTED * series.window)) - 1
    return np.column_stack([age, 2 / (1 + steps), 2 / (1 + rows_left), rows_left == 0]).astype(np.float32)


def _static_features(series: SeriesCodec, first_rows: FieldValues) -> np.ndarray:
    places = series.fields_with("static")
    if not places:
        return np.zeros((len(first_rows[0]), 0), np.float32)
    encoding = RowEncoding(tuple(series.codec.fields[place] for place in places))
    tokenised = tokenise_fields(encoding.fields, FieldValues([first_rows[place] for place in places]))
    return np.hstack(encoding.features(tokenised))
