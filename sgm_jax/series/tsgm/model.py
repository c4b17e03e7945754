"""TSGM with data frames in and out."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial

import numpy as np
from jax import Array

from sgm_jax.data.codec.column import Role
from sgm_jax.data.codec.fields import ABSENT
from sgm_jax.data.codec.marginal import Extent, Marginal, fit_extent, fit_marginal
from sgm_jax.data.codec.stages import FieldValues, nothing_observed
from sgm_jax.data.columns.dtypes import number_type
from sgm_jax.data.time.fitting import EncodedSeries
from sgm_jax.data.time.series_codec import SeriesCodec
from sgm_jax.errors import InputError, needs_fast_recipe
from sgm_jax.privacy.units import units
from sgm_jax.runtime.batches import in_batches, require_finite
from sgm_jax.runtime.compiling import compiled_over_rows
from sgm_jax.runtime.devices import scaled_for_device
from sgm_jax.runtime.keys import generator_from
from sgm_jax.series.model import Conditions, Drawn, SeriesModel
from sgm_jax.series.tsgm.method import generate
from sgm_jax.series.tsgm.settings import TSGM
from sgm_jax.series.tsgm.training import Windows, train_tsgm
from sgm_jax.training import Monitor, Progress
from sgm_jax.training.splits import Split, hold_out_stretches, split_windows

SAMPLING_BATCH, VALIDATED_WINDOWS = 256, 256
CHANNELS: tuple[Role, ...] = "varying", "static", "gap"
"""A static one can only be an identifier's."""


@dataclass(frozen=True)
class Scaling:
    mean: float
    deviation: float
    extent: Extent


@dataclass(frozen=True, eq=False)
class TSGMModel(SeriesModel):
    config: TSGM
    scalings: tuple[Scaling, ...] = field(repr=False)
    """One for each channel."""
    lengths: Marginal | None = field(repr=False)
    recipe = "tsgm"
    kind = "tsgm"

    def draw(self, key: Array, conditions: Conditions, monitor: Monitor) -> Drawn:
        if conditions.observed:
            raise needs_fast_recipe(self.recipe, "sample with given columns")
        count = len(conditions.starts)
        lengths = np.full(count, conditions.length or self.config.window)
        if self.lengths and conditions.length is None:
            lengths = self.lengths.quantile(generator_from(key).permutation(count) / count + 0.5 / count).astype(int)
        batch = scaled_for_device(SAMPLING_BATCH)
        scaled = in_batches(
            partial(_generator(self.config, batch, int(lengths.max()), len(self.scalings)), self.weights),
            key,
            count,
            batch,
            lambda done: monitor.report(Progress("sampling", done)),
        )
        rows = require_finite(scaled)[np.arange(lengths.max()) < lengths[:, None]].astype(float)
        values = FieldValues(nothing_observed(len(rows), len(self.series.field_roles)))
        for place, scaling, column in zip(self.series.fields_with(*CHANNELS), self.scalings, rows.T, strict=True):
            values[place] = scaling.extent.conform(scaling.mean + scaling.deviation * column)
        return Drawn(lengths, values)


@cache
def _generator(config: TSGM, count: int, length: int, channels: int) -> Callable[..., Array]:
    return compiled_over_rows(partial(generate, config, count=count, length=length, channels=channels))


def check_columns(series: SeriesCodec) -> None:
    for column in series.value_columns:
        problems = {
            "has missing cells": column.missing_share > 0,
            "too few owners fill": column.fields == (ABSENT,),
            "is a category": column.type.kind == "category" and not (column.lookup or number_type(column.type.dtype)),
            "is static": column.role == "static" and column.type.kind != "identifier",
        }
        for problem in (problem for problem in problems if problems[problem]):
            raise needs_fast_recipe("tsgm", f"take column {column.name!r}, which {problem}")


def fit_tsgm(config: TSGM, data: EncodedSeries, key: Array, monitor: Monitor) -> TSGMModel:
    series, order, values, owners = data.series, data.order, data.field_values, data.field_owners
    extents = {place: fit_extent(values[place], owners[place]) for place in series.fields_with(*CHANNELS)}
    # An outlier would show in the mean and the deviation, and no sample goes beyond the extent anyway.
    rows = np.column_stack([np.clip(values[place], extent.low, extent.high) for place, extent in extents.items()])
    means, deviations = rows.mean(0), np.where(np.ptp(rows, axis=0) > 0, rows.std(0), 1)
    windows = Windows(((rows - means) / deviations).astype(np.float32), _split(config, data))
    scalings = tuple(map(Scaling, means.tolist(), deviations.tolist(), extents.values(), strict=True))
    lengths = (
        fit_marginal(order.lengths.astype(float), data.encoded.owners.take(order.firsts)) if series.entity else None
    )
    return TSGMModel(train_tsgm(config, windows, key, monitor), series, config, scalings, lengths)


def _split(config: TSGM, data: EncodedSeries) -> Split:
    order, window = data.order, config.window
    unit = units(data.encoded.owners, len(order.rows))
    # Owners whose rows are scattered through one long series have no windows of their own to hold out.
    together = data.series.entity or len(unit) >= window * (1 + np.count_nonzero(np.diff(unit)))
    held = hold_out_stretches(unit if together else order.entities, window, config.train.held_out)
    split = split_windows(
        order.follows(data.series.timeline), held, window, shortest=window, validated=VALIDATED_WINDOWS
    )
    if split.training_count == 0:
        raise InputError(f"no {window} rows follow each other without a long gap; pass a shorter --window")
    return split
