"""Training the recursion on windows, with the true rows as each step's past (teacher forcing)."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Bool, Int

from sgm_jax.data.codec.stages import FieldValues
from sgm_jax.data.time.order import RowOrder
from sgm_jax.data.time.series_codec import SeriesCodec
from sgm_jax.rows.encoding import Intervals
from sgm_jax.rows.fitting import DISTILLED_ROWS, distil, step_cost
from sgm_jax.runtime.arrays import Tensor, Weights
from sgm_jax.runtime.compiling import compiled
from sgm_jax.runtime.devices import replicated, scaled_for_device
from sgm_jax.runtime.keys import generator_from, subkey
from sgm_jax.series.fast.covariates import with_lookahead
from sgm_jax.series.fast.recursion import Context, Recursion
from sgm_jax.series.fast.sequences import Sequences, channel_values, real_sequences
from sgm_jax.series.fast.settings import SeriesTraining
from sgm_jax.training.jobs import Job, minibatch_job
from sgm_jax.training.splits import Split

SMALLEST_BATCH, LARGEST_BATCH, BATCHES_PER_PASS = 128, 640, 8
"""In rows."""
READING_COST = 1.4
"""Reading the past adds about two fifths to the row model's own cost."""
DISTILLED_WINDOW = 12
RIDGE = 0.1


class SeriesExamples(NamedTuple):
    sequences: Sequences
    targets: Intervals
    second_row_tokens: Int[Tensor, "row choice"]
    """See `ChannelCodec.targets`."""
    held_out: Bool[Tensor, " row"] | None = None
    """Where single rows are held out, and not whole windows."""


class _Batch(NamedTuple):
    """The rows after each window's first, with windows and steps on one axis."""

    targets: Intervals
    context: Context
    counted: Bool[Array, " row"]


def series_examples(series: SeriesCodec, recursion: Recursion, order: RowOrder, values: FieldValues) -> SeriesExamples:
    targets = recursion.channels.targets(channel_values(series, values), order.follows(series.timeline))
    return SeriesExamples(real_sequences(series, recursion, order, values), *targets)


def recursion_job(recursion: Recursion, examples: SeriesExamples, split: Split, training: SeriesTraining) -> Job:
    """The split's examples are windows."""
    sequences, lengths = examples.sequences, np.diff(split.examples)
    wanted_rows = len(sequences.rows) // BATCHES_PER_PASS
    rows = training.batch or int(np.clip(wanted_rows, SMALLEST_BATCH, scaled_for_device(LARGEST_BATCH)))
    window, batch = int(lengths.max()), max(2, round(rows / np.mean(lengths - 1)))
    row_model = recursion.row_model
    cost = READING_COST * sum(step_cost(row_model, network, batch * window) for network in row_model.effort)
    return minibatch_job(
        "steps",
        partial(
            recursion.init, static_features=sequences.static.shape[1], progress_features=sequences.progress.shape[1]
        ),
        partial(_loss, recursion, training, window),
        examples,
        split,
        optimiser=training.optimiser,
        steps=training.steps_for(len(sequences.rows) / rows, cost),
        batch=batch,
        rows_per_batch=rows,
        cooldown=training.cooldown,
        settings=(recursion, training),
    )


def distil_recursion(
    recursion: Recursion, weights: Weights, examples: SeriesExamples, split: Split, training: SeriesTraining, key: Array
) -> Weights:
    """With the distilled steps that suit the training windows' contexts."""
    length = min(int(np.diff(split.examples).max()), DISTILLED_WINDOW)
    windows = generator_from(key).choice(split.examples, DISTILLED_ROWS // (length - 1))
    make_batch = compiled(partial(_batch, recursion, training, length, training=True))
    targets, context, _ = make_batch(weights, subkey(key, 0), replicated(examples), windows)
    return distil(recursion.row_model, weights, subkey(key, 1), targets.tokens, context.vector(), context.baseline)


def teacher_forced_contexts(
    recursion: Recursion,
    weights: Weights,
    sequences: Sequences,
    rows: Int[Array, "window step"],
    shown_ahead: Bool[Tensor, "window later_step channel"] = False,
    remembers_seasons: Bool[Tensor, "window 1 1 1"] = True,
) -> Context:
    """Of the rows after each window's first, with windows and steps on one axis."""
    later = rows[:, 1:]
    seasonal = sequences.seasonal.take(later)
    covariates = with_lookahead(
        sequences.phases[later],
        sequences.static[sequences.entities[later]],
        sequences.progress[later],
        seasonal._replace(weight=remembers_seasons * seasonal.weight),
        ahead=jnp.where(shown_ahead, sequences.rows[later], jnp.nan),
    )
    return recursion.contexts(weights, sequences.rows[rows], covariates)


def _batch(
    recursion: Recursion,
    settings: SeriesTraining,
    length: int,
    weights: Weights,
    key: Array,
    examples: SeriesExamples,
    windows: Int[Array, "window 2"],
    training: bool,
) -> _Batch:
    starts, stops = windows[:, :1], windows[:, 1:]
    rows = starts + jnp.arange(length)[None]
    inside = (rows < stops)[:, 1:]
    rows = jnp.minimum(rows, stops - 1)
    later = rows[:, 1:]

    shape = (*later.shape, examples.sequences.rows.shape[1])
    shown_ahead = _random_lookahead(key, shape, settings.lookahead_share) & inside[..., None] & training
    # A fresh sample has no earlier seasons, so every other window does without them.
    remembers_seasons = jnp.arange(len(windows)).reshape(-1, 1, 1, 1) % 2
    context = teacher_forced_contexts(recursion, weights, examples.sequences, rows, shown_ahead, remembers_seasons)

    targets = examples.targets.take(later)
    targets = targets._replace(tokens=targets.tokens.at[:, 0].set(examples.second_row_tokens[later[:, 0]]))
    if examples.held_out is not None:
        inside &= examples.held_out[later] != training
    return _Batch(
        Intervals(*(array.reshape(later.size, array.shape[-1]) for array in targets)), context, inside.ravel()
    )


def _loss(
    recursion: Recursion,
    settings: SeriesTraining,
    length: int,
    weights: Weights,
    key: Array,
    examples: SeriesExamples,
    windows: Array,
    training: bool,
) -> Array:
    lookahead_key, tie_key, noise_key, *keys = jax.random.split(key, 5)
    targets, context, counted = _batch(recursion, settings, length, weights, lookahead_key, examples, windows, training)
    rows, model = targets.dequantised(tie_key), recursion.row_model
    if training:
        scaling = 1 + settings.context_noise * jax.random.uniform(noise_key, context.summary.shape, minval=-1)
        context = context._replace(summary=scaling * context.summary)
    losses = sum(
        effort * model.loss(network, weights[network], key, rows, context.vector(), training, context.baseline)
        for (network, effort), key in zip(model.effort.items(), keys, strict=False)
    )
    if "numbers" in model.effort:
        # The baseline learns by its own likelihood, which needs far fewer rows than score matching does.
        forecast = weights["history"]["params"]["forecast"]["kernel"]
        ridge = training * RIDGE * len(forecast) / len(examples.sequences.rows) * jnp.sum(forecast**2)
        nll = jnp.sum(model.filled_numbers(rows) * context.baseline.nll(rows.z), 1)
        losses += model.effort["numbers"] * (nll + ridge) / rows.z.shape[1]
    return jnp.sum(losses * counted) / jnp.maximum(counted.sum(), 1)


def _random_lookahead(key: Array, shape: tuple[int, ...], share: float) -> Bool[Array, "window step channel"]:
    """In this share of the windows: whole rows, as around a gap, whole channels, as in a scenario, or both."""
    windows, steps, channels = shape
    kind, row_rate, channel_rate = jax.random.uniform(key, (3, windows, 1, 1))
    kind /= share
    like_gaps, like_a_scenario = kind < 0.6, (kind > 0.45) & (kind < 1)
    whole_rows = jax.random.uniform(jax.random.fold_in(key, 1), (windows, steps, 1)) < 0.05 + row_rate**2
    chances = jax.random.uniform(jax.random.fold_in(key, 2), (windows, 1, channels))
    # A scenario with none of the channels, or with all, would teach nothing of how one steers another.
    first, last = chances.min(-1, keepdims=True), chances.max(-1, keepdims=True)
    whole_channels = ((chances < 0.2 + 0.7 * channel_rate) | (chances == first)) & (chances < last)
    return (whole_rows & like_gaps) | (whole_channels & like_a_scenario)
