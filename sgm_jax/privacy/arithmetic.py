"""Ties that arithmetic explains. Equal totals often have equal parts, and that says nothing of owners."""

from collections.abc import Sequence

import numpy as np

from sgm_jax.privacy.linking import combinations

_MOST_SOURCES = 4
_UNEXPLAINED, _PARTIAL_FIT = 0.02, 0.3
"""Two columns are in one formula if the rest leave no more of either's variance, and their partial R² is this high."""


def is_computed(target: np.ndarray, sources: Sequence[np.ndarray]) -> bool:
    """Whether the target follows from a few sources that meet only by chance, as a distance does from two airports."""
    wanted, rows = combinations([target]).max() + 1, len(target)
    chosen: list[np.ndarray] = []
    while len(chosen) < min(len(sources), _MOST_SOURCES):
        chosen.append(max(sources, key=lambda source: combinations([*chosen, source]).max()))
        if (distinct := combinations(chosen).max() + 1) >= 0.9 * wanted:
            generator = np.random.default_rng(0)
            shuffled = combinations(map(generator.permutation, chosen)).max() + 1
            return len(chosen) > 1 and distinct > shuffled / 2 and rows - distinct < 3 * (rows - shuffled)
    return False


def in_one_formula(first: np.ndarray, others: Sequence[np.ndarray]) -> np.ndarray:
    """A mask over the others: those that stand in a sum or a product with the first."""
    table = np.column_stack([first, *others])
    table = np.unique(table[~np.isnan(table).any(1)], axis=0)
    related = np.zeros(len(others), bool)
    if len(table) < 5 * table.shape[1]:
        return related
    for scaled in (table, np.log(table[(table > 0).all(1)])):
        if len(scaled) >= 5 * table.shape[1]:
            standard = (scaled - scaled.mean(0)) / np.maximum(scaled.std(0), 1e-300)
            precision = np.linalg.inv(standard.T @ standard / len(standard) + 1e-6 * np.eye(table.shape[1]))
            inflation = np.diag(precision)
            fitted = np.maximum(inflation[0], inflation[1:]) > 1 / _UNEXPLAINED
            related |= fitted & (precision[0, 1:] ** 2 > _PARTIAL_FIT * inflation[0] * inflation[1:])
    return related
