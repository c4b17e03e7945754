"""Counting by owners. Every level, bound and quantile that a model stores is cleared here.

A table may have several groupings of its rows, such as by customer and by order. What a set of rows has in common is
held by the fewest owners that any of those groupings sees in them.
"""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

MIN_SUPPORT = 5
"""The fewest owners that must share a value before it may be stored."""


@dataclass(frozen=True, eq=False)
class Grouping:
    """One answer to whose each row is."""

    owner: np.ndarray
    """For each row, a number from 0."""
    reason: str
    keys: tuple[Hashable, ...] = ()
    """The columns that name the owner."""
    own_columns: tuple[Hashable, ...] = ()
    """The other columns that stay the same, or nearly, in an owner's rows."""
    measured: bool = False
    """Whether any of those is a measurement, which the networks could learn by heart."""
    duplicates: bool = False
    """Whether an owner's rows are copies of one row."""
    entity: bool = False
    """Whether the owners are a panel's entities, which no split may cut."""

    @cached_property
    def count(self) -> int:
        return int(np.count_nonzero(np.bincount(self.owner)))


@dataclass(frozen=True)
class Tally:
    """The distinct values in rising order, with how many rows hold each, and whether enough owners do."""

    values: np.ndarray
    counts: np.ndarray
    common: np.ndarray


@dataclass(frozen=True, eq=False)
class Owners:
    """With no groupings, each row is its own owner. Missing values are left out of every count."""

    groupings: tuple[Grouping, ...] = ()
    public: frozenset[Hashable] = frozenset()
    """The columns that are nobody's secret."""
    least: int = MIN_SUPPORT

    def of(self, column: Hashable) -> "Owners":
        """For counting this column. A handful of owners can't hide each other, so they answer only for their own."""
        if column in self.public:
            return Owners(least=1)
        counted = (
            grouping for grouping in self.groupings if column in grouping.own_columns or grouping.count >= MIN_SUPPORT
        )
        return Owners(tuple(counted))

    def take(self, rows: np.ndarray) -> "Owners":
        return replace(
            self, groupings=tuple(replace(grouping, owner=grouping.owner[rows]) for grouping in self.groupings)
        )

    def support(self, bins: np.ndarray, count: int) -> np.ndarray:
        """How many owners have a row in each of `count` bins. A row whose bin is negative is in none."""
        inside = bins >= 0
        support = np.bincount(bins[inside], minlength=count)
        for grouping in self.groupings:
            pairs = pd.unique(grouping.owner[inside].astype(np.int64) * count + bins[inside])
            support = np.minimum(support, np.bincount(pairs % max(1, count), minlength=count))
        return support

    def enough(self, values: np.ndarray) -> bool:
        """Whether enough owners have any value at all."""
        return bool(self.support(np.where(np.isnan(values), -1, 0), 1)[0] >= self.least)

    def tally(self, values: np.ndarray) -> Tally:
        present = ~np.isnan(values)
        if not self.groupings:
            distinct, counts = np.unique(values[present], return_counts=True)
            return Tally(distinct, counts, counts >= self.least)
        distinct, bins, counts = np.unique(values[present], return_inverse=True, return_counts=True)
        return Tally(distinct, counts, self.take(present).support(bins, len(distinct)) >= self.least)

    def bounds(self, values: np.ndarray) -> tuple[float, float]:
        """A low and a high that show nobody's outlier. Among very few owners, they may cross."""
        present = ~np.isnan(values)
        held = self.take(present)
        return -held._top(-values[present]), held._top(values[present])

    def _top(self, values: np.ndarray) -> float:
        if self.least == 1:
            return float(values.max())
        maxima = [pd.Series(values).groupby(grouping.owner).max().to_numpy() for grouping in self.groupings]
        return min(map(_safe_top, maxima or [values]))


def _safe_top(maxima: np.ndarray) -> float:
    """The mean of the five highest, with the top two lowered to the third. Of under ten, the mean of the middle."""
    if len(maxima) < 2 * MIN_SUPPORT:
        trimmed = max(0, min(2, (len(maxima) - 3) // 2))
        return float(np.sort(maxima)[trimmed : len(maxima) - trimmed].mean())
    fifth, fourth, third = np.sort(np.partition(maxima, -MIN_SUPPORT)[-MIN_SUPPORT:])[:3]
    return float(third + ((fourth - third) + (fifth - third)) / MIN_SUPPORT)
