"""Fields as the networks see them: a token for each field that has a choice, and a normal score for each number.

A number's normal score is z = Phi^-1(F(x)), where F is its field's distribution function, so z is standard normal.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Bool, Float, Int
from scipy.special import ndtr, ndtri

from sgm_jax.data.codec.exclusions import Exclusion
from sgm_jax.data.codec.fields import NUMBER, Field, impossibilities
from sgm_jax.data.codec.marginal import Marginal
from sgm_jax.data.codec.stages import UNKNOWN, FieldValues, Tokenised
from sgm_jax.networks.layers import broadcastable
from sgm_jax.networks.vocabulary import Vocabulary
from sgm_jax.runtime.arrays import Tensor
from sgm_jax.runtime.batches import require_finite

IMPOSSIBLE = -14.0
"""The log-probability, about one in a million, of a cell that the model can't produce."""

_SMALLEST_TAIL, _LARGEST_MATRIX = 1e-5, 2048
_TABLE_REACH, _TABLE_POINTS, _LARGEST_LOG_VALUE = 4, 257, 6


class Rows(NamedTuple):
    """What is not observed is a negative token, or a NaN."""

    tokens: Int[Tensor, "row choice"]
    z: Float[Tensor, "row number"]


class Intervals(NamedTuple):
    """Rows in which each number is a range of F(x), since tied or rounded values share one."""

    tokens: Int[Tensor, "row choice"]
    low: Float[Tensor, "row number"]
    high: Float[Tensor, "row number"]

    def take(self, index: Tensor) -> "Intervals":
        return Intervals(self.tokens[index], self.low[index], self.high[index])

    def at(self, fraction: Tensor) -> Rows:
        probability = self.low + fraction * (self.high - self.low)
        return Rows(self.tokens, ndtri(np.clip(probability, _SMALLEST_TAIL, 1 - _SMALLEST_TAIL)))

    def middles(self) -> Rows:
        return self.at(0.5)

    def dequantised(self, key: Array) -> Rows:
        """Spreads ties afresh, so that z is standard normal and the network can't learn their places."""
        probability = self.low + (self.high - self.low) * jax.random.uniform(key, self.low.shape)
        return Rows(self.tokens, jax.scipy.special.ndtri(jnp.clip(probability, _SMALLEST_TAIL, 1 - _SMALLEST_TAIL)))


@dataclass(frozen=True)
class RowEncoding:
    fields: tuple[Field, ...]
    exclusions: tuple[Exclusion, ...] = ()

    @cached_property
    def choices(self) -> list[int]:
        """The fields that have more than one token."""
        return [place for place, field in enumerate(self.fields) if field.token_count > 1]

    @cached_property
    def marginals(self) -> dict[int, Marginal]:
        """Of the fields that have a number."""
        return {place: field.marginal for place, field in enumerate(self.fields) if field.marginal}

    @cached_property
    def vocabulary(self) -> Vocabulary:
        fields = [self.fields[place] for place in self.choices]
        return Vocabulary(
            tuple(field.token_count for field in fields),
            tuple(frequency for field in fields for frequency in field.frequencies),
            tuple(z for field in fields for z in field.token_z),
        )

    @cached_property
    def exclusion_matrix(self) -> Bool[np.ndarray, "token token"] | None:
        """None if there are none, or if the vocabulary is so large that they are left to redrawing."""
        vocabulary = self.vocabulary
        if not self.exclusions or vocabulary.size > _LARGEST_MATRIX:
            return None
        first_tokens = dict(zip(self.choices, vocabulary.first_tokens, strict=True))
        matrix = np.zeros((vocabulary.size, vocabulary.size), bool)
        for exclusion in self.exclusions:
            pairs = np.add(exclusion.pairs, [first_tokens[exclusion.first], first_tokens[exclusion.second]])
            matrix[tuple(pairs.T)] = True
        return matrix | matrix.T

    def encode(self, tokenised: Tokenised) -> Intervals:
        shape = len(tokenised.tokens), len(self.marginals)
        low, high = np.empty(shape, np.float32), np.empty(shape, np.float32)
        for number, (place, marginal) in enumerate(self.marginals.items()):
            values = tokenised.numbers[:, place]
            low[:, number], high[:, number] = np.where(np.isnan(values), np.nan, marginal.interval(values))
        return Intervals(np.ascontiguousarray(tokenised.tokens[:, self.choices]), low, high)

    def decode(self, rows: Rows) -> Tokenised:
        shape = len(rows.tokens), len(self.fields)
        tokens, numbers = np.zeros(shape, np.int32, order="F"), np.full(shape, np.nan, order="F")
        tokens[:, self.choices] = rows.tokens
        for number, (place, marginal) in enumerate(self.marginals.items()):
            numbers[:, place] = marginal.quantile(ndtr(require_finite(rows.z[:, number]).astype(float)))
        return Tokenised(tokens, numbers)

    def unobserved(self, count: int) -> Rows:
        tokens = np.full((count, len(self.choices)), UNKNOWN, np.int32)
        return Rows(tokens, np.full((count, len(self.marginals)), np.nan, np.float32))

    def holds_number(self, tokens: Int[Tensor, "row choice"], xp: Any = jnp) -> Bool[Tensor, "row number"]:
        """A field with no choice of token always does."""
        always = len(self.choices)
        places = [self.choices.index(place) if place in self.choices else always for place in self.marginals]
        padded = xp.pad(tokens, ((0, 0), (0, 1)), constant_values=NUMBER)
        return padded[:, np.array(places, int)] == NUMBER

    def token_mask(self, by_field: Mapping[int, np.ndarray], count: int) -> Bool[np.ndarray, "row token"]:
        """Lays out masks over some fields' tokens as one over the vocabulary."""
        masks = [
            np.broadcast_to(by_field.get(place, False), (count, self.fields[place].token_count))
            for place in self.choices
        ]
        return np.hstack([np.zeros((count, 0), bool), *masks])

    def missing_mask(self, places: Iterable[int] | None = None) -> Bool[np.ndarray, "1 token"]:
        """The tokens that stand for a missing cell, in these fields or in all."""
        fields = {place: self.fields[place] for place in (self.choices if places is None else places)}
        return self.token_mask({place: np.arange(f.token_count) == f.missing_token for place, f in fields.items()}, 1)

    def independent_log_prob(self, values: FieldValues, tokenised: Tokenised) -> Float[np.ndarray, " row"]:
        """The numbers' log-density if they were independent, less a penalty for each cell that no sample could hold.

        `RowModel.log_prob` gives the rest of a row's.
        """
        total = IMPOSSIBLE * impossibilities(self.fields, values, tokenised)
        densities = [marginal.log_density(tokenised.numbers[:, place]) for place, marginal in self.marginals.items()]
        return np.nansum([total, *densities], 0)

    def features(self, tokenised: Tokenised, most_tokens: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """For use as a context: indicators of each field's tokens, or of its commonest, and each number's z."""
        tokens, z = self.encode(tokenised).middles()
        indicators = [np.zeros((len(tokens), 0), bool)]
        for column, place in zip(tokens.T, self.choices, strict=True):
            field = self.fields[place]
            shown = np.argsort(field.frequencies)[-most_tokens:] if most_tokens else np.arange(field.token_count)
            indicators.append(column[:, None] == shown[None])
        return np.hstack(indicators, dtype=np.float32), np.nan_to_num(z).astype(np.float32)

    def log_values(self, z: Float[Array, "*row number"]) -> Float[Array, "*row number"]:
        """Roughly the logs of the values that z stands for, standardised.

        "A balance stays just under its limit" is a straight line in these, and a crooked one in z.
        """
        through_table = jnp.clip((z + _TABLE_REACH) / (2 * _TABLE_REACH), 0, 1 - 1e-6)
        point = through_table * (_TABLE_POINTS - 1)
        below = broadcastable(jnp.arange(len(self.marginals)) * _TABLE_POINTS, z) + point.astype(int)
        table = jnp.asarray(self._log_value_table.ravel())
        return table[below] + point % 1 * (table[below + 1] - table[below])

    @cached_property
    def _log_value_table(self) -> Float[np.ndarray, "number point"]:
        return np.array([_log_value_curve(marginal) for marginal in self.marginals.values()], np.float32)


def _log_value_curve(marginal: Marginal) -> np.ndarray:
    """arcsinh is a log that also takes zero and negative values. Its unit is the lower quartile of their sizes."""
    percentiles = np.interp(np.linspace(0.005, 0.995, 100), marginal.probabilities, marginal.quantiles)
    z = np.linspace(-_TABLE_REACH, _TABLE_REACH, _TABLE_POINTS)
    values = np.interp(ndtr(z), marginal.probabilities, marginal.quantiles)
    unit = np.quantile(np.abs(percentiles), 0.25) or percentiles.std() or 1
    usual, curve = np.arcsinh(percentiles / unit), np.arcsinh(values / unit)
    return np.clip((curve - usual.mean()) / (usual.std() or 1), -_LARGEST_LOG_VALUE, _LARGEST_LOG_VALUE)
