"""Windows of a series, held as their starting rows and cut only when needed."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int


def cut(rows: Float[Array, "row channel"], starts: Int[Array, " count"], window: int) -> Array:
    return jax.vmap(lambda start: jax.lax.dynamic_slice_in_dim(rows, start, window))(starts)


def draw_windows(key: Array, rows: Array, starts: Array, count: int, window: int) -> Array:
    return cut(rows, jnp.asarray(starts)[jax.random.randint(key, (count,), 0, len(starts))], window)


def all_windows(rows: np.ndarray, window: int) -> np.ndarray:
    """Every stride-1 window, as a view shaped (count, time, channel)."""
    return np.lib.stride_tricks.sliding_window_view(rows, window, axis=0).swapaxes(1, 2)


def split_starts(length: int, window: int, held_out_share: float) -> tuple[np.ndarray, np.ndarray]:
    """The starts of training and of held-out windows, which share no row.

    Held-out blocks are two windows long and evenly spread. A series too short to spare one has none.
    """
    block = 2 * window
    blocks = max(1, round(held_out_share * length / block)) if held_out_share and length >= 5 * block else 0
    held = np.zeros(length, bool)
    for centre in (np.arange(blocks) + 0.5) * length / max(blocks, 1):
        held[int(centre) - window : int(centre) + window] = True
    before = np.concatenate([[0], held.cumsum()])
    held_rows = before[window:] - before[:-window]
    return np.flatnonzero(held_rows == 0), np.flatnonzero(held_rows == window)
