"""TSGM's Algorithm 1: pre-train the autoencoder, then train the score network, alternating if asked to."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from sgm_jax.runtime.arrays import Tensor
from sgm_jax.runtime.compiling import compiled
from sgm_jax.runtime.devices import shared_out
from sgm_jax.series.tsgm.method import consecutive, encode, reconstruction_loss, score_loss
from sgm_jax.series.tsgm.settings import TSGM
from sgm_jax.series.tsgm.whitening import Whitening, fit_first_whitening, fit_whitening, no_whitening
from sgm_jax.series.windows import cut
from sgm_jax.training import Clock, Learner, Monitor, Params, Stage, train
from sgm_jax.training.splits import Split

WHITENING_WINDOWS = 1024
WHITENING_REFIT_STEPS = 100
PRETRAINING_TIME_SHARE = 0.15


class Windows(NamedTuple):
    rows: Float[Tensor, "row channel"]
    split: Split

    def draw(self, key: Array, count: int, window: int) -> Float[Array, "count window channel"]:
        return cut(self.rows, self.split.draw(key, count)[:, 0], window)


class _State(NamedTuple):
    autoencoder: Learner
    score: Learner
    whitenings: tuple[Whitening, Whitening]


def train_tsgm(config: TSGM, data: Windows, key: Array, monitor: Monitor = Monitor()) -> dict[str, Any]:
    """The weights that `generate` takes."""
    start_key, pretrain_key, main_key = jax.random.split(key, 3)
    settings = config.window, config.process(), config.network, config.train
    seconds = config.train.minutes and 60 * config.train.minutes
    state = compiled(partial(_start, config, data.rows.shape[1]))(start_key)

    pretraining = Stage(
        "autoencoder",
        config.train.pretrain_steps,
        partial(_autoencoder_step, config),
        settings,
        seconds=seconds and PRETRAINING_TIME_SHARE * seconds,
    )
    state = state._replace(autoencoder=train(pretraining, state.autoencoder, data, pretrain_key, monitor))

    validate = partial(_held_out_loss, config) if len(data.split.validation) else None
    main = Stage(
        "score",
        config.train.steps,
        partial(_main_step, config),
        settings,
        validate,
        config.train.validate_every,
        seconds=seconds and (1 - PRETRAINING_TIME_SHARE) * seconds,
    )
    state = train(main, state, data, main_key, monitor)
    whitenings = jax.tree.map(lambda first, later: jnp.stack([first, later]), *state.whitenings)
    return {"autoencoder": state.autoencoder.params, "score": state.score.average, "whitenings": whitenings._asdict()}


def _start(config: TSGM, channels: int, key: Array) -> _State:
    autoencoder_key, score_key = jax.random.split(key)
    latent = jnp.zeros(config.network.d_in)
    autoencoder = config.autoencoder(channels).init(autoencoder_key, jnp.zeros((1, 2, channels)))
    score = config.unet().init(score_key, latent, jnp.zeros(()), latent)
    whitening = no_whitening(config.network.d_in)
    return _State(
        config.train.autoencoder_optimiser.start(autoencoder),
        config.train.optimiser.start(score),
        (whitening, whitening),
    )


def _autoencoder_step(config: TSGM, learner: Learner, key: Array, clock: Clock, data: Windows) -> tuple[Learner, Array]:
    windows = data.draw(key, config.train.batch, config.window)
    return config.train.autoencoder_optimiser.step(
        learner, lambda params: reconstruction_loss(config, params, windows), clock
    )


def _main_step(config: TSGM, state: _State, key: Array, clock: Clock, data: Windows) -> tuple[_State, Array]:
    settings = config.train
    window_key, loss_key = jax.random.split(key)
    autoencoder, score, whitenings = state
    alternate = settings.use_alt or settings.pretrain_steps == 0
    if config.network.whiten:
        due = clock.step % WHITENING_REFIT_STEPS == 0 if alternate else clock.step == 0
        whitenings = jax.lax.cond(due, lambda: _fit_whitenings(config, autoencoder.params, data), lambda: whitenings)

    windows = data.draw(window_key, settings.batch, config.window)
    latents = encode(config, autoencoder.params, windows)
    score, loss = settings.optimiser.step(
        score, lambda params: score_loss(config, params, whitenings, latents, loss_key, settings.pairs), clock
    )
    if alternate:
        optimiser = settings.autoencoder_optimiser
        if settings.pretrain_steps:
            optimiser = replace(optimiser, rate=settings.alt_rate)
        autoencoder, _ = optimiser.step(autoencoder, lambda params: reconstruction_loss(config, params, windows), clock)
    return _State(autoencoder, score, whitenings), loss


def _fit_whitenings(config: TSGM, params: Params, data: Windows) -> tuple[Whitening, Whitening]:
    # The same windows every time, so that the whitening moves only when the encoder does.
    windows = data.draw(jax.random.key(0), WHITENING_WINDOWS, config.window)
    first, later = consecutive(encode(config, params, windows))
    return fit_first_whitening(first[1]), fit_whitening(*later)


def _held_out_loss(config: TSGM, state: _State, data: Windows) -> Array:
    windows = cut(data.rows, shared_out(data.split.validation[:, 0]), config.window)
    latents = encode(config, state.autoencoder.params, windows)
    return score_loss(config, state.score.average, state.whitenings, latents, jax.random.key(0), pairs=None)
