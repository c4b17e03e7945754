"""The column codec: a data frame as tokens and numbers that a model can learn, and back.

frame  <- forms ->  one float array a column  <- lookups, formulas ->  fields  <->  tokens and numbers
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Annotated, NamedTuple

import numpy as np
import pandas as pd
from pydantic import Discriminator

from sgm_jax.data.codec.fields import Cells, Field, split_cells
from sgm_jax.data.codec.formulas import Formula
from sgm_jax.data.codec.lookups import Lookup
from sgm_jax.data.codec.marginal import Extent
from sgm_jax.data.codec.pool_bounds import Reserve
from sgm_jax.data.codec.rules import Rule, repair
from sgm_jax.data.columns.dates import DAY
from sgm_jax.data.columns.dtypes import cast
from sgm_jax.data.columns.identifiers import IdentifierType
from sgm_jax.data.columns.inference import ColumnType
from sgm_jax.data.columns.markers import without_markers
from sgm_jax.data.columns.names import Scalar, require_columns
from sgm_jax.errors import InputError

WEEK = 7 * DAY
MONDAY = 4 * DAY
"""The first one after the epoch."""

Values = list[np.ndarray]


class Joined(NamedTuple):
    values: Values
    misfit: np.ndarray
    """For each row: 0, or how far it is from its fixed cells, plus 1 for each range or rule that it broke."""


@dataclass(frozen=True)
class Link:
    """What settles an identifier: a manager's name goes with their id, and an order's customer with the order."""

    source: int
    merged: float = 1.0
    """How many of the source's values share each of the identifier's."""


@dataclass(frozen=True)
class Column:
    name: Scalar
    type: Annotated[ColumnType, Discriminator("kind")]
    missing_share: float = 0.0
    rare_share: float = 0.0
    markers: tuple[Scalar, ...] = ()
    marked: bool = False
    """Whether the input's missing cells hold the first of the markers, as the output's then do."""
    lookup: Lookup | None = None
    formula: Formula = Formula()
    fields: tuple[Field, ...] = ()
    """They model what the formula leaves: one field, or a date's week, weekday and time of day."""
    extent: Extent | None = None
    link: Link | None = None

    @property
    def computed(self) -> bool:
        return bool(self.lookup or self.formula.terms)

    def cells(self, frame: pd.DataFrame) -> pd.Series:
        require_columns(frame.columns, [self.name])
        return without_markers(frame[self.name], self.markers)

    def encode(self, frame: pd.DataFrame) -> np.ndarray:
        cells = self.cells(frame)
        try:
            values = self.type.encode(cells) if cells.notna().any() else np.full(len(cells), np.nan)
        except (ValueError, TypeError, AttributeError) as error:
            raise InputError(f"column {self.name!r} should hold a {self.type.kind}: {error}") from None
        if (unread := ~np.isfinite(values) & cells.notna().to_numpy()).any():
            raise InputError(
                f"column {self.name!r}: {str(cells[unread].iloc[0])!r} is not a {self.type.kind} like the others"
            )
        return values

    def written(self, column: pd.Series) -> pd.Series:
        """With the input's marker and dtype."""
        if self.marked and column.isna().any():
            column = column.astype(float if column.dtype.kind == "f" and isinstance(self.markers[0], float) else object)
            column = column.where(column.notna(), self.markers[0])
        return cast(column, self.type.dtype)

    def numbering(self, done: int, most: int) -> "Column":
        """For an output of at most this many rows, with surrogates that go on from those of the rows `done`."""
        if self.type.kind != "identifier":
            return self
        return replace(self, type=replace(self.type.holding(self.type.start + most), start=self.type.start + done))


@dataclass(frozen=True)
class Codec:
    columns: tuple[Column, ...]
    rules: tuple[Rule, ...] = ()
    reserves: tuple[Reserve, ...] = ()

    @property
    def fields(self) -> tuple[Field, ...]:
        return tuple(field for column in self.columns for field in column.fields)

    @property
    def field_columns(self) -> list[int]:
        return [index for index, column in enumerate(self.columns) for _ in column.fields]

    def encode(self, frame: pd.DataFrame) -> Values:
        return [column.encode(frame) for column in self.columns]

    def parts(self, values: Sequence[np.ndarray]) -> Values:
        """Each field's values."""
        parts = []
        for column, array in zip(self.columns, values, strict=True):
            if column.fields:
                left = column.formula.remainder(array, values.__getitem__)
                parts += date_parts(left) if len(column.fields) > 1 else [left]
        return parts

    def split(self, values: Sequence[np.ndarray], partial: bool = False) -> Cells:
        return split_cells(self.fields, self.parts(values), values, partial)

    def join(self, cells: Cells, fixed: Sequence[np.ndarray] | None = None, bounded: bool = True) -> Joined:
        """Each column's values. Where `fixed` has a value, that is taken and the other columns are computed from it."""
        firsts = np.cumsum([0, *(len(column.fields) for column in self.columns)])
        misfit = np.zeros(len(cells.tokens))

        def modelled(index: int) -> np.ndarray:
            column = self.columns[index]
            if not column.fields:
                return np.full(len(misfit), np.nan)
            parts = [
                field.join(cells.tokens[:, place], cells.numbers[:, place], settled)
                for place, field in enumerate(column.fields, firsts[index])
            ]
            return column.formula.apply(settled) + (_from_date_parts(*parts) if len(parts) > 1 else parts[0])

        def drawn(index: int) -> np.ndarray:
            if not (lookup := self.columns[index].lookup):
                return modelled(index)
            source = settled(lookup.source)
            looked_up = lookup.apply(source, self.columns[lookup.source].type)
            return np.where(lookup.settles(source), looked_up, modelled(index))

        @cache
        def settled(index: int) -> np.ndarray:
            column, values = self.columns[index], drawn(index)
            free = np.isnan(fixed[index]) if fixed else np.ones(len(values), bool)
            if extent := column.extent:
                if bounded and (column.computed or len(column.fields) > 1):
                    misfit[free & extent.excludes(values)] += 1
                # Clipping a computed column would break its formula.
                values = extent.conform(values) if bounded and not column.computed else extent.snap(values)
            if not fixed:
                return values
            if column.computed:
                gap = np.abs(values - fixed[index]) / (extent.high - extent.low or 1 if extent else 1)
                misfit[~free] += np.nan_to_num(gap[~free], nan=1).round(9)
            return np.where(free, values, fixed[index])

        values = [settled(index) for index in range(len(self.columns))]
        misfit += sum(reserve.broken(values) for reserve in self.reserves)
        return Joined(values, misfit + sum(rule.broken(values) for rule in self.rules if rule.relation != "="))

    def reconciled(self, cells: Cells, fixed: Values, bounded: bool = True) -> tuple[Values, Values]:
        """`join`, with a free term of each fixed total adjusted to make it up. Also gives all that is now fixed."""
        totals = [
            index
            for index, column in enumerate(self.columns)
            if column.formula.terms and not np.isnan(fixed[index]).all()
        ]
        if totals:
            sources = [np.full(len(array), np.nan) if index in totals else array for index, array in enumerate(fixed)]
            fixed = self.solve_terms(fixed, self.join(cells, sources, bounded).values)
        return self.join(cells, fixed, bounded).values, fixed

    def solve_terms(self, fixed: Values, drawn: Values | None = None) -> Values:
        """Also fixes a term of each fixed formula, so that it comes out right.

        Without a draw that is the term that is alone in being free, and with one it is the largest free term.
        """
        fixed = list(fixed)
        for index, column in enumerate(self.columns):
            formula = column.formula
            if not formula.terms or np.isnan(fixed[index]).all() or not (formula.exact or drawn):
                continue
            free = np.array([np.isnan(fixed[term]) for term, _ in formula.terms])
            guess = drawn or [np.where(np.isnan(values), 1.0, values) for values in fixed]
            sizes = np.array([np.abs(weight * guess[term]) for term, weight in formula.terms])
            largest, base = np.where(free, sizes, -1).argmax(0), formula.apply(guess.__getitem__)
            remainder = column.fields[0].levels[0] if formula.exact else guess[index] - base
            for place, (term, weight) in enumerate(formula.terms):
                with np.errstate(all="ignore"):
                    wanted = fixed[index] - remainder
                    solved = guess[term] * wanted / base if formula.product else guess[term] + (wanted - base) / weight
                chosen = free[place] & (largest == place) & np.isfinite(solved) & (bool(drawn) or free.sum(0) == 1)
                extent = self.columns[term].extent
                fixed[term] = np.where(chosen, extent.snap(solved) if extent else solved, fixed[term])
        return fixed

    def obeying_rules(self, values: Values, fixed: Sequence[np.ndarray] | None = None, bounded: bool = True) -> Values:
        """Moves free cells as little as it takes for every rule to hold and, if `bounded`, every sum to be in range."""
        extents = {index: column.extent for index, column in enumerate(self.columns) if column.extent}
        rules = [*self.rules, *(rule for index in extents if bounded for rule in self._range_rules(index))]
        free = [np.isnan(array) for array in fixed] if fixed else [np.ones(len(values[0]), bool)] * len(values)
        movable = {index: free[index] for index in extents if not self.columns[index].computed}
        for _ in range(2 * len(rules)):
            changed = repair(rules, values, extents, movable)
            if all(np.array_equal(array, values[index], equal_nan=True) for index, array in changed.items()):
                break
            values = self.recomputed(
                [changed.get(index, array) for index, array in enumerate(values)], fixed, self.split(values)
            )
        return values

    def _range_rules(self, index: int) -> list[Rule]:
        column = self.columns[index]
        if not column.extent or not column.formula.exact or column.formula.product or len(column.formula.terms) < 2:
            return []
        low, high = column.extent.conform(np.array([-np.inf, np.inf])) - column.fields[0].levels[0]
        return [Rule("", Formula(), "<=", column.formula, low), Rule("", column.formula, "<=", Formula(), -high)]

    def recomputed(self, values: Values, fixed: Sequence[np.ndarray] | None, cells: Cells | None = None) -> Values:
        """With each computed cell that isn't fixed brought back in line with its sources."""
        kept = [
            array if not column.computed else fixed[index] if fixed else np.full(len(array), np.nan)
            for index, (column, array) in enumerate(zip(self.columns, values, strict=True))
        ]
        return self.join(cells or self.split(values), kept, bounded=False).values

    def contradictions(self, values: Values) -> np.ndarray:
        """For each row, how many lookups and rules it breaks."""
        count = np.zeros(len(values[0])) + sum(rule.broken(values) for rule in self.rules if rule.relation != "=")
        for column, array in zip(self.columns, values, strict=True):
            if lookup := column.lookup:
                expected = lookup.apply(values[lookup.source], self.columns[lookup.source].type)
                count += (expected != array) & ~np.isnan(array) & lookup.settles(values[lookup.source])
        return count

    def decode(
        self, values: Sequence[np.ndarray], generator: np.random.Generator, done: int = 0, total: int = 0
    ) -> pd.DataFrame:
        """`done` and `total` count the rows of a longer output that this is a part of."""
        count, total = len(values[0]), total or len(values[0])

        @cache
        def serials(index: int) -> np.ndarray:
            column_type, link = self.columns[index].type, self.columns[index].link
            if not isinstance(column_type, IdentifierType):
                return np.nan_to_num(values[index], nan=-1).astype(int) + 1
            return (serials(link.source) / link.merged).astype(int) if link else column_type.serials(count, generator)

        def cells(index: int, column: Column) -> pd.Series:
            by_level = column.link is not None and self.columns[column.link.source].type.kind == "category"
            column = column.numbering(0 if by_level else done, total)
            if isinstance(column.type, IdentifierType):
                return column.written(column.type.written(serials(index), generator).mask(np.isnan(values[index])))
            return column.written(column.type.decode(values[index], generator))

        return pd.DataFrame({column.name: cells(index, column) for index, column in enumerate(self.columns)})


def date_parts(seconds: np.ndarray) -> Values:
    """Weekly and daily patterns are far too fine for one distribution over a span of months to show."""
    week, within = np.divmod(seconds - MONDAY, WEEK)
    weekday, time_of_day = np.divmod(within, DAY)
    return [week, weekday, time_of_day.round(6)]


def _from_date_parts(week: np.ndarray, weekday: np.ndarray, time_of_day: np.ndarray) -> np.ndarray:
    return MONDAY + week * WEEK + weekday * DAY + time_of_day
