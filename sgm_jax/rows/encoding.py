"""Fields as the networks see them: a token for each field that has a choice, and a normal score for each number."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.special import ndtr, ndtri

from sgm_jax.data.codec.fields import Cells, Field
from sgm_jax.data.codec.marginal import Marginal
from sgm_jax.networks.layers import spread
from sgm_jax.networks.row import Vocabulary
from sgm_jax.runtime.batches import require_finite

IMPOSSIBLE = -14.0
"""The log-probability, about one in a million, of a cell that the model can't produce."""

_EDGE = 1e-5


class Rows(NamedTuple):
    """What is not known is a negative token, or a NaN number."""

    tokens: Any
    numbers: Any


class Intervals(NamedTuple):
    """Rows whose numbers are each a range of probabilities, since tied or rounded values share one."""

    tokens: Any
    low: Any
    high: Any

    def take(self, index: Any) -> "Intervals":
        return Intervals(*(part[index] for part in self))

    def at(self, share: Any) -> Rows:
        return Rows(self.tokens, ndtri(np.clip(self.low + share * (self.high - self.low), _EDGE, 1 - _EDGE)))

    def middles(self) -> Rows:
        return self.at(0.5)

    def draw(self, key: Array) -> Rows:
        """Spreads ties afresh, so that the scores are standard normal and the network can't learn their places."""
        probability = self.low + (self.high - self.low) * jax.random.uniform(key, self.low.shape)
        return Rows(self.tokens, jax.scipy.special.ndtri(jnp.clip(probability, _EDGE, 1 - _EDGE)))


@dataclass(frozen=True)
class Layout:
    fields: tuple[Field, ...]

    @cached_property
    def choices(self) -> list[int]:
        return [index for index, field in enumerate(self.fields) if field.tokens > 1]

    @cached_property
    def marginals(self) -> dict[int, Marginal]:
        return {index: field.marginal for index, field in enumerate(self.fields) if field.marginal}

    @cached_property
    def vocabulary(self) -> Vocabulary:
        fields = [self.fields[index] for index in self.choices]
        shares, ranks = (tuple(x for field in fields for x in getattr(field, name)) for name in ("shares", "ranks"))
        return Vocabulary(tuple(field.tokens for field in fields), shares, ranks)

    def number_tokens(self, tokens: Any, xp: Any = jnp) -> Any:
        """Each number's own token, which is 0 where the cell holds a number."""
        places = [self.choices.index(index) + 1 if index in self.choices else 0 for index in self.marginals]
        return xp.pad(tokens, ((0, 0), (1, 0)))[:, np.array(places, int)]

    def magnitudes(self, scores: Array) -> Array:
        """Roughly the logs of the values that these normal scores stand for, standardised.

        "A balance stays just under its limit" is a straight line in these, and a crooked one in the scores.
        """
        place = jnp.clip((scores + 4) / 8, 0, 1 - 1e-6) * (self._magnitudes.shape[1] - 1)
        index = spread(jnp.arange(len(self.marginals)) * self._magnitudes.shape[1], scores) + place.astype(int)
        table = jnp.asarray(self._magnitudes.ravel())
        return table[index] + place % 1 * (table[index + 1] - table[index])

    @cached_property
    def _magnitudes(self) -> np.ndarray:
        curves = []
        for marginal in self.marginals.values():
            even, by_score = (
                np.interp(at, marginal.probabilities, marginal.quantiles)
                for at in (np.linspace(0.005, 0.995, 100), ndtr(np.linspace(-4, 4, 257)))
            )
            unit = np.quantile(np.abs(even), 0.25) or even.std() or 1
            even, by_score = np.arcsinh(even / unit), np.arcsinh(by_score / unit)
            curves.append(np.clip((by_score - even.mean()) / (even.std() or 1), -6, 6))
        return np.array(curves, np.float32)

    def blank(self, count: int) -> Rows:
        return Rows(
            np.full((count, len(self.choices)), -1, np.int32), np.full((count, len(self.marginals)), np.nan, "f")
        )

    def token_mask(self, chosen: Mapping[int, np.ndarray], count: int) -> np.ndarray:
        """Lays out masks over some fields' tokens as one over the vocabulary."""
        masks = [
            np.broadcast_to(chosen.get(index, False), (count, self.fields[index].tokens)) for index in self.choices
        ]
        return np.hstack([np.zeros((count, 0), bool), *masks])

    def missing_tokens(self) -> dict[int, np.ndarray]:
        return {
            index: np.arange(field.tokens) == field.tokens - 1
            for index, field in enumerate(self.fields)
            if field.missing
        }

    def marginal_log_prob(self, cells: Cells) -> np.ndarray:
        """Each row's log-density if its numbers were independent. `RowModel.log_prob` gives the rest."""
        terms = [marginal.log_density(cells.numbers[:, index]) for index, marginal in self.marginals.items()]
        return np.nansum([np.zeros(len(cells.tokens)), *terms], 0)

    def intervals(self, cells: Cells) -> Intervals:
        low, high = (np.empty((len(cells.tokens), len(self.marginals)), np.float32) for _ in range(2))
        for place, (index, marginal) in enumerate(self.marginals.items()):
            numbers = cells.numbers[:, index]
            low[:, place], high[:, place] = np.where(np.isnan(numbers), np.nan, marginal.interval(numbers))
        return Intervals(np.ascontiguousarray(cells.tokens[:, self.choices]), low, high)

    def cells(self, rows: Rows) -> Cells:
        shape = len(rows.tokens), len(self.fields)
        cells = Cells(np.zeros(shape, np.int32, "F"), np.full(shape, np.nan, order="F"))
        cells.tokens[:, self.choices] = rows.tokens
        for place, (index, marginal) in enumerate(self.marginals.items()):
            cells.numbers[:, index] = marginal.quantile(ndtr(require_finite(rows.numbers[:, place]).astype(float)))
        return cells
