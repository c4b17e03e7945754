"""The default recipe for series: sampling, forecasts, imputation and likelihood from one recursion."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated

import numpy as np
import pandas as pd
from annotated_types import Ge
from jax import Array

from sgm_jax.data.codec.codec import Values
from sgm_jax.data.time.series_codec import counting_up
from sgm_jax.diffusion import Sampler
from sgm_jax.rows.settings import Budget
from sgm_jax.runtime.batches import key_from, require_count, subkey
from sgm_jax.runtime.settings import Checked
from sgm_jax.series.fast.forecasting import Queries, summarise_paths
from sgm_jax.series.fast.rollout import Engine, Runner, Task, runner_for
from sgm_jax.series.model import Drawn, Request, SeriesModel, at_steps
from sgm_jax.training import Monitor, Progress


@dataclass(frozen=True)
class FastSeries(Checked):
    window: Annotated[int, Ge(2)] = 24
    train: Budget = Budget()
    distil: bool = True
    """Learn a few leaps that take the sampler's place."""
    sampler: Sampler = Sampler("angular", steps=12)


@dataclass(frozen=True, eq=False)
class FastSeriesModel(SeriesModel):
    config: FastSeries
    engine: Engine = field(repr=False)
    recipe = "fast"

    @cached_property
    def _runner(self) -> Runner:
        return runner_for(self.schema, self.engine, self.config.sampler)

    @cached_property
    def _queries(self) -> Queries:
        return Queries(self, self._runner)

    def draw(self, key: Array, request: Request, monitor: Monitor) -> Drawn:
        schema, runner, tables, count = self.schema, self._runner, self._runner.recursion.tables, len(request.starts)
        opening_key, key = subkey(key, 0), subkey(key, 1)

        def known_parts(entities: np.ndarray, steps: np.ndarray) -> Values:
            if request.given is None:
                return [np.full(len(steps), np.nan)] * len(schema.codec.fields)
            return schema.codec.parts([at_steps(values, entities, steps) for values in request.given])

        known = known_parts(np.arange(count), np.zeros(count, int))
        if schema.entity:
            known.append(np.full(count, np.nan if request.length is None else float(request.length)))
        firsts = runner.open(self.weights, opening_key, request.starts, known, request.complete)
        lengths = np.full(count, request.length) if request.length else np.maximum(firsts[-1].round(), 1).astype(int)

        entities, steps = np.repeat(np.arange(count), lengths), counting_up(lengths)
        parts = [
            np.where(steps == 0, first[entities], part)
            for first, part in zip(firsts, known_parts(entities, steps), strict=False)
        ]
        gaps = [] if schema.timeline.regular else [np.where(steps == 0, schema.timeline.usual_gap, np.nan)]
        rows = tables.centred([parts[place] for place in schema.changing_fields] + gaps)
        phases = schema.timeline.phases(request.starts[entities] + steps * schema.timeline.regular)
        task = Task(
            lengths,
            runner.entity_features(firsts),
            rows,
            np.isnan(rows) & (steps > 0)[:, None],
            phases,
            runner.places(lengths),
        )
        drawn = tables.uncentred(
            runner.fill(
                self.weights,
                key,
                task,
                tables.bounds(),
                complete=request.complete,
                foresee=request.given is not None,
                report=lambda done: monitor.report(Progress("sampling", done)),
            )
        )
        changing = dict(zip(schema.changing_fields, drawn, strict=False))
        parts = [changing[place] if place in changing else firsts[place][entities] for place in range(len(parts))]
        return Drawn(lengths, parts, drawn[-1] if gaps else None)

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
        frame = self._queries.forecast(
            key_from(seed), history, require_count("horizon", horizon, 1), require_count("paths", paths, 1)
        )
        return frame if quantiles is None else self.quantiles(frame, quantiles)

    def quantiles(self, paths: pd.DataFrame, levels: Sequence[float]) -> pd.DataFrame:
        """For each entity, level and step of a forecast: that quantile of each number column over the paths."""
        return summarise_paths(self.schema, paths, levels)

    def impute(  # type: ignore[override]
        self, frame: pd.DataFrame, *, seed: int | None = None, draws: int | None = None, best: bool = False
    ) -> pd.DataFrame | list[pd.DataFrame]:
        """The frame with its missing cells filled: one draw, a list of `draws`, or the `best` single guess."""
        return self._queries.impute(key_from(seed), frame, draws, best)

    def log_prob(self, frame: pd.DataFrame) -> pd.Series:
        """Each row's log-density given the rows before it, in the data's own units."""
        return self._queries.log_prob(frame)
