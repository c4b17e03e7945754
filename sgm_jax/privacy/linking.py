"""Joining rows into groups. A group is a number for each row, from 0; where that is negative, the row is in none."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components


def combinations(columns: Iterable[np.ndarray]) -> np.ndarray:
    """Groups the rows that agree in all of these columns. A missing cell agrees with another."""
    groups = None
    for column in columns:
        codes, distinct = pd.factorize(column, use_na_sentinel=False)
        groups = codes if groups is None else pd.factorize(groups * len(distinct) + codes)[0]
    assert groups is not None
    return groups


def joined(groupings: Sequence[np.ndarray]) -> np.ndarray:
    """Groups the rows that any chain of these groups connects. A row that is in none of them stands alone."""
    count = len(groupings[0])
    starts, ends = [], []
    for groups in groupings:
        rows = np.flatnonzero(groups >= 0)
        leader = np.zeros(groups.max(initial=0) + 1, int)
        leader[groups[rows]] = rows
        starts.append(rows)
        ends.append(leader[groups[rows]])
    edges = np.concatenate(starts), np.concatenate(ends)
    graph = coo_array((np.ones(len(edges[0]), bool), edges), shape=(count, count))
    return np.asarray(connected_components(graph, directed=False)[1])


def first_rows(groups: np.ndarray) -> np.ndarray:
    """A mask over the first row of each group."""
    first: np.ndarray = ~pd.Series(groups).duplicated().to_numpy()
    return first


def agreement(groups: np.ndarray, column: np.ndarray) -> np.ndarray:
    """For each group, the chance that two of its rows agree in the column, or NaN if it has no two."""
    inside = groups >= 0
    groups, count = groups[inside], groups.max(initial=-1) + 1
    cells = combinations([groups, column[inside]])
    agreeing = np.bincount(groups, np.bincount(cells)[cells] - 1, count)
    sizes = np.bincount(groups, minlength=count)
    return agreeing / np.where(sizes > 1, sizes * (sizes - 1.0), np.nan)


def chance_agreement(column: np.ndarray) -> float:
    """That of any two rows."""
    return float(np.sum((np.bincount(combinations([column])) / len(column)) ** 2))


def row_hashes(columns: Sequence[np.ndarray]) -> np.ndarray:
    return np.asarray(sum(map(cell_hashes, columns, range(len(columns)), strict=True)))


def cell_hashes(values: np.ndarray, place: int) -> np.ndarray:
    """Those of a row's columns add up to the row's hash, so that a column can be taken out again."""
    plain = np.where(np.isnan(values), np.nan, values + 0.0)  # one bit pattern for missing, and one for zero
    return pd.util.hash_array(pd.util.hash_array(plain) + np.uint64(place))
