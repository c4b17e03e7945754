"""The default recipe for tables: the row model, with no context."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array

from sgm_jax.data.codec.codec import Codec, Values
from sgm_jax.data.codec.conditions import barred_sources, known_values
from sgm_jax.data.codec.fields import Cells, impossibilities, split_cells
from sgm_jax.diffusion import Sampler
from sgm_jax.rows.encoding import IMPOSSIBLE, Layout, Rows
from sgm_jax.rows.imputation import draws_needed, filled_frames, summarise_draws
from sgm_jax.rows.model import Architecture, RowModel, weights_for
from sgm_jax.rows.settings import Budget
from sgm_jax.runtime.batches import generator_from, in_batches, key_from, map_batches
from sgm_jax.runtime.compiling import compiled_over_rows
from sgm_jax.runtime.devices import scaled_for_device
from sgm_jax.runtime.settings import Checked
from sgm_jax.tables.fast.imputer import Guesser
from sgm_jax.tables.model import TableModel

BATCH = 512


@dataclass(frozen=True)
class FastTable(Checked):
    train: Budget = Budget()
    distil: bool = True
    """Learn a few leaps that take the sampler's place, unless numbers are given."""
    sampler: Sampler = Sampler("angular", steps=16)


@dataclass(frozen=True, eq=False)
class FastTableModel(TableModel):
    config: FastTable
    architecture: Architecture = field(repr=False)
    recipe = "fast"

    @cached_property
    def row_model(self) -> RowModel:
        return RowModel(Layout(self.codec.fields), self.architecture)

    @cached_property
    def guesser(self) -> Guesser:
        return Guesser(self.row_model.layout, self.architecture.numbers.width)

    @cached_property
    def _sample(self) -> Callable[..., Rows]:
        return compiled_over_rows(
            lambda weights, key, *conditions: self.row_model.sample(
                weights, self.config.sampler, key, jnp.zeros((scaled_for_device(BATCH), 0)), *conditions
            )
        )

    @cached_property
    def _log_prob(self) -> Callable[..., Array]:
        return compiled_over_rows(
            lambda weights, _, rows: self.row_model.log_prob(weights, rows, jnp.zeros((len(rows.tokens), 0)))
        )

    @cached_property
    def _guess(self) -> Callable[..., Any]:
        return compiled_over_rows(lambda params, _, known: self.guesser.predict(params, known))

    def draw(self, key: Array, count: int, fixed: Values | None, complete: bool) -> Cells:
        layout, batch = self.row_model.layout, scaled_for_device(BATCH)
        if count == 0 or not (fixed or complete):
            return layout.cells(in_batches(partial(self._sample, self.weights), key, count, batch))
        given = self._known_rows(fixed) if fixed else layout.blank(count)
        barred = layout.token_mask(barred_sources(self.codec, fixed) if fixed else {}, count)
        # Where only a missing cell would agree with a lookup, filling it still comes first.
        barred = barred + np.int8(2) * layout.token_mask(layout.missing_tokens() if complete else {}, 1)
        sample = partial(self._sample, weights_for(self.weights, given))
        return layout.cells(map_batches(lambda key, inputs: sample(key, *inputs), key, (given, barred), batch))

    def impute(  # type: ignore[override]
        self, frame: pd.DataFrame, *, seed: int | None = None, draws: int | None = None, best: bool = False
    ) -> pd.DataFrame | list[pd.DataFrame]:
        """The frame with its missing cells filled: one draw, a list of `draws`, or the `best` single guess."""
        key, known = key_from(seed), known_values(self.codec, frame)
        gaps = np.flatnonzero(np.any([column.cells(frame).isna() for column in self.codec.columns], 0))
        fixed = [values[gaps] for values in known]
        count = draws_needed(draws, best)
        if best and draws is None and len(gaps) and "guesses" in self.weights:
            drawn = self._best_guess(key, fixed)
        else:
            drawn = self.rows(key, count * len(gaps), [np.tile(values, count) for values in fixed], complete=True)
            drawn = summarise_draws(self.codec, drawn, fixed) if best and len(gaps) else drawn
        count = 1 if best else count
        frames = filled_frames(self.codec, self.codec.columns, frame, gaps, drawn, count, generator_from(key))
        return frames[0] if best or draws is None else frames

    def log_prob(self, frame: pd.DataFrame) -> pd.Series:
        """Each row's log-density in the data's own units. Low values mark unusual rows."""
        layout, values = self.row_model.layout, self.codec.encode(frame)
        if frame.empty:
            return pd.Series([], frame.index, float, "log_prob")
        cells, batch = self.codec.split(values), scaled_for_device(BATCH // 4)
        joint = map_batches(
            partial(self._log_prob, self.weights), key_from(0), layout.intervals(cells).middles(), batch
        )
        impossible = impossibilities(layout.fields, self.codec.parts(values), cells) + self.codec.contradictions(values)
        total = joint + layout.marginal_log_prob(cells) + IMPOSSIBLE * impossible
        return pd.Series(total, frame.index, name="log_prob")

    def _known_rows(self, fixed: Values) -> Rows:
        return self.row_model.layout.intervals(self.codec.split(fixed, partial=True)).middles()

    def _best_guess(self, key: Array, fixed: Values) -> Values:
        codec, layout, fixed = self.codec, self.row_model.layout, self.codec.solve_terms(fixed)
        guess = partial(self._guess, self.weights["guesses"])
        logits, means = map_batches(guess, key, self._known_rows(fixed), scaled_for_device(BATCH))
        logits = logits - 1e4 * layout.token_mask(barred_sources(codec, fixed), len(logits))
        return codec.obeying_rules(*codec.reconciled(_cells(codec, self.guesser.parts(logits, means)), fixed))


def _cells(codec: Codec, parts: Values) -> Cells:
    """No guess is tied to a twin's value, since that may be a guess too."""
    return split_cells(codec.fields, parts, [np.full(len(parts[0]), np.nan)] * len(codec.columns))
