"""A fitted STaSy: a score network on min-max scaled numbers and one-hot categories."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from jax import Array

from sgm_jax.data.codec.fields import Field, detokenise_fields, tokenise_fields
from sgm_jax.data.codec.marginal import Extent, Marginal
from sgm_jax.data.codec.stages import ObservedColumns, Tokenised
from sgm_jax.errors import needs_fast_recipe
from sgm_jax.rows.encoding import RowEncoding
from sgm_jax.runtime.batches import in_batches, require_finite
from sgm_jax.runtime.compiling import compiled_over_rows
from sgm_jax.runtime.devices import scaled_for_device
from sgm_jax.tables.model import TableModel
from sgm_jax.tables.stasy.settings import STaSy

SAMPLING_BATCH = 1024


def scaled_fields(fields: tuple[Field, ...]) -> tuple[Field, ...]:
    """STaSy scales a number even if it has few values. The codec then takes the nearest of them."""

    def scaled(field: Field) -> Field:
        if not field.ordered or field.marginal or field.missing or len(field.levels) < 3:
            return field
        ends = field.levels[0], field.levels[-1]
        return Field(marginal=Marginal((0.0, 1.0), ends, Extent(*ends, step=0.0)))

    return tuple(map(scaled, fields))


def from_vectors(encoding: RowEncoding, vectors: np.ndarray, complete: bool) -> Tokenised:
    """A vector holds each field's one-hot token, where it has a choice, and then each number scaled to [0, 1]."""
    shape = len(vectors), len(encoding.fields)
    tokens, numbers = np.zeros(shape, np.int32), np.full(shape, np.nan)
    one_hot, scaled = np.split(vectors, [encoding.vocabulary.size], 1)
    for place, first in zip(encoding.choices, encoding.vocabulary.first_tokens, strict=True):
        field = encoding.fields[place]
        allowed = field.missing_token if complete and field.missing else field.token_count
        tokens[:, place] = one_hot[:, first : first + allowed].argmax(1)
    for column, (place, marginal) in zip(scaled.T, encoding.marginals.items(), strict=True):
        extent = marginal.extent
        numbers[:, place] = extent.conform(extent.low + (extent.high - extent.low) * column.astype(float))
    return Tokenised(tokens, numbers)


def _generate(config: STaSy, weights: dict[str, Any], key: Array) -> Array:
    shape = scaled_for_device(SAMPLING_BATCH), len(weights["centre"])
    scaled = config.sampler(key, config.process(), config.score(weights["score"]), shape)
    return weights["centre"][None] + weights["spread"][None] * scaled


@dataclass(frozen=True, eq=False)
class STaSyModel(TableModel):
    config: STaSy
    recipe = "stasy"
    kind = "stasy"

    @cached_property
    def _generate(self) -> Callable[..., Array]:
        return compiled_over_rows(partial(_generate, self.config))

    def draw(self, key: Array, count: int, observed: ObservedColumns | None, complete: bool) -> Tokenised:
        if observed:
            raise needs_fast_recipe(self.recipe, "sample with given columns")
        encoding, batch = RowEncoding(scaled_fields(self.codec.fields)), scaled_for_device(SAMPLING_BATCH)

        def draw_batch(key: Array) -> Tokenised:
            vectors = self._generate(self.weights, key) if self.weights else np.zeros((batch, 0))
            drawn = from_vectors(encoding, require_finite(np.asarray(vectors)), complete)
            return tokenise_fields(self.codec.fields, detokenise_fields(encoding.fields, drawn))

        tokenised: Tokenised = in_batches(draw_batch, key, count, batch)
        return tokenised
