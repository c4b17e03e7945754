"""Finding the orderings that hold in every row, such as low <= high."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np

from sgm_jax.data.codec.formulas import Formula
from sgm_jax.data.codec.rules import Rule

_FEWEST_BREAKS, _SMALLEST_BREAK_SHARE, _SAMPLED_ROWS = 12, 0.03, 2000
"""An ordering is kept if shuffled rows would break it this often."""


def find_orderings(values: Mapping[int, np.ndarray], names: Sequence[object]) -> list[Rule]:
    """Orderings that hold in every row, between columns so alike in scale that shuffled rows would often break them."""
    if len(values) < 2:
        return []
    indices, columns = list(values), list(values.values())
    rows = np.random.default_rng(0).permutation(len(columns[0]))[:_SAMPLED_ROWS]
    below = _likely_orderings(np.array([column[rows] for column in columns]))
    checked, never_missing = np.zeros_like(below), np.array([not np.isnan(column).any() for column in columns])
    # Only the links that no chain implies are checked on every row. One that fails may bare others.
    while (links := _unimplied(below & ~below.T, never_missing) & ~checked).any():
        for low, high in np.argwhere(links).tolist():
            below[low, high], checked[low, high] = not np.any(columns[low] > columns[high]), True
    rules = []
    for low, high in np.argwhere(_unimplied(below & ~below.T, never_missing)).tolist():
        relation: Literal["<", "<="] = "<=" if np.any(columns[low] == columns[high]) else "<"
        sides = [Formula(((indices[place], 1.0),)) for place in (low, high)]
        rules.append(Rule(f"{names[indices[low]]} {relation} {names[indices[high]]}", sides[0], relation, sides[1]))
    return rules


def _likely_orderings(sample: np.ndarray) -> np.ndarray:
    """Shaped (low, high), from a sample shaped (column, row). A few rows rule out nearly every pair."""
    below, few = np.zeros((len(sample), len(sample)), bool), np.ascontiguousarray(sample[:, :12].T)
    lowest, highest = np.fmin.reduce(sample, 1), np.fmax.reduce(sample, 1)
    for low, cells in enumerate(sample):
        others = np.flatnonzero(~(cells[:12, None] > few).any(0) & (highest[low] > lowest))
        by_chance = (np.roll(cells, 1)[None] > sample[others]).sum(1)
        compared = np.count_nonzero(~np.isnan(cells[None] + sample[others]), axis=1)
        telling = by_chance >= np.maximum(_FEWEST_BREAKS, _SMALLEST_BREAK_SHARE * compared)
        below[low, others] = telling & ~(cells[None] > sample[others]).any(1)
    return below & ~np.eye(len(sample), dtype=bool)


def _unimplied(below: np.ndarray, never_missing: np.ndarray) -> np.ndarray:
    """A chain implies nothing in a row that lacks its middle."""
    middles = below.any(0) & below.any(1) & never_missing
    return below & (below[:, middles].astype(np.float32) @ below[middles].astype(np.float32) == 0)
