"""A fitted table: sampling, imputation and likelihood from one row model."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from jax import Array

from sgm_jax.data.codec.conditions import forbidden_tokens, observe_filled
from sgm_jax.data.codec.constraints import contradictions, enforce, propagate
from sgm_jax.data.codec.fields import tokenise_fields
from sgm_jax.data.codec.stages import ColumnValues, ObservedColumns, Tokenised, take_observed
from sgm_jax.rows.encoding import IMPOSSIBLE, RowEncoding
from sgm_jax.rows.imputation import best_of_draws, draws_needed, filled_frames
from sgm_jax.rows.model import RowModel
from sgm_jax.rows.sampling import RowSampler, no_context
from sgm_jax.rows.settings import Architecture
from sgm_jax.runtime.keys import generator_from, key_from, subkey
from sgm_jax.tables.fast.imputer import Imputer
from sgm_jax.tables.fast.settings import FastTable
from sgm_jax.tables.model import TableModel

BATCH = 512


@dataclass(frozen=True, eq=False)
class FastTableModel(TableModel):
    """Its weights are the row model's and, unless the fit was brief, an "imputer"."""

    config: FastTable
    architecture: Architecture = field(repr=False)
    recipe = "fast"
    kind = "fast table"

    @cached_property
    def rows(self) -> RowSampler:
        return RowSampler(
            RowModel(RowEncoding(self.codec.fields, self.codec.exclusions), self.architecture),
            self.config.sampler,
            BATCH,
        )

    @cached_property
    def imputer(self) -> Imputer:
        return Imputer(self.rows.model.encoding, self.architecture.width)

    def draw(self, key: Array, count: int, observed: ObservedColumns | None, complete: bool) -> Tokenised:
        if observed is None:
            return self.rows.draw(self.weights, key, no_context(count), complete=complete)
        tokenised, forbidden = self.codec.tokenise_observed(observed), forbidden_tokens(self.codec, observed)
        return self.rows.draw(self.weights, key, no_context(count), tokenised, forbidden, complete)

    def draw_complete(self, key: Array, count: int, observed: ObservedColumns | None) -> ColumnValues:
        """Ordinary rows with their gaps imputed. Forbidding gaps would favour the groups that seldom have any."""
        values = ColumnValues([np.array(cells) for cells in self.draw_values(key, count, observed, complete=False)])

        def replace_rows(turn: int, mask: np.ndarray, kept: ObservedColumns | None) -> None:
            rows = np.flatnonzero(mask)
            drawn = self.draw_values(subkey(key, 1, turn), len(rows), take_observed(kept, rows), complete=True)
            for cells, new_cells in zip(values, drawn, strict=True):
                cells[rows] = new_cells

        replace_rows(0, np.isnan(np.array(values)).any(0), ObservedColumns(values))
        # A rule may demand the gap, and then only another row will do.
        replace_rows(1, np.zeros(count) + sum(rule.broken(values) for rule in self.codec.checks), observed)
        return values

    def impute(  # type: ignore[override]
        self, frame: pd.DataFrame, *, seed: int | None = None, draws: int | None = None, best: bool = False
    ) -> pd.DataFrame | list[pd.DataFrame]:
        """The frame with its missing cells filled: one draw, a list of `draws`, or the `best` single guess."""
        key, count = key_from(seed), draws_needed(draws, best)
        every_row = observe_filled(self.codec, frame)
        gappy_rows = np.flatnonzero(np.any([column.cells(frame).isna() for column in self.codec.columns], 0))
        observed = ObservedColumns([cells[gappy_rows] for cells in every_row])
        if best and draws is None and len(gappy_rows) and "imputer" in self.weights:
            values = self._best_guess(observed)
        else:
            repeated = take_observed(every_row, np.tile(gappy_rows, count))
            values = self.draw_values(key, count * len(gappy_rows), repeated, complete=True)
            if best and len(gappy_rows):
                values = best_of_draws(self.codec, values, observed)
        frames = filled_frames(self.codec, frame, gappy_rows, values, 1 if best else count, generator_from(key))
        return frames[0] if best or draws is None else frames

    def log_prob(self, frame: pd.DataFrame) -> pd.Series:
        """Each row's log-density in the data's own units. Low values mark unusual rows."""
        encoding, values = self.rows.model.encoding, self.codec.encode(frame)
        if frame.empty:
            return pd.Series([], frame.index, float, "log_prob")
        tokenised = self.codec.tokenise(values)
        total = self.rows.log_prob(self.weights, encoding.encode(tokenised).middles(), no_context(len(frame)))
        total += encoding.independent_log_prob(self.codec.field_values(values), tokenised)
        total += IMPOSSIBLE * contradictions(self.codec, values)
        return pd.Series(total, frame.index, name="log_prob")

    def _best_guess(self, observed: ObservedColumns) -> ColumnValues:
        codec = self.codec
        observed = propagate(codec, observed)
        tokenised, forbidden = codec.tokenise_observed(observed), forbidden_tokens(codec, observed)
        guesses = self.imputer.guess(self.weights["imputer"], tokenised, forbidden)
        # No guess refers to another column's value, since that may be a guess too.
        return enforce(codec, tokenise_fields(codec.fields, guesses), observed)
