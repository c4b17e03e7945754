"""States that never meet: skip logic, columns that are blank together, a firm's own departments."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Int

from sgm_jax.data.codec.fields import Field
from sgm_jax.data.codec.stages import UNKNOWN
from sgm_jax.privacy.owners import MIN_SUPPORT, Owners

LEAST_EXPECTED = 10
"""Chance must give this many rows for their absence to mean anything."""
_MOST_PAIRS, _NEAREST_FIELDS, _MOST_CELLS, _SCREENED_ROWS = 15_000, 16, 4_000_000, 20_000


@dataclass(frozen=True)
class Exclusion:
    first: int
    second: int
    pairs: tuple[tuple[int, int], ...]
    """Of the two fields' tokens."""

    def broken(self, fields: Sequence[Field], tokens: Int[np.ndarray, "row field"]) -> np.ndarray:
        # One more row and column take the unknown tokens.
        excluded = np.zeros((fields[self.first].token_count + 1, fields[self.second].token_count + 1), bool)
        excluded[tuple(np.transpose(self.pairs))] = True
        return excluded[tokens[:, self.first], tokens[:, self.second]]


def find_exclusions(
    fields: Sequence[Field], tokens: Int[np.ndarray, "row field"], owners: Owners
) -> tuple[Exclusion, ...]:
    """Pairs are counted by their owners."""
    choices = [place for place, field in enumerate(fields) if field.token_count > 1]
    # A few rows rule out most pairs of fields, and only the others are counted in full.
    few_rows = np.random.default_rng(0).permutation(len(tokens))[:_SCREENED_ROWS]
    few_tokens, few_owners = np.asfortranarray(tokens[few_rows]), owners.take(few_rows)
    reach = max(_NEAREST_FIELDS, _MOST_PAIRS // max(1, len(choices)))
    found = []
    for place, first in enumerate(choices):
        for second in choices[place + 1 : place + 1 + reach]:
            shape = fields[first].token_count, fields[second].token_count
            if shape[0] * shape[1] > _MOST_CELLS:
                continue
            counts = _counts(few_tokens[:, first], few_tokens[:, second], shape, few_owners)
            if counts.min() == 0 and len(tokens) > _SCREENED_ROWS:
                counts = _counts(tokens[:, first], tokens[:, second], shape, owners)
            if counts.min() == 0 and (never := _never_meet(counts)).any():
                found.append(Exclusion(first, second, tuple((a, b) for a, b in np.argwhere(never).tolist())))
    return tuple(found)


def _counts(first: np.ndarray, second: np.ndarray, shape: tuple[int, int], owners: Owners) -> np.ndarray:
    cells = np.where((first == UNKNOWN) | (second == UNKNOWN), -1, first * shape[1] + second)
    return owners.support(cells, shape[0] * shape[1]).reshape(shape)


def _never_meet(counts: np.ndarray) -> np.ndarray:
    """A pair that chance would bring about, and all the absent partners of a token that keeps to a few."""
    expected = np.outer(counts.sum(1), counts.sum(0)) / max(1, counts.sum())
    never = (counts == 0) & (expected >= LEAST_EXPECTED)
    for axis in (0, 1):
        missed = np.sum(expected * (counts == 0), axis, keepdims=True)
        # A partner that is seen only a few times hints that others would turn up in more rows (Good and Turing).
        seldom_seen = np.any((counts > 0) & (counts < MIN_SUPPORT), axis, keepdims=True)
        never |= (counts == 0) & (missed >= LEAST_EXPECTED) & ~seldom_seen
    return never
