"""A table's best guesses in one pass: a network that is trained to give each hidden cell's mean, or its mode.

Averaging draws gives the same in the limit, but takes hundreds of passes to come as close.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from sgm_jax.data.codec.codec import Values
from sgm_jax.networks.row import RowGuesser, TokenPredictor
from sgm_jax.rows.encoding import Intervals, Layout, Rows
from sgm_jax.rows.fitting import batch_for
from sgm_jax.rows.settings import FEWEST_STEPS, Budget
from sgm_jax.rows.tokens import surprises
from sgm_jax.training import Params
from sgm_jax.training.jobs import Course, Pool

STEPS = 2 * FEWEST_STEPS


class _Examples(NamedTuple):
    rows: Intervals
    values: Any
    """Of the fields that are quantities, standardised."""


@dataclass(frozen=True)
class Guesser:
    layout: Layout
    width: int

    @cached_property
    def quantities(self) -> list[int]:
        return [index for index, field in enumerate(self.layout.fields) if field.ordered and field.moments()[1] > 0]

    @property
    def network(self) -> RowGuesser:
        return RowGuesser(TokenPredictor(self.layout.vocabulary, self.width, blocks=2), len(self.quantities))

    def course(self, rows: Intervals, parts: Values, pool: Pool, budget: Budget) -> Course:
        values = np.empty((len(rows.tokens), len(self.quantities)), np.float32)
        for place, index in enumerate(self.quantities):
            field = self.layout.fields[index]
            mean, deviation = field.moments()
            values[:, place] = (np.clip(parts[index], *field.span) - mean) / deviation
        batch, steps = min(batch_for(pool), 512), min(budget.steps or STEPS, STEPS)
        return Course(
            "guesses",
            self._init,
            self._loss,
            _Examples(rows, values),
            pool,
            batch,
            steps,
            pool.owners / batch,
            (self, budget),
        )

    def predict(self, params: Params, known: Rows) -> Any:
        """Every token's logit, and every quantity's standardised mean."""
        told, scores = ~jnp.isnan(known.numbers), jnp.nan_to_num(known.numbers)
        return self.network.apply(params, known.tokens, self._context(told, scores))

    def parts(self, logits: np.ndarray, means: np.ndarray) -> Values:
        """Each field's values, from what `predict` gave."""
        parts, vocabulary = [], self.layout.vocabulary
        for index, field in enumerate(self.layout.fields):
            if index in self.quantities:
                mean, deviation = field.moments()
                parts.append(mean + deviation * means[:, self.quantities.index(index)].astype(float))
            elif index in self.layout.choices and not field.marginal:
                own = logits[:, vocabulary.column == self.layout.choices.index(index)]
                parts.append(np.array(field.levels)[own[:, : len(field.levels)].argmax(1)])
            else:
                parts.append(np.full(len(means), field.moments()[0]))
        return parts

    def _context(self, told: Array, scores: Array) -> Array:
        sizes = self.layout.magnitudes(scores) if self.layout.marginals else scores
        return jnp.concatenate([scores, told * sizes, told], 1)

    def _init(self, key: Array) -> Params:
        tokens, numbers = self.layout.blank(1)
        return self.network.init(key, tokens, self._context(jnp.isnan(numbers), jnp.zeros_like(numbers)))

    def _loss(self, params: Params, key: Array, data: _Examples, index: Array, training: bool) -> Array:
        tie_key, key = jax.random.split(key)
        (tokens, numbers), values = data.rows.take(index).draw(tie_key), data.values[index]
        luck = jax.random.uniform(key, (len(index), 1 + len(self.layout.fields)))
        hidden = luck[:, 1:] < 0.15 + 0.6 * luck[:, :1] ** 3

        def among(fields: Any) -> Array:
            return hidden[:, np.array(list(fields), int)]

        seen = jnp.where(among(self.layout.choices), -1, tokens)
        logits, means = self.predict(params, Rows(seen, jnp.where(among(self.layout.marginals), jnp.nan, numbers)))
        squares = jnp.square(means - jnp.nan_to_num(values)) * (among(self.quantities) & ~jnp.isnan(values))
        return (surprises(self.layout.vocabulary, logits, tokens, seen).sum() / 2 + squares.sum()) / hidden.sum()
