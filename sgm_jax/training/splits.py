"""The held-out split that every recipe trains with. No owner is on both sides of it, and no window straddles it."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array
from jaxtyping import Bool, Int

from sgm_jax.data.time.order import counting_up, runs
from sgm_jax.privacy.owners import Owners
from sgm_jax.privacy.units import units
from sgm_jax.runtime.arrays import Tensor
from sgm_jax.runtime.devices import shared_out

VALIDATED_ROWS = 8192
_MOST_REPEATS = 100
"""A few held-out examples are each validated this many times, with other noise."""
_LARGEST_SHARE, _USUAL_SHARE, _FEWEST_HELD, _MOST_HELD = 1 / 7, 1 / 20, 500, 5000
_FEWEST_UNITS = 20
"""With fewer entities, blocks of time are held out."""
_LONG_HALF_BLOCK = 24


class Split(NamedTuple):
    """An example is a row's number, or a window's start and stop."""

    examples: Int[Tensor, "example ..."]
    """Those to train on come first. A cooldown draws on the rest as well."""
    training_count: Int[Tensor, ""]
    validation: Int[Tensor, "validated ..."]
    owners: Int[Tensor, ""]
    """How many the training examples have between them."""

    def draw(self, key: Array, count: int, from_all: Bool[Tensor, ""] = False) -> Int[Array, "count ..."]:
        """A batch, with replacement."""
        among = jnp.where(from_all, len(self.examples), self.training_count)
        return shared_out(self.examples[jax.random.randint(key, (count,), 0, among)])


def split_from(training: np.ndarray, rest: np.ndarray, held_out: np.ndarray, owners: int, validated: int) -> Split:
    count = min(validated, _MOST_REPEATS * len(held_out))
    evenly_spread = np.linspace(0, len(held_out) - 1, count).round().astype(int)
    examples = np.concatenate([training, rest]).astype(np.int32)
    return Split(examples, np.int32(len(training)), held_out[evenly_spread], np.int32(owners))


def split_rows(held: np.ndarray, owners: Owners = Owners(), validated: int = VALIDATED_ROWS) -> Split:
    """`held` is a mask over the rows."""
    held_out = np.flatnonzero(held)
    return split_from(np.flatnonzero(~held), held_out, held_out, owners_left(held, owners), validated)


def split_windows(follows: np.ndarray, held: np.ndarray, window: int, shortest: int, validated: int) -> Split:
    """Windows that cross the edge of what is `held` are among the rest."""
    apart = windows_within(follows & (held == np.roll(held, 1)), window, shortest)
    is_held = held[apart[:, 0]]
    every = windows_within(follows, window, shortest)
    rest = every[~np.isin(every[:, 0], apart[~is_held, 0])]
    return split_from(apart[~is_held], rest, apart[is_held], len(follows), validated)


def windows_within(follows: np.ndarray, window: int, shortest: int) -> Int[np.ndarray, "window 2"]:
    """The start and stop of each that stays in one run of rows. A run shorter than the window gives one short one."""
    run_starts, run_stops = runs(follows)
    counts = np.maximum(run_stops - run_starts - window + 1, 1)
    starts = np.repeat(run_starts, counts) + counting_up(counts)
    stops = np.minimum(starts + window, np.repeat(run_stops, counts))
    return np.column_stack([starts, stops])[stops - starts >= shortest]


def hold_out_owners(owners: Owners, rows: int, generator: np.random.Generator) -> np.ndarray:
    """A mask over the rows of a seventh of a few owners, or a twentieth of many."""
    unit = units(owners, rows)
    count = unit.max() + 1
    wanted = np.clip(count * _USUAL_SHARE, _FEWEST_HELD, _MOST_HELD)
    return hold_out_units(unit, min(_LARGEST_SHARE, wanted / count), generator, fewest=2)


def hold_out_stretches(unit: np.ndarray, window: int, share: float) -> np.ndarray:
    """A mask over whole units of rows, such as entities, where there are enough, or else evenly spread blocks of time.

    A block is two windows long, or less if windows are very long. A series too short to spare one has none.
    """
    length = len(unit)
    if share and unit.max() + 1 >= _FEWEST_UNITS:
        return hold_out_units(unit, share, np.random.default_rng(0), fewest=3)
    held, half = np.zeros(length, bool), min(window, max(_LONG_HALF_BLOCK, length // 100))
    if share and length >= 10 * half:
        blocks = max(1, round(share * length / (2 * half)))
        for centre in ((np.arange(blocks) + 0.5) * length / blocks).astype(int):
            held[centre - half : centre + half] = True
    return held


def hold_out_units(unit: np.ndarray, share: float, generator: np.random.Generator, fewest: int = 1) -> np.ndarray:
    """A mask over the rows of this share of the units."""
    count = unit.max() + 1
    chosen: np.ndarray = generator.permutation(count) < max(min(fewest, count // 2), share * count)
    return chosen[unit]


def owners_left(held: np.ndarray, owners: Owners) -> int:
    return len(pd.unique(units(owners, len(held))[~held]))
