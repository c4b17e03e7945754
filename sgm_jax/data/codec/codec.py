"""The codec: a data frame as tokens and numbers that a model can learn, and back."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import pandas as pd

from sgm_jax.data.codec.column import Column, Role
from sgm_jax.data.codec.exclusions import Exclusion
from sgm_jax.data.codec.fields import Field, References, tokenise_fields, tokenise_observed_fields
from sgm_jax.data.codec.pool_bounds import PoolBound
from sgm_jax.data.codec.ranges import Range
from sgm_jax.data.codec.regions import Regions
from sgm_jax.data.codec.rules import Implication, Rule
from sgm_jax.data.codec.stages import ColumnValues, FieldValues, ObservedColumns, ObservedFields, Tokenised
from sgm_jax.data.columns.dates import DAY
from sgm_jax.data.columns.identifiers import IdentifierType

WEEK = 7 * DAY
MONDAY = 4 * DAY
"""The first one after the epoch."""


@dataclass(frozen=True)
class Codec:
    columns: tuple[Column, ...]
    rules: tuple[Rule, ...] = ()
    pool_bounds: tuple[PoolBound, ...] = ()
    exclusions: tuple[Exclusion, ...] = ()
    ranges: tuple[Range, ...] = ()
    regions: tuple[Regions, ...] = ()
    implications: tuple[Implication, ...] = ()

    @property
    def fields(self) -> tuple[Field, ...]:
        return tuple(field for column in self.columns for field in column.fields)

    @property
    def field_columns(self) -> list[int]:
        """The column that each field belongs to."""
        return [index for index, column in enumerate(self.columns) for _ in column.fields]

    @property
    def inequalities(self) -> list[Rule]:
        """An equation needs no enforcing, since its column is computed."""
        return [rule for rule in self.rules if rule.relation != "="]

    @property
    def checks(self) -> list[Rule | Implication]:
        """The rules that a row can break."""
        return [*self.inequalities, *self.implications]

    @property
    def constrained(self) -> bool:
        """Whether any draw could be a row that is not allowed."""
        related = any(column.computed or column.by_weeks or column.references for column in self.columns)
        return related or any((self.checks, self.pool_bounds, self.exclusions, self.ranges, self.regions))

    def columns_with(self, role: Role) -> list[int]:
        return [index for index, column in enumerate(self.columns) if column.role == role]

    def encode(self, frame: pd.DataFrame) -> ColumnValues:
        return ColumnValues([column.encode(frame) for column in self.columns])

    def field_values(self, values: ColumnValues) -> FieldValues:
        return FieldValues(self._remainders(values))

    def observed_fields(self, observed: ObservedColumns) -> ObservedFields:
        return ObservedFields(self._remainders(observed))

    def tokenise(self, values: ColumnValues) -> Tokenised:
        return tokenise_fields(self.fields, self.field_values(values), self._references(values))

    def tokenise_observed(self, observed: ObservedColumns) -> Tokenised:
        return tokenise_observed_fields(self.fields, self.observed_fields(observed), self._references(observed))

    def decode(
        self, values: ColumnValues, generator: np.random.Generator, done: int = 0, total: int = 0
    ) -> pd.DataFrame:
        """`done` and `total` count the rows of a longer output that this is a part of."""
        count = len(values[0])

        @cache
        def serials(index: int) -> np.ndarray:
            column = self.columns[index]
            if not isinstance(column.type, IdentifierType):
                return np.nan_to_num(values[index], nan=-1).astype(int) + 1
            if column.link:
                return (serials(column.link.source) / column.link.merged).astype(int)
            return column.type.serials(count, generator)

        cells = {}
        for index, column in enumerate(self.columns):
            # A level is the same thing in every part of the output, and so must its surrogate be.
            follows_levels = column.link is not None and self.columns[column.link.source].type.kind == "category"
            numbered = column.numbering(0 if follows_levels else done, total or count)
            cells[column.name] = numbered.decode(values[index], generator, partial(serials, index))
        return pd.DataFrame(cells)

    def _references(self, values: Sequence[np.ndarray]) -> References:
        columns = {place: self.columns[index] for place, index in enumerate(self.field_columns)}
        return {place: column.reference_remainders(values) for place, column in columns.items() if column.references}

    def _remainders(self, values: Sequence[np.ndarray]) -> list[np.ndarray]:
        remainders = []
        for column, column_values in zip(self.columns, values, strict=True):
            if column.fields:
                remainder = column.remainder(column_values, values)
                remainders += split_dates(remainder) if column.by_weeks else [remainder]
        return remainders


def split_dates(seconds: np.ndarray) -> list[np.ndarray]:
    """Weekly and daily patterns are far too fine for one distribution over a span of months to show."""
    week, within = np.divmod(seconds - MONDAY, WEEK)
    weekday, time_of_day = np.divmod(within, DAY)
    return [week, weekday, time_of_day.round(6)]


def join_dates(week: np.ndarray, weekday: np.ndarray, time_of_day: np.ndarray) -> np.ndarray:
    return MONDAY + week * WEEK + weekday * DAY + time_of_day
