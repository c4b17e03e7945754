"""Single rows and owners that repeat where chance can't explain it, even if the rest of the table doesn't."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import gammainc

from sgm_jax.privacy.linking import cell_hashes, combinations, first_rows, joined
from sgm_jax.privacy.owners import MIN_SUPPORT, Grouping
from sgm_jax.privacy.traits import MOST_UNNAMED_ROWS, Trait

MANY_COLUMNS = 8
"""With fewer, and no measurement among them, a table is a count of its combinations, and they are bound to repeat."""
_TELLING_SHARE, _EXPLAINED_SHARE = 0.1, 0.05
_UNLIKELY = 1e-3


def find_duplicates(traits: Sequence[Trait]) -> Grouping | None:
    """Whole rows. One is let be if its cells are common enough to meet again, or if rows a cell away are common too."""
    if len(traits) < 3 or (len(traits) < MANY_COLUMNS and all(own.role != "measured" for own in traits)):
        return None
    hashes = sum(cell_hashes(own.values, place) for place, own in enumerate(traits))
    row = combinations([np.asarray(hashes)])
    copies, firsts = np.bincount(row), first_rows(row)
    repeated = np.flatnonzero(copies > 1)
    if len(repeated) == 0:
        return None

    shares, neighbours, by_chance = [], [], 0.0
    for place, own in _unrelated(traits, firsts):
        cell = combinations([own.values[firsts]])
        share = np.bincount(cell)[cell] / len(cell)
        shares.append(np.where(own.telling[firsts], share, 1)[repeated])
        rest = combinations([np.asarray(hashes)[firsts] - cell_hashes(own.values[firsts], place)])
        beside = np.bincount(rest, copies)[rest] - copies
        neighbours.append(beside[repeated])
        # Rows that differ only here would have been equal as often as two cells of this column are.
        by_chance = max(by_chance, copies @ beside * min(1, share.mean() / max(1e-9, 1 - share.mean())))
    if len(shares) < 3 or by_chance > _EXPLAINED_SHARE * (copies @ (copies - 1)):
        return None
    # The rarest cell may be a spike, such as a flat fee. It is the rest of the row that has to be explained.
    rarest = np.arange(len(shares))[:, None] == np.argmin(shares, 0)[None]
    rest_share, expected = np.where(rarest, 1, shares).prod(0), len(row) * np.prod(shares, 0)
    extra = copies[repeated] - 1
    unexplained = np.zeros(len(copies), bool)
    unexplained[repeated] = (
        (rest_share < _TELLING_SHARE)
        & (gammainc(extra, expected) < _UNLIKELY)
        & (extra > 4 * np.where(rarest, 0, neighbours).sum(0))
    )
    if not unexplained.any():
        return None
    return Grouping(joined([np.where(unexplained[row], row, -1)]), "rows that repeat whole", duplicates=True)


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
    return Grouping(joined(groups), "a few rows that share measurements", own=names, measured=True)


def _unrelated(traits: Sequence[Trait], rows: np.ndarray) -> list[tuple[int, Trait]]:
    """Without any column that only restates an earlier one in other units."""
    firsts: dict[int, tuple[int, Trait]] = {}
    for place, own in enumerate(traits):
        firsts.setdefault(hash(np.unique(own.values[rows], return_inverse=True)[1].tobytes()), (place, own))
    return list(firsts.values())


def _rank_correlation(first: np.ndarray, second: np.ndarray) -> float:
    return float(pd.Series(first).corr(pd.Series(second), "spearman"))
