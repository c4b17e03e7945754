"""Replacing rare category levels before anything is learned from them."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from sgm_jax.data.forms import RARE

_BINS = 8
_CELLS_AT_ONCE = 2**22
_MAX_CLUES = 6


def replace_rare(
    labels: np.ndarray, others: Sequence[tuple[np.ndarray, bool]], generator: np.random.Generator
) -> np.ndarray:
    """Draws each rare cell from the common levels that fit its row, by naive Bayes on the most telling columns.

    Each of `others` comes with whether it is a category.
    """
    rare, known = np.flatnonzero(labels == RARE), labels >= 0
    if len(rare) == 0:
        return labels
    level = labels[known].astype(int)
    level_counts = np.bincount(level)
    clues = sorted((_clue(level, known, rare, *other) for other in others), key=lambda clue: -clue[0])[:_MAX_CLUES]
    labels = labels.copy()
    for chunk in np.array_split(np.arange(len(rare)), -(-len(rare) * len(level_counts) // _CELLS_AT_ONCE)):
        log_odds = np.log(level_counts) + generator.gumbel(size=(len(chunk), len(level_counts)))
        for _, counts, bins in (clue for clue in clues if clue[0] > 0):
            shares = (counts.sum(1) + 1) / len(level)
            log_odds += np.log((counts[bins[chunk]].toarray() + 0.01 * shares[bins[chunk], None]) / level_counts)
        labels[rare[chunk]] = log_odds.argmax(1)
    return labels


def _clue(
    level: np.ndarray, known: np.ndarray, rare: np.ndarray, values: np.ndarray, category: bool
) -> tuple[float, csr_array, np.ndarray]:
    """How much a column tells of the level, its counts by bin and level, and the rare rows' bins."""
    present = values[~np.isnan(values)]
    edges = np.unique(present if category or len(present) == 0 else np.quantile(present, np.arange(1, _BINS) / _BINS))
    bins = np.where(np.isnan(values), len(edges) + 1, np.searchsorted(edges, values))

    def counted(bins: np.ndarray) -> csr_array:
        return csr_array((np.ones(len(level)), (bins, level)), shape=(len(edges) + 2, level.max() + 1))

    counts, by_chance = counted(bins[known]), counted(np.random.default_rng(0).permutation(bins[known]))
    information = (counts.data @ np.log(counts.data) - by_chance.data @ np.log(by_chance.data)) / len(level)
    return float(information) - 0.02, counts, bins[rare]
