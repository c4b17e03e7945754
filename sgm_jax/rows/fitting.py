"""Fitting the row model to independent rows: a table's, an owner's own cells, or the first rows of sequences."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array
from jaxtyping import Float

from sgm_jax.data.codec.fields import Field
from sgm_jax.rows.distillation import MOST_NUMBERS, fit_distilled_steps
from sgm_jax.rows.encoding import Intervals, RowEncoding
from sgm_jax.rows.model import Baseline, Network, RowModel
from sgm_jax.rows.settings import RowNetwork, RowTraining, size_network
from sgm_jax.runtime.arrays import Params, Tensor, Weights
from sgm_jax.runtime.compiling import compiled
from sgm_jax.runtime.devices import agreed, replicated, scaled_for_device
from sgm_jax.training.jobs import Job, minibatch_job
from sgm_jax.training.splits import Split

DISTILLED_ROWS = 6144
SMALLEST_BATCH, LARGEST_BATCH, BATCHES_PER_PASS = 64, 768, 24
OPTIMISER_ROWS = 500
"""An optimiser step costs about as much as this many more rows in the batch."""

type Penalty = Callable[[Params], Array]


class Examples(NamedTuple):
    rows: Intervals
    context: Float[Tensor, "row context"]


def sized_model(fields: Sequence[Field], network: RowNetwork, rows: int) -> RowModel:
    encoding = RowEncoding(tuple(fields))
    return RowModel(encoding, size_network(network, len(encoding.marginals), rows))


def row_jobs(
    model: RowModel,
    examples: Examples,
    split: Split,
    training: RowTraining,
    prefix: str = "",
    penalty: Penalty | None = None,
) -> dict[Network, Job]:
    """One for each network. The prefix tells their checkpoints from another model's.

    The `penalty` is added to the denoiser's loss in training.
    """
    batch, jobs = batch_size(split, training), {}
    for network, effort in model.effort.items():
        passes = training.passes // 2 if network == "tokens" else training.passes
        allowance = replace(training, work=effort * training.work, passes=max(1, passes))
        jobs[network] = minibatch_job(
            prefix + network,
            partial(model.init, network, context_size=examples.context.shape[1]),
            partial(_loss, model, network, penalty if network == "numbers" else None),
            examples,
            split,
            optimiser=training.optimiser,
            steps=allowance.steps_for(split.training_count / batch, step_cost(model, network, batch)),
            batch=batch,
            rows_per_batch=batch,
            cooldown=training.cooldown,
            settings=(model, training),
        )
    return jobs


def batch_size(split: Split, training: RowTraining) -> int:
    wanted = split.training_count // BATCHES_PER_PASS
    return training.batch or int(np.clip(wanted, SMALLEST_BATCH, scaled_for_device(LARGEST_BATCH)))


def step_cost(model: RowModel, network: Network, batch: int) -> float:
    """Roughly the multiplications in one training step, which are three times those of the forward pass."""
    sizes, tokens, numbers = model.architecture, model.encoding.vocabulary.size, len(model.encoding.marginals)
    if network == "tokens":
        width, blocks, inputs_and_outputs = sizes.token_width, sizes.token_blocks, 3 * tokens + 3 * numbers
    else:
        width, blocks, inputs_and_outputs = sizes.width, sizes.blocks, tokens + 16 * numbers + 100
    forward = width * (3 * blocks * width + inputs_and_outputs)
    return 3 * forward * (batch + OPTIMISER_ROWS)


def distil(
    model: RowModel, weights: Weights, key: Array, tokens: Tensor, context: Tensor, baseline: Baseline = Baseline()
) -> Weights:
    """With the distilled steps that suit rows like these, if there are numbers to draw and not too many."""
    if not 0 < len(model.encoding.marginals) <= MOST_NUMBERS:
        return weights
    conditioning, path = compiled(model.fine_path)(weights["numbers"], key, tokens, context, baseline)
    on_device = partial(compiled(model.vector_field), weights["numbers"], conditioning)

    def vector_field(u: np.ndarray, log_sigma: np.ndarray) -> Any:
        return jax.device_get(on_device(u, log_sigma))

    maps = fit_distilled_steps(model.sde, vector_field, np.asarray(path), np.asarray(conditioning.active))
    return weights | {"distilled_steps": replicated(agreed(maps))}


def _loss(
    model: RowModel,
    network: Network,
    penalty: Penalty | None,
    params: Params,
    key: Array,
    examples: Examples,
    index: Array,
    training: bool,
) -> Array:
    tie_key, loss_key = jax.random.split(key)
    rows = examples.rows.take(index).dequantised(tie_key)
    loss = model.loss(network, params, loss_key, rows, examples.context[index], training).mean()
    return loss + penalty(params) if training and penalty else loss
