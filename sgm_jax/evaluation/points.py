"""Rows as points, for distances and for trees."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import rankdata

MAX_ONE_HOT = 64


def as_points(tables: Sequence[np.ndarray], categories: Sequence[bool]) -> list[np.ndarray]:
    """A number is its rank from 0 to 2 (-1 if missing) among all the tables, and a category is one-hot."""
    columns = zip(np.vstack(tables).T, categories, strict=True)
    blocks = [_one_hot(values) if category else _ranks(values) for values, category in columns]
    return np.split(np.hstack(blocks), np.cumsum([len(table) for table in tables[:-1]]))


def _ranks(values: np.ndarray) -> np.ndarray:
    ranks = 2 * rankdata(values, nan_policy="omit") / max(1, np.sum(~np.isnan(values)))
    return np.nan_to_num(ranks, nan=-1).astype(np.float32)[:, None]


def _one_hot(values: np.ndarray) -> np.ndarray:
    levels, codes = np.unique(values, return_inverse=True)
    if len(levels) <= MAX_ONE_HOT:
        return np.eye(len(levels), dtype=np.float32)[codes]
    # Random unit vectors lie about as far apart as one-hot ones, in far fewer dimensions.
    signs = np.random.default_rng(0).choice([-1, 1], (len(levels), MAX_ONE_HOT // 2))
    return (signs / np.sqrt(signs.shape[1])).astype(np.float32)[codes]
