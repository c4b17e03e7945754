"""TSGM with data frames in and out."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial

import numpy as np
from jax import Array

from sgm_jax.data.codec.fields import ABSENT
from sgm_jax.data.codec.fitting import Encoded
from sgm_jax.data.codec.marginal import Extent, Marginal, fit_extent, fit_marginal
from sgm_jax.data.columns.dtypes import number_type
from sgm_jax.data.time.series_codec import RowOrder, Schema
from sgm_jax.errors import InputError, needs_fast_recipe
from sgm_jax.privacy.splits import units
from sgm_jax.runtime.batches import generator_from, in_batches, require_finite
from sgm_jax.runtime.compiling import compiled_over_rows
from sgm_jax.runtime.devices import scaled_for_device
from sgm_jax.series.model import Drawn, Request, SeriesModel
from sgm_jax.series.tsgm.method import TSGM, generate
from sgm_jax.series.tsgm.training import Windows, train_tsgm
from sgm_jax.series.windows import held_out_rows, window_starts
from sgm_jax.training import Monitor, Progress

SAMPLING_BATCH = 256


@dataclass(frozen=True)
class Scaling:
    mean: float
    deviation: float
    extent: Extent


@dataclass(frozen=True, eq=False)
class TSGMModel(SeriesModel):
    config: TSGM
    scalings: tuple[Scaling, ...] = field(repr=False)
    """One for each field, and a last for the gaps where times are irregular."""
    lengths: Marginal | None = field(repr=False)
    recipe = "tsgm"

    def draw(self, key: Array, request: Request, monitor: Monitor) -> Drawn:
        if request.given:
            raise needs_fast_recipe(self.recipe, "sample with given columns")
        count = len(request.starts)
        lengths = np.full(count, request.length or self.config.window)
        if self.lengths and request.length is None:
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
        parts = [
            own.extent.conform(own.mean + own.deviation * column)
            for own, column in zip(self.scalings, rows.T, strict=True)
        ]
        return Drawn(lengths, parts, None) if self.schema.timeline.regular else Drawn(lengths, parts[:-1], parts[-1])


@cache
def _generator(config: TSGM, count: int, length: int, channels: int) -> Callable[..., Array]:
    return compiled_over_rows(partial(generate, config, count=count, length=length, channels=channels))


def check_columns(schema: Schema) -> None:
    for index, column in enumerate(schema.codec.columns[1:], 1):
        problems = {
            "has missing cells": column.missing_share > 0,
            "too few owners fill": column.fields == (ABSENT,),
            "is a category": column.type.kind == "category" and not (column.lookup or number_type(column.type.dtype)),
            "is static": index in schema.static and column.type.kind != "identifier",
        }
        for problem in (problem for problem in problems if problems[problem]):
            raise needs_fast_recipe("tsgm", f"take column {column.name!r}, which {problem}")


def fit_tsgm(
    config: TSGM, schema: Schema, order: RowOrder, encoded: Encoded, key: Array, monitor: Monitor
) -> TSGMModel:
    follows, parts, owners = order.follows(schema.timeline), schema.codec.parts(encoded.values), encoded.field_owners
    if not schema.timeline.regular:
        parts, owners = [*parts, order.gaps(schema.timeline)], [*owners, encoded.owners.of(None)]
    extents = list(map(fit_extent, parts, owners))
    # An outlier would show in the mean and the deviation, and no sample goes beyond the extent anyway.
    rows = np.column_stack([np.clip(part, own.low, own.high) for part, own in zip(parts, extents, strict=True)])
    means, deviations = rows.mean(0), np.where(np.ptp(rows, axis=0) > 0, rows.std(0), 1)
    unit = units(encoded.owners, len(rows))
    # Owners whose rows are scattered through one long series have no windows of their own to hold out.
    together = schema.entity or len(rows) >= config.window * (1 + np.count_nonzero(np.diff(unit)))
    held = held_out_rows(unit if together else order.entities, config.window, config.train.held_out)
    starts, stops = window_starts(follows, held, config.window)
    starts = starts[stops - starts == config.window]
    if held[starts].all():
        raise InputError(f"no {config.window} rows follow each other without a long gap; pass a shorter --window")
    data = Windows(((rows - means) / deviations).astype(np.float32), starts[~held[starts]], starts[held[starts]])
    scalings = tuple(map(Scaling, means.tolist(), deviations.tolist(), extents))
    lengths = fit_marginal(order.lengths.astype(float), encoded.owners.take(order.firsts)) if schema.entity else None
    return TSGMModel(train_tsgm(config, data, key, monitor), schema, config, scalings, lengths)
