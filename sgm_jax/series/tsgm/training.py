"""TSGM's Algorithm 1: pre-train the autoencoder, then train the score network, alternating if asked to."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from sgm_jax.runtime.compiling import compiled
from sgm_jax.series.tsgm.method import TSGM, consecutive, encode, reconstruction_loss, score_loss
from sgm_jax.series.tsgm.whitening import Frame, fit_first_frame, fit_frame, identity_frame
from sgm_jax.series.windows import draw_windows
from sgm_jax.training import Clock, Learner, Monitor, Params, Stage, train

FRAME_WINDOWS = 1024
FRAME_REFIT_STEPS = 100
VALIDATION_WINDOWS = 256


class Windows(NamedTuple):
    rows: Any
    training_starts: Any
    held_out_starts: Any


class _State(NamedTuple):
    autoencoder: Learner
    score: Learner
    frames: tuple[Frame, Frame]


def train_tsgm(config: TSGM, data: Windows, key: Array, monitor: Monitor = Monitor()) -> dict[str, Any]:
    """The weights that `generate` takes."""
    start_key, pretrain_key, main_key = jax.random.split(key, 3)
    settings = config.window, config.sde, config.network, config.train
    seconds = config.train.minutes and 60 * config.train.minutes
    state = compiled(partial(_start, config, data.rows.shape[1]))(start_key)

    pretraining = Stage(
        "autoencoder",
        config.train.pretrain_steps,
        partial(_autoencoder_step, config),
        settings,
        seconds=seconds and 0.15 * seconds,
    )
    state = state._replace(autoencoder=train(pretraining, state.autoencoder, data, pretrain_key, monitor))

    validate = partial(_held_out_loss, config) if np.size(data.held_out_starts) else None
    main = Stage(
        "score",
        config.train.steps,
        partial(_main_step, config),
        settings,
        validate,
        config.train.validate_every,
        seconds=seconds and 0.85 * seconds,
    )
    state = train(main, state, data, main_key, monitor)
    frames = jax.tree.map(lambda first, later: jnp.stack([first, later]), *state.frames)
    return {"autoencoder": state.autoencoder.params, "score": state.score.average, "frames": frames._asdict()}


def _start(config: TSGM, channels: int, key: Array) -> _State:
    autoencoder_key, score_key = jax.random.split(key)
    latent = jnp.zeros(config.network.d_in)
    autoencoder = config.autoencoder(channels).init(autoencoder_key, jnp.zeros((1, 2, channels)))
    score = config.unet().init(score_key, latent, jnp.zeros(()), latent)
    frame = identity_frame(config.network.d_in)
    return _State(
        config.train.autoencoder_optimiser.start(autoencoder), config.train.optimiser.start(score), (frame, frame)
    )


def _autoencoder_step(config: TSGM, learner: Learner, key: Array, clock: Clock, data: Windows) -> tuple[Learner, Array]:
    windows = draw_windows(key, data.rows, data.training_starts, config.train.batch, config.window)
    return config.train.autoencoder_optimiser.step(
        learner, lambda params: reconstruction_loss(config, params, windows), clock
    )


def _main_step(config: TSGM, state: _State, key: Array, clock: Clock, data: Windows) -> tuple[_State, Array]:
    settings = config.train
    window_key, loss_key = jax.random.split(key)
    autoencoder, score, frames = state
    alternate = settings.use_alt or settings.pretrain_steps == 0
    if config.network.whiten:
        due = clock.step % FRAME_REFIT_STEPS == 0 if alternate else clock.step == 0
        frames = jax.lax.cond(due, lambda: _fit_frames(config, autoencoder.params, data), lambda: frames)

    windows = draw_windows(window_key, data.rows, data.training_starts, settings.batch, config.window)
    latents = encode(config, autoencoder.params, windows)
    score, loss = settings.optimiser.step(
        score, lambda params: score_loss(config, params, frames, latents, loss_key, settings.pairs), clock
    )
    if alternate:
        optimiser = settings.autoencoder_optimiser
        if settings.pretrain_steps:
            optimiser = replace(optimiser, rate=settings.alt_rate)
        autoencoder, _ = optimiser.step(autoencoder, lambda params: reconstruction_loss(config, params, windows), clock)
    return _State(autoencoder, score, frames), loss


def _fit_frames(config: TSGM, params: Params, data: Windows) -> tuple[Frame, Frame]:
    # The same windows every time, so that the frames move only when the encoder does.
    windows = draw_windows(jax.random.key(0), data.rows, data.training_starts, FRAME_WINDOWS, config.window)
    first, later = consecutive(encode(config, params, windows))
    return fit_first_frame(first[1]), fit_frame(*later)


def _held_out_loss(config: TSGM, state: _State, data: Windows) -> Array:
    window_key, loss_key = jax.random.split(jax.random.key(0))
    windows = draw_windows(window_key, data.rows, data.held_out_starts, VALIDATION_WINDOWS, config.window)
    latents = encode(config, state.autoencoder.params, windows)
    return score_loss(config, state.score.average, state.frames, latents, loss_key, pairs=None)
