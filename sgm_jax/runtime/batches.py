"""Any number of rows from batches of one shape, so that a new count compiles nothing."""

from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
from jax import Array

from sgm_jax.errors import DivergedError
from sgm_jax.runtime.devices import in_threads
from sgm_jax.runtime.keys import subkey


def in_batches(
    draw: Callable[[Array], Any], key: Array, count: int, batch: int, report: Callable[[float], None] = lambda _: None
) -> Any:
    """`count` examples from calls that each draw `batch`. One size means one compilation for any count."""
    return _gathered(lambda key, _: draw(key), key, count, batch, report)


def map_batches(apply: Callable[[Array, Any], Any], key: Array, inputs: Any, batch: int) -> Any:
    """`in_batches` over the rows of a tree of arrays. The last batch is padded with rows from the start."""
    count = len(jax.tree.leaves(inputs)[0])

    def draw(key: Array, start: int) -> Any:
        rows = (start + np.arange(batch)) % count
        return apply(key, jax.tree.map(lambda array: array[rows], inputs))

    return _gathered(draw, key, count, batch, lambda _: None)


def even_chunks(count: int, most: int) -> Iterator[range]:
    """At least one, and none much shorter than the others."""
    count = int(count)  # the products below would overflow a numpy integer
    chunks = max(1, ceil_div(count, most))
    return (range(count * chunk // chunks, count * (chunk + 1) // chunks) for chunk in range(chunks))


def _gathered(
    draw: Callable[[Array, int], Any], key: Array, count: int, batch: int, report: Callable[[float], None]
) -> Any:
    starts, parts = range(0, max(1, count), batch), []
    for part in in_threads(lambda start: jax.device_get(draw(subkey(key, start), start)), starts):
        parts.append(part)
        report(len(parts) / len(starts))
    return jax.tree.map(lambda *arrays: np.concatenate(arrays)[:count], *parts)


def require_finite(samples: np.ndarray) -> np.ndarray:
    if not np.isfinite(samples).all():
        raise DivergedError("sampling gave values that aren't finite; train for longer or take more sampler steps")
    return samples


def ceil_div(count: Any, size: Any) -> Any:
    return -(-count // size)
