"""Running the fast recipe's networks over sequences of any number and length, in batches of a fixed shape."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import count
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from sgm_jax.data.codec.codec import Values
from sgm_jax.data.codec.fields import Field, join_cells, split_cells
from sgm_jax.data.time.series_codec import RowOrder, Schema, counting_up
from sgm_jax.diffusion import Sampler
from sgm_jax.rows.encoding import Layout
from sgm_jax.rows.model import Architecture, RowModel, weights_for
from sgm_jax.runtime.batches import map_batches, subkey
from sgm_jax.runtime.compiling import compiled_over_rows
from sgm_jax.runtime.devices import in_threads, scaled_for_device
from sgm_jax.series.fast.channel_codec import Bounds, ChannelTables
from sgm_jax.series.fast.channels import Channel
from sgm_jax.series.fast.recursion import Recursion, calendar, setting_of
from sgm_jax.series.fast.seasons import Seasons, no_seasons, seasons_at

BATCH, SMALL_BATCH, CHUNK = 256, 16, 24
OPENING_SAMPLER = Sampler("angular", steps=24)


class Task(NamedTuple):
    """Sequences to fill in. All but the first two have their rows end to end, and values are centred."""

    lengths: np.ndarray
    entity_features: np.ndarray
    rows: np.ndarray
    wanted: np.ndarray
    """The cells to draw. The rest of `rows` is kept."""
    phases: np.ndarray
    places: np.ndarray
    seasons: Seasons | None = None


@dataclass(frozen=True)
class Engine:
    """Everything about a fast series model but its weights."""

    opening: tuple[Field, ...]
    """A first row's fields: the codec's, and for a panel, the entity's length."""
    opening_architecture: Architecture
    channels: tuple[Channel, ...]
    """The codec's fields that change over time and, where times are irregular, the gap before each row."""
    contrasts: tuple[tuple[float, ...], ...]
    architecture: Architecture
    periods: tuple[int, ...]
    """Of the seasons that are remembered, in positions."""


@dataclass(frozen=True)
class Runner:
    schema: Schema
    engine: Engine
    sampler: Sampler

    @cached_property
    def recursion(self) -> Recursion:
        timeline = self.schema.timeline
        rates = None if timeline.regular else tuple(timeline.phase_rates.tolist())
        lattices = [self.schema.codec.fields[place].lattice() for place in self.schema.changing_fields]
        tables = ChannelTables(self.engine.channels, (*lattices, *[()] * (not timeline.regular)), self.engine.contrasts)
        return Recursion(
            tables, self.engine.architecture, self.schema.window, timeline.cycles, self.engine.periods, rates
        )

    @cached_property
    def opener(self) -> RowModel:
        return RowModel(Layout(self.engine.opening), self.engine.opening_architecture)

    def opening_context(self, positions: np.ndarray) -> np.ndarray:
        return np.asarray(calendar(self.schema.timeline.phases(positions), self.schema.timeline.cycles, np), np.float32)

    def entity_features(self, first_parts: Values) -> np.ndarray:
        static = self.schema.static_fields
        if not static:
            return np.zeros((len(first_parts[0]), 0), np.float32)
        layout = Layout(tuple(self.schema.codec.fields[place] for place in static))
        rows = layout.intervals(split_cells(layout.fields, [first_parts[place] for place in static])).middles()
        return np.hstack([layout.vocabulary.indicators(rows.tokens), np.nan_to_num(rows.numbers)]).astype(np.float32)

    def places(self, lengths: np.ndarray, ending: bool = True) -> np.ndarray:
        """Where each row stands among its entity's. One long series has no beginning or end."""
        if self.schema.entity is None:
            return np.zeros((lengths.sum(), 0), np.float32)
        steps = counting_up(lengths)
        left = np.repeat(lengths, lengths) - 1 - steps + (0 if ending else self.schema.window // 2)
        return np.column_stack(
            [np.log1p(np.minimum(steps, 4 * self.schema.window)) - 1, 2 / (1 + steps), 2 / (1 + left), left == 0]
        ).astype(np.float32)

    def phases(self, positions: np.ndarray, steps: np.ndarray) -> np.ndarray:
        timeline = self.schema.timeline
        return timeline.phases(positions if timeline.regular else positions[np.arange(len(steps)) - (steps > 0)])

    def seasons(self, entities: np.ndarray, positions: np.ndarray, order: RowOrder, rows: np.ndarray) -> Seasons:
        each = self.recursion.tables.each
        units = each("step_size") * np.where(each("relative"), each("centre"), 1)
        return seasons_at(entities, positions, order, rows, self.engine.periods, units)

    def open(self, weights: dict[str, Any], key: Array, starts: np.ndarray, known: Values, complete: bool) -> Values:
        """First rows, as the values of `Engine.opening`. `known` is NaN where they are free."""
        layout = self.opener.layout
        given = layout.intervals(split_cells(layout.fields, known, partial=True)).middles()
        barred = layout.token_mask(layout.missing_tokens() if complete else {}, len(starts))
        inputs, own = (self.opening_context(starts), given, barred), weights_for(weights["opening"], given)
        drawn = map_batches(lambda key, inputs: self._open(own, key, *inputs), key, inputs, scaled_for_device(BATCH))
        parts = join_cells(layout.fields, layout.cells(drawn))
        return [np.where(np.isnan(fixed), part, fixed) for part, fixed in zip(parts, known, strict=True)]

    def fill(
        self,
        weights: dict[str, Any],
        key: Array,
        task: Task,
        bounds: Bounds,
        *,
        complete: bool,
        foresee: bool,
        report: Callable[[float], None] = lambda done: None,
    ) -> np.ndarray:
        """The task's rows with the wanted cells drawn. With `foresee`, each draw is told of the known cells ahead."""
        tables, rows = self.recursion.tables, task.rows.copy()
        barred = tables.missing_tokens() & complete
        bounds = bounds._replace(gappy=bounds.gappy & (not complete))
        firsts, by_length = task.lengths.cumsum() - task.lengths, np.argsort(-task.lengths, kind="stable")
        batch = scaled_for_device(SMALL_BATCH if len(firsts) <= 4 * SMALL_BATCH else BATCH)
        seasons = task.seasons or no_seasons(len(rows), len(self.engine.periods), rows.shape[1])
        chunks_done, chunks = count(1), np.sum(-(-task.lengths[by_length][::batch] // CHUNK))

        def fill_group(begin: int) -> None:
            group = np.resize(by_length[begin : begin + batch], batch)
            longest = task.lengths[group].max()
            steps = np.arange(1 + -(-longest // CHUNK) * CHUNK)
            inside = (steps < task.lengths[group, None]) & (np.arange(batch) < len(firsts) - begin)[:, None]
            index = firsts[group, None] + np.minimum(steps, task.lengths[group, None] - 1)
            known, wanted = task.rows[index], task.wanted[index] & inside[..., None]
            static = np.dstack([task.entity_features[group][:, None].repeat(len(steps), 1), task.places[index]])
            foreseen = np.where(inside[..., None] & foresee, known, np.nan)
            setting = setting_of(task.phases[index], static, foreseen, Seasons(*(part[index] for part in seasons)), np)
            # A first row with cells to draw starts from the values that come next, and is then drawn like any other.
            state = self._start(known[:, 0], setting.upcoming[:, 0])
            for start in range(0 if wanted[:, 0].any() else 1, longest, CHUNK):
                chunk = slice(start, start + CHUNK)
                inputs = state, *jax.tree.map(itemgetter(np.s_[:, chunk]), (setting, known, wanted)), bounds, barred
                state, drawn = self._advance(weights["recursion"], subkey(key, begin, start), *inputs)
                rows[index[:, chunk][inside[:, chunk]]] = np.asarray(drawn)[inside[:, chunk]]
                report(min(1.0, next(chunks_done) / chunks))

        list(in_threads(fill_group, range(0, len(firsts), batch)))
        return rows

    @cached_property
    def _start(self) -> Callable[..., Any]:
        return compiled_over_rows(self.recursion.start)

    @cached_property
    def _open(self) -> Callable[..., Any]:
        return compiled_over_rows(lambda weights, *arguments: self.opener.sample(weights, OPENING_SAMPLER, *arguments))

    @cached_property
    def _advance(self) -> Callable[..., Any]:
        return compiled_over_rows(lambda weights, *arguments: self.recursion.advance(weights, self.sampler, *arguments))


runner_for = lru_cache(4)(Runner)
"""A fit and its model share a runner, and so its compiled code."""
