"""Rules that every row obeys: `low <= high`, `total = a + b`, or `if status = 'open' then closed is missing`."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from sgm_jax.data.codec.formulas import Formula
from sgm_jax.data.codec.stages import ByColumn

HALF_STEP = 0.501
"""How far off its grid, in steps, an equation may come out by rounding alone."""


@dataclass(frozen=True)
class Rule:
    """left + constant, in this relation to right."""

    text: str
    left: Formula
    relation: Literal["<", "<=", "="]
    right: Formula
    constant: float = 0.0

    @property
    def columns(self) -> set[int]:
        return {*self.left.columns, *self.right.columns}

    def excess(self, values: ByColumn) -> np.ndarray:
        left, right = np.asarray(self.left.apply(values)), np.asarray(self.right.apply(values))
        excess = left + self.constant - right
        return np.where(np.abs(excess) <= 1e-14 * (np.abs(left) + np.abs(right)), 0, excess)

    def broken(self, values: ByColumn, rounding: float = 0.0) -> np.ndarray:
        """A row with a missing cell breaks no rule on it."""
        excess = self.excess(values)
        if self.relation == "=":
            return np.abs(excess) > rounding
        return excess >= 0 if self.relation == "<" else excess > 0

    def holds(self, values: ByColumn) -> np.ndarray:
        """Nor does such a row meet it."""
        return ~self.broken(values) & ~np.isnan(self.excess(values))


@dataclass(frozen=True)
class Membership:
    """A column's cell is one of these values, or none of them. With no values, it is missing, or it is not."""

    column: int
    values: tuple[float, ...] | None
    negated: bool

    @property
    def columns(self) -> set[int]:
        return {self.column}

    def holds(self, values: ByColumn) -> np.ndarray:
        cells = values[self.column]
        if self.values is None:
            return np.isnan(cells) != self.negated
        return (np.isin(cells, self.values) != self.negated) & ~np.isnan(cells)

    def broken(self, values: ByColumn) -> np.ndarray:
        return ~self.holds(values) & (self.values is None or ~np.isnan(values[self.column]))


Condition = Rule | Membership


@dataclass(frozen=True)
class Implication:
    """In the rows that meet all of the premises, the conclusion holds."""

    text: str
    premises: tuple[Condition, ...]
    conclusion: Condition

    @property
    def columns(self) -> set[int]:
        return self.conclusion.columns.union(*(premise.columns for premise in self.premises))

    def applies(self, values: ByColumn) -> np.ndarray | bool:
        return np.all([premise.holds(values) for premise in self.premises], 0) if self.premises else True

    def broken(self, values: ByColumn) -> np.ndarray:
        return self.applies(values) & self.conclusion.broken(values)
