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
    if len(traits) < 3 or (len(traits) < MANY_COLUMNS and all(trait.role != "measured" for trait in traits)):
        return None
    row = combinations([row_hashes([trait.values for trait in traits])])
    copies, firsts = np.bincount(row), first_rows(row)
    if copies.max() == 1 or len(free := _free(traits, firsts)) < 3:
        return None
    columns = _described(free, firsts, copies)
    if _is_crowded(columns, copies):
        return None
    repeated = np.flatnonzero(copies > 1)
    shares = np.array([np.where(column.telling, column.share, 1)[repeated] for column in columns])
    neighbours, extra = np.array([column.neighbours[repeated] for column in columns]), copies[repeated] - 1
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
    for trait in traits:
        unrelated.setdefault(hash(np.unique(trait.values[firsts], return_inverse=True)[1].tobytes()), trait)
    free = sorted(unrelated.values(), key=lambda trait: -trait.distinct)
    rows = np.random.default_rng(0).permutation(len(firsts))[:_SEARCHED_ROWS]
    for trait in [trait for trait in free[:3] if trait.role == "measured"]:
        others = [other for other in free if other is not trait]
        if is_computed(trait.values[rows], [other.values[rows] for other in others[:MANY_COLUMNS]]):
            free = others
    return free


def _described(traits: Sequence[Trait], firsts: np.ndarray, copies: np.ndarray) -> list[_Column]:
    values = [trait.values[firsts] for trait in traits]
    hashes, columns = row_hashes(values), []
    for place, trait in enumerate(traits):
        cell, rest = combinations([values[place]]), combinations([hashes - cell_hashes(values[place], place)])
        neighbours = np.bincount(rest, copies)[rest] - copies
        columns.append(
            _Column(np.bincount(cell)[cell] / len(cell), trait.telling[firsts], neighbours, trait.role == "measured")
        )
    return columns


def _is_crowded(columns: Sequence[_Column], copies: np.ndarray) -> bool:
    """Whether rows so often miss each other by one cell that they must also meet."""
    near_misses = np.any([column.neighbours * (not column.measured) for column in columns], 0)
    # Rows that differ only in one column would have been equal as often as two of its cells are.
    odds = [min(1, column.share.mean() / max(1e-9, 1 - column.share.mean())) for column in columns]
    by_chance = max(copies @ column.neighbours * chance for column, chance in zip(columns, odds, strict=True))
    return bool(near_misses.mean() > _CROWDED_SHARE or by_chance > _EXPLAINED_SHARE * (copies @ (copies - 1)))


def find_lone_owners(traits: Sequence[Trait], rows: np.ndarray) -> Grouping | None:
    """Rows that alone hold a value in each of two unrelated measurements, where values otherwise hardly repeat.

    Only `rows` are searched.
    """
    marks = np.random.default_rng(0).integers(2**32, size=len(rows)).astype(float)
    holder: dict[float, tuple[Trait, float]] = {}
    found: dict[tuple[Trait, Trait], list[float]] = {}
    for trait in (trait for trait in traits if trait.role == "measured"):
        telling = trait.telling[rows]
        cell, values = pd.factorize(trait.values[rows][telling])
        sizes = np.bincount(cell)
        if np.sum(sizes == 1) < len(cell) / 2:
            continue
        # Two values that the very same rows hold have the same sum of marks.
        sums = np.bincount(cell, marks[telling])
        for place in np.flatnonzero((sizes >= MIN_SUPPORT) & (sizes <= MOST_UNNAMED_ROWS)):
            first, value = holder.setdefault(sums[place], (trait, values[place]))
            # Equal amounts, such as a bill that is carried over, are one value and not two.
            if value != values[place]:
                found.setdefault((first, trait), []).append(value)
    pairs = [pair for pair in found if abs(_rank_correlation(pair[0].values[rows], pair[1].values[rows])) < 0.98]
    if not pairs:
        return None
    groups = [pd.Index(found[pair]).get_indexer(pair[0].values) for pair in pairs]
    names = tuple(dict.fromkeys(trait.name for pair in pairs for trait in pair))
    return Grouping(joined(groups), "a few rows that share measurements", own_columns=names, measured=True)


def _rank_correlation(first: np.ndarray, second: np.ndarray) -> float:
    return float(pd.Series(first).corr(pd.Series(second), "spearman"))
