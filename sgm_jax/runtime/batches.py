"""Seeds, counts and batches: what every `sample` needs."""

from collections.abc import Callable, Iterator
from numbers import Integral
from typing import Any

import jax
import numpy as np
from jax import Array

from sgm_jax.errors import DivergedError, InputError
from sgm_jax.runtime.devices import agreed, in_threads


def require_count(name: str, value: Any, least: int = 0) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def key_from(seed: int | None) -> Array:
    """With None, a fresh key each time."""
    words = np.random.SeedSequence(None if seed is None else require_count("seed", seed)).generate_state(2)
    return _as_key(np.asarray(agreed(words)) if seed is None else words)


def subkey(key: Array, *labels: int) -> Array:
    """`jax.random.fold_in` on the host, where it has nothing to compile and no device to wait for."""
    return _as_key(np.random.SeedSequence(np.asarray(jax.random.key_data(key)), spawn_key=labels).generate_state(2))


def _as_key(words: np.ndarray) -> Array:
    return jax.random.wrap_key_data(jax.device_put(words), impl="threefry2x32")


def generator_from(key: Array) -> np.random.Generator:
    return np.random.default_rng(np.asarray(jax.random.key_data(key)))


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
    chunks = max(1, -(-count // most))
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
