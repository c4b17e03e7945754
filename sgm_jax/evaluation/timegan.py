"""The discriminative and predictive scores, by the protocol of TimeGAN's code (Yoon et al. 2019).

Each trains a one-layer GRU with half as many units as there are channels, by Adam at 1e-3 on batches of 128
windows scaled to [0, 1]. Each function scores one seed, and is vmapped over several.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jaxtyping import Float

BATCH = 128
DISCRIMINATIVE_STEPS = 2000
PREDICTIVE_STEPS = 5000

Windows = Float[Array, "count time channel"]


class _Judge(NamedTuple):
    """TensorFlow 1's GRU cell, whose reset gate acts before the matmul, and a linear output."""

    drive: Array
    bias: Array
    gates: Array
    candidate: Array
    output: Array
    output_bias: Array


def discriminative(key: Array, real: Windows, synthetic: Windows) -> Array:
    """|accuracy - 0.5| of a classifier, on a random fifth of each side that it didn't train on."""
    real_key, synthetic_key, start_key, fit_key = jax.random.split(key, 4)
    (real_train, real_test), (fake_train, fake_test) = (
        _split(real_key, len(real)),
        _split(synthetic_key, len(synthetic)),
    )
    signs = jnp.repeat(jnp.array([-1.0, 1.0]), BATCH)

    def loss(judge: _Judge, key: Array) -> Array:
        picks = [
            jax.random.choice(*pair, (BATCH,))
            for pair in zip(jax.random.split(key), (real_train, fake_train), strict=True)
        ]
        logits = _logits(judge, jnp.concatenate([real[picks[0]], synthetic[picks[1]]]))[-1]
        return jax.nn.softplus(signs * logits).sum() / BATCH

    judge = _fit(fit_key, _start(start_key, real.shape[2], real.shape[2]), loss, DISCRIMINATIVE_STEPS)
    hits = jnp.mean(_logits(judge, real[real_test])[-1] > 0), jnp.mean(_logits(judge, synthetic[fake_test])[-1] <= 0)
    return jnp.abs(sum(hits) / 2 - 0.5)


def predictive(key: Array, real: Windows, synthetic: Windows) -> Array:
    """Mean absolute error, on the real windows, of a one-step forecast learned from the synthetic ones.

    The last channel is forecast from the others, or from itself if it is the only one.
    """
    start_key, fit_key = jax.random.split(key)
    inputs = max(1, real.shape[2] - 1)

    def error(judge: _Judge, windows: Windows) -> Array:
        return jnp.abs(jax.nn.sigmoid(_logits(judge, windows[:, :-1, :inputs])) - windows[:, 1:, -1].T).mean()

    def loss(judge: _Judge, key: Array) -> Array:
        return error(judge, jax.random.choice(key, synthetic, (BATCH,)))

    return error(_fit(fit_key, _start(start_key, inputs, real.shape[2]), loss, PREDICTIVE_STEPS), real)


def _split(key: Array, count: int) -> list[Array]:
    return jnp.split(jax.random.permutation(key, count), [int(0.8 * count)])


def _start(key: Array, inputs: int, channels: int) -> _Judge:
    units = max(1, channels // 2)
    shapes = (inputs + units, 2 * units), (inputs + units, units), (units, 1)
    gates, candidate, output = map(jax.nn.initializers.glorot_uniform(), jax.random.split(key, 3), shapes, strict=True)
    drive = jnp.concatenate([gates[:inputs], candidate[:inputs]], 1)
    bias = jnp.concatenate([jnp.ones(2 * units), jnp.zeros(units)])
    return _Judge(drive, bias, gates[inputs:], candidate[inputs:], output[:, 0], jnp.zeros(()))


def _logits(judge: _Judge, windows: Windows) -> Float[Array, "time count"]:
    # The batch is the last axis: with so few units, it is the only one long enough to vectorise over.
    units = len(judge.candidate)

    def step(state: Array, row: Array) -> tuple[Array, Array]:
        driven = judge.drive.T @ row + judge.bias[:, None]
        reset, keep = jnp.split(jax.nn.sigmoid(driven[: 2 * units] + judge.gates.T @ state), 2)
        state = keep * state + (1 - keep) * jnp.tanh(driven[2 * units :] + judge.candidate.T @ (reset * state))
        return state, judge.output @ state + judge.output_bias

    return jax.lax.scan(step, jnp.zeros((units, len(windows))), windows.transpose(1, 2, 0))[1]


def _fit(key: Array, judge: _Judge, loss: Callable[[_Judge, Array], Array], steps: int) -> _Judge:
    adam = optax.adam(1e-3)

    def step(carry: Any, key: Array) -> tuple[Any, None]:
        judge, moments = carry
        updates, moments = adam.update(jax.grad(loss)(judge, key), moments)
        return (optax.apply_updates(judge, updates), moments), None

    fitted: _Judge = jax.lax.scan(step, (judge, adam.init(judge)), jax.random.split(key, steps))[0][0]
    return fitted
