"""Rows by their owners: those to learn from, and those that must stay together."""

import numpy as np
import pandas as pd

from sgm_jax.privacy.linking import joined
from sgm_jax.privacy.owners import MIN_SUPPORT, Grouping, Owners

LARGEST_UNIT = 0.25
"""The share of the rows beyond which two groupings count as crossed, like buyers and sellers, and are not joined."""
STANDING_OUT = 4
"""An owner with this many times the usual rows would be learned by heart long before the others."""


def thinned(owners: Owners, rows: int) -> np.ndarray:
    """A mask that keeps one copy of a duplicate, and cuts a measured owner who stands out down to the fifth largest."""
    shuffled, kept = np.random.default_rng(0).permutation(rows), np.ones(rows, bool)
    for grouping in sorted(owners.groupings, key=lambda grouping: not grouping.duplicates):
        if grouping.duplicates or (grouping.measured and grouping.count >= MIN_SUPPORT):
            left = shuffled[kept[shuffled]]
            owner = pd.Series(grouping.owner[left])
            sizes = owner.value_counts()
            most = 1 if grouping.duplicates else max(sizes.head(MIN_SUPPORT).min(), STANDING_OUT * sizes.median())
            kept[left] = owner.groupby(owner).cumcount().to_numpy() < most
    return kept


def units(owners: Owners, rows: int) -> np.ndarray:
    """Groups of rows to hold out whole. They keep every owner together, but for those who cross the first kind."""
    usable = [grouping for grouping in owners.groupings if grouping.count >= MIN_SUPPORT]
    ranked = sorted(usable, key=_precedence)
    unit = joined([ranked[0].owner]) if ranked else np.arange(rows)
    for grouping in ranked[1:]:
        both = joined([unit, grouping.owner])
        if np.bincount(both).max() <= np.maximum(LARGEST_UNIT * rows, np.bincount(unit).max()):
            unit = both
    return unit


def _precedence(grouping: Grouping) -> tuple[bool, bool, bool, int]:
    """Entities come first, and then the owners who have most to lose."""
    return not grouping.entity, grouping.duplicates, not grouping.measured, -len(grouping.own_columns)
