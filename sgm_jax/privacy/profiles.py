"""Owners that no key and no measurement shows, but only a profile: a combination of coarse cells that repeats.

Independent rows that fill few of the possible combinations leave many of those with a single row. Owners don't.
"""

import itertools
from collections.abc import Sequence

import numpy as np
import pandas as pd

from sgm_jax.privacy.linking import cell_hashes, chance_agreement, combinations, row_hashes
from sgm_jax.privacy.owners import Grouping
from sgm_jax.privacy.traits import MOST_UNNAMED_ROWS, Trait

_FEWEST_COLUMNS, _FEWEST_PROFILES = 4, 30
_MOST_SINGLES = 0.1
"""The share of the profiles that may have just one row."""
_SPARSITY = 2.5
"""There must be this many possible profiles for each one that occurs."""
_CHANGING = 1 / 3
"""A column without which this share of the profiles merge is taken to change within an owner's rows."""
_SEARCHED_ROWS, _SEARCHED_COLUMNS = 10_000, 30


def find_profiles(traits: Sequence[Trait]) -> Grouping | None:
    """Drops the column that tells most rows apart, again and again, until the rest repeat as a whole."""
    # An owner's rows usually stand together, so the first rows hold whole owners, and their columns change seldom.
    cells = {trait: trait.values[:_SEARCHED_ROWS] for trait in traits if trait.distinct > 1}
    kept = sorted(cells, key=lambda trait: _steadiness(cells[trait]))[-_SEARCHED_COLUMNS:]
    while len(kept) >= _FEWEST_COLUMNS:
        parts = [cell_hashes(cells[trait], place) for place, trait in enumerate(kept)]
        profile = np.sum(parts, 0)
        sizes = np.bincount(combinations([profile]))
        left_without = [len(pd.unique(profile - part)) for part in parts]
        repeats = np.mean(sizes == 1) < _MOST_SINGLES
        if repeats and min(left_without) > (1 - _CHANGING) * len(sizes):
            if not _are_owners(sizes, [cells[trait] for trait in kept]):
                return None
            profile_traits = [trait for trait in traits if trait in kept]
            owner = combinations(trait.values for trait in profile_traits)
            return Grouping(
                owner, "a combination that repeats", own_columns=tuple(trait.name for trait in profile_traits)
            )
        del kept[int(np.argmin(left_without))]
    return None


def _steadiness(values: np.ndarray) -> float:
    """Cohen's kappa between each cell and the next."""
    codes, chance = combinations([values]), chance_agreement(values)
    return float((np.mean(codes[1:] == codes[:-1]) - chance) / max(1 - chance, 1e-9))


def _are_owners(sizes: np.ndarray, columns: Sequence[np.ndarray]) -> bool:
    if len(sizes) < _FEWEST_PROFILES or np.median(sizes) > MOST_UNNAMED_ROWS // 4:
        return False
    # One column that nearly names the profiles, such as a product or a date, is the reason that they repeat.
    if max(len(pd.unique(values)) for values in columns) > len(sizes) / 3:
        return False
    return _possible_profiles(columns) > _SPARSITY * len(sizes)


def _possible_profiles(columns: Sequence[np.ndarray]) -> int:
    """How many there are once each column is shuffled, less those with two cells that never meet, as dummies don't."""
    generator = np.random.default_rng(0)
    shuffled = [generator.permutation(values) for values in columns]
    possible = np.ones(len(columns[0]), bool)
    for first, second in itertools.combinations(range(len(columns)), 2):
        real_pairs = row_hashes([columns[first], columns[second]])
        possible &= pd.Index(row_hashes([shuffled[first], shuffled[second]])).isin(real_pairs)
    return len(pd.unique(row_hashes(shuffled)[possible]))
