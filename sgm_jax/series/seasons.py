"""What each channel did at the same point of the last few days or weeks: a memory far longer than the window.

It comes from real rows only, so it serves forecasts, imputation and likelihood. A fresh sample has none.
"""

from typing import Any, NamedTuple

import numpy as np

from sgm_jax.data.sequences import Order

FADING = 0.75
REMEMBERED = 7, 3
"""How many of the shorter period, and of the longer."""


class Seasons(NamedTuple):
    """Each is shaped (..., period, channel). All but the weight are weighted means, and NaN where it is 0."""

    weight: Any
    """1 when every remembered period is there. It falls as a forecast leaves them behind."""
    before: Any
    at: Any
    move: Any
    """The size of the step from `before` to `at`."""


def no_seasons(count: int, periods: int, channels: int) -> Seasons:
    return Seasons(*(np.broadcast_to(np.float32(fill), (count, periods, channels)) for fill in (0, *[np.nan] * 3)))


def seasons_at(
    entities: np.ndarray, positions: np.ndarray, order: Order, rows: np.ndarray, periods: tuple[int, ...]
) -> Seasons:
    """For these entities and positions, from `rows`, which are in `order`."""
    sums = np.zeros((4, len(positions), len(periods), rows.shape[1]), np.float32)
    low = min(positions.min(), order.positions.min())
    # Entities lie so far apart on one line that no lag reaches from one into another.
    apart = max(positions.max(), order.positions.max()) - low + 8 * max(periods, default=0)
    line, wanted = order.entities * apart + order.positions - low, entities * apart + positions - low
    for place, (period, count) in enumerate(zip(periods, REMEMBERED, strict=False)):
        weights = FADING ** np.arange(count) / np.sum(FADING ** np.arange(count))
        for lag, weight in enumerate(weights.astype(np.float32), 1):
            index = np.clip(np.searchsorted(line, wanted - lag * period), 1, len(line) - 1)
            found = (line[index] == wanted - lag * period) & (line[index] - line[index - 1] == 1)
            before, at = rows[index - 1], rows[index]
            counted = found[:, None] & ~np.isnan(before + at)
            for total, part in zip(sums, (1, before, at, np.abs(at - before)), strict=True):
                total[:, place] += np.where(counted, weight * part, 0)
    with np.errstate(invalid="ignore"):
        sums[1:] /= sums[0]
    return Seasons(*sums)
