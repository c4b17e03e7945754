"""Seeds, counts and batches: what every `sample` needs."""

import secrets
from collections.abc import Callable
from numbers import Integral
from typing import Any

import jax
import numpy as np
from jax import Array

from sgm_jax.errors import DivergedError, InputError


def require_count(name: str, value: Any, least: int = 0) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def key_from(seed: int | None) -> Array:
    """With None, a fresh key each time."""
    words = np.random.SeedSequence(secrets.randbits(64) if seed is None else require_count("seed", seed))
    return jax.random.wrap_key_data(jax.numpy.asarray(words.generate_state(2)), impl="threefry2x32")


def generator_from(key: Array) -> np.random.Generator:
    return np.random.default_rng(np.asarray(jax.random.key_data(key)))


def in_batches(
    draw: Callable[[Array], Any], key: Array, count: int, batch: int, report: Callable[[float], None] | None = None
) -> Any:
    """`count` examples from calls that each draw `batch`. One size means one compilation for any count."""
    calls = max(1, -(-count // batch))
    parts = []
    for index in range(calls):
        parts.append(jax.device_get(draw(jax.random.fold_in(key, index))))
        if report:
            report((index + 1) / calls)
    return jax.tree.map(lambda *arrays: np.concatenate(arrays)[:count], *parts)


def map_batches(apply: Callable[[Array, Any], Any], key: Array, inputs: Any, batch: int) -> Any:
    """`in_batches` over the rows of a tree of arrays. The last batch is padded with rows from the start."""
    count = len(jax.tree.leaves(inputs)[0])
    starts = iter(range(0, count, batch))

    def draw(key: Array) -> Any:
        rows = (next(starts) + np.arange(batch)) % count
        return apply(key, jax.tree.map(lambda array: array[rows], inputs))

    return in_batches(draw, key, count, batch)


def require_finite(samples: np.ndarray) -> np.ndarray:
    if not np.isfinite(samples).all():
        raise DivergedError("sampling gave values that aren't finite; train for longer or take more sampler steps")
    return samples
