"""What every fitted table model shares: turning a recipe's draws into exactly n rows of the user's table."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from jax import Array

from sgm_jax.data.codec.codec import Codec, Values
from sgm_jax.data.codec.conditions import Given, given_frame, given_values
from sgm_jax.data.codec.fields import Cells
from sgm_jax.errors import InputError, needs_fast_recipe
from sgm_jax.runtime.batches import even_chunks, generator_from, key_from, require_count, subkey
from sgm_jax.storage.models import StoredModel
from sgm_jax.training import Monitor, Progress

CHUNK_ROWS = 2**16
REDRAWS = 6
CANDIDATES = 256
"""A redraw tries about this many rows, and at least four for each that it is to replace."""


@dataclass(frozen=True, eq=False)
class TableModel(StoredModel, ABC):
    codec: Codec = field(repr=False)
    recipe: ClassVar[str]

    @abstractmethod
    def draw(self, key: Array, count: int, fixed: Values | None, complete: bool) -> Cells:
        """The recipe's own part."""

    def sample(
        self, n: int | None = None, *, seed: int | None = None, given: Given | None = None, complete: bool = False
    ) -> pd.DataFrame:
        """n new rows with the training table's columns, dtypes and ranges. With no seed, each call gives others.

        `given` fixes columns, to one value each or to a DataFrame's rows, whose missing cells are left free.
        `complete` asks for no missing cells.
        """
        return pd.concat(self.stream(n, seed=seed, given=given, complete=complete), ignore_index=True)

    def stream(
        self,
        n: int | None = None,
        *,
        seed: int | None = None,
        given: Given | None = None,
        complete: bool = False,
        monitor: Monitor = Monitor(),
    ) -> Iterator[pd.DataFrame]:
        """The rows of `sample` in frames of a fixed size, for more than memory holds."""
        key = key_from(seed)
        partial = None if given is None or len(given) == 0 else given_frame(given, n and require_count("n", n))
        count = require_count("n", len(partial) if n is None and partial is not None else n)
        fixed = None if partial is None else given_values(self.codec, partial)
        for chunk in even_chunks(count, CHUNK_ROWS):
            chunk_key, turns = subkey(key, chunk.start), np.array(chunk, int) % (1 if partial is None else len(partial))
            values = self.rows(chunk_key, len(chunk), fixed and [column[turns] for column in fixed], complete)
            for rule in self.codec.rules:
                if rule.relation != "=" and rule.broken(values).any():
                    raise InputError(f"no row could be found that obeys the rule {rule.text!r} with what was given")
            frame = self.codec.decode(values, generator_from(chunk_key), chunk.start, count)
            for column in self.codec.columns:
                if partial is not None and column.type.kind == "identifier" and column.name in partial:
                    own = partial[column.name].iloc[turns].reset_index(drop=True)
                    frame[column.name] = own.combine_first(frame[column.name])
            monitor.report(Progress("sampling", chunk.stop / max(1, count)))
            yield frame

    def impute(self, frame: pd.DataFrame, **options: Any) -> Any:
        raise needs_fast_recipe(self.recipe, "impute")

    def log_prob(self, frame: pd.DataFrame) -> pd.Series:
        raise needs_fast_recipe(self.recipe, "give log-probabilities")

    def forecast(self, history: pd.DataFrame, **options: Any) -> pd.DataFrame:
        raise InputError("this model is of a table; to forecast, fit a series with --time or --window")

    def rows(self, key: Array, count: int, fixed: Values | None = None, complete: bool = False) -> Values:
        """A row that breaks a range or a rule, or that misses a fixed total, gives way to the best of a few more."""
        fixed = fixed and self.codec.solve_terms(fixed)
        cells = self.draw(key, count, fixed, complete)
        values, misfit = self.codec.join(cells, fixed)
        for attempt in range(REDRAWS):
            if len(wanted := np.flatnonzero(misfit)) == 0:
                break
            rows = np.repeat(wanted, max(4, CANDIDATES // len(wanted)))
            theirs = fixed and [column[rows] for column in fixed]
            spare = self.draw(subkey(key, 0, attempt), len(rows), theirs, complete)
            misfits = self.codec.join(spare, theirs).misfit.reshape(len(wanted), -1)
            best = misfits.argmin(1) + misfits.shape[1] * np.arange(len(wanted))
            better = misfits.min(1) < misfit[wanted]
            for part, replacements in zip((*cells, misfit), (*spare, misfits.ravel()), strict=True):
                part[wanted[better]] = replacements[best[better]]
            values = self.codec.join(cells, fixed).values
        if fixed:
            values, fixed = self.codec.reconciled(cells, fixed)
        return self.codec.obeying_rules(values, fixed)
