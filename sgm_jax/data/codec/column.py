"""A column of the user's table: how it is written, what it is computed from, and the fields that model the rest."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import Discriminator

from sgm_jax.data.codec.fields import Field
from sgm_jax.data.codec.formulas import Formula
from sgm_jax.data.codec.lookups import Lookup
from sgm_jax.data.codec.marginal import Extent
from sgm_jax.data.codec.stages import ByColumn
from sgm_jax.data.columns.dtypes import cast
from sgm_jax.data.columns.identifiers import IdentifierType
from sgm_jax.data.columns.inference import ColumnType
from sgm_jax.data.columns.markers import without_markers
from sgm_jax.data.columns.names import Scalar, require_columns
from sgm_jax.errors import InputError

Role = Literal["varying", "static", "time", "entity", "gap", "length"]
"""How a column or field stands to the rows of a sequence. In a table, every column is varying.

A static one has one value for each entity. The gap before a row and an entity's length are fields with no column.
"""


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
    """Of the cells, those whose level was pooled or left out."""
    markers: tuple[Scalar, ...] = ()
    """Values that stand for a missing cell."""
    marked: bool = False
    """Whether the input's missing cells hold the first of the markers, as the output's then do."""
    lookup: Lookup | None = None
    formula: Formula = Formula()
    """Its base, or the exact formula that computes it."""
    references: tuple[Formula, ...] = ()
    """Each gives some of its cells, in place of the base and the remainder."""
    fields: tuple[Field, ...] = ()
    """They model what the formula leaves: one field, or a date's week, weekday and time of day."""
    extent: Extent | None = None
    link: Link | None = None
    role: Role = "varying"

    @property
    def computed(self) -> bool:
        return bool(self.lookup or self.formula.terms)

    @property
    def constant(self) -> float:
        """What an exact formula leaves."""
        return self.fields[0].levels[0]

    @property
    def by_weeks(self) -> bool:
        """Whether it is a date that is modelled as a week, a weekday and a time of day."""
        return len(self.fields) > 1

    def remainder(self, values: np.ndarray, columns: ByColumn) -> np.ndarray:
        """What its formula leaves. For an exact one, that is its constant wherever a row is right but for rounding."""
        if not (self.formula.exact and self.extent):
            return self.formula.remainder(values, columns)
        remainder = values - self.formula.apply(columns)
        rounding = 1.05 * self.extent.step + 1e-11 * max(abs(self.extent.low), abs(self.extent.high))
        return np.where(np.abs(remainder - self.constant) <= rounding, self.constant, remainder)

    def reference_remainders(self, columns: ByColumn) -> list[np.ndarray]:
        return [self.formula.remainder(np.asarray(formula.apply(columns)), columns) for formula in self.references]

    def written_formula(self, names: Sequence[object]) -> str:
        if not self.formula.exact:
            return f"{self.formula.written(names)} + a modelled remainder"
        return replace(self.formula, constant=self.formula.constant + self.constant).written(names)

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

    def decode(
        self, values: np.ndarray, generator: np.random.Generator, serials: Callable[[], np.ndarray]
    ) -> pd.Series:
        """Rows that have the same one of the `serials` get the same surrogate."""
        if isinstance(self.type, IdentifierType):
            return self.written(self.type.written(serials(), generator).mask(np.isnan(values)))
        return self.written(self.type.decode(values, generator))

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
