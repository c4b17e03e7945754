"""The row model run from the host, over any number of rows: the one way to draw rows given some of their cells."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from jax import Array
from jaxtyping import Float

from sgm_jax.data.codec.stages import Tokenised
from sgm_jax.diffusion import Sampler
from sgm_jax.rows.encoding import Rows
from sgm_jax.rows.model import Baseline, RowModel
from sgm_jax.runtime.arrays import Weights
from sgm_jax.runtime.batches import map_batches
from sgm_jax.runtime.compiling import compiled_method
from sgm_jax.runtime.devices import scaled_for_device
from sgm_jax.runtime.keys import key_from

SCORING_BATCH = 128


@dataclass(frozen=True)
class RowSampler:
    model: RowModel
    sampler: Sampler
    batch: int

    def draw(
        self,
        weights: Weights,
        key: Array,
        context: Float[np.ndarray, "row context"],
        observed: Tokenised | None = None,
        forbidden: Mapping[int, np.ndarray] | None = None,
        complete: bool = False,
    ) -> Tokenised:
        """A row for each of the context's. `forbidden` masks tokens by field, and `complete` fills every gap."""
        encoding, count = self.model.encoding, len(context)
        if count == 0:
            return encoding.decode(encoding.unobserved(0))
        conditions: tuple[Any, ...] = ()
        if observed:
            rows = encoding.encode(observed).middles()
            conditions = rows, encoding.token_mask(forbidden or {}, count)
            if not np.isnan(rows.z).all():
                # The distilled steps were fitted with no number observed.
                weights = {name: params for name, params in weights.items() if name != "distilled_steps"}

        sample = self._sample_complete if complete and encoding.missing_mask().any() else self._sample

        def draw_batch(key: Array, inputs: tuple[Any, ...]) -> Rows:
            return sample(weights, key, *inputs)

        return encoding.decode(map_batches(draw_batch, key, (context, *conditions), scaled_for_device(self.batch)))

    def log_prob(
        self, weights: Weights, rows: Rows, context: np.ndarray, baseline: Baseline | None = None
    ) -> np.ndarray:
        """`RowModel.log_prob`. It leaves out `RowEncoding.independent_log_prob`."""
        inputs = (rows, context) if baseline is None else (rows, context, baseline)
        batch = scaled_for_device(SCORING_BATCH)
        return np.array(map_batches(lambda _, part: self._log_prob(weights, *part), key_from(0), inputs, batch), float)

    @compiled_method
    def _sample(self, weights: Weights, key: Array, context: Array, *conditions: Any) -> Rows:
        return self.model.sample(weights, self.sampler, key, context, *conditions)

    @compiled_method
    def _sample_complete(self, weights: Weights, key: Array, context: Array, *conditions: Any) -> Rows:
        return self.model.sample(weights, self.sampler, key, context, *conditions, complete=True)  # type: ignore[misc]

    @compiled_method
    def _log_prob(self, weights: Weights, *inputs: Any) -> Array:
        return self.model.log_prob(weights, *inputs)


def no_context(rows: int) -> np.ndarray:
    return np.zeros((rows, 0), np.float32)
