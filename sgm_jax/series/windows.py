"""Windows of a series, held as their starting rows and cut only when needed."""

import jax
import numpy as np
from jax import Array
from jaxtyping import Float, Int

from sgm_jax.data.time.order import RowOrder

PIECES = 100
"""The fewest entities or blocks that may stand for a larger series."""


def cut(rows: Float[Array, "row channel"], starts: Int[Array, " count"], window: int) -> Array:
    return jax.vmap(lambda start: jax.lax.dynamic_slice_in_dim(rows, start, window))(starts)


def all_windows(rows: np.ndarray, window: int) -> np.ndarray:
    """Every stride-1 window, as a view shaped (count, time, channel)."""
    return np.lib.stride_tricks.sliding_window_view(rows, window, axis=0).swapaxes(1, 2)


def rows_to_train_on(order: RowOrder, most: int) -> np.ndarray:
    """About `most` rows or fewer: whole entities where there are enough, and otherwise evenly spread blocks of time."""
    length, entities = len(order.rows), len(order.lengths)
    wanted_entities = entities * most / length
    if entities > 1 and wanted_entities >= PIECES:
        chosen = np.random.default_rng(0).permutation(entities) < wanted_entities
        return np.flatnonzero(chosen[order.entities])
    through_block = np.arange(length) * PIECES / length % 1
    return np.flatnonzero(through_block < most / length)
