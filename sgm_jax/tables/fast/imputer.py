"""A table's best guesses in one pass: a network that is trained to give each masked cell's mean, or its mode.

Averaging draws gives the same in the limit, but takes hundreds of passes to come as close.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from sgm_jax.data.codec.stages import UNKNOWN, FieldValues, Tokenised
from sgm_jax.networks.row import RowImputer, TokenPredictor
from sgm_jax.rows.encoding import Intervals, RowEncoding, Rows
from sgm_jax.rows.fitting import batch_size
from sgm_jax.rows.settings import RowTraining
from sgm_jax.rows.tokens import FORBIDDING, masked_nll
from sgm_jax.runtime.arrays import Params, Tensor
from sgm_jax.runtime.batches import map_batches
from sgm_jax.runtime.compiling import compiled_method
from sgm_jax.runtime.devices import scaled_for_device
from sgm_jax.runtime.keys import key_from
from sgm_jax.training.jobs import Job, minibatch_job
from sgm_jax.training.splits import Split

STEPS, BATCH, BLOCKS = 2000, 512, 2
LOWEST_MASK_RATE, MASK_RATE_RANGE = 0.15, 0.6


class _Examples(NamedTuple):
    rows: Intervals
    quantities: Float[Tensor, "row quantity"]
    """Standardised."""


@dataclass(frozen=True)
class Imputer:
    encoding: RowEncoding
    width: int

    @cached_property
    def quantities(self) -> list[int]:
        """The fields that have a mean to guess."""
        return [place for place, field in enumerate(self.encoding.fields) if field.ordered and field.moments()[1] > 0]

    @property
    def network(self) -> RowImputer:
        return RowImputer(TokenPredictor(self.encoding.vocabulary, self.width, BLOCKS), len(self.quantities))

    def job(self, rows: Intervals, values: FieldValues, split: Split, training: RowTraining) -> Job:
        standardised = np.empty((len(rows.tokens), len(self.quantities)), np.float32)
        for quantity, place in enumerate(self.quantities):
            field = self.encoding.fields[place]
            mean, deviation = field.moments()
            standardised[:, quantity] = (np.clip(values[place], *field.span) - mean) / deviation
        batch = min(batch_size(split, training), BATCH)
        return minibatch_job(
            "imputer",
            self.init,
            self._loss,
            _Examples(rows, standardised),
            split,
            optimiser=training.optimiser,
            steps=min(training.steps or STEPS, STEPS),
            batch=batch,
            rows_per_batch=batch,
            cooldown=training.cooldown,
            settings=(self, training),
        )

    def init(self, key: Array) -> Params:
        tokens, z = self.encoding.unobserved(1)
        return self.network.init(key, tokens, self._context(z))

    def guess(self, params: Params, observed: Tokenised, forbidden: Mapping[int, np.ndarray]) -> FieldValues:
        encoding, rows = self.encoding, self.encoding.encode(observed).middles()
        batch = scaled_for_device(BATCH)
        logits, means = map_batches(lambda _, rows: self._compiled_predict(params, rows), key_from(0), rows, batch)
        logits = logits - FORBIDDING * encoding.token_mask(forbidden, len(logits))
        guesses = FieldValues([])
        for place, field in enumerate(encoding.fields):
            mean, deviation = field.moments()
            if place in self.quantities:
                guesses.append(mean + deviation * means[:, self.quantities.index(place)].astype(float))
            elif place in encoding.choices and not field.marginal:
                first = encoding.vocabulary.first_tokens[encoding.choices.index(place)]
                guesses.append(np.array(field.levels)[logits[:, first : first + len(field.levels)].argmax(1)])
            else:
                guesses.append(np.full(len(means), mean))
        return guesses

    def _predict(self, params: Params, observed: Rows) -> Any:
        """Every token's logit, and every quantity's standardised mean."""
        return self.network.apply(params, observed.tokens, self._context(observed.z))

    _compiled_predict = compiled_method(_predict)

    def _context(self, z: Tensor) -> Array:
        observed, z = ~jnp.isnan(z), jnp.nan_to_num(z)
        log_values = self.encoding.log_values(z) if self.encoding.marginals else z
        return jnp.concatenate([z, observed * log_values, observed], 1)

    def _loss(self, params: Params, key: Array, examples: _Examples, index: Array, training: bool) -> Array:
        tie_key, mask_key = jax.random.split(key)
        tokens, z = examples.rows.take(index).dequantised(tie_key)
        quantities = examples.quantities[index]
        uniforms = jax.random.uniform(mask_key, (len(index), 1 + len(self.encoding.fields)))
        # The cube keeps most rows lightly masked, as real gaps leave them.
        mask_rate = LOWEST_MASK_RATE + MASK_RATE_RANGE * uniforms[:, :1] ** 3
        masked = uniforms[:, 1:] < mask_rate

        def masked_among(places: Iterable[int]) -> Array:
            return masked[:, np.array(list(places), int)]

        visible_tokens = jnp.where(masked_among(self.encoding.choices), UNKNOWN, tokens)
        visible_z = jnp.where(masked_among(self.encoding.marginals), jnp.nan, z)
        logits, means = self._predict(params, Rows(visible_tokens, visible_z))
        nll = masked_nll(self.encoding.vocabulary, logits, tokens, visible_tokens)
        counted = masked_among(self.quantities) & ~jnp.isnan(quantities)
        squared_errors = jnp.square(means - jnp.nan_to_num(quantities)) * counted
        return (nll.sum() / 2 + squared_errors.sum()) / masked.sum()
