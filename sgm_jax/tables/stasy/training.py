"""STaSy's training: self-paced score matching, then fine-tuning on the rows that the model finds least likely."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int

from sgm_jax.data.codec.codec import Codec
from sgm_jax.data.codec.fields import detokenise_fields, tokenise_fields
from sgm_jax.data.codec.stages import UNKNOWN, Tokenised
from sgm_jax.diffusion import batch_loss, karras_times, log_likelihood
from sgm_jax.networks.vocabulary import Vocabulary
from sgm_jax.privacy.owners import Owners
from sgm_jax.rows.encoding import RowEncoding
from sgm_jax.runtime.arrays import Params, Tensor
from sgm_jax.runtime.batches import ceil_div
from sgm_jax.runtime.compiling import compiled
from sgm_jax.runtime.devices import shared_out
from sgm_jax.runtime.keys import generator_from
from sgm_jax.tables.stasy.model import STaSyModel, scaled_fields
from sgm_jax.tables.stasy.settings import STaSy
from sgm_jax.training import Clock, Learner, Optimiser, Stage, train
from sgm_jax.training.monitor import Monitor
from sgm_jax.training.splits import Split, hold_out_owners, owners_left, split_rows

LIKELIHOOD_BATCH = 512
VALIDATED = 4096
PATIENT_STEPS = 500
ONE_HOT_SPREAD = 0.5


class _Table(NamedTuple):
    """One-hot vectors are made a batch at a time, since a column can have thousands of levels."""

    tokens: Int[Tensor, "row choice"]
    numbers: Float[Tensor, "row number"]
    centre: Float[Tensor, " dim"]
    spread: Float[Tensor, " dim"]


def fit_stasy(config: STaSy, codec: Codec, real: Tokenised, owners: Owners, key: Array, monitor: Monitor) -> STaSyModel:
    encoding = RowEncoding(scaled_fields(codec.fields))
    rescaled = tokenise_fields(encoding.fields, detokenise_fields(codec.fields, real))
    rescaled.tokens[real.tokens == UNKNOWN] = UNKNOWN
    table, vocabulary = _scaled(config, encoding, rescaled), encoding.vocabulary
    if len(table.centre) == 0:
        return STaSyModel({}, codec, config)
    start_key, main_key, tuning_key = jax.random.split(key, 3)
    training, rows = config.train, len(table.tokens)
    learner = training.optimiser.start_from(lambda key: config.mlp().init(key, table.centre, jnp.zeros(())), start_key)
    stage = Stage(
        "score",
        training.steps,
        partial(_step, config, vocabulary, training.optimiser, True),
        settings=replace(config, sampler=STaSy.sampler),
        seconds=training.minutes and 60 * training.minutes,
    )
    held = np.zeros(rows, bool)
    safe_steps = (training.safe_passes or np.inf) * owners_left(held, owners) / training.batch
    if training.steps > safe_steps:
        held = hold_out_owners(owners, rows, generator_from(key))
        validate, interval = partial(_held_out_loss, config, vocabulary), int(np.clip(safe_steps / 5, 5, 100))
        stage = replace(stage, validate=validate, validate_every=interval, patience=PATIENT_STEPS // interval)
    params = train(stage, learner, (table, split_rows(held, owners, VALIDATED)), main_key, monitor).average
    if config.fine_tune.epochs:
        params = _fine_tune(config, vocabulary, params, table, tuning_key, monitor)
    return STaSyModel({"score": params, "centre": table.centre, "spread": table.spread}, codec, config)


def _scaled(config: STaSy, encoding: RowEncoding, table: Tokenised) -> _Table:
    extents = [marginal.extent for marginal in encoding.marginals.values()]
    lows, widths = np.array([extent.low for extent in extents]), np.array([extent.width for extent in extents])
    numbers = np.clip((table.numbers[:, list(encoding.marginals)] - lows) / widths, 0, 1)
    means, deviations = np.nanmean(numbers, 0), np.nanstd(numbers, 0)
    centre = np.concatenate([encoding.vocabulary.frequencies, means])
    spread = np.concatenate(
        [np.full(encoding.vocabulary.size, ONE_HOT_SPREAD), np.where(deviations > 0, deviations, 1)]
    )
    if not config.network.standardise:
        centre, spread = np.zeros_like(centre), np.ones_like(spread)
    numbers = np.where(np.isnan(numbers), means, numbers)
    return _Table(table.tokens[:, encoding.choices], *(array.astype(np.float32) for array in (numbers, centre, spread)))


def _vectors(vocabulary: Vocabulary, table: _Table, rows: Array) -> Array:
    raw = jnp.concatenate([vocabulary.one_hot(table.tokens[rows]), table.numbers[rows]], 1)
    return shared_out((raw - table.centre[None]) / table.spread[None])


def _losses(config: STaSy, params: Params, key: Array, x: Array) -> Float[Array, " batch"]:
    return batch_loss(key, config.process(), lambda _: config.score(params), x, None, config.train.objective).mean(1)


def _step(
    config: STaSy,
    vocabulary: Vocabulary,
    optimiser: Optimiser,
    self_paced: bool,
    learner: Learner,
    key: Array,
    clock: Clock,
    data: tuple[_Table, Split],
) -> tuple[Learner, Array]:
    table, split = data
    row_key, loss_key = jax.random.split(key)
    x = _vectors(vocabulary, table, split.draw(row_key, config.train.batch))

    def loss(params: Params) -> Array:
        losses = _losses(config, params, loss_key, x)
        if not self_paced:
            return losses.mean()
        # Under a time limit, the pace follows the clock.
        return config.train.self_paced.loss(losses, clock.progress * config.train.steps)

    return optimiser.step(learner, loss, clock)


def _held_out_loss(config: STaSy, vocabulary: Vocabulary, learner: Learner, data: tuple[_Table, Split]) -> Array:
    table, split = data
    return _losses(config, learner.average, jax.random.key(0), _vectors(vocabulary, table, split.validation)).mean()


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
        steps = ceil_div(int(chosen.sum()), config.train.batch)
        stage = Stage(f"fine-tune-{epoch}", steps, update, config.fine_tune)
        learner = train(stage, learner, (table, split_rows(~chosen, validated=0)), epoch_key, monitor)
    return learner.params


def _log_probabilities(config: STaSy, vocabulary: Vocabulary, params: Params, table: _Table, key: Array) -> Array:
    tuning, sde, count = config.fine_tune, config.process(), len(table.tokens)
    times = karras_times(sde, tuning.solver_steps) if tuning.solver_steps else None

    def of_batch(rows: Array) -> Array:
        probe_key = jax.random.fold_in(key, rows[0]) if tuning.probes else None
        x = _vectors(vocabulary, table, rows)
        return log_likelihood(sde, config.score(params), x, key=probe_key, probes=tuning.probes or 1, times=times)

    batch = min(LIKELIHOOD_BATCH, count)
    batches = (jnp.arange(count + -count % batch) % count).reshape(-1, batch)
    return jax.lax.map(of_batch, batches).reshape(-1)[:count]
