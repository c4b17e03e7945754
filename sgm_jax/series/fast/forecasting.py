"""Questions about real rows that the fast series recipe answers: what comes next, what is missing, how likely it is."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array

from sgm_jax.data.codec.codec import Values
from sgm_jax.data.codec.fields import impossibilities, split_cells
from sgm_jax.data.columns.names import unused_name
from sgm_jax.data.time.series_codec import RowOrder, Schema, counting_up, runs, with_index_as_columns
from sgm_jax.errors import InputError
from sgm_jax.rows.encoding import IMPOSSIBLE
from sgm_jax.rows.imputation import draws_needed, filled_frames, summarise_draws
from sgm_jax.runtime.batches import generator_from, key_from, map_batches, subkey
from sgm_jax.runtime.compiling import compiled_over_rows
from sgm_jax.runtime.devices import replicated
from sgm_jax.series.fast.fitting import channel_parts, series_arrays
from sgm_jax.series.fast.recursion import Context
from sgm_jax.series.fast.rollout import Runner, Task
from sgm_jax.series.fast.seasons import Seasons
from sgm_jax.series.fast.training import Series, teacher_forced
from sgm_jax.series.model import SeriesModel

SCORING_BATCH = 128


@dataclass(frozen=True)
class Queries:
    model: SeriesModel
    runner: Runner

    def forecast(self, key: Array, history: pd.DataFrame, horizon: int, paths: int) -> pd.DataFrame:
        schema, runner, tables = self.model.schema, self.runner, self.runner.recursion.tables
        history = with_index_as_columns(history, schema.names)
        order, arranged = schema.arrange(history)
        parts = schema.codec.parts(self._known(arranged, order))
        static_key, key = subkey(key, 0), subkey(key, 1)
        firsts = self._first_parts(static_key, order, parts, 1)

        # Each path is the end of its entity's history, and then the horizon.
        whose = np.repeat(np.arange(len(order.lengths)), paths)
        kept = np.minimum(order.lengths, schema.window)[whose]
        sequence, steps = np.repeat(np.arange(len(whose)), kept + horizon), counting_up(kept + horizon)
        ahead, last = np.maximum(steps - kept[sequence] + 1, 0), (order.firsts + order.lengths - 1)[whose][sequence]
        source, future = np.minimum(last - kept[sequence] + 1 + steps, last), ahead > 0
        past = tables.centred(channel_parts(schema, order, parts))
        rows = np.where(future[:, None], np.nan, past[source])
        positions = order.positions[source] + ahead * schema.timeline.regular
        places = runner.places(order.lengths + horizon, ending=False)[source + horizon * whose[sequence] + ahead]
        wanted = np.broadcast_to(future[:, None], rows.shape)
        seasons = runner.seasons(whose[sequence], positions, order, past)
        features, phases = runner.entity_features(firsts)[whose], runner.phases(positions, steps)
        task = Task(kept + horizon, features, rows, wanted, phases, places, seasons)
        drawn = tables.uncentred(
            runner.fill(self.model.weights, key, task, tables.bounds(widened=True), complete=True, foresee=False)[
                future
            ]
        )

        sequence, positions, last = sequence[future], positions[future], last[future]
        if not schema.timeline.regular:
            positions = positions + drawn[-1].reshape(-1, horizon).cumsum(1).ravel()
        values = self.model.assemble(
            self._all_parts(drawn, firsts, whose[sequence]), positions, sequence, bounded=False
        )
        frame = schema.frame(values, positions, sequence, generator_from(key))
        # An entity keeps its own name and static cells, even ones that the model doesn't know.
        for name in [
            *(schema.codec.columns[index].name for index in schema.static),
            *([schema.entity.name] if schema.entity else []),
        ]:
            own = (
                history[name]
                .iloc[order.rows]
                .groupby(order.entities)
                .last()
                .iloc[whose[sequence]]
                .reset_index(drop=True)
            )
            frame[name] = own if own.notna().all() else own.combine_first(frame[name])
        frame.insert(0, unused_name("path", frame.columns), sequence % paths)
        return frame

    def impute(self, key: Array, frame: pd.DataFrame, draws: int | None, best: bool) -> Any:
        schema, runner, tables = self.model.schema, self.runner, self.runner.recursion.tables
        order, arranged = schema.arrange(frame)
        known, count, size = (
            self._known(arranged, order),
            draws_needed(draws, best),
            len(frame),
        )
        parts = schema.codec.parts(known)
        static_key, key = subkey(key, 0), subkey(key, 1)
        firsts = self._first_parts(static_key, order, parts, count)
        starts, stops = runs(order.follows(schema.timeline))

        def repeated(array: np.ndarray) -> np.ndarray:
            return np.concatenate([array] * count)

        entities = repeated(order.entities) + np.repeat(np.arange(count) * len(order.lengths), size)
        rows = tables.centred(channel_parts(schema, order, parts))
        seasons = Seasons(*map(repeated, runner.seasons(order.entities, order.positions, order, rows)))
        rows = repeated(rows)
        features = runner.entity_features(firsts)[entities.reshape(count, size)[:, starts].ravel()]
        phases, places = runner.phases(order.positions, counting_up(order.lengths)), runner.places(order.lengths)
        task = Task(
            repeated(stops - starts), features, rows, np.isnan(rows), repeated(phases), repeated(places), seasons
        )
        drawn = tables.uncentred(
            runner.fill(self.model.weights, key, task, tables.bounds(widened=True), complete=True, foresee=True)
        )
        fixed = [repeated(values) for values in known]
        values = self.model.assemble(
            self._all_parts(drawn, firsts, entities), repeated(order.positions), entities, fixed, bounded=False
        )
        if best:
            values, count = summarise_draws(schema.codec, values, known), 1
        columns = schema.codec.columns[1:]
        frames = filled_frames(schema.codec, columns, frame, order.rows, values, count, generator_from(key))
        return frames[0] if best or draws is None else frames

    def log_prob(self, frame: pd.DataFrame) -> pd.Series:
        schema, runner, weights = self.model.schema, self.runner, self.model.weights
        order, arranged = schema.arrange(frame)
        values = schema.codec.encode(arranged)
        parts, follows = schema.codec.parts(values), order.follows(schema.timeline)
        starts, _ = runs(follows)
        data = series_arrays(runner, order, parts)

        # Windows overlap by half, so that each row is scored after at least half a window of its past.
        window, half = schema.window + 1, (schema.window + 1) // 2
        since = counting_up(np.diff(starts, append=len(follows)))
        opens = np.arange(len(follows)) - since + np.maximum((since - 1) // half - 1, 0) * half
        openings, which = np.unique(opens, return_inverse=True)
        index = np.minimum(openings[:, None] + np.arange(2 * half + 1), len(follows) - 1)
        on_device = replicated(data)
        contexts = map_batches(
            lambda _, index: self._contexts(weights["recursion"], on_device, index),
            key_from(0),
            index,
            max(1, 4096 // window),
        )
        place = np.maximum(np.arange(len(follows)) - opens - 1, 0)
        contexts = jax.tree.map(lambda part: part[which, place], contexts)
        targets = data.targets._replace(
            tokens=np.where((since == 1)[:, None], data.second_row_tokens, data.targets.tokens)
        )
        total = self._joint(self._score_rows, weights["recursion"], targets.middles(), contexts)
        total += runner.recursion.tables.marginal_log_prob(channel_parts(schema, order, parts), follows)

        first_parts = [part[starts] for part in parts] + (
            [order.lengths[order.entities[starts]].astype(float)] if schema.entity else []
        )
        layout, cells = runner.opener.layout, split_cells(runner.engine.opening, first_parts)
        joint = self._joint(
            self._score_openings,
            weights["opening"],
            layout.intervals(cells).middles(),
            runner.opening_context(order.positions[starts]),
        )
        total[starts] = (
            joint + layout.marginal_log_prob(cells) + IMPOSSIBLE * impossibilities(layout.fields, first_parts, cells)
        )
        total += IMPOSSIBLE * schema.codec.contradictions(values)
        return pd.Series(total[np.argsort(order.rows)], frame.index, name="log_prob")

    def _known(self, arranged: pd.DataFrame, order: RowOrder) -> Values:
        known = self.model.schema.known(arranged)
        for index in self.model.schema.static:
            known[index] = pd.Series(known[index]).groupby(order.entities).transform("first").to_numpy()
        return self.model.schema.codec.solve_terms(known)

    def _first_parts(self, key: Array, order: RowOrder, parts: Values, count: int) -> Values:
        """`count` copies of each entity's first row, with any static cells that aren't known drawn."""
        schema = self.model.schema
        firsts = [np.tile(part[order.firsts], count) for part in parts]
        if not any(np.isnan(firsts[place]).any() for place in schema.static_fields):
            return firsts
        known = [*firsts, np.full(len(firsts[0]), np.nan)]
        return self.runner.open(
            self.model.weights, key, np.tile(order.positions[order.firsts], count), known, complete=True
        )

    def _all_parts(self, drawn: Values, firsts: Values, entities: np.ndarray) -> Values:
        changing = dict(zip(self.model.schema.changing_fields, drawn, strict=False))
        return [
            changing[place] if place in changing else firsts[place][entities]
            for place in range(len(self.model.schema.codec.fields))
        ]

    def _joint(self, score: Callable[..., Array], weights: Any, *inputs: Any) -> np.ndarray:
        return np.array(map_batches(lambda _, batch: score(weights, *batch), key_from(0), inputs, SCORING_BATCH), float)

    @cached_property
    def _contexts(self) -> Callable[..., Context]:
        def contexts(params: Any, data: Series, index: Array) -> Context:
            flat = teacher_forced(self.runner.recursion, params, data, index, jnp.zeros((1, 1, 1), bool))[1]
            return jax.tree.map(lambda part: part.reshape(len(index), index.shape[1] - 1, part.shape[1]), flat)

        return compiled_over_rows(contexts)

    @cached_property
    def _score_rows(self) -> Callable[..., Array]:
        return compiled_over_rows(
            lambda params, rows, context: self.runner.recursion.rows.log_prob(params, rows, context.seen, context.guide)
        )

    @cached_property
    def _score_openings(self) -> Callable[..., Array]:
        return compiled_over_rows(self.runner.opener.log_prob)


def summarise_paths(schema: Schema, paths: pd.DataFrame, quantiles: Sequence[float]) -> pd.DataFrame:
    if len(quantiles) == 0 or not all(0 <= level <= 1 for level in quantiles):
        raise InputError(f"quantiles must lie between 0 and 1, and {list(quantiles)} don't")
    count = paths.iloc[:, 0].nunique()
    horizon = len(paths) // count // (paths[schema.entity.name].nunique() if schema.entity else 1)
    index = np.arange(len(paths)).reshape(-1, count, horizon)
    labels = [column.name for column in ([schema.entity] if schema.entity else []) + list(schema.timeline.axis.columns)]
    # Where times are irregular, each step gets its median path's.
    middle = np.argsort(schema.timeline.axis.moments(paths)[index], 1)[:, [count // 2] * len(quantiles)]
    summary = paths[labels].iloc[np.take_along_axis(index, middle, 1).ravel()].reset_index(drop=True)
    summary.insert(0, unused_name("quantile", paths.columns), np.resize(np.repeat(quantiles, horizon), len(summary)))
    for column in schema.codec.columns[1:]:
        if column.type.kind == "number":
            summary[column.name] = np.quantile(column.encode(paths)[index], quantiles, axis=1).swapaxes(0, 1).ravel()
    return summary
