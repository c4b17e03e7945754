"""Identifiers that go with another column, so that their surrogates do too."""

from dataclasses import replace

import numpy as np
import pandas as pd

from sgm_jax.data.codec.column import Column, Link
from sgm_jax.data.codec.stages import ColumnValues
from sgm_jax.data.columns.categories import CategoryType
from sgm_jax.data.columns.identifiers import IdentifierType
from sgm_jax.privacy.linking import combinations

MOST_EXCEPTIONS = 0.25
"""Real files have their slips, such as a manager with two ids."""
_SEARCHED_ROWS = 100_000


def find_links(frame: pd.DataFrame, columns: list[Column], values: ColumnValues) -> list[Column]:
    """Links each identifier that repeats to the category that it matches one to one, or else to the coarsest
    identifier that settles it."""
    rows = np.random.default_rng(0).permutation(len(frame))[:_SEARCHED_ROWS]
    identifiers = {
        index: pd.factorize(column.cells(frame).iloc[rows])[0]
        for index, column in enumerate(columns)
        if isinstance(column.type, IdentifierType) and column.type.rows_per_value > 1
    }
    categories = {
        index: np.nan_to_num(values[index][rows], nan=-1).astype(int)
        for index, column in enumerate(columns)
        if identifiers and isinstance(column.type, CategoryType) and len(column.type.levels) > 1
    }
    coarsest_first = sorted(identifiers, key=lambda index: (identifiers[index].max(), -index))
    linked = list(columns)
    for place, index in enumerate(coarsest_first):
        ids = identifiers[index]
        matches = (Link(other) for other, codes in categories.items() if _settles(codes, ids) and _settles(ids, codes))
        finer = (
            Link(other, 1.0 if _settles(ids, codes) else round(float((codes.max() + 1) / (ids.max() + 1)), 2))
            for other in coarsest_first[place + 1 :]
            if _settles(codes := identifiers[other], ids)
        )
        linked[index] = replace(columns[index], link=next(matches, None) or next(finer, None))
    return linked


def _settles(source: np.ndarray, target: np.ndarray) -> bool:
    """Whether rows that share the source nearly always share the target. Cells are codes, negative if missing."""
    both = (source >= 0) & (target >= 0)
    source, target = source[both], target[both]
    if len(pd.unique(target)) < 2:
        return False
    repeats = len(source) - len(pd.unique(source))
    exceptions = combinations([source, target]).max() + 1 - len(pd.unique(source))
    return bool(repeats > 0 and exceptions <= MOST_EXCEPTIONS * min(repeats, len(pd.unique(source))))
