"""STaSy's training: self-paced score matching, then fine-tuning on the rows that the model finds least likely."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from sgm_jax.data.codec.fields import UNKNOWN, Cells, Field, join_cells, split_cells
from sgm_jax.diffusion import batch_loss, karras_times, log_likelihood
from sgm_jax.networks import Vocabulary
from sgm_jax.privacy.owners import Owners
from sgm_jax.privacy.splits import split_by_owner, units
from sgm_jax.rows.encoding import Layout
from sgm_jax.runtime.batches import generator_from
from sgm_jax.runtime.compiling import compiled
from sgm_jax.runtime.devices import shared_out
from sgm_jax.tables.stasy.model import STaSy, scaled_fields
from sgm_jax.training import Clock, Learner, Monitor, Optimiser, Params, Stage, train

LIKELIHOOD_BATCH = 512
VALIDATION_ROWS = 4096


class _Table(NamedTuple):
    """One-hot vectors are made a batch at a time, since a column can have thousands of levels."""

    tokens: Any
    numbers: Any
    centre: Any
    spread: Any
    pool: Any
    """The rows to train on come first in this."""
    pool_size: Any


def train_stasy(
    config: STaSy, fields: tuple[Field, ...], known: Cells, owners: Owners, key: Array, monitor: Monitor
) -> dict[str, Any]:
    layout = Layout(scaled_fields(fields))
    cells = split_cells(layout.fields, join_cells(fields, known))
    cells.tokens[known.tokens == UNKNOWN] = UNKNOWN
    table, vocabulary = _scaled(config, layout, cells), layout.vocabulary
    if len(table.centre) == 0:
        return {}
    start_key, main_key, tuning_key = jax.random.split(key, 3)
    optimiser = config.train.optimiser
    learner = optimiser.start_from(lambda key: config.mlp().init(key, table.centre, jnp.zeros(())), start_key)
    update = partial(_step, config, vocabulary, optimiser, True)
    seconds = config.train.minutes and 60 * config.train.minutes
    stage = Stage("score", config.train.steps, update, replace(config, sampler=STaSy.sampler), seconds=seconds)
    rows, training = len(table.pool), table
    safe_steps = (config.train.safe_passes or np.inf) * (units(owners, rows).max() + 1) / config.train.batch
    if config.train.steps > safe_steps:
        held = split_by_owner(owners, rows, generator_from(key)).held_out
        pool = np.argsort(held, kind="stable").astype(np.int32)
        training = table._replace(pool=pool, pool_size=np.int32(rows - held.sum()))
        validate, every = partial(_held_out_loss, config, vocabulary), int(np.clip(safe_steps / 5, 5, 100))
        stage = replace(stage, validate=validate, validate_every=every, patience=500 // every)
    params = train(stage, learner, training, main_key, monitor).average
    if config.fine_tune.epochs:
        params = _fine_tune(config, vocabulary, params, table, tuning_key, monitor)
    return {"score": params, "centre": table.centre, "spread": table.spread}


def _scaled(config: STaSy, layout: Layout, cells: Cells) -> _Table:
    extents = [marginal.extent for marginal in layout.marginals.values()]
    low, span = np.array([e.low for e in extents]), np.array([e.high - e.low or 1 for e in extents])
    numbers = np.clip((cells.numbers[:, list(layout.marginals)] - low) / span, 0, 1)
    means, deviations = np.nanmean(numbers, 0), np.nanstd(numbers, 0)
    centre = np.concatenate([layout.vocabulary.shares, means])
    spread = np.concatenate([np.full(len(layout.vocabulary.shares), 0.5), np.where(deviations > 0, deviations, 1)])
    if not config.network.standardise:
        centre, spread = np.zeros_like(centre), np.ones_like(spread)
    numbers, pool = np.where(np.isnan(numbers), means, numbers).astype("f"), np.arange(len(numbers), dtype=np.int32)
    return _Table(
        cells.tokens[:, layout.choices], numbers, centre.astype("f"), spread.astype("f"), pool, np.int32(len(pool))
    )


def _vectors(vocabulary: Vocabulary, table: _Table, rows: Array) -> Array:
    raw = jnp.concatenate([vocabulary.indicators(table.tokens[rows]), table.numbers[rows]], 1)
    return shared_out((raw - table.centre[None]) / table.spread[None])


def _step(
    config: STaSy,
    vocabulary: Vocabulary,
    optimiser: Optimiser,
    self_paced: bool,
    learner: Learner,
    key: Array,
    clock: Clock,
    table: _Table,
) -> tuple[Learner, Array]:
    row_key, loss_key = jax.random.split(key)
    x = _vectors(vocabulary, table, table.pool[jax.random.randint(row_key, (config.train.batch,), 0, table.pool_size)])

    def loss(params: Params) -> Array:
        losses = batch_loss(
            loss_key, config.process(), lambda _: config.score(params), x, None, config.train.objective
        ).mean(1)
        # Under a time limit, the pace follows the clock.
        return (
            config.train.self_paced.loss(losses, clock.progress * config.train.steps) if self_paced else losses.mean()
        )

    return optimiser.step(learner, loss, clock)


def _held_out_loss(config: STaSy, vocabulary: Vocabulary, learner: Learner, table: _Table) -> Array:
    places = table.pool_size + jnp.arange(VALIDATION_ROWS) % (len(table.pool) - table.pool_size)
    x, score = _vectors(vocabulary, table, table.pool[places]), config.score(learner.average)
    return batch_loss(jax.random.key(0), config.process(), lambda _: score, x, None, config.train.objective).mean()


def _fine_tune(
    config: STaSy, vocabulary: Vocabulary, params: Params, table: _Table, key: Array, monitor: Monitor
) -> Params:
    """tau_i = log p(x_i). Train on the rows up to the median, and then on those that fall below their tau."""
    optimiser = Optimiser("adam", config.fine_tune.rate, warmup=0, anneal=False, ema=0)
    update, learner = partial(_step, config, vocabulary, optimiser, False), optimiser.start(params)
    probe_key, *epoch_keys = jax.random.split(key, 1 + config.fine_tune.epochs)
    log_probabilities = compiled(partial(_log_probabilities, config, vocabulary))
    # The same probes each time, so that an estimate falls only if the model has changed.
    thresholds = np.asarray(log_probabilities(params, table, probe_key))
    chosen = thresholds <= np.median(thresholds)
    for epoch, epoch_key in enumerate(epoch_keys, 1):
        if epoch > 1:
            chosen = np.asarray(log_probabilities(learner.params, table, probe_key)) < thresholds
        pooled = table._replace(
            pool=np.argsort(~chosen, kind="stable").astype(np.int32), pool_size=np.int32(chosen.sum())
        )
        stage = Stage(f"fine-tune-{epoch}", -(-int(chosen.sum()) // config.train.batch), update, config.fine_tune)
        learner = train(stage, learner, pooled, epoch_key, monitor)
    return learner.params


def _log_probabilities(config: STaSy, vocabulary: Vocabulary, params: Params, table: _Table, key: Array) -> Array:
    tuning, sde, count = config.fine_tune, config.process(), len(table.pool)
    times = karras_times(sde, tuning.solver_steps) if tuning.solver_steps else None

    def of_batch(rows: Array) -> Array:
        probe_key = jax.random.fold_in(key, rows[0]) if tuning.probes else None
        x = _vectors(vocabulary, table, rows)
        return log_likelihood(sde, config.score(params), x, key=probe_key, probes=tuning.probes or 1, times=times)

    batch = min(LIKELIHOOD_BATCH, count)
    batches = (jnp.arange(count + -count % batch) % count).reshape(-1, batch)
    return jax.lax.map(of_batch, batches).reshape(-1)[:count]
