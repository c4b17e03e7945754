"""A fitted series: sampling, forecasts, imputation and likelihood from one first-row model and one recursion."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from jax import Array

from sgm_jax.data.codec.fields import detokenise_fields, tokenise_observed_fields
from sgm_jax.data.codec.stages import FieldValues, ObservedFields, nothing_observed, observed_or
from sgm_jax.data.time.order import RowOrder, counting_up
from sgm_jax.rows.imputation import draws_needed
from sgm_jax.rows.model import RowModel
from sgm_jax.rows.sampling import RowSampler
from sgm_jax.runtime.keys import key_from, subkey
from sgm_jax.runtime.settings import require_count
from sgm_jax.series.fast.forecasting import forecast_paths, path_quantiles
from sgm_jax.series.fast.imputation import impute_series
from sgm_jax.series.fast.likelihood import series_log_prob
from sgm_jax.series.fast.recursion import Recursion
from sgm_jax.series.fast.rollout import Request, Rollout
from sgm_jax.series.fast.seasons import nothing_seasonal
from sgm_jax.series.fast.sequences import (
    CHANNEL_ROLES,
    FIRST_ROW_ROLES,
    channel_values,
    first_row_context,
    make_sequences,
)
from sgm_jax.series.fast.settings import FastSeries
from sgm_jax.series.model import Conditions, Drawn, SeriesModel
from sgm_jax.training.monitor import Monitor, Progress

BATCH = 256


@dataclass(frozen=True, eq=False)
class FastSeriesModel(SeriesModel):
    """Its weights are those of the "first_row" and of the "recursion"."""

    config: FastSeries
    first_row: RowModel = field(repr=False)
    recursion: Recursion = field(repr=False)
    recipe = "fast"
    kind = "fast series"

    @cached_property
    def first_rows(self) -> RowSampler:
        return RowSampler(self.first_row, self.config.first_row.sampler, BATCH)

    @cached_property
    def later_rows(self) -> RowSampler:
        """For scoring. They are drawn inside the recursion."""
        return RowSampler(self.recursion.row_model, self.config.sampler, BATCH)

    @cached_property
    def rollout(self) -> Rollout:
        return Rollout(self.recursion, self.config.sampler)

    def draw(self, key: Array, conditions: Conditions, monitor: Monitor) -> Drawn:
        series, count = self.series, len(conditions.starts)
        observed = self._observed(conditions, np.arange(count), np.zeros(count, int))
        first_rows = self.draw_first_rows(subkey(key, 0), conditions.starts, observed, conditions.complete)
        if conditions.length:
            lengths = np.full(count, conditions.length)
        else:
            lengths = np.maximum(first_rows[series.fields_with("length")[0]].round(), 1).astype(int)

        entities, steps = np.repeat(np.arange(count), lengths), counting_up(lengths)
        order = RowOrder(np.arange(len(steps)), entities, conditions.starts[entities] + steps * series.timeline.regular)
        rows = self.recursion.channels.centred(channel_values(series, self._observed(conditions, entities, steps)))
        rows[order.firsts] = self.recursion.channels.centred(channel_values(series, first_rows))
        no_past = nothing_seasonal(len(rows), len(self.recursion.features.seasons), rows.shape[1])
        request = Request(
            make_sequences(series, order, rows, no_past, first_rows),
            order.firsts,
            lengths,
            np.arange(count),
            wanted=np.isnan(rows) & (steps > 0)[:, None],
            complete=conditions.complete,
            lookahead=conditions.observed is not None,
        )
        return Drawn(lengths, self.draw_later_rows(subkey(key, 1), request, first_rows, monitor))

    def forecast(  # type: ignore[override]
        self,
        history: pd.DataFrame,
        *,
        horizon: int,
        paths: int = 100,
        seed: int | None = None,
        quantiles: Sequence[float] | None = None,
    ) -> pd.DataFrame:
        """Sample paths that continue each entity's history by `horizon` steps, or those paths' `quantiles`."""
        horizon, paths = require_count("horizon", horizon, 1), require_count("paths", paths, 1)
        frame = forecast_paths(self, key_from(seed), history, horizon, paths)
        return frame if quantiles is None else self.quantiles(frame, quantiles)

    def quantiles(self, paths: pd.DataFrame, levels: Sequence[float]) -> pd.DataFrame:
        """For each entity, level and step of a forecast: that quantile of each number column over the paths."""
        return path_quantiles(self.series, paths, levels)

    def impute(  # type: ignore[override]
        self, frame: pd.DataFrame, *, seed: int | None = None, draws: int | None = None, best: bool = False
    ) -> pd.DataFrame | list[pd.DataFrame]:
        """The frame with its missing cells filled: one draw, a list of `draws`, or the `best` single guess."""
        frames = impute_series(self, key_from(seed), frame, draws_needed(draws, best), best)
        return frames[0] if best or draws is None else frames

    def log_prob(self, frame: pd.DataFrame) -> pd.Series:
        """Each row's log-density given the rows before it, in the data's own units."""
        return pd.Series(series_log_prob(self, frame), frame.index, name="log_prob")

    def draw_first_rows(self, key: Array, starts: np.ndarray, observed: ObservedFields, complete: bool) -> FieldValues:
        """One at each of these positions."""
        places, fields = self.series.fields_with(*FIRST_ROW_ROLES), self.first_row.encoding.fields
        known = ObservedFields([observed[place] for place in places])
        tokenised = None if np.isnan(np.array(known)).all() else tokenise_observed_fields(fields, known)
        context = first_row_context(self.series, self.recursion, starts)
        drawn = self.first_rows.draw(self.weights["first_row"], key, context, tokenised, complete=complete)
        values = FieldValues(list(observed))
        for place, cells in zip(places, observed_or(known, detokenise_fields(fields, drawn)), strict=True):
            values[place] = cells
        return values

    def draw_later_rows(
        self, key: Array, request: Request, first_rows: FieldValues, monitor: Monitor = Monitor()
    ) -> FieldValues:
        """Of the request's spans end to end. What doesn't change comes from each entity's first row."""
        rows = self.rollout(
            self.weights["recursion"], key, request, lambda done: monitor.report(Progress("sampling", done))
        )
        changing = dict(
            zip(self.series.fields_with(*CHANNEL_ROLES), self.recursion.channels.uncentred(rows), strict=True)
        )
        entities = np.repeat(request.entities, request.lengths)
        return FieldValues(
            [changing[place] if place in changing else cells[entities] for place, cells in enumerate(first_rows)]
        )

    def real_first_rows(self, key: Array, order: RowOrder, observed: ObservedFields, copies: int = 1) -> FieldValues:
        """Each entity's, with any static cell that is missing drawn afresh in each of the copies."""
        firsts = np.tile(order.firsts, copies)
        known = ObservedFields([cells[firsts] for cells in observed])
        if not any(np.isnan(known[place]).any() for place in self.series.fields_with("static")):
            return FieldValues(known)
        return self.draw_first_rows(key, order.positions[firsts], known, complete=True)

    def _observed(self, conditions: Conditions, entities: np.ndarray, steps: np.ndarray) -> ObservedFields:
        """What the conditions say of these rows of new sequences."""
        series = self.series
        observed = ObservedFields(nothing_observed(len(steps), len(series.field_roles)))
        if given := conditions.observed_at(entities, steps):
            observed[: len(series.codec.fields)] = series.codec.observed_fields(given)
        for place in series.fields_with("gap"):
            observed[place] = np.where(steps == 0, series.timeline.usual_gap, np.nan)
        for place in series.fields_with("length"):
            observed[place] = np.full(len(steps), conditions.length or np.nan, float)
        return observed
