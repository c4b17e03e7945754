"""The recursion: two networks read the rows so far, and the row model draws the next.

This is TSGM's recursion with the encoder advancing the state, so only the row's own dimensions are diffused. Its
weights are the row model's, with "history" for the encoder of all channels and "channels" for the reader of each.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array
from jaxtyping import Bool, Float

from sgm_jax.data.time.timeline import CYCLES
from sgm_jax.diffusion import Sampler
from sgm_jax.networks.history import ChannelReader, HistoryEncoder
from sgm_jax.rows.model import Baseline, RowModel
from sgm_jax.rows.settings import Architecture
from sgm_jax.runtime.arrays import Tensor, Weights
from sgm_jax.series.fast.channel_codec import Bounds, ChannelCodec, Row
from sgm_jax.series.fast.covariates import Covariates
from sgm_jax.series.fast.features import FeatureSet
from sgm_jax.series.fast.history import History
from sgm_jax.series.fast.seasons import nothing_seasonal

_LARGEST_LOG_SCALE, _LOGIT_GAIN = 2, 2


@dataclass(frozen=True)
class ReaderSizes:
    projection_width: int
    state_width: int
    reader_width: int
    most_reader_outputs: int = 24
    """For a channel. Any further tokens of it get no offset."""


@dataclass(frozen=True)
class Gap:
    """Where times are irregular, one channel is the gap before each row, and the calendar moves on by what is drawn."""

    channel: int
    phase_rates: tuple[float, ...]
    """`Timeline.phase_rates`"""


class State(NamedTuple):
    history: History
    gru: Float[Array, "batch state"]
    phase_drift: Float[Array, "batch cycle"]
    """What the gaps drawn so far add to the phases."""


class Context(NamedTuple):
    """What the past says of a row."""

    summary: Float[Tensor, "row feature"]
    baseline: Baseline

    def vector(self, xp: Any = jnp) -> Float[Tensor, "row context"]:
        """As the row model sees it."""
        mean, log_scale = self.baseline.mean, self.baseline.log_scale
        if xp is jnp:
            mean, log_scale = jax.lax.stop_gradient((mean, log_scale))
        return xp.concatenate([self.summary, mean, log_scale], 1)


@dataclass(frozen=True)
class Recursion:
    channels: ChannelCodec
    features: FeatureSet
    architecture: Architecture
    sizes: ReaderSizes
    gap: Gap | None

    @cached_property
    def row_model(self) -> RowModel:
        return RowModel(self.channels.encoding, self.architecture)

    @property
    def encoder(self) -> HistoryEncoder:
        return HistoryEncoder(
            self.sizes.projection_width, self.sizes.state_width, len(self.channels.encoding.marginals)
        )

    @property
    def reader(self) -> ChannelReader:
        return ChannelReader(self.sizes.reader_width, self._reader_outputs)

    @property
    def context_size(self) -> int:
        return self.encoder.width + self.encoder.state_width + 2 * self.encoder.forecasts

    def init(self, key: Array, static_features: int, progress_features: int) -> Weights:
        row = jnp.zeros((1, len(self.channels.channels)))
        seasonal = nothing_seasonal(1, len(self.features.seasons), row.shape[1])
        phases, static, progress = (jnp.zeros((1, size)) for size in (len(CYCLES), static_features, progress_features))
        covariates = Covariates(phases, static, progress, seasonal, row, row, seasonal.at)
        alone, together, seasonal_weight = self._inputs(self.features.memory.begin(row), covariates)

        encoder_key, reader_key, *keys = jax.random.split(key, 4)
        one_step = jax.tree.map(lambda array: array[None], (together, seasonal_weight))
        weights = {
            "history": self.encoder.init(encoder_key, *one_step),
            "channels": self.reader.init(reader_key, alone),
        }
        for network, network_key in zip(self.row_model.effort, keys, strict=False):
            weights[network] = self.row_model.init(network, network_key, self.context_size)
        return weights

    def contexts(self, weights: Weights, rows: Float[Array, "batch time channel"], covariates: Covariates) -> Context:
        """For each row after the first, given the true ones before it, with batch and time on one axis."""
        memory = self.features.memory

        def step(history: History, row: Array) -> tuple[History, History]:
            # The features need only the oldest of the recent values, and all of them would take much room.
            return memory.remember(self.channels, history, row), history._replace(recent=history.recent[:, :1])

        _, by_time = jax.lax.scan(step, memory.begin(rows[:, 0]), _time_first(rows[:, 1:]))
        histories, covariates = jax.tree.map(_merge_first_axes, (_time_first(by_time), covariates))
        context, _ = self._read(weights, histories, covariates, len(rows))
        return context

    def start(self, first_row: Row, fallback: Row) -> State:
        return State(
            self.features.memory.begin(first_row, fallback),
            gru=jnp.zeros((len(first_row), self.sizes.state_width)),
            phase_drift=jnp.zeros((len(first_row), len(CYCLES))),
        )

    def advance(
        self,
        weights: Weights,
        sampler: Sampler,
        key: Array,
        state: State,
        covariates: Covariates,
        observed: Float[Array, "batch time channel"],
        wanted: Bool[Array, "batch time channel"],
        bounds: Bounds,
        forbidden: Bool[Array, "1 token"],
    ) -> tuple[State, Float[Array, "batch time channel"]]:
        """Draws the cells that are `wanted`, and takes the others from `observed`."""

        def step(state: State, inputs: tuple[Any, ...]) -> tuple[State, Row]:
            key, covariates, observed, wanted = inputs
            history = state.history
            covariates = covariates._replace(phases=covariates.phases + state.phase_drift)
            context, gru = self._read(weights, history, covariates, len(wanted), state.gru)

            def draw() -> Row:
                drawn = self.row_model.sample(
                    weights, sampler, key, context.vector(), None, forbidden, context.baseline
                )
                return jnp.where(wanted, self.channels.next_row(history.last, history.step, drawn, bounds), observed)

            row = jax.lax.cond(wanted.any(), draw, lambda: observed)
            history = self.features.memory.remember(self.channels, history, row)
            return State(history, gru, state.phase_drift + self._phase_change(row, wanted)), row

        keys = jax.random.split(key, observed.shape[1])
        state, rows = jax.lax.scan(step, state, (keys, *_time_first((covariates, observed, wanted))))
        return state, _time_first(rows)

    def _phase_change(self, row: Row, wanted: Array) -> Tensor:
        """An observed gap is in the covariates' phases already."""
        if self.gap is None:
            return 0
        index = self.gap.channel
        drawn_gap = jnp.where(wanted[:, index], row[:, index] + self.channels.channels[index].centre, 0)
        return drawn_gap[:, None] * jnp.array([self.gap.phase_rates])

    def _read(
        self, weights: Weights, history: History, covariates: Covariates, sequences: int, gru: Array | None = None
    ) -> tuple[Context, Array]:
        """And the GRU's states. The rows are those of this many sequences, end to end."""
        alone, *inputs = self._inputs(history, covariates)
        by_sequence = jax.tree.map(lambda array: array.reshape(sequences, -1, array.shape[1]), inputs)
        encoded = self.encoder.apply(weights["history"], *by_sequence, gru)
        projection, states, forecast = jax.tree.map(_merge_first_axes, encoded)

        by_channel: Any = self.reader.apply(weights["channels"], alone)
        with_zero = jnp.pad(by_channel.reshape(len(by_channel), -1), ((0, 0), (0, 1)))
        numbers = forecast.shape[1]
        shift, log_scale, logits = jnp.split(with_zero[:, self._reader_indices], [numbers, 2 * numbers], 1)
        log_scale = _LARGEST_LOG_SCALE * jnp.tanh(log_scale / _LARGEST_LOG_SCALE)
        baseline = Baseline(forecast + shift, log_scale, _LOGIT_GAIN * logits)
        return Context(jnp.concatenate([projection, states], 1), baseline), states

    def _inputs(self, history: History, covariates: Covariates) -> tuple[Array, Array, Array | None]:
        """The reader's features, the encoder's, and how much of the last seasons is remembered."""
        features = self.features.compute(self.channels, history, covariates)
        alone = jnp.stack([features[name].T for name in self.features.alone], -1)
        together = jnp.concatenate([features[name] for name in self.features.together], 1)
        return alone, together, self.features.seasonal_weight(covariates)

    @cached_property
    def _baseline_channels(self) -> pd.Series:
        """The channel of each entry of the baseline: the numbers' shifts, their scales, and the tokens' logits."""
        encoding = self.channels.encoding
        numbers = np.array(list(encoding.marginals), int)
        tokens = np.array(encoding.choices, int)[encoding.vocabulary.token_fields]
        return pd.Series(self.channels.field_channels[np.concatenate([numbers, numbers, tokens])])

    @cached_property
    def _reader_outputs(self) -> int:
        most_needed = np.bincount(self._baseline_channels, minlength=1).max()
        return int(np.clip(most_needed, 1, self.sizes.most_reader_outputs))

    @cached_property
    def _reader_indices(self) -> np.ndarray:
        """Where each entry of the baseline is among the reader's outputs. One that doesn't fit reads a last zero."""
        channels, outputs = self._baseline_channels, self._reader_outputs
        within_channel = channels.groupby(channels).cumcount()
        return np.where(
            within_channel < outputs, channels * outputs + within_channel, len(self.channels.channels) * outputs
        )


def _time_first(tree: Any) -> Any:
    """And back again."""
    return jax.tree.map(lambda array: array.swapaxes(0, 1), tree)


def _merge_first_axes(array: Array) -> Array:
    return array.reshape(array.shape[0] * array.shape[1], *array.shape[2:])
