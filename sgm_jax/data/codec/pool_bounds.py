"""Numbers that only a pool of rare levels reaches, such as the executives' pay.

The denoiser blurs an edge a little, and across a wide gap that would be enough to give such pay to a clerk.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from sgm_jax.privacy.owners import Owners

MARGIN = 0.25
"""How far past the other levels' range, as a share of it, the pool's own numbers begin."""


@dataclass(frozen=True)
class PoolBound:
    """Outside the pool, the number stays from low to high."""

    category: int
    pool: float
    number: int
    low: float
    high: float

    def broken(self, values: Sequence[np.ndarray]) -> np.ndarray:
        return (values[self.category] != self.pool) & (
            (values[self.number] < self.low) | (values[self.number] > self.high)
        )


def find_pool_bounds(
    pools: Mapping[int, float], numbers: Mapping[int, Owners], values: Sequence[np.ndarray]
) -> tuple[PoolBound, ...]:
    """`pools` has each pooled column's last level."""
    pool_bounds = []
    for number, owners in numbers.items() if pools else ():
        column, (lowest, highest) = values[number], owners.bounds(values[number])
        # The cheap test first: the pool must hold the extremes.
        extremes = np.nanargmin(column), np.nanargmax(column)
        for category in (index for index, pool in pools.items() if pool in values[index][list(extremes)]):
            others = np.where(values[category] == pools[category], np.nan, column)
            if owners.enough(others):
                low, high = owners.bounds(others)
                low, high = low - MARGIN * (high - low), high + MARGIN * (high - low)
                if low < high and (lowest < low or highest > high):
                    pool_bounds.append(PoolBound(category, pools[category], number, low, high))
    return tuple(pool_bounds)
