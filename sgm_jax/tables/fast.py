"""The default recipe for tables: the row model, with no context."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial

import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array

from sgm_jax.compiling import compiled
from sgm_jax.data.codec import Cells, Codec, Values
from sgm_jax.data.conditions import barred_sources, known_values
from sgm_jax.data.fields import impossibilities
from sgm_jax.data.marginal import MIN_SUPPORT
from sgm_jax.diffusion import Sampler
from sgm_jax.drawing import generator_from, in_batches, key_from, map_batches
from sgm_jax.rows.budget import Budget
from sgm_jax.rows.fitting import Examples, architecture_for, fit_rows
from sgm_jax.rows.guesses import draws_needed, imputed
from sgm_jax.rows.layout import IMPOSSIBLE, Layout, Rows
from sgm_jax.rows.model import Architecture, RowModel
from sgm_jax.tables.model import TableModel
from sgm_jax.training import Monitor

WORK = 6e12
BATCH = 512


@dataclass(frozen=True)
class FastTable:
    train: Budget = Budget()
    sampler: Sampler = Sampler("angular", steps=24)


@dataclass(frozen=True, eq=False)
class FastTableModel(TableModel):
    config: FastTable
    architecture: Architecture = field(repr=False)
    recipe = "fast"

    @cached_property
    def _model(self) -> RowModel:
        return RowModel(Layout(self.codec.fields), self.architecture)

    @cached_property
    def _sample(self) -> Callable[..., Rows]:
        return compiled(
            lambda weights, key, *conditions: self._model.sample(
                weights, self.config.sampler, key, jnp.zeros((BATCH, 0)), *conditions
            )
        )

    @cached_property
    def _log_prob(self) -> Callable[..., Array]:
        return compiled(lambda weights, _, rows: self._model.log_prob(weights, rows, jnp.zeros((len(rows.tokens), 0))))

    def draw(self, key: Array, count: int, fixed: Values | None, complete: bool) -> Cells:
        layout, sample = self._model.layout, partial(self._sample, self.weights)
        if count == 0 or not (fixed or complete):
            return layout.cells(in_batches(sample, key, count, BATCH))
        given = layout.intervals(self.codec.split(fixed, partial=True)).middles() if fixed else layout.blank(count)
        barred = layout.token_mask(barred_sources(self.codec, fixed) if fixed else {}, count)
        # Where only a missing cell would agree with a lookup, filling it still comes first.
        barred = barred + np.int8(2) * layout.token_mask(layout.missing_tokens() if complete else {}, 1)
        return layout.cells(map_batches(lambda key, inputs: sample(key, *inputs), key, (given, barred), BATCH))

    def impute(  # type: ignore[override]
        self, frame: pd.DataFrame, *, seed: int | None = None, draws: int | None = None, best: bool = False
    ) -> pd.DataFrame | list[pd.DataFrame]:
        """The frame with its missing cells filled: one draw, a list of `draws`, or the `best` single guess."""
        key, known = key_from(seed), known_values(self.codec, frame)
        gaps = np.flatnonzero(np.any([column.cells(frame).isna() for column in self.codec.columns], 0))
        count, fixed = draws_needed(draws, best), [values[gaps] for values in known]
        drawn = self.rows(key, count * len(gaps), [np.tile(values, count) for values in fixed], complete=True)
        return imputed(self.codec, self.codec.columns, frame, gaps, fixed, drawn, draws, best, generator_from(key))

    def log_prob(self, frame: pd.DataFrame) -> pd.Series:
        """Each row's log-density in the data's own units. Low values mark unusual rows."""
        layout, values = self._model.layout, self.codec.values(frame)
        if frame.empty:
            return pd.Series([], frame.index, float, "log_prob")
        cells = self.codec.split(values)
        joint = map_batches(
            partial(self._log_prob, self.weights), key_from(0), layout.intervals(cells).middles(), BATCH // 4
        )
        impossible = impossibilities(layout.fields, self.codec.parts(values), cells) + self.codec.contradictions(values)
        total = joint + layout.marginal_log_prob(cells) + IMPOSSIBLE * impossible
        return pd.Series(total, frame.index, name="log_prob")


def fit_fast(config: FastTable, codec: Codec, cells: Cells, key: Array, monitor: Monitor) -> FastTableModel:
    layout, count = Layout(codec.fields), len(cells.tokens)
    model = RowModel(layout, architecture_for(layout, count))
    data = Examples(layout.intervals(cells), np.zeros((count, 0), np.float32), *_split_rows(cells, generator_from(key)))
    return FastTableModel(fit_rows(model, data, WORK, config.train, key, monitor), codec, config, model.architecture)


def _split_rows(cells: Cells, generator: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Training and held-out rows. A row's few duplicates go with it, or learning by heart would look like progress."""
    hashes = sum(pd.util.hash_pandas_object(pd.DataFrame(part, copy=False), index=False).to_numpy() for part in cells)
    _, first, group, counts = np.unique(hashes, return_index=True, return_inverse=True, return_counts=True)
    luck = generator.permutation(len(group))
    luck = np.where(counts[group] < MIN_SUPPORT, luck[first][group], luck)
    held = luck <= np.sort(luck)[min(len(luck) // 7, max(500, min(5000, len(luck) // 20)))]
    return np.flatnonzero(~held).astype(np.int32), np.flatnonzero(held).astype(np.int32)
