"""Windows of a series, held as their starting rows and cut only when needed."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int

from sgm_jax.data.time.series_codec import RowOrder, counting_up, runs
from sgm_jax.privacy.splits import choose_units
from sgm_jax.runtime.devices import shared_out

FEWEST_UNITS = 20


def cut(rows: Float[Array, "row channel"], starts: Int[Array, " count"], window: int) -> Array:
    return jax.vmap(lambda start: jax.lax.dynamic_slice_in_dim(rows, start, window))(starts)


def draw_windows(key: Array, rows: Array, starts: Array, count: int, window: int) -> Array:
    return cut(rows, shared_out(jax.random.choice(key, jnp.asarray(starts), (count,))), window)


def all_windows(rows: np.ndarray, window: int) -> np.ndarray:
    """Every stride-1 window, as a view shaped (count, time, channel)."""
    return np.lib.stride_tricks.sliding_window_view(rows, window, axis=0).swapaxes(1, 2)


def held_out_rows(unit: np.ndarray, window: int, share: float) -> np.ndarray:
    """Whole units of rows, such as entities, where there are enough, and otherwise evenly spread blocks of time.

    A block is two windows long, and a series too short to spare one has none.
    """
    length = len(unit)
    if share and unit.max() + 1 >= FEWEST_UNITS:
        return choose_units(unit, share, np.random.default_rng(0), fewest=3)
    held, half = np.zeros(length, bool), min(window, max(24, length // 100))
    blocks = max(1, round(share * length / (2 * half))) if share and length >= 10 * half else 0
    for centre in ((np.arange(blocks) + 0.5) * length / max(blocks, 1)).astype(int):
        held[centre - half : centre + half] = True
    return held


def rows_to_train_on(order: RowOrder, panel: bool, most: int) -> np.ndarray:
    """About `most` rows or fewer: whole entities where there are enough, and otherwise evenly spread blocks of time."""
    length, entities = len(order.rows), len(order.lengths)
    if panel and entities * most / length >= 100:
        return np.flatnonzero(
            (np.random.default_rng(0).permutation(entities) < entities * most / length)[order.entities]
        )
    return np.flatnonzero(np.arange(length) * 100 / length % 1 < most / length)


def window_starts(follows: np.ndarray, held: np.ndarray, window: int) -> tuple[np.ndarray, np.ndarray]:
    """The start and stop of every window that stays in one run of rows, all held out or none.

    A run shorter than the window gives one short window.
    """
    firsts, stops = runs(follows & (held == np.roll(held, 1)))
    counts = np.maximum(stops - firsts - window + 1, 1)
    starts = np.repeat(firsts, counts) + counting_up(counts)
    return starts, np.minimum(starts + window, np.repeat(stops, counts))
