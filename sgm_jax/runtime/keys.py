"""Random keys, made on the host, where there is nothing to compile and no device to wait for."""

import jax
import numpy as np
from jax import Array

from sgm_jax.runtime.devices import agreed
from sgm_jax.runtime.settings import require_count


def key_from(seed: int | None) -> Array:
    """With None, a fresh key each time."""
    words = np.random.SeedSequence(None if seed is None else require_count("seed", seed)).generate_state(2)
    return _as_key(np.asarray(agreed(words)) if seed is None else words)


def subkey(key: Array, *labels: int) -> Array:
    """In place of `jax.random.fold_in`."""
    return _as_key(np.random.SeedSequence(np.asarray(jax.random.key_data(key)), spawn_key=labels).generate_state(2))


def generator_from(key: Array) -> np.random.Generator:
    return np.random.default_rng(np.asarray(jax.random.key_data(key)))


def _as_key(words: np.ndarray) -> Array:
    return jax.random.wrap_key_data(jax.device_put(words), impl="threefry2x32")
