"""Running the recursion over sequences of any number and length, in batches of a fixed shape.

Sampling, forecasting, imputing and calibrating differ only in the `Request` that they make.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array
from jaxtyping import Bool, Float, Int

from sgm_jax.data.time.order import counting_up
from sgm_jax.diffusion import Sampler
from sgm_jax.runtime.arrays import Weights
from sgm_jax.runtime.batches import ceil_div
from sgm_jax.runtime.compiling import compiled_method
from sgm_jax.runtime.devices import in_threads, scaled_for_device
from sgm_jax.runtime.keys import subkey
from sgm_jax.series.fast.channel_codec import Row
from sgm_jax.series.fast.covariates import Covariates, with_lookahead
from sgm_jax.series.fast.recursion import Recursion, State
from sgm_jax.series.fast.sequences import Sequences

BATCH, SMALL_BATCH = 256, 16
CHUNK = 24
"""The steps in one compiled call."""


class Request(NamedTuple):
    """Spans of some sequences, each to be run through once. They may overlap or repeat."""

    sequences: Sequences
    starts: Int[np.ndarray, " span"]
    lengths: Int[np.ndarray, " span"]
    entities: Int[np.ndarray, " span"]
    """Whose static cells each one has."""
    wanted: Bool[np.ndarray, "row channel"]
    """The cells to draw, with the spans end to end. The others are kept."""
    complete: bool = False
    """No drawn cell may be missing."""
    extrapolate: bool = False
    """See `ChannelCodec.bounds`."""
    lookahead: bool = False
    """Each draw is shown the kept cells that lie ahead."""


@dataclass(frozen=True)
class Rollout:
    recursion: Recursion
    sampler: Sampler

    def __call__(
        self, weights: Weights, key: Array, request: Request, report: Callable[[float], None] = lambda done: None
    ) -> Float[np.ndarray, "row channel"]:
        """The spans' rows end to end, with the wanted cells drawn."""
        channels, lengths = self.recursion.channels, request.lengths
        bounds = channels.bounds(request.extrapolate, request.complete)
        forbidden = channels.missing_mask() & request.complete
        result = request.sequences.rows[span_rows(request.starts, lengths)]
        result_starts = lengths.cumsum() - lengths
        # Spans of like length share a batch, so that little of it is padding.
        longest_first = np.argsort(-lengths, kind="stable")
        batch = scaled_for_device(SMALL_BATCH if len(lengths) <= 4 * SMALL_BATCH else BATCH)
        chunks_done, chunks = count(1), ceil_div(lengths[longest_first[::batch]], CHUNK).sum()

        def run_batch(first_span: int) -> None:
            real_spans = longest_first[first_span : first_span + batch]
            spans, longest = np.resize(real_spans, batch), lengths[real_spans].max()
            steps = np.arange(1 + ceil_div(longest, CHUNK) * CHUNK)
            inside = (steps < lengths[spans, None]) & (np.arange(batch) < len(real_spans))[:, None]
            steps = np.minimum(steps, lengths[spans, None] - 1)
            result_rows = result_starts[spans, None] + steps
            wanted = request.wanted[result_rows] & inside[..., None]
            observed, covariates = self._inputs(request, spans, steps, request.wanted[result_rows], inside)

            # A first row with cells to draw starts from the values that come next, and is then drawn like any other.
            state = self._start(observed[:, 0], covariates.upcoming[:, 0])
            for first_step in range(0 if wanted[:, 0].any() else 1, longest, CHUNK):
                chunk = np.s_[:, first_step : first_step + CHUNK]
                inputs = jax.tree.map(itemgetter(chunk), (covariates, observed, wanted))
                state, rows = self._advance(
                    weights, subkey(key, first_span, first_step), state, *inputs, bounds, forbidden
                )
                result[result_rows[chunk][inside[chunk]]] = np.asarray(rows)[inside[chunk]]
                report(min(1.0, next(chunks_done) / chunks))

        list(in_threads(run_batch, range(0, len(lengths), batch)))
        return result

    def _inputs(
        self, request: Request, spans: np.ndarray, steps: np.ndarray, wanted: np.ndarray, inside: np.ndarray
    ) -> tuple[np.ndarray, Covariates]:
        """The kept cells and the covariates of a batch, shaped (span, step, ...)."""
        sequences, starts = request.sequences, request.starts[spans, None]
        rows = timed_rows = starts + steps
        if self.recursion.gap:
            # From the first gap that is drawn, the recursion keeps the time itself.
            drawn = wanted[..., self.recursion.gap.channel]
            timed_rows = starts + np.minimum(steps, np.where(drawn, steps, steps.max()).min(1, keepdims=True))
        observed = np.where(wanted, np.nan, sequences.rows[rows])
        static = sequences.static[request.entities[spans], None].repeat(steps.shape[1], 1)
        ahead = np.where(inside[..., None] & request.lookahead, observed, np.nan)
        seasonal = sequences.seasonal.take(rows)
        return observed, with_lookahead(
            sequences.phases[timed_rows], static, sequences.progress[rows], seasonal, ahead, np
        )

    @compiled_method
    def _start(self, first_row: Row, fallback: Row) -> State:
        return self.recursion.start(first_row, fallback)

    @compiled_method
    def _advance(self, weights: Weights, *inputs: Any) -> tuple[State, Array]:
        return self.recursion.advance(weights, self.sampler, *inputs)


def span_rows(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    return np.repeat(starts, lengths) + counting_up(lengths)
