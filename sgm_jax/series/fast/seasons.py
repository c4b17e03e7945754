"""What each channel did at the same point of the last few days or weeks: a memory far longer than the window.

It comes from real rows only, so it serves forecasts, imputation and likelihood. A fresh sample has none.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from sgm_jax.data.time.order import RowOrder
from sgm_jax.runtime.arrays import Tensor
from sgm_jax.series.fast.channel_codec import ChannelCodec

REMEMBERED = 7, 3
"""How many of the shortest period, and of the next."""


@dataclass(frozen=True)
class Season:
    period: int
    """In positions."""
    count: int
    """How many periods back it looks."""
    fading: float = 0.6
    """The weight of each, beside that of the one after it."""
    enough: float = 0.7
    """With this share of the weight present, the memory counts in full."""
    usual_carry: float = 0.85
    """What `carry` is shrunk towards."""


class Seasonal(NamedTuple):
    """What the earlier periods say of a row. All but the weight are NaN where that is 0."""

    weight: Float[Tensor, "*row season channel"]
    """1 when most of the remembered periods are there. It falls as a forecast leaves them behind."""
    before: Float[Tensor, "*row season channel"]
    at: Float[Tensor, "*row season channel"]
    """The weighted means of the row before, and of this one."""
    carry: Float[Tensor, "*row season channel"]
    """How much of a departure from `before` was still there a row later. A dip at noon is gone by night."""
    scatter: Float[Tensor, "*row season channel"]
    """The size of what that left unexplained."""

    def take(self, index: Any) -> "Seasonal":
        return Seasonal(*(array[index] for array in self))


def nothing_seasonal(rows: int, seasons: int, channels: int) -> Seasonal:
    unknown = np.broadcast_to(np.float32(np.nan), (rows, seasons, channels))
    return Seasonal(np.broadcast_to(np.float32(0), unknown.shape), unknown, unknown, unknown, unknown)


def seasonal_memory(
    seasons: Sequence[Season], channels: ChannelCodec, wanted: RowOrder, past: RowOrder, past_rows: np.ndarray
) -> Seasonal:
    """For the `wanted` entities and positions, from the rows of their `past`."""
    memory = np.zeros((len(Seasonal._fields), len(wanted.positions), len(seasons), past_rows.shape[1]), np.float32)
    earliest = min(wanted.positions.min(), past.positions.min())
    latest = max(wanted.positions.max(), past.positions.max())
    # Entities lie so far apart on one line that no lag reaches from one into another.
    spacing = latest - earliest + max(((season.count + 1) * season.period for season in seasons), default=0)
    past_line = past.entities * spacing + past.positions - earliest
    wanted_line = wanted.entities * spacing + wanted.positions - earliest
    arrays = channels.arrays
    typical_change = arrays.typical_step * np.where(arrays.relative, arrays.centre, 1)
    for place, season in enumerate(seasons):
        lagged_pairs = partial(_lagged_pairs, season, wanted_line, past_line, past_rows)
        memory[:, :, place] = _regression(season, lagged_pairs, typical_change)
    return Seasonal(*memory)


def _lagged_pairs(season: Season, wanted: np.ndarray, past: np.ndarray, rows: np.ndarray) -> Iterator[np.ndarray]:
    """For each lag: its weight, the row before, and the row at it. All are 0 where there is no such pair."""
    weights = season.fading ** np.arange(season.count, dtype=np.float32)
    for lag, weight in enumerate(weights / weights.sum(), 1):
        lagged = wanted - lag * season.period
        index = np.clip(np.searchsorted(past, lagged), 1, len(past) - 1)
        found = (past[index] == lagged) & (past[index] - past[index - 1] == 1)
        triples = np.stack(np.broadcast_arrays(weight, rows[index - 1], rows[index]))
        yield np.where(found[:, None] & ~np.isnan(triples.sum(0)), triples, 0)


def _regression(season: Season, pairs: Callable[[], Iterator[np.ndarray]], typical_change: np.ndarray) -> Seasonal:
    """Of the row at each lag, y, on the row before it, x. The pairs are made twice, to keep one lag in memory."""
    weight, sum_x, sum_y = reduce(np.add, (np.stack([w, w * x, w * y]) for w, x, y in pairs()))
    total = np.where(weight > 0, weight, np.nan)
    before, at = sum_x / total, sum_y / total
    centred = ((w, x - before, y - at) for w, x, y in pairs())
    xx, xy, yy = reduce(np.add, (w * np.stack([x * x, x * y, y * y]) for w, x, y in centred)) / total
    carry = (xy + season.usual_carry * typical_change**2) / (xx + typical_change**2)
    scatter = np.sqrt(np.maximum(yy - 2 * carry * xy + carry**2 * xx, 0))
    return Seasonal(np.minimum(weight / season.enough, 1), before, at, carry, scatter)
