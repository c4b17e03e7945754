"""What every fitted table model shares: turning a recipe's draws into exactly n rows of the user's table."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from jax import Array

from sgm_jax.data.codec.codec import Codec
from sgm_jax.data.codec.conditions import Given, given_frame, observe_given
from sgm_jax.data.codec.constraints import enforce, propagate, redraw_violations, require_rules_kept
from sgm_jax.data.codec.stages import ColumnValues, ObservedColumns, Tokenised, take_observed
from sgm_jax.errors import InputError, needs_fast_recipe
from sgm_jax.runtime.batches import even_chunks
from sgm_jax.runtime.keys import generator_from, key_from, subkey
from sgm_jax.runtime.settings import require_count
from sgm_jax.storage.models import StoredModel
from sgm_jax.training import Monitor, Progress

CHUNK_ROWS = 2**16


@dataclass(frozen=True, eq=False)
class TableModel(StoredModel, ABC):
    codec: Codec = field(repr=False)
    recipe: ClassVar[str]

    @abstractmethod
    def draw(self, key: Array, count: int, observed: ObservedColumns | None, complete: bool) -> Tokenised:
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
        given_rows = None if given is None or len(given) == 0 else given_frame(given, n and require_count("n", n))
        count = require_count("n", len(given_rows) if n is None and given_rows is not None else n)
        observed = None if given_rows is None else observe_given(self.codec, given_rows)
        for chunk in even_chunks(count, CHUNK_ROWS):
            chunk_key = subkey(key, chunk.start)
            turns = np.array(chunk, int) % (1 if given_rows is None else len(given_rows))
            given_cells = take_observed(observed, turns)
            if complete:
                values = self.draw_complete(chunk_key, len(chunk), given_cells)
            else:
                values = self.draw_values(chunk_key, len(chunk), given_cells, complete=False)
            require_rules_kept(self.codec, values)
            frame = self.codec.decode(values, generator_from(chunk_key), chunk.start, count)
            if given_rows is not None:
                self._put_given_identifiers(frame, given_rows.iloc[turns].reset_index(drop=True))
            monitor.report(Progress("sampling", chunk.stop / max(1, count)))
            yield frame

    def impute(self, frame: pd.DataFrame, **options: Any) -> Any:
        raise needs_fast_recipe(self.recipe, "impute")

    def log_prob(self, frame: pd.DataFrame) -> pd.Series:
        raise needs_fast_recipe(self.recipe, "give log-probabilities")

    def forecast(self, history: pd.DataFrame, **options: Any) -> pd.DataFrame:
        raise InputError("this model is of a table; to forecast, fit a series with --time or --window")

    def draw_values(self, key: Array, count: int, observed: ObservedColumns | None, complete: bool) -> ColumnValues:
        """The recipe's draws, with every constraint enforced."""
        observed = observed and propagate(self.codec, observed)
        return enforce(self.codec, self.draw_allowed(key, count, observed, complete), observed)

    def draw_complete(self, key: Array, count: int, observed: ObservedColumns | None) -> ColumnValues:
        return self.draw_values(key, count, observed, complete=True)

    def draw_allowed(self, key: Array, count: int, observed: ObservedColumns | None, complete: bool) -> Tokenised:
        """The recipe's draws, with those that break anything drawn again."""

        def redraw(attempt: int, count: int, observed: ObservedColumns | None) -> Tokenised:
            return self.draw(subkey(key, 0, attempt), count, observed, complete)

        return redraw_violations(self.codec, self.draw(key, count, observed, complete), observed, redraw)

    def _put_given_identifiers(self, frame: pd.DataFrame, given: pd.DataFrame) -> None:
        """The codec keeps only whether they are filled."""
        for column in self.codec.columns:
            if column.type.kind == "identifier" and column.name in given:
                frame[column.name] = given[column.name].combine_first(frame[column.name])
