"""Single rows and owners that repeat where chance can't explain it, even if the rest of the table doesn't."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import gammainc

from sgm_jax.privacy.arithmetic import is_computed
from sgm_jax.privacy.linking import cell_hashes, combinations, first_rows, joined, row_hashes
from sgm_jax.privacy.owners import MIN_SUPPORT, Grouping
from sgm_jax.privacy.traits import MOST_UNNAMED_ROWS, Trait

MANY_COLUMNS = 8
"""With fewer, and no measurement among them, a table is a count of its combinations, and they are bound to repeat."""
_TELLING_SHARE, _UNLIKELY = 0.1, 1e-3
_CROWDED_SHARE, _EXPLAINED_SHARE = 0.1, 0.05
_SEARCHED_ROWS = 50_000


class _Column(NamedTuple):
    """Each array has an entry for each distinct row."""

    share: np.ndarray
    """Of the distinct rows, those with the same cell."""
    telling: np.ndarray
    neighbours: np.ndarray
    """The rows that differ in this cell alone."""
    measured: bool


def find_duplicates(traits: Sequence[Trait]) -> Grouping | None:
    """Whole rows. One is let be if its cells are common enough to meet again, or if rows a cell away are common too."""
    if len(traits) < 3 or (len(traits) < MANY_COLUMNS and all(own.role != "measured" for own in traits)):
        return None
    row = combinations([row_hashes([own.values for own in traits])])
    copies, firsts = np.bincount(row), first_rows(row)
    if copies.max() == 1 or len(free := _free(traits, firsts)) < 3:
        return None
    columns = _described(free, firsts, copies)
    if _is_crowded(columns, copies):
        return None
    repeated = np.flatnonzero(copies > 1)
    shares = np.array([np.where(own.telling, own.share, 1)[repeated] for own in columns])
    neighbours, extra = np.array([own.neighbours[repeated] for own in columns]), copies[repeated] - 1
    # The rarest cell may be a spike, such as a flat fee. It is the rest of the row that has to be explained.
    rarest = np.arange(len(shares))[:, None] == shares.argmin(0)[None]
    unexplained = repeated[
        (np.where(rarest, 1, shares).prod(0) < _TELLING_SHARE)
        & (gammainc(extra, len(row) * shares.prod(0)) < _UNLIKELY)
        & (extra > 4 * np.where(rarest, 0, neighbours).sum(0))
    ]
    if len(unexplained) == 0:
        return None
    return Grouping(joined([np.where(np.isin(row, unexplained), row, -1)]), "rows that repeat whole", duplicates=True)


def _free(traits: Sequence[Trait], firsts: np.ndarray) -> list[Trait]:
    """Without the columns that restate another or follow from a few, since those can't differ alone."""
    unrelated: dict[int, Trait] = {}
    for own in traits:
        unrelated.setdefault(hash(np.unique(own.values[firsts], return_inverse=True)[1].tobytes()), own)
    free = sorted(unrelated.values(), key=lambda own: -own.distinct)
    rows = np.random.default_rng(0).permutation(len(firsts))[:_SEARCHED_ROWS]
    for own in [own for own in free[:3] if own.role == "measured"]:
        others = [other for other in free if other is not own]
        if is_computed(own.values[rows], [other.values[rows] for other in others[:MANY_COLUMNS]]):
            free = others
    return free


def _described(traits: Sequence[Trait], firsts: np.ndarray, copies: np.ndarray) -> list[_Column]:
    values = [own.values[firsts] for own in traits]
    hashes, columns = row_hashes(values), []
    for place, own in enumerate(traits):
        cell, rest = combinations([values[place]]), combinations([hashes - cell_hashes(values[place], place)])
        neighbours = np.bincount(rest, copies)[rest] - copies
        columns.append(
            _Column(np.bincount(cell)[cell] / len(cell), own.telling[firsts], neighbours, own.role == "measured")
        )
    return columns


def _is_crowded(columns: Sequence[_Column], copies: np.ndarray) -> bool:
    """Whether rows so often miss each other by one cell that they must also meet."""
    near_misses = np.any([own.neighbours * (not own.measured) for own in columns], 0)
    # Rows that differ only in one column would have been equal as often as two of its cells are.
    odds = [min(1, own.share.mean() / max(1e-9, 1 - own.share.mean())) for own in columns]
    by_chance = max(copies @ own.neighbours * chance for own, chance in zip(columns, odds, strict=True))
    return bool(near_misses.mean() > _CROWDED_SHARE or by_chance > _EXPLAINED_SHARE * (copies @ (copies - 1)))


def find_lone_owners(traits: Sequence[Trait], rows: np.ndarray) -> Grouping | None:
    """Rows that alone hold a value in each of two unrelated measurements, where values otherwise hardly repeat.

    Only `rows` are searched.
    """
    marks = np.random.default_rng(0).integers(2**32, size=len(rows)).astype(float)
    holder: dict[float, tuple[Trait, float]] = {}
    found: dict[tuple[Trait, Trait], list[float]] = {}
    for own in (own for own in traits if own.role == "measured"):
        telling = own.telling[rows]
        cell, values = pd.factorize(own.values[rows][telling])
        sizes = np.bincount(cell)
        if np.sum(sizes == 1) < len(cell) / 2:
            continue
        # Two values that the very same rows hold have the same sum of marks.
        sums = np.bincount(cell, marks[telling])
        for place in np.flatnonzero((sizes >= MIN_SUPPORT) & (sizes <= MOST_UNNAMED_ROWS)):
            first, value = holder.setdefault(sums[place], (own, values[place]))
            # Equal amounts, such as a bill that is carried over, are one value and not two.
            if value != values[place]:
                found.setdefault((first, own), []).append(value)
    pairs = [pair for pair in found if abs(_rank_correlation(pair[0].values[rows], pair[1].values[rows])) < 0.98]
    if not pairs:
        return None
    groups = [pd.Index(found[pair]).get_indexer(pair[0].values) for pair in pairs]
    names = tuple(dict.fromkeys(own.name for pair in pairs for own in pair))
    return Grouping(joined(groups), "a few rows that share measurements", own_columns=names, measured=True)


def _rank_correlation(first: np.ndarray, second: np.ndarray) -> float:
    return float(pd.Series(first).corr(pd.Series(second), "spearman"))
