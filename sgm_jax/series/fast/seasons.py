"""What each channel did at the same point of the last few days or weeks: a memory far longer than the window.

It comes from real rows only, so it serves forecasts, imputation and likelihood. A fresh sample has none.
"""

from collections.abc import Iterator
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from sgm_jax.data.time.series_codec import RowOrder

FADING, ENOUGH = 0.6, 0.7
USUAL_CARRY = 0.85
REMEMBERED = 7, 3
"""How many of the shorter period, and of the longer."""


class Seasons(NamedTuple):
    """Each is shaped (..., period, channel), and is NaN where the weight is 0."""

    weight: Any
    """1 when most of the remembered periods are there. It falls as a forecast leaves them behind."""
    before: Any
    at: Any
    """The weighted means of the row before, and of this one."""
    carry: Any
    """How much of a departure from `before` was still there a row later. A dip at noon is gone by night."""
    scatter: Any
    """The size of what that left unexplained."""


def no_seasons(count: int, periods: int, channels: int) -> Seasons:
    return Seasons(*(np.broadcast_to(np.float32(fill), (count, periods, channels)) for fill in (0, *[np.nan] * 4)))


def seasons_at(
    entities: np.ndarray, positions: np.ndarray, order: RowOrder, rows: np.ndarray, periods: tuple[int, ...], units: Any
) -> Seasons:
    """For these entities and positions, from `rows`, which are in `order`. `units` are the channels' typical steps."""
    seasons = np.zeros((len(Seasons._fields), len(positions), len(periods), rows.shape[1]), np.float32)
    low = min(positions.min(), order.positions.min())
    # Entities lie so far apart on one line that no lag reaches from one into another.
    apart = max(positions.max(), order.positions.max()) - low + 8 * max(periods, default=0)
    line, wanted = order.entities * apart + order.positions - low, entities * apart + positions - low

    def earlier(period: int, count: int) -> Iterator[np.ndarray]:
        """The weights, the rows before and the rows at each lag. All are 0 where there is no such pair."""
        weights = FADING ** np.arange(count, dtype=np.float32)
        for lag, weight in enumerate(weights / weights.sum(), 1):
            index = np.clip(np.searchsorted(line, wanted - lag * period), 1, len(line) - 1)
            found = (line[index] == wanted - lag * period) & (line[index] - line[index - 1] == 1)
            parts = np.stack(np.broadcast_arrays(weight, rows[index - 1], rows[index]))
            yield np.where(found[:, None] & ~np.isnan(parts.sum(0)), parts, 0)

    for place, lags in enumerate(zip(periods, REMEMBERED, strict=False)):
        weight, *sums = reduce(np.add, (np.stack([w, w * x, w * y]) for w, x, y in earlier(*lags)))
        before, at = sums / np.where(weight > 0, weight, np.nan)
        departures = ((w, x - before, y - at) for w, x, y in earlier(*lags))
        xx, xy, yy = reduce(np.add, (w * np.stack([x * x, x * y, y * y]) for w, x, y in departures)) / weight
        carry = (xy + USUAL_CARRY * units**2) / (xx + units**2)
        scatter = np.sqrt(np.maximum(yy - 2 * carry * xy + carry**2 * xx, 0))
        seasons[:, :, place] = np.minimum(weight / ENOUGH, 1), before, at, carry, scatter
    return Seasons(*seasons)
