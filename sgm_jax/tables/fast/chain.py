"""Sizing and training the token chain, which draws a table's tokens where there is nothing to condition on."""

from dataclasses import replace

import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jaxtyping import Int

from sgm_jax.rows.fitting import batch_size
from sgm_jax.rows.model import RowModel
from sgm_jax.rows.settings import FEWEST_STEPS
from sgm_jax.rows.tokens import chain_nll
from sgm_jax.runtime.arrays import Params
from sgm_jax.tables.fast.settings import Chain, FastTable, Priors
from sgm_jax.training.jobs import Job, minibatch_job
from sgm_jax.training.splits import Split

MOST_PAIRED_TOKENS = 1024
SMALLEST_BATCH, MOST_STEPS = 128, 4000
_LASSO_ROUNDING = 1e-4


def with_chain(model: RowModel, settings: Chain) -> RowModel:
    """One field alone has no order."""
    if len(model.encoding.choices) < 2:
        return model
    is_linear = model.encoding.vocabulary.size <= MOST_PAIRED_TOKENS
    return replace(
        model, architecture=replace(model.architecture, chain_width=settings.width, chain_is_linear=is_linear)
    )


def chain_job(
    model: RowModel, tokens: Int[np.ndarray, "row choice"], split: Split, config: FastTable, priors: Priors
) -> Job:
    chain, batch = model.chain, max(SMALLEST_BATCH, batch_size(split, config.train))

    def loss(params: Params, key: Array, tokens: Array, rows: Array, training: bool) -> Array:
        nll = chain_nll(chain, params, tokens[rows]).mean()
        if training:
            nll += _penalty(params["params"], priors)
        return nll / tokens.shape[1]

    wanted_steps = config.chain.passes * split.training_count / batch
    return minibatch_job(
        "chain",
        lambda key: chain.init(key, tokens[:1]),
        loss,
        tokens,
        split,
        optimiser=config.chain.optimiser,
        steps=config.train.steps or int(np.clip(wanted_steps, FEWEST_STEPS, MOST_STEPS)),
        batch=batch,
        rows_per_batch=batch,
        cooldown=config.train.cooldown,
        settings=(model, config),
    )


def _penalty(params: Params, priors: Priors) -> Array:
    total = priors.hidden_ridge * optax.tree.norm((params["inputs"], params["outputs"]), squared=True) / 2
    for weights in (params[name] for name in ("pairs", "slopes") if name in params):
        total += jnp.sum(
            priors.pair_ridge * weights**2 / 2 + priors.pair_lasso * jnp.sqrt(weights**2 + _LASSO_ROUNDING)
        )
    return total
